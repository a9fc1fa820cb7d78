"""Detection of systematic sensor errors, by a generalised likelihood ratio test with hysteresis.

Each hypothesis is tested on one sensor, and on all sensors alike, which often share a driver. A
moderate gain in a short window makes a sensor a *suspect*, which stays unconfirmed until a longer
window decides. A sensor with a known error keeps it until the motion fits better without it.
"""

from typing import NamedTuple, Self

import numpy as np

from imu_skeleton_tracking.model.kinds import SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion
from imu_skeleton_tracking.validation.signal_error_gains import (
    compute_error_gains,
)
from imu_skeleton_tracking.validation.signal_errors import (
    ERROR_KINDS,
    IS_EXCESS_SCALE,
    IS_PROBE,
    NO_ERROR,
    SignalErrorKind,
    invert_signal_errors,
)
from imu_skeleton_tracking.validation.task import Task


class SignalErrorOptions(NamedTuple):
    """Set above the gains of fault-free recordings, in windows of 2 s and 4.5 s."""

    min_gain: float = 0.6  # of a fault, in a long window of steps
    min_gyroscope_scale_gains: Floats = tabulate_by_kind({SegmentKind.THIGH: 0.4}, default=0.3)
    # For a scale above 1. Soft tissue rotates these sensors about as much as the segment does, so
    # attenuating a fault-free gyroscope gains up to 0.35 (pelvis, 39 simulated walks).
    min_excess_scale_gains: Floats = tabulate_by_kind(
        {SegmentKind.PELVIS: 0.7, SegmentKind.TRUNK: 0.7}, default=0.0
    )
    # Soft tissue gives the pelvis an apparent delay, and a delay matters least there. A foot
    # rotates fastest, and its one joint gains only 0.3 from 45 ms; a fault-free one gains nothing.
    min_delay_gains: Floats = tabulate_by_kind(
        {SegmentKind.PELVIS: 1.0, SegmentKind.FOOT: 0.2}, default=0.4
    )
    min_common_gain_per_joint: float = 0.13
    min_common_scale_gain_per_joint: float = 0.07  # 20 % gains 0.11; fault-free sensors, nothing
    # Factors on those thresholds.
    suspect_factor: float = 0.6
    short_window_factor: float = 2.5
    retest_factor: float = 2.0  # without steps, or for sensors that have passed a long window
    max_cleared_suspect_gain: float = 0.05
    max_cleared_fault_gain: float = -0.1  # negative: the motion could have shown the error
    min_probe_gain: float = 0.1  # from which the other hypotheses are tested


SIGNAL_ERROR_DETECTION = SignalErrorOptions()


class ErrorPrior(NamedTuple):
    """What earlier windows have shown. The arrays are (S,), per input."""

    errors: Ints  # indices into SIGNAL_ERRORS
    is_faulty: Flags  # whether its error is a fault, or only suspected
    has_passed: Flags  # whether it has passed in a long window

    @classmethod
    def create_empty(cls, count: int) -> Self:
        return cls(np.full(count, NO_ERROR), np.zeros(count, bool), np.zeros(count, bool))


class ErrorFinding(NamedTuple):
    error: int  # an index into SIGNAL_ERRORS
    is_affected: Flags  # (S,) per input
    is_fault: bool  # if not, the inputs are suspects
    gain: float  # of the acceleration fit, which makes it comparable to a `MappingCandidate`'s


