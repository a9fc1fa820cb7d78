"""`Motion.angle_std_rad`."""

import dataclasses

import numpy as np
import pytest
from known_mountings import create_tracker, track_simulation
from walks import simulate_cached_walk, track_cached_walk

from imu_skeleton_tracking import SEGMENTS, Parameters, Tracker, simulate, track
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.numerics.so3_batch import exp, multiply, to_matrix
from imu_skeleton_tracking.simulation import Sit, Stand, Walk


def test_deviation_is_nan_exactly_where_the_angle_is():
    live = track_simulation(simulate_cached_walk(), "no thighs")
    for motion in (live, track_cached_walk().motion):
        np.testing.assert_array_equal(np.isnan(motion.angle_std_rad), np.isnan(motion.angles_rad))
    assert np.isnan(live.angles_rad[0]).all() and np.isfinite(live.angles_rad[-1]).any()


def test_two_deviations_cover_the_error():
    motion = track_cached_walk().motion
    error_rad = np.abs(motion.angles_rad - simulate_cached_walk().truth.angles_rad)
    assert np.mean(error_rad < 2 * motion.angle_std_rad) > 0.9
    assert np.degrees(np.median(motion.angle_std_rad[:, ::3])) < 7


def test_mounting_term_matches_monte_carlo():
    std_rad, frames = 0.05, simulate_cached_walk().checked_frames[:1000]
    uncertain, exact = (
        create_tracker(simulate_cached_walk().mounting_wxyz, mounting_std_rad=value).update(frames)
        for value in (std_rad, 0.0)
    )
    errors = exp(np.random.default_rng(0).normal(0, std_rad, (5000, 7, 3)))
    angles_rad = compute_joint_angles(exact.model, to_matrix(multiply(exact.wxyz[-1], errors)))
    actual_rad = np.sqrt(uncertain.angle_std_rad[-1] ** 2 - exact.angle_std_rad[-1] ** 2)
    np.testing.assert_allclose(actual_rad, angles_rad.std(axis=0), rtol=0.05)


@pytest.mark.parametrize(
    "options", [{"duration_s": 6.0}, {"style": "slow"}, {"style": "shuffling"}], ids=str
)
def test_deviation_grows_with_short_slow_or_unusual_gait(options):
    usual, other = (
        np.mean(
            [track_cached_walk(seed=seed, **each).motion.angle_std_rad[:, ::3] for seed in range(3)]
        )
        for each in ({}, options)
    )
    assert other > 1.05 * usual


@pytest.mark.parametrize(
    ("segments", "limit_deg"),
    [
        pytest.param(("pelvis", "thigh_r", "shank_r", "thigh_l", "shank_l"), 7, id="no feet"),
        pytest.param(SEGMENTS[1:3], 20, id="one knee"),
    ],
)
def test_deviation_covers_a_crouch_with_few_sensors(segments, limit_deg):
    simulation = simulate_cached_walk(style="crouched")
    streams = {name: simulation.recording.streams[name] for name in segments}
    recording = dataclasses.replace(simulation.recording, streams=streams)
    motion = track(recording, Parameters(segments=segments)).motion
    is_tracked = np.isfinite(motion.angles_rad[-1, ::3])
    error_rad = np.abs(motion.angles_rad - simulation.truth.angles_rad)[:, ::3][:, is_tracked]
    assert np.mean(error_rad < 2 * motion.angle_std_rad[:, ::3][:, is_tracked]) > 0.9
    assert np.degrees(error_rad.mean()) < limit_deg


def test_deviation_grows_with_a_missing_neighbor():
    hip_angles = slice(0, 3)
    full, partial = (
        track_simulation(simulate_cached_walk(), name).angle_std_rad for name in ("seven", "hips")
    )
    assert (partial[800:, hip_angles].mean(axis=0) > full[800:, hip_angles].mean(axis=0)).all()


def test_deviation_grows_during_a_long_rest():
    motion = track_simulation(simulate([Stand(1), Walk(10), Sit(300)], seed=5, rate_hz=40))
    early_rad, late_rad = motion.angle_std_rad[np.searchsorted(motion.time_s, [20, 300])]
    assert (late_rad.reshape(6, 3) / early_rad.reshape(6, 3)).max(axis=1).min() > 1.1


def test_uncalibrated_angles_have_a_deviation_that_says_so():
    motion = Tracker(Parameters(publish_uncalibrated=True)).update(simulate_cached_walk(6.0).frames)
    assert np.degrees(motion.angle_std_rad).min() > 90
