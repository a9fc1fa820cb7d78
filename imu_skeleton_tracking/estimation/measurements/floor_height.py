"""The level-floor constraint: each contact of a foot is at the height of its first."""

import math

from imu_skeleton_tracking.estimation.layout import POSITION
from imu_skeleton_tracking.estimation.measurements.point import add_point_jacobian, predict_point
from imu_skeleton_tracking.estimation.update import add_row
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import UP, Vec

_FLOOR_NOISE = 0.003  # m/√Hz


@kernel
def add_floor_constraint(state: Record, foot: int, lever_arm_m: Vec) -> None:
    imu, height_m = state.imus[foot], predict_point(state, foot, lever_arm_m, POSITION)[2]
    if math.isnan(imu.floor_height_m):
        imu.floor_height_m = height_m
    row = add_row(state, imu.floor_height_m - height_m, _FLOOR_NOISE**2 / state.interval_s)
    add_point_jacobian(state, row, foot, lever_arm_m, POSITION, UP)
