"""A thigh's or shank's long axis from its two joint centres, if they are anatomically possible."""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats


class BoneFitOptions(NamedTuple):
    length_range_m: tuple[float, float] = (0.22, 0.6)
    max_sensor_overhang_m: float = 0.05  # beyond a joint centre, along the bone


BONE_FIT = BoneFitOptions()


class BoneFit(NamedTuple):
    z_axis: Floats  # (3,) in the IMU's frame, toward the proximal joint
    pitch_std_rad: float  # infinite for an impossible bone


def fit_bone(
    model: KinematicModel, segment: int, y_axis: Floats, lever_arms_m: Floats, covariance_m2: Floats
) -> BoneFit:
    """Fit in the plane normal to `y_axis`, from lever arms (J, 2, 3) and their (J, 2, 3, 3)."""
    options, ends = BONE_FIT, tuple(np.transpose(model.get_lever_arms(segment)))
    arms_m = lever_arms_m[ends]
    arms_m = arms_m - np.outer(arms_m @ y_axis, y_axis)  # a hinge's centre is anywhere on its axis
    length_m = float(np.linalg.norm(arms_m[0] - arms_m[1])) + 1e-9
    z_axis = (arms_m[0] - arms_m[1]) / length_m
    x_axis = np.cross(y_axis, z_axis)
    std_rad = math.sqrt(abs(x_axis @ covariance_m2[ends].sum(axis=0) @ x_axis)) / length_m
    is_possible = options.length_range_m[0] < length_m < options.length_range_m[1]
    is_possible &= bool((arms_m @ z_axis * [-1, 1]).max() < options.max_sensor_overhang_m)
    return BoneFit(z_axis, std_rad if is_possible else math.inf)
