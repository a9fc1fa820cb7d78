"""Reads a result's motion at any times on the clock of its frames, which the strides use."""

from collections.abc import Callable

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.kinds import SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.numerics.so3_batch import rotate, to_matrix
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S

_LEFT_AXIS = np.array([0.0, 1.0, 0.0])
# The pelvis defines the body's heading. The other segments stand in for it.
_HEADING_WEIGHTS = tabulate_by_kind({SegmentKind.PELVIS: 100.0, SegmentKind.FOOT: 0.0}, default=1.0)


class MotionSampler:
    def __init__(self, result: Result) -> None:
        self.model, self._motion = result.motion.model, result.motion
        self.rows = np.flatnonzero(compute_monotonic_mask(result.frame_time_s))
        self.time_s = result.frame_time_s[self.rows]

    def interpolate(self, get_values: Callable[[Motion], Floats], time_s: Floats) -> Floats:
        """Return `get_values` (T, ...) at `time_s` of any shape; NaN in a gap or out of range."""
        value_shape = get_values(self._motion[:0]).shape[1:]
        values, flat_s = np.full((time_s.size, *value_shape), np.nan), time_s.ravel()
        for chunk in iterate_chunks(time_s.size if len(self.rows) > 1 else 0):
            after = np.clip(np.searchsorted(self.time_s, flat_s[chunk]), 1, len(self.rows) - 1)
            interval_s = self.time_s[after] - self.time_s[after - 1]
            weight = (flat_s[chunk] - self.time_s[after - 1]) / interval_s
            weight[(weight < 0) | (weight > 1) | (interval_s > LOST_AFTER_S)] = np.nan
            first, second = (get_values(self._motion[self.rows[i]]) for i in (after - 1, after))
            values[chunk] = first + weight.reshape(-1, *[1] * len(value_shape)) * (second - first)
            release_pages(self._motion.poses)
        return values.reshape(*time_s.shape, *value_shape)

    def interpolate_heading_rad(self, time_s: Floats) -> Floats:
        """Return the body's heading in (-π, π], to the left."""
        left = self.interpolate(_compute_left_axis, time_s)
        return np.arctan2(-left[..., 0], left[..., 1])

    def interpolate_pitch_rad(self, segment: int, time_s: Floats) -> Floats:
        """Return a segment's forward lean from upright, about its own Y axis."""
        up = self.interpolate(lambda motion: to_matrix(motion.wxyz[:, segment])[:, 2], time_s)
        return np.arctan2(-up[..., 0], up[..., 2])


def _compute_left_axis(motion: Motion) -> Floats:
    """Return (T, 3) the weighted sum of the segments' Y axes, or NaN if there is none."""
    weights = _HEADING_WEIGHTS[motion.model.segment_kinds, None]
    left = np.nansum(rotate(motion.wxyz, _LEFT_AXIS) * weights, axis=1)
    return np.where(left.any(axis=1, keepdims=True), left, np.nan)
