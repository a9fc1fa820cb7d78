"""Accuracy on the `kiel` cohort: with seven sensors, with subsets of them, and with a trunk."""

import dataclasses
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from accuracy_common import (
    SENSOR_SETS,
    AccuracySettings,
    find_first_step,
    format_percent,
    get_data_directory,
    print_table,
    select_finite,
    track_sensor_set,
)

from imu_skeleton_tracking.evaluation.cohort import score_cohort
from imu_skeleton_tracking.evaluation.scores import angle_errors_deg, find_nearest_rows
from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.io.writers.write import write_result
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import to_matrix
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.timing.recording import Recording

EXCLUDED_TRIALS = ("standing", "chairrise_fast", "sideways")
ATYPICAL_WALKS = (
    "parkinson/imu_a.csv",
    "parkinson/imu_b.csv",
    "parkinson/imu_c.csv",
    "stiff_knee/imu_sub01_baseline.csv",
    "stiff_knee/imu_sub01_stiff_knee.csv",
    "stiff_knee/imu_sub07_stiff_knee.csv",  # its baseline walk has lagging sensors
)
MAX_CALIBRATION_DELAY_S = 5.0


def _list_trial_directories(pattern: str = "*") -> list[Path]:
    """Return the cohort's trials that have a reference."""
    paths = (get_data_directory() / "recordings" / "kiel").glob(f"*/{pattern}/angles.csv")
    return sorted(path.parent for path in paths if path.parent.name not in EXCLUDED_TRIALS)


def print_cohort_errors(settings: AccuracySettings) -> None:
    trials = _list_trial_directories()
    with tempfile.TemporaryDirectory() as results_directory:
        for trial in trials:
            path = Path(results_directory, trial.parent.name, f"{trial.name}.csv")
            path.parent.mkdir(exist_ok=True)
            write_result(track(read_recording(trial / "imu.csv")), path)
        scores = score_cohort(Path(results_directory), trials[0].parents[1])
    errors, fractions = ("absolute", "bias", "waveform", "repeat"), ("within_2_std", "coverage")
    rows = (
        [angle, *(f"{row[n]:.2f}" for n in errors), *(format_percent(row[n]) for n in fractions)]
        for angle, row in scores.items()
    )
    note = (
        f"{len(trials)} trials, each alone and offline. Targets for flexion: absolute ≤ 4°, "
        "bias ≤ 2°, waveform ≤ 1.6°, repeat ≤ 1.7°. Hip rotation: absolute ≤ 6°."
    )
    print_table("Cohort", note, ["Angle", *errors, *fractions], rows)


class SensorSetErrors(NamedTuple):
    """Of one walk's flexion angles. The errors are NaN if the set gave no angle."""

    delay_s: float  # of the live calibration, after the first step
    rms_deg: float  # against the seven-sensor result
    covered_fraction: float  # of those differences, by two stated deviations
    waveform_increase_deg: float  # against the optical reference; NaN without one


@functools.cache
def _track_seven_sensors(path: Path) -> tuple[Recording, Motion]:
    recording = read_recording(path)
    return recording, track(recording).motion


def _compute_waveform_errors_deg(motion: Motion, reference: Motion) -> Floats:
    """Return (J,) the SD of each flexion angle's error."""
    rows = find_nearest_rows(motion.time_s, reference.time_s)
    errors_deg = angle_errors_deg(motion.wxyz[rows], reference.wxyz)
    return np.array([select_finite(joint).std() for joint in errors_deg[rows >= 0, :, 0].T])


