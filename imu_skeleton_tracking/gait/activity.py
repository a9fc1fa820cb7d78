"""The causal activity classifier: a posture state machine on the thighs, combined with steps."""

import enum
import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.locomotion import Locomotion
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Codes, Floats, Ints, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import as_quat, to_matrix
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S


class ActivityClass(enum.IntEnum):
    """Tables and topics hold the lowercase names."""

    UNKNOWN = 0
    SITTING = 1
    STANDING = 2
    WALKING = 3
    RUNNING = 4
    STAIRS_UP = 5
    STAIRS_DOWN = 6
    SIT_TO_STAND = 7
    STAND_TO_SIT = 8


ACTIVITY_NAMES = tuple(activity.name.lower() for activity in ActivityClass)


class PostureOptions(NamedTuple):
    """Angles are of the more upright thigh, forward from the vertical."""

    rate_time_constant_s: float = 0.06
    upright_rad: float = math.radians(15)
    max_crouch_rad: float = math.radians(32)
    min_seated_rad: float = math.radians(55)  # a high stool
    # While stepping, as on stairs, an upright person's thighs stay below these.
    max_first_step_rad: float = math.radians(25)
    max_stepping_rad: float = math.radians(48)
    max_single_stepping_rad: float = math.radians(75)  # with only one thigh
    start_rate_rad_s: float = 0.25
    stop_rate_rad_s: float = 0.15
    min_rise_rad: float = math.radians(4)  # from the seated angle; shifting on a seat is less
    seated_time_constant_s: float = 1.0
    stall_timeout_s: float = 1.0  # a transfer that stops halfway for this long has ended
    max_flexed_stepping_s: float = 2.5  # without an upright thigh, as in cycling
    # A person is lying if a thigh is rolled or extended, or the pelvis reclined, beyond this.
    lying_rad: float = math.radians(60)


POSTURE = PostureOptions()

_STATE_DTYPE = create_record_dtype(
    ("time_s", "f8"),
    ("posture", "i8"),  # UNKNOWN, STANDING for any upright activity, SITTING or a transfer
    ("angle_rad", "f8"),
    ("thigh_count", "i8"),
    ("rate_rad_s", "f8"),  # low-pass filtered
    ("seated_rad", "f8"),
    ("stall_s", "f8"),
    ("flexed_s", "f8"),  # the time since a thigh was upright
)
_UNKNOWN, _SITTING, _UPRIGHT = (int(ActivityClass[n]) for n in ("UNKNOWN", "SITTING", "STANDING"))
_RISING, _LOWERING = int(ActivityClass.SIT_TO_STAND), int(ActivityClass.STAND_TO_SIT)
_UPRIGHT_NAMES = {Locomotion.STATIONARY: "STANDING", Locomotion.MOVING: "WALKING"}
_UPRIGHT_ACTIVITIES = np.array([ActivityClass[_UPRIGHT_NAMES.get(m, m.name)] for m in Locomotion])


class ActivityDetector:
    """Postures need a calibrated thigh. Without one, only gait is recognized."""

    def __init__(self, model: KinematicModel) -> None:
        self._thighs, self._pelvis = model.thighs, model.pelvis
        self._state = np.zeros(1, _STATE_DTYPE)
        self._state["time_s"] = np.nan

    def update(self, motion: Motion, locomotion: Codes) -> Codes:
        """Return (T,) of ActivityClass. `locomotion` (T,) is from `GaitDetector.update`.

        A backward step or a gap in time resets the state.
        """
        activity = np.empty(len(motion), np.int8)
        _classify_frames(
            self._state,
            self._thighs,
            self._pelvis,
            motion.time_s,
            motion.poses,
            locomotion,
            activity,
        )
        return activity


@kernel
def _classify_frames(
    states: np.ndarray,
    thighs: Ints,
    pelvis: int,
    time_s: Floats,
    poses: np.ndarray,
    locomotion: Codes,
    activity: Codes,
) -> None:
    state = states[0]
    for frame in range(len(time_s)):
        mode, dt_s = locomotion[frame], time_s[frame] - state.time_s
        angle_rad, thigh_count = _compute_thigh_angle(poses[frame].wxyz, thighs, pelvis)
        if not (0.0 <= dt_s < LOST_AFTER_S and thigh_count == state.thigh_count):
            state.posture, state.rate_rad_s, state.flexed_s, dt_s = _UNKNOWN, 0.0, 0.0, 0.0
        if math.isnan(angle_rad):
            state.posture, state.rate_rad_s = _UNKNOWN, 0.0
        else:
            _update_posture(state, angle_rad, thigh_count, mode, dt_s)
        state.time_s, state.angle_rad, state.thigh_count = time_s[frame], angle_rad, thigh_count
        is_gait = mode >= Locomotion.WALKING.value
        if state.posture == _UPRIGHT or (thigh_count == 0 and is_gait):
            activity[frame] = _UPRIGHT_ACTIVITIES[mode]
        else:
            activity[frame] = state.posture


