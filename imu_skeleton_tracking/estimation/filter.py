"""The error-state Kalman filter over IMU poses, biases and joint centres (T1): its frame loop."""

import math

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.layout import (
    ACCELEROMETER_BIAS,
    CORRECTION_PERIOD_S,
    GYROSCOPE_BIAS,
    ORIENTATION,
    POSITION,
    UNIFORM_ANGLE_VARIANCE_RAD2,
    VELOCITY,
    Link,
)
from imu_skeleton_tracking.estimation.measurements.schedule import add_measurements
from imu_skeleton_tracking.estimation.motion_detection.rest import (
    average_bias_at_rest,
    is_at_rest,
    update_rest_detector,
)
from imu_skeleton_tracking.estimation.propagation import propagate_covariance
from imu_skeleton_tracking.estimation.strapdown import (
    close_interval,
    integrate_sample,
    interpolate_gap,
    open_interval,
)
from imu_skeleton_tracking.estimation.update import apply_update
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    add,
    align_with_up,
    as_quat,
    as_vec,
    exp,
    multiply,
    store,
    sub,
)
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ
from imu_skeleton_tracking.timing.frames import Condition

MAX_STEP_S = 0.125  # between two frames; a longer gap cannot be integrated


@kernel
def filter_frames(
    states: np.ndarray, frames: np.ndarray, start: int, stop: int, until_correction: bool
) -> int:
    """Filter the frame records `frames[start:stop]` in place. Returns the next frame's index.

    With `until_correction` it returns after a correction, whose rows and gains are still set.
    """
    state = states[0]
    for index in range(start, stop):
        frame = frames[index]
        dt_s = frame.time_s - state.time_s
        state.time_s = frame.time_s
        is_continuous = 0 < dt_s < MAX_STEP_S
        if is_continuous and state.interval_s == 0:
            for imu in range(len(state.imus)):
                if state.imus[imu].is_active:
                    open_interval(state.intervals[imu])
        for imu in range(len(state.imus)):
            if state.imus[imu].is_active:
                _take_sample(
                    state, imu, frame.samples[imu], frame.condition[imu], dt_s, is_continuous
                )
        state.interval_s = state.interval_s + dt_s if is_continuous else 0.0
        frame.is_corrected = is_continuous and state.interval_s + 0.4 * dt_s >= CORRECTION_PERIOD_S
        if frame.is_corrected:
            _correct_state(state)
        _write_output(state, frame)
        if until_correction and frame.is_corrected:
            return index + 1
    return stop


@kernel
def _take_sample(
    state: Record, index: int, sample: Floats, condition: int, dt_s: float, is_continuous: bool
) -> None:
    imu = state.imus[index]
    is_missing, is_usable = not abs(sample.sum()) < math.inf, condition < Condition.LOST.value
    imu.had_fault = imu.had_fault or condition == Condition.FAULTY.value
    if not is_usable or not is_continuous or (is_missing and imu.hold_s > MAX_STEP_S):
        imu.usable_since_s, imu.rest_s = math.inf, 0.0
        imu.has_contact = imu.is_in_stance = False
        if imu.group != UNTRACKED:
            imu.group = UNTRACKED
            _update_groups(state)
    if not is_usable:
        return
    if math.isinf(imu.usable_since_s):
        if not is_missing:
            imu.usable_since_s = state.time_s
            imu.hold_s = imu.rest_s = imu.rate_mean_square = 0.0
            for axis in range(6):
                imu.sample[axis] = imu.low_pass_sample[axis] = sample[axis]
        return
    if is_missing:
        sample = imu.sample[:]
    update_rest_detector(imu, sample, dt_s)
    if imu.group == UNTRACKED:
        average_bias_at_rest(imu, dt_s)
    else:
        if not is_missing and imu.hold_s > 0:
            interpolate_gap(imu, sample)
        integrate_sample(imu, state.intervals[index], sample, dt_s)
    imu.hold_s = imu.hold_s + dt_s if is_missing else 0.0
    for axis in range(6):
        imu.sample[axis] = sample[axis]


