"""Runs the detectors at each tick, and turns their results into state machine events."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.estimation.filter_state import INITIAL_STD, FilterState
from imu_skeleton_tracking.estimation.health_state import find_suspects
from imu_skeleton_tracking.estimation.history import TICK_PERIOD_S, FrameHistory
from imu_skeleton_tracking.estimation.measurements.lever_arm import compute_standard_lever_arms
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, SegmentStatus
from imu_skeleton_tracking.kinematics.standing_zero import NO_STANDING
from imu_skeleton_tracking.kinematics.state import KinematicsState
from imu_skeleton_tracking.model.dimensions import STANDARD_HEIGHT_M, Dimensions
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.divergence_detector import (
    MAX_DETECTION_DELAY_S,
    DivergenceDetector,
)
from imu_skeleton_tracking.supervision.event_log import EpochEnd, EventLog
from imu_skeleton_tracking.supervision.failure_latch import FailureLatch
from imu_skeleton_tracking.supervision.integrity.health import SLIP
from imu_skeleton_tracking.supervision.integrity.monitor import IntegrityFailure, IntegrityMonitor
from imu_skeleton_tracking.supervision.joint_initializer import JointInitializer
from imu_skeleton_tracking.supervision.lever_arm_checkpoints import LeverArmCheckpoints
from imu_skeleton_tracking.supervision.planar_calibrator import PlanarCalibrator
from imu_skeleton_tracking.supervision.slip_detector import SlipDetector
from imu_skeleton_tracking.supervision.state_machine import (
    Event,
    Phase,
    SensorStateMachine,
    apply_mounting_states,
    is_valid_mounting,
    stack_mountings_in_use,
)
from imu_skeleton_tracking.supervision.upright_reference import UprightReference
from imu_skeleton_tracking.timing.frames import LONG_ABSENCE_S

_DIMENSIONS_PERIOD_S = 2.0
_ONSET_MARGIN_S = 0.3
_STORED_LEVER_ARM_STD_M = 0.05
_STANDARD_LEVER_ARM_STD_M = 0.1
_DEFAULT_CAUSES = {
    SegmentState.WAITING: "its heading is not known yet. Walk a few steps.",
    SegmentState.CALIBRATING: "its mounting is not known yet. Keep walking.",
    SegmentState.UNVERIFIED: "motion has not confirmed its calibration yet. Walk a few steps.",
    SegmentState.SLIPPING: "it disagrees with its neighbours, and is being tested.",
    SegmentState.LOST: "no samples arrive.",
}


class Supervisor:
    def __init__(
        self,
        parameters: Parameters,
        state: FilterState,
        history: FrameHistory,
        first_epoch: int,
        event_log: EventLog | None,
    ) -> None:
        self._parameters, self._state, self._history = parameters, state, history
        self._event_log, self._model, count = event_log, state.model, state.model.segment_count
        self._is_active = parameters.is_active
        self._initializer = JointInitializer(state, history, event_log)
        self._upright = UprightReference(self._model, self._is_active)
        self._planar = PlanarCalibrator(state, history, self._initializer, self._upright)
        self.integrity_monitor = IntegrityMonitor(state)
        self._slip_detector = SlipDetector(state, self.integrity_monitor)
        self._divergence_detector = DivergenceDetector(state, history)
        self._machines = [
            SensorStateMachine(first_epoch, is_active) for is_active in self._is_active
        ]
        self._checkpoints = LeverArmCheckpoints(state)
        self._latches: dict[int, FailureLatch] = {}  # by segment
        self._slip_causes = [""] * count
        self._is_confirmed = np.zeros(count, bool)  # of `_machines`, as an array for kernels
        self._had_fault = np.zeros(count, bool)
        self._last_usable_s = np.full(count, np.inf)
        self._dimensions_updated_s = -np.inf
        self._is_reseed_pending = parameters.method == "baseline"
        height_m = parameters.height_m or STANDARD_HEIGHT_M
        self.dimensions = self._standard_dimensions = Dimensions.from_height(height_m, self._model)
        self.kinematics = KinematicsState(parameters, self.dimensions, is_live=True)
        self._apply_mountings()

    @property
    def are_all_confirmed(self) -> bool:
        return bool(self._is_confirmed[self._is_active].all())

    @property
    def epochs(self) -> Ints:
        return np.array([machine.state.epoch for machine in self._machines], np.int64)

    @property
    def is_frozen(self) -> bool:
        return all(machine.is_frozen for machine in self._machines)

    def run_tick(self, start: int) -> int:
        """Examine the history from `start` on. Returns an earlier index if frames were replayed."""
        history, divergence = self._history, self._divergence_detector
        self._handle_faults()
        self._handle_absences()
        self.kinematics.detect_standing(history.frames[start : history.count])
        self._log_suspicions(start)
        self._handle_probations()
        if failures := self.integrity_monitor.get_failures():
            self._handle_failures(failures)
        if alarms := self._slip_detector.detect_slips(history.frames, start, history.count):
            self._handle_failures([IntegrityFailure(imu, SLIP, *rest) for imu, *rest in alarms])
        if self._slip_detector.is_walking:
            joints = divergence.check_joint_limits(self._is_confirmed) + divergence.check_headings()
            self._handle_divergence(joints)
        if (replay_start := self._initializer.run_tick()) is not None:
            self._slip_detector.detect_slips(history.frames, replay_start, history.count)
            self.integrity_monitor.tolerate_discontinuity()
            start = min(start, replay_start)
        if self._parameters.method == "fused":
            self._run_planar_calibrator()
        if abs(history.now_s - self._dimensions_updated_s) >= _DIMENSIONS_PERIOD_S:
            self._checkpoints.save_lever_arms(self.epochs, self._initializer.is_lever_arm_fitted)
            self._update_dimensions()
        return start

    def update_mountings(self, mountings: Mountings) -> None:
        was_confirmed, mountings = self.are_all_confirmed, self._upright.level_mountings(mountings)
        for segment, machine in enumerate(self._machines):
            estimate = mountings.wxyz[segment], mountings.covariance_rad2[segment]
            is_current = mountings.epoch[segment] == machine.state.epoch
            if self._is_active[segment] and is_current and is_valid_mounting(*estimate):
                self._handle_estimate(segment, *estimate)
        if not was_confirmed:
            self._update_dimensions()
        self._apply_mountings()
        if not was_confirmed:  # before any angle is given
            self._handle_divergence(
                self._divergence_detector.check_joint_limits(self._is_confirmed, True)
            )
        if self._is_reseed_pending and self.are_all_confirmed:
            wxyz, self._is_reseed_pending = self._state.imus["mounting_wxyz"], False
            lever_arms_m = compute_standard_lever_arms(wxyz, self._standard_dimensions)
            self._state.add_lever_arm_prior(lever_arms_m)

    def set_upright(self) -> None:
        states = [machine.state for machine in self._machines]
        self.update_mountings(self._upright.capture_pose(self._history, states, self.is_frozen))
        if (mountings := self._planar.estimate_mountings(states)) is not None:
            self.update_mountings(mountings)

    def set_frozen(self, is_frozen: bool) -> None:
        for machine, wxyz in zip(self._machines, self.kinematics.get_mountings(), strict=True):
            if is_frozen:
                machine.freeze_mounting(wxyz)
            else:
                machine.release_mounting()
        self._apply_mountings()

    def reset_sensors(self, segments: Sequence[int]) -> None:
        if len(segments) == self._model.segment_count:
            self.kinematics.standing_zero.reset_pose()
        for segment in segments:
            self._initializer.restart_sensor(segment)
            self._latches.pop(segment, None)
            self._end_epoch(segment, Event.RESET)
        self._apply_mountings()

    def restart_slipped_sensors(self, segments: Sequence[int], onset_s: float, cause: str) -> None:
        """End the epochs of sensors that evidence from outside the IMUs shows to have slipped."""
        for segment in segments:
            self._initializer.restart_sensor(segment)
            self._end_epoch(segment, Event.SLIP, onset_s - _ONSET_MARGIN_S)
            self._report_slip(segment, cause)
        self._apply_mountings()

    def load_calibration(self, calibration: Calibration) -> None:
        """The gyroscope biases are ignored: they change at each power-up."""
        calibration = calibration.convert_model(self._model)
        for segment, machine in enumerate(self._machines):
            stored = calibration.get_mounting(segment)
            if self._is_active[segment] and is_valid_mounting(*stored):
                if self._history.count:
                    self._end_epoch(segment, Event.RESET)
                is_fixed = calibration.is_fixed[segment]
                machine.handle_event(Event.LOAD_FIXED if is_fixed else Event.LOAD, *stored)
                self._assume_bone_length(segment)
                self._restore_lever_arms(segment, calibration)
        # A file without lengths has the standard ones, which must not replace `height_m`.
        standard_m = Dimensions.from_height(model=self._model).bones_m
        if not np.allclose(calibration.dimensions.bones_m, standard_m):
            self.dimensions = calibration.dimensions
        self.kinematics.set_body(self.dimensions, self._state.lever_arms_m)
        self.kinematics.standing_zero.set_offsets(calibration.standing_offset_wxyz)
        self._apply_mountings()

    def get_calibration(self) -> Calibration:
        state, has_mounting = self._state, self._state.imus["has_mounting"]
        has_arm = self._initializer.is_lever_arm_fitted | has_mounting[self._model.joint_segments]
        has_arm &= state.is_joint_active[:, None]
        has_bias = (state.imus["initialization_count"] > 0) | has_mounting
        named_machines = zip(self._model.segment_names, self._machines, strict=True)
        return Calibration(
            np.array([machine.state.wxyz for machine in self._machines]),
            np.array([machine.state.covariance_rad2 for machine in self._machines]),
            np.where(has_arm[..., None], state.lever_arms_m, np.nan),
            np.where(has_arm[..., None, None], state.get_lever_arm_marginals(), np.nan),
            np.where(has_bias[:, None], state.imus["gyroscope_bias"], np.nan),
            self.dimensions,
            frozenset(name for name, machine in named_machines if machine.state.is_fixed),
            self.kinematics.standing_zero.wxyz,
        )

    def get_statuses(self, input_causes: Sequence[str]) -> tuple[SegmentStatus, ...]:
        """`input_causes` says per segment why its samples are not GOOD."""
        states = self.kinematics.get_segment_states(self._history.frames, self._history.count - 1)
        return tuple(
            self._get_status(segment, SegmentState(state), cause)
            for segment, (state, cause) in enumerate(zip(states, input_causes, strict=True))
        )

    def describe_epoch_end(self, segment: int, suspect_since_s: float) -> EpochEnd:
        phase, now_s = self._machines[segment].state.phase, self._history.now_s
        suspect_since_s = min(suspect_since_s, self.integrity_monitor.get_suspect_since_s(segment))
        return EpochEnd(segment, suspect_since_s, now_s, self.get_calibration(), phase)

    def _get_status(self, segment: int, state: SegmentState, cause: str) -> SegmentStatus:
        machine, name = self._machines[segment], self._model.segment_names[segment]
        if not self._is_active[segment]:
            is_isolated = name in self._parameters.segments
            cause = "no neighbouring segment has a sensor." if is_isolated else ""
            return SegmentStatus(name, SegmentState.ABSENT, np.nan, cause, machine.state.epoch)
        if state == SegmentState.SLIPPING or machine.state.phase == Phase.LATCHED:
            cause = self._slip_causes[segment] if not machine.state.is_in_use else ""
        if state == SegmentState.CALIBRATING and self.kinematics.lacks_standing_pose[segment]:
            cause = cause or f"{NO_STANDING}. Stand still for a second."
        if state in (SegmentState.WAITING, SegmentState.CALIBRATING):
            cause = cause or self._planar.describe_missing_pitch(segment, machine.state)
        cause = cause or _DEFAULT_CAUSES.get(state, "")
        if machine.is_frozen and machine.state.is_empty:
            cause += " The calibration is frozen: release it."
        return SegmentStatus(name, state, machine.state.uncertainty_rad, cause, machine.state.epoch)

    def _run_planar_calibrator(self) -> None:
        states = [machine.state for machine in self._machines]
        if segments := self._planar.find_invalid_estimates(states):
            self.reset_sensors(segments)
        states, revision = [machine.state for machine in self._machines], self._state.revision
        mountings = self._planar.run_tick(states)
        if self._state.revision != revision:  # it has started joints
            self.integrity_monitor.tolerate_discontinuity()
        if mountings is not None:
            self.update_mountings(mountings)

    def _handle_estimate(self, segment: int, wxyz: Floats, covariance_rad2: Floats) -> None:
        machine = self._machines[segment]
        event = machine.classify_estimate(wxyz, covariance_rad2, self._history.now_s)
        if event == Event.CONTRADICTING_ESTIMATE:
            angle_deg = np.degrees(compute_angle_between(wxyz, machine.state.wxyz))
            self._slip_detector.reset_sensor(segment)
            kind = "fixed" if machine.state.is_fixed else "stored"
            self._report_slip(
                segment,
                f"the {kind} mounting is {angle_deg:.0f}° from what the motion shows, and is no "
                "longer used.",
            )
        if event is not None:
            machine.handle_event(event, wxyz, covariance_rad2)

    def _handle_faults(self) -> None:
        had_fault = self._state.imus["had_fault"]
        if had_fault.any() or self._had_fault.any():
            for segment in np.flatnonzero(had_fault & ~self._had_fault).tolist():
                self._end_epoch(segment, Event.SIGNAL_FAULT)
                self._state.reset_biases(segment)
            self._had_fault[:] = had_fault
            self._state.clear_fault_flags()
            self._apply_mountings()

    def _handle_absences(self) -> None:
        now_s, is_usable = self._history.now_s, self._state.imus["usable_since_s"] < np.inf
        was_absent = now_s - self._last_usable_s > LONG_ABSENCE_S
        was_absent |= self._history.has_time_jumped_back & self._is_active
        self._last_usable_s[is_usable] = now_s
        if was_absent.any():
            self._last_usable_s[was_absent & ~is_usable] = np.inf
            previous = self.get_calibration()
            for segment in np.flatnonzero(was_absent).tolist():
                self._end_epoch(segment, Event.LONG_ABSENCE)
                if self._machines[segment].state.is_in_use:
                    self._restore_lever_arms(segment, previous)
            self._apply_mountings()

    def _handle_failures(self, failures: Sequence[IntegrityFailure]) -> None:
        for segment, fault, angle_rad, estimated_onset_s in failures:
            onset_s = min(estimated_onset_s, self.integrity_monitor.get_absence_start_s(segment))
            self._checkpoints.restore_lever_arms(self.epochs, onset_s - _ONSET_MARGIN_S)
            latch = self._latches.setdefault(segment, FailureLatch())
            latch.add_failure(fault, angle_rad, self._history.now_s)
            self._initializer.restart_sensor(segment, latch.retry_delay_s)
            event = Event.REPEATED_FAILURE if latch.is_latched else Event.SLIP
            self._end_epoch(segment, event, onset_s - _ONSET_MARGIN_S)
            self._report_slip(segment, latch.cause, latch.first_failure_s)
        self._apply_mountings()

    def _handle_probations(self) -> None:
        now_s = self._history.now_s
        for segment, latch in list(self._latches.items()):
            if self.integrity_monitor.get_suspect_since_s(segment) < np.inf:
                latch.last_suspect_s = now_s
            elif self._machines[segment].state.phase == Phase.LATCHED:
                self._machines[segment].handle_event(Event.PROBATION_PASSED)
                self._apply_mountings()
            elif latch.has_expired(now_s):
                del self._latches[segment]

    def _log_suspicions(self, start: int) -> None:
        if self._event_log is not None:
            frames = self._history.frames[start : self._history.count]
            if (is_suspect := find_suspects(frames)).any():
                for segment in np.flatnonzero(is_suspect.any(axis=0)).tolist():
                    time_s = frames["time_s"][is_suspect[:, segment]]
                    since_s = time_s[0] - TICK_PERIOD_S
                    first_s = min(time_s[0], self.integrity_monitor.get_absence_start_s(segment))
                    self._event_log.add_suspicion(segment, first_s, time_s[-1], since_s)

    def _handle_divergence(self, joints: list[int]) -> None:
        """Either the heading or a mounting is wrong, and each has corrupted the other."""
        if not joints:
            return
        onset_s = self._history.now_s - MAX_DETECTION_DELAY_S
        self._initializer.restart_joints(joints, onset_s)
        names = " and ".join(self._model.joint_names[joint] for joint in sorted(set(joints)))
        for segment in np.unique(self._model.joint_segments[joints]).tolist():
            self._end_epoch(segment, Event.SLIP, onset_s, has_diverged=True)
            self._report_slip(segment, f"the filter diverged at {names} and restarts.")
        self._apply_mountings()

    def _report_slip(self, segment: int, cause: str, time_s: float | None = None) -> None:
        """The cause replaces an earlier one of the same `time_s`, which by default is now."""
        self._slip_causes[segment] = cause
        if self._event_log:
            name = self._model.segment_names[segment]
            self._event_log.set_note(name, self._history.now_s if time_s is None else time_s, cause)

    def _end_epoch(
        self,
        segment: int,
        event: Event,
        suspect_since_s: float = np.inf,
        has_diverged: bool = False,
    ) -> None:
        if self._event_log:
            end = self.describe_epoch_end(segment, suspect_since_s)
            self._event_log.epoch_ends.append(replace(end, has_diverged=has_diverged))
        self._machines[segment].begin_epoch()
        self._machines[segment].handle_event(event)
        self._slip_detector.reset_sensor(segment)
        self.integrity_monitor.reset_sensor(segment, segment in self._latches)
        self._initializer.reset_lever_arms(segment)

    def _assume_bone_length(self, segment: int) -> None:
        """Set a bone's two lever arms along it, so that its slip shows before any motion."""
        arms, model = self._model.get_lever_arms(segment), self._model
        is_bone = model.is_leg_segment[segment] and len(arms) == 2
        if is_bone and self._state.is_joint_active[model.get_joints(segment)].all():
            wxyz = np.tile(self._machines[segment].state.wxyz, (model.segment_count, 1))
            standard_m = compute_standard_lever_arms(wxyz, self._standard_dimensions)
            for arm in arms:
                covariance_m2 = _STANDARD_LEVER_ARM_STD_M**2 * np.eye(3)
                self._state.set_lever_arm(arm, standard_m[arm], covariance_m2)

    def _restore_lever_arms(self, segment: int, calibration: Calibration) -> None:
        for arm in self._model.get_lever_arms(segment):
            if np.isfinite(position_m := calibration.joint_position_m[arm]).all():
                self._state.set_lever_arm(arm, position_m, _STORED_LEVER_ARM_STD_M**2 * np.eye(3))

    def _apply_mountings(self) -> None:
        """Pass the state machines' mountings to the kinematics and to the filter."""
        states = [machine.state for machine in self._machines]
        self._is_confirmed[:] = [state.is_confirmed for state in states]
        apply_mounting_states(self.kinematics, states)
        self._state.set_mountings(stack_mountings_in_use(states), self.dimensions)
        self._state.set_rigid_segments([state.is_fixed for state in states])

    def _update_dimensions(self) -> None:
        """Measure the bones, and fix the lever arms once all have converged (the hand-over)."""
        state, self._dimensions_updated_s = self._state, self._history.now_s
        if state.are_lever_arms_fixed:
            return
        radii_m = state.compute_convergence_radii_m()
        is_known = self._initializer.is_lever_arm_fitted & (radii_m < 2 * INITIAL_STD.lever_arm_m)
        if not self.is_frozen:
            self.dimensions = self.dimensions.replace_measured_bones(state.lever_arms_m, is_known)
        self.kinematics.set_body(self.dimensions, state.lever_arms_m)
        has_converged = (radii_m[state.is_joint_active] < self._parameters.converged_radius_m).all()
        if has_converged and state.imus["has_mounting"][self._is_active].all():
            wxyz = stack_mountings_in_use([machine.state for machine in self._machines])
            state.set_mountings(wxyz, self.dimensions)
            state.fix_lever_arms()
