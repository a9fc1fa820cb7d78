"""The per-frame signal checks of all sensors, and a ring buffer for the kinematic checks."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.numerics.array_types import Codes, Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import norm, scale
from imu_skeleton_tracking.timing.frames import (
    BREAK_S,
    LONG_ABSENCE_S,
    LOST_AFTER_S,
    CheckedFrames,
    Condition,
    Frames,
    StreamFault,
)
from imu_skeleton_tracking.timing.resampling import MAX_GAP_S, TIME_EPSILON_S
from imu_skeleton_tracking.validation.signal_axes import check_stuck_axes
from imu_skeleton_tracking.validation.signal_checks import (
    check_moving_averages,
    check_repetition,
    check_saturation,
    classify_sample,
    set_fault,
    split_sample,
)
from imu_skeleton_tracking.validation.signal_drift import check_rest_drift
from imu_skeleton_tracking.validation.signal_gravity import check_gravity
from imu_skeleton_tracking.validation.signal_outliers import check_outlier
from imu_skeleton_tracking.validation.signal_state import (
    SampleRejection,
    SignalFault,
    create_signal_states,
)
from imu_skeleton_tracking.validation.units import MAX_RATE_RAD_S

SAMPLE_TIMEOUT_S = LOST_AFTER_S - TIME_EPSILON_S


class SignalMonitorOptions(NamedTuple):
    min_duplicate_count: int = 5  # consecutive samples that are equal on two inputs
    min_bin_s: float = 0.018  # faster frames are averaged in the history
    dropout_time_constant_s: float = 5.0  # of the count of recent dropouts
    history_length: int = 320  # bins, which cover the longest motion window


SIGNAL_MONITOR = SignalMonitorOptions()


class SignalMonitor:
    """Converts samples to SI units by `scales` (S, 2), and gives each a `Condition`.

    An input whose scales are NaN is not configured: it is LOST, whatever its samples are.
    """

    def __init__(self, scales: Floats) -> None:
        self.sensors = create_signal_states(scales)
        dtype = create_record_dtype(
            ("time_s", "f8"),  # of the last frame
            ("elapsed_s", "f8"),  # a monotonic clock, which all other times here are on
            ("deadline_s", "f8"),
            ("rest_s", "f8"),  # of all sensors
            ("steady_s", "f8"),  # the part of it since the last drift
            ("bin_start_s", "f8"),
            ("bin_time_sum_s", "f8"),
            ("bin_frame_count", "i8"),
            ("bin_count", "i8"),
            ("history_time_s", "f8", (SIGNAL_MONITOR.history_length,)),
            ("history_samples", "f8", (SIGNAL_MONITOR.history_length, len(scales), 6)),
        )
        self._state = np.zeros(1, dtype)
        self._state["time_s"] = np.nan

    @property
    def elapsed_s(self) -> float:
        return float(self._state["elapsed_s"][0])

    def set_deadline(self, elapsed_s: float) -> None:
        self._state["deadline_s"] = elapsed_s

    def check_frames(self, samples: Floats, out: CheckedFrames, first: int = 0) -> int:
        """Check contiguous `samples` (T, S, 6) at `out.time_s` from index `first`, and fill `out`.

        Return the next frame's index at the deadline, or NO_INDEX if the frames end before it.
        """
        return _check_frames(
            self._state, self.sensors, out.time_s, samples, out.samples, out.condition, first
        )

    def get_history(self, duration_s: float) -> Frames:
        """Return the latest bins, in SI units and including the faulty sensors."""
        state, length = self._state[0], SIGNAL_MONITOR.history_length
        bin_count = int(state["bin_count"])
        indices = np.arange(max(bin_count - length, 0), bin_count) % length
        indices = indices[state["history_time_s"][indices] > state["elapsed_s"] - duration_s]
        return Frames(state["history_time_s"][indices], state["history_samples"][indices])


def allocate_checked_frames(time_s: Floats, sensor_count: int) -> CheckedFrames:
    """Return an uninitialised `out` for `SignalMonitor.check_frames`."""
    return CheckedFrames(
        np.ascontiguousarray(time_s, float),
        np.empty((len(time_s), sensor_count, 6)),
        np.empty((len(time_s), sensor_count), np.int8),
    )


@kernel
def _check_frames(
    states: np.ndarray,
    sensors: np.ndarray,
    time_s: Floats,
    samples: Floats,
    out_samples: Floats,
    out_condition: Codes,
    first: int,
) -> int:
    state = states[0]
    for t in range(first, len(time_s)):
        dt_s = _advance_time(state, sensors, time_s[t])
        for index in range(len(sensors)):
            if sensors[index].is_configured:
                _check_sample(sensors[index], samples[t, index], dt_s, time_s[t])
        _check_duplicates(sensors, time_s[t])
        check_rest_drift(state, sensors, dt_s, time_s[t])
        for index in range(len(sensors)):
            sensor = sensors[index]
            condition = out_condition[t, index] = _update_condition(sensor, dt_s, time_s[t])
            is_valid = sensor.rejection == SampleRejection.NONE and condition < Condition.LOST.value
            for axis in range(6):
                out_samples[t, index, axis] = sensor.last_sample[axis] if is_valid else np.nan
        _append_history(state, sensors)
        if state.elapsed_s >= state.deadline_s:
            return t + 1
    return NO_INDEX


@kernel
def _advance_time(state: Record, sensors: np.ndarray, time_s: float) -> float:
    """Return the time since the last frame, or 0 at a discontinuity."""
    dt_s = time_s - state.time_s
    state.time_s = time_s
    if 0.0 < dt_s <= MAX_GAP_S:
        state.elapsed_s += dt_s
        return float(dt_s)
    state.elapsed_s += BREAK_S
    for index in range(len(sensors)):
        sensors[index].healthy_s = 0.0
    return 0.0


@kernel
def _check_sample(sensor: Record, sample: Floats, dt_s: float, time_s: float) -> None:
    acceleration, rate = split_sample(sample)
    acceleration, rate = scale(acceleration, sensor.scale[0]), scale(rate, sensor.scale[1])
    sensor.sample_age_s += dt_s
    sensor.reference_age_s += dt_s if dt_s > 0.0 else np.inf
    sensor.rejection = classify_sample(sensor, acceleration, rate, dt_s)
    if sensor.rejection == SampleRejection.ABSENT:
        if sample[5] == StreamFault.LATE.value:
            sensor.rejection = SampleRejection.LATE.value
        elif sample[5] == StreamFault.MULTIPLE_PUBLISHERS.value:
            sensor.fault_hold_s = 0.0  # it is the cause of any fault that preceded its detection
            set_fault(sensor, SignalFault.MULTIPLE_PUBLISHERS.value, 0.0, time_s)
    elif sensor.rejection == SampleRejection.REPEATED:
        sensor.repeated_s += dt_s
    elif sensor.rejection == SampleRejection.NONE and check_outlier(
        sensor, acceleration, rate, time_s
    ):
        sensor.rejection = SampleRejection.OUTLIER.value
    if sensor.rejection != SampleRejection.NONE:
        return
    interval_s = sensor.sample_age_s if sensor.sample_age_s < SAMPLE_TIMEOUT_S else dt_s
    check_moving_averages(sensor, acceleration, rate, interval_s, time_s)
    if norm(rate) > MAX_RATE_RAD_S:
        sensor.rejection = SampleRejection.OUT_OF_RANGE.value
        return
    check_saturation(sensor, acceleration, rate, interval_s, time_s)
    check_repetition(sensor, rate, dt_s, time_s)
    check_stuck_axes(sensor, acceleration, rate, interval_s, time_s)
    check_gravity(sensor, acceleration, rate, interval_s, time_s)
    for axis in range(3):
        sensor.last_sample[axis], sensor.last_sample[axis + 3] = acceleration[axis], rate[axis]
    sensor.sample_age_s = 0.0


@kernel
def _check_duplicates(sensors: np.ndarray, time_s: float) -> None:
    for index in range(len(sensors)):
        sensor, duplicate_index = sensors[index], NO_INDEX
        if sensor.rejection != SampleRejection.NONE:
            continue
        for other in range(len(sensors)):
            if (
                other != index
                and sensors[other].last_sample[0] == sensor.last_sample[0]  # the fast rejection
                and split_sample(sensors[other].last_sample) == split_sample(sensor.last_sample)
            ):
                duplicate_index = other
        sensor.duplicate_count = 0 if duplicate_index == NO_INDEX else sensor.duplicate_count + 1
        if sensor.duplicate_count >= SIGNAL_MONITOR.min_duplicate_count:
            set_fault(sensor, SignalFault.DUPLICATE.value, float(duplicate_index), time_s)


@kernel
def _update_condition(sensor: Record, dt_s: float, time_s: float) -> int:
    """Advance the sensor's timers, and return its Condition in this frame."""
    is_lost = sensor.sample_age_s >= SAMPLE_TIMEOUT_S or sensor.quarantine_s > 0.0
    is_faulty, is_blanked = sensor.fault_hold_s > 0.0, sensor.blanking_s > 0.0
    sensor.quarantine_s -= dt_s
    sensor.fault_hold_s -= dt_s
    sensor.blanking_s -= dt_s
    sensor.healthy_s = 0.0 if is_lost or is_faulty else sensor.healthy_s + dt_s
    if not is_faulty:
        sensor.fault = SignalFault.NONE.value
        _update_counts(sensor, is_lost, dt_s, time_s)
    sensor.is_lost = is_lost
    may_be_remounted = sensor.sample_count > 0 and sensor.sample_age_s > LONG_ABSENCE_S
    if sensor.health == Condition.GOOD.value and (is_faulty or may_be_remounted):
        sensor.health = Condition.UNCONFIRMED.value
    if is_faulty or is_blanked:
        return Condition.FAULTY.value
    return Condition.LOST.value if is_lost else int(sensor.health)