@kernel
def _update_groups(state: Record) -> None:
    """Unlink the joints of untracked sensors, and number each group after its first segment."""
    for index in range(len(state.imus)):
        if state.imus[index].group != UNTRACKED:
            state.imus[index].group = index
    for index in range(len(state.links)):
        joint = state.model.joints[index]
        parent, child = state.imus[joint.parent], state.imus[joint.child]
        if parent.group == UNTRACKED or child.group == UNTRACKED:
            state.links[index] = Link.NONE.value
        if state.links[index] != Link.NONE:
            child.group = parent.group


@kernel
def update_groups(states: np.ndarray) -> None:
    _update_groups(states[0])


@kernel
def _correct_state(state: Record) -> None:
    is_any_tracked = False
    for imu in range(len(state.imus)):
        if state.imus[imu].is_active:
            close_interval(state.intervals[imu], state.interval_s)
        is_any_tracked = is_any_tracked or state.imus[imu].group != UNTRACKED
    state.row_count = 0
    if is_any_tracked:
        propagate_covariance(state)
        add_measurements(state)
        apply_update(state)
        _inject_correction(state)
    state.last_interval_s, state.interval_s = state.interval_s, 0.0


@kernel
def _add_correction(values: Floats, correction: Floats, offset: int) -> None:
    store(values, add(as_vec(values), as_vec(correction[offset:])))


@kernel
def _inject_correction(state: Record) -> None:
    """Move the correction from the error state into the nominal state."""
    correction = state.correction
    for index in range(len(state.imus)):
        imu = state.imus[index]
        if imu.group != UNTRACKED:
            _add_correction(imu.position_m, correction, imu.offset + POSITION)
            _add_correction(imu.velocity_m_s, correction, imu.offset + VELOCITY)
            _add_correction(imu.gyroscope_bias, correction, imu.offset + GYROSCOPE_BIAS)
            _add_correction(imu.accelerometer_bias, correction, imu.offset + ACCELEROMETER_BIAS)
            rotation = exp(as_vec(correction[imu.offset + ORIENTATION :]))
            store(imu.wxyz, multiply(rotation, as_quat(imu.wxyz)))
    for joint in range(len(state.links) if state.size > state.lever_arm_start else 0):
        for end in range(2):
            offset = state.lever_arm_offsets[joint, end]
            if offset != NO_INDEX:
                _add_correction(state.lever_arms_m[joint, end], correction, offset)


@kernel
def _write_output(state: Record, frame: Record) -> None:
    for index in range(len(state.imus)):
        imu = state.imus[index]
        frame.group[index], frame.initialization_count[index] = imu.group, imu.initialization_count
        frame.has_contact[index], frame.is_at_rest[index] = imu.has_contact, is_at_rest(imu)
        frame.is_in_stance[index] = imu.is_in_stance
        # An untracked sensor at rest still has a tilt, which quiet standing can use.
        if not imu.is_active:
            store(frame.wxyz[index], IDENTITY_WXYZ)
        elif imu.group == UNTRACKED:
            store(frame.wxyz[index], align_with_up(as_vec(imu.low_pass_sample)))
        else:
            store(frame.wxyz[index], as_quat(imu.wxyz))
        store(frame.position_m[index], as_vec(imu.position_m))
        store(frame.velocity_m_s[index], as_vec(imu.velocity_m_s))
        store(frame.rate_rad_s[index], sub(as_vec(imu.sample[3:]), as_vec(imu.gyroscope_bias)))
    for joint in range(len(state.links)):
        frame.links[joint] = state.links[joint]
        _write_joint_covariance(state, joint, frame.joint_covariance_rad2[joint])


@kernel
def _write_joint_covariance(state: Record, index: int, out: Floats) -> None:
    P, joint = state.covariance, state.model.joints[index]
    i = state.imus[joint.parent].offset + ORIENTATION
    k = state.imus[joint.child].offset + ORIENTATION
    for a in range(3):
        for b in range(3):
            if state.links[index] == Link.NONE:
                out[a, b] = UNIFORM_ANGLE_VARIANCE_RAD2 * (a == b)
            else:
                out[a, b] = P[i + a, i + b] + P[k + a, k + b] - P[i + a, k + b] - P[k + a, i + b]


@kernel
def write_output(states: np.ndarray, frames: np.ndarray, index: int) -> None:
    _write_output(states[0], frames[index])
