"""Validation of a whole recording.

The causal validator starts from the batch diagnosis, and its results are then propagated backward.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Codes, Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.timing.batch_synchronizer import assemble_samples
from imu_skeleton_tracking.timing.clock import CLOCK
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, CheckedFrames, Condition, Frames
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.resampling import resample_frames
from imu_skeleton_tracking.validation.batch_diagnosis import BATCH_DIAGNOSIS, diagnose_recording
from imu_skeleton_tracking.validation.consistency_monitor import CorrectionPolicy
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.units import compute_norms, detect_scales, get_declared_scales


class BatchValidationOptions(NamedTuple):
    chunk_margin: int = 512  # frames, which cover the longest interpolated gap at any rate
    max_detection_delay_s: float = 6.0  # this much before a detected fault is withheld too
    max_burst_s: float = 0.35  # the same before a corrupt step, which may be a burst's end


BATCH_VALIDATION = BatchValidationOptions()


def validate_recording(
    frames: Frames, parameters: SensorParameters, names: Sequence[str]
) -> tuple[CheckedFrames, InputValidator]:
    """Return the frames, and the validator in its final state.

    The times are unchanged, and the samples are copied only if one of them changes.
    """
    model, declared_scales = parameters.model, get_declared_scales(parameters)
    detected_scales = detect_scales(
        [
            compute_norms(frames.samples[:, index]) * scales
            for index, scales in enumerate(declared_scales)
        ]
    )
    policy = CorrectionPolicy(
        CLOCK.max_lag_s, allows_permutation=True, min_lag_s=BATCH_DIAGNOSIS.min_lag_s
    )
    validator = InputValidator(parameters, policy, detected_scales, names)
    diagnosis = diagnose_recording(parameters, frames, declared_scales * detected_scales)
    validator.consistency_monitor.apply_diagnosis(diagnosis, is_final=True)
    checked = _run_validator(frames, validator)
    _withhold_burst_onsets(checked)
    _propagate_conditions_backward(model, checked.time_s, checked.condition)
    return _interpolate_gaps(checked, copy_on_write=checked.samples is frames.samples), validator


def _run_validator(frames: Frames, validator: InputValidator) -> CheckedFrames:
    samples, end = frames.samples, 0
    condition = np.full(samples.shape[:2], Condition.LOST, np.int8)
    for checked in _iterate_checked_chunks(frames, validator):
        chunk = slice(end, end + len(checked.time_s))
        condition[chunk], end = checked.condition, chunk.stop
        if samples is frames.samples:
            if np.array_equal(checked.samples, samples[chunk], equal_nan=True):
                continue
            samples = _copy_samples(samples)
        samples[chunk] = checked.samples
        release_pages(samples)
    return CheckedFrames(frames.time_s, samples, condition)


def _iterate_checked_chunks(frames: Frames, validator: InputValidator) -> Iterator[CheckedFrames]:
    for chunk in iterate_chunks(len(frames.time_s)):
        yield validator.validate_frames(frames[chunk])[0]
    yield validator.flush_frames()


def _copy_samples(samples: Floats) -> Floats:
    frame_count, sensor_count, _ = samples.shape
    readers = {index: samples[:, index].__getitem__ for index in range(sensor_count)}
    return assemble_samples(frame_count, sensor_count, readers)


def _withhold_burst_onsets(frames: CheckedFrames) -> None:
    """Extend LOST backward where it starts before the sample timeout, so at a corrupt step."""
    time_s, is_lost = frames.time_s, frames.condition == Condition.LOST
    for row, sensor in np.argwhere(is_lost[1:] & ~is_lost[:-1]) + (1, 0):
        durations_s = np.array([BATCH_VALIDATION.max_burst_s, 0.9 * LOST_AFTER_S])
        start, recent = time_s.searchsorted(time_s[row] - durations_s)
        if np.isfinite(frames.samples[recent:row, sensor, 0]).any():
            suspect = frames.condition[start:row, sensor]
            np.maximum(suspect, Condition.LOST.value, out=suspect)


def _propagate_conditions_backward(model: KinematicModel, time_s: Floats, condition: Codes) -> None:
    """Extend a confirmation over the unconfirmed frames before it, and a fault over its onset."""
    has_samples = (condition != Condition.LOST).any(axis=0)
    # Feet alone share no joint that could confirm them, and gait analysis needs no confirmation.
    has_only_feet = has_samples.sum() == has_samples[model.feet].sum()
    for column in condition.T:
        starts = np.flatnonzero(np.diff(column, prepend=-1))
        runs = list(zip(starts, [*starts[1:], len(column)], column[starts], strict=True))
        resolved = Condition.GOOD if has_only_feet else Condition.UNCONFIRMED
        for start, end, value in reversed(runs):
            if value == Condition.UNCONFIRMED:
                column[start:end] = resolved
            elif value != Condition.LOST:
                resolved = Condition.GOOD if value == Condition.GOOD else Condition.UNCONFIRMED
        for start, _, value in runs:
            if value == Condition.FAULTY:
                onset_s = time_s[start] - BATCH_VALIDATION.max_detection_delay_s
                column[np.searchsorted(time_s, onset_s) : start] = value


def _interpolate_gaps(frames: CheckedFrames, copy_on_write: bool) -> CheckedFrames:
    """Interpolate short gaps, mark the others LOST, and set withheld samples to NaN."""
    time_s, samples, condition = frames.time_s, frames.samples, frames.condition
    margin, lag_s = BATCH_VALIDATION.chunk_margin, np.zeros(samples.shape[1])
    for chunk in iterate_chunks(len(time_s)):
        is_withheld = condition[chunk] >= Condition.LOST
        if (np.isnan(samples[chunk, :, 0]) == is_withheld).all():
            continue
        if copy_on_write:
            samples, copy_on_write = _copy_samples(samples), False
        padded = slice(max(chunk.start - margin, 0), chunk.stop + margin)
        interpolated = resample_frames(time_s[padded], samples[padded], lag_s, time_s[chunk])
        interpolated[is_withheld] = np.nan
        condition[chunk][np.isnan(interpolated[..., 0]) & ~is_withheld] = Condition.LOST
        samples[chunk] = interpolated
        release_pages(samples)
    return CheckedFrames(time_s, samples, condition)
