"""Detection of accelerometers that drift against each other while the wearer is at rest.

Vibration near a multiple of the sample rate is aliased into a slow wave, which tilts each sensor's
vertical. Only its vertical part shows, so a drift of several sensors is a fault of all. A lift or a
vehicle changes every magnitude alike, and passes. `sensors` are SIGNAL_STATE records.
"""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import norm
from imu_skeleton_tracking.validation.signal_checks import set_fault, split_sample
from imu_skeleton_tracking.validation.signal_state import SignalFault


class DriftCheckOptions(NamedTuple):
    max_rate_rad_s: float = 0.12  # of every sensor, at rest
    time_constant_s: float = 0.25  # of the acceleration's magnitude
    settling_s: float = 0.4  # of rest, after which the reference is taken
    reference_time_constant_s: float = 20.0  # so that a temperature drift passes
    max_difference_m_s2: float = 0.25
    clear_s: float = 4.0  # of rest without a drift


DRIFT_CHECK = DriftCheckOptions()


@kernel
def check_rest_drift(state: Record, sensors: np.ndarray, dt_s: float, time_s: float) -> None:
    """`state` has the timers `rest_s` and `steady_s`. The fault lasts until the test passes."""
    is_at_rest = dt_s > 0.0 and _are_all_at_rest(sensors)
    state.rest_s = state.rest_s + dt_s if is_at_rest else 0.0
    drift_count = _mark_drifting_sensors(sensors, state.rest_s, dt_s) if is_at_rest else 0
    state.steady_s = state.steady_s + dt_s if is_at_rest and drift_count == 0 else 0.0
    for index in range(len(sensors)):
        sensor = sensors[index]
        sensor.has_drift |= drift_count > 1 and sensor.is_configured != 0
        sensor.has_drift &= state.steady_s < DRIFT_CHECK.clear_s
        if sensor.has_drift:
            set_fault(sensor, SignalFault.ACCELEROMETER_DRIFT.value, 0.0, time_s)


@kernel
def _is_tested(sensor: Record) -> bool:
    has_other_fault = sensor.fault not in (
        SignalFault.NONE.value,
        SignalFault.ACCELEROMETER_DRIFT.value,
    )
    return not (sensor.is_lost or has_other_fault)


@kernel
def _are_all_at_rest(sensors: np.ndarray) -> bool:
    """A sensor that has just entered the test begins a new interval of rest."""
    is_at_rest = True
    for index in range(len(sensors)):
        sensor = sensors[index]
        if _is_tested(sensor):
            rate_rad_s = norm(split_sample(sensor.last_sample)[1])
            is_at_rest &= sensor.was_drift_tested and rate_rad_s < DRIFT_CHECK.max_rate_rad_s
        sensor.was_drift_tested = _is_tested(sensor)
    return is_at_rest


@kernel
def _update_magnitude(sensor: Record, rest_s: float, dt_s: float) -> None:
    options = DRIFT_CHECK
    error_m_s2 = norm(split_sample(sensor.last_sample)[0]) - sensor.magnitude_m_s2
    change_m_s2 = error_m_s2 * dt_s / min(rest_s, options.time_constant_s)
    sensor.magnitude_m_s2 += change_m_s2
    sensor.drift_m_s2 += change_m_s2 - sensor.drift_m_s2 * dt_s / options.reference_time_constant_s
    if rest_s < options.settling_s:
        sensor.drift_m_s2 = 0.0


@kernel
def _mark_drifting_sensors(sensors: np.ndarray, rest_s: float, dt_s: float) -> int:
    """Mark each sensor whose drift differs from that of most others. Returns their count."""
    drift_count = 0
    for index in range(len(sensors)):
        if _is_tested(sensors[index]):
            _update_magnitude(sensors[index], rest_s, dt_s)
    for index in range(len(sensors)):
        sensor, vote_sum = sensors[index], 0
        for other in range(len(sensors) if _is_tested(sensor) else 0):
            if other != index and _is_tested(sensors[other]):
                difference_m_s2 = abs(sensor.drift_m_s2 - sensors[other].drift_m_s2)
                vote_sum += 1 if difference_m_s2 > DRIFT_CHECK.max_difference_m_s2 else -1
        sensor.has_drift |= vote_sum > 0
        drift_count += vote_sum > 0
    return drift_count
