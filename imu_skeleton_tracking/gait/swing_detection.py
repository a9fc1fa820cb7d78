"""Swing detection from one thigh or shank sensor, in any orientation and without calibration.

The angular rate is projected onto its principal axis across the bone, and split into *lobes*:
intervals of rotation in one direction. The swing is the direction whose lobes are faster.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import ZERO, Vec, add, as_vec, dot, norm, scale, store, sub


class SwingOptions(NamedTuple):
    """For strides of 0.6 to 6 s. `benchmarks/gait_results.py` measures their effect."""

    gravity_time_constant_s: float = 1.0  # its mean direction approximates the bone's axis
    min_gravity_m_s2: float = 3.0
    rate_time_constant_s: float = 0.03  # attenuates soft tissue oscillation
    axis_time_constant_s: float = 3.0
    deadband_rad_s: float = 0.08  # above an uncalibrated gyroscope's bias
    lobe_end_fraction: float = 0.2  # of the lobe's peak rate
    min_lobe_angle_rad: float = 0.1
    # A thigh rotates forward again under load. That lobe is smaller than the swing before it.
    min_repeat_angle_ratio: float = 0.45
    repeat_window_durations: float = 1.5
    # A thigh lobe that is both larger and longer belongs to sitting down or standing up.
    min_transfer_angle_rad: float = 1.15
    min_transfer_duration_s: float = 0.5
    max_lobe_gap_s: float = 1.5  # between two lobes whose peaks are compared
    min_peak_ratio: float = 1.25  # for a vote
    max_thigh_stance_rate_rad_s: float = 2.9  # a runner's thigh is as fast in either direction
    # A shank's swing follows the peak of its backward rotation within this fraction of the swing's
    # duration. A faster lobe without that gives no vote: up stairs, it is the backward rotation.
    max_reversal_durations: float = 1.0
    max_vote_count: int = 2


SWINGS = SwingOptions()

LEG_SENSOR_DTYPE = create_record_dtype(
    ("segment", "i8"),  # index into the frames' samples, or NO_INDEX
    ("is_thigh", "i1"),
    ("is_valid", "i1"),
    ("sample_time_s", "f8"),
    ("start_s", "f8"),  # of the first sample since the reset
    ("gravity_m_s2", "f8", (3,)),  # low-pass filtered specific force
    ("rate_rad_s", "f8", (3,)),  # low-pass filtered, without its component along the bone
    ("axis_moment", "f8", (3,)),  # Oja's rule; its direction is the principal axis
    ("speed_rad_s", "f8"),  # the absolute rate about that axis
    ("direction_votes", "i8"),  # positive if the swing is a positive rotation about that axis
    ("lobe_sign", "i8"),  # 0 between lobes
    ("lobe_start_s", "f8"),
    ("lobe_peak_rad_s", "f8"),
    ("lobe_peak_s", "f8"),
    ("lobe_angle_rad", "f8"),
    ("lobe_moment_rad_s", "f8"),  # the integral of the rate times the time since `lobe_start_s`
    ("contralateral_peak_rad_s", "f8"),  # during this lobe
    ("previous_sign", "i8"),  # of the last lobe above `min_lobe_angle_rad`, or 0
    ("previous_peak_rad_s", "f8"),
    ("previous_peak_s", "f8"),
    ("previous_has_reversal", "i1"),
    ("previous_end_s", "f8"),
    ("swing_center_s", "f8"),  # the centroid of the last swing's lobe
    ("swing_end_s", "f8"),
    ("swing_duration_s", "f8"),
    ("swing_angle_rad", "f8"),
    ("swing_peak_rad_s", "f8"),
)


@kernel
def reset_swing_detection(sensor: Record) -> None:
    sensor.is_valid = sensor.direction_votes = sensor.lobe_sign = sensor.previous_sign = 0
    sensor.speed_rad_s = sensor.swing_angle_rad = 0.0
    sensor.swing_end_s = sensor.previous_peak_s = math.nan
    sensor.previous_has_reversal = True
    store(sensor.gravity_m_s2, ZERO)
    store(sensor.rate_rad_s, ZERO)
    store(sensor.axis_moment, ZERO)


@kernel
def update_swing_detection(
    sensor: Record,
    contralateral: Record,
    time_s: float,
    force_m_s2: Vec,
    rate_rad_s: Vec,
    dt_s: float,
) -> None:
    """Process one sample. If it ends a swing, `sensor.swing_end_s` becomes `time_s`."""
    if not sensor.is_valid:
        sensor.start_s = time_s
    axial_rate_rad_s = _project_rate(sensor, force_m_s2, rate_rad_s, dt_s)
    sensor.speed_rad_s = speed_rad_s = abs(axial_rate_rad_s)
    end_rate_rad_s = max(SWINGS.lobe_end_fraction * sensor.lobe_peak_rad_s, SWINGS.deadband_rad_s)
    if sensor.lobe_sign != 0 and sensor.lobe_sign * axial_rate_rad_s < end_rate_rad_s:
        _classify_lobe(sensor, time_s)
        sensor.lobe_sign = 0
    if sensor.lobe_sign == 0:
        if speed_rad_s < SWINGS.deadband_rad_s:
            return
        sensor.lobe_sign, sensor.lobe_start_s = 1 if axial_rate_rad_s > 0.0 else -1, time_s
        sensor.lobe_peak_rad_s = sensor.contralateral_peak_rad_s = 0.0
        sensor.lobe_angle_rad = sensor.lobe_moment_rad_s = 0.0
    if speed_rad_s > sensor.lobe_peak_rad_s:
        sensor.lobe_peak_rad_s, sensor.lobe_peak_s = speed_rad_s, time_s
    sensor.lobe_angle_rad += speed_rad_s * dt_s
    sensor.lobe_moment_rad_s += speed_rad_s * dt_s * (time_s - sensor.lobe_start_s)
    sensor.contralateral_peak_rad_s = max(
        sensor.contralateral_peak_rad_s, contralateral.speed_rad_s
    )


@kernel
def _filter_vector(state: Record, value: Vec, time_constant_s: float, dt_s: float) -> Vec:
    """Advance the first-order low-pass filter `state` (3,), and return its output."""
    output = add(as_vec(state), scale(sub(value, as_vec(state)), dt_s / (time_constant_s + dt_s)))
    store(state, output)
    return output


@kernel
def _project_rate(sensor: Record, force_m_s2: Vec, rate_rad_s: Vec, dt_s: float) -> float:
    """Return the filtered rate about the principal axis, in rad/s."""
    if not sensor.is_valid:
        store(sensor.gravity_m_s2, force_m_s2)
    gravity = _filter_vector(sensor.gravity_m_s2, force_m_s2, SWINGS.gravity_time_constant_s, dt_s)
    sensor.is_valid = norm(gravity) > SWINGS.min_gravity_m_s2
    if not sensor.is_valid:
        return 0.0
    transverse = sub(rate_rad_s, scale(gravity, dot(rate_rad_s, gravity) / dot(gravity, gravity)))
    filtered = _filter_vector(sensor.rate_rad_s, transverse, SWINGS.rate_time_constant_s, dt_s)
    moment = as_vec(sensor.axis_moment)
    axial_rate_rad_s = dot(filtered, moment) / norm(moment) if norm(moment) else norm(filtered)
    if norm(filtered) > SWINGS.deadband_rad_s:  # at rest, the axis would converge to the bias
        update = scale(filtered, axial_rate_rad_s)
        _filter_vector(sensor.axis_moment, update, SWINGS.axis_time_constant_s, dt_s)
    return axial_rate_rad_s


@kernel
def is_in_transfer(sensor: Record, time_s: float) -> bool:
    """Test whether the current lobe is that of a thigh in sitting down or standing up."""
    return bool(
        sensor.is_thigh != 0
        and sensor.lobe_sign != 0
        and sensor.lobe_angle_rad > SWINGS.min_transfer_angle_rad
        and time_s - sensor.lobe_start_s > SWINGS.min_transfer_duration_s
    )


@kernel
def _classify_lobe(sensor: Record, time_s: float) -> None:
    """Vote on the swing's direction with the lobe that ends at `time_s`, and record a swing."""
    sign, angle_rad, peak_rad_s = sensor.lobe_sign, sensor.lobe_angle_rad, sensor.lobe_peak_rad_s
    duration_s = time_s - sensor.lobe_start_s
    is_repeat = (
        sign * sensor.direction_votes > 0
        and angle_rad < SWINGS.min_repeat_angle_ratio * sensor.swing_angle_rad
        and sensor.lobe_start_s - sensor.swing_end_s
        < SWINGS.repeat_window_durations * sensor.swing_duration_s
    )
    is_truncated = sensor.lobe_start_s < sensor.start_s + SWINGS.rate_time_constant_s
    if angle_rad < SWINGS.min_lobe_angle_rad or is_repeat or is_truncated:
        return
    if is_in_transfer(sensor, time_s):
        sensor.previous_sign = 0
        return

    if sensor.lobe_start_s - sensor.previous_end_s > SWINGS.max_lobe_gap_s:
        sensor.previous_sign = 0
    vote = _compute_vote(sensor)
    reversal_s = sensor.lobe_start_s - sensor.previous_peak_s
    has_reversal = sensor.is_thigh != 0 or reversal_s < SWINGS.max_reversal_durations * duration_s
    if not (has_reversal if vote > 0 else sensor.previous_has_reversal != 0):
        vote = 0
    limit = SWINGS.max_vote_count
    sensor.direction_votes = min(max(sensor.direction_votes + sign * vote, -limit), limit)
    is_continuation = sensor.previous_sign == sign
    if sign * sensor.direction_votes > 0 and vote >= 0 and not is_continuation:
        center_s = sensor.lobe_start_s + sensor.lobe_moment_rad_s / angle_rad
        sensor.swing_center_s = center_s - SWINGS.rate_time_constant_s
        sensor.swing_end_s, sensor.swing_duration_s = time_s, duration_s
        sensor.swing_angle_rad, sensor.swing_peak_rad_s = angle_rad, peak_rad_s
    sensor.previous_peak_rad_s = max(peak_rad_s, sensor.previous_peak_rad_s * is_continuation)
    sensor.previous_sign, sensor.previous_end_s = sign, time_s
    sensor.previous_peak_s, sensor.previous_has_reversal = sensor.lobe_peak_s, has_reversal


@kernel
def _compute_vote(sensor: Record) -> int:
    """Return 1 if the lobe is fast enough for a swing, -1 if it is too slow, and otherwise 0."""
    reference_rad_s = math.nan
    if sensor.previous_sign == -sensor.lobe_sign:
        reference_rad_s = sensor.previous_peak_rad_s
    elif sensor.previous_sign == 0 and sensor.is_thigh and sensor.contralateral_peak_rad_s > 0.0:
        # Not for a shank: from rest, it rotates backward before its first swing.
        reference_rad_s = sensor.contralateral_peak_rad_s
    slower_rad_s = min(sensor.lobe_peak_rad_s, reference_rad_s)
    if sensor.is_thigh and slower_rad_s > SWINGS.max_thigh_stance_rate_rad_s:
        return 0
    ratio = sensor.lobe_peak_rad_s / reference_rad_s
    return int(ratio > SWINGS.min_peak_ratio) - int(ratio < 1 / SWINGS.min_peak_ratio)
