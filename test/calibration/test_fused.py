"""The `fused` method end to end, on simulated and real recordings."""

import numpy as np
import pytest
from walks import score_interval, simulate_cached_walk, track_cached_walk

from imu_skeleton_tracking import Parameters, read_recording, simulate, track
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES
from imu_skeleton_tracking.simulation import Stand, Walk

KNEE_ANGLES = [ANGLE_NAMES.index(f"knee_angle_{side}") for side in "rl"]


@pytest.mark.parametrize("style", ["crouched", "stiff_kneed", "shuffling", "elderly", "prosthetic"])
def test_calibration_preserves_knee_offset_and_range(style):
    offsets, range_errors = [], []
    for seed in range(3):
        actual, expected = (
            track_cached_walk(seed=seed, style=style).motion,
            simulate_cached_walk(seed=seed, style=style).truth,
        )
        actual, expected = (
            np.degrees(motion.angles_rad[400:, KNEE_ANGLES]) for motion in (actual, expected)
        )
        offsets.append((actual - expected).mean(axis=0))
        range_errors.append(np.ptp(actual, axis=0) - np.ptp(expected, axis=0))
    assert (
        np.sqrt(np.mean(np.square(offsets))) < 5 and np.sqrt(np.mean(np.square(range_errors))) < 5
    )


@pytest.mark.parametrize(
    "activity",
    [Walk(20, speed_m_s=0.2), Walk(10, treadmill=True), Walk(10, direction_deg=180)],
    ids=["0.2 m/s", "treadmill", "backwards"],
)
def test_slow_treadmill_and_backward_gait_calibrate(activity):
    simulation = simulate([Stand(1), activity], seed=6)
    scores = score_interval(track(simulation.recording).motion, simulation)
    assert scores.coverage == 1 and scores.segment < 8


def test_sideways_start_publishes_no_wrong_angles():
    simulation = simulate([Stand(1), Walk(10, direction_deg=90), Walk(8)], seed=6)
    motion = track(simulation.recording, live=True).motion
    assert motion.calibrated[-1]
    assert np.degrees(np.nanmax(np.abs(motion.angles_rad - simulation.truth.angles_rad))) < 25


def test_fused_error_is_below_60_percent_of_baseline():
    ratios = []
    for seed in range(3):
        simulation = simulate_cached_walk(seed=seed)
        baseline = track(simulation.recording, Parameters(method="baseline")).motion
        fused = track_cached_walk(seed=seed).motion
        ratios.append(
            score_interval(fused, simulation).segment / score_interval(baseline, simulation).segment
        )
    assert np.mean(ratios) < 0.6


@pytest.mark.parametrize(
    "name", ["parkinson/imu_a.csv", "parkinson/imu_b.csv", "parkinson/imu_c.csv", "running/imu.csv"]
)
def test_atypical_real_gait_gives_plausible_bones_and_knee_angles(shared, name):
    result = track(read_recording(shared / "recordings" / name))
    assert np.isfinite(result.motion.angles_rad).mean() >= 0.995
    bones_m = result.calibration.dimensions.bones_m
    assert 0.13 < bones_m[0] < 0.24 and ((bones_m[1:] > 0.33) & (bones_m[1:] < 0.55)).all()
    knee_range_deg = np.degrees(
        np.nanpercentile(result.motion.angles_rad[:, KNEE_ANGLES], [1, 99], axis=0)
    )
    assert (
        (knee_range_deg[0] > -12).all()
        and (knee_range_deg[1] > 25).all()
        and (knee_range_deg[1] < 130).all()
    )
