"""Schedules the calibration from sagittal motion, and starts the joints that it shows.

It reads raw samples, so it runs beside the filter and not in the calibrator's process.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import Y, Z
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.planar.evidence import (
    NO_EPOCH,
    PooledEvidence,
    WindowEvidence,
    detect_slips,
    pool_evidence,
)
from imu_skeleton_tracking.calibration.planar.mounting_fit import (
    PlanarMountings,
    fit_planar_mountings,
)
from imu_skeleton_tracking.calibration.planar.verification import verify_mountings
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.history import TICK_PERIOD_S, FrameHistory
from imu_skeleton_tracking.estimation.initial_posture import align_lateral_axes
from imu_skeleton_tracking.estimation.joint_fit import LeveledWindow, level_window
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.estimation.motion_detection.walking import compute_motion_duration_s
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.so3_batch import to_matrix, to_wxyz
from imu_skeleton_tracking.supervision.joint_initializer import JointInitializer
from imu_skeleton_tracking.supervision.state_machine import MountingState, Phase
from imu_skeleton_tracking.supervision.upright_reference import UprightReference


class PlanarCalibratorOptions(NamedTuple):
    window_s: float = 4.0
    min_window_s: float = 2.0
    min_motion_duration_s: float = 0.8
    period_s: float = 0.95
    slow_period_s: float = 3.95  # once `capacity` windows have not calibrated every sensor
    capacity: int = 20  # windows
    # The knee angle's deviation that is accepted rises with the windows, as waiting gains less.
    window_counts: tuple[int, ...] = (3, 8)
    max_knee_stds_rad: tuple[float, ...] = (math.radians(2.5), math.radians(4.1))
    settling_s: float = 0.35  # of the filter after a joint has started, before its angle is given
    probation_s: float = 7.0  # after a first estimate
    slip_test_period_s: float = 0.35
    # On soft tissue the network is better in walking, so it gets a head start.
    head_start_window_count: int = 5
    max_pitch_variance_ratio: float = 1.2  # of an estimate over the one that it replaces
    # Between a provisional foot's specific force and its gravity: a tilt of 4°, or a step.
    max_provisional_deviation_m_s2: float = GRAVITY_M_S2 * math.radians(4)


PLANAR_CALIBRATOR = PlanarCalibratorOptions()


class _ProvisionalFoot(NamedTuple):
    epoch: int
    gravity_m_s2: Floats  # (3,) in the IMU's frame


class PlanarCalibrator:
    def __init__(
        self,
        state: FilterState,
        history: FrameHistory,
        initializer: JointInitializer,
        upright: UprightReference,
    ) -> None:
        self._state, self._history, self._model = state, history, state.model
        self._initializer, self._upright = initializer, upright
        self._windows: deque[WindowEvidence] = deque(maxlen=PLANAR_CALIBRATOR.capacity)
        count = state.model.segment_count
        self._epochs, self._valid_since_s = np.zeros(count, np.int64), np.full(count, -np.inf)
        self._window_count, self._last_attempt_s = 0, -np.inf  # the count restarts with an epoch
        self._last_wxyz = np.full((count, 4), np.nan)  # of each segment's latest estimate
        self._first_estimate_s, self._last_slip_test_s = np.full(count, -np.inf), -np.inf
        self._is_discredited = np.zeros(count, bool)  # by a slip soon after its first estimate
        self._delayed: Mountings | None = None
        self._provisional_feet: dict[int, _ProvisionalFoot] = {}

    def find_invalid_estimates(self, states: Sequence[MountingState]) -> list[int]:
        """Return the sensors whose estimate no longer holds. They must be reset."""
        self._update_epochs(states)
        self._test_new_estimates()
        if not (self._provisional_feet or self._is_discredited.any()):
            return []
        slipped = np.flatnonzero(self._is_discredited & self._find_own_mountings(states))
        self._is_discredited[:] = False
        return sorted({*self._find_moved_feet(), *slipped.tolist()})

    def run_tick(self, states: Sequence[MountingState]) -> Mountings | None:
        """Add a window if one is due. Returns the mountings that it gives, if any."""
        options, now_s = PLANAR_CALIBRATOR, self._history.now_s
        self._update_epochs(states)
        if self._delayed is not None and abs(now_s - self._last_attempt_s) > options.settling_s:
            delayed, self._delayed = self._delayed, None
            return delayed
        is_converged = self._window_count >= options.capacity
        period_s = options.slow_period_s if is_converged else options.period_s
        if 0 <= now_s - self._last_attempt_s < period_s:
            return None
        self._last_attempt_s = now_s
        is_pending = np.array([not state.is_confirmed for state in states])
        if not is_converged:
            is_pending |= self._find_own_mountings(states) | [state.is_fixed for state in states]
        if not (is_pending & (self._state.imus["is_active"] != 0)).any():
            return None
        if (window := self._level_window(options.min_motion_duration_s)) is None:
            return None
        self._windows.append(self._test_window(window))
        self._window_count += 1
        wxyz = np.where(window.is_present[:, None], window.last_wxyz, np.nan)
        revision = self._state.revision
        mountings = self.estimate_mountings(states, wxyz)
        if self._state.revision == revision:
            return mountings
        self._delayed = mountings
        return None

    def estimate_mountings(
        self, states: Sequence[MountingState], wxyz: Floats | None = None
    ) -> Mountings | None:
        """Estimate from the windows so far. `wxyz` (S, 4) has the sensors' present tilts."""
        self._update_epochs(states)
        if not self._windows:
            return None
        options, model = PLANAR_CALIBRATOR, self._model
        evidence = pool_evidence(model, self._windows, self._epochs)
        counts = evidence.window_counts[model.knees]
        fit = self._fit_mountings(
            evidence, np.interp(counts, options.window_counts, options.max_knee_stds_rad)
        )
        is_given = np.isfinite(fit.R_segment_imu).all(axis=(1, 2))
        is_given &= self._select_segments(states, evidence, fit.std_rad[:, Y])
        is_unused = fit.is_provisional & ~self._find_provisional_candidates(states)
        fit.R_segment_imu[is_unused], is_given[is_unused] = np.nan, False
        is_own = is_given.copy()
        is_unverified = np.array([state.phase == Phase.UNVERIFIED for state in states])
        if is_unverified.any():
            is_tested = self._test_stored_mountings(states, evidence, fit, is_unverified)
            is_given, is_own = is_given | is_tested, is_own & ~is_tested
        if not is_given.any():
            return None
        mounting_wxyz = np.full((len(states), 4), np.nan)
        mounting_wxyz[is_given] = to_wxyz(fit.R_segment_imu[is_given])
        self._first_estimate_s[is_own & np.isnan(self._last_wxyz[:, 0])] = self._history.now_s
        self._last_wxyz[is_own] = mounting_wxyz[is_own]
        for foot in np.flatnonzero(is_given & fit.is_provisional).tolist():
            gravity_m_s2 = GRAVITY_M_S2 * fit.R_segment_imu[foot, Z]
            self._provisional_feet[foot] = _ProvisionalFoot(states[foot].epoch, gravity_m_s2)
        if wxyz is None:
            wxyz = self._history.frames["wxyz"][self._history.count - 1]
        is_first = is_own & [state.is_empty for state in states]
        self._link_joints(fit, is_given, is_first, wxyz, evidence)
        covariance_rad2 = fit.std_rad[..., None] ** 2 * np.eye(3)
        unused_variances = np.full((len(states), 6), np.nan)
        return Mountings(mounting_wxyz, covariance_rad2, unused_variances, self._epochs)

    def describe_missing_pitch(self, segment: int, state: MountingState) -> str:
        """Return the posture that a segment needs once sagittal motion has calibrated a leg."""
        if not state.is_empty or np.isnan(self._last_wxyz[self._model.thighs]).all():
            return ""
        if segment in self._model.feet:
            return "its pitch is not known. Stand with the sole flat, and take a few steps."
        is_declared = np.isfinite(self._upright.get_verticals(self._epochs)[segment, 0])
        if self._model.is_leg_segment[segment] or is_declared:
            return ""
        return "this motion does not show its pitch. Stand upright, and call set_upright."

    def _update_epochs(self, states: Sequence[MountingState]) -> None:
        epochs = [state.epoch for state in states]
        if self._history.has_time_jumped_back:
            self._valid_since_s[:] = -np.inf
        if epochs != self._epochs.tolist():
            if np.isfinite(self._last_attempt_s):
                self._valid_since_s[self._epochs != epochs] = self._history.now_s
            self._last_wxyz[self._epochs != epochs] = np.nan
            self._epochs, self._window_count = np.array(epochs, np.int64), 0

    def _find_own_mountings(self, states: Sequence[MountingState]) -> Flags:
        return np.asarray((self._last_wxyz == [state.wxyz for state in states]).all(axis=1))

    def _find_provisional_candidates(self, states: Sequence[MountingState]) -> Flags:
        """Return (S,) the resting sensors that have neither a mounting nor a heading."""
        imus = self._state.imus
        is_resting = imus["rest_s"] >= PLANAR_CALIBRATOR.min_window_s
        is_empty = [state.is_empty for state in states]
        return np.asarray(is_resting & (imus["group"] == UNTRACKED) & is_empty)

    def _level_window(self, min_motion_duration_s: float) -> LeveledWindow | None:
        """Return the latest samples, if they have a knee and this much motion."""
        options, history, imus = PLANAR_CALIBRATOR, self._history, self._state.imus
        since_s = np.maximum(imus["usable_since_s"], self._valid_since_s)
        is_usable = since_s <= history.now_s - options.window_s
        if not is_usable.any():
            is_usable = since_s <= history.now_s - options.min_window_s
        if not is_usable[self._model.joint_segments[self._model.knees]].all(axis=1).any():
            return None
        start_s = max(history.now_s - options.window_s, since_s[is_usable].max())
        frames = history.frames[history.find_index_after(start_s) : history.count]
        time_s, samples = frames["time_s"].copy(), frames["samples"].copy()
        samples[..., 3:] -= imus["gyroscope_bias"]
        samples[:, ~is_usable] = np.nan
        if compute_motion_duration_s(time_s, samples) < min_motion_duration_s:
            return None
        return level_window(time_s, samples)

    def _fit_mountings(self, evidence: PooledEvidence, max_knee_std_rad: Floats) -> PlanarMountings:
        vertical = self._upright.get_verticals(self._epochs)
        return fit_planar_mountings(self._model, evidence, vertical, max_knee_std_rad)

    def _test_stored_mountings(
        self,
        states: Sequence[MountingState],
        evidence: PooledEvidence,
        fit: PlanarMountings,
        is_unverified: Flags,
    ) -> Flags:
        """Write estimates to `fit` that confirm or refute stored mountings, and return their mask.

        A confirmation is the stored mounting itself, with a deviation too large to replace it.
        """
        options, R_stored = PLANAR_CALIBRATOR, to_matrix(np.array([each.wxyz for each in states]))
        early = self._fit_mountings(evidence, np.full(2, options.max_knee_stds_rad[-1]))
        is_confirmed, is_refuted = (
            is_unverified & mask
            for mask in verify_mountings(self._model, evidence, early, R_stored)
        )
        fit.R_segment_imu[is_refuted] = early.R_segment_imu[is_refuted]
        fit.std_rad[is_refuted] = early.std_rad[is_refuted]
        fit.R_segment_imu[is_confirmed], fit.std_rad[is_confirmed] = R_stored[is_confirmed], np.pi
        return np.asarray(is_confirmed | is_refuted)

    def _find_moved_feet(self) -> list[int]:
        moved = []
        for foot, (epoch, gravity_m_s2) in list(self._provisional_feet.items()):
            deviation_m_s2 = math.dist(self._state.imus["low_pass_sample"][foot, :3], gravity_m_s2)
            if self._epochs[foot] != epoch:  # its arbitrary heading fits no other mounting
                self._initializer.restart_joints(self._model.get_joints(foot), -np.inf)
            elif deviation_m_s2 > PLANAR_CALIBRATOR.max_provisional_deviation_m_s2:
                moved.append(foot)
            else:
                continue
            del self._provisional_feet[foot]
        return moved

    def _test_window(self, window: LeveledWindow) -> WindowEvidence:
        """Return the window's evidence. Discards all evidence of sensors that may have slipped."""
        evidence = WindowEvidence.from_window(self._model, window, self._epochs)
        if (has_slipped := detect_slips(self._model, self._windows, evidence)).any():
            for each in (*self._windows, evidence):
                each.epochs[has_slipped] = NO_EPOCH
            self._valid_since_s[has_slipped] = self._history.now_s
            if self._delayed is not None:
                self._delayed.wxyz[has_slipped] = np.nan
            self._is_discredited |= has_slipped & self._find_probationers()
        return evidence

    def _find_probationers(self) -> Flags:
        elapsed_s = self._history.now_s - self._first_estimate_s
        return np.asarray((elapsed_s >= 0) & (elapsed_s < PLANAR_CALIBRATOR.probation_s))

    def _test_new_estimates(self) -> None:
        """Test new estimates, until the integrity monitor has seen enough motion to take over."""
        options, now_s = PLANAR_CALIBRATOR, self._history.now_s
        is_recent = 0 <= now_s - self._last_slip_test_s < options.slip_test_period_s
        if is_recent or not self._find_probationers().any():
            return
        self._last_slip_test_s = now_s
        if (window := self._level_window(min_motion_duration_s=0.0)) is not None:
            self._test_window(window)

    def _select_segments(
        self, states: Sequence[MountingState], evidence: PooledEvidence, pitch_std_rad: Floats
    ) -> Flags:
        """Return (S,) the segments for which an estimate is better than none."""
        options, knees = PLANAR_CALIBRATOR, self._model.knees
        is_own = self._find_own_mountings(states)
        variances_rad2 = np.array([state.covariance_rad2[Y, Y] for state in states])
        is_selected = ~is_own | (
            pitch_std_rad**2 <= options.max_pitch_variance_ratio * variances_rad2
        )
        if evidence.has_soft_tissue[knees].any():
            is_selected &= is_own | [not state.is_confirmed for state in states]
            is_selected &= evidence.window_counts[knees].max() >= options.head_start_window_count
        return np.asarray(is_selected)

    def _link_joints(
        self,
        fit: PlanarMountings,
        is_given: Flags,
        is_first: Flags,
        wxyz: Floats,
        evidence: PooledEvidence,
    ) -> None:
        """Start, with parallel Y axes, the joints whose heading the search could not find.

        A rigid joint is restarted at its first estimate, since a foot's slow swing passes for a
        ZUPT, and corrupts the filter's lever arms.
        """
        pairs, imus = self._model.joint_segments, self._state.imus
        is_known = np.isfinite(fit.R_segment_imu).all(axis=(1, 2)) & np.isfinite(wxyz[:, 0])
        is_known &= np.isfinite(imus["usable_since_s"])
        is_linked = is_known[pairs].all(axis=1) & is_given[pairs].any(axis=1)
        is_restarted = is_first[pairs].any(axis=1) & ~evidence.has_soft_tissue
        is_linked &= (self._state.links != Link.MEASURED) | is_restarted
        if is_linked.any():
            R_segment_imu = np.where(is_known[:, None, None], fit.R_segment_imu, np.eye(3))
            rest_start_s = self._history.now_s - imus["rest_s"] - TICK_PERIOD_S
            since_s = np.where(fit.is_provisional, rest_start_s, -np.inf)
            self._initializer.add_parallel_joints(
                is_linked,
                align_lateral_axes(wxyz, to_wxyz(R_segment_imu)),
                evidence.lever_arms_m,
                np.maximum(since_s, self._valid_since_s)[pairs].max(axis=1),
            )
