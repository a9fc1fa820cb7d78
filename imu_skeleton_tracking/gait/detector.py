"""The causal gait detector: contact, events and phase of both legs."""

import math
from collections.abc import Iterator

import numpy as np

from imu_skeleton_tracking.gait.activity import ActivityDetector
from imu_skeleton_tracking.gait.contact_detection import (
    compute_stride_displacement,
    is_contact_valid,
    reset_contact,
    update_contact,
)
from imu_skeleton_tracking.gait.foot_state import FOOT_DTYPE, STANCE, SWING, FootRecord
from imu_skeleton_tracking.gait.locomotion import (
    LOCOMOTION,
    LOCOMOTION_DTYPE,
    Locomotion,
    classify_heel_strike,
    classify_swing,
    classify_toe_off,
    confirm_ascent,
    get_locomotion,
    reset_locomotion,
    update_motion,
)
from imu_skeleton_tracking.gait.oscillator import (
    FOOT_SOURCE,
    NO_SOURCE,
    OSCILLATOR_DTYPE,
    SHANK_SOURCE,
    THIGH_SOURCE,
    advance_phase,
    get_stride_time_s,
    observe_load,
    observe_step,
    reset_oscillator,
)
from imu_skeleton_tracking.gait.phase_estimation import (
    compute_phase,
    is_event_overdue,
    update_cycle,
)
from imu_skeleton_tracking.gait.phases import (
    CLEARANCE,
    CONTACT,
    CYCLE_START,
    FOOT_VALUES_SHAPE,
    HEEL_STRIKE,
    PHASE,
    SIDES,
    STRIDE_LENGTH,
    STRIDE_TIME,
    STRIDE_TURN,
    TOE_OFF,
    DetectedGait,
)
from imu_skeleton_tracking.gait.swing_detection import (
    LEG_SENSOR_DTYPE,
    is_in_transfer,
    reset_swing_detection,
    update_swing_detection,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.kinds import NO_INDEX, SegmentKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Codes, Floats, Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import as_vec, norm
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, CheckedFrames, Condition

_MAX_USABLE_CONDITION = int(Condition.UNCONFIRMED)
_MAX_SAMPLE_NORM = 1e4  # beyond any IMU's range; it keeps the filter from overflowing

_DETECTOR_DTYPE = create_record_dtype(
    ("time_s", "f8"),  # of the previous frame
    ("pelvis", "i8"),  # index into the frames' samples, or NO_INDEX
    ("feet", FOOT_DTYPE, (len(SIDES),)),
    ("shanks", LEG_SENSOR_DTYPE, (len(SIDES),)),
    ("thighs", LEG_SENSOR_DTYPE, (len(SIDES),)),
    ("oscillator", OSCILLATOR_DTYPE),
    ("locomotion", LOCOMOTION_DTYPE),
)


class GaitDetector:
    """Uses any leg sensors of `model`, in any orientation. Contact and events need the feet."""

    def __init__(self, model: KinematicModel = LOWER_BODY) -> None:
        self._state = state = np.zeros(1, _DETECTOR_DTYPE)
        state["time_s"], state["pelvis"], state["thighs"]["is_thigh"] = np.nan, model.pelvis, True
        kinds = {"feet": SegmentKind.FOOT, "shanks": SegmentKind.SHANK, "thighs": SegmentKind.THIGH}
        for name, kind in kinds.items():
            state[name]["segment"] = [model.find_segment(kind, s) for s in (Side.RIGHT, Side.LEFT)]
            state[name]["sample_time_s"] = np.nan
        state["feet"]["gravity_m_s2"] = GRAVITY_M_S2
        state["feet"]["heel_strike_s"] = state["feet"]["toe_off_s"] = np.nan

    def update(self, frames: CheckedFrames) -> DetectedGait:
        """Process any number of frames. A backward step or a gap in time resets the state."""
        time_s = frames.time_s
        values = np.empty((len(time_s), *FOOT_VALUES_SHAPE))
        locomotion = np.empty(len(time_s), np.int8)
        _process_frames(self._state, time_s, frames.samples, frames.condition, values, locomotion)
        return DetectedGait(time_s, values, locomotion)


def detect_in_chunks(
    frames: CheckedFrames, model: KinematicModel
) -> Iterator[tuple[slice, DetectedGait]]:
    """Yield each chunk's rows and phases for a whole recording, in bounded memory."""
    detector = GaitDetector(model)
    for rows in iterate_chunks(len(frames.time_s)):
        yield rows, detector.update(frames[rows])
        release_pages(frames.samples)


def warm_up(model: KinematicModel = LOWER_BODY) -> None:
    """Compile the gait and activity kernels for `model`, or load them from the cache."""
    shape = (1, model.segment_count)
    frames = CheckedFrames(np.zeros(1), np.zeros((*shape, 6)), np.zeros(shape, np.int8))
    locomotion = GaitDetector(model).update(frames).locomotion
    motion = Motion.create_unknown(model, frames.time_s)
    ActivityDetector(model).update(motion, locomotion)


@kernel
def _process_frames(
    states: np.ndarray,
    time_s: Floats,
    samples: Floats,
    condition: Codes,
    values: Floats,
    locomotion: Codes,
) -> None:
    state = states[0]
    feet, oscillator = state.feet, state.oscillator
    for frame in range(len(time_s)):
        now_s, dt_s = time_s[frame], time_s[frame] - state.time_s
        if not 0.0 <= dt_s < LOST_AFTER_S:
            dt_s = 0.0
            reset_locomotion(state.locomotion)
            reset_oscillator(oscillator)
        for side in range(len(SIDES)):
            _process_leg(state, side, now_s, samples[frame], condition[frame])
        # An overdue event of either foot is the earliest sign that both cycles have ended.
        if is_event_overdue(feet[0], feet[1], now_s) or is_event_overdue(feet[1], feet[0], now_s):
            feet[0].is_periodic = feet[1].is_periodic = False
        if update_motion(state, now_s) or now_s > oscillator.deadline_s:
            oscillator.is_locked = False
        _process_pelvis(state, now_s, dt_s, samples[frame], condition[frame])
        for side in range(len(SIDES)):
            _write_values(state, side, now_s, dt_s, values[frame, side])
        state.time_s, locomotion[frame] = now_s, get_locomotion(state)


@kernel
def _is_usable(condition: Codes, segment: int) -> bool:
    return bool(segment != NO_INDEX and condition[segment] <= _MAX_USABLE_CONDITION)


@kernel
def _is_in_range(sample: Floats) -> bool:
    """False for NaN."""
    return norm(as_vec(sample)) + norm(as_vec(sample[3:])) < _MAX_SAMPLE_NORM


@kernel
def _process_leg(
    state: Record, side: int, time_s: float, samples: Floats, condition: Codes
) -> None:
    """Update one leg's sensors. The most distal one that works gives the oscillator its steps."""
    foot, shank, thigh = state.feet[side], state.shanks[side], state.thighs[side]
    oscillator = state.oscillator
    leg, other_leg, other_foot = (
        oscillator.legs[side],
        oscillator.legs[1 - side],
        state.feet[1 - side],
    )
    was_valid, previous_contact = is_contact_valid(foot), foot.contact_state
    _process_foot(foot, time_s, samples, condition)
    update_cycle(foot, other_foot)
    _process_leg_sensor(shank, state.shanks[1 - side], time_s, samples, condition)
    _process_leg_sensor(thigh, state.thighs[1 - side], time_s, samples, condition)

    if is_contact_valid(foot):
        leg.source = FOOT_SOURCE
        if was_valid and previous_contact == STANCE and foot.contact_state == SWING:
            classify_toe_off(state.locomotion, foot, other_foot)
        elif was_valid and previous_contact == SWING and foot.contact_state == STANCE:
            swing_s = foot.heel_strike_s - foot.toe_off_s
            observe_step(oscillator, side, time_s, foot.heel_strike_s, swing_s)
            classify_heel_strike(state.locomotion, foot, other_foot)
        if state.time_s < foot.heel_strike_s + LOCOMOTION.landing_delay_s <= time_s:
            confirm_ascent(state.locomotion, foot)
    elif shank.is_valid or thigh.is_valid:
        sensor = shank if shank.is_valid else thigh
        leg.source = SHANK_SOURCE if shank.is_valid else THIGH_SOURCE
        if is_in_transfer(thigh, time_s):
            reset_oscillator(oscillator)
        elif sensor.swing_end_s == time_s and time_s > state.time_s:
            marker_s = sensor.swing_end_s if shank.is_valid else sensor.swing_center_s
            if other_leg.source != FOOT_SOURCE:
                classify_swing(state.locomotion, sensor, marker_s - leg.marker_s)
            oscillator.is_running = state.locomotion.mode == Locomotion.RUNNING.value
            observe_step(oscillator, side, time_s, marker_s, sensor.swing_duration_s)
    else:
        leg.source = NO_SOURCE


@kernel
def _process_foot(foot: FootRecord, time_s: float, samples: Floats, condition: Codes) -> None:
    dt_s, is_usable = time_s - foot.sample_time_s, _is_usable(condition, foot.segment)
    if dt_s < 0.0:
        foot.heel_strike_s = foot.toe_off_s = math.nan
        foot.gravity_m_s2 = GRAVITY_M_S2
    if not (is_usable and 0.0 <= dt_s < LOST_AFTER_S):
        reset_contact(foot)
    if is_usable and _is_in_range(samples[foot.segment]):
        sample = samples[foot.segment]
        if 0.0 < dt_s < LOST_AFTER_S:
            update_contact(foot, time_s, as_vec(sample), as_vec(sample[3:]), dt_s)
        foot.sample_time_s = time_s


@kernel
def _process_leg_sensor(
    sensor: Record, contralateral: Record, time_s: float, samples: Floats, condition: Codes
) -> None:
    dt_s, is_usable = time_s - sensor.sample_time_s, _is_usable(condition, sensor.segment)
    if not (is_usable and 0.0 <= dt_s < LOST_AFTER_S):
        reset_swing_detection(sensor)
    if is_usable and _is_in_range(samples[sensor.segment]):
        force_m_s2, rate_rad_s = (
            as_vec(samples[sensor.segment]),
            as_vec(samples[sensor.segment, 3:]),
        )
        if 0.0 < dt_s < LOST_AFTER_S:
            update_swing_detection(sensor, contralateral, time_s, force_m_s2, rate_rad_s, dt_s)
        sensor.sample_time_s = time_s


@kernel
def _process_pelvis(
    state: Record, time_s: float, dt_s: float, samples: Floats, condition: Codes
) -> None:
    """Only two thighs need the pelvis: the other sources give heel strike directly."""
    oscillator = state.oscillator
    has_thighs = oscillator.legs[0].source == oscillator.legs[1].source == THIGH_SOURCE
    is_usable = _is_usable(condition, state.pelvis) and _is_in_range(samples[state.pelvis])
    if oscillator.is_locked and has_thighs and is_usable:
        observe_load(oscillator, time_s, norm(as_vec(samples[state.pelvis])), dt_s)


@kernel
def _write_values(state: Record, side: int, time_s: float, dt_s: float, values: Floats) -> None:
    foot, oscillator, leg = state.feet[side], state.oscillator, state.oscillator.legs[side]
    is_valid = is_contact_valid(foot)
    if foot.is_periodic:
        # The oscillator continues from this phase without a discontinuity.
        leg.phase, values[STRIDE_TIME] = compute_phase(foot, time_s), foot.stride_time_s
    else:
        advance_phase(oscillator, side, time_s, dt_s, is_valid and foot.contact_state == SWING)
        values[STRIDE_TIME] = math.nan if math.isnan(leg.phase) else get_stride_time_s(oscillator)
    values[CONTACT] = 1.0 * (foot.contact_state == STANCE) if is_valid else math.nan
    values[PHASE], values[CYCLE_START] = leg.phase, leg.heel_strike_s
    values[HEEL_STRIKE], values[TOE_OFF] = foot.heel_strike_s, foot.toe_off_s
    values[STRIDE_LENGTH], values[STRIDE_TURN] = compute_stride_displacement(foot)
    values[CLEARANCE] = math.nan if math.isnan(values[STRIDE_LENGTH]) else foot.clearance_m
