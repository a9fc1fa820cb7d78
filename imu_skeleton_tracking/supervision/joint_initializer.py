"""Decides when joints enter the filter: after a heading search, or sooner with known mountings."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.heading_search import (
    HEADING_STD_RAD,
    HeadingEstimate,
    search_headings,
)
from imu_skeleton_tracking.estimation.history import TICK_PERIOD_S, FrameHistory
from imu_skeleton_tracking.estimation.initial_posture import (
    align_lateral_axes,
    is_posture_plausible,
)
from imu_skeleton_tracking.estimation.joint_fit import level_window
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.estimation.motion_detection.walking import is_any_moving
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.records import copy_records
from imu_skeleton_tracking.supervision.event_log import EventLog, JointInitialization


class InitializerOptions(NamedTuple):
    max_window_s: float = 4.0
    lead_in_s: float = 0.6  # of rest that is kept before the first movement
    min_rest_s: float = 1.0  # after which older snapshots are discarded
    timeout_s: float = 5.0  # of motion, after which unambiguous joints start without the others
    lever_arm_std_m: float = 0.1
    max_replay_error_rad: float = math.radians(50)
    convergence_s: float = 8.0
    parallel_lever_arm_std_m: float = 0.02
    # For a start with known mountings.
    max_still_rate_rad_s: float = 0.3
    min_still_s: float = 0.35
    assumed_heading_std_rad: float = 0.2
    min_moving_window_s: float = 0.95  # about a stride; 0.8 s doubles the first errors
    moving_tilt_std_rad: float = 0.3
    max_replayed_tilt_std_rad: float = math.radians(3)


OPTIONS = InitializerOptions()


class JointInitializer:
    """Rolls the filter back to a snapshot, adds joints there, and replays the frames since."""

    def __init__(
        self, state: FilterState, history: FrameHistory, event_log: EventLog | None = None
    ) -> None:
        self._state, self._history, self._event_log = state, history, event_log
        self._model = state.model
        capacity = round(OPTIONS.max_window_s / TICK_PERIOD_S)
        self._snapshots: deque[FilterState] = deque(maxlen=capacity)
        self._revision = state.revision  # for which the snapshots are valid
        self._search_duration_s = 0.0
        self._converging: JointInitialization | None = None
        self._initialized_s = 0.0
        self._invalid_until_s = np.full(self._model.joint_count, -np.inf)
        self._excluded_until_s = self._invalid_until_s.copy()
        self._is_fitted = np.zeros((self._model.joint_count, 2), bool)

    @property
    def is_lever_arm_fitted(self) -> Flags:
        """(J, 2): whether motion has shown each lever arm."""
        return self._is_fitted

    def run_tick(self) -> int | None:
        """Return the index in the history from which frames were replayed, if they were."""
        state, imus = self._state, self._state.imus
        if self._history.has_time_jumped_back:
            self._invalid_until_s[:] = self._excluded_until_s[:] = -np.inf
        if self._history.has_time_jumped_back or state.revision != self._revision:
            self._discard_snapshots()
        if self._converging is not None:
            self._renew_logged_state(self._converging)
        if (state.links[state.is_joint_active] == Link.MEASURED).all():
            return None
        usable_since_s = imus["usable_since_s"][self._model.joint_segments].max(axis=1)
        is_pending = (state.links != Link.MEASURED) & np.isfinite(usable_since_s)
        is_pending &= self._history.now_s >= self._excluded_until_s
        if not is_pending.any():
            self._snapshots.clear()
            self._search_duration_s = 0.0
            return None
        if is_any_moving(imus["rate_mean_square"]):
            replay_start = self._initialize_from_motion(is_pending, usable_since_s)
            if replay_start is not None:
                return replay_start
        replay_start = self._initialize_from_mountings(is_pending, usable_since_s)
        if imus["rest_s"][np.isfinite(imus["usable_since_s"])].min() > OPTIONS.min_rest_s:
            while len(self._snapshots) > OPTIONS.lead_in_s / TICK_PERIOD_S:
                self._snapshots.popleft()
        self._snapshots.append(state.copy())
        return replay_start

    def restart_joints(self, joints: Sequence[int], invalid_until_s: float) -> None:
        """Remove joints from the filter, to be initialised from the samples after that time."""
        self._state.unlink_joints(joints)
        self._invalid_until_s[list(joints)], self._is_fitted[list(joints)] = invalid_until_s, False

    def restart_sensor(self, imu: int, delay_s: float = 0.0) -> None:
        """Remove one sensor, to be initialised from the samples that come after `delay_s`."""
        self._state.remove_imu(imu)
        joints = self._model.get_joints(imu)
        self._invalid_until_s[joints] = self._history.now_s
        self._excluded_until_s[joints] = self._history.now_s + delay_s

    def add_parallel_joints(
        self, is_selected: Flags, wxyz: Floats, lever_arms_m: Floats, valid_since_s: Floats
    ) -> None:
        """Add joints (J,) whose hinge axes were measured, with orientations (S, 4) in one frame."""
        state, pairs = self._state, self._model.joint_segments
        covariance_m2 = OPTIONS.parallel_lever_arm_std_m**2 * np.eye(3)
        for joint in np.flatnonzero(is_selected).tolist():
            for end in range(2):
                state.set_lever_arm((joint, end), lever_arms_m[joint, end], covariance_m2)
            heading_std_rad = OPTIONS.assumed_heading_std_rad
            state.link_joint(joint, wxyz[pairs[joint]], heading_std_rad, Link.MEASURED)
        self._is_fitted[is_selected] = True
        since_s = np.maximum(state.imus["usable_since_s"][pairs].max(axis=1), valid_since_s)
        since_s = np.maximum(since_s, self._invalid_until_s)
        self._complete_initialization(is_selected, since_s, Link.MEASURED)

    def reset_lever_arms(self, imu: int) -> None:
        """An unusable sensor leaves the snapshots valid, so other joints keep their window."""
        state = self._state
        keeps_snapshots = self._revision == state.revision
        keeps_snapshots &= bool(np.isinf(state.imus["usable_since_s"][imu]))
        for arm in self._model.get_lever_arms(imu):
            self._is_fitted[arm] &= state.links[arm[0]] == Link.MEASURED
            for each in (state, *self._snapshots):
                each.reset_lever_arm(arm)
        if keeps_snapshots:
            self._revision = state.revision

    def _discard_snapshots(self) -> None:
        self._snapshots.clear()
        self._converging, self._revision = None, self._state.revision

    def _renew_logged_state(self, initialization: JointInitialization) -> None:
        is_intact = (self._state.links[initialization.joints] == Link.MEASURED).all()
        if is_intact and self._history.now_s - self._initialized_s < OPTIONS.convergence_s:
            initialization.state.restore(self._state)
        else:
            self._converging = None

    def _initialize_from_motion(self, is_pending: Flags, usable_since_s: Floats) -> int | None:
        snapshot = self._find_snapshot(usable_since_s[is_pending].min())
        if snapshot is None:
            return None
        window = self._get_window(snapshot)
        estimate = search_headings(self._model, window, self._state.imus["gyroscope_bias"])
        if estimate is None:
            return None
        self._search_duration_s += TICK_PERIOD_S
        is_ready = is_pending & estimate.is_unambiguous & (usable_since_s <= snapshot.time_s)
        has_timed_out = estimate.motion_duration_s + self._search_duration_s >= OPTIONS.timeout_s
        if not is_ready.any() or not (has_timed_out or (is_ready == is_pending).all()):
            return None
        candidate = snapshot.copy()
        self._add_joints(candidate, estimate, np.flatnonzero(is_ready).tolist())
        frames = _replay_window(candidate, window)
        error_rad = estimate.compute_disagreement_rad(candidate.imus["wxyz"])
        if (error_rad[is_ready] > OPTIONS.max_replay_error_rad).any():
            return None
        start = self._adopt_replay(candidate, frames)
        self._is_fitted[is_ready], self._search_duration_s = True, 0.0
        usable_since_s = np.maximum(usable_since_s, self._invalid_until_s)
        self._complete_initialization(is_ready, usable_since_s, Link.MEASURED)
        return start

    def _add_joints(self, state: FilterState, estimate: HeadingEstimate, joints: list[int]) -> None:
        state.copy_mountings(self._state)
        state.unlink_joints(joints)
        covariance_m2 = OPTIONS.lever_arm_std_m**2 * np.eye(3)
        for joint in joints:
            for end in np.flatnonzero(~self._is_fitted[joint]).tolist():
                state.set_lever_arm((joint, end), estimate.lever_arms_m[joint, end], covariance_m2)
            heading_std_rad = HEADING_STD_RAD[self._model.joint_kinds[joint]]
            state.link_joint(joint, estimate.first_wxyz[joint], heading_std_rad, Link.MEASURED)

    def _initialize_from_mountings(self, is_pending: Flags, usable_since_s: Floats) -> int | None:
        """With known mountings, start without a heading search: take the Y axes for parallel."""
        state, history, pairs = self._state, self._history, self._model.joint_segments
        imus = state.imus
        is_ready = is_pending & (state.links == Link.NONE) & imus["has_mounting"][pairs].all(axis=1)
        is_ready &= history.now_s - usable_since_s >= OPTIONS.min_still_s
        is_ready &= np.isinf(self._invalid_until_s)
        if not is_ready.any():
            return None
        # One leg is still during every step, so all sensors must be.
        rate_mean_square = imus["rate_mean_square"][np.isfinite(imus["usable_since_s"])]
        if rate_mean_square.max() > OPTIONS.max_still_rate_rad_s**2:
            return self._initialize_while_moving(is_ready, usable_since_s)
        wxyz = history.frames["wxyz"][history.count - 1]
        is_ready &= is_posture_plausible(self._model, wxyz, imus["mounting_wxyz"])
        if is_ready.any():
            self._add_assumed_joints(state, wxyz, is_ready)
            self._complete_initialization(is_ready, usable_since_s, Link.ASSUMED)
        return None

    def _initialize_while_moving(self, is_ready: Flags, usable_since_s: Floats) -> int | None:
        """Take the tilts from a short window's mean acceleration, and let a replay refine them."""
        history, pairs = self._history, self._model.joint_segments
        # A sensor that returns in motion waits for the search, which is only a second slower.
        is_ready = is_ready & ~self._is_fitted.any(axis=1)
        snapshot = self._find_snapshot(usable_since_s[is_ready].max(initial=-np.inf))
        if not is_ready.any() or snapshot is None:
            return None
        if history.now_s - snapshot.time_s < OPTIONS.min_moving_window_s:
            return None
        window = self._get_window(snapshot)
        samples = window["samples"].copy()
        samples[..., 3:] -= self._state.imus["gyroscope_bias"]
        leveled = level_window(window["time_s"].copy(), samples)
        is_ready &= leveled.is_present[pairs].all(axis=1)
        initial = snapshot.copy()
        initial.copy_mountings(self._state)
        new_imus = np.intersect1d(
            pairs[is_ready], np.flatnonzero(initial.imus["group"] == UNTRACKED)
        )
        self._add_assumed_joints(initial, leveled.first_wxyz, is_ready)
        initial.inflate_tilts(new_imus, OPTIONS.moving_tilt_std_rad)
        candidate = initial.copy()
        frames = _replay_window(candidate, window)
        imus = candidate.imus
        tilt_variances = frames["joint_covariance_rad2"][-1][:, (0, 1), (0, 1)]
        is_valid = tilt_variances.max(axis=1) < OPTIONS.max_replayed_tilt_std_rad**2
        is_valid &= is_posture_plausible(self._model, imus["wxyz"], imus["mounting_wxyz"])
        if not (is_ready.any() and is_valid[is_ready].all()):
            return None
        start = self._adopt_replay(candidate, frames)
        self._complete_initialization(is_ready, usable_since_s, Link.ASSUMED)
        self._snapshots.append(initial)  # the heading search keeps its window
        return start

    def _add_assumed_joints(self, state: FilterState, wxyz: Floats, is_ready: Flags) -> None:
        aligned_wxyz = align_lateral_axes(wxyz, state.imus["mounting_wxyz"])
        for joint in np.flatnonzero(is_ready).tolist():
            pair_wxyz = aligned_wxyz[self._model.joint_segments[joint]]
            state.link_joint(joint, pair_wxyz, OPTIONS.assumed_heading_std_rad, Link.ASSUMED)

    def _find_snapshot(self, earliest_s: float) -> FilterState | None:
        earliest_s = max(earliest_s, self._history.frames["time_s"][0])
        return next((old for old in self._snapshots if old.time_s >= earliest_s), None)

    def _get_window(self, snapshot: FilterState) -> np.ndarray:
        """Return the frame records from the snapshot's own to the latest."""
        history = self._history
        return history.frames[history.find_index_after(snapshot.time_s) - 1 : history.count]

    def _adopt_replay(self, candidate: FilterState, frames: np.ndarray) -> int:
        """Replace the state and the latest frames. Returns the index of the first of those."""
        history, start = self._history, self._history.count - len(frames)
        self._state.restore(candidate)
        copy_records(frames, out=history.frames[start : history.count])
        return start

    def _complete_initialization(
        self, is_initialized: Flags, usable_since_s: Floats, link: Link
    ) -> None:
        self._discard_snapshots()
        self._invalid_until_s[is_initialized] = -np.inf
        if self._event_log is not None:
            joints, snapshot = np.flatnonzero(is_initialized), self._state.copy()
            self._converging = JointInitialization(joints, usable_since_s[joints], link, snapshot)
            self._event_log.initializations.append(self._converging)
            self._initialized_s = self._history.now_s


def _replay_window(state: FilterState, window: np.ndarray) -> np.ndarray:
    """Filter a copy of the frame records after the first, which is `state`'s own, and return it."""
    frames = copy_records(window[1:])
    state.filter_frames(frames, 0, len(frames))
    state.clear_fault_flags()  # those were handled in the first pass over these frames
    return frames
