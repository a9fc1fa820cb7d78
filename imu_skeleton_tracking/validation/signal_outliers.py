"""Detection of corrupt samples, by steps that the sensor's other signals contradict.

A real impact shows in both the gyroscope and the accelerometer, and rings. Two tests use that:
a gate drops a sample before it is used, and a more sensitive test, which needs the next sample,
finds an isolated step that has passed the gate. `sensor` is a SIGNAL_STATE record.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, norm, store, sub
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S
from imu_skeleton_tracking.validation.signal_checks import split_sample


class OutlierOptions(NamedTuple):
    """Each limit is a linear bound on the steps of real walking and running, with a margin.

    A pair is for acceleration and for angular velocity.
    """

    envelope_time_constant_s: float = 0.05  # of the peak detector on the steps
    peak_time_constant_s: float = 3.0  # of the peak detector on the angular rate
    reference_interval_s: float = 0.01  # the gains hold here, and increase with a longer interval
    max_interval_s: float = 0.03  # the signal is unpredictable over a longer gap
    gate_floor: tuple[float, float] = (70.0, 1.0)  # m/s², rad/s
    gate_own_gain: tuple[float, float] = (2.0, 2.6)  # on its own envelope
    gate_cross_gain: tuple[float, float] = (50.0, 0.7)  # on the other quantity's envelope
    gate_rate_gain: tuple[float, float] = (15.0, 0.1)  # on the angular rate
    max_acceleration_step_m_s2: float = 600.0  # across the range of a 16 g sensor, on all axes
    max_rate_step_floor_rad_s: float = 5.0
    max_rate_step_gain: float = 1.5  # on the recent peak of the angular rate
    max_rate_step_cross_gain: float = 0.4  # on the acceleration's envelope and step
    max_corroborating_step_m_s2: float = 20.0  # a corrupt packet must not corroborate itself
    isolated_floor: tuple[float, float] = (10.0, 0.8)  # m/s², rad/s
    isolated_own_gain: tuple[float, float] = (3.8, 2.5)  # on the adjacent steps
    isolated_envelope_gain: tuple[float, float] = (1.0, 1.0)  # on its own envelope before them
    isolated_cross_gain: tuple[float, float] = (15.0, 0.35)  # on the other quantity's steps
    max_bridged_s: float = 0.055  # in motion; interpolation over a longer gap errs by degrees
    min_motion_rad_s: float = 1.0
    quarantine_s: float = 0.1  # as LOST, after the last outlier of a burst that is not bridged


OUTLIERS = OutlierOptions()


@kernel
def check_outlier(sensor: Record, acceleration: Vec, rate: Vec, time_s: float) -> bool:
    """Return whether to drop the sample. Set `quarantine_s` if tracking must restart."""
    options, interval_s = OUTLIERS, sensor.reference_age_s
    steps = _compute_distances(sensor.reference_sample, acceleration, rate)
    limits = _compute_gate_limits(sensor, steps, interval_s)
    if sensor.is_gated:
        # A burst ends with a step back: an offset must not pass once the limits have grown.
        raw_steps = _compute_distances(sensor.gated_sample, acceleration, rate)
        quantity = sensor.gated_quantity
        is_outlier = steps[quantity] > raw_steps[quantity] or _exceeds_limits(steps, limits)
    else:
        is_outlier = interval_s < options.max_interval_s and _exceeds_limits(steps, limits)
        sensor.gated_quantity = steps[1] > limits[1]
    is_moving = sensor.peak_rate_rad_s > options.min_motion_rad_s
    can_bridge = interval_s < (options.max_bridged_s if is_moving else LOST_AFTER_S)
    if is_outlier and math.isnan(sensor.first_outlier_s):
        sensor.first_outlier_s = time_s
    if is_outlier and can_bridge and sensor.quarantine_s <= 0.0:
        sensor.is_gated = True
        store(sensor.gated_sample[:3], acceleration)
        store(sensor.gated_sample[3:], rate)
        return True
    is_continuous = not (is_outlier or sensor.is_gated) and interval_s < options.max_interval_s
    if is_outlier or (sensor.is_gated and not can_bridge):
        sensor.quarantine_s = options.quarantine_s
    elif is_continuous and _has_isolated_step(sensor, steps):
        sensor.quarantine_s = options.quarantine_s
        if math.isnan(sensor.first_outlier_s):
            sensor.first_outlier_s = time_s
    if not is_outlier:
        _update_envelopes(sensor, steps, norm(rate), interval_s)
    for quantity in range(2):
        sensor.steps[1, quantity] = sensor.steps[0, quantity]
        sensor.steps[0, quantity] = steps[quantity] if is_continuous else math.inf
    store(sensor.reference_sample[:3], acceleration)
    store(sensor.reference_sample[3:], rate)
    sensor.is_gated, sensor.reference_age_s, sensor.step_interval_s = False, 0.0, interval_s
    return False


@kernel
def _compute_distances(sample: Record, acceleration: Vec, rate: Vec) -> tuple[float, float]:
    other_acceleration, other_rate = split_sample(sample)
    return norm(sub(acceleration, other_acceleration)), norm(sub(rate, other_rate))


@kernel
def _exceeds_limits(steps: tuple[float, float], limits: tuple[float, float]) -> bool:
    return steps[0] > limits[0] or steps[1] > limits[1]


@kernel
def _compute_interval_factor(interval_s: float) -> float:
    return max(min(interval_s, OUTLIERS.max_interval_s) / OUTLIERS.reference_interval_s, 1.0)


@kernel
def _compute_gate_limits(
    sensor: Record, steps: tuple[float, float], interval_s: float
) -> tuple[float, float]:
    options, factor = OUTLIERS, _compute_interval_factor(interval_s)
    if not sensor.steps[0, 0] + sensor.steps[1, 0] + sensor.envelope[0]:  # nothing is known yet
        return math.inf, math.inf
    impact_m_s2 = max(sensor.envelope[0], min(steps[0], options.max_corroborating_step_m_s2))
    max_rate_step_rad_s = options.max_rate_step_cross_gain * impact_m_s2 + (
        options.max_rate_step_floor_rad_s + options.max_rate_step_gain * sensor.peak_rate_rad_s
    )
    return (
        min(_compute_gate_limit(sensor, 0, steps[1], factor), options.max_acceleration_step_m_s2),
        min(_compute_gate_limit(sensor, 1, steps[0], factor), max_rate_step_rad_s * factor**0.5),
    )


@kernel
def _compute_gate_limit(sensor: Record, quantity: int, other_step: float, factor: float) -> float:
    options, rate_rad_s = OUTLIERS, norm(split_sample(sensor.reference_sample)[1])
    return float(
        factor * options.gate_floor[quantity]
        + factor * options.gate_own_gain[quantity] * sensor.envelope[quantity]
        + factor * options.gate_rate_gain[quantity] * rate_rad_s
        + options.gate_cross_gain[quantity] * max(other_step, sensor.envelope[1 - quantity])
    )


@kernel
def _has_isolated_step(sensor: Record, steps: tuple[float, float]) -> bool:
    """Test the previous step against the one before it, and against the current `steps`."""
    options, factor = OUTLIERS, _compute_interval_factor(sensor.step_interval_s)
    for quantity in range(2):
        other = 1 - quantity
        limit = (
            options.isolated_floor[quantity] * factor
            + options.isolated_own_gain[quantity] * max(steps[quantity], sensor.steps[1, quantity])
            + options.isolated_envelope_gain[quantity] * sensor.previous_envelope[quantity] * factor
            + options.isolated_cross_gain[quantity]
            * max(steps[other], sensor.steps[0, other], sensor.steps[1, other])
        )
        if limit < sensor.steps[0, quantity] < math.inf:
            return True
    return False


@kernel
def _update_envelopes(
    sensor: Record, steps: tuple[float, float], rate_rad_s: float, interval_s: float
) -> None:
    if not interval_s < LOST_AFTER_S:
        sensor.peak_rate_rad_s = max(sensor.peak_rate_rad_s, rate_rad_s)
        return
    decay = math.exp(-interval_s / OUTLIERS.envelope_time_constant_s)
    for quantity in range(2):
        sensor.previous_envelope[quantity] = sensor.envelope[quantity]
        sensor.envelope[quantity] = max(decay * sensor.envelope[quantity], steps[quantity])
    decay = 1 - interval_s / OUTLIERS.peak_time_constant_s
    sensor.peak_rate_rad_s = max(decay * sensor.peak_rate_rad_s, rate_rad_s)
