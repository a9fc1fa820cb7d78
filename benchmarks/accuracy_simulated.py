"""Accuracy on simulated sensors, worn by people whom the networks were not trained on."""

import csv
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from accuracy_common import (
    FIRST_CALIBRATION_HEADER,
    MODES,
    SEGMENT_GROUPS,
    AccuracySettings,
    compute_first_calibration_metrics,
    compute_mounting_std_deg,
    format_cell,
    format_percent,
    get_data_directory,
    is_inside_95_region,
    print_table,
    select_finite,
    track_recording,
)

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.evaluation.scores import angle_errors_deg, score
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import inverse, log, multiply
from imu_skeleton_tracking.simulation import (
    STYLES,
    Activity,
    GaitSimulation,
    Run,
    Simulation,
    Sit,
    Stand,
    Walk,
    load_clip,
    simulate,
    simulate_clip,
)
from imu_skeleton_tracking.simulation.clip import Clip
from imu_skeleton_tracking.training.corpus import read_corpus
from imu_skeleton_tracking.training.split import split_clips

WALK_DURATION_S, REST_DURATION_S = 15.0, 600.0
# Each gait's style, and what follows two seconds of standing.
GAITS: dict[str, tuple[str, Activity]] = {
    **{style: (style, Walk(WALK_DURATION_S)) for style in STYLES},
    "0.2 m/s": ("normal", Walk(2 * WALK_DURATION_S, 0.2)),
    "1.8 m/s": ("normal", Walk(WALK_DURATION_S, 1.8)),
    "treadmill": ("normal", Walk(WALK_DURATION_S, treadmill=True)),
    "backwards": ("normal", Walk(WALK_DURATION_S, direction_deg=180)),
    "sideways": ("normal", Walk(WALK_DURATION_S, direction_deg=90)),
    "running": ("normal", Run(WALK_DURATION_S)),
}


class RunErrors(NamedTuple):
    """In degrees, over the valid frames of one run."""

    legs: float
    pelvis: float
    worst: float
    flexion: float
    knee_offset: float
    knee_range: float


def _compute_errors(simulation: Simulation, result: Result) -> RunErrors:
    estimate, reference = result.motion, simulation.truth
    scores = score(estimate.wxyz, reference.wxyz)
    model, errors_deg = estimate.model, np.array(list(scores.per_segment.values()))
    knees_deg = np.degrees(
        [
            motion.angles_rad[estimate.calibrated][:, 3 * model.knees]
            for motion in (estimate, reference)
        ]
    )
    offset = range_error = np.nan
    if estimate.calibrated.any():
        offset = np.abs(np.diff(knees_deg.mean(axis=1), axis=0)).max()
        range_error = np.abs(
            np.diff(np.ptp(np.percentile(knees_deg, [1, 99], axis=1), axis=0), axis=0)
        ).max()
    legs, worst = float(errors_deg[model.is_leg_segment].mean()), select_finite(errors_deg).max()
    return RunErrors(legs, errors_deg[model.pelvis], worst, scores.flexion, offset, range_error)


def _get_seeds(settings: AccuracySettings, gait: str) -> range:
    """Each gait has a disjoint range of seeds."""
    first = settings.first_seed + 100 * list(GAITS).index(gait)
    return range(first, first + settings.person_count * (3 if gait == "normal" else 1))


@functools.cache
def _simulate_walk(gait: str, seed: int, trial: int = 0) -> GaitSimulation:
    style, activity = GAITS[gait]
    return simulate([Stand(2), activity], seed, style=style, trial=trial)


@functools.cache
def _track_walk(gait: str, seed: int, method: str, mode: str) -> Result:
    return track_recording(_simulate_walk(gait, seed).recording, method, mode)


def _create_error_header(settings: AccuracySettings) -> list[str]:
    legs = [f"Legs, {method} {mode}" for method in settings.methods for mode in MODES]
    return ["Calibrated", *legs, "Pelvis", "Flexion", "Worst", "Knee offset", "Knee range"]


_ERROR_NOTE = (
    "Legs: segment error of the six leg segments. The later columns are of `fused`, offline. "
    "Worst: the worst segment of any person, live or offline. Knee offset and range: the error of "
    "the mean and of the range of flexion, for a person's worse knee, as mean (largest)."
)


