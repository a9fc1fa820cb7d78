"""Range, stuck-at and saturation checks of one sensor. `sensor` is a SIGNAL_STATE record."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, as_vec, cross, exp, norm, rotate, scale, sub
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S
from imu_skeleton_tracking.validation.signal_state import SampleRejection, SignalFault
from imu_skeleton_tracking.validation.units import MAX_RATE_RAD_S


class SignalCheckOptions(NamedTuple):
    fault_hold_s: float = 2.0  # after a fault's last detection
    max_acceleration_m_s2: float = 4000.0  # beyond any accelerometer's range
    stuck_timeout_s: float = 0.08
    min_stuck_rate_rad_s: float = 0.3  # at rest, a coarsely quantised sensor repeats its values
    time_constant_s: float = 1.0  # of the moving averages
    min_total_weight: float = 0.25  # of the moving averages, for any check
    min_settled_weight: float = 0.6  # for the checks that a transient could trigger
    # Limits of the moving averages, which no worn sensor in SI units exceeds.
    min_mean_norm_m_s2: float = 3.0
    max_mean_norm_m_s2: float = 70.0
    min_gravity_m_s2: float = 4.0
    max_mean_rate_rad_s: float = 15.0
    max_mean_interval_s: float = 0.045
    max_mean_hold_s: float = 0.027  # between new samples, if others repeat: below 40 Hz
    min_persistence: float = 0.97  # the fraction of samples that repeat, for a note
    # At rest, the acceleration has a constant direction and is near its mean.
    min_rest_resultant_length: float = 0.998
    max_rest_relative_deviation: float = 0.03
    min_rest_acceleration_m_s2: float = 0.75 * GRAVITY_M_S2
    max_rest_acceleration_m_s2: float = 1.3 * GRAVITY_M_S2
    max_rest_tilt_rate_rad_s: float = 0.35
    min_rest_s: float = 0.15  # for that check; in a chair rise, a tilting pelvis passes through


class SaturationOptions(NamedTuple):
    min_acceleration_m_s2: float = 18.0  # the narrowest range, 2 g, minus a margin
    min_rate_rad_s: float = 2.0  # the narrowest range, 125 deg/s, minus a margin
    max_relative_change: float = 0.001  # within a plateau, per `reference_interval_s`
    reference_interval_s: float = 0.01
    min_peak_fraction: float = 0.95  # of the peak so far, for a plateau
    min_plateau_length: int = 3
    min_rate_plateau_s: float = 0.025
    max_impact_s: float = 0.08  # a longer plateau of the acceleration is a fault
    max_angle_error_rad: float = math.radians(3.0)
    peak_tolerance: float = 0.01  # relative, for peaks of equal height
    min_peak_count: int = 4  # equal peaks at a standard range that indicate clipping
    standard_ranges_g: tuple[int, int] = (8, 16)


SIGNAL_CHECKS = SignalCheckOptions()
SATURATION = SaturationOptions()


@kernel
def split_sample(sample: Floats) -> tuple[Vec, Vec]:
    return (sample[0], sample[1], sample[2]), (sample[3], sample[4], sample[5])


@kernel
def set_fault(sensor: Record, fault: int, value: float, time_s: float) -> None:
    if sensor.fault != fault and sensor.fault_hold_s > SIGNAL_CHECKS.fault_hold_s / 2:
        return  # one fault triggers others, and the first is the cause
    if math.isnan(sensor.fault_time_s[fault]):
        sensor.fault_time_s[fault], sensor.fault_value[fault] = time_s, value
    sensor.fault, sensor.fault_hold_s = fault, SIGNAL_CHECKS.fault_hold_s


@kernel
def classify_sample(sensor: Record, acceleration: Vec, rate: Vec, dt_s: float) -> int:
    """Return the sample's SampleRejection."""
    acceleration_norm, rate_norm = norm(acceleration), norm(rate)
    if math.isnan(acceleration_norm):
        if math.isnan(rate_norm):
            return SampleRejection.ABSENT.value
        return SampleRejection.NO_ACCELERATION.value
    if math.isnan(rate_norm):
        return SampleRejection.NO_ANGULAR_VELOCITY.value
    # A rate in deg/s must pass, so that `check_moving_averages` can identify the unit.
    if acceleration_norm > SIGNAL_CHECKS.max_acceleration_m_s2 or rate_norm > 100 * MAX_RATE_RAD_S:
        return SampleRejection.OUT_OF_RANGE.value
    last_acceleration, last_rate = split_sample(sensor.last_sample)
    is_same_acceleration, is_same_rate = acceleration == last_acceleration, rate == last_rate
    sensor.unchanged_s[0] = sensor.unchanged_s[0] + dt_s if is_same_acceleration else 0.0
    sensor.unchanged_s[1] = sensor.unchanged_s[1] + dt_s if is_same_rate else 0.0
    is_stuck = (
        max(sensor.unchanged_s[0], sensor.unchanged_s[1]) > SIGNAL_CHECKS.stuck_timeout_s
        and rate_norm > SIGNAL_CHECKS.min_stuck_rate_rad_s
    )
    if (is_same_acceleration and is_same_rate) or is_stuck:
        return SampleRejection.REPEATED.value
    if acceleration_norm == 0.0 and rate_norm == 0.0:
        return SampleRejection.OUT_OF_RANGE.value
    return SampleRejection.NONE.value


