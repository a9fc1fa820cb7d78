"""Detects a relative heading that has diverged beyond the range of the linearised filter."""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.heading_search import HEADING_STD_RAD, search_headings
from imu_skeleton_tracking.estimation.history import FrameHistory
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.estimation.motion_detection.contact import is_thigh_running
from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Flags, Ints, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, as_quat, dot, rotate, to_matrix


class DivergenceOptions(NamedTuple):
    period_s: float = 6.0
    retry_period_s: float = 0.7
    window_s: float = 2.5
    min_failure_count: int = 3  # in a row
    heading_std_count: float = 2.5
    heading_margin_rad: float = math.radians(15)
    # For a hip whose heading was found while running, when its first mounting arrives.
    min_running_hip_cosine: float = math.cos(math.radians(30))
    max_hyperextension_sine: float = math.sin(math.radians(35))


OPTIONS = DivergenceOptions()
MAX_DETECTION_DELAY_S = OPTIONS.period_s + OPTIONS.window_s
# Joint limits: the angle between the Y axes on the two sides. No gait reaches them.
_MIN_Y_AXIS_COSINE = np.cos(
    np.radians(tabulate_by_kind({JointKind.HIP: 60, JointKind.KNEE: 55}, default=65))
)


class DivergenceDetector:
    """Two tests: joint limits, and a fresh heading search against the filter."""

    def __init__(self, state: FilterState, history: FrameHistory) -> None:
        self._state, self._history, model = state, history, state.model
        self._heading_failure_counts = np.zeros(model.joint_count, np.int64)
        self._limit_failure_counts = np.zeros(model.joint_count, np.int64)
        self._max_heading_error_rad = (
            OPTIONS.heading_std_count * HEADING_STD_RAD[model.joint_kinds]
            + OPTIONS.heading_margin_rad
        )
        self._next_search_s = -np.inf

    def check_joint_limits(self, is_confirmed: Flags, has_new_mountings: bool = False) -> list[int]:
        """Return the joints that stay beyond their limits. With new mountings, once suffices."""
        min_count = 1 if has_new_mountings else OPTIONS.min_failure_count
        counts, records = self._limit_failure_counts, self._state.records
        if _count_limit_failures(records, is_confirmed, counts, has_new_mountings) < min_count:
            return []
        return np.flatnonzero(counts >= min_count).tolist()

    def check_headings(self) -> list[int]:
        """Return the joints whose heading a fresh search keeps contradicting. Call in walking."""
        history, state = self._history, self._state
        if self._next_search_s - OPTIONS.period_s <= history.now_s < self._next_search_s:
            return []
        start = history.find_index_after(history.now_s - OPTIONS.window_s)
        window = history.frames[start : history.count]
        estimate = search_headings(state.model, window, state.imus["gyroscope_bias"])
        self._next_search_s = history.now_s + OPTIONS.retry_period_s
        if estimate is None:
            return []
        is_measured = (window["links"] == Link.MEASURED).all(axis=0)
        error_rad = estimate.compute_disagreement_rad(state.imus["wxyz"])
        has_failed = estimate.is_unambiguous & (error_rad > self._max_heading_error_rad)
        has_passed = estimate.is_unambiguous & ~has_failed
        counts = (self._heading_failure_counts + has_failed) * (is_measured & ~has_passed)
        self._heading_failure_counts = counts
        if not (has_failed & is_measured).any():
            self._next_search_s = history.now_s + OPTIONS.period_s
        return np.flatnonzero(counts >= OPTIONS.min_failure_count).tolist()


@kernel
def _compute_segment_axis(imu: Record, axis: int) -> Vec:
    return rotate(as_quat(imu.wxyz), to_matrix(as_quat(imu.mounting_wxyz))[axis])


@kernel
def _exceeds_limits(parent: Record, child: Record, kind: int, has_new_mountings: bool) -> bool:
    is_strict = has_new_mountings and kind == JointKind.HIP and is_thigh_running(child)
    min_cosine = OPTIONS.min_running_hip_cosine if is_strict else _MIN_Y_AXIS_COSINE[kind]
    if dot(_compute_segment_axis(parent, 1), _compute_segment_axis(child, 1)) < min_cosine:
        return True
    # A leg whose heading and mountings are all off by 180° shows only as a hyperextended knee.
    extension_sine = dot(_compute_segment_axis(parent, 2), _compute_segment_axis(child, 0))
    return kind == JointKind.KNEE and extension_sine > OPTIONS.max_hyperextension_sine


@kernel
def _count_limit_failures(
    states: np.ndarray, is_confirmed: Flags, counts: Ints, has_new_mountings: bool
) -> int:
    """Update the consecutive failures per joint. Returns the largest count."""
    state, max_count = states[0], 0
    for index in range(len(counts)):
        joint = state.model.joints[index]
        parent, child = state.imus[joint.parent], state.imus[joint.child]
        is_tested = is_confirmed[joint.parent] and is_confirmed[joint.child]
        has_failed = (
            is_tested
            and state.links[index] == Link.MEASURED
            and _exceeds_limits(parent, child, joint.kind, has_new_mountings)
        )
        counts[index] = counts[index] + 1 if has_failed else 0
        max_count = max(max_count, counts[index])
    return max_count
