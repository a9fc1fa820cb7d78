"""Compares each encoder sample with the IMUs' angle: withhold first, and decide second."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.encoders.isolation import (
    clear_window,
    exclude_encoder,
    is_possible_angle,
    update_window,
)
from imu_skeleton_tracking.encoders.layout import (
    HISTORY_LENGTH,
    LAG,
    OFFSET,
    EncoderFault,
    EncoderHealth,
)
from imu_skeleton_tracking.encoders.residual_model import (
    compute_innovation,
    initialize_model,
    predict_residual,
    update_model,
)
from imu_skeleton_tracking.model.kinds import JointKind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel


class CrossCheckOptions(NamedTuple):
    """A pair is for sensors on the wearer, and then for sensors on the device's links."""

    alarm_std_count: float = 3.5
    min_alarm_rad: tuple[float, float] = (math.radians(5), math.radians(4))
    gain_std: tuple[float, float] = (0.1, 0.015)
    motion_std_rad: tuple[float, float] = (math.radians(3.5), math.radians(1))  # initially
    initial_motion_s: tuple[float, float] = (0.3, 1.0)  # the weight of that value
    link_misalignment_rad: float = math.radians(0.5)  # backlash, compliance and homing
    # A rigid knee is a hinge, so its two other angles test a slip about the other axes.
    secondary_std_rad: float = math.radians(20)
    secondary_gain_std: float = 0.025
    secondary_motion_std_rad: float = math.radians(1)
    max_plausible_secondary_rad: float = math.radians(45)
    # A dispute ends by a fixed limit, since the wider one in motion would release a slip.
    clear_rad: tuple[float, float] = (math.radians(3.5), math.radians(2.8))
    clear_s: float = 0.3
    dispute_time_constant_s: float = 0.8
    false_alert_std_rad: float = math.radians(2)  # is added to the noise in motion
    full_activity_rad_s: float = 1.0
    max_rest_activity: float = 0.02
    activity_time_constant_s: float = 0.5
    timeout_s: float = 0.3  # between two samples
    max_hold_s: float = 0.105  # a logger repeats the last position of a slower encoder
    max_extrapolation_s: float = 0.06
    max_jump_interval_s: float = 0.12
    max_unmatched_rad: float = math.radians(1)
    unmatched_time_constant_s: float = 2.0  # bounds what a gyroscope's bias adds
    max_trusted_innovation_rad: float = math.radians(2)
    correction_time_constant_s: float = 0.06  # averages the quantisation
    mean_duration_s: float = 20.0
    initial_duration_s: float = 0.3  # of the mean that stands for the zero at power-on


CROSS_CHECK = CrossCheckOptions()


@kernel
def get_misalignment_rad(fusion: Record, encoder: Record) -> float:
    std_rad = CROSS_CHECK.link_misalignment_rad if encoder.is_rigid else fusion.misalignment_rad
    return float(max(std_rad, fusion.min_zero_std_rad))


