"""Accuracy and cost of the leg phase, the activity and the tables of `track`, in Markdown.

Run `python benchmarks/gait_results.py`. Real recordings come from `IMU_SKELETON_DATA`, by default
`../shared`.
"""

import functools
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from accuracy_common import format_percent, get_data_directory, print_table, select_finite
from gait import SEEDS, Row, format_mean_std, measure_min_cpu_s
from gait_activity_truth import ALL_ACTIVITIES, compute_delays_s, compute_true_activity
from gait_truth import (
    compute_best_rms,
    compute_clearance_errors,
    compute_live_phase_errors,
    compute_step_errors,
    read_checked_frames,
    read_markers,
    true_result,
)

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.gait.activity import ActivityClass
from imu_skeleton_tracking.gait.analysis import analyze_gait
from imu_skeleton_tracking.gait.result_analysis import (
    classify_activity,
    find_cycles,
    find_events,
    find_strides,
)
from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.io.writers.gait_tables import write_gait_table
from imu_skeleton_tracking.io.writers.write import write_result
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.pipeline import track, track_session
from imu_skeleton_tracking.simulation import simulate

STRAIGHT_TRIALS = ("gait1", "gait2", "walk_slow", "walk_preferred", "walk_fast")
OTHER_TRIALS = ("walk_turn", "slalom", "tug", "obstacle_low", "obstacle_high")
SENSOR_SETS = {
    "feet": ("foot_r", "foot_l"),
    "shanks": ("shank_r", "shank_l"),
    "pelvis, thighs": ("pelvis", "thigh_r", "thigh_l"),
    "thighs": ("thigh_r", "thigh_l"),
}


def iterate_phase_rows(directory: Path) -> Iterator[Row]:
    def find_trials(*names: str) -> list[Path]:
        return [path for name in names for path in directory.glob(f"kiel/*/{name}/imu.csv")]

    groups = {
        "Kiel, straight": find_trials(*STRAIGHT_TRIALS),
        "Stiff knee": list(directory.glob("stiff_knee/*.csv")),
        "Both together": [*find_trials(*STRAIGHT_TRIALS), *directory.glob("stiff_knee/*.csv")],
        "Kiel, turns and obstacles": find_trials(*OTHER_TRIALS),
        "Kiel, backward": find_trials("backwards"),
        "Parkinson": list(directory.glob("parkinson/imu_?.csv")),
    }
    for label, paths in groups.items():
        recordings = [read_checked_frames(path) for path in paths]
        for name, sensors in SENSOR_SETS.items():
            errors = 100 * np.concatenate(
                [compute_live_phase_errors(f, sensors) for f in recordings]
            )
            given = format_percent(np.isfinite(errors).mean())
            rms = compute_best_rms(select_finite(errors), 1.0)
            yield [label, name, given, rms, compute_best_rms(errors)]


def track_kiel(directory: Path) -> dict[Path, Result]:
    """Track each person's trials as one session."""
    results: dict[Path, Result] = {}
    for person in sorted(directory.glob("kiel/pp*")):
        trials = [person / name for name in (*STRAIGHT_TRIALS, "tug", "chairrise_fast")]
        recordings = [read_recording(trial / "imu.csv") for trial in trials]
        results |= zip(trials, track_session(recordings), strict=True)
    return results


def replace_motion(result: Result, trial: Path) -> Result:
    """Return `result` with the optical reference as its motion."""
    motion = read_motion_table(trial / "reference.csv")
    angles = pl.read_csv(trial / "angles.csv", infer_schema_length=None)
    motion.angles_rad[:] = np.radians(angles[motion.model.angle_names].cast(float).to_numpy())
    return replace(result, motion=motion, frame_time_s=motion.time_s)


def create_error_row(source: str, quantity: str, errors: Floats, factor: float = 1.0) -> Row:
    errors = select_finite(errors)
    rms = factor * compute_best_rms(errors, 1.0)
    return [source, quantity, len(errors), format_mean_std(errors, factor, 1), rms]


