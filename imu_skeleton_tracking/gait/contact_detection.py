"""The stance and swing state machine of one foot. Its transitions are toe-off and heel strike."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.foot_navigation import (
    adopt_measured_gravity,
    apply_zupt,
    compute_excess_activity,
    compute_speed_uncertainty,
    compute_swing_speed,
    initialize_filter,
    is_accelerometer_accurate,
    is_foot_flat,
    is_stationary,
    propagate_state,
    update_rest_estimates,
)
from imu_skeleton_tracking.gait.foot_state import STANCE, SWING, UNKNOWN, FootRecord
from imu_skeleton_tracking.gait.toe_clearance import locate_toe, update_clearance
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    ZERO,
    Vec,
    as_quat,
    as_vec,
    inverse,
    log,
    multiply,
    norm,
    store,
    sub,
)


class GaitEventOptions(NamedTuple):
    """From shuffling to running. Speeds are those of `compute_swing_speed`."""

    toe_off_speed_m_s: float = 0.15
    # Heel strike is at the speed's uncertainty, clipped to these fractions of the swing's peak.
    min_heel_strike_speed_fraction: float = 0.2
    max_heel_strike_speed_fraction: float = 0.3
    max_stationary_speed_fraction: float = 0.5  # for a heel strike that drift has masked
    heel_strike_activity_rad_s: float = 3.0  # the initial value of a stance's minimum

    # Both thresholds are crossed while the foot is unloaded, which would lengthen the stance. So
    # toe-off moves back to the end of the push-off, and heel strike forward to the impact.
    push_off_rate_fraction: float = 0.8  # of the peak angular rate
    max_toe_off_shift_s: float = 0.015
    max_heel_strike_shift_s: float = 0.025  # a soft landing has no impact

    min_stance_time_s: float = 0.12
    min_swing_time_s: float = 0.1
    max_swing_time_s: float = 3.0
    stance_confirmation_timeout_s: float = 0.35
    min_stationary_duration_s: float = 0.05
    max_stationary_duration_in_swing_s: float = 0.25
    max_displacement_gap_s: float = 0.055  # between samples, for a valid stride length

    # A runner's foot is never stationary. The filter then starts from a stance hypothesis, which
    # is valid after this many confirmed stances, or is replaced by a foot-flat this much longer.
    confirmation_count: int = 3
    reinitialization_duration_ratio: float = 1.5

    # A foot that steps in place is slow at its highest point too.
    max_in_place_distance_m: float = 0.15
    min_in_place_height_m: float = 0.04
    peak_height_tolerance_m: float = 0.01


EVENTS = GaitEventOptions()


@kernel
def reset_contact(foot: FootRecord) -> None:
    foot.contact_state = UNKNOWN
    foot.stationary_duration_s = foot.foot_flat_duration_s = 0.0
    foot.initial_foot_flat_duration_s = 0.0


@kernel
def is_contact_valid(foot: FootRecord) -> bool:
    return bool(foot.contact_state != UNKNOWN and foot.pending_confirmations == 0)


@kernel
def update_contact(
    foot: FootRecord, time_s: float, force_m_s2: Vec, rate_rad_s: Vec, dt_s: float
) -> None:
    """Process the sample at `time_s`, which is `dt_s` after the previous one."""
    if adopt_measured_gravity(foot, force_m_s2, rate_rad_s, dt_s):
        reset_contact(foot)
    foot.stationary_duration_s = (
        foot.stationary_duration_s + dt_s if is_stationary(foot, force_m_s2, rate_rad_s) else 0.0
    )
    if foot.contact_state != UNKNOWN:
        propagate_state(foot, force_m_s2, rate_rad_s, dt_s)
    store(foot.gyroscope_rad_s, rate_rad_s)
    if dt_s > EVENTS.max_displacement_gap_s and foot.stationary_duration_s == 0.0:
        foot.is_displacement_valid = False

    is_flat, is_valid = is_foot_flat(force_m_s2, rate_rad_s), is_contact_valid(foot)
    foot.foot_flat_duration_s = foot.foot_flat_duration_s + dt_s if is_flat else 0.0
    # The longest foot-flat interval of a cycle is the stance: a longer one is a better hypothesis.
    min_foot_flat_s = EVENTS.reinitialization_duration_ratio * foot.initial_foot_flat_duration_s
    if not is_valid and foot.stationary_duration_s >= EVENTS.min_stationary_duration_s:
        _initialize_stance(foot, time_s, force_m_s2, 0)
    elif not is_valid and foot.foot_flat_duration_s > min_foot_flat_s:
        _initialize_stance(foot, time_s, force_m_s2, EVENTS.confirmation_count)
    elif foot.contact_state == STANCE:
        if is_flat and not foot.is_stance_confirmed and _compute_toe_off_margin(foot) > 0.0:
            foot.is_stance_confirmed = True
            foot.pending_confirmations = max(foot.pending_confirmations - 1, 0)
        update_rest_estimates(foot, force_m_s2, dt_s)
        _update_stance(foot, time_s, dt_s)
    elif foot.contact_state == SWING:
        _update_swing(foot, time_s, dt_s)


@kernel
def _initialize_stance(
    foot: FootRecord, time_s: float, force_m_s2: Vec, confirmation_count: int
) -> None:
    initialize_filter(foot, force_m_s2, 1.0 + confirmation_count)
    foot.contact_state, foot.contact_state_start_s = STANCE, time_s
    foot.pending_confirmations, foot.event_margin_m_s = confirmation_count, 0.0
    foot.is_stance_confirmed, foot.is_displacement_valid = True, False
    foot.initial_foot_flat_duration_s = foot.foot_flat_duration_s
    _store_footprint(foot)


@kernel
def _store_footprint(foot: FootRecord) -> None:
    store(foot.footprint_m, as_vec(foot.position_m))
    store(foot.footprint_wxyz, as_quat(foot.wxyz))


@kernel
def _interpolate_event_time(
    foot: FootRecord, margin_m_s: float, time_s: float, dt_s: float
) -> float:
    """Return the time of the margin's zero crossing between the previous sample and this one."""
    if foot.event_margin_m_s <= 0.0:
        return time_s
    return time_s - dt_s * margin_m_s / (margin_m_s - foot.event_margin_m_s)


