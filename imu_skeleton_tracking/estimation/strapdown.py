"""Strapdown integration of one IMU, and the sums over the interval that a correction needs."""

from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    Vec,
    add,
    as_quat,
    as_vec,
    cross,
    dot,
    exp,
    integrate_rate,
    matvec,
    multiply,
    norm,
    rotate,
    scale,
    store,
    sub,
    to_matrix,
)


class StrapdownOptions(NamedTuple):
    """The signal between two samples is unknown: these fractions of their difference are noise."""

    acceleration_step_fraction: float = 0.5
    rate_step_fraction: float = 0.1


OPTIONS = StrapdownOptions()
_GRAVITY = (0.0, 0.0, GRAVITY_M_S2)


@kernel
def accumulate(total: Floats, value: Vec, weight: float) -> None:
    store(total, add(as_vec(total), scale(value, weight)))


@kernel
def integrate_sample(imu: Record, interval: Record, sample: Floats, dt_s: float) -> None:
    """Integrate from `imu.sample` to `sample` (6,), which is `imu.sample` itself in a gap."""
    rate_before = sub(as_vec(imu.sample[3:]), as_vec(imu.gyroscope_bias))
    rate = sub(as_vec(sample[3:]), as_vec(imu.gyroscope_bias))
    before = rotate(as_quat(imu.wxyz), sub(as_vec(imu.sample), as_vec(imu.accelerometer_bias)))
    q = integrate_rate(as_quat(imu.wxyz), rate_before, rate, dt_s)
    R = to_matrix(q)
    after = matvec(R, sub(as_vec(sample), as_vec(imu.accelerometer_bias)))
    force = scale(add(before, after), 0.5)
    acceleration = sub(force, _GRAVITY)
    velocity = add(as_vec(imu.velocity_m_s), scale(acceleration, dt_s))
    accumulate(imu.position_m, add(as_vec(imu.velocity_m_s), velocity), dt_s / 2)
    store(imu.velocity_m_s, velocity)
    store(imu.wxyz, q)

    accumulate(interval.position_m, as_vec(imu.position_m), dt_s)
    accumulate(interval.velocity_m_s, velocity, dt_s)
    accumulate(interval.specific_force_m_s2, force, dt_s)
    accumulate(interval.rate_rad_s, rate, dt_s)
    for row in range(3):
        accumulate(interval.R[row], R[row], dt_s)
        accumulate(interval.R_dot[row], cross(R[row], rate), dt_s)
    interval.peak_rate_rad_s = max(interval.peak_rate_rad_s, norm(rate))
    interval.peak_acceleration_m_s2 = max(interval.peak_acceleration_m_s2, norm(acceleration))
    force_step, rate_step, span_s = sub(after, before), sub(rate, rate_before), dt_s + imu.hold_s
    interval.velocity_variance += (
        dot(force_step, force_step) * (OPTIONS.acceleration_step_fraction * span_s) ** 2
    )
    interval.orientation_variance += (
        dot(rate_step, rate_step) * (OPTIONS.rate_step_fraction * span_s) ** 2
    )


@kernel
def interpolate_gap(imu: Record, sample: Floats) -> None:
    """Before the first sample after a gap: replace the zero-order hold by a linear one."""
    q, half_gap_s = as_quat(imu.wxyz), imu.hold_s / 2
    rate_step = sub(as_vec(sample[3:]), as_vec(imu.sample[3:]))
    store(imu.wxyz, multiply(q, exp(scale(rate_step, half_gap_s))))
    accumulate(imu.velocity_m_s, rotate(q, sub(as_vec(sample), as_vec(imu.sample))), half_gap_s)


@kernel
def close_interval(interval: Record, duration_s: float) -> None:
    """Turn the sums into means."""
    for axis in range(3):
        interval.position_m[axis] /= duration_s
        interval.velocity_m_s[axis] /= duration_s
        interval.specific_force_m_s2[axis] /= duration_s
        interval.rate_rad_s[axis] /= duration_s
        for column in range(3):
            interval.R[axis, column] /= duration_s
            interval.R_dot[axis, column] /= duration_s


@kernel
def open_interval(interval: Record) -> None:
    for axis in range(3):
        interval.position_m[axis] = interval.velocity_m_s[axis] = 0.0
        interval.specific_force_m_s2[axis] = interval.rate_rad_s[axis] = 0.0
        for column in range(3):
            interval.R[axis, column] = interval.R_dot[axis, column] = 0.0
    interval.peak_rate_rad_s = interval.peak_acceleration_m_s2 = 0.0
    interval.velocity_variance = interval.orientation_variance = 0.0