def iterate_kiel_rows(results: Mapping[Path, Result]) -> Iterator[Row]:
    errors: dict[str, list[float]] = {}
    for trial, result in results.items():
        if not (trial / "reference.csv").is_file():
            continue
        reference = replace_motion(result, trial)
        strides, expected_columns = find_strides(result), find_strides(reference).columns()
        has_zero = trial.parent.name != "pp001"  # the others have knee markers
        for name, values in strides.columns().items():
            if name.endswith(("_range_deg", *["_min_deg", "_max_deg"] * has_zero)):
                errors.setdefault(name, []).extend(
                    (values - expected_columns[name])[strides.steady]
                )
        actual, expected = find_events(result), find_events(reference)
        for index in np.flatnonzero(
            np.isin(expected.event, ["turn", "sit_to_stand", "stand_to_sit"])
        ):
            is_match = (actual.event == expected.event[index]) & (
                actual.start_s < expected.end_s[index]
            )
            for match in np.flatnonzero(is_match & (actual.end_s > expected.start_s[index])):
                name = expected.event[index]
                error_ms = 1000 * (actual.duration_s[match] - expected.duration_s[index])
                errors.setdefault(f"{name}, duration in ms", []).append(error_ms)
                error_deg = abs(actual.angle_deg[match]) - abs(expected.angle_deg[index])
                errors.setdefault("turn, angle in degrees", []).append(error_deg)
    return (create_error_row("Kiel", name, np.array(values)) for name, values in errors.items())


def iterate_marker_rows(directory: Path) -> Iterator[Row]:
    strides = find_strides(track(read_recording(directory / "neura/imu.csv")))
    errors = compute_step_errors(strides, *read_markers(directory / "neura", 0, "xy"))
    yield create_error_row("NeuRA", "step length, cm", errors[:, 0], 100)
    yield create_error_row("NeuRA", "step width, cm", errors[:, 1], 100)
    strides = find_strides(read_checked_frames(directory / "feet_only/imu.csv"))
    errors = compute_clearance_errors(strides, directory / "feet_only")
    yield create_error_row("gaitmap", "foot clearance, cm", errors, 100)


def iterate_activity_rows() -> Iterator[Row]:
    for seed in SEEDS:
        walk = simulate(ALL_ACTIVITIES, seed=seed)
        expected = compute_true_activity(walk)
        for live in (False, True):
            result = track(walk.recording, live=live)
            actual = classify_activity(result, analyze_gait(result.frames))
            delays_s = np.abs(compute_delays_s(walk.time_s, expected, actual))
            half_step_s = np.median(np.diff(walk.heel_strikes_s[0])) / 4
            is_known = actual != ActivityClass.UNKNOWN
            yield [
                seed,
                "live, cold start" if live else "offline",
                100 * float((actual == expected).mean()),
                100 * float((actual == expected)[is_known].mean()),
                f"{(delays_s < half_step_s).sum()} of {len(delays_s)}",
            ]


def measure_cost_row(minutes: int) -> Row:
    result = true_result(simulate(60.0 * minutes, seed=SEEDS[0]))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        tasks = [
            lambda: write_gait_table(find_strides(result), path),
            lambda: write_gait_table(find_cycles(result), path),
            lambda: write_gait_table(find_events(result), path),
            functools.partial(
                write_result, result, path.with_suffix(".mot"), opensim_model="rajagopal"
            ),
        ]
        return [minutes, *(1000 * measure_min_cpu_s(task) for task in tasks)]


def main() -> None:
    if (directory := get_data_directory() / "recordings").is_dir():
        print_table(
            "Real, live phase against the offline phase from the feet",
            "In steady strides, as % of a cycle. A missing frame is never among the best 90 %.",
            ("Walks", "Sensors", "Given", "RMS", "RMS of the best 90 %"),
            iterate_phase_rows(directory),
        )
        print_table(
            "Real, against optical references",
            "Errors are mean ± SD.",
            ("Source", "Quantity", "Count", "Error", "RMS"),
            [*iterate_marker_rows(directory), *iterate_kiel_rows(track_kiel(directory))],
        )
    print_table(
        "Simulated activity",
        "78 s with every activity.",
        ("Seed", "Tracking", "Right, %", "Right if known, %", "Changes within half a step"),
        iterate_activity_rows(),
    )
    print_table(
        "Cost",
        "CPU time in ms to compute and write, on a simulated walk at 100 Hz.",
        ("Minutes", "Strides", "Cycles", "Events", "`.mot`"),
        map(measure_cost_row, (1, 10)),
    )


if __name__ == "__main__":
    main()
