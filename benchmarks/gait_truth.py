"""Strides and events against optical markers or a simulation. The tests use this too."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.gait.analysis import analyze_gait
from imu_skeleton_tracking.gait.detector import GaitDetector
from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.simulation.simulator import Simulation
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition
from imu_skeleton_tracking.validation.preprocessing import prepare_frames

# Per recording: heel and toe markers, right and left.
MARKERS = {
    "feet_only": (("R_FCC", "R_TOE"), ("L_FCC", "L_TOE")),
    "neura": (("RHEE", "RTOE"), ("LHEE", "LTOE")),
}
EVENT_RATE_HZ = 204.8


@dataclass(frozen=True)
class GaitComparison:
    count: int
    missed_count: int
    false_positive_count: int
    errors: Floats

    @property
    def rms(self) -> float:
        return float(np.sqrt(np.mean(self.errors**2)))


def read_checked_frames(path: Path) -> CheckedFrames:
    frames = prepare_frames(read_recording(path), Parameters(), live=False).frames
    assert isinstance(frames, CheckedFrames)
    return frames


def find_mid_stances(time_s: Floats, heel_m: Floats) -> np.ndarray:
    """Return the middle frame of each interval, but the first, with a slow heel for 0.1 to 2 s."""
    lag = max(1, round(0.03 / (time_s[1] - time_s[0])))
    displacement_m = np.linalg.norm(
        np.roll(heel_m, -lag, axis=0) - np.roll(heel_m, lag, axis=0), axis=1
    )
    is_slow = displacement_m < 0.12 * (time_s[2 * lag] - time_s[0])
    start, end = np.flatnonzero(np.diff(is_slow, prepend=False, append=False)).reshape(-1, 2).T
    duration_s = time_s[end - 1] - time_s[start]
    return ((start + end) // 2)[(duration_s > 0.1) & (duration_s < 2.0) & (start > 2 * lag)]


def compare_with_markers(strides: Strides, directory: Path) -> GaitComparison:
    """Compare stride lengths in m, over the strides that are steady according to the markers."""
    points = pl.read_csv(directory / "points.csv", infer_schema_length=None)
    time_s, match_counts, errors = points["time"].to_numpy(), [], []
    for foot, names in enumerate(MARKERS[directory.name]):
        heel, toe = (points[f"{name}_x", f"{name}_y"].to_numpy() for name in names)
        mid_stance = find_mid_stances(time_s, heel)
        length_m = np.linalg.norm(np.diff(heel[mid_stance], axis=0), axis=1)
        heading = (toe - heel)[mid_stance] @ np.array([1, 1j])
        is_straight = np.abs(np.angle(heading[1:] / heading[:-1], deg=True)) < 20
        for index in np.flatnonzero(is_straight & (length_m > 0.8 * np.median(length_m))):
            stance_index = np.searchsorted(time_s[mid_stance], strides.next_heel_strike_s)
            matches = strides.stride_length_m[(strides.foot == foot) & (stance_index == index + 1)]
            match_counts.append(len(matches))
            errors += list(matches[:1] - length_m[index])
    duplicate_count = sum(max(count - 1, 0) for count in match_counts)
    return GaitComparison(
        len(match_counts), match_counts.count(0), duplicate_count, np.array(errors)
    )


def match_events(detected_s: list[Floats], expected_s: list[Floats]) -> GaitComparison:
    """Compare event times in s, per foot, with a matching tolerance of 0.2 s."""
    missed_count, false_positive_count, errors = 0, 0, []
    for detected, expected in zip(detected_s, expected_s, strict=True):
        offsets_s = np.unique(detected[np.isfinite(detected)])[:, None] - expected
        is_match = np.abs(offsets_s) < 0.2
        missed_count += int((~is_match.any(axis=0)).sum())
        false_positive_count += len(is_match) - int(is_match.any(axis=0).sum())
        errors += list(offsets_s[is_match])
    return GaitComparison(
        sum(map(len, expected_s)), missed_count, false_positive_count, np.array(errors)
    )


def read_reference_events(directory: Path, column: str) -> list[Floats]:
    """Return `ic` (heel strike) or `tc` (toe-off) of `feet_only`, in s, right and left."""
    events = pl.read_csv(directory / "stride_events_sample.csv")
    return [
        events.filter(foot=foot)[column].to_numpy() / EVENT_RATE_HZ for foot in ("right", "left")
    ]


def compute_length_errors(strides: Strides, time_s: Floats, heel_m: Floats) -> Floats:
    """Return the straight strides' errors in m, against the true heel positions (T, 2, 3)."""
    delay_s = 0.4 * (strides.toe_off_s - strides.heel_strike_s)
    frames = np.searchsorted(time_s, [strides.heel_strike_s, strides.next_heel_strike_s] + delay_s)
    is_selected = (np.abs(strides.turn_deg) < 20) & (frames[1] < len(time_s))
    first, second = heel_m[frames[:, is_selected], strides.foot[is_selected], :2]
    return np.asarray(strides.stride_length_m[is_selected] - np.linalg.norm(second - first, axis=1))


