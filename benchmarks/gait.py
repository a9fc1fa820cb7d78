"""Gait accuracy and the cost of gait and report, in Markdown: `python benchmarks/gait.py`.

Real recordings come from `IMU_SKELETON_DATA`, by default `../shared`.
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from accuracy_common import format_percent, get_data_directory, print_table, select_finite
from gait_truth import (
    MARKERS,
    compare_with_markers,
    compute_length_errors,
    match_events,
    read_checked_frames,
    read_reference_events,
    true_result,
)

from imu_skeleton_tracking.gait.analysis import Gait, analyze_gait
from imu_skeleton_tracking.gait.detector import GaitDetector, warm_up
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.report.page import render_report
from imu_skeleton_tracking.simulation import Run, Stairs, Stand, Walk, simulate
from imu_skeleton_tracking.simulation.script import Activity

Row = list[object]
SEEDS = range(1000, 1005)
GAITS: dict[str, Activity] = {
    "normal": Walk(20),
    "0.2 m/s": Walk(20, 0.2),
    "shuffling": Walk(20, style="shuffling"),
    "prosthetic": Walk(20, style="prosthetic"),
    "backward": Walk(20, 0.6, direction_deg=180),
    "sideways": Walk(20, 0.3, direction_deg=90),
    "treadmill": Walk(20, treadmill=True),
    "stairs": Stairs(20),
    "running": Run(20),
}
WALKS = ("feet_only/imu", "neura/imu", "kuopio/imu", *(f"parkinson/imu_{x}" for x in "abc"))


def format_mean_std(errors: Floats, factor: float, digits: int = 0) -> str:
    values = factor * select_finite(errors)
    return f"{values.mean():+.{digits}f} ± {values.std():.{digits}f}"


def compute_phase_errors(gait: Gait) -> Floats:
    """Return |live - offline| in cycles for each frame in a stride; NaN if live has none."""
    offline, live = (gait.phases(gait.frames.time_s, live).phase for live in (False, True))
    return np.abs((live - offline + 0.5) % 1 - 0.5)[np.isfinite(offline)]


def summarize_phase_errors(errors: Floats) -> Row:
    return [
        format_percent(np.isfinite(errors).mean()),
        float(100 * np.percentile(select_finite(errors), 95)),
    ]


def iterate_marker_rows(directory: Path) -> Iterator[Row]:
    for name in MARKERS:
        gait = analyze_gait(read_checked_frames(directory / name / "imu.csv"))
        comparison = compare_with_markers(gait.strides, directory / name)
        counts = [comparison.count, comparison.missed_count, comparison.false_positive_count]
        yield [
            name,
            "stride length, cm",
            *counts,
            format_mean_std(comparison.errors, 100, 1),
            100 * comparison.rms,
        ]
    phases = GaitDetector().update(read_checked_frames(directory / "feet_only/imu.csv"))
    for label, column, detected_s in (
        ("heel strike, ms", "ic", phases.heel_strike_s),
        ("toe-off, ms", "tc", phases.toe_off_s),
    ):
        comparison = match_events(
            list(detected_s.T), read_reference_events(directory / "feet_only", column)
        )
        counts = [comparison.count, comparison.missed_count]
        yield [
            "feet_only",
            label,
            *counts,
            np.nan,
            format_mean_std(comparison.errors, 1000),
            1000 * comparison.rms,
        ]


def iterate_phase_rows(directory: Path) -> Iterator[Row]:
    for name in WALKS:
        gait = analyze_gait(read_checked_frames(directory / f"{name}.csv"))
        yield [
            name.removesuffix("/imu"),
            len(gait.strides),
            *summarize_phase_errors(compute_phase_errors(gait)),
        ]


def compute_simulated_row(name: str, activity: Activity) -> Row:
    heel_strikes, toe_offs, lengths, phases = [], [], [], []
    for seed in SEEDS:
        walk = simulate([Stand(2), activity, Stand(1)], seed=seed)
        gait = analyze_gait(walk.checked_frames)
        offline = gait.phases(walk.time_s)
        heel_strikes.append(match_events(list(offline.heel_strike_s.T), walk.heel_strikes_s))
        toe_offs.append(match_events(list(offline.toe_off_s.T), walk.toe_offs_s))
        lengths.append(compute_length_errors(gait.strides, walk.time_s, walk.heel_m))
        phases.append(compute_phase_errors(gait))
    return [
        name,
        *np.sum(
            [
                (events.count, events.missed_count, events.false_positive_count)
                for events in heel_strikes
            ],
            axis=0,
        ),
        format_mean_std(np.concatenate([events.errors for events in heel_strikes]), 1000),
        format_mean_std(np.concatenate([events.errors for events in toe_offs]), 1000),
        format_mean_std(np.concatenate(lengths), 100, 1),
        *summarize_phase_errors(np.concatenate(phases)),
    ]


def measure_min_cpu_s(function: Callable[[], object]) -> float:
    times_s = []
    for _ in range(3):
        start_s = time.process_time()
        function()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def measure_cost_row(minutes: int) -> Row:
    walk = simulate(60.0 * minutes, seed=SEEDS[0])
    frames, detector = walk.checked_frames, GaitDetector()
    single_frames = [frames[index : index + 1] for index in range(6000)]
    result = true_result(walk)
    return [
        minutes,
        1e6
        * measure_min_cpu_s(lambda: [len(detector.update(frame)) for frame in single_frames])
        / len(single_frames),
        1e6
        * measure_min_cpu_s(lambda: analyze_gait(frames).phases(walk.time_s))
        / len(walk.time_s),
        measure_min_cpu_s(lambda: render_report(result, "walk")),
        len(render_report(result, "walk")) / 1e6,
    ]


def main() -> None:
    warm_up()
    counts, phase = (
        ("Count", "Missed", "False positives"),
        ("Live phase given", "95 % within, % of cycle"),
    )
    if (directory := get_data_directory() / "recordings").is_dir():
        header = ("Recording", "Quantity", *counts, "Error", "RMS")
        print_table(
            "Real, against markers", "Errors are mean ± SD.", header, iterate_marker_rows(directory)
        )
        header = ("Recording", "Strides", *phase)
        print_table(
            "Real, live against offline phase",
            "Within strides.",
            header,
            iterate_phase_rows(directory),
        )
    print_table(
        "Simulated",
        f"{len(SEEDS)} people each. Counts are of heel strikes; errors are mean ± SD.",
        ("Gait", *counts, "Heel strike, ms", "Toe-off, ms", "Length, cm", *phase),
        (compute_simulated_row(name, activity) for name, activity in GAITS.items()),
    )
    print_table(
        "Cost",
        "CPU time on a simulated walk at 100 Hz. The report is of the true motion.",
        ("Minutes", "Live, µs a call", "Offline, µs a frame", "Report, s", "Report, MB"),
        map(measure_cost_row, (6, 60)),
    )


if __name__ == "__main__":
    main()
