"""A Kalman filter on the difference between an encoder and the IMUs' angle.

It learns what is harmless: a zero offset, a gain from a misaligned hinge, a delay, and the noise in
motion. Its innovation is what remains. It is outside the IMUs' filter, which would absorb a slip
before a test could see it.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.encoders.layout import GAIN, LAG, OFFSET
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import ZERO, add, as_mat, as_vec, dot, matvec, scale, store


class ResidualModelOptions(NamedTuple):
    rest_std_rad: float = math.radians(0.7)
    correlation_time_s: float = 0.3  # of the noise
    offset_time_constant_s: float = 3.0  # it follows the IMUs' drift, and not a slip
    lag_std_s: float = 0.03
    lag_walk_s2_s: float = 1e-6
    min_lag_s: float = -0.05  # the IMUs' angle is extrapolated, which allows no more
    max_lag_s: float = 0.2
    max_variance_ratio: float = 2.0  # of one sample, so that a slip cannot pass for noise
    max_motion_s: float = 8.0


RESIDUAL_MODEL = ResidualModelOptions()


@kernel
def initialize_model(
    model: Record, offset_std_rad: float, gain_std: float, motion_std_rad: float, motion_s: float
) -> None:
    """`motion_s` is the weight of `motion_std_rad`, as a duration of motion."""
    store(model.coefficients, ZERO)
    store(model.covariance[OFFSET], (offset_std_rad**2, 0.0, 0.0))
    store(model.covariance[GAIN], (0.0, gain_std**2, 0.0))
    store(model.covariance[LAG], (0.0, 0.0, RESIDUAL_MODEL.lag_std_s**2))
    model.motion_variance_rad2 = motion_std_rad**2
    model.motion_s = motion_s


@kernel
def predict_residual(model: Record) -> float:
    """The lag has no term, since the IMUs' angle is taken that much earlier."""
    return float(model.coefficients[OFFSET] + model.coefficients[GAIN] * model.regressors[GAIN])


@kernel
def _compute_noise_variance(model: Record, activity: float) -> float:
    return float(RESIDUAL_MODEL.rest_std_rad**2 + activity * model.motion_variance_rad2)


@kernel
def compute_innovation(
    model: Record, residual_rad: float, angle_rad: float, rate_rad_s: float, activity: float
) -> float:
    """Set the regressors and the innovation. Returns the innovation's variance in rad²."""
    regressors = 1.0, angle_rad, -rate_rad_s
    store(model.regressors, regressors)
    model.innovation_rad = residual_rad - predict_residual(model)
    variance_rad2 = dot(regressors, matvec(as_mat(model.covariance), regressors))
    return variance_rad2 + _compute_noise_variance(model, activity)


@kernel
def update_model(model: Record, activity: float, dt_s: float) -> None:
    """Apply the last innovation. Its weight is its interval, so the sample rate has no effect."""
    options, P, regressors = RESIDUAL_MODEL, model.covariance, as_vec(model.regressors)
    density_rad2_s = _compute_noise_variance(model, activity) * options.correlation_time_s
    P[OFFSET, OFFSET] += density_rad2_s / options.offset_time_constant_s**2 * dt_s
    P[LAG, LAG] += options.lag_walk_s2_s * dt_s
    cross_covariance = matvec(as_mat(P), regressors)
    gain = scale(cross_covariance, 1 / (dot(regressors, cross_covariance) + density_rad2_s / dt_s))
    store(model.coefficients, add(as_vec(model.coefficients), scale(gain, model.innovation_rad)))
    for row in range(3):
        store(P[row], add(as_vec(P[row]), scale(cross_covariance, -gain[row])))
    lag_s = model.coefficients[LAG]
    model.coefficients[LAG] = min(max(lag_s, options.min_lag_s), options.max_lag_s)
    model.motion_s = min(model.motion_s + activity * dt_s, options.max_motion_s)
    limit_rad2 = options.max_variance_ratio * _compute_noise_variance(model, 1.0)
    excess_rad2 = min(model.innovation_rad**2, limit_rad2) - model.motion_variance_rad2
    model.motion_variance_rad2 += excess_rad2 * activity * dt_s / model.motion_s
