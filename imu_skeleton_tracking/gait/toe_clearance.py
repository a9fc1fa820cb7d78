"""Toe clearance in swing, from the foot's strapdown trajectory. It needs no calibration."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.foot_navigation import NAVIGATION
from imu_skeleton_tracking.gait.foot_state import FootRecord
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    as_quat,
    as_vec,
    inverse,
    multiply,
    rotate,
    scale,
    store,
    sub,
)


class ClearanceOptions(NamedTuple):
    min_pitch_rad: float = math.radians(20)  # at toe-off; a flat lift does not show the toe
    max_toe_distance_m: float = 0.35  # from a sensor on the heel


TOE = ClearanceOptions()


@kernel
def locate_toe(foot: FootRecord) -> None:
    """At toe-off, find the point of the sole that is ahead of the sensor and still on the floor."""
    x_m, y_m, z_m = as_vec(foot.position_m)
    forward = scale((x_m, y_m, 0.0), 1.0 / math.hypot(x_m, y_m))
    level_to_imu = inverse(as_quat(foot.footprint_wxyz))
    roll = multiply(as_quat(foot.wxyz), level_to_imu)
    sin_pitch, height_m = -rotate(roll, forward)[2], NAVIGATION.sensor_height_m
    distance_m = (z_m + height_m * (1.0 - rotate(roll, UP)[2])) / sin_pitch
    if not (sin_pitch > math.sin(TOE.min_pitch_rad) and 0.0 < distance_m < TOE.max_toe_distance_m):
        distance_m = math.nan
    store(foot.toe_m, rotate(level_to_imu, sub(scale(forward, distance_m), scale(UP, height_m))))
    foot.peak_level_speed_m_s, foot.clearance_m = 0.0, math.nan


@kernel
def update_clearance(foot: FootRecord) -> None:
    """Keep the toe's height at the foot's peak speed, which is close to its mid-swing minimum."""
    speed_m_s = math.hypot(foot.velocity_m_s[0], foot.velocity_m_s[1])
    if speed_m_s > foot.peak_level_speed_m_s:
        toe_height_m = foot.position_m[2] + rotate(as_quat(foot.wxyz), as_vec(foot.toe_m))[2]
        foot.peak_level_speed_m_s = speed_m_s
        foot.clearance_m = toe_height_m + NAVIGATION.sensor_height_m
