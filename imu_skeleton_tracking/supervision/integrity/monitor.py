"""Runs the integrity tests on filtered frames, and marks the sensors that must be withheld."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.filter import MAX_STEP_S
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.health_state import FAILED, NORMAL, PROBATION, SUSPECT
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import ZERO, store
from imu_skeleton_tracking.supervision.integrity.alarm import update_yaw_rate
from imu_skeleton_tracking.supervision.integrity.creep import update_reference
from imu_skeleton_tracking.supervision.integrity.decision import note_absence, update_health
from imu_skeleton_tracking.supervision.integrity.health import HEALTH
from imu_skeleton_tracking.supervision.integrity.joint_residual import (
    RESIDUAL,
    filter_signals,
    get_residual_fields,
    integrate_signals,
    remove_common_excess,
    reset_signals,
    update_residual,
)
from imu_skeleton_tracking.supervision.integrity.likelihood_ratio import (
    get_hypothesis_fields,
    start_hypothesis,
    update_hypothesis,
)
from imu_skeleton_tracking.supervision.integrity.posture_memory import (
    MEMORY,
    clear_prediction,
    get_memory_fields,
    match_postures,
    predict_tilt,
    set_features,
    store_posture,
)

_ONSET_COUNT = 8  # one more slot holds the hypotheses that raised an alarm
_ONSET_SPACING = 3  # corrections between the onsets of two hypotheses


class IntegrityFailure(NamedTuple):
    segment: int
    fault: int  # SLIP, DRIFT or UNSTEADY
    angle_rad: float
    onset_s: float


class IntegrityMonitor:
    """Sets `health_state` of each frame record to the sensors' health states."""

    def __init__(self, state: FilterState) -> None:
        self._state, model = state, state.model
        dtype = create_record_dtype(
            *get_residual_fields(model),
            *get_hypothesis_fields(model, _ONSET_COUNT + 1),
            *get_memory_fields(model),
            ("health", HEALTH, (model.segment_count,)),
            ("time_s", "f8"),
            ("yaw_rate_rad_s", "f8"),
            ("interval", "f8", (3,)),  # the sums of IntervalTimes
            ("sample_count", "i8"),
            ("correction_count", "i8"),
        )
        self.records = np.zeros(1, dtype)
        self._record = self.records[0]
        self._health, self._joints = self._record["health"], self._record["joints"]
        self._health_states = self._health["state"]
        self._joints["variance_ratio"] = RESIDUAL.initial_variance_ratio
        self._record["signals"]["initialization_count"] = -1

    def process_frames(self, frames: np.ndarray, start: int, stop: int) -> None:
        _process_frames(self.records, self._state.records, frames, start, stop)

    def get_failures(self) -> list[IntegrityFailure]:
        if FAILED not in self._health_states.tolist():
            return []
        return [
            IntegrityFailure(imu, *health[["fault", "angle_rad", "onset_s"]].item())
            for imu, health in enumerate(self._health)
            if health["state"] == FAILED
        ]

    def get_suspect_since_s(self, imu: int) -> float:
        """Return the time from which a sensor may be wrong; infinite while its health is normal."""
        health = self._health[imu]
        is_trusted = health["state"] == NORMAL or health["is_returning"]
        return np.inf if is_trusted else float(health["onset_s"])

    def get_absence_start_s(self, imu: int) -> float:
        """Return when a sensor left the filter, if its tilt has deviated since; else infinity."""
        health = self._health[imu]
        has_deviated = health["is_returning"] and health["quiet_s"] < health["duration_s"]
        return float(health["onset_s"]) if has_deviated else np.inf

    def reset_sensor(self, imu: int, is_on_probation: bool = False) -> None:
        """Begin a new epoch, with unknown lever arms. Its neighbours' evidence is void too."""
        model, record = self._state.model, self._record
        indices = model.get_joints(imu)
        self._health[imu] = 0
        self._health[["state", "onset_s"]][imu] = PROBATION * is_on_probation, record["time_s"]
        record["signals"]["initialization_count"][imu], record["postures"][imu] = -1, 0
        for name in ("is_valid", "normal_equations", "recent_equations", "motion_duration_s"):
            self._joints[name][indices] = 0
        neighbors = model.joint_segments[indices].ravel()
        record["hypotheses"][:, neighbors] = 0
        record["signals"]["velocity_variance"][neighbors] += RESIDUAL.replay_velocity_error_m_s**2
        self._health[neighbors[self._health_states[neighbors] == SUSPECT]] = 0

    def tolerate_discontinuity(self) -> None:
        """Call when the filter's state was replaced, as by a replay."""
        signals = self._record["signals"]
        signals["velocity_variance"] += RESIDUAL.replay_velocity_error_m_s**2
        # A step in heading would ring in the filters. A suspect keeps them, for its evidence.
        signals["initialization_count"][self._health_states != SUSPECT] = -1


@kernel
def _process_frames(
    monitors: np.ndarray, states: np.ndarray, frames: np.ndarray, start: int, stop: int
) -> None:
    monitor, state = monitors[0], states[0]
    for index in range(start, stop):
        frame = frames[index]
        dt_s, monitor.time_s = frame.time_s - monitor.time_s, frame.time_s
        is_continuous = 0 < dt_s < MAX_STEP_S
        for imu in range(len(frame.group)):
            if not state.imus[imu].is_active:
                continue
            signals = monitor.signals[imu]
            is_current = signals.initialization_count == frame.initialization_count[imu]
            if is_continuous and is_current and frame.group[imu] != UNTRACKED:
                integrate_signals(signals, frame, imu, dt_s)
            else:
                signals.initialization_count = -1
            if frame.group[imu] == UNTRACKED:
                note_absence(monitor.health[imu], frame.time_s)
        if is_continuous:
            elapsed_s = monitor.interval[0] = monitor.interval[0] + dt_s
            monitor.interval[1] += elapsed_s
            monitor.interval[2] += elapsed_s**2 / 2
            monitor.sample_count += 1
            if frame.is_corrected:
                _run_tests(monitor, state, frame)
        for imu in range(len(frame.group)):
            frame.health_state[imu] = monitor.health[imu].state