def _create_error_row(runs: Sequence[Sequence[RunErrors]]) -> list[object]:
    """`runs` holds every person's errors for each method and mode, the default's first."""
    by_field = [RunErrors(*np.array(errors).T) for errors in runs]
    offline, live = by_field[:2]
    knees = select_finite(offline.knee_offset), select_finite(offline.knee_range)
    return [
        f"{np.isfinite(offline.legs + offline.pelvis).sum()} of {len(runs[0])}",
        *(select_finite(errors.legs).mean() for errors in by_field),
        select_finite(offline.pelvis).mean(),
        select_finite(offline.flexion).mean(),
        select_finite([offline.worst, live.worst]).max(),
        *(f"{format_cell(errors.mean())} ({format_cell(errors.max())})" for errors in knees),
    ]


def print_gait_errors(settings: AccuracySettings) -> None:
    def compute_row(gait: str) -> list[object]:
        runs = [
            [
                _compute_errors(_simulate_walk(gait, seed), _track_walk(gait, seed, *configuration))
                for seed in _get_seeds(settings, gait)
            ]
            for configuration in itertools.product(settings.methods, MODES)
        ]
        return [gait, *_create_error_row(runs)]

    note = (
        f"2 s of standing and {WALK_DURATION_S:.0f} s of gait, with soft tissue artifact. "
        f"{_ERROR_NOTE} "
        "Targets: legs ≤ 5° and half of `baseline`'s; knee offset in a crouch, and range, ≤ 5°."
    )
    print_table(
        "Simulated, by gait",
        note,
        ["Gait", *_create_error_header(settings)],
        map(compute_row, settings.gaits),
    )


@functools.cache
def load_held_out_clips() -> list[tuple[dict[str, str], Clip]]:
    """Return index rows and clips as captured, since training rotates some segments' frames."""
    index_path = get_data_directory() / "motion" / "index.csv"
    subjects = {clip.subject for clip in split_clips(read_corpus(index_path))[1]}
    with index_path.open(encoding="utf-8", newline="") as file:
        return [
            (row, load_clip(index_path.parent / row["path"]))
            for row in csv.DictReader(file)
            if f"{row['source']}/{row['subject']}" in subjects
        ]


def print_clip_errors(settings: AccuracySettings) -> None:
    walks = {}
    for row, clip in sorted(load_held_out_clips(), key=lambda item: len(item[1])):
        subject = row["source"], row["subject"]
        pelvis_m = clip.origins_m[:, LOWER_BODY.pelvis, :2]
        speed_m_s = np.median(np.linalg.norm(np.diff(pelvis_m, axis=0), axis=1)) * clip.rate_hz
        if clip.time_s[-1] >= 3 and speed_m_s > 0.4:
            walks[subject, "running" if speed_m_s > 2 else "walking"] = clip

    def compute_row(kind: str) -> list[object]:
        selected = [clip for (_, clip_kind), clip in sorted(walks.items()) if clip_kind == kind]
        simulations = [
            simulate_clip(clip, settings.first_seed + n) for n, clip in enumerate(selected)
        ]
        runs = [
            [
                _compute_errors(simulation, track_recording(simulation.recording, *configuration))
                for simulation in simulations
            ]
            for configuration in itertools.product(settings.methods, MODES)
        ]
        return [kind, *_create_error_row(runs)]

    note = "Simulated sensors on captured motion: each held-out person's longest clip, 3 s or more."
    kinds = sorted({kind for _, kind in walks}, reverse=True)
    print_table(
        "Simulated, on held-out clips",
        note,
        ["Clips", *_create_error_header(settings)],
        map(compute_row, kinds),
    )


def print_repeatability(settings: AccuracySettings) -> None:
    def compute_row(method: str) -> list[object]:
        std_deg = np.array(
            [
                compute_mounting_std_deg(
                    [
                        track_recording(_simulate_walk("normal", seed, n).recording, method)
                        for n in range(4)
                    ]
                )
                for seed in _get_seeds(settings, "normal")[: settings.person_count]
            ]
        )
        return [
            method,
            std_deg.mean(),
            *(std_deg[:, segments].mean() for segments in SEGMENT_GROUPS.values()),
            std_deg.max(),
        ]

    note = (
        f"SD of the mounting over 4 walks each of {settings.person_count} people. Target: ≤ 2.5°."
    )
    header = ["Method", "Mean", *SEGMENT_GROUPS, "Worst"]
    print_table("Simulated, repeatability", note, header, map(compute_row, settings.methods))


def print_first_calibration(settings: AccuracySettings) -> None:
    def compute_row(gait: str) -> list[object]:
        metrics = np.array(
            [
                compute_first_calibration_metrics(
                    _track_walk(gait, seed, "fused", "live"),
                    _track_walk(gait, seed, "fused", "offline"),
                    _simulate_walk(gait, seed).first_step_s,
                )
                for seed in _get_seeds(settings, gait)
            ]
        )
        cells = [
            f"{format_cell(select_finite(f).mean())} ({format_cell(select_finite(f).max())})"
            for f in metrics.T
        ]
        return [gait, f"{np.isfinite(metrics[:, 0]).sum()} of {len(metrics)}", *cells]

    note = (
        "Live, as mean (largest). The errors are of the first second, against the offline result. "
        "Targets at normal speed: 4 s, 6°, 10°."
    )
    header = ["Gait", "Calibrated", *FIRST_CALIBRATION_HEADER]
    print_table("Simulated, first calibration", note, header, map(compute_row, settings.gaits))


