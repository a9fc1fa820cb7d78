"""A point fixed in an IMU's frame: its mean position or velocity over the interval.

The velocity is v + R ((ω - b) × r). Its Jacobian leaves out the gyroscope bias b, whose block is
R [r]×. That term is at most 0.025 rad/s × 0.3 m, a twentieth of the joint measurement's standard
deviation of 0.15 m/s, and it would let soft-tissue motion, which is correlated with the stride,
pass into the bias. The bias is observed through the orientation instead.
"""

from imu_skeleton_tracking.estimation.layout import ORIENTATION, POSITION
from imu_skeleton_tracking.estimation.update import add_jacobian_block
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Mat, Vec, add, as_mat, as_vec, cross, matvec


@kernel
def get_lever_arm_jacobian(state: Record, imu: int, quantity: int) -> Mat:
    """Return R for POSITION, and Ṙ for VELOCITY."""
    interval = state.intervals[imu]
    return as_mat(interval.R if quantity == POSITION else interval.R_dot)


@kernel
def predict_point(state: Record, imu: int, lever_arm_m: Vec, quantity: int) -> Vec:
    """Return p + R r for POSITION, and v + Ṙ r for VELOCITY."""
    interval = state.intervals[imu]
    origin = as_vec(interval.position_m if quantity == POSITION else interval.velocity_m_s)
    return add(origin, matvec(get_lever_arm_jacobian(state, imu, quantity), lever_arm_m))


@kernel
def add_point_jacobian(
    state: Record, row: Record, imu: int, lever_arm_m: Vec, quantity: int, direction: Vec
) -> None:
    """Add the Jacobian of `direction · predict_point(...)` with respect to the IMU's state."""
    offset = state.imus[imu].offset
    in_world = matvec(get_lever_arm_jacobian(state, imu, quantity), lever_arm_m)
    add_jacobian_block(row, offset + quantity, direction)
    add_jacobian_block(row, offset + ORIENTATION, cross(in_world, direction))
