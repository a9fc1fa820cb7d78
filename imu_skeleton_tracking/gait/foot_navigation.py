"""Foot-mounted inertial navigation: strapdown integration with zero-velocity updates (ZUPT).

The error-state Kalman filter treats the level axes as identical and independent, so one 4 x 4
covariance gives the gains for all of them.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.foot_state import FootRecord
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    ZERO,
    Vec,
    add,
    align_with_up,
    as_quat,
    as_vec,
    cross,
    exp,
    integrate_rate,
    inverse,
    multiply,
    norm,
    rotate,
    scale,
    store,
    sub,
)

POSITION, VELOCITY, TILT, BIAS = range(4)
ERROR_STATE_SIZE = 4


class FootNavigationOptions(NamedTuple):
    """For a consumer-grade IMU anywhere on a shoe. `benchmarks/gait.py` measures their effect."""

    initial_std: tuple[float, ...] = (0.0, 0.05, 0.1, 0.07)  # m, m/s, rad, rad/s
    accelerometer_noise_m_s2_rthz: float = 0.03
    # The error as a fraction of the change between two samples: impacts alias and saturate.
    impact_error_fraction: float = 0.3
    min_impact_jerk_m_s3: float = 2500.0  # above the largest in a walker's swing
    gyroscope_noise_rad_s_rthz: float = 0.003
    gyroscope_scale_noise_rthz: float = 0.002  # scale and alignment errors grow with the rate
    bias_random_walk_rad_s_rts: float = 0.001

    activity_rad_s_per_m_s2: float = 0.4  # the weight of acceleration in the activity
    activity_time_constant_s: float = 0.015
    activity_deadband_rad_s: float = 0.15  # above the stance's minimum
    min_activity_time_constant_s: float = 2.0

    # The ZUPT's standard deviation is that of the mean velocity over `zupt_averaging_time_s`.
    zupt_min_std_m_s: float = 0.01
    zupt_std_m_s_per_activity2: float = 0.05
    zupt_averaging_time_s: float = 0.01

    max_stationary_rate_rad_s: float = 0.4
    max_stationary_acceleration_m_s2: float = 0.8
    max_foot_flat_rate_rad_s: float = 2.0
    max_foot_flat_acceleration_m_s2: float = 5.0
    max_rest_rate_rad_s: float = 0.15
    min_rest_duration_s: float = 0.25
    rest_time_constant_s: float = 0.6
    # An accelerometer that is off by up to this much still shows contact, but no distance.
    max_gravity_error_m_s2: float = 3.5
    steady_force_tolerance_m_s2: float = 0.25

    # From the sensor to the point that the foot rolls over, or twists on.
    max_roll_radius_m: float = 0.25
    max_twist_radius_m: float = 0.1
    sensor_height_m: float = 0.04  # above the sole: a rolling foot translates the sensor


NAVIGATION = FootNavigationOptions()


@kernel
def initialize_filter(foot: FootRecord, force_m_s2: Vec, noise_scale: float) -> None:
    """Start from a foot on the ground. `noise_scale` is 1 if it is stationary, otherwise more."""
    store(foot.wxyz, align_with_up(force_m_s2))
    store(foot.position_m, ZERO)
    store(foot.velocity_m_s, ZERO)
    store(foot.acceleration_m_s2, ZERO)
    store(foot.bias_rad_s, ZERO)
    for row in range(ERROR_STATE_SIZE):
        for column in range(ERROR_STATE_SIZE):
            foot.covariance[row, column] = NAVIGATION.initial_std[row] ** 2 * (row == column)
    foot.covariance[VELOCITY, VELOCITY] *= noise_scale**2
    foot.covariance[TILT, TILT] *= noise_scale**2
    foot.activity_rad_s = NAVIGATION.max_stationary_rate_rad_s * noise_scale
    foot.min_activity_rad_s = foot.activity_rad_s


@kernel
def is_foot_flat(force_m_s2: Vec, rate_rad_s: Vec) -> bool:
    """A threshold test that holds in a runner's stance, with false positives in a slow swing."""
    return (
        norm(rate_rad_s) < NAVIGATION.max_foot_flat_rate_rad_s
        and abs(norm(force_m_s2) - GRAVITY_M_S2) < NAVIGATION.max_foot_flat_acceleration_m_s2
    )


@kernel
def is_stationary(foot: FootRecord, force_m_s2: Vec, rate_rad_s: Vec) -> bool:
    """A stricter threshold test, which is independent of the filter's velocity."""
    return (
        norm(rate_rad_s) < NAVIGATION.max_stationary_rate_rad_s
        and abs(norm(force_m_s2) - foot.gravity_m_s2) < NAVIGATION.max_stationary_acceleration_m_s2
    )