@kernel
def check_moving_averages(
    sensor: Record, acceleration: Vec, rate: Vec, interval_s: float, time_s: float
) -> None:
    """Update the moving averages. Detect wrong units, removed gravity and a low sample rate."""
    options = SIGNAL_CHECKS
    gain = interval_s / (options.time_constant_s + interval_s)
    sensor.total_weight += gain * (1 - sensor.total_weight)
    gain /= max(sensor.total_weight, 1e-9)
    up = rotate(exp(scale(rate, -interval_s)), as_vec(sensor.mean_inertial_acceleration))
    for axis in range(3):
        sensor.mean_inertial_acceleration[axis] = up[axis] + gain * (acceleration[axis] - up[axis])
        sensor.mean[axis] += gain * (acceleration[axis] - sensor.mean[axis])
        sensor.mean[axis + 3] += gain * (rate[axis] - sensor.mean[axis + 3])
    sensor.mean_norm[0] += gain * (norm(acceleration) - sensor.mean_norm[0])
    sensor.mean_norm[1] += gain * (min(norm(rate), MAX_RATE_RAD_S) - sensor.mean_norm[1])
    repeated_s = min(sensor.repeated_s, interval_s)  # `check_repetition` judges that part
    sensor.mean_interval_s += gain * (interval_s - repeated_s - sensor.mean_interval_s)
    if sensor.total_weight < options.min_total_weight:
        return
    mean_acceleration, mean_rate = split_sample(sensor.mean)
    mean_norm_m_s2, gravity_m_s2 = sensor.mean_norm[0], norm(mean_acceleration)
    is_settled = sensor.total_weight > options.min_settled_weight
    # The body-frame mean is small if the sensor rotates, and the inertial one if the gyroscope
    # is wrong, so gravity is missing only if both are.
    lacks_gravity = is_settled and max(gravity_m_s2, norm(up)) < options.min_gravity_m_s2
    is_at_rest = gravity_m_s2 > options.min_rest_resultant_length * mean_norm_m_s2 and (
        norm(sub(acceleration, mean_acceleration))
        < options.max_rest_relative_deviation * mean_norm_m_s2
    )
    sensor.rest_s = sensor.rest_s + interval_s if is_at_rest else 0.0
    min_m_s2 = options.min_rest_acceleration_m_s2 if is_at_rest else options.min_mean_norm_m_s2
    if lacks_gravity or mean_norm_m_s2 < min_m_s2:
        set_fault(sensor, SignalFault.LOW_ACCELERATION.value, gravity_m_s2, time_s)
    elif (is_settled and mean_norm_m_s2 > options.max_mean_norm_m_s2) or (
        is_at_rest and mean_norm_m_s2 > options.max_rest_acceleration_m_s2
    ):
        set_fault(sensor, SignalFault.HIGH_ACCELERATION.value, mean_norm_m_s2, time_s)
    elif sensor.mean_norm[1] > options.max_mean_rate_rad_s:
        set_fault(sensor, SignalFault.HIGH_ANGULAR_VELOCITY.value, sensor.mean_norm[1], time_s)
    elif (is_settled and sensor.rest_s > options.min_rest_s) and (
        norm(cross(mean_rate, mean_acceleration)) > options.max_rest_tilt_rate_rad_s * gravity_m_s2
    ):
        set_fault(sensor, SignalFault.ANGULAR_VELOCITY_AT_REST.value, norm(mean_rate), time_s)
    elif is_settled and sensor.mean_interval_s > options.max_mean_interval_s:
        set_fault(sensor, SignalFault.LOW_SAMPLE_RATE.value, 1 / sensor.mean_interval_s, time_s)


