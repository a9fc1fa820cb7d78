"""A foot's sensor is usually on the instep or the heel, so its ankle lever arm is along X.

The factor is weak, but rotation alone leaves the toe-out angle almost unobservable. For a sensor
on the side of the shoe, the solver rejects it as an outlier.
"""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import AxisFactor, X, tabulate_std_rad
from imu_skeleton_tracking.calibration.lever_arms import get_lever_arm_marginals
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats


class InstepOptions(NamedTuple):
    placement_std_m: float = 0.015  # of the sensor, off the foot's long axis
    min_distance_m: float = 0.03  # from the ankle in the sole's plane; twice `placement_std_m`


INSTEP = InstepOptions()
_MODEL_STD_RAD = tabulate_std_rad({SegmentKind.FOOT: (0, 90, 8)})


def compute_instep_factor(
    model: KinematicModel, state: ChainState, sole_normals: Floats
) -> AxisFactor:
    """`sole_normals` (S, 3) are in the IMU's frame. Only the rows of the feet are read."""
    ankles, feet = model.ankles, model.children[model.ankles]
    lever_arms_m, normals = state.joint_position_m[ankles, 1], sole_normals[feet]
    projected_m = lever_arms_m - normals * (lever_arms_m * normals).sum(axis=1, keepdims=True)
    distance_m = np.linalg.norm(projected_m, axis=1, keepdims=True)
    distance_m = np.where(distance_m > INSTEP.min_distance_m, distance_m, np.nan)
    direction = np.full((model.segment_count, 3), np.nan)
    direction[feet] = projected_m / distance_m

    covariance_m2 = get_lever_arm_marginals(state)[ankles, 1] + INSTEP.placement_std_m**2 * np.eye(
        3
    )
    covariance = np.zeros((model.segment_count, 3, 3))
    covariance[feet] = covariance_m2 / distance_m[..., None] ** 2
    return AxisFactor(X, direction, _MODEL_STD_RAD[model.segment_kinds], covariance)
