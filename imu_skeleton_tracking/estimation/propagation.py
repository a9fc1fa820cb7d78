"""Covariance propagation, P = F P Fᵀ + Q, block by block; and covariance inflation."""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.layout import (
    ACCELEROMETER_BIAS,
    GYROSCOPE_BIAS,
    ORIENTATION,
    POSITION,
    VELOCITY,
)
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import AXES, Vec, as_vec, cross, scale


class ProcessNoiseOptions(NamedTuple):
    """Typical of consumer MEMS sensors. The white noise densities are `TrackingParameters`."""

    gyroscope_random_walk: float = 6e-5  # rad/s/√s
    accelerometer_random_walk: float = 3e-4  # m/s²/√s
    gyroscope_scale_noise: float = 0.001  # √s: scale errors and skin motion grow with the rate
    ground_velocity_noise: float = 0.08  # m/s/√s: a belt, lift or deck is not quite inertial
    inflation_tilt_rad: float = 0.05
    inflation_bias_rad_s: float = 0.01


OPTIONS = ProcessNoiseOptions()


@kernel
def add_weighted_rows(target: Floats, source: Floats, start: int, weights: Vec, size: int) -> None:
    """Add three consecutive rows of `source`, weighted, to the first `size` of `target`."""
    first, second, third = source[start], source[start + 1], source[start + 2]
    for column in range(size):
        target[column] += (
            weights[0] * first[column] + weights[1] * second[column] + weights[2] * third[column]
        )


@kernel
def apply_transition(rows: Floats, offset: int, interval: Record, dt_s: float, size: int) -> None:
    """Multiply `rows` by one IMU's block of the transition matrix F, in place."""
    force = as_vec(interval.specific_force_m_s2)
    for axis in range(3):
        position = rows[offset + POSITION + axis]
        add_weighted_rows(position, rows, offset + VELOCITY, scale(AXES[axis], dt_s), size)
    for axis in range(3):
        velocity = rows[offset + VELOCITY + axis]
        by_tilt = scale(cross(force, AXES[axis]), dt_s)
        by_bias = scale(as_vec(interval.R[axis]), -dt_s)
        add_weighted_rows(velocity, rows, offset + ORIENTATION, by_tilt, size)
        add_weighted_rows(velocity, rows, offset + ACCELEROMETER_BIAS, by_bias, size)
    for axis in range(3):
        orientation = rows[offset + ORIENTATION + axis]
        by_bias = scale(as_vec(interval.R[axis]), -dt_s)
        add_weighted_rows(orientation, rows, offset + GYROSCOPE_BIAS, by_bias, size)


@kernel
def propagate_covariance(state: Record) -> None:
    """Computed as F (F P)ᵀ, so that all work runs along rows."""
    P, dt_s = state.covariance, state.interval_s
    for half in range(2):
        for index in range(len(state.imus)):
            imu = state.imus[index]
            if imu.group != UNTRACKED:
                apply_transition(P, imu.offset, state.intervals[index], dt_s, state.size)
        for row in range(state.size if half == 0 else 0):
            for column in range(row):
                P[row, column], P[column, row] = P[column, row], P[row, column]
    for index in range(len(state.imus)):
        if state.imus[index].group != UNTRACKED:
            _add_process_noise(state, index)
        if state.imus[index].group == index:
            _add_common_mode(state, index, VELOCITY, OPTIONS.ground_velocity_noise**2 * dt_s)


@kernel
def inflate_covariance(state: Record, group: int, speed_m_s: float) -> None:
    """Allow for a group's velocity error of `speed_m_s`, and for the tilt and bias behind it."""
    _add_common_mode(state, group, VELOCITY, speed_m_s**2)
    _add_common_mode(state, group, ORIENTATION, OPTIONS.inflation_tilt_rad**2)
    for index in range(len(state.imus)):
        for axis in range(3 if state.imus[index].group == group else 0):
            bias = state.imus[index].offset + GYROSCOPE_BIAS + axis
            state.covariance[bias, bias] += OPTIONS.inflation_bias_rad_s**2


@kernel
def _add_common_mode(state: Record, group: int, quantity: int, variance: float) -> None:
    """Add an error that all sensors of a group share, in the world frame. Heading is left out."""
    imus = state.imus
    for first in range(len(imus)):
        for second in range(len(imus)):
            if imus[first].group == imus[second].group == group:
                row, column = imus[first].offset + quantity, imus[second].offset + quantity
                for axis in range(2 if quantity == ORIENTATION else 3):
                    state.covariance[row + axis, column + axis] += variance


@kernel
def _add_process_noise(state: Record, index: int) -> None:
    dt_s, interval, offset = state.interval_s, state.intervals[index], state.imus[index].offset
    velocity_variance = state.parameters.accelerometer_noise**2 * dt_s + interval.velocity_variance
    scale_noise = OPTIONS.gyroscope_scale_noise * interval.peak_rate_rad_s
    rate_density = state.parameters.gyroscope_noise**2 + scale_noise**2
    for quantity, variance in (
        (POSITION, velocity_variance * dt_s * dt_s / 3),
        (VELOCITY, velocity_variance),
        (ORIENTATION, rate_density * dt_s + interval.orientation_variance),
        (GYROSCOPE_BIAS, OPTIONS.gyroscope_random_walk**2 * dt_s),
        (ACCELEROMETER_BIAS, OPTIONS.accelerometer_random_walk**2 * dt_s),
    ):
        for axis in range(offset + quantity, offset + quantity + 3):
            state.covariance[axis, axis] += variance
