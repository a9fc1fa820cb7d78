"""Construction of segment frames from another skeleton's body frames and joint centres."""

import numpy as np

from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS


def compute_mean_in_body(R_world_body: Floats, vectors: Floats) -> Floats:
    """Return the mean (3,) in the body's frame of world `vectors` (T, 3)."""
    return np.asarray((vectors[:, None] @ R_world_body)[:, 0].mean(axis=0))


def create_frame(*, z_axis: Floats, approximate_y_axis: Floats) -> Floats:
    """Return a rotation matrix by the TRIAD method, with Z exactly along `z_axis`."""
    x, z = normalize(np.cross(approximate_y_axis, z_axis)), normalize(z_axis)
    return np.stack([x, np.cross(z, x), z], axis=-1)


def compute_long_bone_frame(
    segment: int, R_world_body: Floats, joints_m: Floats, *, approximate_y_axis: Floats
) -> Floats:
    """Return `R_body_segment` of a thigh or shank. `joints_m` is laid out as `Clip.joints_m`."""
    proximal_row, distal_row = JOINT_ROWS[LOWER_BODY.get_joints(segment)]
    bone_m = compute_mean_in_body(R_world_body, joints_m[:, proximal_row] - joints_m[:, distal_row])
    return create_frame(z_axis=bone_m, approximate_y_axis=approximate_y_axis)


def compute_foot_frame(R_world_body: Floats, height_m: Floats, *, forward_axis: Floats) -> Floats:
    """Return `R_body_foot`, with Z vertical in the foot-flat phase.

    That phase is the slowest-rotating third of the lower half of the samples. The rule uses no
    linear velocity, so it holds on a treadmill.
    """
    if len(height_m) < 2:
        return np.eye(3)
    rotation_rates = np.linalg.norm(np.gradient(R_world_body, axis=0), axis=(1, 2))
    low_indices = np.argsort(height_m)[: len(height_m) // 2]
    flat_indices = low_indices[np.argsort(rotation_rates[low_indices])[: len(low_indices) // 3 + 1]]
    vertical = R_world_body[flat_indices, 2].mean(axis=0)
    return create_frame(z_axis=vertical, approximate_y_axis=np.cross(vertical, forward_axis))