def print_rest_drift(settings: AccuracySettings) -> None:
    def iterate_rows() -> Iterator[list[object]]:
        kinds: list[Activity] = [Stand(REST_DURATION_S), Sit(REST_DURATION_S)]
        for seed, rest in enumerate(kinds, settings.first_seed):
            simulation = simulate([Stand(2), Walk(WALK_DURATION_S), rest, Walk(8)], seed)
            for mode in MODES:
                motion = track_recording(simulation.recording, mode=mode).motion
                errors = angle_errors_deg(motion.wxyz, simulation.truth.wxyz, motion.model)
                mean_errors = errors.reshape(-1, round(simulation.rate_hz), errors[0].size).mean(
                    axis=1
                )
                start, end = 2 + int(WALK_DURATION_S), 2 + int(WALK_DURATION_S + REST_DURATION_S)
                during = np.abs(mean_errors[start + 3 : end - 3] - mean_errors[start + 3]).max(
                    axis=0
                )
                after = np.abs(
                    mean_errors[-5:].mean(axis=0) - mean_errors[start - 7 : start - 2].mean(axis=0)
                )
                valid_percent = format_percent(motion.calibrated[simulation.time_s > start].mean())
                rows = np.searchsorted(motion.time_s, [start + 3, end - 3])
                first_deg, last_deg = np.degrees(motion.angle_std_rad[rows])
                index = np.argmax(last_deg - first_deg)
                yield [
                    type(rest).__name__,
                    mode,
                    valid_percent,
                    *_find_largest_error(motion.model, during),
                    *_find_largest_error(motion.model, after),
                    f"{first_deg[index]:.1f} to {last_deg[index]:.1f}",
                    motion.model.angle_names[index],
                ]

    note = (
        "The largest change of any joint angle's error during ten minutes of rest, and from the "
        "walk before to the walk after. Target: ≤ 3°. Deviation: the stated one that grows most."
    )
    header = ["Rest", "Mode", "Valid", "During", "Angle", "Walk to walk", "Angle"]
    header += ["Deviation", "Angle"]
    print_table("Simulated, long rests", note, header, iterate_rows())


def _find_largest_error(model: KinematicModel, per_angle: Floats) -> tuple[float, str]:
    return per_angle.max(), model.angle_names[per_angle.argmax()]


def print_covariance_consistency(settings: AccuracySettings) -> None:
    def compute_row(label: str, selected: Sequence[str], method: str, mode: str) -> list[object]:
        walks = [(gait, seed) for gait in selected for seed in _get_seeds(settings, gait)]
        calibrations = [_track_walk(*walk, method, mode).calibration for walk in walks]
        true_wxyz = np.array([_simulate_walk(*walk).mounting_wxyz for walk in walks])
        error_rad = log(
            multiply(true_wxyz, inverse(np.array([c.mounting_wxyz for c in calibrations])))
        )
        covariance = np.array(
            [calibration.mounting_covariance_rad2 for calibration in calibrations]
        )
        is_valid = np.isfinite(error_rad).all(axis=-1)
        inside = np.full(is_valid.shape, np.nan)
        inside[is_valid] = is_inside_95_region(error_rad[is_valid], covariance[is_valid])
        percentages = [
            format_percent(select_finite(inside[:, segments]).mean())
            for segments in (slice(None), *SEGMENT_GROUPS.values())
        ]
        predicted_rad2 = np.trace(covariance, axis1=-2, axis2=-1)
        rms_deg = [
            np.degrees(np.sqrt(select_finite(v).mean()))
            for v in ((error_rad**2).sum(axis=-1), predicted_rad2)
        ]
        return [label, f"{method}, {mode}", int(is_valid.sum()), *percentages, *rms_deg]

    groups = {"all": settings.gaits, "normal": ("normal",)}
    results = (compute_row(*group, "fused", mode) for group in groups.items() for mode in MODES)
    note = "Fraction of final mounting errors inside the stated 95 % region. Target: 90–99 %."
    header = ["Gaits", "Method", "Mountings", "All", *SEGMENT_GROUPS, "RMS error", "RMS stated"]
    print_table("Simulated, covariance consistency", note, header, results)
