"""Fault isolation from motion: wrong placement, lags, signal errors and duplicate signals.

A greedy search applies the best change of the input mapping until all joints fit. A sensor with a
signal error, or that fits under no mapping, is excluded, and the search starts again. It takes
several milliseconds, so it is a `Task`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.validation.assignment import estimate_assignment
from imu_skeleton_tracking.validation.declared_placement import (
    is_chain_anatomical,
    is_motion_symmetric,
)
from imu_skeleton_tracking.validation.diagnosis import Diagnosis
from imu_skeleton_tracking.validation.duplicate_detection import find_duplicates
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.lag_estimation import estimate_lags
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion
from imu_skeleton_tracking.validation.motion_windows import has_steps
from imu_skeleton_tracking.validation.placement_checks import find_misplacements
from imu_skeleton_tracking.validation.side_detection import SideDecision, detect_sides
from imu_skeleton_tracking.validation.signal_error_detection import (
    ErrorFinding,
    ErrorPrior,
    detect_signal_error,
)
from imu_skeleton_tracking.validation.signal_error_gains import compute_error_gains
from imu_skeleton_tracking.validation.signal_errors import ERROR_KINDS, SignalErrorKind
from imu_skeleton_tracking.validation.task import Task


class FaultIsolationOptions(NamedTuple):
    long_window_s: float = 4.5  # from this total duration on, weaker evidence decides
    max_exclusion_count: int = 4
    max_iteration_count: int = 5
    decisive_gain: float = 3.0  # of a permutation, above which lags and errors are not searched
    min_overlap_s: float = 1.0  # of a window, after lag compensation
    min_pelvis_mirror_gain: float = 0.15  # if the alternative is that the legs are swapped


FAULT_ISOLATION = FaultIsolationOptions()
_INCONCLUSIVE = (SideDecision.UNDECIDED, SideDecision.DISPUTED)


@dataclass(frozen=True)
class _Problem:
    sensor_set: ModelParameters
    windows: Sequence[Frames]
    min_lag_s: float
    prior: ErrorPrior | None
    is_long: bool
    has_steps: bool  # motion without steps can confirm a mapping, but cannot refute it

    def map_motion(self, mapping: InputMapping, is_usable: Flags) -> MappedMotion:
        return MappedMotion(self.sensor_set.model, self.windows, mapping, is_usable)

    def detect_sides(self, motion: MappedMotion) -> SideDecision:
        return detect_sides(self.sensor_set, motion, self.is_long)

    def detect_error(self, motion: MappedMotion) -> Task[ErrorFinding | None]:
        if self.prior is None:
            return None
        return (yield from detect_signal_error(motion, self.prior, self.is_long, self.has_steps))


def isolate_faults(
    sensor_set: ModelParameters,
    windows: Sequence[Frames],
    initial_mapping: InputMapping,
    is_usable: Flags,
    min_lag_s: float,
    prior: ErrorPrior | None,
) -> Task[Diagnosis]:
    """`windows` are in input order. Without a `prior`, signal errors are not tested."""
    duration_s = sum(window.time_s[-1] - window.time_s[0] for window in windows)
    diagnosis = replace(
        Diagnosis.create_undecided(initial_mapping),
        duplicate_index=find_duplicates(windows, is_usable),
        is_long_window=bool(duration_s >= FAULT_ISOLATION.long_window_s),
    )
    is_distinct = is_usable & ~diagnosis.is_duplicate
    is_stepping = 2 * sum(has_steps(sensor_set, w, is_distinct) for w in windows) > len(windows)
    diagnosis = replace(diagnosis, has_steps=is_stepping)
    problem = _Problem(sensor_set, windows, min_lag_s, prior, diagnosis.is_long_window, is_stepping)
    for _ in range(FAULT_ISOLATION.max_exclusion_count):
        was_excluded = diagnosis.is_excluded
        motion = problem.map_motion(initial_mapping, is_usable & ~was_excluded)
        diagnosis = yield from _diagnose_motion(problem, motion, diagnosis)
        if (diagnosis.is_excluded == was_excluded).all():
            break
        yield
    return diagnosis


def _diagnose_motion(
    problem: _Problem, initial: MappedMotion, diagnosis: Diagnosis
) -> Task[Diagnosis]:
    """Return `diagnosis` with the next excluded inputs, or else with its mapping, or unchanged."""
    if not len(initial.joints):
        is_stepping = problem.has_steps and not problem.sensor_set.is_active.any()
        return _add_misplacements(problem, initial, diagnosis) if is_stepping else diagnosis
    is_suspect = _find_inconsistent_inputs(initial)
    if not problem.has_steps:
        if _are_planted_feet(initial, is_suspect):
            is_usable = initial.is_present[initial.mapping.segments] & ~is_suspect
            initial = problem.map_motion(initial.mapping, is_usable)
        elif is_suspect.any():
            finding = (yield from problem.detect_error(initial)) if problem.is_long else None
            return _add_error(diagnosis, finding) if finding else diagnosis
        decision = problem.detect_sides(initial)
        if decision not in (SideDecision.CONFIRMED, SideDecision.ASSUMED):
            return diagnosis
        assignment, is_unambiguous = estimate_assignment(initial)
        if assignment.gain > 0 or not is_unambiguous[initial.is_present].all():
            yield
            if is_chain_anatomical(initial):
                return (yield from _confirm_declared_mapping(problem, initial, diagnosis))
        if assignment.gain > 0:
            return diagnosis
    elif (
        not (problem.is_long or is_suspect.any()) and problem.detect_sides(initial) in _INCONCLUSIVE
    ):
        return diagnosis  # the search is expensive, and could not decide yet
    yield
    motion, is_unambiguous, finding = yield from _search_mapping(problem, initial)
    if motion is not initial and not problem.has_steps:
        return diagnosis
    if finding:
        return _add_error(diagnosis, finding)
    if (is_unexplained := _find_inconsistent_inputs(motion)).any():
        is_inconsistent = is_suspect if is_suspect.any() else is_unexplained
        return replace(diagnosis, is_inconsistent=diagnosis.is_inconsistent | is_inconsistent)
    yield
    placed = _add_misplacements(problem, motion, diagnosis)
    if (placed.is_excluded != diagnosis.is_excluded).any():
        if motion is not initial and not is_suspect.any():
            # Two sensors on one segment fit in either order, so the declared one is kept.
            declared = _add_misplacements(problem, initial, diagnosis)
            placed = declared if (declared.is_excluded != diagnosis.is_excluded).any() else placed
        return placed if problem.has_steps else diagnosis
    yield
    mapping, decision = motion.mapping, problem.detect_sides(motion)
    is_certain = (is_unambiguous & motion.is_present)[mapping.segments]
    if decision == SideDecision.SWAPPED:
        is_as_declared = (mapping.source == initial.mapping.source).all()
        if is_as_declared and (finding := (yield from _detect_mirrored_pelvis(motion))):
            return _add_error(diagnosis, finding)
        mapping = replace(mapping, source=mapping.source[motion.model.mirror_segments])
    if decision == SideDecision.ASSUMED and (mapping.source != initial.mapping.source).any():
        return diagnosis  # the sides of a corrected mapping were never declared
    return replace(
        diagnosis,
        mapping=mapping,
        is_certain=is_certain & (decision not in _INCONCLUSIVE),
        has_assumed_sides=decision == SideDecision.ASSUMED,
    )


def _are_planted_feet(motion: MappedMotion, is_suspect: Flags) -> bool:
    """Test whether the suspects are feet in a chair rise, whose ankles barely accelerate."""
    model, segments = motion.model, motion.mapping.segments[is_suspect]
    are_feet = len(segments) > 0 and bool(np.isin(segments, model.feet).all())
    return are_feet and is_motion_symmetric(motion)


def _confirm_declared_mapping(
    problem: _Problem, motion: MappedMotion, diagnosis: Diagnosis
) -> Task[Diagnosis]:
    """For an anatomical chain that another assignment fits as well, such as with feet exchanged."""
    yield
    lags = yield from estimate_lags(motion, problem.min_lag_s)
    if lags.gain > 0 or find_misplacements(motion, problem.is_long).any():
        return diagnosis
    yield
    if finding := (yield from problem.detect_error(motion)):
        return _add_error(diagnosis, finding)
    is_certain = motion.is_present[motion.mapping.segments]
    return replace(diagnosis, is_certain=is_certain, has_assumed_sides=True)


def _add_error(diagnosis: Diagnosis, finding: ErrorFinding) -> Diagnosis:
    return replace(
        diagnosis,
        signal_errors=np.where(finding.is_affected, finding.error, diagnosis.signal_errors),
        has_signal_fault=diagnosis.has_signal_fault | (finding.is_affected & finding.is_fault),
    )


def _add_misplacements(problem: _Problem, motion: MappedMotion, diagnosis: Diagnosis) -> Diagnosis:
    misplacements = find_misplacements(motion, problem.is_long)[motion.mapping.segments]
    return replace(diagnosis, misplacements=np.maximum(diagnosis.misplacements, misplacements))


def _search_mapping(
    problem: _Problem, motion: MappedMotion
) -> Task[tuple[MappedMotion, Flags, ErrorFinding | None]]:
    """Return the motion under the best mapping, and its unambiguous segments or a signal error."""
    options, is_usable = FAULT_ISOLATION, motion.is_present[motion.mapping.segments]
    max_lag_range_s = min(np.ptp(w.time_s) for w in problem.windows) - options.min_overlap_s
    for _ in range(options.max_iteration_count):
        assignment, is_unambiguous = estimate_assignment(motion)
        yield
        candidates, finding = [assignment], None
        if assignment.gain < options.decisive_gain or len(
            problem.map_motion(assignment.mapping, is_usable).find_failed_joints()
        ):
            candidates.append((yield from estimate_lags(motion, problem.min_lag_s)))
            yield
            finding = yield from problem.detect_error(motion)
        best = max(candidates, key=lambda candidate: candidate.gain)
        if best.gain <= max(finding.gain if finding else 0.0, 0.0):
            return (
                motion,
                is_unambiguous & (assignment.mapping.source == motion.mapping.source),
                finding,
            )
        if np.ptp(best.mapping.lag_s) > max_lag_range_s:
            break
        motion = problem.map_motion(best.mapping, is_usable)
    return motion, np.zeros(len(is_usable), bool), None


def _detect_mirrored_pelvis(motion: MappedMotion) -> Task[ErrorFinding | None]:
    """A mirrored pelvis axis reverses the sway as swapped legs do, so less evidence suffices."""
    pelvis, errors = (
        motion.model.pelvis,
        np.flatnonzero(ERROR_KINDS == SignalErrorKind.MIRRORED_AXES),
    )
    is_pelvis = np.arange(motion.model.segment_count) == pelvis
    gains = (yield from compute_error_gains(motion, errors, is_pelvis))[pelvis]
    if gains.max() < FAULT_ISOLATION.min_pelvis_mirror_gain:
        return None
    return ErrorFinding(errors[gains.argmax()], is_pelvis[motion.mapping.segments], True, 0.0)


def _find_inconsistent_inputs(motion: MappedMotion) -> Flags:
    """Attribute failed joints to a sensor that two of them share, or else to the child."""
    model, failed = motion.model, motion.find_failed_joints()
    counts = np.bincount(model.joint_segments[failed].ravel(), minlength=model.segment_count)
    is_inconsistent = counts > 1
    is_inconsistent[model.children[failed[~is_inconsistent[model.parents[failed]]]]] = True
    return np.asarray(is_inconsistent[motion.mapping.segments])
