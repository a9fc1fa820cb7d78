"""The misleading duration of injected faults, and false alerts on fault-free sensors."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import accuracy_real as real
import numpy as np
from accuracy_common import MODES, AccuracySettings, get_data_directory, print_table

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.evaluation.fault_injection import (
    CONFIGURATION_FAULTS,
    FAULTS,
    SIGNAL_FAULTS,
    Fault,
    compute_misleading_duration,
    inject_fault,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import to_matrix
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.simulation import mixed_activity, simulate
from imu_skeleton_tracking.timing.frames import Frames


class Trial(NamedTuple):
    name: str
    onset_s: float


WALKS = (
    Trial("parkinson/imu_b", 12.0),
    Trial("parkinson/imu_c", 20.0),
    Trial("stiff_knee/imu_sub01_stiff_knee", 15.0),
    Trial("kiel/pp001/walk_turn/imu", 16.0),
    Trial("kiel/pp007/walk_turn/imu", 15.0),
)
RESTS = (Trial("parkinson/imu_a", 17.0), Trial("running/imu", 22.0))  # standing, and sitting
SENSOR_SETS = {
    "one leg": ("thigh_l", "shank_l", "foot_l"),
    "hips": ("pelvis", "thigh_r", "thigh_l"),
    "one knee": ("thigh_r", "shank_r"),
    "no feet": tuple(name for name in SEGMENTS if not name.startswith("foot")),
    "no pelvis": SEGMENTS[1:],
    "no thighs": ("shank_r", "foot_r", "shank_l", "foot_l"),
}
KNOCK, SLIP, SMALL_SLIP, _, _, CREEP = FAULTS
# After the onset, by time to alert. A configuration fault is scored from the first sample.
_SCORED_S = {0.3: 4.0, 1.0: 8.0, 2.0: 20.0}
_CONFIGURATION_SCORED_S = 13.0
_TIME_SCALES = (1.28, 0.8)
_CLEAN_PATTERNS = (
    *(f"kiel/*/{trial}/imu.csv" for trial in ("walk_turn", "tug", "slalom", "obstacle_*")),
    *("parkinson/imu_[abc].csv", "stiff_knee/imu_sub01*.csv", "running/imu.csv"),
)


def _track_frames(frames: Frames, mode: str, segments: tuple[str, ...] = SEGMENTS) -> Result:
    recording = real.create_recording(frames.time_s, frames.samples)
    return track(recording, Parameters(segments=segments), live=mode == "live")


@functools.cache
def _track_clean(
    name: str, end_s: float, mode: str, segments: tuple[str, ...] = SEGMENTS
) -> tuple[Frames, Result]:
    frames = real.load_frames(name)
    frames = Frames(frames.time_s - frames.time_s[0], frames.samples)
    frames = frames[: frames.time_s.searchsorted(end_s)]
    return frames, _track_frames(frames, mode, segments)


def _measure_durations(
    fault: Fault,
    trials: Sequence[Trial],
    mode: str,
    step: int = 1,
    segments: tuple[str, ...] = SEGMENTS,
) -> Iterator[float]:
    """The fault is on every `step`-th sensor, about its flexion axis, with alternating signs."""
    for index, (name, onset_s) in enumerate(trials):
        end_s = onset_s + _SCORED_S[fault.time_to_alert_s] if onset_s else _CONFIGURATION_SCORED_S
        frames, clean = _track_clean(name, end_s, mode, segments)
        axes = to_matrix(clean.calibration.mounting_wxyz)[:, 1]
        for segment in map(SEGMENTS.index, segments[index % step :: step]):
            if np.isfinite(axis := axes[segment] * (-1) ** (index + segment)).all():
                faulty = inject_fault(frames, fault, segment, axis, onset_s)
                motion = _track_frames(faulty, mode, segments).motion
                yield compute_misleading_duration(motion, clean.motion)


def _measure_time_scale(factor: float, mode: str) -> Iterator[float]:
    for name, _ in WALKS:
        frames, clean = _track_clean(name, _CONFIGURATION_SCORED_S, mode)
        try:
            motion = _track_frames(Frames(frames.time_s * factor, frames.samples), mode).motion
        except InputError:  # refused
            yield 0.0
        else:
            yield compute_misleading_duration(motion, clean.motion)


def _format_durations(durations: Iterator[float], limit_s: float) -> str:
    durations_s = np.array(list(durations))
    within_count = (durations_s.round(3) <= limit_s).sum()
    figures = f"{np.median(durations_s):.2f} / {durations_s.max():.2f}"
    return f"{figures}, {within_count} of {len(durations_s)}"


def _format_row(name: str, fault: Fault, trials: Sequence[Trial]) -> list[object]:
    limit_s = fault.time_to_alert_s
    cells = [_format_durations(_measure_durations(fault, trials, mode), limit_s) for mode in MODES]
    return [name, limit_s, *cells]


def print_misleading_durations(settings: AccuracySettings) -> None:
    def iterate_rows() -> Iterator[list[object]]:
        for name, fault in (FAULTS | SIGNAL_FAULTS).items():
            yield _format_row(name, fault, WALKS)
        for name in (KNOCK, SLIP):
            yield _format_row(f"{name}, at rest", FAULTS[name], RESTS)
        for name, fault in CONFIGURATION_FAULTS.items():
            yield _format_row(name, fault, [Trial(walk.name, 0.0) for walk in WALKS])
        for factor in _TIME_SCALES:
            cells = [_format_durations(_measure_time_scale(factor, mode), 1.0) for mode in MODES]
            yield [f"time scale, {factor}", 1.0, *cells]

    note = "Median / largest in seconds, and the runs within the limit."
    header = ["Fault", "Limit, s", *MODES]
    print_table("Real recordings, misleading duration", note, header, iterate_rows())
    _print_sensor_sets()


def _find_alerts(motion: Motion) -> tuple[Floats, int, int]:
    """Return the alerts' durations, and the counts of given and of expected flexion values.

    Each joint counts from its first angle on.
    """
    is_given = np.isfinite(motion.angles_rad[:, ::3])
    is_expected = np.logical_or.accumulate(is_given)
    is_withheld = (is_expected & ~is_given).any(axis=1)
    edges = np.flatnonzero(np.diff(is_withheld, prepend=False, append=False))
    durations_s = np.diff(edges)[::2] * np.median(np.diff(motion.time_s))
    return durations_s, int(is_given.sum()), int(is_expected.sum())


def _summarize_alerts(motions: Iterator[Motion]) -> list[object]:
    durations, given_counts, expected_counts = zip(*map(_find_alerts, motions), strict=True)
    durations_s, fraction = np.concatenate(durations), sum(given_counts) / sum(expected_counts)
    return [len(durations_s), durations_s.max(initial=0.0), f"{100 * fraction:.2f} %"]


def _print_sensor_sets() -> None:
    directory = get_data_directory() / "recordings"
    paths = [path for pattern in _CLEAN_PATTERNS for path in sorted(directory.glob(pattern))]
    clean = [real.load_frames(str(path.relative_to(directory).with_suffix(""))) for path in paths]
    fault_names = SLIP, SMALL_SLIP, CREEP

    def iterate_rows() -> Iterator[list[object]]:
        for name, segments in {"all seven": SEGMENTS, **SENSOR_SETS}.items():
            motions = (_track_frames(frames, "live", segments).motion for frames in clean)
            row = [name, *_summarize_alerts(motions)]
            for fault in (FAULTS[fault_name] for fault_name in fault_names):
                step = 1 if len(segments) < 4 else 2
                durations = _measure_durations(fault, WALKS, "live", step, segments)
                is_new = name in SENSOR_SETS
                row.append(_format_durations(durations, fault.time_to_alert_s) if is_new else "")
            yield row

    duration_min = sum(np.ptp(frames.time_s) for frames in clean) / 60
    note = f"Live. Alerts in {duration_min:.0f} fault-free minutes, and misleading durations."
    header = ["Sensors", "Alerts", "Longest, s", "Given", *fault_names]
    print_table("Real recordings, sensor sets", note, header, iterate_rows())


def print_false_alarms(settings: AccuracySettings) -> None:
    def iterate_rows() -> Iterator[list[object]]:
        for seed in range(settings.first_seed, settings.first_seed + settings.person_count):
            result = track(simulate(mixed_activity(3600.0, seed), seed).recording, live=True)
            yield [seed, *_summarize_alerts(iter([result.motion])), len(result.notes)]

    note = "Live. An hour of all activities and styles, after the first calibration."
    header = ["Seed", "Alerts", "Longest, s", "Given", "Notes"]
    print_table("Simulated, false alerts", note, header, iterate_rows())
