"""Time-based gait phase estimation: the previous cycle's timing predicts the current cycle's."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.contact_detection import (
    compute_stride_displacement,
    is_contact_valid,
)
from imu_skeleton_tracking.gait.foot_state import STANCE, SWING, FootRecord
from imu_skeleton_tracking.numerics.jit import kernel

MAX_PHASE = 0.999


class GaitCycleOptions(NamedTuple):
    """What counts as a stride, and as periodic gait. docs/gait.md states these limits."""

    min_stride_time_s: float = 0.4
    max_stride_time_s: float = 6.5
    max_stride_deviation: float = 0.2  # relative, between consecutive strides
    event_tolerance_cycles: float = 0.15  # between an event and its predicted time
    # A stride this much shorter than the previous one is a closing step, to stop or turn.
    closing_length_ratio: float = 0.75
    closing_length_margin_m: float = 0.05


CYCLE = GaitCycleOptions()


@kernel
def update_cycle(foot: FootRecord, other_foot: FootRecord) -> None:
    """Process the foot's new toe-off or heel strike, if it has one."""
    if not is_contact_valid(foot):
        foot.cycle_start_s = foot.cycle_toe_off_s = math.nan
        foot.stride_time_s = foot.stride_length_m = math.nan
        foot.is_periodic = False
    elif foot.contact_state == SWING and foot.cycle_toe_off_s != foot.toe_off_s:
        foot.cycle_toe_off_s = foot.toe_off_s
        lead_s = foot.cycle_start_s + foot.stance_time_s - foot.cycle_toe_off_s
        tolerance_s = CYCLE.event_tolerance_cycles * foot.stride_time_s
        foot.is_periodic = foot.is_periodic and lead_s < tolerance_s
    elif (
        foot.contact_state == STANCE
        and foot.contact_state_start_s == foot.heel_strike_s != foot.cycle_start_s
    ):
        _start_cycle(foot, other_foot)


@kernel
def _start_cycle(foot: FootRecord, other_foot: FootRecord) -> None:
    stride_time_s = foot.heel_strike_s - foot.cycle_start_s
    foot.is_periodic = _is_stride_time_consistent(stride_time_s, foot.stride_time_s) or (
        other_foot.cycle_start_s > foot.cycle_start_s
        and _is_stride_time_consistent(stride_time_s, other_foot.stride_time_s)
    )
    length_m = compute_stride_displacement(foot)[0]
    if length_m < CYCLE.closing_length_ratio * foot.stride_length_m - CYCLE.closing_length_margin_m:
        foot.is_periodic = other_foot.is_periodic = False
    foot.stride_length_m, foot.stride_time_s = length_m, stride_time_s
    foot.stance_time_s = foot.cycle_toe_off_s - foot.cycle_start_s
    foot.cycle_start_s = foot.heel_strike_s


@kernel
def _is_stride_time_consistent(stride_time_s: float, reference_s: float) -> bool:
    return (
        CYCLE.min_stride_time_s <= stride_time_s <= CYCLE.max_stride_time_s
        and abs(stride_time_s - reference_s) < CYCLE.max_stride_deviation * reference_s
    )


@kernel
def is_event_overdue(foot: FootRecord, other_foot: FootRecord, time_s: float) -> bool:
    """Test whether the next event of a periodic cycle is later than its tolerance."""
    if foot.contact_state == SWING:
        predicted_s = foot.cycle_toe_off_s + foot.stride_time_s - foot.stance_time_s
    else:
        predicted_s = foot.cycle_start_s + foot.stance_time_s
        is_other_trailing = (
            is_contact_valid(other_foot)
            and other_foot.contact_state == STANCE
            and other_foot.contact_state_start_s < foot.cycle_start_s
        )
        if is_other_trailing and not other_foot.is_periodic:
            predicted_s -= foot.stride_time_s / 2  # the other foot's toe-off is the next event
    deadline_s = predicted_s + CYCLE.event_tolerance_cycles * foot.stride_time_s
    return bool(foot.is_periodic and time_s > deadline_s)


@kernel
def compute_phase(foot: FootRecord, time_s: float) -> float:
    """Return the phase in [0, 1) from heel strike. It is continuous at toe-off; its rate is not."""
    if not foot.is_periodic:
        return math.nan
    if foot.contact_state == STANCE:
        return float(min((time_s - foot.cycle_start_s) / foot.stride_time_s, MAX_PHASE))
    toe_off_phase = (foot.cycle_toe_off_s - foot.cycle_start_s) / foot.stride_time_s
    swing_fraction = (time_s - foot.cycle_toe_off_s) / (foot.stride_time_s - foot.stance_time_s)
    return float(min(toe_off_phase + (1.0 - toe_off_phase) * swing_fraction, MAX_PHASE))
