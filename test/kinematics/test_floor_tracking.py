"""The height on level ground, stairs and ramps, and the world position of every chain."""

import functools

import numpy as np
import pytest
from known_mountings import SENSOR_SETS, create_tracker, track_simulation
from walks import simulate_cached_walk

from imu_skeleton_tracking import simulate
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, rotate
from imu_skeleton_tracking.simulation import Clip, Stairs, Stand, Walk, simulate_clip
from imu_skeleton_tracking.timing.frames import CheckedFrames


@functools.cache
def simulate_stairs(rise_m):
    return simulate([Stand(1), Walk(5), Stairs(6, rise_m), Walk(5), Stand(1)], seed=1)


def compute_height_change_m(motion, segment):
    return motion.position_m[-1, segment, 2] - motion.position_m[80, segment, 2]


@pytest.mark.parametrize("sensor_set", SENSOR_SETS)
def test_every_segment_stays_at_its_true_height_on_level_ground(sensor_set):
    simulation = simulate_cached_walk(40.0)
    motion = track_simulation(simulation, sensor_set)
    error_m = (motion.position_m - simulation.truth.position_m)[-1000:, motion.is_active, 2]
    has_foot = motion.is_active[LOWER_BODY.feet].any()
    assert np.abs(error_m.mean(axis=0)).max() < (0.08 if has_foot else 0.15)


@pytest.mark.parametrize("sensor_set", ["leg", "knee", "no pelvis", "no thighs"])
def test_chain_roots_move_as_their_joints_do(sensor_set):
    simulation = simulate_cached_walk(40.0)
    motion = track_simulation(simulation, sensor_set)
    roots = LOWER_BODY.get_chain_roots(motion.is_active)
    speeds_m_s = [
        np.linalg.norm(np.diff(each.position_m[1000:3500:20, roots], axis=0), axis=2) / 0.2
        for each in (motion, simulation.truth)
    ]
    assert np.sqrt(np.mean(np.subtract(*speeds_m_s) ** 2)) < 0.2


@pytest.mark.parametrize("rise_m", [0.17, -0.17])
@pytest.mark.parametrize(
    ("sensor_set", "tolerance"), [("seven", 0.1), ("leg", 0.1), ("no feet", 0.35)]
)
def test_stairs_keep_their_height(sensor_set, tolerance, rise_m):
    simulation = simulate_stairs(rise_m)
    motion = track_simulation(simulation, sensor_set)
    expected_m = compute_height_change_m(simulation.truth, 4)
    assert compute_height_change_m(motion, 4) == pytest.approx(expected_m, rel=tolerance)


@pytest.mark.parametrize("slope_deg", [5, -3])
def test_ramps_keep_their_height(slope_deg):
    clip, wxyz = simulate_cached_walk().clip, from_axis_angle(1, -np.radians(slope_deg))
    tilted = Clip(clip.rate_hz, multiply(wxyz, clip.wxyz), rotate(wxyz, clip.joints_m))
    simulation = simulate_clip(tilted, seed=1)
    expected_m = compute_height_change_m(simulation.truth, 0)
    actual_m = compute_height_change_m(track_simulation(simulation), 0)
    assert actual_m == pytest.approx(expected_m, rel=0.25)


def test_level_floor_takes_every_step_for_level():
    motion = track_simulation(simulate_stairs(0.17), "no feet", level_floor=True)
    assert abs(compute_height_change_m(motion, 0)) < 0.1


def test_vertical_accelerometer_error_does_not_lift_the_skeleton():
    simulation = simulate_cached_walk(40.0)
    frames = simulation.checked_frames
    samples = frames.samples.copy()
    # In swing only, so that the filter cannot take it for a bias.
    for leg, foot in enumerate(LOWER_BODY.feet):
        is_swinging = ~simulation.contact[:, leg]
        samples[is_swinging, foot, :3] += 0.15 * simulation.R_world_imu[is_swinging, foot, 2]
    tracker = create_tracker(simulation.mounting_wxyz)
    motion = tracker.update(CheckedFrames(frames.time_s, samples, frames.condition))
    assert np.abs(motion.position_m - simulation.truth.position_m)[-1000:, 0, 2].mean() < 0.08