@kernel
def _update_counts(sensor: Record, is_lost: bool, dt_s: float, time_s: float) -> None:
    sensor.recent_dropout_count *= 1 - dt_s / SIGNAL_MONITOR.dropout_time_constant_s
    if not is_lost:
        sensor.sample_count += sensor.rejection == SampleRejection.NONE
    elif not sensor.is_lost:
        is_outlier = sensor.quarantine_s > 0.0
        cause = SampleRejection.OUTLIER.value if is_outlier else sensor.rejection
        if not sensor.dropout_count:
            sensor.first_dropout_s = time_s - sensor.sample_age_s
            sensor.first_dropout_rejection = cause
        sensor.last_dropout_rejection = cause
        sensor.dropout_count += 1
        sensor.recent_dropout_count += 1.0


@kernel
def _append_history(state: Record, sensors: np.ndarray) -> None:
    state.bin_time_sum_s += state.elapsed_s
    state.bin_frame_count += 1
    is_bin_complete = state.elapsed_s - state.bin_start_s >= SIGNAL_MONITOR.min_bin_s
    row = state.bin_count % SIGNAL_MONITOR.history_length
    for index in range(len(sensors)):
        sensor = sensors[index]
        if sensor.rejection == SampleRejection.NONE:
            for axis in range(6):
                sensor.bin_sum[axis] += sensor.last_sample[axis]
            sensor.bin_count += 1
        if is_bin_complete:
            for axis in range(6):  # an empty bin gives NaN
                state.history_samples[row, index, axis] = sensor.bin_sum[axis] / sensor.bin_count
                sensor.bin_sum[axis] = 0.0
            sensor.bin_count = 0.0
    if is_bin_complete:
        state.history_time_s[row] = state.bin_time_sum_s / state.bin_frame_count
        state.bin_start_s, state.bin_time_sum_s, state.bin_frame_count = state.elapsed_s, 0.0, 0
        state.bin_count += 1
