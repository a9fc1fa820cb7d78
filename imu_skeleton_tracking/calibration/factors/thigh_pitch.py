"""In level walking, a thigh's mean pitch differs little between people.

Without the shank, the network cannot tell level walking from a ramp or a crouch, and predicts a
pitch between them. Level walking is far more frequent in use than in its training data.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.leg_balance import LEG_BALANCE
from imu_skeleton_tracking.calibration.factors.types import AxisFactor, Y, Z
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize


class ThighPitchOptions(NamedTuple):
    mean_rad: float = math.radians(-7.5)  # in generated gait; the knee is ahead of the hip
    std_rad: float = math.radians(5)  # of the generator's most variable style, the asymmetric
    max_range_rad: float = math.radians(45)  # in a window; stairs and running exceed it


THIGH_PITCH = ThighPitchOptions()


class ThighPitchAccumulator:
    """The mean vertical in the IMU frame of each thigh whose shank has no sensor."""

    def __init__(self, model: KinematicModel, is_active: Flags) -> None:
        thighs, shanks = model.joint_segments[model.knees].T
        self._segment_count = model.segment_count
        self.thighs = thighs[is_active[thighs] & ~is_active[shanks]]
        self._vertical_sums_s = np.zeros((len(self.thighs), 3))
        self._duration_s = np.zeros(len(self.thighs))
        self._rejected_duration_s = np.zeros(len(self.thighs))

    def add_window(self, R_world_imu: Floats, R_segment_imu: Floats, duration_s: Floats) -> None:
        """Add orientations (N, S, 3, 3) with weights (S,), if their predicted pose is walking."""
        if not len(self.thighs):
            return
        verticals = R_world_imu[:, self.thighs, Z]
        pitch_rad = compute_pitch_rad(R_segment_imu[self.thighs], verticals)
        is_walking = -pitch_rad.min(axis=0) < LEG_BALANCE.max_thigh_elevation_rad
        is_walking &= np.ptp(pitch_rad, axis=0) < THIGH_PITCH.max_range_rad
        self._rejected_duration_s += duration_s[self.thighs] * ~is_walking
        weights_s = duration_s[self.thighs][is_walking]
        self._vertical_sums_s[is_walking] += weights_s[:, None] * verticals.mean(0)[is_walking]
        self._duration_s[is_walking] += weights_s

    def reset_segment(self, segment: int) -> None:
        is_affected = self.thighs == segment
        self._vertical_sums_s[is_affected] = self._duration_s[is_affected] = 0
        self._rejected_duration_s[is_affected] = 0

    def compute_factor(self) -> AxisFactor:
        """A first step up stairs passes for level, so rejected windows count against the others."""
        count = self._segment_count
        has_stride = self._duration_s >= LEG_BALANCE.min_duration_s + self._rejected_duration_s
        direction, std_rad = np.full((count, 3), np.nan), np.full((count, 3), np.pi)
        direction[self.thighs[has_stride]] = normalize(self._vertical_sums_s[has_stride])
        stride_error_rad = LEG_BALANCE.partial_stride_error_rad_s / self._duration_s[has_stride]
        std_rad[self.thighs[has_stride], Y] = np.hypot(THIGH_PITCH.std_rad, stride_error_rad)
        return AxisFactor(Z, direction, std_rad, np.zeros((count, 3, 3)), -THIGH_PITCH.mean_rad)
