"""Fault isolation for a whole recording, from a few of its best motion windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.motion_detection.walking import detect_motion
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.validation.assignment import estimate_assignment
from imu_skeleton_tracking.validation.diagnosis import Diagnosis
from imu_skeleton_tracking.validation.fault_isolation import isolate_faults
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.lag_estimation import LAG_ESTIMATION
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion
from imu_skeleton_tracking.validation.motion_windows import (
    MOTION_WINDOWS,
    MotionWindow,
    find_motion_window,
    has_steps,
)
from imu_skeleton_tracking.validation.signal_error_detection import ErrorPrior
from imu_skeleton_tracking.validation.signal_errors import SIGNAL_ERRORS, SignalErrorKind
from imu_skeleton_tracking.validation.signal_monitor import SignalMonitor, allocate_checked_frames
from imu_skeleton_tracking.validation.task import run_task


class BatchDiagnosisOptions(NamedTuple):
    min_lag_s: float = 0.03  # less than live, since several windows are combined
    scan_interval_s: float = 0.1  # of the frames that are tested for motion
    candidate_interval_s: float = 0.8  # of motion, between the ends of candidate windows
    max_candidate_count: int = 24
    max_window_count: int = 4
    min_motion_fraction: float = 0.8  # of the best window's motion
    min_spacing_fraction: float = 0.7  # of a window's duration, between selected windows
    warm_up_s: float = 1.5  # for the signal checks' moving averages


BATCH_DIAGNOSIS = BatchDiagnosisOptions()


def diagnose_recording(sensor_set: ModelParameters, frames: Frames, scales: Floats) -> Diagnosis:
    """`scales` (S, 2) give SI units. Raise `InputError` if the motion contradicts the rate."""
    model = sensor_set.model
    identity = InputMapping.create_identity(model.segment_count)
    if not (selected := select_windows(sensor_set, frames, scales)):
        return Diagnosis.create_undecided(identity)
    windows, is_usable = [window.frames for window in selected], selected[0].is_usable
    min_lag_s, prior = BATCH_DIAGNOSIS.min_lag_s, ErrorPrior.create_empty(model.segment_count)
    diagnosis = run_task(isolate_faults(sensor_set, windows, identity, is_usable, min_lag_s, prior))
    is_complete = is_usable[sensor_set.is_configured].all() and not diagnosis.is_duplicate.any()
    if is_complete and not diagnosis.is_complete(sensor_set):
        # A permutation and lags mask each other, so search for a permutation under any lags.
        motion = MappedMotion(model, windows[:1], identity, is_usable)
        assignment, _ = estimate_assignment(motion, LAG_ESTIMATION.max_lag_s)
        retry = run_task(
            isolate_faults(sensor_set, windows, assignment.mapping, is_usable, min_lag_s, prior)
        )
        if retry.is_complete(sensor_set) and not retry.is_uncorrectable.any():
            diagnosis = retry
    if (error := SIGNAL_ERRORS[diagnosis.common_error]).kind == SignalErrorKind.GYROSCOPE_SCALE:
        rate_hz, factor = 1 / _estimate_period_s(frames), error.rate_factors[0]
        raise InputError(
            f"the motion fits a sample rate near {rate_hz * factor:.0f} Hz, and not "
            f"{rate_hz:.0f} Hz, or all gyroscopes read about {factor:.2g} times the true rate. "
            "Check --rate or the time column, and the gyroscopes' range setting"
        )
    return diagnosis


def select_windows(
    sensor_set: ModelParameters, frames: Frames, scales: Floats
) -> list[MotionWindow]:
    """Return windows with the most usable sensors and the most motion, spread over the frames."""
    options = BATCH_DIAGNOSIS
    candidates = [
        (end_s, window)
        for end_s in _find_candidate_ends(frames, scales)
        if (window := _extract_window(frames, scales, end_s))
    ]
    stepping = [(s, w) for s, w in candidates if has_steps(sensor_set, w.frames, w.is_usable)]
    if not (candidates := stepping or candidates):
        return []
    best = max((w for _, w in candidates), key=lambda w: (w.is_usable.sum(), w.motion_duration_s))
    selected, earliest_end_s = [], -np.inf
    for end_s, window in candidates:
        if (
            end_s >= earliest_end_s
            and (window.is_usable == best.is_usable).all()
            and window.motion_duration_s > options.min_motion_fraction * best.motion_duration_s
        ):
            selected.append(window)
            earliest_end_s = end_s + options.min_spacing_fraction * MOTION_WINDOWS.max_duration_s
    return _subsample_evenly(selected, options.max_window_count)


def _find_candidate_ends(frames: Frames, scales: Floats) -> list[float]:
    options, factors = BATCH_DIAGNOSIS, np.repeat(scales, 3, axis=1)
    scanned = frames[:: max(round(options.scan_interval_s / _estimate_period_s(frames)), 1)]
    chunks = iterate_chunks(len(scanned.time_s))
    is_moving = np.concatenate([detect_motion(scanned.samples[c] * factors) for c in chunks])
    moving_s = scanned.time_s[is_moving]
    stride = round(options.candidate_interval_s / options.scan_interval_s)
    ends_s = np.append(moving_s[::stride], moving_s[-1:])
    if len(ends_s) > options.max_candidate_count:
        starts_s = ends_s - MOTION_WINDOWS.max_duration_s
        counts = np.searchsorted(moving_s, ends_s) - np.searchsorted(moving_s, starts_s)
        ends_s = ends_s[counts >= options.min_motion_fraction * counts.max()]
    return _subsample_evenly(ends_s.tolist(), options.max_candidate_count)


def _extract_window(frames: Frames, scales: Floats, end_s: float) -> MotionWindow | None:
    start_s = end_s - MOTION_WINDOWS.max_duration_s - BATCH_DIAGNOSIS.warm_up_s
    window = frames[slice(*np.searchsorted(frames.time_s, [start_s, end_s]))]
    monitor = SignalMonitor(scales)
    monitor.set_deadline(np.inf)
    out = allocate_checked_frames(np.array(window.time_s), len(scales))
    monitor.check_frames(np.array(window.samples, order="C"), out)
    return find_motion_window(monitor, MOTION_WINDOWS.max_duration_s)


def _estimate_period_s(frames: Frames) -> float:
    return float(np.median(np.diff(frames.time_s[:1000])))


def _subsample_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    indices = np.linspace(0, len(items) - 1, min(len(items), max_count)).round()
    return [items[int(index)] for index in indices]
