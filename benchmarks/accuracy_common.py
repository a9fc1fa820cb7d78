"""Metrics and table formatting for the real and the simulated accuracy benchmarks."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.evaluation.scores import score_motion
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between, normalize
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.timing.recording import Recording

MODES = ("offline", "live")
SEGMENT_GROUPS = {
    "Pelvis": [LOWER_BODY.pelvis],
    "Thighs": LOWER_BODY.thighs.tolist(),
    "Shanks": LOWER_BODY.shanks.tolist(),
    "Feet": LOWER_BODY.feet.tolist(),
}
SENSOR_SETS = {
    "one leg": SEGMENTS[:4],
    "no pelvis": SEGMENTS[1:],
    "no feet": tuple(name for name in SEGMENTS if "foot" not in name),
    "no thighs": tuple(name for name in SEGMENTS if "thigh" not in name),
    "hips": ("pelvis", "thigh_r", "thigh_l"),
    "one knee": ("thigh_l", "shank_l"),
}
FIRST_CALIBRATION_HEADER = ("After first step, s", "Flexion", "Segment")
_CHI_SQUARED_95 = 7.815  # three degrees of freedom


@dataclass(frozen=True)
class AccuracySettings:
    methods: tuple[str, ...]
    person_count: int
    first_seed: int
    gaits: tuple[str, ...]
    plot_directory: Path | None


def get_data_directory() -> Path:
    return Path(os.environ.get("IMU_SKELETON_DATA", Path(__file__).resolve().parents[2] / "shared"))


def track_recording(recording: Recording, method: str = "fused", mode: str = "offline") -> Result:
    return track(recording, Parameters(method=method), live=mode == "live")


def track_sensor_set(
    recording: Recording, segments: Sequence[str], mode: str = "offline"
) -> Result:
    streams = {name: recording.streams[name] for name in segments}
    parameters = Parameters(segments=tuple(segments))
    return track(replace(recording, streams=streams), parameters, live=mode == "live")


def find_first_step(foot_samples: Floats) -> int:
    """Return the first row of (T, feet, 6) in which a foot rotates faster than 1 rad/s."""
    return int(np.argmax(np.linalg.norm(foot_samples[..., 3:], axis=-1).max(axis=1) > 1))


def print_table(
    title: str, note: str, header: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print each row as soon as it is computed. NaN becomes a dash."""
    print(f"\n### {title}\n\n{note}\n")
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(format_cell, row))} |", flush=True)


def format_cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.1f}"
    return str(value)


def format_percent(fraction: float) -> str:
    return "–" if np.isnan(fraction) else f"{100 * fraction:.0f} %"


def select_finite(values: object) -> Floats:
    """Return the finite values, or one NaN if there are none, so that a reduction does not warn."""
    flat = np.ravel(np.asarray(values, float))
    return flat[np.isfinite(flat)] if np.isfinite(flat).any() else np.array([np.nan])


def compute_first_calibration_metrics(
    live: Result, offline: Result, first_step_s: float
) -> list[float]:
    """Return the delay, and the first calibrated second's errors against the offline result."""
    if not live.motion.calibrated.any():
        return [np.nan] * 3
    start_s = float(live.motion.time_s[np.argmax(live.motion.calibrated)])
    reference = offline.motion
    scores = score_motion(live.motion, reference.time_s, reference.wxyz, start_s, start_s + 1)
    return [start_s - first_step_s, scores.flexion, scores.segment]


def compute_mounting_std_deg(results: Sequence[Result]) -> Floats:
    """Return (S,) the sample SD of several walks' mountings, as an angle."""
    wxyz = np.array([result.calibration.mounting_wxyz for result in results])
    mean = normalize((wxyz * np.sign((wxyz * wxyz[0]).sum(axis=-1, keepdims=True))).sum(axis=0))
    return np.degrees(
        np.sqrt((compute_angle_between(wxyz, mean) ** 2).sum(axis=0) / (len(wxyz) - 1))
    )


def is_inside_95_region(error_rad: Floats, covariance_rad2: Floats) -> Flags:
    """Return whether each error (..., 3) lies in the 95 % region of its covariance (..., 3, 3)."""
    whitened = np.linalg.solve(covariance_rad2, error_rad[..., None])[..., 0]
    return np.asarray((error_rad * whitened).sum(axis=-1) <= _CHI_SQUARED_95)