def true_result(walk: Simulation) -> Result:
    """Return the result of an error-free tracker."""
    calibration = Calibration(
        walk.mounting_wxyz,
        np.zeros((walk.truth.model.segment_count, 3, 3)),
        walk.joint_position_m,
        np.zeros((walk.truth.model.joint_count, 2, 3, 3)),
        walk.bias[:, 3:],
        walk.dimensions,
    )
    return Result(walk.truth, walk.time_s, walk.checked_frames, calibration, ())


def select_sensors(frames: CheckedFrames, names: Collection[str]) -> CheckedFrames:
    """Return `frames` of LOWER_BODY with all other sensors lost."""
    condition = np.where([name in names for name in SEGMENTS], frames.condition, Condition.LOST)
    return CheckedFrames(frames.time_s, frames.samples, condition.astype(np.int8))


def compute_live_phase_errors(frames: CheckedFrames, names: Collection[str]) -> Floats:
    """Return, in cycles, the live phase from these sensors minus the offline phase from the feet.

    There is a value for each frame of each steady stride. It is NaN where live gives no phase.
    """
    strides, time_s = analyze_gait(frames).strides, frames.time_s
    phase, errors = GaitDetector().update(select_sensors(frames, names)).phase, [np.zeros(0)]
    for index in np.flatnonzero(strides.steady):
        expected = (time_s - strides.heel_strike_s[index]) / strides.stride_time_s[index]
        is_inside = (expected >= 0) & (expected < 1)
        errors.append(((phase[:, strides.foot[index]] - expected + 0.5) % 1 - 0.5)[is_inside])
    return np.concatenate(errors)


def compute_best_rms(errors: Floats, fraction: float = 0.9) -> float:
    """Return the RMS of the smallest `fraction` of the errors. A missing one counts as largest."""
    return float(np.sqrt(np.mean(np.sort(errors**2)[: int(fraction * len(errors))])))


def compute_step_errors(strides: Strides, time_s: Floats, heel_m: Floats) -> Floats:
    """Return (N, 2) steady strides' errors of step length and width, against heels (T, 2, 2)."""
    errors = []
    for index in np.flatnonzero(strides.steady & np.isfinite(strides.step_time_s)):
        foot, end_s = strides.foot[index], strides.next_heel_strike_s[index]
        strikes_s = np.array(
            [strides.heel_strike_s[index], end_s - strides.step_time_s[index], end_s]
        )
        rows = np.searchsorted(time_s[:-1], strikes_s + 0.25 * strides.stride_time_s[index])
        start_m, other_m, end_m = heel_m[rows, [foot, 1 - foot, foot]]
        forward = (end_m - start_m) / np.linalg.norm(end_m - start_m)
        lateral = np.array([forward[1], -forward[0]]) * (1 - 2 * foot)
        step_m = np.array([strides.step_length_m[index], strides.step_width_m[index]])
        errors.append(step_m - np.array([forward, lateral]) @ (end_m - other_m))
    return np.array(errors)


def read_markers(directory: Path, index: int, axes: str) -> tuple[Floats, Floats]:
    """Return the times, and (T, 2, len(axes)) the heel (0) or toe (1) markers in m."""
    points = pl.read_csv(directory / "points.csv", infer_schema_length=None)
    columns = [[f"{names[index]}_{axis}" for axis in axes] for names in MARKERS[directory.name]]
    return points["time"].to_numpy(), np.stack([points[c].to_numpy() for c in columns], axis=1)


def compute_clearance_errors(strides: Strides, directory: Path) -> Floats:
    """Compare with a toe tip marker's mid-swing minimum, above its height at toe-off, in m."""
    time_s, height_m = read_markers(directory, 1, "z")
    errors = []
    for index in np.flatnonzero(strides.steady):
        toe_off_s, toe_m = strides.toe_off_s[index], height_m[:, strides.foot[index], 0]
        progress = (time_s - toe_off_s) / (strides.next_heel_strike_s[index] - toe_off_s)
        floor_m, swing_m = (toe_m[abs(progress - center) < 0.2].min() for center in (0.0, 0.5))
        errors.append(strides.foot_clearance_m[index] - (swing_m - floor_m))
    return np.array(errors)
