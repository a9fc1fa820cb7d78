"""What the legs do, from steps alone: no calibration is needed, and no posture is known."""

import enum
import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.contact_detection import is_contact_valid
from imu_skeleton_tracking.gait.foot_navigation import compute_level_rate
from imu_skeleton_tracking.gait.foot_state import STANCE, SWING, FootRecord
from imu_skeleton_tracking.gait.oscillator import FOOT_SOURCE, NO_SOURCE
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype


class Locomotion(enum.IntEnum):
    UNKNOWN = 0  # no leg sensor works, or both feet left the floor together
    STATIONARY = 1
    MOVING = 2  # a first step, or leg motion that is not gait
    WALKING = 3
    RUNNING = 4
    STAIRS_UP = 5
    STAIRS_DOWN = 6


class LocomotionOptions(NamedTuple):
    # Of a thigh or shank whose foot has no working sensor. Postural sway is below both.
    start_speed_rad_s: float = 0.5
    stop_speed_rad_s: float = 0.25
    stop_speed_fraction: float = 0.2  # of the last swing's peak, if that is less
    min_pivot_rate_rad_s: float = 0.6  # of a foot that turns on the floor
    # A double support may last this much longer while a shank rotates, as in a turn.
    double_support_margin_s: float = 0.3
    # The legs are stationary after the longest of these multiples of a swing or the last pause.
    min_stop_timeout_s: float = 0.25
    double_support_swings: float = 0.6
    stance_swings: float = 2.2  # with one leg
    pause_ratio: float = 1.15
    max_pause_s: float = 1.2  # plus two swings; a longer pause is a stop
    pause_memory_s: float = 3.0

    max_jump_offset_s: float = 0.12  # between the two toe-offs
    max_running_stance_s: float = 0.4
    max_running_stride_s: float = 0.83  # 145 steps a minute
    min_running_rates_rad_s: tuple[float, float] = (4.5, 2.0)  # shank, thigh; a shuffle is slower

    landing_delay_s: float = 0.22  # a foot that descends behind an obstacle is down by then
    # A flight's first stride rises by one riser, of at least 0.12 m.
    min_stair_rise_m: float = 0.1
    min_stair_slope: float = 0.12
    # The stride that brings the second foot onto the landing has half the rise of the one before.
    min_stair_rise_ratio: float = 0.7


LOCOMOTION = LocomotionOptions()

LOCOMOTION_DTYPE = create_record_dtype(
    ("mode", "i8"),  # a Locomotion: the kind of the last step, or STATIONARY
    ("motion_start_s", "f8"),
    ("motion_end_s", "f8"),  # the last time at which a leg moved
    ("swing_s", "f8"),  # of the last step
    ("stop_speed_rad_s", "f8"),
    ("pending_rise_m", "f8"),  # that a first step up must keep to count; NaN if there is none
    ("pause_s", "f8"),  # between the last two steps
    ("rise_m", "f8"),  # of the last stride
)


@kernel
def reset_locomotion(state: Record) -> None:
    state.mode = Locomotion.STATIONARY.value
    state.motion_start_s = state.motion_end_s = -math.inf
    state.swing_s = state.pause_s = state.rise_m = 0.0
    state.stop_speed_rad_s, state.pending_rise_m = LOCOMOTION.stop_speed_rad_s, math.nan


@kernel
def classify_toe_off(state: Record, foot: FootRecord, other_foot: FootRecord) -> None:
    has_other = is_contact_valid(other_foot)
    is_flight = has_other and other_foot.contact_state == SWING
    is_brief = foot.toe_off_s - foot.heel_strike_s < LOCOMOTION.max_running_stance_s
    if is_flight and foot.toe_off_s - other_foot.toe_off_s < LOCOMOTION.max_jump_offset_s:
        state.mode = Locomotion.UNKNOWN.value
    elif is_brief and (is_flight or not has_other):
        state.mode = Locomotion.RUNNING.value
    elif state.mode == Locomotion.RUNNING.value and not is_flight:
        state.mode = Locomotion.WALKING.value