@kernel
def _compute_toe_off_margin(foot: FootRecord) -> float:
    """Return by how much the swing speed is below the toe-off threshold, in m/s."""
    return EVENTS.toe_off_speed_m_s + compute_speed_uncertainty(foot) - compute_swing_speed(foot)


@kernel
def _update_stance(foot: FootRecord, time_s: float, dt_s: float) -> None:
    apply_zupt(foot, dt_s)
    if compute_excess_activity(foot) == 0.0:
        _store_footprint(foot)
        foot.peak_push_off_rate_rad_s = 0.0
    rate_rad_s = norm(as_vec(foot.gyroscope_rad_s))
    foot.peak_push_off_rate_rad_s = max(foot.peak_push_off_rate_rad_s, rate_rad_s)
    if rate_rad_s >= EVENTS.push_off_rate_fraction * foot.peak_push_off_rate_rad_s:
        foot.push_off_end_s = time_s
    margin_m_s = _compute_toe_off_margin(foot)
    duration_s = time_s - foot.contact_state_start_s
    if not foot.is_stance_confirmed and duration_s > EVENTS.stance_confirmation_timeout_s:
        reset_contact(foot)  # a false heel strike, as on a pedal
    elif foot.is_stance_confirmed and margin_m_s < 0.0 and duration_s > EVENTS.min_stance_time_s:
        event_s = _interpolate_event_time(foot, margin_m_s, time_s, dt_s)
        earliest_s = event_s - EVENTS.max_toe_off_shift_s
        foot.contact_state_start_s = min(max(foot.push_off_end_s, earliest_s), event_s)
        foot.landing_s = math.nan
        foot.contact_state, foot.is_displacement_valid = SWING, is_accelerometer_accurate(foot)
        if is_contact_valid(foot):
            foot.toe_off_s = foot.contact_state_start_s
        foot.peak_swing_speed_m_s = foot.peak_swing_height_m = margin_m_s = 0.0
        store(foot.position_m, sub(as_vec(foot.position_m), as_vec(foot.footprint_m)))
        store(foot.footprint_m, ZERO)
        store(foot.previous_footprint_wxyz, as_quat(foot.footprint_wxyz))
        locate_toe(foot)
    foot.event_margin_m_s = margin_m_s


