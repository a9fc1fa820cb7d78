"""Knee encoders on the rigid frame of `rigid_scenarios.py`: `python benchmarks/encoders.py`.

That model is in `IMU_SKELETON_DATA`, by default `../shared`. Errors are of the worse knee.
"""

import dataclasses
import runpy
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import single_thread  # noqa: F401

# isort: split
import click
import numpy as np
from accuracy_common import format_percent, get_data_directory, print_table, select_finite
from scipy.spatial.transform import Rotation

from imu_skeleton_tracking.io.config.calibration_file import load_calibration
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.pipeline import track
from imu_skeleton_tracking.timing.recording import EncoderStream, Recording, Stream

KNEES = ("knee_angle_r", "knee_angle_l")
SLIP_RAD, SLIP_DURATION_S = np.radians(8), 0.3


class EncoderModel(NamedTuple):
    rate_hz: float
    delay_s: float  # that its timestamps do not show
    counts_per_turn: int


# One per seed.
ENCODER_MODELS = (
    EncoderModel(100, 0.0, 4096),
    EncoderModel(50, 0.02, 4096),
    EncoderModel(500, 0.005, 16384),
    EncoderModel(25, 0.04, 1024),
    EncoderModel(200, -0.01, 2048),
)


@dataclasses.dataclass(frozen=True)
class Trial:
    time_s: Floats
    samples: Floats  # (T, S, 6)
    knees_rad: Floats  # (T, 2)
    calibration: Calibration
    encoder: EncoderModel

    def compute_errors_deg(
        self, has_encoders: bool = True, is_fixed: bool = True, live: bool = True
    ) -> Floats:
        """Return (T, 2), with NaN where a knee is withheld."""
        time_s, (rate_hz, delay_s, counts) = self.time_s, self.encoder
        stamps_s, step_rad = np.arange(0.003, time_s[-1], 1 / rate_hz), 2 * np.pi / counts
        encoders = {
            f"{name}_encoder": EncoderStream(
                stamps_s, (np.interp(stamps_s - delay_s, time_s, rad) / step_rad).round() * step_rad
            )
            for name, rad in zip(KNEES, self.knees_rad.T, strict=True)
        }
        streams = {name: Stream(time_s, self.samples[:, i]) for i, name in enumerate(SEGMENTS)}
        recording = Recording(streams, time_s, encoders=encoders if has_encoders else {})
        result = track(recording, live=live, calibration=self.calibration if is_fixed else None)
        angles_rad = result.motion.angles_rad[:, [ANGLE_NAMES.index(name) for name in KNEES]]
        return np.degrees(angles_rad - self.knees_rad)


def create_trial(model: dict[str, Any], name: str, seed: int) -> Trial:
    table, angles, mountings = model["simulate_scenario"](model["SCENARIOS"][name](), seed)
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "mountings.yaml")).write_text(model["format_mountings"](mountings))
        calibration = load_calibration(path)
    values, knees_rad = table.to_numpy(), np.radians(angles[list(KNEES)].to_numpy())
    samples = values[:, 1:].reshape(len(values), -1, 6)
    encoder = ENCODER_MODELS[seed % len(ENCODER_MODELS)]
    return Trial(values[:, 0].copy(), samples, knees_rad, calibration, encoder)


def measure_slip_delay_s(trial: Trial, rng: np.random.Generator, is_flexion: bool) -> float:
    """Return the time from the end of a random slip until its knee is withheld, or infinity."""
    segment = rng.choice([*LOWER_BODY.thighs, *LOWER_BODY.shanks])
    axis = np.array([0.0, rng.choice([-1, 1]), 0.0]) if is_flexion else rng.normal(size=3)
    mounting = Rotation.from_quat(trial.calibration.mounting_wxyz[segment], scalar_first=True)
    axis = mounting.inv().apply(axis / np.linalg.norm(axis))
    end_s = rng.uniform(2, 25)
    rows = trial.time_s < end_s + 2
    time_s, samples = trial.time_s[rows], trial.samples[rows]
    progress = np.clip((time_s - end_s) / SLIP_DURATION_S + 1, 0, 1)
    angle_rad = SLIP_RAD * progress**2 * (3 - 2 * progress)
    for channels in (slice(0, 3), slice(3, 6)):
        rotations = Rotation.from_rotvec(np.outer(-angle_rad, axis))
        samples[:, segment, channels] = rotations.apply(samples[:, segment, channels])
    samples[:, segment, 3:] += np.outer(np.gradient(angle_rad, time_s), axis)
    slipped = Trial(time_s, samples, trial.knees_rad[rows], trial.calibration, trial.encoder)
    errors_deg = slipped.compute_errors_deg()[:, LOWER_BODY.segment_sides[segment]]
    return float(time_s[np.isnan(errors_deg) & (progress > 0)].min(initial=np.inf) - end_s)


def format_errors(errors_deg: list[Floats]) -> str:
    """Return the largest RMS error, and the fraction of frames that is given."""
    columns = [select_finite(column) for errors in errors_deg for column in errors.T]
    rms_deg = select_finite([np.sqrt(np.mean(column**2)) for column in columns]).max()
    fraction = format_percent(np.isfinite(np.concatenate(errors_deg)).mean())
    return "–" if np.isnan(rms_deg) else f"{rms_deg:.2f} ({fraction})"


def iterate_rows(names: tuple[str, ...], seed_count: int) -> Iterator[list[str]]:
    model = runpy.run_path(str(get_data_directory() / "rigid_scenarios.py"))
    for name in names or model["SCENARIOS"]:
        trials = [create_trial(model, name, seed) for seed in range(seed_count)]
        modes: list[dict[str, bool]] = [{"has_encoders": False}, {}, {"live": False}]
        modes.append({"is_fixed": False})
        row = [format_errors([t.compute_errors_deg(**mode) for t in trials]) for mode in modes]
        rng = np.random.default_rng(list(name.encode()))
        for is_flexion in (True, False):
            delays_s = np.array([measure_slip_delay_s(t, rng, is_flexion) for t in trials])
            row.append(f"{np.sum(delays_s <= 0.3)}/{seed_count}, {delays_s.max():+.2f} s")
        yield [name, *row]


@click.command()
@click.argument("names", nargs=-1, metavar="[SCENARIO]...")
@click.option("--seeds", "seed_count", default=5, show_default=True)
def main(names: tuple[str, ...], seed_count: int) -> None:
    """Print the table for all scenarios, or for those named."""
    print_table(
        "Knee encoders",
        "RMS degrees in the worst seed, and the frames given. For 8° slips, how many are withheld "
        "within 0.3 s of their end, and the latest.",
        ("Scenario", "IMUs alone", "Live", "Offline", "Cold start", "Flexion slip", "Any axis"),
        iterate_rows(names, seed_count),
    )


if __name__ == "__main__":
    main()
