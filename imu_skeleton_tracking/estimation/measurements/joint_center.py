"""The joint constraint: both IMUs give a joint's centre one position and one velocity."""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.measurements.point import (
    add_point_jacobian,
    get_lever_arm_jacobian,
    predict_point,
)
from imu_skeleton_tracking.estimation.update import add_jacobian_block, add_row
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import AXES, as_vec, matvec_transposed, scale, sub


class HipNoiseOptions(NamedTuple):
    """Beyond a brisk walk, soft-tissue motion at the hip grows quickly."""

    brisk_thigh_rate_rad_s: float = 2.5  # RMS
    max_noise_scale: float = 10.0


OPTIONS = HipNoiseOptions()


@kernel
def compute_noise_scale(state: Record, index: int) -> float:
    """Return a factor on the variance of one joint's constraint."""
    joint = state.model.joints[index]
    if joint.kind != JointKind.HIP:
        return 1.0
    ratio = state.imus[joint.child].rate_mean_square / OPTIONS.brisk_thigh_rate_rad_s**2
    return float(min(max(ratio, 1.0) ** 3, OPTIONS.max_noise_scale))


@kernel
def add_joint_constraint(state: Record, index: int, quantity: int, variance: float) -> None:
    """`quantity` is POSITION or VELOCITY."""
    joint, arms_m = state.model.joints[index], state.lever_arms_m[index]
    difference = sub(
        predict_point(state, joint.parent, as_vec(arms_m[0]), quantity),
        predict_point(state, joint.child, as_vec(arms_m[1]), quantity),
    )
    for axis in range(3):
        row = add_row(state, -difference[axis], variance)
        for end in range(2):
            imu, direction = joint.child if end else joint.parent, scale(AXES[axis], 1.0 - 2 * end)
            add_point_jacobian(state, row, imu, as_vec(arms_m[end]), quantity, direction)
            if state.size > state.lever_arm_start:
                block = matvec_transposed(get_lever_arm_jacobian(state, imu, quantity), direction)
                add_jacobian_block(row, state.lever_arm_offsets[index, end], block)