@kernel
def adopt_measured_gravity(foot: FootRecord, force_m_s2: Vec, rate_rad_s: Vec, dt_s: float) -> bool:
    """Take a constant specific force as gravity, if it fails `is_stationary`. Return whether so."""
    norm_m_s2 = norm(force_m_s2)
    if (
        abs(norm_m_s2 - foot.steady_force_m_s2) < NAVIGATION.steady_force_tolerance_m_s2
        and norm(rate_rad_s) < NAVIGATION.max_stationary_rate_rad_s
    ):
        foot.steady_force_duration_s += dt_s
    else:
        foot.steady_force_m_s2, foot.steady_force_duration_s = norm_m_s2, 0.0
    is_adopted = (
        foot.steady_force_duration_s > NAVIGATION.min_rest_duration_s
        and abs(norm_m_s2 - GRAVITY_M_S2) < NAVIGATION.max_gravity_error_m_s2
        and not is_stationary(foot, force_m_s2, rate_rad_s)
    )
    if is_adopted:
        foot.gravity_m_s2 = norm_m_s2
    return bool(is_adopted)


@kernel
def is_accelerometer_accurate(foot: FootRecord) -> bool:
    return bool(abs(foot.gravity_m_s2 - GRAVITY_M_S2) < NAVIGATION.max_stationary_acceleration_m_s2)


@kernel
def propagate_state(foot: FootRecord, force_m_s2: Vec, gyroscope_rad_s: Vec, dt_s: float) -> None:
    """Integrate one sample with the trapezoidal rule."""
    bias_rad_s = as_vec(foot.bias_rad_s)
    rate_rad_s = sub(gyroscope_rad_s, bias_rad_s)
    previous_rate_rad_s = sub(as_vec(foot.gyroscope_rad_s), bias_rad_s)
    wxyz = integrate_rate(as_quat(foot.wxyz), previous_rate_rad_s, rate_rad_s, dt_s)
    level_force_m_s2 = rotate(wxyz, force_m_s2)
    acceleration_m_s2 = sub(level_force_m_s2, (0.0, 0.0, foot.gravity_m_s2))
    previous_acceleration_m_s2 = as_vec(foot.acceleration_m_s2)
    delta_velocity_m_s = scale(add(previous_acceleration_m_s2, acceleration_m_s2), dt_s / 2)
    mean_velocity_m_s = add(as_vec(foot.velocity_m_s), scale(delta_velocity_m_s, 0.5))
    store(foot.position_m, add(as_vec(foot.position_m), scale(mean_velocity_m_s, dt_s)))
    store(foot.velocity_m_s, add(as_vec(foot.velocity_m_s), delta_velocity_m_s))
    store(foot.acceleration_m_s2, acceleration_m_s2)
    store(foot.wxyz, wxyz)

    impact_m_s2 = norm(sub(acceleration_m_s2, previous_acceleration_m_s2))
    is_impact = impact_m_s2 > NAVIGATION.min_impact_jerk_m_s3 * dt_s
    foot.impact_age_s = 0.0 if is_impact else foot.impact_age_s + dt_s
    _propagate_covariance(foot.covariance, level_force_m_s2[2], impact_m_s2, norm(rate_rad_s), dt_s)

    activity_rad_s = norm(rate_rad_s) + NAVIGATION.activity_rad_s_per_m_s2 * norm(acceleration_m_s2)
    foot.activity_rad_s += (
        (activity_rad_s - foot.activity_rad_s) * dt_s / (NAVIGATION.activity_time_constant_s + dt_s)
    )


@kernel
def _propagate_covariance(
    P: Floats, vertical_force_m_s2: float, impact_m_s2: float, rate_rad_s: float, dt_s: float
) -> None:
    """Compute F P F' + Q in place. F is the identity plus one superdiagonal."""
    superdiagonal = dt_s, vertical_force_m_s2 * dt_s, dt_s
    for i in range(ERROR_STATE_SIZE - 1):
        for j in range(ERROR_STATE_SIZE):
            P[i, j] += superdiagonal[i] * P[i + 1, j]
        for j in range(ERROR_STATE_SIZE):
            P[j, i] += superdiagonal[i] * P[j, i + 1]
    P[VELOCITY, VELOCITY] += NAVIGATION.accelerometer_noise_m_s2_rthz**2 * dt_s
    P[VELOCITY, VELOCITY] += (NAVIGATION.impact_error_fraction * impact_m_s2 * dt_s) ** 2
    scale_noise_rad_s_rthz = NAVIGATION.gyroscope_scale_noise_rthz * rate_rad_s
    P[TILT, TILT] += (NAVIGATION.gyroscope_noise_rad_s_rthz**2 + scale_noise_rad_s_rthz**2) * dt_s
    P[BIAS, BIAS] += NAVIGATION.bias_random_walk_rad_s_rts**2 * dt_s


@kernel
def compute_level_rate(foot: FootRecord) -> Vec:
    """Return the bias-corrected angular velocity in the level frame, in rad/s."""
    return rotate(as_quat(foot.wxyz), sub(as_vec(foot.gyroscope_rad_s), as_vec(foot.bias_rad_s)))


