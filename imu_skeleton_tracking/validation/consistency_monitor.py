"""Causal fault detection and isolation by kinematic consistency. It sets each input's health."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, Condition
from imu_skeleton_tracking.validation import consistency_messages, messages
from imu_skeleton_tracking.validation.consistency_notes import (
    ConsistencyNotes,
    NoteKind,
    is_mirror_image,
)
from imu_skeleton_tracking.validation.declared_placement import is_motion_symmetric
from imu_skeleton_tracking.validation.diagnosis import Diagnosis
from imu_skeleton_tracking.validation.fault_isolation import FAULT_ISOLATION, isolate_faults
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion
from imu_skeleton_tracking.validation.motion_windows import (
    MOTION_WINDOWS,
    MotionWindow,
    find_motion_window,
)
from imu_skeleton_tracking.validation.placement_checks import Misplacement
from imu_skeleton_tracking.validation.residual_check import Alarm, ResidualCheck, screen_long_window
from imu_skeleton_tracking.validation.side_detection import (
    SideDecision,
    are_sides_observable,
    detect_sides,
)
from imu_skeleton_tracking.validation.signal_error_detection import ErrorPrior
from imu_skeleton_tracking.validation.signal_errors import NO_ERROR
from imu_skeleton_tracking.validation.signal_monitor import SignalMonitor
from imu_skeleton_tracking.validation.task import Task


class ConsistencyOptions(NamedTuple):
    slice_interval_s: float = 0.005  # between the time slices of a diagnosis
    fast_interval_s: float = 0.2  # between diagnoses while an input is unconfirmed
    fast_attempt_count: int = 12  # after it, that interval increases linearly
    assumed_interval_s: float = 0.6  # between tests of sides that are only declared
    slow_interval_s: float = 2.5  # between residual checks, and their window's duration
    confirmation_interval_s: float = 1.0  # before a suspected fault is diagnosed again
    retry_interval_s: float = 5.0  # before a faulty input is diagnosed again
    max_backoff_count: int = 6  # slow intervals without a diagnosis, after false alarms
    confirmation_count: int = 1  # earlier consecutive diagnoses that a fault needs
    # An impact can shake a healthy sensor, so an inconsistency must persist longer.
    inconsistency_confirmation_count: int = 3
    lag_tolerance_s: float = 0.02
    # Correcting a lead adds no latency, but a long lead may be a lag minus one stride.
    max_lead_s: float = 0.3


CONSISTENCY = ConsistencyOptions()


class CorrectionPolicy(NamedTuple):
    """Which faults are corrected. The others are withheld."""

    max_lag_s: float
    allows_permutation: bool = False
    min_lag_s: float = 0.04  # healthy sensors have apparent lags of up to 25 ms


class ConsistencyMonitor:
    """Schedules the checks, and debounces their results: a fault needs consecutive diagnoses."""

    def __init__(
        self,
        sensor_set: ModelParameters,
        signal_monitor: SignalMonitor,
        policy: CorrectionPolicy,
        names: Sequence[str],
        is_assigned: bool,
    ) -> None:
        model, count = sensor_set.model, sensor_set.model.segment_count
        self._sensor_set = sensor_set
        self._is_configured, self._is_active = sensor_set.is_configured, sensor_set.is_active
        # Without a joint, only feet can be tested: they rest in stance.
        is_foot = np.isin(np.arange(count), model.feet)
        self._is_diagnosed = self._is_active if self._is_active.any() else is_foot
        has_assumed_sides = sensor_set.is_active[
            model.is_leg_segment
        ].any() and not are_sides_observable(sensor_set)
        has_both_legs = len(set(model.segment_sides[self._is_active & model.is_leg_segment])) > 1
        # Without the pelvis, the motion can confirm declared sides, but is too weak to give them.
        self._can_assign = not has_both_legs or (
            self._is_active[model.pelvis] and not has_assumed_sides
        )
        self._side_notes: tuple[str, ...] = (consistency_messages.UNVERIFIABLE_SIDES,) * bool(
            has_assumed_sides
        )
        if not (is_assigned or self._can_assign):
            self._side_notes = (consistency_messages.UNASSIGNABLE_SIDES,)
        self._model, self._policy = model, policy
        self._signal_monitor, self._sensors = signal_monitor, signal_monitor.sensors
        self._is_declared = is_assigned
        self.is_assigned = is_assigned  # whether it is known which input is on which segment
        self.mapping = InputMapping.create_identity(count)  # the corrections in effect
        self.estimated_lag_s = np.zeros(count)
        self.notes = ConsistencyNotes(model, names)
        self._signal_errors = np.full(count, NO_ERROR)  # suspected, or latched if it is FAULTY
        self._is_misplaced = np.zeros(count, bool)  # latched, like a signal error
        self._has_passed = np.zeros(count, bool)  # the signal error test, in a long window
        self._is_assumed = np.zeros(
            count, bool
        )  # GOOD on the declared sides, until steps test them
        self._can_assume_sides = True  # until the motion disputes them
        self._residual_check = ResidualCheck(model.joint_count)
        self._task: Task[float] | None = None
        self._suspect_counts = np.zeros(count, int)  # consecutive diagnoses of an unconfirmed fault
        self._is_doubtful = np.zeros(count, bool)  # whether one of them needs more confirmations
        self._previous_lag_s = np.zeros(count)
        self._window_start_s = -np.inf  # earlier motion is ignored
        self._next_retry_s = self._backoff_end_s = self._next_slow_check_s = 0.0
        self._attempt_count = self._false_alarm_count = 0

    @property
    def general_notes(self) -> tuple[str, ...]:
        """The notes that are not on one input."""
        assumed_notes = (consistency_messages.ASSUMED_SIDES,) * bool(self._is_assumed.any())
        side_notes = self._side_notes or assumed_notes
        return (*filter(None, [self.notes.common_fault]), *side_notes)

    def run_checks(self, now_s: float) -> float:
        """Run what is due at the signal monitor's time `now_s`. Return the next call's delay."""
        self._task = self._task or self._check_motion(now_s)
        try:
            next(self._task)
            return CONSISTENCY.slice_interval_s
        except StopIteration as stop:
            self._task = None
            max_delay_s = CONSISTENCY.assumed_interval_s if self._is_assumed.any() else np.inf
            return float(min(stop.value, max_delay_s))

    def _check_motion(self, now_s: float) -> Task[float]:
        options, health = CONSISTENCY, self._sensors["health"]
        slow_s, is_good = options.slow_interval_s, health == Condition.GOOD
        is_pending = self._has_healthy_input(health == Condition.UNCONFIRMED) or self._has_suspect()
        needs_diagnosis = is_pending or (
            now_s >= self._next_retry_s and self._has_healthy_input(health == Condition.FAULTY)
        )
        longest_s = min(now_s - self._window_start_s, MOTION_WINDOWS.max_duration_s)
        if not needs_diagnosis and self._is_assumed.any():
            yield from self._test_assumed_sides(min(longest_s, slow_s))
            if now_s < self._next_slow_check_s:
                return options.assumed_interval_s
            self._next_slow_check_s = now_s + slow_s
        if not needs_diagnosis and self._has_healthy_input(is_good & ~self._has_passed):
            window = find_motion_window(self._signal_monitor, longest_s)
            if window and np.ptp(window.frames.time_s) >= FAULT_ISOLATION.long_window_s:
                if (yield from screen_long_window(self._map_good_inputs(window))):
                    return (yield from self._diagnose_window(window, tests_signals=True))
                self._has_passed |= is_good
                return slow_s
        window = find_motion_window(self._signal_monitor, longest_s if needs_diagnosis else slow_s)
        if window is None or not (self.is_assigned or window.is_usable[self._is_configured].all()):
            self._attempt_count = 0
            return options.fast_interval_s if is_pending else slow_s / 2
        if needs_diagnosis:
            return (yield from self._diagnose_window(window, tests_signals=True))
        motion = self._map_good_inputs(window)
        alarm = yield from self._residual_check.detect_fault(motion)
        if alarm == Alarm.NONE:
            self._false_alarm_count = 0
        if alarm == Alarm.NONE or (now_s < self._backoff_end_s and alarm != Alarm.SIGNAL_ERROR):
            return slow_s
        self._window_start_s = now_s - slow_s
        tests_signals = alarm == Alarm.SIGNAL_ERROR or len(motion.find_failed_joints()) > 0
        return (yield from self._diagnose_window(window, tests_signals))

    def _test_assumed_sides(self, duration_s: float) -> Task[None]:
        """Confirm or withdraw the declared sides as soon as the motion shows them."""
        if (window := find_motion_window(self._signal_monitor, duration_s)) is None:
            return
        motion = self._map_good_inputs(window)
        if is_motion_symmetric(motion):
            return
        yield
        decision = detect_sides(self._sensor_set, motion, is_long_window=False)
        is_disputed = decision in (SideDecision.SWAPPED, SideDecision.DISPUTED)
        if is_disputed or len(motion.find_failed_joints()):
            self._sensors["health"][self._is_assumed] = Condition.UNCONFIRMED
            self._is_assumed[:], self._can_assume_sides = False, False
        elif decision == SideDecision.CONFIRMED:
            self._has_passed &= ~self._is_assumed
            yield from self._diagnose_window(window, tests_signals=True)

    def _map_good_inputs(self, window: MotionWindow) -> MappedMotion:
        is_good = window.is_usable & (self._sensors["health"] == Condition.GOOD)
        return MappedMotion(self._model, [window.frames], self.mapping, is_good)

    def _has_suspect(self) -> bool:
        """Test for a fault that awaits confirmation, or a suspected error of a GOOD input."""
        has_error = (self._signal_errors != NO_ERROR) & (self._sensors["health"] == Condition.GOOD)
        return bool(self._suspect_counts.any()) or self._has_healthy_input(has_error)

    def _has_healthy_input(self, is_selected: Flags) -> bool:
        """Test whether a selected input passes the signal checks, and can be diagnosed."""
        is_match = (self._sensors["healthy_s"] > 0) & is_selected
        return bool(is_match[self.mapping.source[self._is_diagnosed]].any())

    def _diagnose_window(self, window: MotionWindow, tests_signals: bool) -> Task[float]:
        """Apply a diagnosis, and return the delay until the next check."""
        options, health = CONSISTENCY, self._sensors["health"]
        start_s = self._signal_monitor.elapsed_s
        self._has_passed &= health == Condition.GOOD
        prior = ErrorPrior(self._signal_errors, health == Condition.FAULTY, self._has_passed)
        yield
        diagnosis = yield from isolate_faults(
            self._sensor_set,
            [window.frames],
            InputMapping.from_source(self.mapping.source),
            window.is_usable,
            self._policy.min_lag_s,
            prior if tests_signals or (health == Condition.FAULTY).any() else None,
        )
        now_s = self._signal_monitor.elapsed_s
        self._next_retry_s = now_s + options.retry_interval_s
        self.apply_diagnosis(diagnosis)
        if self._suspect_counts.any():
            self._window_start_s += 0.8 * options.confirmation_interval_s
        if self._has_suspect():
            return max(options.confirmation_interval_s - (now_s - start_s), options.fast_interval_s)
        if self._has_healthy_input(health == Condition.UNCONFIRMED):
            self._attempt_count += 1
            factor = max(self._attempt_count - options.fast_attempt_count, 1)
            return min(options.fast_interval_s * factor, options.slow_interval_s)
        # Some gaits always fail the residual check, so false alarms cause a linear backoff.
        backoff_count = min(self._false_alarm_count, options.max_backoff_count)
        self._backoff_end_s = now_s + options.slow_interval_s * backoff_count
        self._false_alarm_count += 1
        return options.slow_interval_s

    def apply_diagnosis(self, diagnosis: Diagnosis, is_final: bool = False) -> None:
        """Correct, confirm or withhold each input. A final diagnosis needs no confirmation."""
        options, estimate, is_certain = CONSISTENCY, diagnosis.mapping, diagnosis.is_certain
        pelvis_input = estimate.source[self._model.pelvis]
        self._latch_signal_errors(diagnosis)
        if not self.is_assigned:
            can_assign = self._can_assign and not diagnosis.has_assumed_sides
            if not (can_assign and diagnosis.is_complete(self._sensor_set)):
                has_own_fault = diagnosis.is_duplicate | diagnosis.has_signal_fault
                self._withhold_inputs(diagnosis, has_own_fault)
                return
            self._assign_inputs(estimate)
        tolerance_s = 0.0 if is_final else options.lag_tolerance_s
        is_moved = is_certain & (estimate.segments != self.mapping.segments)
        is_shifted = is_certain & (np.abs(estimate.lag_s - self.mapping.lag_s) > tolerance_s)
        has_fault = diagnosis.is_uncorrectable | is_moved | is_shifted
        is_doubtful = diagnosis.is_inconsistent | (diagnosis.misplacements != Misplacement.NONE)
        is_confirmed = self._debounce_faults(has_fault, is_doubtful, is_final)
        is_lag_stable = (
            is_final or np.abs(estimate.lag_s - self._previous_lag_s).max() <= tolerance_s
        )
        self._previous_lag_s = estimate.lag_s
        is_lag_known = is_confirmed | (is_certain & ~has_fault)
        self.estimated_lag_s = np.where(is_lag_known, estimate.lag_s, self.estimated_lag_s)

        is_valid = ~diagnosis.is_uncorrectable
        if is_moved.any():
            # Without the pelvis, the sides are too uncertain to overrule the declared ones.
            is_reliable = (
                self._can_assign
                and is_certain[pelvis_input]
                and not diagnosis.has_signal_fault.any()
            )
            if self._is_declared and is_mirror_image(self._model, estimate, self.mapping):
                is_reliable = False
            if self._policy.allows_permutation and is_reliable and is_confirmed[is_moved].all():
                self._permute_inputs(estimate, is_moved, is_final)
            else:
                is_valid &= ~is_moved
        max_lag_s = self._policy.max_lag_s
        max_lead_s = max(max_lag_s, options.max_lead_s)
        is_in_range = (estimate.lag_s <= max_lag_s) & (estimate.lag_s >= -max_lead_s)
        is_delayed = is_shifted & is_confirmed & is_valid & is_lag_stable & is_in_range
        if is_delayed.any():
            self._delay_inputs(estimate, is_delayed, is_final)
        is_valid &= is_delayed | ~is_shifted
        if diagnosis.is_long_window and diagnosis.has_steps:
            self._is_misplaced &= ~is_certain
        self._is_misplaced |= is_confirmed & (diagnosis.misplacements != Misplacement.NONE)
        is_certain = is_certain & ~self._is_misplaced
        is_good, health = (
            is_certain & is_valid & (is_confirmed | ~has_fault),
            self._sensors["health"],
        )
        if diagnosis.has_assumed_sides:
            # Such motion clears neither a fault nor a dispute.
            is_good &= (health == Condition.UNCONFIRMED) & self._can_assume_sides
            self._is_assumed |= is_good
        else:
            self._is_assumed &= ~is_good
        health[is_good] = Condition.GOOD
        self._withhold_inputs(diagnosis, is_confirmed & ~is_valid)

    def _latch_signal_errors(self, diagnosis: Diagnosis) -> None:
        """Keep each input's signal error until a diagnosis has tested that input again."""
        is_tested = diagnosis.is_certain | (diagnosis.signal_errors != NO_ERROR)
        self._signal_errors = np.where(is_tested, diagnosis.signal_errors, self._signal_errors)
        self._has_passed |= diagnosis.is_long_window & ~diagnosis.is_excluded

    def _debounce_faults(self, has_fault: Flags, is_doubtful: Flags, is_final: bool) -> Flags:
        """Count the consecutive diagnoses of each fault, and return the confirmed faults."""
        health = self._sensors["health"]
        self._is_doubtful = is_doubtful | (self._is_doubtful & (self._suspect_counts > 0))
        required_counts = np.where(
            self._is_doubtful & (health == Condition.GOOD),
            CONSISTENCY.inconsistency_confirmation_count,
            CONSISTENCY.confirmation_count,
        )
        is_confirmed = has_fault & (
            (self._suspect_counts >= required_counts) | (health == Condition.FAULTY) | is_final
        )
        self._suspect_counts = (self._suspect_counts + 1) * (has_fault & ~is_confirmed)
        return np.asarray(is_confirmed)

    def reset_inputs(self, inputs: int | slice) -> None:
        """Require a new confirmation of these inputs, from later motion."""
        self._sensors["health"][inputs] = Condition.UNCONFIRMED
        self._sensors["healthy_s"][inputs] = 0.0
        self._suspect_counts[inputs], self._signal_errors[inputs] = 0, NO_ERROR
        self._is_misplaced[inputs] = self._is_assumed[inputs] = False
        self._task, self._attempt_count, self._can_assume_sides = None, 0, True

    def _assign_inputs(self, estimate: InputMapping) -> None:
        self.mapping, self.is_assigned = InputMapping.from_source(estimate.source), True
        for index in np.flatnonzero(self._is_configured).tolist():
            segment = estimate.segments[index]
            text = f"is on {self._model.segment_names[segment]}, by its motion."
            self.notes.add_note(index, NoteKind.PLACEMENT, text)

    def _permute_inputs(self, estimate: InputMapping, is_moved: Flags, is_final: bool) -> None:
        self.mapping = replace(self.mapping, source=estimate.source)
        for index in np.flatnonzero(is_moved).tolist():
            segment_name = self._model.segment_names[estimate.segments[index]]
            text = messages.describe_swap(segment_name, is_corrected=True)
            self.notes.add_note(index, NoteKind.PLACEMENT, text)
        if not is_final:
            self._blank_inputs(is_moved, 0.0)

    def _delay_inputs(self, estimate: InputMapping, is_delayed: Flags, is_final: bool) -> None:
        lag_s = np.where(is_delayed, estimate.lag_s, self.mapping.lag_s)
        if not is_final:
            self._blank_inputs(is_delayed, np.ptp([0.0, *lag_s, *self.mapping.lag_s]))
        self.mapping = replace(self.mapping, lag_s=lag_s)
        for index in np.flatnonzero(is_delayed & (lag_s != 0)).tolist():
            text = messages.describe_lag(lag_s[index], is_corrected=True)
            self.notes.add_note(index, NoteKind.CORRECTED_LAG, text)

    def _blank_inputs(self, is_blanked: Flags, delay_s: float) -> None:
        """Mark remapped inputs FAULTY briefly, so that the tracker discards their state."""
        self._sensors["blanking_s"][is_blanked] = delay_s + LOST_AFTER_S

    def _withhold_inputs(self, diagnosis: Diagnosis, is_withheld: Flags) -> None:
        self._sensors["health"][is_withheld] = Condition.FAULTY
        self._is_assumed &= ~is_withheld
        for index in np.flatnonzero(is_withheld).tolist():
            self.notes.add_fault(index, diagnosis, self.mapping)
