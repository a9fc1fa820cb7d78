"""The line between a segment's two joint centres is its Z axis, or the pelvis's Y axis."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import AxisFactor, Y, Z, tabulate_std_rad
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinds import SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags


class BoneAxisOptions(NamedTuple):
    min_length_m: float = 0.08  # below any human bone, so the lever arms have not converged


BONE_AXIS = BoneAxisOptions()
# Soft tissue artefact displaces the estimated joint centres, the hip's most.
_MODEL_STD_RAD = tabulate_std_rad(
    {
        SegmentKind.PELVIS: (10, 0, 15),
        SegmentKind.THIGH: (12, 2.5, 0),
        SegmentKind.SHANK: (10, 4.5, 0),
    }
)
# The foot's sensor also follows the midfoot, which displaces the ankle's centre forward by about
# 1 cm. Fitted to optical references.
_PITCH_BIAS_RAD = np.radians(tabulate_by_kind({SegmentKind.SHANK: -1.5}, default=0.0))


def compute_bone_factors(
    model: KinematicModel, state: ChainState, is_joint_observed: Flags
) -> tuple[AxisFactor, AxisFactor]:
    """Return the factor on the long bones' Z axes, and that on the pelvis's Y axis.

    `is_joint_observed` (J,) marks the joints that were tracked in their sensors' current epochs.
    """
    lever_arms_m = state.joint_position_m
    selectors = np.eye(lever_arms_m.size).reshape(*lever_arms_m.shape, -1)
    endpoints = selectors[model.bone_lever_arms[..., 0], model.bone_lever_arms[..., 1]]
    bone_jacobian = endpoints[:, 0] - endpoints[:, 1]  # (B, 3, 6 J)
    bones_m = bone_jacobian @ lever_arms_m.ravel()
    lengths_m = np.maximum(np.linalg.norm(bones_m, axis=1), 1e-9)

    is_observed = is_joint_observed[model.bone_joints].all(axis=1)
    is_observed &= lengths_m > BONE_AXIS.min_length_m
    direction = np.full((model.segment_count, 3), np.nan)
    direction[model.bone_segments[is_observed]] = (bones_m / lengths_m[:, None])[is_observed]

    # A transverse error d of a joint centre tilts the axis by d / length.
    jacobian = bone_jacobian / lengths_m[:, None, None]
    covariance = np.zeros((model.segment_count, 3, 3))
    covariance[model.bone_segments] = jacobian @ state.joint_covariance_m2 @ jacobian.swapaxes(1, 2)
    is_pelvis = (model.segment_kinds == SegmentKind.PELVIS)[:, None]
    model_std_rad = _MODEL_STD_RAD[model.segment_kinds]
    bias_rad = _PITCH_BIAS_RAD[model.segment_kinds]
    return (
        AxisFactor(Z, np.where(is_pelvis, np.nan, direction), model_std_rad, covariance, bias_rad),
        AxisFactor(Y, np.where(is_pelvis, direction, np.nan), model_std_rad, covariance),
    )