@kernel
def _run_tests(monitor: Record, state: Record, frame: Record) -> None:
    model, count = state.model, monitor.sample_count
    times = monitor.interval[0], monitor.interval[1] / count, monitor.interval[2] / count
    store(monitor.interval, ZERO)
    monitor.sample_count = 0
    for imu in range(len(frame.group)):
        if monitor.signals[imu].initialization_count >= 0:
            filter_signals(monitor, imu, times, count)
    _update_residuals(monitor, state, frame, times[0])
    update_yaw_rate(monitor, frame, times[0])
    cycle, phase = divmod(monitor.correction_count, _ONSET_SPACING)
    monitor.correction_count += 1
    suspect_since_s = np.inf
    for imu in range(len(frame.group)):
        if frame.group[imu] == UNTRACKED:
            continue
        is_suspect = monitor.health[imu].state == SUSPECT
        if is_suspect:
            suspect_since_s = min(suspect_since_s, monitor.health[imu].onset_s)
        if phase == 0:
            start_hypothesis(monitor, cycle % _ONSET_COUNT, imu)
        if monitor.signals[imu].initialization_count < 0:
            reset_signals(monitor, frame, imu)
            for slot in range(_ONSET_COUNT + 1):
                start_hypothesis(monitor, slot, imu)
        for slot in range(_ONSET_COUNT + is_suspect):
            update_hypothesis(monitor, model, slot, imu, times)
    _predict_tilts(monitor, model, frame, suspect_since_s)
    for imu in range(len(frame.group)):
        if frame.group[imu] != UNTRACKED:
            update_health(monitor, imu, _summarize_joints(monitor, model, imu), times[0])


@kernel
def _update_residuals(monitor: Record, state: Record, frame: Record, dt_s: float) -> None:
    for index in range(len(frame.links)):
        parent, child = state.model.joints[index].parent, state.model.joints[index].child
        signals, health = monitor.signals, monitor.health
        is_started = min(signals[parent].initialization_count, signals[child].initialization_count)
        if frame.links[index] != Link.NONE and is_started >= 0:
            states = health[parent].state, health[child].state
            fits_arms = SUSPECT not in states
            monitor.joints[index].is_evidence = max(states) <= SUSPECT
            update_residual(monitor, state, index, dt_s, fits_arms, max(states) == NORMAL)
            residual = monitor.joints[index]
            mean_square = signals[parent].acceleration_mean_square
            mean_square += signals[child].acceleration_mean_square
            residual.is_moving = residual.is_settled and mean_square > RESIDUAL.min_motion_m2_s4
            if residual.is_moving and fits_arms:
                update_reference(residual, dt_s)
        else:
            monitor.joints[index].is_valid = False
    remove_common_excess(monitor.joints[:])


@kernel
def _predict_tilts(monitor: Record, model: Record, frame: Record, suspect_since_s: float) -> None:
    for imu in range(len(frame.group)):
        prediction, is_tracked = monitor.predictions[imu], frame.group[imu] != UNTRACKED
        set_features(prediction, frame, imu, model.segments[imu].kind, is_tracked)
        prediction.is_used = is_tracked and monitor.health[imu].state == NORMAL
    match_postures(monitor, min(monitor.time_s - MEMORY.min_age_s, suspect_since_s))
    for imu in range(len(frame.group)):
        health = monitor.health[imu]
        is_learning = health.state == NORMAL and health.motion_s < MEMORY.min_motion_s
        is_learning = is_learning and not _has_both_bone_ends(monitor, model, imu)
        if frame.group[imu] != UNTRACKED and not is_learning:
            predict_tilt(monitor, imu)
        else:
            clear_prediction(monitor.predictions[imu])
    if suspect_since_s == np.inf:
        store_posture(monitor)


@kernel
def _has_both_bone_ends(monitor: Record, model: Record, imu: int) -> bool:
    """A bone's length then bounds its lever arms, before any motion has shown them."""
    count = 0
    for index in range(len(model.joints)):
        joint = model.joints[index]
        count += monitor.joints[index].is_valid and imu in (joint.parent, joint.child)
    return bool(count == 2 and model.segments[imu].side != Side.CENTER)


@kernel
def _summarize_joints(monitor: Record, model: Record, imu: int) -> float:
    """Set a sensor's variance ratios. Returns the largest strength among its neighbours."""
    health, rival, min_ratio = monitor.health[imu], 0.0, np.inf
    health.excess_ratio, health.is_moving = 0.0, False
    for index in range(len(model.joints)):
        joint, residual = model.joints[index], monitor.joints[index]
        if residual.is_valid and imu in (joint.parent, joint.child):
            neighbor = joint.parent + joint.child - imu
            if monitor.health[neighbor].state > SUSPECT:
                rival = np.inf
                if health.state <= SUSPECT:
                    continue
            rival = max(rival, monitor.health[neighbor].strength)
            min_ratio = min(min_ratio, residual.recent_variance_ratio)
            health.excess_ratio = max(health.excess_ratio, residual.excess_ratio)
            health.is_moving = health.is_moving or residual.is_moving
            health.motion_s = max(health.motion_s, residual.motion_duration_s)
    health.variance_ratio = min_ratio if min_ratio < np.inf else 0.0
    return rival
