"""The hinge constraint: the Y axes on the two sides of a joint are about parallel, seen from above.

At the ankle it would erase toe-out, and at the hip real rotation. So away from the knee it applies
only where nothing else observes the relative heading.
"""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.layout import ORIENTATION, Link
from imu_skeleton_tracking.estimation.motion_detection.contact import is_thigh_running
from imu_skeleton_tracking.estimation.update import add_jacobian_block, add_row
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    Vec,
    as_mat,
    as_quat,
    cross,
    matvec,
    scale,
    to_matrix,
)


class ParallelAxesOptions(NamedTuple):
    """Noise densities in rad/√Hz. The knee's is the parameter `knee_axis_noise`."""

    running_hip_noise: float = 0.04  # soft tissue masks the heading, and contacts are too brief
    rigid_noise: float = 0.04  # between two links of a frame, whose slow gait barely shows headings
    assumed_noise: float = 0.1  # of a joint whose heading no motion has shown yet
    # Of the spine, and of hips without shanks: the least rotation error against optical references.
    weak_noise: float = 0.15


OPTIONS = ParallelAxesOptions()


@kernel
def _compute_y_axis(state: Record, imu: int) -> Vec:
    in_imu = to_matrix(as_quat(state.imus[imu].mounting_wxyz))[1]
    return matvec(as_mat(state.intervals[imu].R), in_imu)


@kernel
def _select_noise(state: Record, index: int, has_shank: bool) -> float:
    """Return the noise density of one joint's constraint in rad/√Hz; 0 if it has none."""
    joint = state.model.joints[index]
    if joint.kind == JointKind.KNEE:
        return float(state.parameters.knee_axis_noise)
    if joint.kind == JointKind.HIP and is_thigh_running(state.imus[joint.child]):
        return OPTIONS.running_hip_noise
    if state.imus[joint.parent].is_rigid and state.imus[joint.child].is_rigid:
        return OPTIONS.rigid_noise
    if state.links[index] == Link.ASSUMED:
        return OPTIONS.assumed_noise
    is_weak = joint.kind == JointKind.LUMBAR or (joint.kind == JointKind.HIP and not has_shank)
    return OPTIONS.weak_noise if is_weak else 0.0


@kernel
def add_parallel_axes(state: Record, index: int, period_s: float, has_shank: bool) -> None:
    """`has_shank` says whether the joint's group has a shank, and so ZUPTs that show headings."""
    joint, noise = state.model.joints[index], _select_noise(state, index, has_shank)
    parent, child = state.imus[joint.parent], state.imus[joint.child]
    # At rest the zero-rate updates hold the headings, and this would only erase a real rotation.
    is_moving = min(parent.rest_s, child.rest_s) == 0
    if not (noise > 0 and is_moving and parent.has_mounting and child.has_mounting):
        return
    parent_y, child_y = _compute_y_axis(state, joint.parent), _compute_y_axis(state, joint.child)
    row = add_row(state, -cross(parent_y, child_y)[2], noise**2 / period_s)
    add_jacobian_block(row, parent.offset + ORIENTATION, cross(parent_y, cross(child_y, UP)))
    block = scale(cross(child_y, cross(parent_y, UP)), -1.0)
    add_jacobian_block(row, child.offset + ORIENTATION, block)
