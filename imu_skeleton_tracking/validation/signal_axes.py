"""Detection of a stuck or dead axis. `sensor` is a SIGNAL_STATE record.

An axis is also constant at rest if it is coarsely quantised, and in exactly planar motion. So its
value must stay the same while the other axes move by many quantisation steps, in a way that
contradicts planar motion.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, dot, norm, store, sub
from imu_skeleton_tracking.validation.signal_checks import set_fault, split_sample
from imu_skeleton_tracking.validation.signal_state import SignalFault


class StuckAxisOptions(NamedTuple):
    min_duration_s: float = 0.09  # longer than an impact that clips
    min_sample_count: int = 5
    min_excursion: tuple[float, float] = (0.5, 0.1)  # of the other axes, in m/s² and rad/s
    min_excursion_steps: float = 60.0  # the same, in quantisation steps
    # The step is a low quantile of the changes that follow a repeated value. It starts low: a
    # coarse sensor repeats so often that it rises at once.
    min_step: tuple[float, float] = (0.003, 0.0005)
    max_step: tuple[float, float] = (0.16, 0.03)  # a larger change is motion
    step_increase: float = 1.05
    step_decrease: float = 0.8
    min_rate_rad_s: float = 0.15  # above any gyroscope bias, so that the rotation axis is known
    min_axial_fraction: float = 0.3  # of a change in acceleration, along the rotation axis
    min_axial_acceleration_m_s2: float = 0.2  # above the noise


STUCK_AXIS = StuckAxisOptions()


@kernel
def check_stuck_axes(
    sensor: Record, acceleration: Vec, rate: Vec, interval_s: float, time_s: float
) -> None:
    """Call it before `sensor.last_sample` is updated. The fault lasts until the axis changes."""
    for axis in range(6):
        value = acceleration[axis] if axis < 3 else rate[axis - 3]
        if value != sensor.last_sample[axis]:
            if sensor.run_length[axis] and not sensor.is_stuck[axis]:
                _update_quantization_step(sensor, axis // 3, abs(value - sensor.last_sample[axis]))
            sensor.run_length[axis], sensor.is_stuck[axis] = 0, False
        elif sensor.is_stuck[axis] and sensor.plateau_s[axis] > 0.0:  # at the axis's limit
            fault = SignalFault.ACCELEROMETER_SATURATION.value
            fault = SignalFault.GYROSCOPE_SATURATION.value if axis >= 3 else fault
            set_fault(sensor, fault, abs(value), time_s)
        elif sensor.is_stuck[axis]:
            set_fault(sensor, SignalFault.STUCK_AXIS.value, float(axis), time_s)
        elif sensor.unchanged_s[axis // 3] == 0.0:  # a repeated reading says nothing of one axis
            if not sensor.run_length[axis]:
                sensor.run_s[axis] = 0.0
                store(sensor.run_start_sample[axis, :3], acceleration)
                store(sensor.run_start_sample[axis, 3:], rate)
            sensor.run_length[axis] += 1
            sensor.run_s[axis] += interval_s
            sensor.is_stuck[axis] = _is_stuck(sensor, axis, acceleration, rate)


@kernel
def _update_quantization_step(sensor: Record, quantity: int, change: float) -> None:
    options = STUCK_AXIS
    step = max(sensor.quantization_step[quantity], options.min_step[quantity])
    if change < step:
        sensor.quantization_step[quantity] = max(step * options.step_decrease, change)
    elif change < options.max_step[quantity]:
        sensor.quantization_step[quantity] = min(step * options.step_increase, change)


@kernel
def _is_stuck(sensor: Record, axis: int, acceleration: Vec, rate: Vec) -> bool:
    options, quantity = STUCK_AXIS, axis // 3
    if (
        sensor.run_s[axis] < options.min_duration_s
        or sensor.run_length[axis] < options.min_sample_count
    ):
        return False
    start_acceleration, start_rate = split_sample(sensor.run_start_sample[axis])
    change, rate_rad_s = sub(acceleration, start_acceleration), norm(rate)
    excursion = norm(sub(rate, start_rate)) if quantity else norm(change)
    min_excursion = options.min_excursion_steps * sensor.quantization_step[quantity]
    if excursion < max(min_excursion, options.min_excursion[quantity]):
        return False
    # In planar motion, acceleration is constant along the rotation axis, and only along it.
    if not quantity:
        return math.sqrt(max(rate_rad_s**2 - rate[axis] ** 2, 0.0)) > options.min_rate_rad_s
    if abs(rate[axis - 3]) > options.min_rate_rad_s:
        return True
    limit_m_s2 = options.min_axial_acceleration_m_s2 + options.min_axial_fraction * norm(change)
    return rate_rad_s > options.min_rate_rad_s and abs(dot(change, rate)) > limit_m_s2 * rate_rad_s