def _compute_sensor_set_errors(path: Path, segments: Sequence[str]) -> SensorSetErrors:
    recording, expected = _track_seven_sensors(path)
    feet = [recording.streams[name] for name in ("foot_r", "foot_l")]
    first_step_s = min(foot.time_s[find_first_step(foot.samples[:, None])] for foot in feet)
    streams = {
        name: dataclasses.replace(
            stream, time_s=stream.time_s[is_early], samples=stream.samples[is_early]
        )
        for name, stream in recording.streams.items()
        for is_early in [stream.time_s < first_step_s + MAX_CALIBRATION_DELAY_S + 1]
    }
    live = track_sensor_set(Recording(streams), segments, "live").motion
    delay_s = live.time_s[live.calibrated].min(initial=np.inf) - first_step_s
    motion = track_sensor_set(recording, segments).motion
    errors_rad = (motion.angles_rad - expected.angles_rad)[:, ::3]
    rms_rad = [np.sqrt(np.mean(select_finite(joint) ** 2)) for joint in errors_rad.T]
    is_covered = np.heaviside(2 * motion.angle_std_rad[:, ::3] - np.abs(errors_rad), 1)
    increase_deg = np.array([np.nan])
    if (reference_path := path.with_name("reference.csv")).is_file():
        reference = read_motion_table(reference_path)
        increase_deg = _compute_waveform_errors_deg(motion, reference)
        increase_deg -= _compute_waveform_errors_deg(expected, reference)
    fields = np.degrees(rms_rad), is_covered, increase_deg
    return SensorSetErrors(delay_s, *(select_finite(field).mean() for field in fields))


def print_sensor_set_errors(settings: AccuracySettings) -> None:
    cohort = [trial / "imu.csv" for trial in _list_trial_directories("walk_[ps]*")]
    paths = [*cohort, *(get_data_directory() / "recordings" / name for name in ATYPICAL_WALKS)]

    def compute_row(name: str) -> list[object]:
        walks = [_compute_sensor_set_errors(path, SENSOR_SETS[name]) for path in paths]
        delay_s, rms_deg, covered_fraction, increase_deg = np.array(walks).T
        atypical_deg = select_finite(rms_deg[len(cohort) :])
        return [
            name,
            int(np.sum(delay_s < MAX_CALIBRATION_DELAY_S)),
            int(np.isfinite(rms_deg).sum()),
            select_finite(rms_deg[: len(cohort)]).mean(),
            f"{atypical_deg.mean():.1f} ({atypical_deg.max():.1f})",
            format_percent(select_finite(covered_fraction).mean()),
            f"{select_finite(increase_deg).mean():+.2f}",
        ]

    note = (
        f"{len(cohort)} walks of the cohort and {len(ATYPICAL_WALKS)} others. Flexion is RMS "
        "against the seven-sensor result, as mean (worst walk). Targets: nine walks in ten within "
        f"{MAX_CALIBRATION_DELAY_S:.0f} s; flexion ≤ 3°; waveform at most 1° worse."
    )
    header = ["Sensors", "Live in time", "Offline", "Cohort", "Others", "Covered", "Waveform"]
    print_table("Sensor sets", note, header, map(compute_row, SENSOR_SETS))


def _compute_inclination_deg(wxyz: Floats) -> Floats:
    """Return (N, 2) the forward and the sideways lean."""
    x, y, z = to_matrix(wxyz)[:, 2].T
    return np.degrees(np.stack([np.arctan2(-x, z), np.arcsin(y)], axis=1))


def print_trunk_errors(settings: AccuracySettings) -> None:
    model, errors_deg = LOWER_BODY_WITH_TRUNK, []
    trunk = model.segment_names.index("trunk")
    for trial in _list_trial_directories():
        recording = read_recording([trial / "imu.csv", trial / "imu_trunk.csv"])
        motion = track_sensor_set(recording, model.segment_names).motion
        reference = read_motion_table(trial / "reference.csv", model=model)
        rows = find_nearest_rows(motion.time_s, reference.time_s)
        error_deg = _compute_inclination_deg(motion.wxyz[rows, trunk])
        error_deg -= _compute_inclination_deg(reference.wxyz[:, trunk])
        is_complete = np.isfinite(reference.wxyz).all(axis=(1, 2))
        errors_deg.append(
            [
                [select_finite(lean).std() for lean in error_deg[(rows >= 0) & mask].T]
                for mask in (True, is_complete)
            ]
        )
    note = (
        "RMS error with each trial's offset removed, over trials. At the edge of the capture "
        "volume, where other segments are missing, the trunk's reference jumps. Target: ≤ 3°."
    )
    by_selection = np.swapaxes(errors_deg, 0, 1)
    table_rows = (
        [name, *np.nanmean(errors, axis=0), *np.nanmedian(errors, axis=0)]
        for name, errors in zip(("All", "With every segment"), by_selection, strict=True)
    )
    header = ["Reference samples", "Forward", "Sideways", "Forward, median", "Sideways, median"]
    print_table("Trunk inclination", note, header, table_rows)
