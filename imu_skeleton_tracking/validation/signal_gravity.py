"""Detection of an accelerometer scale error, from the magnitude of gravity in any motion.

In a frame that does not rotate, the mean acceleration is gravity, because the velocity is bounded.
`sensor` is a SIGNAL_STATE record.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    Vec,
    add,
    as_vec,
    exp,
    norm,
    rotate,
    scale,
    store,
    sub,
)
from imu_skeleton_tracking.validation.signal_checks import set_fault, split_sample
from imu_skeleton_tracking.validation.signal_state import SignalFault


class GravityCheckOptions(NamedTuple):
    time_constant_s: float = 0.6  # of each of two first-order low-pass stages
    min_weight: float = 0.75  # of the second stage, which it reaches after 1.6 s
    # Relative to gravity. An uncalibrated sensor that tracks well in real recordings reads 1.25.
    min_ratio: float = 0.8
    max_ratio: float = 1.33
    hysteresis: float = 0.1  # by which the range is narrower for a detected fault
    # A gyroscope error also changes the mean, in proportion to the rotation. In fast rotation, a
    # recent stance phase with the correct magnitude therefore overrules it.
    min_fast_rate_rad_s: float = 1.0
    max_stance_rate_rad_s: float = 1.0
    max_stance_error: float = 0.08
    min_stance_s: float = 0.1
    stance_timeout_s: float = 2.0


GRAVITY_CHECK = GravityCheckOptions()


@kernel
def check_gravity(
    sensor: Record, acceleration: Vec, rate: Vec, interval_s: float, time_s: float
) -> None:
    """Call it before `sensor.last_sample` is updated. The fault lasts until the test passes."""
    options = GRAVITY_CHECK
    _update_stance(sensor, acceleration, rate, interval_s)
    if sensor.is_lost:
        sensor.gravity_stages[:] = 0.0
        sensor.gravity_weights[:] = 0.0
    else:
        mean_rate = scale(add(rate, split_sample(sensor.last_sample)[1]), 0.5)
        _update_stages(sensor, acceleration, mean_rate, interval_s)
    if sensor.gravity_weights[1] > options.min_weight:
        gravity_m_s2 = norm(as_vec(sensor.gravity_stages[1])) / sensor.gravity_weights[1]
        has_fault = not math.isnan(sensor.wrong_gravity_m_s2)
        margin = options.hysteresis * has_fault
        if options.min_ratio + margin < gravity_m_s2 / GRAVITY_M_S2 < options.max_ratio - margin:
            sensor.wrong_gravity_m_s2 = math.nan
        elif not has_fault and not _is_overruled(sensor, gravity_m_s2):
            sensor.wrong_gravity_m_s2 = gravity_m_s2
    if sensor.wrong_gravity_m_s2 < GRAVITY_M_S2:
        set_fault(sensor, SignalFault.LOW_ACCELERATION.value, sensor.wrong_gravity_m_s2, time_s)
    elif sensor.wrong_gravity_m_s2 > GRAVITY_M_S2:
        set_fault(sensor, SignalFault.HIGH_ACCELERATION.value, sensor.wrong_gravity_m_s2, time_s)


@kernel
def _update_stages(sensor: Record, acceleration: Vec, rate: Vec, interval_s: float) -> None:
    gain = interval_s / (GRAVITY_CHECK.time_constant_s + interval_s)
    rotation, value, weight = exp(scale(rate, -interval_s)), acceleration, 1.0
    for stage in range(2):
        previous = rotate(rotation, as_vec(sensor.gravity_stages[stage]))
        value = add(previous, scale(sub(value, previous), gain))
        weight = sensor.gravity_weights[stage] + gain * (weight - sensor.gravity_weights[stage])
        store(sensor.gravity_stages[stage], value)
        sensor.gravity_weights[stage] = weight


@kernel
def _update_stance(sensor: Record, acceleration: Vec, rate: Vec, interval_s: float) -> None:
    options = GRAVITY_CHECK
    is_stance = (
        norm(rate) < options.max_stance_rate_rad_s
        and abs(norm(acceleration) / GRAVITY_M_S2 - 1) < options.max_stance_error
    )
    sensor.stance_s = sensor.stance_s + interval_s if is_stance else 0.0
    is_complete = sensor.stance_s > options.min_stance_s
    sensor.stance_age_s = 0.0 if is_complete else sensor.stance_age_s + interval_s


@kernel
def _is_overruled(sensor: Record, gravity_m_s2: float) -> bool:
    """Test whether evidence that needs no gyroscope contradicts a wrong `gravity_m_s2`."""
    options = GRAVITY_CHECK
    is_fast = sensor.mean_norm[1] > options.min_fast_rate_rad_s
    if is_fast and sensor.stance_age_s < options.stance_timeout_s:
        return True
    if gravity_m_s2 > GRAVITY_M_S2:
        return False
    # The mean in the sensor's frame is near gravity too, whatever the gyroscope's error.
    return norm(split_sample(sensor.mean)[0]) > options.min_ratio * GRAVITY_M_S2