@kernel
def check_repetition(sensor: Record, rate: Vec, dt_s: float, time_s: float) -> None:
    """Detect a driver that publishes faster than its sensor measures, if that is too slow.

    Only motion can fail or pass the test, since a coarsely quantised sensor repeats at rest.
    """
    options, hold_s = SIGNAL_CHECKS, sensor.repeated_s + dt_s
    last_rate_rad_s = norm(split_sample(sensor.last_sample)[1])
    is_moving = min(norm(rate), last_rate_rad_s) > options.min_stuck_rate_rad_s
    if is_moving and hold_s < LOST_AFTER_S:  # a longer repetition is a dropout
        # The gain is per sample, so that a few long repetitions do not dominate.
        gain = options.max_mean_hold_s / (options.time_constant_s / 4)
        sensor.mean_hold_s += gain * (hold_s * (sensor.repeated_s > 0.0) - sensor.mean_hold_s)
        is_persistent = sensor.mean_hold_s > options.min_persistence * hold_s
        sensor.has_repetitions |= is_persistent and sensor.repeated_s > 0.0
    if sensor.mean_hold_s > options.max_mean_hold_s:
        set_fault(sensor, SignalFault.REPEATED_SAMPLES.value, 1 / hold_s, time_s)
    sensor.repeated_s = 0.0


@kernel
def check_saturation(
    sensor: Record, acceleration: Vec, rate: Vec, interval_s: float, time_s: float
) -> None:
    """Detect a plateau at an axis's limit. Call it before `sensor.last_sample` is updated."""
    options = SATURATION
    # A natural peak is also flat at a high sample rate, so the tolerance scales with the interval.
    interval_ratio = min(interval_s / options.reference_interval_s, 1.0)
    for axis in range(6):
        quantity, is_rate = axis // 3, axis >= 3
        value = rate[axis - 3] if is_rate else acceleration[axis]
        level, change = abs(value), abs(value - sensor.last_sample[axis])
        is_flat = change <= options.max_relative_change * level * interval_ratio**2
        _update_peak(sensor, axis, level)
        min_level = options.min_rate_rad_s if is_rate else options.min_acceleration_m_s2
        if not is_flat or level < max(min_level, options.min_peak_fraction * sensor.peak[axis]):
            sensor.plateau_s[axis], sensor.plateau_length[axis] = 0.0, 1
            slope = change / max(interval_s, 1e-4)
            sensor.plateau_entry_slope[axis] = 0.0 if math.isnan(slope) else slope
            continue
        sensor.plateau_s[axis] += interval_s
        sensor.plateau_length[axis] += 1
        is_short = sensor.plateau_length[axis] < options.min_plateau_length
        if is_short or sensor.unchanged_s[quantity] > 0.0:
            continue
        if change == 0.0:
            sensor.clip_level[quantity] = level
        plateau_s = sensor.plateau_s[axis]
        if is_rate:
            # The area of the parabolic cap that was clipped.
            error_rad = sensor.plateau_entry_slope[axis] * (plateau_s + interval_s) ** 2 / 6
            if error_rad > options.max_angle_error_rad and plateau_s > options.min_rate_plateau_s:
                set_fault(sensor, SignalFault.GYROSCOPE_SATURATION.value, level, time_s)
        elif plateau_s > options.max_impact_s:
            set_fault(sensor, SignalFault.ACCELEROMETER_SATURATION.value, level, time_s)


@kernel
def _update_peak(sensor: Record, axis: int, level: float) -> None:
    """Detect impacts that clip for one sample: they have no plateau, but equal heights."""
    options = SATURATION
    if level < (1 - options.peak_tolerance) * sensor.peak[axis]:
        return
    if level > (1 + options.peak_tolerance) * sensor.peak[axis]:
        sensor.peak_count[axis] = 0
    sensor.peak[axis] = max(sensor.peak[axis], level)
    sensor.peak_count[axis] += abs(sensor.last_sample[axis]) < options.min_peak_fraction * level
    if axis < 3 and sensor.peak_count[axis] >= options.min_peak_count:
        for range_g in options.standard_ranges_g:
            if 0.9 < level / (range_g * GRAVITY_M_S2) < 1.05:
                sensor.clip_level[0] = level