def detect_signal_error(
    motion: MappedMotion, prior: ErrorPrior, is_long_window: bool, has_steps: bool
) -> Task[ErrorFinding | None]:
    """Return the most likely error, if it is significant and its inverse makes the joints fit."""
    options, source = SIGNAL_ERROR_DETECTION, motion.mapping.source
    thresholds = compute_gain_thresholds(motion)
    has_passed = np.append(
        prior.has_passed[source], prior.has_passed[source][motion.is_present].all()
    )
    factors = np.where(has_passed | (not has_steps), options.retest_factor, 1.0)[:, None]
    fault_thresholds = thresholds * factors * (1 if is_long_window else options.short_window_factor)
    if not is_long_window:
        factors[~has_passed] = options.suspect_factor
    thresholds *= factors
    is_known, is_latched = _find_prior_errors(motion, prior)
    if not is_long_window:
        thresholds[is_known] = options.max_cleared_suspect_gain
    thresholds[is_latched] = fault_thresholds[is_latched] = options.max_cleared_fault_gain

    gains = np.full(thresholds.shape, -np.inf)
    is_fitted = ERROR_KINDS != SignalErrorKind.NONE
    is_probe = is_fitted & (IS_PROBE | is_known.any(axis=0))
    gains[:, is_probe] = yield from compute_error_gains(
        motion, np.flatnonzero(is_probe), motion.is_present
    )
    if (gains[:, is_probe] > np.maximum(thresholds[:, is_probe] / 2, options.min_probe_gain)).any():
        others = np.flatnonzero(is_fitted & ~is_probe)
        gains[:, others] = yield from compute_error_gains(motion, others, motion.is_present)
    gains[:-1][~motion.is_present] = -np.inf
    if not (gains > thresholds).any():
        return None
    row, error = np.unravel_index(
        np.where(gains > thresholds, gains, -np.inf).argmax(), gains.shape
    )
    is_affected = motion.is_present & ((np.arange(len(source)) == row) | (row == len(source)))
    corrected = _correct_motion(motion, is_affected, int(error))
    joints = motion.joints[is_affected[motion.model.joint_segments[motion.joints]].any(axis=1)]
    if not is_latched[row].any() and np.isin(corrected.find_failed_joints(), joints).any():
        return None
    gain = np.log(motion.normalized_residuals / corrected.normalized_residuals).sum()
    # A suspect that has passed stays in use, so joints that no longer fit decide in any window.
    has_failed = (
        has_passed[row] and has_steps and np.isin(motion.find_failed_joints(), joints).any()
    )
    is_significant = gains[row, error] > fault_thresholds[row, error]
    is_fault = is_latched[row].any() or has_failed or is_significant
    return ErrorFinding(int(error), is_affected[motion.mapping.segments], bool(is_fault), gain)


def compute_gain_thresholds(motion: MappedMotion) -> Floats:
    """Return (S + 1, all errors) the gains that show a fault in a long window of steps."""
    options, model = SIGNAL_ERROR_DETECTION, motion.model
    thresholds = np.full((model.segment_count + 1, len(ERROR_KINDS)), options.min_gain)
    is_scale = ERROR_KINDS == SignalErrorKind.GYROSCOPE_SCALE
    thresholds[:-1, is_scale] = options.min_gyroscope_scale_gains[model.segment_kinds, None]
    is_delay = ERROR_KINDS == SignalErrorKind.GYROSCOPE_DELAY
    thresholds[:-1, is_delay] = options.min_delay_gains[model.segment_kinds, None]
    common_gain = len(motion.joints) * np.where(
        is_scale, options.min_common_scale_gain_per_joint, options.min_common_gain_per_joint
    )
    thresholds[-1] = np.maximum(thresholds[:-1].max(axis=0), common_gain)
    excess_gains = options.min_excess_scale_gains[model.segment_kinds, None] * IS_EXCESS_SCALE
    thresholds[:-1] = np.maximum(thresholds[:-1], excess_gains)
    return thresholds


def _find_prior_errors(motion: MappedMotion, prior: ErrorPrior) -> tuple[Flags, Flags]:
    """Return the masks (S + 1, all errors) of the known errors, and of those that are faults."""
    source, is_present = motion.mapping.source, motion.is_present
    is_known = prior.errors[source, None] == np.arange(len(ERROR_KINDS))
    is_known[:, NO_ERROR] = is_known[~is_present] = False
    masks = []
    for mask in (is_known, is_known & prior.is_faulty[source, None]):
        is_common = mask[is_present].all(axis=0)
        masks.append(np.vstack([mask & ~is_common, is_common]))
    return masks[0], masks[1]


def _correct_motion(motion: MappedMotion, is_affected: Flags, error: int) -> MappedMotion:
    windows = [Frames(window.time_s, window.samples.copy()) for window in motion.windows]
    for window in windows:
        for segment in np.flatnonzero(is_affected):
            signal = window.samples[:, segment]
            signal[:] = invert_signal_errors(window.time_s, signal, np.array([error]))[:, 0]
    identity = InputMapping.create_identity(len(is_affected))
    return MappedMotion(motion.model, windows, identity, motion.is_present)
