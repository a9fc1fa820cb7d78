"""In walking, the trunk is on average upright and has the pelvis's heading.

The training corpus has no trunk, so this model takes the place of the network's prediction.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.network_prior import compute_chordal_mean
from imu_skeleton_tracking.calibration.factors.types import Y, Z
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.so3_batch import (
    from_axis_angle,
    inverse,
    multiply,
    to_matrix,
)


class UprightTrunkOptions(NamedTuple):
    lean_rad: float = math.radians(6)  # forward, from standing to level walking
    std_deg: tuple[float, float, float] = (3.0, 6.0, 6.0)  # between subjects, about X, Y and Z


UPRIGHT_TRUNK = UprightTrunkOptions()


def add_trunk_prediction(
    model: KinematicModel, prediction: Prediction, states: Sequence[ChainState]
) -> Prediction:
    """Return `prediction`, by segment, with a trunk that shares a heading with its pelvis."""
    for pelvis, trunk in model.joint_segments[model.joint_kinds == JointKind.LUMBAR]:
        R_pelvis_imu, group = prediction.R_segment_imu[pelvis], states[-1].group
        if group[pelvis] != group[trunk] or np.isnan(R_pelvis_imu).any():
            continue
        imu_wxyz = np.concatenate([state.imu_wxyz for state in states])
        y_axes = to_matrix(imu_wxyz[:, pelvis]) @ R_pelvis_imu[Y]
        heading_wxyz = from_axis_angle(Z, np.arctan2(-y_axes[:, 0], y_axes[:, 1]))
        trunk_wxyz = multiply(heading_wxyz, from_axis_angle(Y, UPRIGHT_TRUNK.lean_rad))
        mountings_wxyz = multiply(inverse(trunk_wxyz), imu_wxyz[:, trunk])
        prediction = Prediction(*(values.copy() for values in vars(prediction).values()))
        prediction.R_segment_imu[trunk] = to_matrix(
            compute_chordal_mean(mountings_wxyz, np.ones(len(imu_wxyz)))
        )
        prediction.covariance_rad2[trunk] = np.diag(np.radians(UPRIGHT_TRUNK.std_deg) ** 2)
        prediction.variances[trunk] = prediction.variances[pelvis]
    return prediction