@kernel
def compute_speed_uncertainty(foot: FootRecord) -> float:
    """Return two standard deviations of the velocity, in m/s."""
    return 2 * math.sqrt(foot.covariance[VELOCITY, VELOCITY])


@kernel
def compute_excess_activity(foot: FootRecord) -> float:
    """Return the activity above this stance's minimum and the deadband, in rad/s."""
    excess_rad_s = foot.activity_rad_s - foot.min_activity_rad_s
    return float(max(0.0, excess_rad_s - NAVIGATION.activity_deadband_rad_s))


@kernel
def apply_zupt(foot: FootRecord, dt_s: float) -> None:
    """Apply a zero-velocity update whose noise grows with the foot's activity.

    No fixed threshold suits both running, where the foot is never stationary, and shuffling, where
    it always nearly is. The least active part of each stance gets the largest weight.
    """
    leak_rad_s = (foot.activity_rad_s - foot.min_activity_rad_s) * dt_s
    foot.min_activity_rad_s += leak_rad_s / NAVIGATION.min_activity_time_constant_s
    foot.min_activity_rad_s = min(foot.min_activity_rad_s, foot.activity_rad_s)
    std_m_s = (
        NAVIGATION.zupt_min_std_m_s
        + NAVIGATION.zupt_std_m_s_per_activity2 * foot.activity_rad_s**2
        + compute_excess_activity(foot)
    )
    P = foot.covariance
    PHt = P[VELOCITY, POSITION], P[VELOCITY, VELOCITY], P[VELOCITY, TILT], P[VELOCITY, BIAS]
    innovation_variance = PHt[VELOCITY] + std_m_s**2 * NAVIGATION.zupt_averaging_time_s / dt_s
    for row in range(ERROR_STATE_SIZE):
        for column in range(ERROR_STATE_SIZE):
            P[row, column] -= PHt[row] * PHt[column] / innovation_variance

    rolling_velocity_m_s = cross(compute_level_rate(foot), (0.0, 0.0, NAVIGATION.sensor_height_m))
    innovation_m_s = sub(rolling_velocity_m_s, as_vec(foot.velocity_m_s))
    scaled_innovation = scale(innovation_m_s, 1.0 / innovation_variance)
    store(foot.position_m, add(as_vec(foot.position_m), scale(scaled_innovation, PHt[POSITION])))
    store(
        foot.velocity_m_s, add(as_vec(foot.velocity_m_s), scale(scaled_innovation, PHt[VELOCITY]))
    )
    tilt_axis, wxyz = cross(UP, scaled_innovation), as_quat(foot.wxyz)
    store(foot.wxyz, multiply(exp(scale(tilt_axis, PHt[TILT])), wxyz))
    drift_rad_s = scale(rotate(inverse(wxyz), tilt_axis), PHt[BIAS])
    store(foot.bias_rad_s, sub(as_vec(foot.bias_rad_s), drift_rad_s))


@kernel
def update_rest_estimates(foot: FootRecord, force_m_s2: Vec, dt_s: float) -> None:
    """Low-pass filter what the ZUPT does not observe: gravity, and the bias about the vertical."""
    gain = dt_s / NAVIGATION.rest_time_constant_s
    if foot.stationary_duration_s > 0.0:
        foot.gravity_m_s2 += gain * (norm(force_m_s2) - foot.gravity_m_s2)
    rate_rad_s = compute_level_rate(foot)
    if (
        foot.stationary_duration_s > NAVIGATION.min_rest_duration_s
        and norm(rate_rad_s) < NAVIGATION.max_rest_rate_rad_s
    ):
        up_in_imu = rotate(inverse(as_quat(foot.wxyz)), UP)
        store(foot.bias_rad_s, add(as_vec(foot.bias_rad_s), scale(up_in_imu, gain * rate_rad_s[2])))


@kernel
def compute_swing_speed(foot: FootRecord) -> float:
    """Return the part of the sensor's speed that no pivot on the floor explains, in m/s.

    A foot that rolls over its heel or toe pitches toward the sensor's direction of travel. One in
    swing pitches the other way, in any direction of walking.
    """
    vx, vy, vz = as_vec(foot.velocity_m_s)
    wx, wy, wz = compute_level_rate(foot)
    level_speed_m_s = math.hypot(vx, vy)
    roll_rate_rad_s = (vx * wy - vy * wx) / (level_speed_m_s + 1e-9)
    horizontal_m_s = (
        level_speed_m_s
        - NAVIGATION.max_roll_radius_m * max(roll_rate_rad_s, 0.0)
        - NAVIGATION.max_twist_radius_m * abs(wz)
    )
    vertical_m_s = abs(vz) - NAVIGATION.max_roll_radius_m * math.hypot(wx, wy)
    return math.hypot(max(horizontal_m_s, 0.0), max(vertical_m_s, 0.0))
