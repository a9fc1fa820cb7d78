"""Each joint angle's standard deviation, by first-order propagation of independent errors."""

import math

import numpy as np

from imu_skeleton_tracking.model.angles import compute_clinical_rates
from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    AXES,
    Mat,
    Vec,
    as_mat,
    as_quat,
    as_vec,
    dot,
    matvec,
    matvec_transposed,
    rotate,
)

# Soft-tissue motion, which neither covariance holds: per joint kind, for the angles about Y, X and
# Z. From the waveform errors against optical references in walking.
_SOFT_TISSUE_STD_RAD = np.radians(
    tabulate_by_kind({JointKind.HIP: (1.5, 2.0, 4.0)}, default=(1.5, 3.0, 3.0))
)


@kernel
def _project_covariance(covariance: Floats, direction: Vec) -> float:
    return dot(direction, matvec(as_mat(covariance), direction))


@kernel
def write_angle_stds(
    state: Record, frame: Record, index: int, R_parent_child: Mat, stds_rad: Floats
) -> None:
    """Write the three values of joint `index`. They are NaN if `R_parent_child` is."""
    joint = state.model.joints[index]
    signs, parent_wxyz = as_vec(joint.angle_signs), as_quat(state.wxyz[joint.parent])
    skin_fraction = 1 - (state.is_rigid[joint.parent] + state.is_rigid[joint.child]) / 2
    # The angles' rates are linear in the relative angular velocity, which gives their Jacobian.
    x = compute_clinical_rates(signs, R_parent_child, AXES[0])
    y = compute_clinical_rates(signs, R_parent_child, AXES[1])
    z = compute_clinical_rates(signs, R_parent_child, AXES[2])
    for angle in range(3):
        in_parent = x[angle], y[angle], z[angle]
        in_child = matvec_transposed(R_parent_child, in_parent)
        in_world = rotate(parent_wxyz, in_parent)
        stds_rad[angle] = math.sqrt(
            _project_covariance(state.mounting_covariance_rad2[joint.parent], in_parent)
            + _project_covariance(state.mounting_covariance_rad2[joint.child], in_child)
            + _project_covariance(frame.joint_covariance_rad2[index], in_world)
            + skin_fraction * _SOFT_TISSUE_STD_RAD[joint.kind, angle] ** 2
        )