@kernel
def compare_sample(fusion: Record, sample: Record, imu_std_rad: float) -> None:
    """`imu_std_rad` is of the current frame, and is NaN while the IMUs give no angle."""
    options, encoder, axis = CROSS_CHECK, fusion.encoders[sample.angle], sample.angle % 3
    kind, dt_s = fusion.model.joints[sample.angle // 3].kind, sample.time_s - encoder.compared_s
    encoder.received_s = sample.time_s
    is_repeated = sample.position_rad == encoder.position_rad
    is_held = is_repeated and 0 <= sample.time_s - encoder.changed_s < options.max_hold_s
    if math.isnan(imu_std_rad) or dt_s <= 0 or is_held:
        return
    encoder.prior_variance_rad2 = imu_std_rad**2 + get_misalignment_rad(fusion, encoder) ** 2
    if not encoder.is_initialized:
        _initialize_encoder(encoder)
    lag_s = encoder.models[0].coefficients[LAG]
    rate_rad_s = _interpolate_history(fusion, sample.angle, sample.time_s - lag_s)
    if math.isnan(rate_rad_s):
        return
    angle_rad, position_rad = fusion.angles_rad[axis], sample.position_rad
    has_jumped = _has_jumped(encoder, position_rad, angle_rad, rate_rad_s, dt_s)
    dt_s = min(dt_s, options.max_jump_interval_s)
    _update_motion(encoder, position_rad, rate_rad_s, dt_s)
    encoder.changed_s = encoder.changed_s if is_repeated else sample.time_s
    encoder.compared_s, encoder.position_rad = sample.time_s, position_rad
    encoder.imu_angle_rad, encoder.imu_rate_rad_s = angle_rad, rate_rad_s
    is_hinge = encoder.is_rigid and kind == JointKind.KNEE and axis == 0
    _compute_statistic(fusion, encoder, is_hinge)
    is_imu_plausible = _is_imu_plausible(fusion, kind)
    if is_imu_plausible and not is_possible_angle(kind, axis, position_rad):
        exclude_encoder(encoder, EncoderFault.RANGE.value, position_rad)
    elif has_jumped and encoder.axis_statistic > 1 and encoder.health == EncoderHealth.AGREEING:
        exclude_encoder(encoder, EncoderFault.JUMP.value, position_rad - angle_rad)
    _update_dispute(encoder, dt_s)
    update_window(encoder, is_imu_plausible, dt_s)
    # Neither a stuck encoder nor a slip at rest may be learned.
    is_matched = abs(encoder.unmatched_rad) < options.max_unmatched_rad
    if encoder.health == EncoderHealth.AGREEING and is_matched:
        _update_estimate(encoder, dt_s)
        for index in range(3 if is_hinge else 1):
            update_model(encoder.models[index], encoder.activity, dt_s)


@kernel
def _initialize_encoder(encoder: Record) -> None:
    options, rigid = CROSS_CHECK, int(encoder.is_rigid)
    offset_std_rad = math.sqrt(encoder.prior_variance_rad2)
    initialize_model(
        encoder.models[0],
        offset_std_rad,
        options.gain_std[rigid],
        options.motion_std_rad[rigid],
        options.initial_motion_s[rigid],
    )
    for index in range(1, 3):
        initialize_model(
            encoder.models[index],
            options.secondary_std_rad,
            options.secondary_gain_std,
            options.secondary_motion_std_rad,
            options.initial_motion_s[1],
        )
    clear_window(encoder.window)
    encoder.activity = encoder.unmatched_rad = encoder.estimate_rad = 0.0
    encoder.mean_residual_rad = encoder.mean_duration_s = 0.0
    encoder.unrelated_count = encoder.agreeing_count = 0
    encoder.is_initialized = True


@kernel
def _interpolate_history(fusion: Record, angle: int, time_s: float) -> float:
    """Set `fusion.angles_rad` to the joint's three at `time_s`. Returns the rate, or NaN."""
    newest, first = fusion.history_count - 1, angle - angle % 3
    index, times_s = newest, fusion.history_time_s
    while times_s[index % HISTORY_LENGTH] > time_s:
        index -= 1
        if index < max(fusion.history_count - HISTORY_LENGTH, 0):
            return math.nan
    before, after = index % HISTORY_LENGTH, min(index + 1, newest) % HISTORY_LENGTH
    angles_rad, rates_rad_s = fusion.history_angles_rad, fusion.history_rates_rad_s
    elapsed_s, interval_s = time_s - times_s[before], times_s[after] - times_s[before]
    if max(elapsed_s, interval_s) > CROSS_CHECK.max_extrapolation_s:
        return math.nan
    for axis in range(3):
        slope_rad_s = rates_rad_s[before, first + axis]
        if interval_s > 0:
            change_rad = angles_rad[after, first + axis] - angles_rad[before, first + axis]
            slope_rad_s = change_rad / interval_s
        fusion.angles_rad[axis] = angles_rad[before, first + axis] + slope_rad_s * elapsed_s
    return float(rates_rad_s[before, angle] + rates_rad_s[after, angle]) / 2


@kernel
def _has_jumped(
    encoder: Record, position_rad: float, angle_rad: float, rate_rad_s: float, dt_s: float
) -> bool:
    """Test for a step of the encoder alone, while the IMUs' angle continues smoothly."""
    expected_rad = encoder.imu_rate_rad_s * dt_s
    encoder_step_rad = abs(position_rad - encoder.position_rad - expected_rad)
    imu_step_rad = abs(angle_rad - encoder.imu_angle_rad - expected_rad)
    imu_step_rad += abs(rate_rad_s * dt_s - expected_rad)
    is_large = encoder_step_rad > max(CROSS_CHECK.min_alarm_rad[1], 4 * imu_step_rad)
    return bool(is_large and dt_s < CROSS_CHECK.max_jump_interval_s)


@kernel
def _update_motion(encoder: Record, position_rad: float, rate_rad_s: float, dt_s: float) -> None:
    options = CROSS_CHECK
    activity = min((rate_rad_s / options.full_activity_rad_s) ** 2, 1.0)
    encoder.activity += (activity - encoder.activity) * dt_s / options.activity_time_constant_s
    leak_rad_s = encoder.unmatched_rad / options.unmatched_time_constant_s
    encoder.unmatched_rad += (rate_rad_s - leak_rad_s) * dt_s
    if position_rad != encoder.position_rad:
        encoder.unmatched_rad = 0.0


@kernel
def _is_imu_plausible(fusion: Record, joint_kind: int) -> bool:
    """IMUs that show an impossible posture, as from a wrong file, cannot refute an encoder."""
    secondary_rad = max(abs(fusion.angles_rad[1]), abs(fusion.angles_rad[2]))
    is_aligned = secondary_rad < CROSS_CHECK.max_plausible_secondary_rad
    return bool(is_aligned and is_possible_angle(joint_kind, 0, fusion.angles_rad[0]))


@kernel
def _clip_innovation(model: Record) -> float:
    limit_rad = CROSS_CHECK.max_trusted_innovation_rad
    return float(min(max(model.innovation_rad, -limit_rad), limit_rad))


@kernel
def _compute_statistic(fusion: Record, encoder: Record, is_hinge: bool) -> None:
    """Set the sum of the squared innovations, each in units of its alarm threshold."""
    options, model, angle_rad = CROSS_CHECK, encoder.models[0], encoder.imu_angle_rad
    min_rad2, ratio = options.min_alarm_rad[int(encoder.is_rigid)] ** 2, options.alarm_std_count**2
    residual_rad, rate_rad_s = encoder.position_rad - angle_rad, encoder.imu_rate_rad_s
    variance_rad2 = compute_innovation(model, residual_rad, angle_rad, rate_rad_s, encoder.activity)
    statistic = model.innovation_rad**2 / max(ratio * variance_rad2, min_rad2)
    # The offset follows a slow creep, so it has a limit of its own.
    offset_rad = abs(model.coefficients[OFFSET] + model.innovation_rad)
    if encoder.activity > options.max_rest_activity:  # the innovation may be noise
        offset_rad = min(offset_rad, abs(model.coefficients[OFFSET] + _clip_innovation(model)))
    limit_rad = math.sqrt(ratio * encoder.prior_variance_rad2)
    if encoder.is_rigid and encoder.mean_duration_s > options.initial_duration_s:
        limit_rad = min(limit_rad, abs(encoder.initial_residual_rad) + options.min_alarm_rad[1])
    offset_statistic = (offset_rad / limit_rad) ** 2
    encoder.axis_statistic, encoder.error_rad2 = statistic, model.innovation_rad**2
    for axis in range(1, 3 if is_hinge else 1):
        model, residual_rad = encoder.models[axis], fusion.angles_rad[axis]
        variance_rad2 = compute_innovation(model, residual_rad, angle_rad, 0.0, encoder.activity)
        # A change toward a pure hinge is the IMUs' heading that converges.
        error_rad = min(abs(model.innovation_rad), abs(residual_rad))
        statistic += error_rad**2 / max(ratio * variance_rad2, min_rad2)
        encoder.error_rad2 += error_rad**2
    encoder.statistic = max(statistic, offset_statistic)


@kernel
def _update_dispute(encoder: Record, dt_s: float) -> None:
    if encoder.health == EncoderHealth.AGREEING and encoder.statistic > 1:
        encoder.health, encoder.onset_s = EncoderHealth.DISPUTED.value, encoder.compared_s
        encoder.quiet_s, encoder.offset_count, encoder.is_isolated = 0.0, 0, False
        encoder.dispute_mean_rad = encoder.models[0].innovation_rad
        for end in range(2):
            encoder.is_suspect[end], encoder.imu_fault_s[end] = True, 0.0
        if encoder.withheld_s == 0:
            encoder.first_dispute_s = encoder.compared_s
    elif encoder.health == EncoderHealth.DISPUTED:
        clear_rad = CROSS_CHECK.clear_rad[int(encoder.is_rigid)]
        is_quiet = encoder.statistic < 1 and encoder.error_rad2 < clear_rad**2
        encoder.quiet_s = (encoder.quiet_s + dt_s) * is_quiet
        # A wrong lag cancels a slip in a part of each stride, but not on average.
        change_rad = encoder.models[0].innovation_rad - encoder.dispute_mean_rad
        encoder.dispute_mean_rad += change_rad * dt_s / CROSS_CHECK.dispute_time_constant_s
        if encoder.quiet_s > CROSS_CHECK.clear_s and abs(encoder.dispute_mean_rad) < clear_rad:
            encoder.health = EncoderHealth.AGREEING.value
            for index in range(3):
                encoder.models[index].motion_variance_rad2 += CROSS_CHECK.false_alert_std_rad**2


@kernel
def _update_estimate(encoder: Record, dt_s: float) -> None:
    options, model = CROSS_CHECK, encoder.models[0]
    residual_rad = predict_residual(model) + _clip_innovation(model)
    fraction = dt_s / (options.correction_time_constant_s + dt_s)
    encoder.estimate_rad += (residual_rad - encoder.estimate_rad) * fraction
    encoder.mean_duration_s = min(encoder.mean_duration_s + dt_s, options.mean_duration_s)
    fraction = dt_s / encoder.mean_duration_s
    encoder.mean_residual_rad += (residual_rad - encoder.mean_residual_rad) * fraction
    if encoder.mean_duration_s <= options.initial_duration_s:
        encoder.initial_residual_rad = encoder.mean_residual_rad