@kernel
def _is_at_in_place_peak(foot: FootRecord) -> bool:
    """Test whether the foot steps in place and is at its highest point."""
    return bool(
        math.hypot(foot.position_m[0], foot.position_m[1]) < EVENTS.max_in_place_distance_m
        and foot.peak_swing_height_m > EVENTS.min_in_place_height_m
        and foot.position_m[2] > foot.peak_swing_height_m - EVENTS.peak_height_tolerance_m
    )


@kernel
def _update_swing(foot: FootRecord, time_s: float, dt_s: float) -> None:
    speed_m_s, duration_s = compute_swing_speed(foot), time_s - foot.contact_state_start_s
    foot.peak_swing_speed_m_s = peak_m_s = max(foot.peak_swing_speed_m_s, speed_m_s)
    foot.peak_swing_height_m = max(foot.peak_swing_height_m, foot.position_m[2])
    update_clearance(foot)
    margin_m_s = speed_m_s - min(
        max(compute_speed_uncertainty(foot), EVENTS.min_heel_strike_speed_fraction * peak_m_s),
        EVENTS.max_heel_strike_speed_fraction * peak_m_s,
    )
    # Velocity drift can mask the zero crossing, but not a deceleration followed by a standstill.
    has_stopped = (
        foot.stationary_duration_s >= EVENTS.min_stationary_duration_s
        and speed_m_s < EVENTS.max_stationary_speed_fraction * peak_m_s
    )
    if (
        math.isnan(foot.landing_s)
        and (margin_m_s < 0.0 or has_stopped)
        and duration_s > EVENTS.min_swing_time_s
        and not _is_at_in_place_peak(foot)
    ):
        foot.landing_s = _interpolate_event_time(foot, min(margin_m_s, 0.0), time_s, dt_s)
    latest_s = foot.landing_s + EVENTS.max_heel_strike_shift_s
    has_impact = time_s - foot.impact_age_s >= foot.landing_s
    if time_s >= latest_s or has_impact:
        event_s = min(max(time_s - foot.impact_age_s - dt_s, foot.landing_s), latest_s)
        event_s = event_s if has_impact else latest_s
        foot.contact_state, foot.contact_state_start_s = STANCE, event_s
        foot.is_stance_confirmed, margin_m_s = False, 0.0
        foot.min_activity_rad_s = EVENTS.heel_strike_activity_rad_s
        if is_contact_valid(foot):
            foot.heel_strike_s = event_s
        _store_footprint(foot)
    elif (
        foot.stationary_duration_s > EVENTS.max_stationary_duration_in_swing_s
        or duration_s > EVENTS.max_swing_time_s
    ):
        reset_contact(foot)
    foot.event_margin_m_s = margin_m_s


@kernel
def compute_stride_displacement(foot: FootRecord) -> tuple[float, float]:
    """Return the level distance in m and the left turn in rad between the last two footprints."""
    if foot.contact_state != STANCE or not foot.is_displacement_valid:
        return math.nan, math.nan
    turn = multiply(as_quat(foot.footprint_wxyz), inverse(as_quat(foot.previous_footprint_wxyz)))
    return norm((foot.footprint_m[0], foot.footprint_m[1], 0.0)), log(turn)[2]
