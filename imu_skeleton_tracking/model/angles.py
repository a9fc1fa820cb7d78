"""Clinical joint angles: intrinsic Y-X-Z angles of the child in its parent, signed alike."""

import math

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Mat, Vec, as_mat, as_vec, store
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, to_matrix


@kernel
def compute_clinical_angles(signs: Vec, R_parent_child: Mat) -> Vec:
    R = R_parent_child
    return (
        signs[0] * math.atan2(R[0][2], R[2][2]),
        signs[1] * math.atan2(-R[1][2], math.sqrt(R[1][0] ** 2 + R[1][1] ** 2)),
        signs[2] * math.atan2(R[1][0], R[1][1]),
    )


@kernel
def compute_clinical_rates(signs: Vec, R_parent_child: Mat, relative_rad_s: Vec) -> Vec:
    """The angles' derivatives, from the child's angular velocity in and relative to its parent."""
    R = R_parent_child
    x, y, z = relative_rad_s
    cosine_squared = R[0][2] ** 2 + R[2][2] ** 2
    about_z = (x * R[0][2] + z * R[2][2]) / cosine_squared
    about_x = (x * R[2][2] - z * R[0][2]) / math.sqrt(cosine_squared)
    return signs[0] * (y - about_z * R[1][2]), signs[1] * about_x, signs[2] * about_z


@kernel
def _fill_angles(signs: Floats, R_parent_child: Floats, angles_rad: Floats) -> None:
    for frame in range(len(angles_rad)):
        for joint in range(len(signs)):
            R = as_mat(R_parent_child[frame, joint])
            store(angles_rad[frame, joint], compute_clinical_angles(as_vec(signs[joint]), R))


def compute_joint_angles(model: KinematicModel, R_world_segment: Floats) -> Floats:
    """(..., S, 3, 3) to (..., 3 J) radians, in the order of `model.angle_names`."""
    R = R_world_segment.reshape(-1, *R_world_segment.shape[-3:])
    R_parent_child = R[:, model.parents].swapaxes(-1, -2) @ R[:, model.children]
    angles_rad = np.empty((len(R), model.joint_count, 3))
    _fill_angles(model.angle_signs, np.ascontiguousarray(R_parent_child, float), angles_rad)
    return angles_rad.reshape(*R_world_segment.shape[:-3], len(model.angle_names))


def compute_joint_rotations(model: KinematicModel, angles_rad: Floats) -> Floats:
    """(..., 3 J) clinical angles to each joint's `R_parent_child` (..., J, 3, 3)."""
    yxz = angles_rad.reshape(*angles_rad.shape[:-1], model.joint_count, 3) * model.angle_signs
    y, x, z = (from_axis_angle(axis, yxz[..., index]) for index, axis in enumerate((1, 0, 2)))
    return to_matrix(multiply(multiply(y, x), z))
