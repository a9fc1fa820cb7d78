"""Zero-velocity updates (ZUPT) with innovation gating. On a treadmill, in the belt's frame."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.layout import VELOCITY
from imu_skeleton_tracking.estimation.measurements.floor_height import add_floor_constraint
from imu_skeleton_tracking.estimation.measurements.point import add_point_jacobian, predict_point
from imu_skeleton_tracking.estimation.motion_detection.contact import (
    is_foot_flat,
    is_wearer_running,
)
from imu_skeleton_tracking.estimation.propagation import inflate_covariance
from imu_skeleton_tracking.estimation.update import add_row
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    AXES,
    ZERO,
    Vec,
    as_vec,
    dot,
    norm,
)


class ZuptOptions(NamedTuple):
    # A rotating foot pivots about a point this far from the assumed one.
    flat_pivot_error_m: float = 0.1
    sole_pivot_error_m: float = 0.15
    pivot_correlation_s: float = 0.01  # turns the resulting speed into a noise density
    gate_speed_m_s: float = 0.15
    gate_std_count: float = 3.0
    max_swing_s: float = 1.0  # without a ZUPT for longer, the velocity has diverged
    min_flat_s: float = 0.1  # after which a foot is on the ground, whatever the gate says
    max_rolling_rate_rad_s: float = 4.0
    zupt_timeout_s: float = 2.0
    velocity_prior_noise: float = 3.0  # m/s/√Hz


OPTIONS = ZuptOptions()


@kernel
def add_zupt(state: Record, imu: int, lever_arm_m: Vec, noise: float) -> None:
    velocity = predict_point(state, imu, lever_arm_m, VELOCITY)
    for axis in range(3):
        row = add_row(state, -velocity[axis], noise**2 / state.interval_s)
        add_point_jacobian(state, row, imu, lever_arm_m, VELOCITY, AXES[axis])


@kernel
def add_gated_zupt(
    state: Record, imu: int, lever_arm_m: Vec, pivot_error_m: float, model_noise: float
) -> bool:
    """Add a ZUPT if the predicted speed passes the innovation gate. Returns whether it did.

    `model_noise`, in m/s/√Hz, is for a pivot that is only roughly at rest.
    """
    pivot_speed_m_s = pivot_error_m * state.intervals[imu].peak_rate_rad_s
    gate = (OPTIONS.gate_speed_m_s + pivot_speed_m_s) ** 2
    offset = state.imus[imu].offset + VELOCITY
    for axis in range(offset, offset + 3):
        gate += OPTIONS.gate_std_count**2 * state.covariance[axis, axis]
    velocity = predict_point(state, imu, lever_arm_m, VELOCITY)
    if dot(velocity, velocity) > gate:
        return False
    pivot_noise = pivot_speed_m_s * math.sqrt(OPTIONS.pivot_correlation_s)
    noise = state.parameters.zero_velocity_noise + pivot_noise + model_noise
    add_zupt(state, imu, lever_arm_m, noise)
    return True


@kernel
def add_recovery_zupt(
    state: Record, imu: int, lever_arm_m: Vec, pivot_error_m: float, model_noise: float
) -> bool:
    """For a true ZUPT that the gate rejects: a belt or a lift has started, or the tilt is wrong."""
    speed_m_s = norm(predict_point(state, imu, lever_arm_m, VELOCITY))
    inflate_covariance(state, state.imus[imu].group, speed_m_s)
    return add_gated_zupt(state, imu, lever_arm_m, pivot_error_m, model_noise)


@kernel
def add_foot_zupt(state: Record, foot: int) -> bool:
    """At a flat foot or, once the lever arms are fixed, at the heel or toe that it rolls over.

    Returns whether the foot is flat on the ground.
    """
    imu, interval, is_running = state.imus[foot], state.intervals[foot], is_wearer_running(state)
    is_flat = is_foot_flat(interval, is_running) and imu.hold_s == 0
    imu.flat_s = imu.flat_s + state.interval_s if is_flat else 0.0
    imu.has_contact = is_flat and add_gated_zupt(state, foot, ZERO, OPTIONS.flat_pivot_error_m, 0.0)
    since_zupt_s = state.imus[imu.group].since_zupt_s
    is_overdue = max(since_zupt_s, imu.rest_s) > OPTIONS.max_swing_s
    # A runner's foot is never flat for long.
    is_on_ground = imu.flat_s > OPTIONS.min_flat_s or (
        is_flat and is_running and since_zupt_s > OPTIONS.zupt_timeout_s
    )
    if is_overdue and is_on_ground and not imu.has_contact:
        imu.has_contact = add_recovery_zupt(state, foot, ZERO, OPTIONS.flat_pivot_error_m, 0.0)
    imu.is_in_stance = imu.has_contact
    if not imu.has_mounting:
        return bool(imu.has_contact)
    heel, toe = as_vec(imu.sole_points_m[0]), as_vec(imu.sole_points_m[1])
    up = as_vec(interval.R[2])
    lowest = heel if dot(up, heel) < dot(up, toe) else toe
    if imu.has_contact and state.parameters.level_floor:
        add_floor_constraint(state, foot, lowest)
    is_rolling = not imu.has_contact and interval.peak_rate_rad_s < OPTIONS.max_rolling_rate_rad_s
    if is_rolling and state.size == state.lever_arm_start:
        add_gated_zupt(state, foot, lowest, OPTIONS.sole_pivot_error_m, 0.0)
    return bool(imu.has_contact)


@kernel
def add_velocity_prior(state: Record, imu: int) -> None:
    """Without ZUPTs, a weak prior bounds the velocity, which keeps the tilt observable."""
    if state.imus[imu].since_zupt_s > OPTIONS.zupt_timeout_s:
        add_zupt(state, imu, ZERO, OPTIONS.velocity_prior_noise)
