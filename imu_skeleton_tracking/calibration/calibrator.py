"""Chain states in, mountings out (C1 to C4): window scheduling, inference and estimation."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.baseline import BaselineEstimator
from imu_skeleton_tracking.calibration.estimator import MountingEstimator, ScheduledWindow
from imu_skeleton_tracking.calibration.fused import FusedEstimator
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.network.predictor import load_predictor
from imu_skeleton_tracking.calibration.network.slots import SlotMapping
from imu_skeleton_tracking.calibration.network.windows import WINDOW_S, WindowBuffer
from imu_skeleton_tracking.calibration.parameters import CalibrationParameters
from imu_skeleton_tracking.calibration.plausibility import are_only_shanks_swinging
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between


class CalibratorOptions(NamedTuple):
    # The window period is interpolated in this table: it backs off as the estimate converges.
    window_counts: tuple[int, ...] = (0, 15, 30, 60, 100)
    window_periods_s: tuple[float, ...] = (0.15, 0.35, 0.9, 2.9, 4.9)
    block_length: int = 5  # samples between scheduling decisions, whatever the input's length
    max_windows_per_state: int = 40  # a long state is covered evenly, within the prior's capacity
    max_pending_block_count: int = 5  # one window's duration
    buffering_margin_s: float = 0.2  # one block, before the start of the next window
    min_published_change_rad: float = math.radians(0.02)


CALIBRATOR = CalibratorOptions()
_ESTIMATORS: dict[str, Callable[[KinematicModel, Flags], MountingEstimator]] = {
    "fused": FusedEstimator,
    "baseline": lambda model, _: BaselineEstimator(model),
}
_TIME_SERIES_FIELDS = (
    "time_s",
    "imu_wxyz",
    "imu_position_m",
    "angular_velocity_rad_s",
    "contact",
    "rest",
)


class Calibrator:
    """Estimates each sensor's mounting from the tracked chain's motion.

    `mountings` is the last result that `update` or `refresh` returned.
    """

    def __init__(self, parameters: CalibrationParameters | None = None) -> None:
        parameters = parameters or CalibrationParameters()
        self._predictor = load_predictor(parameters.method, parameters.weights)
        self._is_active = parameters.is_active
        self._estimator = _ESTIMATORS[parameters.method](parameters.model, self._is_active)
        knees = parameters.model.knees[parameters.is_joint_active[parameters.model.knees]]
        self._knee_pairs = parameters.model.joint_segments[knees]
        self._slots = SlotMapping(parameters.model)
        self._buffer = WindowBuffer(parameters.model)
        self._pending_blocks: deque[ChainState] = deque(maxlen=CALIBRATOR.max_pending_block_count)
        self._window_counts = np.zeros(LOWER_BODY.segment_count, int)  # by network slot
        self._last_window_time_s, self._window_period_s = -np.inf, 0.0
        self._latest_state: ChainState | None = None
        self.mountings: Mountings | None = None

    def update(self, state: ChainState) -> Mountings | None:
        """Process a `state` of any length. Return the mountings if they changed."""
        if not len(state.time_s):
            return None
        previous_state, self._latest_state = self._latest_state, state
        if previous_state is not None:
            self._handle_discontinuities(previous_state, state)
        self._estimator.add_state(state)
        min_period_s = (state.time_s[-1] - state.time_s[0]) / CALIBRATOR.max_windows_per_state
        self._window_period_s = max(self._window_period_s, min_period_s)
        if not self._is_window_near(state.time_s[-1]):
            return None
        schedule = [entry for block in _iterate_blocks(state) for entry in self._add_block(block)]
        if not schedule:
            return None
        has_new_measurement = False
        predictions = self._predictor.predict([scheduled.window for scheduled in schedule])
        for scheduled, prediction in zip(schedule, predictions, strict=True):
            if prediction is not None and self._estimator.add_window(scheduled, prediction):
                has_new_measurement = True
                self._window_counts += scheduled.window.is_present
        self._update_window_period(state)
        return self.refresh() if has_new_measurement else None

    def refresh(self) -> Mountings | None:
        """Estimate from all measurements so far. Return the mountings if they changed."""
        if self._latest_state is None:
            return None
        mountings = self._estimator.estimate_mountings(self._latest_state)
        if not _has_changed(mountings, self.mountings):
            return None
        self.mountings = mountings
        return mountings

    def _handle_discontinuities(self, previous_state: ChainState, state: ChainState) -> None:
        has_new_epoch = state.epoch != previous_state.epoch
        if has_new_epoch.any() or (state.group != previous_state.group).any():
            for segment in np.flatnonzero(has_new_epoch).tolist():
                self._estimator.reset_segment(segment)
            self._window_counts[self._slots.map_segments_to_slots(has_new_epoch)] = 0
            self._pending_blocks.clear()
            self._update_window_period(state)
        if state.time_s[0] < self._last_window_time_s:  # the tracker has rolled back
            self._last_window_time_s = -np.inf

    def _update_window_period(self, state: ChainState) -> None:
        """Set the period from the tracked sensor that has the fewest windows."""
        counts, periods_s = CALIBRATOR.window_counts, CALIBRATOR.window_periods_s
        is_tracked = self._slots.map_segments_to_slots(state.group != UNTRACKED)
        min_count = self._window_counts[is_tracked].min(initial=counts[-1])
        self._window_period_s = float(np.interp(min_count, counts, periods_s))

    def _is_window_near(self, time_s: float) -> bool:
        """Test whether samples from `time_s` on can be part of the next window."""
        lead_s = WINDOW_S + CALIBRATOR.buffering_margin_s
        return bool(time_s - self._last_window_time_s >= self._window_period_s - lead_s)

    def _add_block(self, block: ChainState) -> list[ScheduledWindow]:
        """Buffer `block`, and return the windows that are due at its end."""
        if not self._is_window_near(block.time_s[-1]):
            return []
        elapsed_s = block.time_s[-1] - self._last_window_time_s
        self._buffer.add_state(block)
        self._pending_blocks.append(block)
        if elapsed_s < self._window_period_s or block.rest[-1, self._is_active].all():
            return []
        blocks = list(self._pending_blocks)
        if are_only_shanks_swinging(self._knee_pairs, blocks):
            return []
        windows = self._buffer.get_latest_windows()
        if windows:
            self._last_window_time_s = block.time_s[-1]
            self._pending_blocks.clear()
        return [ScheduledWindow(window, blocks, min(elapsed_s, WINDOW_S)) for window in windows]


def _has_changed(mountings: Mountings, previous: Mountings | None) -> bool:
    is_known = np.isfinite(mountings.wxyz[:, 0])
    if previous is None:
        return bool(is_known.any())
    change_rad = compute_angle_between(mountings.wxyz, previous.wxyz)
    is_same = (change_rad < CALIBRATOR.min_published_change_rad) & (
        mountings.epoch == previous.epoch
    )
    return not is_same[is_known].all()


def _iterate_blocks(state: ChainState) -> Iterator[ChainState]:
    """Yield blocks of `block_length` samples. The first one also takes the remainder."""
    sample_count, length = len(state.time_s), CALIBRATOR.block_length
    if sample_count < 2 * length:
        yield state
        return
    for stop in range(sample_count % length + length, sample_count + 1, length):
        rows = slice(stop - length if stop >= 2 * length else 0, stop)
        yield replace(state, **{name: getattr(state, name)[rows] for name in _TIME_SERIES_FIELDS})
