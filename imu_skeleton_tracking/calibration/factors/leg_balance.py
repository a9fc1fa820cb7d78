"""In walking, the ankle is on average below the hip, so the pitches of thigh and shank sum to a
constant. That holds in a crouch too, where each of them is far from its usual value.

The factor gives a bone that lacks one of its joint centres its pitch from the leg's other bone.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import AxisFactor, RotationFactor, Y, Z
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize, to_matrix


class LegBalanceOptions(NamedTuple):
    # The sum of the mean pitches, as in the corpus's OpenSim walks and in generated gait.
    pitch_sum_rad: float = math.radians(7)
    pitch_sum_std_rad: float = math.radians(2.7)  # between real legs, Parkinson's disease included
    partial_stride_error_rad_s: float = 0.1  # over the duration, the error of the mean pitch
    # A window beyond one of these shows running, stairs, pedalling or sitting.
    max_knee_flexion_rad: float = math.radians(78)
    max_thigh_elevation_rad: float = math.radians(42)
    max_mean_shank_pitch_rad: float = math.radians(32)
    min_duration_s: float = 1.0


LEG_BALANCE = LegBalanceOptions()


class LegBalanceAccumulator:
    """Per leg, the mean vertical in the frames of the thigh's and the shank's IMU."""

    def __init__(self, model: KinematicModel) -> None:
        self._segment_count, self._legs = model.segment_count, model.joint_segments[model.knees]
        self._vertical_sums_s = np.zeros((*self._legs.shape, 3))
        self._duration_s = np.zeros(len(self._legs))

    def add_window(self, R_world_imu: Floats, R_segment_imu: Floats, duration_s: Floats) -> None:
        """Add orientations (N, S, 3, 3) with weights (S,), if their predicted pose is walking."""
        options, verticals = LEG_BALANCE, R_world_imu[:, self._legs, Z]
        thigh_rad, shank_rad = compute_pitch_rad(R_segment_imu[self._legs], verticals).T
        is_walking = (shank_rad - thigh_rad).max(axis=1) < options.max_knee_flexion_rad
        is_walking &= -thigh_rad.min(axis=1) < options.max_thigh_elevation_rad
        is_walking &= shank_rad.mean(axis=1) < options.max_mean_shank_pitch_rad
        weights_s = duration_s[self._legs].min(axis=1)[is_walking]
        self._vertical_sums_s[is_walking] += (
            weights_s[:, None, None] * verticals.mean(0)[is_walking]
        )
        self._duration_s[is_walking] += weights_s

    def reset_segment(self, segment: int) -> None:
        is_affected = (self._legs == segment).any(axis=1)
        self._vertical_sums_s[is_affected] = self._duration_s[is_affected] = 0

    def compute_factor(self, estimate: RotationFactor, has_bone: Flags) -> AxisFactor:
        """Return a factor on each bone without `has_bone` (S,) whose leg's other bone has it."""
        options, count = LEG_BALANCE, self._segment_count
        direction, std_rad = np.full((count, 3), np.nan), np.full((count, 3), np.pi)
        bias_rad = np.zeros(count)
        for leg, sums_s, duration_s in zip(
            self._legs, self._vertical_sums_s, self._duration_s, strict=True
        ):
            if duration_s < options.min_duration_s or has_bone[leg].sum() != 1:
                continue
            order = np.argsort(has_bone[leg])
            (target, source), (target_vertical, source_vertical) = leg[order], sums_s[order]
            source_rad = compute_pitch_rad(to_matrix(estimate.wxyz[source]), source_vertical)
            if np.isfinite(source_rad):
                direction[target] = normalize(target_vertical)
                bias_rad[target] = source_rad - options.pitch_sum_rad
                std_rad[target, Y] = math.hypot(
                    options.pitch_sum_std_rad,
                    options.partial_stride_error_rad_s / duration_s,
                    math.sqrt(estimate.covariance_rad2[source, Y, Y]),
                )
        return AxisFactor(Z, direction, std_rad, np.zeros((count, 3, 3)), bias_rad)


def find_unmeasured_shanks(model: KinematicModel, has_bone: Flags) -> Flags:
    """Return the mask (S,) of shanks in whose leg no bone has both its joint centres."""
    legs = model.joint_segments[model.knees]
    is_unmeasured = model.segment_kinds == SegmentKind.SHANK
    is_unmeasured[legs[has_bone[legs].any(axis=1)]] = False
    return np.asarray(is_unmeasured & ~has_bone)
