"""Accuracy on real recordings. Two have an optical reference, each of one person."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from accuracy_common import (
    FIRST_CALIBRATION_HEADER,
    MODES,
    SEGMENT_GROUPS,
    AccuracySettings,
    compute_first_calibration_metrics,
    compute_mounting_std_deg,
    find_first_step,
    format_percent,
    get_data_directory,
    is_inside_95_region,
    print_table,
    select_finite,
    track_recording,
)
from matplotlib.figure import Figure
from scipy import ndimage, signal

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.evaluation.scores import (
    Scores,
    align_heading,
    find_nearest_rows,
    score,
    score_motion,
)
from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    inverse,
    log,
    multiply,
    normalize,
    rotate,
    to_matrix,
)
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.recording import Recording, Stream

WALKS_WITH_REFERENCE = ("kuopio/imu", "neura/imu")
PARKINSON = ("parkinson/imu_a", "parkinson/imu_b", "parkinson/imu_c")
RUNNING = "running/imu"


@functools.cache
def load_frames(name: str) -> Frames:
    streams = read_recording(get_data_directory() / "recordings" / f"{name}.csv").streams
    samples = np.stack([streams[segment].samples for segment in SEGMENTS], axis=1)
    return Frames(streams[SEGMENTS[0]].time_s, samples)


def create_recording(time_s: Floats, samples: Floats) -> Recording:
    streams = {name: Stream(time_s, samples[:, index]) for index, name in enumerate(SEGMENTS)}
    return Recording(streams, row_time_s=time_s)


def _find_first_step(name: str) -> int:
    return find_first_step(load_frames(name).samples[:, LOWER_BODY.feet])


def _track_walk(
    name: str, method: str = "fused", mode: str = "offline", skip_standing: bool = False
) -> Result:
    return _track_walk_cached(name, method, mode, skip_standing)


@functools.cache
def _track_walk_cached(name: str, method: str, mode: str, skip_standing: bool) -> Result:
    frames, first = load_frames(name), _find_first_step(name) if skip_standing else 0
    return track_recording(
        create_recording(frames.time_s[first:], frames.samples[first:]), method, mode
    )


def format_label(name: str) -> str:
    return name.removesuffix("/imu").replace("/imu_", " ")


@functools.cache
def _load_references(name: str) -> dict[str, Motion]:
    files = sorted((get_data_directory() / "recordings" / name).parent.glob("reference*.csv"))
    return {file.stem: read_motion_table(file) for file in files}


def _select_reference(name: str, motion: Motion) -> tuple[str, Scores]:
    """Return the reference with the least sum of flexion and segment error, and its scores."""
    scores = {
        stem: score_motion(motion, reference.time_s, reference.wxyz, motion.time_s[0])
        for stem, reference in _load_references(name).items()
    }
    return min(scores.items(), key=lambda item: item[1].flexion + item[1].segment)


def print_walk_errors(settings: AccuracySettings) -> None:
    def iterate_rows(skip_standing: bool) -> Iterator[list[object]]:
        for method, mode in itertools.product(settings.methods, MODES):
            metrics = []
            for name in WALKS_WITH_REFERENCE:
                stem, scores = _select_reference(
                    name, _track_walk(name, method, mode, skip_standing).motion
                )
                errors_deg = np.array(list(scores.per_segment.values()))
                group_errors = [errors_deg[segments].mean() for segments in SEGMENT_GROUPS.values()]
                angle_errors = scores.flexion, scores.adduction, scores.rotation, scores.waveform
                metrics.append([*angle_errors, scores.segment, *group_errors, scores.coverage])
                walk = format_label(name) + stem.removeprefix("reference").replace("_", ", ")
                yield [method, mode, walk, *metrics[-1][:-1], format_percent(scores.coverage)]
            *mean, coverage = np.mean(metrics, axis=0)
            yield [
                method,
                mode,
                "**mean**",
                *(f"**{x:.2f}**" for x in mean[:5]),
                *mean[5:],
                format_percent(coverage),
            ]

    metrics = [
        "Flexion",
        "Adduction",
        "Rotation",
        "Waveform",
        "Segment",
        *SEGMENT_GROUPS,
        "Coverage",
    ]
    header = ["Method", "Mode", "Walk", *metrics]
    note = (
        "Two people, against optical capture. Targets, offline mean: `fused` flexion ≤ 3.5°, "
        "adduction ≤ 4°, segment ≤ 9°; `baseline` waveform ≤ 3.2°, flexion ≤ 7°, segment ≤ 16°."
    )
    print_table("Real walks", note, header, iterate_rows(skip_standing=False))
    note = "The recordings start at the first step. Targets: flexion ≤ 4.2°, segment ≤ 10°."
    print_table("Real walks, without the standing", note, header, iterate_rows(skip_standing=True))


def print_mounting_invariance(settings: AccuracySettings) -> None:
    def compute_row(name: str, method: str, mode: str) -> list[object]:
        frames, original = load_frames(name), _track_walk(name, method, mode).motion
        changes = []
        for seed in range(2):
            rotations = to_matrix(
                normalize(np.random.default_rng(seed).standard_normal((len(SEGMENTS), 4)))
            )
            samples = (frames.samples.reshape(-1, len(rotations), 2, 3) @ rotations).reshape(
                frames.samples.shape
            )
            rotated = track_recording(create_recording(frames.time_s, samples), method, mode).motion
            scores = score(rotated.wxyz, original.wxyz)
            changes.append([scores.segment, max(scores.per_segment.values()), scores.flexion])
        return [format_label(name), method, mode, *(f"{x:.2f}" for x in np.max(changes, axis=0))]

    cases = itertools.product(WALKS_WITH_REFERENCE, settings.methods, MODES)
    note = "The change when each sensor's data is rotated at random; worst of 2. Target: ≤ 0.5°."
    header = ["Walk", "Method", "Mode", "Segment", "Worst segment", "Flexion"]
    print_table(
        "Real walks, mounting invariance", note, header, itertools.starmap(compute_row, cases)
    )


def print_repeatability(settings: AccuracySettings) -> None:
    def compute_row(name: str, method: str) -> list[object]:
        frames = load_frames(name)
        thirds = zip(
            np.array_split(frames.time_s, 3), np.array_split(frames.samples, 3), strict=True
        )
        std_deg = compute_mounting_std_deg(
            [track_recording(create_recording(*third), method) for third in thirds]
        )
        return [
            format_label(name),
            method,
            std_deg.mean(),
            *(std_deg[segments].mean() for segments in SEGMENT_GROUPS.values()),
        ]

    note = "SD of the mounting over the thirds of a walk, each tracked alone. Target: ≤ 2.5°."
    results = itertools.starmap(compute_row, itertools.product(PARKINSON, settings.methods))
    print_table(
        "Real walks, repeatability", note, ["Walk", "Method", "Mean", *SEGMENT_GROUPS], results
    )


def print_first_calibration(settings: AccuracySettings) -> None:
    def compute_row(name: str) -> list[object]:
        first_step_s = float(load_frames(name).time_s[_find_first_step(name)])
        live = _track_walk(name, "fused", "live")
        return [
            format_label(name),
            *compute_first_calibration_metrics(live, _track_walk(name), first_step_s),
        ]

    note = "Live. Errors are the first second's, against the offline result. Targets: 4 s, 6°, 10°."
    header = ["Walk", *FIRST_CALIBRATION_HEADER]
    print_table(
        "Real walks, first calibration",
        note,
        header,
        map(compute_row, (*WALKS_WITH_REFERENCE, *PARKINSON)),
    )


def _compare_with_inclination(result: Result, frames: Frames) -> tuple[float, float]:
    """Return the rest's duration, and the SD of knee flexion minus the accelerometers' value."""
    rate_hz = 1 / np.median(np.diff(frames.time_s))
    window_length = round(rate_hz)
    max_rate_rad_s = np.linalg.norm(frames.samples[..., 3:], axis=-1).max(axis=1)
    is_static = ndimage.maximum_filter1d(max_rate_rad_s, window_length) < 0.3
    mean_force = ndimage.uniform_filter1d(frames.samples[..., :3], window_length // 2, axis=0)
    up = rotate(result.calibration.mounting_wxyz, mean_force[is_static])
    inclination_rad = np.arctan2(-up[..., 0], up[..., 2])
    model = result.motion.model
    flexion_rad = result.motion.angles_rad[is_static][:, 3 * model.knees]
    error_rad = flexion_rad - inclination_rad[:, model.shanks] + inclination_rad[:, model.thighs]
    return is_static.sum() / rate_hz, max(
        np.degrees(select_finite(knee).std()) for knee in error_rad.T
    )


def print_rest_drift(settings: AccuracySettings) -> None:
    def iterate_rows() -> Iterator[list[object]]:
        original, offline = load_frames(RUNNING), _track_walk(RUNNING).motion
        samples = signal.resample_poly(original.samples, 2, 5, axis=0, padtype="line")
        decimated = Frames(original.time_s[0] + np.arange(len(samples)) / 40, samples)
        for (rate, frames), mode in itertools.product(
            {100: original, 40: decimated}.items(), MODES
        ):
            if frames is original:
                result = _track_walk(RUNNING, "fused", mode)
            else:
                result = track_recording(create_recording(frames.time_s, frames.samples), mode=mode)
            angles_deg = np.degrees(result.motion.angles_rad)
            differences_deg = [
                angles_deg[:, column]
                - np.interp(
                    frames.time_s, offline.time_s, np.degrees(offline.angles_rad[:, column])
                )
                for column in 3 * offline.model.knees
            ]
            yield [
                f"{rate} Hz",
                mode,
                format_percent(result.motion.calibrated.mean()),
                *_compare_with_inclination(result, frames),
                max(select_finite(knee).std() for knee in differences_deg),
                max(
                    select_finite(angles_deg[:, column + 2]).std()
                    for column in 3 * offline.model.knees
                ),
            ]

    note = (
        "`running` has no reference. So knee flexion is compared, without its offset, with the "
        "accelerometers' inclinations during rest, and with the offline result at 100 Hz "
        "throughout. All are SDs of the worse knee. Targets: flexion ≤ 2°, rotation ≤ 6°."
    )
    metrics = ["Rest, s", "Flexion, against gravity", "Flexion, against offline", "Knee rotation"]
    print_table("Real, a long rest", note, ["Rate", "Mode", "Valid", *metrics], iterate_rows())


def print_plausibility(settings: AccuracySettings) -> None:
    angle_names = ["hip_flexion", "knee_angle", "ankle_angle", "hip_adduction", "knee_rotation"]

    def compute_row(name: str) -> list[object]:
        result = _track_walk(name)
        if settings.plot_directory:
            _plot_angles(
                result.motion,
                settings.plot_directory / f"{format_label(name).replace(' ', '_')}.png",
            )
        angles_deg = dict(
            zip(
                result.motion.model.angle_names, np.degrees(result.motion.angles_rad).T, strict=True
            )
        )
        ranges = [
            ", ".join(
                "{:.0f} to {:.0f}".format(
                    *np.percentile(select_finite(angles_deg[angle + side]), [1, 99])
                )
                for side in ("_r", "_l")
            )
            for angle in angle_names
        ]
        bones_m = zip(
            result.calibration.model.bone_names, result.calibration.dimensions.bones_m, strict=True
        )
        lengths = {bone: f"{100 * length_m:.0f}" for bone, length_m in bones_m}
        legs = [f"{lengths[f'{kind}_r']}, {lengths[f'{kind}_l']}" for kind in ("thigh", "shank")]
        valid_percent = format_percent(result.motion.calibrated.mean())
        return [format_label(name), valid_percent, lengths["hip_width"], *legs, *ranges]

    note = (
        "Offline. Lengths in cm; angles from the 1st to the 99th percentile. Pairs are right, left."
    )
    header = [
        "Walk",
        "Valid",
        "Hip width",
        "Thighs",
        "Shanks",
        *(f"`{angle}`" for angle in angle_names),
    ]
    print_table(
        "Real, lengths and ranges",
        note,
        header,
        map(compute_row, (*WALKS_WITH_REFERENCE, *PARKINSON, RUNNING)),
    )


def _plot_angles(motion: Motion, path: Path) -> None:
    figure = Figure(figsize=(16, 9), layout="constrained")
    names = motion.model.angle_names
    titles = [name.removesuffix("_r") for name in names if name.endswith("_r")]
    for title, axes in zip(
        titles, figure.subplots(len(titles) // 3, 3, sharex=True).flat, strict=True
    ):
        columns = [names.index(f"{title}_{side}") for side in "rl"]
        axes.plot(motion.time_s, np.degrees(motion.angles_rad[:, columns]), lw=0.7)
        axes.set_title(title)
    figure.legend(["right", "left"])
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def print_covariance_consistency(settings: AccuracySettings) -> None:
    def compute_row(name: str) -> list[object]:
        result = _track_walk(name)
        reference = _load_references(name)[_select_reference(name, result.motion)[0]]
        is_complete = np.isfinite(reference.wxyz).all(axis=(1, 2))
        reference_wxyz = reference.wxyz[is_complete]
        estimate = result.motion.wxyz[
            find_nearest_rows(result.motion.time_s, reference.time_s[is_complete])
        ]
        error_rad = np.nanmean(
            log(multiply(inverse(reference_wxyz), align_heading(estimate, reference_wxyz))), axis=0
        )
        covariance = result.calibration.mounting_covariance_rad2
        is_inside = is_inside_95_region(error_rad, covariance)
        outside = ", ".join(np.array(SEGMENTS)[~is_inside]) or "none"
        feet = result.motion.model.feet
        toe_out = np.degrees([np.abs(error_rad[feet, 2]), 1.96 * np.sqrt(covariance[feet, 2, 2])])
        return [
            format_label(name),
            f"{is_inside.sum()} of {len(is_inside)}",
            outside,
            *("{:.1f}, {:.1f}".format(*x) for x in toe_out),
        ]

    note = (
        "A mounting's error is its segment's mean rotation from the optical reference, whose own "
        "error it includes. Pairs are right, left."
    )
    header = ["Walk", "Inside the 95 % region", "Outside", "Toe-out error", "Stated 95 % bound"]
    print_table(
        "Real walks, covariance consistency", note, header, map(compute_row, WALKS_WITH_REFERENCE)
    )
