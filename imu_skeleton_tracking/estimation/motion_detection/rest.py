"""The rest detector, and the gyroscope bias that rest shows before a sensor is tracked."""

from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import as_vec, dot, norm, sub


class RestOptions(NamedTuple):
    min_duration_s: float = 0.5
    time_constant_s: float = 0.15
    max_rate_rad_s: float = 0.09  # above postural sway and an unknown bias together
    max_gravity_error_m_s2: float = 1.0
    max_bias_averaging_s: float = 20.0


OPTIONS = RestOptions()


@kernel
def update_rest_detector(imu: Record, sample: Floats, dt_s: float) -> None:
    """Update `imu.rest_s`. This needs no orientation, so it runs for untracked sensors too."""
    gain = min(dt_s / OPTIONS.time_constant_s, 1.0)
    for axis in range(6):
        imu.low_pass_sample[axis] += gain * (sample[axis] - imu.low_pass_sample[axis])
    rate = sub(as_vec(sample[3:]), as_vec(imu.gyroscope_bias))
    imu.rate_mean_square += gain * (dot(rate, rate) - imu.rate_mean_square)
    gravity_error_m_s2 = abs(norm(as_vec(imu.low_pass_sample)) - GRAVITY_M_S2)
    is_still = (
        gravity_error_m_s2 < OPTIONS.max_gravity_error_m_s2
        and imu.rate_mean_square < OPTIONS.max_rate_rad_s**2
    )
    imu.rest_s = imu.rest_s + dt_s if is_still else 0.0


@kernel
def is_at_rest(imu: Record) -> bool:
    return bool(imu.rest_s >= OPTIONS.min_duration_s)


@kernel
def average_bias_at_rest(imu: Record, dt_s: float) -> None:
    """For an untracked sensor, so that the heading search starts without a bias."""
    if is_at_rest(imu):
        imu.bias_averaging_s = min(imu.bias_averaging_s + dt_s, OPTIONS.max_bias_averaging_s)
        gain = dt_s / (imu.bias_averaging_s + 1.0)
        for axis in range(3):
            imu.gyroscope_bias[axis] += gain * (imu.sample[3 + axis] - imu.gyroscope_bias[axis])