@kernel
def classify_heel_strike(state: Record, foot: FootRecord, other_foot: FootRecord) -> None:
    state.swing_s = foot.heel_strike_s - foot.toe_off_s
    has_other = is_contact_valid(other_foot)
    is_double_support = has_other and other_foot.contact_state == STANCE
    if state.mode == Locomotion.RUNNING.value and not is_double_support:
        return
    is_jump = (
        has_other and abs(foot.toe_off_s - other_foot.toe_off_s) < LOCOMOTION.max_jump_offset_s
    )
    length_m, rise_m = math.hypot(foot.position_m[0], foot.position_m[1]), foot.position_m[2]
    min_rise_m = max(LOCOMOTION.min_stair_rise_m, LOCOMOTION.min_stair_slope * length_m)
    if has_other:
        min_rise_m = max(min_rise_m, LOCOMOTION.min_stair_rise_ratio * abs(state.rise_m))
    state.rise_m, state.pending_rise_m = rise_m, math.nan
    if is_jump:
        state.mode = Locomotion.UNKNOWN.value
    elif not (foot.is_displacement_valid and abs(rise_m) > min_rise_m):
        state.mode = Locomotion.WALKING.value
    elif rise_m < 0.0:
        state.mode = Locomotion.STAIRS_DOWN.value
    elif state.mode != Locomotion.STAIRS_UP.value:
        state.mode, state.pending_rise_m = Locomotion.WALKING.value, min_rise_m


@kernel
def confirm_ascent(state: Record, foot: FootRecord) -> None:
    """Check a flight's first step, `LOCOMOTION.landing_delay_s` after its heel strike."""
    if not math.isnan(state.pending_rise_m):
        if foot.position_m[2] > state.pending_rise_m:
            state.mode = Locomotion.STAIRS_UP.value
        state.rise_m, state.pending_rise_m = foot.position_m[2], math.nan


@kernel
def classify_swing(state: Record, sensor: Record, stride_time_s: float) -> None:
    """Classify a step from a thigh or shank. Stairs are not told from level walking."""
    is_running = (
        stride_time_s < LOCOMOTION.max_running_stride_s
        and sensor.swing_peak_rad_s > LOCOMOTION.min_running_rates_rad_s[sensor.is_thigh]
    )
    state.mode = Locomotion.RUNNING.value if is_running else Locomotion.WALKING.value
    state.swing_s = sensor.swing_duration_s
    scaled_rad_s = LOCOMOTION.stop_speed_fraction * sensor.swing_peak_rad_s
    state.stop_speed_rad_s = min(LOCOMOTION.stop_speed_rad_s, scaled_rad_s)


@kernel
def update_motion(detector: Record, time_s: float) -> bool:
    """Update the start and end of the legs' motion. Return whether it stops at `time_s`."""
    state, is_moving, leg_count = detector.locomotion, False, 0
    is_stationary = state.mode == Locomotion.STATIONARY.value
    min_speed_rad_s = LOCOMOTION.start_speed_rad_s if is_stationary else state.stop_speed_rad_s
    for side in range(2):
        source = detector.oscillator.legs[side].source
        leg_count += source != NO_SOURCE
        if source == FOOT_SOURCE:
            foot = detector.feet[side]
            is_pivoting = abs(compute_level_rate(foot)[2]) > LOCOMOTION.min_pivot_rate_rad_s
            is_moving |= foot.contact_state == SWING or (is_pivoting and not is_stationary)
        elif source != NO_SOURCE:
            speed_rad_s = max(detector.thighs[side].speed_rad_s, detector.shanks[side].speed_rad_s)
            is_moving |= speed_rad_s > min_speed_rad_s

    pause_s = time_s - state.motion_end_s
    if is_moving:
        if time_s - state.motion_start_s > LOCOMOTION.pause_memory_s:
            state.pause_s = 0.0
        if state.motion_end_s < detector.time_s:
            is_pause = pause_s < LOCOMOTION.max_pause_s + 2 * state.swing_s
            state.motion_start_s, state.pause_s = time_s, pause_s if is_pause else 0.0
        state.motion_end_s = time_s
        if is_stationary:
            state.mode, state.rise_m = Locomotion.MOVING.value, 0.0
        return False
    swings = LOCOMOTION.double_support_swings if leg_count == 2 else LOCOMOTION.stance_swings
    timeout_s = max(
        LOCOMOTION.min_stop_timeout_s,
        swings * state.swing_s,
        LOCOMOTION.pause_ratio * state.pause_s,
    )
    shank_speed_rad_s = max(detector.shanks[0].speed_rad_s, detector.shanks[1].speed_rad_s)
    if shank_speed_rad_s > LOCOMOTION.start_speed_rad_s:
        timeout_s += LOCOMOTION.double_support_margin_s
    if is_stationary or pause_s < timeout_s:
        return False
    state.mode = Locomotion.STATIONARY.value
    return True


@kernel
def get_locomotion(detector: Record) -> int:
    """Return the mode. Steps count as gait once they have a rhythm."""
    mode, oscillator = int(detector.locomotion.mode), detector.oscillator
    if oscillator.legs[0].source == oscillator.legs[1].source == NO_SOURCE:
        return Locomotion.UNKNOWN.value
    is_unconfirmed = mode == Locomotion.WALKING.value and not oscillator.is_locked
    return Locomotion.MOVING.value if is_unconfirmed else mode
