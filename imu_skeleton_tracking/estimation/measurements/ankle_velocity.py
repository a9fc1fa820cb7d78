"""Zero-velocity updates for a leg without a foot sensor: in mid-stance its ankle is at rest.

The ankle is taken to lie on the Z axis of the shank or, with the knee straight, of the thigh.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.layout import VELOCITY
from imu_skeleton_tracking.estimation.measurements.zero_velocity import OPTIONS as ZUPT
from imu_skeleton_tracking.estimation.measurements.zero_velocity import (
    add_gated_zupt,
    add_recovery_zupt,
)
from imu_skeleton_tracking.estimation.motion_detection.contact import OPTIONS as FOOT_FLAT
from imu_skeleton_tracking.estimation.motion_detection.rest import is_at_rest
from imu_skeleton_tracking.model.dimensions import STANDARD_HEIGHT_M
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.model.kinematic_model import SHANK_HEIGHT_RATIO, THIGH_HEIGHT_RATIO
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    ZERO,
    Vec,
    as_quat,
    as_vec,
    dot,
    scale,
    sub,
    to_matrix,
)


class AnkleZuptOptions(NamedTuple):
    """Chosen on real walks, and on simulated stairs. Noise densities are in m/s/√Hz."""

    min_upright_cosine: float = math.cos(math.radians(12))
    # Of a shank that is as steady as a flat foot, and of a thigh whose ZUPT is overdue: on stairs
    # and in a crouch, neither is upright in stance.
    min_inclined_cosine: float = math.cos(math.radians(35))
    max_steady_rate_rad_s: float = 1.8
    max_rolling_rate_rad_s: float = 2.5
    max_velocity_std_m_s: float = 0.3  # for a shank; a thigh's ZUPT does not reach it
    pivot_error_m: float = 0.12
    rest_pivot_error_m: float = 0.4  # where the pivot is taken to be at the sensor
    unknown_mounting_noise: float = 0.015
    thigh_noise: float = 0.06  # the knee bends in stance


OPTIONS = AnkleZuptOptions()


@kernel
def _update_steady_time(state: Record, shank: int) -> None:
    imu, interval = state.imus[shank], state.intervals[shank]
    is_steady = (
        interval.peak_rate_rad_s < OPTIONS.max_steady_rate_rad_s
        and interval.peak_acceleration_m_s2 < FOOT_FLAT.max_acceleration_m_s2
        and imu.hold_s == 0
    )
    imu.flat_s = imu.flat_s + state.interval_s if is_steady else 0.0


@kernel
def _may_be_in_stance(state: Record, index: int, is_thigh: bool) -> bool:
    """Test a shank's or thigh's posture and rate. The innovation gate decides the rest."""
    imu, interval = state.imus[index], state.intervals[index]
    is_steady = imu.flat_s > ZUPT.min_flat_s
    if not imu.has_mounting:
        return bool(is_steady)
    _, y_axis, z_axis = to_matrix(as_quat(imu.mounting_wxyz))
    is_overdue = state.imus[imu.group].since_zupt_s > ZUPT.max_swing_s
    may_incline = is_overdue and not is_at_rest(imu) if is_thigh else imu.flat_s > 0
    min_cosine = OPTIONS.min_inclined_cosine if may_incline else OPTIONS.min_upright_cosine
    # Without a known velocity the gate cannot tell stance from swing, so assume forward walking.
    pitch_rate_rad_s = dot(as_vec(interval.rate_rad_s), y_axis)
    is_rolling_forward = 0 < pitch_rate_rad_s < OPTIONS.max_rolling_rate_rad_s
    is_upright = dot(as_vec(interval.R[2]), z_axis) > min_cosine
    variance = state.covariance[imu.offset + VELOCITY, imu.offset + VELOCITY]
    can_gate = not is_overdue and (is_thigh or variance < OPTIONS.max_velocity_std_m_s**2)
    return bool(is_upright and (is_steady or is_rolling_forward or can_gate))


@kernel
def _locate_ankle(state: Record, joint: int, is_thigh: bool) -> Vec:
    """Return it in the frame of the joint's child IMU. Without a mounting, the bone is vertical."""
    child = state.model.joints[joint].child
    z_axis = as_vec(state.intervals[child].R[2])
    if state.imus[child].has_mounting:
        z_axis = to_matrix(as_quat(state.imus[child].mounting_wxyz))[2]
    height_ratio = SHANK_HEIGHT_RATIO + is_thigh * THIGH_HEIGHT_RATIO
    length_m = height_ratio * (state.parameters.height_m or STANDARD_HEIGHT_M)
    return sub(as_vec(state.lever_arms_m[joint, 1]), scale(z_axis, length_m))


@kernel
def add_ankle_zupt(state: Record, joint: int) -> bool:
    """For the child of a knee or hip. Returns whether a ZUPT was added."""
    index = state.model.joints[joint].child
    imu, is_thigh = state.imus[index], state.model.joints[joint].kind == JointKind.HIP
    if is_thigh:
        noise = OPTIONS.thigh_noise
    else:
        noise = 0.0 if imu.has_mounting else OPTIONS.unknown_mounting_noise
        _update_steady_time(state, index)
    may_be_in_stance = _may_be_in_stance(state, index, is_thigh)
    if may_be_in_stance:
        pivot_m, pivot_error_m = _locate_ankle(state, joint, is_thigh), OPTIONS.pivot_error_m
    elif is_at_rest(imu):  # sitting or lying
        pivot_m, pivot_error_m = ZERO, OPTIONS.rest_pivot_error_m
    else:
        return False
    has_zupt = add_gated_zupt(state, index, pivot_m, pivot_error_m, noise)
    has_timed_out = state.imus[imu.group].since_zupt_s > ZUPT.zupt_timeout_s
    is_on_ground = has_timed_out and (is_thigh or imu.flat_s > ZUPT.min_flat_s)
    if not has_zupt and (is_on_ground or imu.rest_s > ZUPT.max_swing_s):
        has_zupt = add_recovery_zupt(state, index, pivot_m, pivot_error_m, noise)
    imu.is_in_stance = has_zupt and may_be_in_stance
    return has_zupt
