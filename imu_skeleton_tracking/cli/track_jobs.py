"""The jobs of `track`: one per recording, run independently or as one session."""

import functools
import gc
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.batch.session import TrialEstimate, run_session
from imu_skeleton_tracking.cli.options import InputOptions
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.gait.analysis import Gait, analyze_gait
from imu_skeleton_tracking.gait.result_analysis import analyze_result, find_cycles, find_events
from imu_skeleton_tracking.io.config.calibration_file import save_calibration
from imu_skeleton_tracking.io.readers.sources import RecordingSource
from imu_skeleton_tracking.io.suffixes import CALIBRATION_SUFFIXES, RESULT_SUFFIXES, TABLE_SUFFIXES
from imu_skeleton_tracking.io.writers.destinations import create_unique_names, resolve_output_paths
from imu_skeleton_tracking.io.writers.gait_tables import GaitTable
from imu_skeleton_tracking.io.writers.write import write_result
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.pipeline import estimate_trial, track

# Per table, the function that computes it, and the note if it has no rows.
_TABLES: dict[str, tuple[Callable[[Result, Gait], GaitTable], str]] = {
    "strides": (lambda _, gait: gait.strides, "no complete stride was found"),
    "cycles": (find_cycles, "no complete stride was found"),
    "events": (find_events, "no turn or transfer was found"),
}


@dataclass(frozen=True)
class TrackJob:
    """The input of a worker process."""

    name: str
    source: RecordingSource
    options: InputOptions
    live: bool
    opensim_model: str
    table_names: tuple[str, ...]  # the keys of `_TABLES` to return
    result_paths: tuple[Path, ...]
    calibration_path: Path | None
    is_estimate_only: bool = False  # the first pass of a session


@dataclass(frozen=True)
class TrackJobResult:
    """The output of a worker process, without the motion, which the worker writes to files."""

    notes: Sequence[str] = ()
    tables: Mapping[str, GaitTable] = field(default_factory=dict)
    estimate: TrialEstimate | None = None
    error: str = ""  # the first error's message


def create_jobs(
    sources: Sequence[RecordingSource],
    options: InputOptions,
    *,
    outputs: Sequence[str],
    formats: Sequence[str],
    calibration_output: str | None,
    live: bool,
    opensim_model: str,
    table_names: tuple[str, ...],
) -> list[TrackJob]:
    """Return one job per source. Each output argument is a file or a directory."""
    names = create_unique_names(sources)
    paths_by_output = [
        resolve_output_paths(output, names, RESULT_SUFFIXES, f".{file_format}")
        for output in outputs
        for file_format in formats or ["csv"]
    ]
    if unused := {*formats} - {paths[0].suffix.lstrip(".").lower() for paths in paths_by_output}:
        raise InputError(f"--format {min(unused)} needs an output directory: give -o DIRECTORY")
    calibration_paths: Sequence[Path | None] = [None] * len(names)
    if calibration_output:
        calibration_paths = resolve_output_paths(calibration_output, names, CALIBRATION_SUFFIXES)
    return [
        TrackJob(
            name=names[index],
            source=source,
            options=options,
            live=live,
            opensim_model=opensim_model,
            table_names=table_names,
            result_paths=tuple(dict.fromkeys(paths[index] for paths in paths_by_output)),
            calibration_path=calibration_paths[index],
        )
        for index, source in enumerate(sources)
    ]


def run_jobs(jobs: Sequence[TrackJob], worker_count: int | None) -> dict[str, TrackJobResult]:
    """Return the results by job name. Each one's messages go to standard error as it arrives."""
    results = {}
    for job, result in zip(jobs, _execute_jobs(jobs, worker_count, "tracking"), strict=True):
        prefix = f"{job.name}: " if len(jobs) > 1 else ""
        for note in result.notes:
            tqdm.write(prefix + note, sys.stderr)
        if result.error:
            tqdm.write(f"{prefix}error: {result.error}", sys.stderr)
        results[job.name] = result
    return results


def run_session_jobs(
    jobs: Sequence[TrackJob], worker_count: int | None
) -> tuple[dict[str, TrackJobResult], Calibration | None]:
    """Run the jobs from their pooled calibration. Return the results and that calibration."""

    def track_trials(calibration: Calibration | None) -> dict[str, TrackJobResult]:
        return run_jobs(
            [replace(job, options=replace(job.options, calibration=calibration)) for job in jobs],
            worker_count,
        )

    calibration_jobs = [replace(job, is_estimate_only=True) for job in jobs]
    results = _execute_jobs(calibration_jobs, worker_count, "calibrating")
    return run_session([result.estimate for result in results], track_trials)


def save_nonempty_calibration(calibration: Calibration | None, path: Path) -> None:
    if calibration is None or not np.isfinite(calibration.mounting_wxyz).any():
        raise InputError(f"{path}: not written, since no sensor was calibrated")
    save_calibration(calibration, path)


def _execute_jobs(
    jobs: Sequence[TrackJob], worker_count: int | None, progress_label: str
) -> Iterable[TrackJobResult]:
    if len(jobs) == 1:
        return [_execute_job(jobs[0])]

    import joblib

    worker_count = min(worker_count or joblib.cpu_count(), len(jobs))
    parallel = joblib.Parallel(worker_count, batch_size=1, return_as="generator")
    results = parallel(joblib.delayed(_execute_in_worker)(job, Path.cwd()) for job in jobs)
    return tqdm(results, progress_label, len(jobs), unit="recording", disable=None)


def _execute_in_worker(job: TrackJob, working_directory: Path) -> TrackJobResult:
    os.chdir(working_directory)  # joblib reuses its workers across calls
    try:
        return _execute_job(job)
    except Exception as error:  # an internal error in one job must not abort the others
        return TrackJobResult(error=f"{error!r}. Track this recording alone for the traceback")
    finally:
        _freeze_heap_once()


@functools.cache
def _freeze_heap_once() -> None:
    """joblib's workers collect garbage every second, which would traverse all of numba."""
    gc.freeze()


def _execute_job(job: TrackJob) -> TrackJobResult:
    options = job.options
    try:
        recording = options.read_recording(job.source)
        if job.is_estimate_only:
            return TrackJobResult(estimate=estimate_trial(recording, options.parameters))
        result = track(
            recording, options.parameters, live=job.live, calibration=options.calibration
        )
        return _write_outputs(job, result)
    except (InputError, OSError) as error:
        return TrackJobResult(error=str(error))


def _write_outputs(job: TrackJob, result: Result) -> TrackJobResult:
    """Attempt every output, even if an earlier one fails."""
    notes, errors = list(result.notes), []
    has_table = any(path.suffix.lower() in TABLE_SUFFIXES for path in job.result_paths)
    gait, tables = None, {}
    if job.table_names:
        gait = analyze_result(result)
        tables = {name: _TABLES[name][0](result, gait) for name in job.table_names}
        notes += dict.fromkeys(_TABLES[name][1] for name, table in tables.items() if not len(table))
    elif has_table:
        gait = analyze_gait(result.frames, result.motion.model)
    for path in job.result_paths:
        try:
            notes += write_result(
                result, path, live=job.live, gait=gait, opensim_model=job.opensim_model
            )
        except (InputError, OSError) as error:
            errors.append(str(error))
    if job.calibration_path:
        try:
            save_nonempty_calibration(result.calibration, job.calibration_path)
        except (InputError, OSError) as error:
            errors.append(str(error))
    return TrackJobResult(notes, tables, error=errors[0] if errors else "")