@kernel
def _compute_thigh_angle(wxyz: Floats, thighs: Ints, pelvis: int) -> tuple[float, int]:
    """Return the smaller thigh angle in rad, or NaN if lying, and the number of valid thighs."""
    angle_rad, thigh_count, is_lying = math.inf, 0, False
    for thigh in thighs:
        if not math.isnan(wxyz[thigh, 0]):
            up = to_matrix(as_quat(wxyz[thigh]))[2]
            angle_rad, thigh_count = min(angle_rad, math.atan2(up[0], up[2])), thigh_count + 1
            is_lying |= abs(up[1]) > math.sin(POSTURE.lying_rad)
    if pelvis != NO_INDEX:
        is_lying |= to_matrix(as_quat(wxyz[pelvis]))[2][0] > math.sin(POSTURE.lying_rad)
    is_valid = thigh_count > 0 and not is_lying and angle_rad > -POSTURE.lying_rad
    return angle_rad if is_valid else math.nan, thigh_count


@kernel
def _update_posture(
    state: Record, angle_rad: float, thigh_count: int, mode: int, dt_s: float
) -> None:
    if dt_s > 0.0 and not math.isnan(state.angle_rad):
        change_rad = angle_rad - state.angle_rad - state.rate_rad_s * dt_s
        state.rate_rad_s += change_rad / (POSTURE.rate_time_constant_s + dt_s)
    is_slow = abs(state.rate_rad_s) < POSTURE.stop_rate_rad_s
    state.stall_s = state.stall_s + dt_s if is_slow else 0.0
    state.flexed_s = state.flexed_s + dt_s if angle_rad > POSTURE.max_crouch_rad else 0.0
    if state.posture == _SITTING:
        state.seated_rad += (angle_rad - state.seated_rad) * dt_s / POSTURE.seated_time_constant_s
    else:
        state.seated_rad = angle_rad
    state.posture = _get_next_posture(state, angle_rad, thigh_count, mode)


@kernel
def _get_next_posture(state: Record, angle_rad: float, thigh_count: int, mode: int) -> int:
    posture, rate_rad_s = int(state.posture), state.rate_rad_s
    is_seated = angle_rad > POSTURE.min_seated_rad
    is_upright = angle_rad < POSTURE.max_crouch_rad
    is_stalled = state.stall_s > POSTURE.stall_timeout_s
    if posture == _UPRIGHT:
        limit_rad = POSTURE.upright_rad
        if mode != Locomotion.STATIONARY.value:
            limit_rad = (
                POSTURE.max_stepping_rad if thigh_count > 1 else POSTURE.max_single_stepping_rad
            )
        if mode == Locomotion.MOVING.value and thigh_count > 1:
            limit_rad = POSTURE.max_first_step_rad
        if angle_rad > limit_rad and rate_rad_s > POSTURE.start_rate_rad_s:
            return _LOWERING
        return _UNKNOWN if state.flexed_s > POSTURE.max_flexed_stepping_s else _UPRIGHT
    if posture == _SITTING:
        has_risen = angle_rad < state.seated_rad - POSTURE.min_rise_rad
        if has_risen and rate_rad_s < -POSTURE.start_rate_rad_s:
            return _RISING
        return _SITTING if is_seated else _UNKNOWN
    if posture == _LOWERING:
        if rate_rad_s < POSTURE.stop_rate_rad_s and is_seated:
            return _SITTING
        if rate_rad_s < -POSTURE.start_rate_rad_s or is_stalled:
            return _UPRIGHT if is_upright else _UNKNOWN
        return _LOWERING
    if posture == _RISING:
        if angle_rad < POSTURE.upright_rad or (
            is_upright and rate_rad_s > -POSTURE.stop_rate_rad_s
        ):
            return _UPRIGHT
        if is_seated and rate_rad_s > 0.0:
            return _SITTING
        return _UNKNOWN if is_stalled or rate_rad_s > POSTURE.start_rate_rad_s else _RISING
    if is_upright:
        return _UPRIGHT
    return _SITTING if is_seated and state.stall_s > 4 * POSTURE.rate_time_constant_s else _UNKNOWN
