import numpy as np
import pytest
from walks import (
    create_live_tracker,
    score_interval,
    select_interval,
    simulate_cached_walk,
    track_cached_walk,
)

from imu_skeleton_tracking import Frames, Parameters, SegmentState, Tracker, simulate, track
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.simulation import Sit, Stand, Walk


def test_offline_gives_every_frame_of_one_rigid_skeleton():
    result = track_cached_walk()
    motion, offsets_m = result.motion, result.calibration.dimensions.joint_offsets_m
    assert motion.calibrated.all()
    np.testing.assert_allclose(
        motion.angles_rad,
        compute_joint_angles(LOWER_BODY, so3_batch.to_matrix(motion.wxyz)),
        atol=1e-9,
    )
    bones_m = motion.position_m[:, LOWER_BODY.children] - motion.position_m[:, LOWER_BODY.parents]
    np.testing.assert_allclose(
        bones_m, so3_batch.rotate(motion.wxyz[:, LOWER_BODY.parents], offsets_m), atol=1e-9
    )


def test_the_world_starts_on_the_floor_facing_forward():
    motion, truth = track_cached_walk().motion, simulate_cached_walk().truth
    np.testing.assert_allclose(motion.position_m[0, LOWER_BODY.feet, 2], 0.075, atol=0.025)
    travel_m = motion.position_m[-1, 0] - motion.position_m[0, 0]
    distance_m = np.linalg.norm(truth.position_m[-1, 0] - truth.position_m[0, 0])
    assert np.linalg.norm(travel_m) == pytest.approx(distance_m, rel=0.03)
    assert travel_m[0] > 0.95 * distance_m


def test_rates_are_the_derivatives_of_angles_and_position():
    motion = track_cached_walk(8.0, rate_hz=500).motion
    differences = np.gradient(motion.angles_rad, motion.time_s, axis=0)
    assert np.sqrt(np.mean((differences - motion.angle_rates_rad_s) ** 2, axis=0)).max() < 0.04
    velocity = so3_batch.rotate(motion.wxyz[:, 0], motion.pelvis_twist[:, :3])
    moved = np.gradient(motion.position_m[:, 0], motion.time_s, axis=0)
    assert np.sqrt(np.mean((moved - velocity) ** 2)) < 0.05


def test_nothing_is_given_before_calibration():
    motion = create_live_tracker().update(simulate_cached_walk().frames)
    first = motion.calibrated.argmax()
    assert 0 < motion.time_s[first] - simulate_cached_walk().first_step_s < 4
    assert motion.calibrated[first:].all()
    withheld = motion.state != SegmentState.CALIBRATED
    assert np.isnan(motion.wxyz[withheld]).all() and np.isnan(motion.in_parent[withheld]).all()
    assert np.isnan(motion.angles_rad[withheld.all(axis=1)]).all()


def test_publish_uncalibrated_gives_the_sensors_own_orientations_from_the_start():
    simulation = simulate_cached_walk(6.0)
    motion = Tracker(Parameters(publish_uncalibrated=True)).update(simulation.frames)
    assert np.isfinite(motion.in_parent).all() and not motion.calibrated.any()
    up = so3_batch.to_matrix(motion.wxyz[-1])[:, 2]
    np.testing.assert_allclose(up, simulation.R_world_imu[-1, :, 2], atol=0.06)


@pytest.mark.parametrize("lost", [0, 1, 2, 3])
def test_a_lost_sensor_costs_only_its_joints_and_rejoins(lost):
    simulation = simulate_cached_walk(20.0)
    samples = simulation.frames.samples.copy()
    samples[1000:1100, lost] = np.nan
    motion = create_live_tracker().update(Frames(simulation.frames.time_s, samples))
    its_joints = (lost == LOWER_BODY.parents) | (lost == LOWER_BODY.children)
    assert motion.state[1050, lost] == SegmentState.LOST
    assert np.isnan(motion.angles_rad[1050].reshape(6, 3)[its_joints]).all()
    assert np.isfinite(motion.angles_rad[800:].reshape(-1, 6, 3)[:, ~its_joints]).all()
    assert motion.calibrated[1400:].all()
    clean = create_live_tracker().update(simulation.frames)
    assert np.degrees(np.nanmax(np.abs(motion.angles_rad - clean.angles_rad)[1110:, ::3])) < 2.5
    assert np.nanmax(np.linalg.norm(np.diff(motion.position_m[:, 0], axis=0), axis=1)) < 0.025


def test_a_looping_recording_carries_on_from_where_it_was():
    tracker, frames = create_live_tracker(), simulate_cached_walk().frames
    first, second = tracker.update(frames), tracker.update(frames)
    assert second.calibrated[-500:].all()
    resumed_m = second.position_m[np.isfinite(second.position_m[:, 0, 0]).argmax(), 0]
    assert np.linalg.norm(resumed_m - first.position_m[-1, 0]) < 0.1
    assert score_interval(second, simulate_cached_walk(), start_s=8).segment < 7


@pytest.mark.parametrize("rest", [Stand(600), Sit(600)], ids=["standing", "sitting"])
def test_ten_minutes_of_rest_change_no_error(rest):
    simulation = simulate([Stand(2), Walk(15), rest], seed=5, rate_hz=40)
    motion = create_live_tracker().update(simulation.frames)
    error = np.degrees(motion.angles_rad - simulation.truth.angles_rad)
    resting = error[(motion.time_s > 25) & (motion.time_s < 610)]
    assert np.abs(resting - resting[0]).max() < 3


def test_a_sensor_that_returns_at_rest_is_unverified_until_the_wearer_walks():
    simulation = simulate([Stand(1), Walk(9), Stand(8), Walk(7)], seed=3)
    samples = simulation.frames.samples.copy()
    samples[1300:1400, 2] = np.nan
    frames = Frames(simulation.frames.time_s, samples)
    tracker = create_live_tracker(Parameters(publish_unverified=True))
    resting = tracker.update(select_interval(frames, 0, 17))
    assert resting.state[-1, 2] == SegmentState.UNVERIFIED
    assert resting.state[-1, 1] == SegmentState.CALIBRATED
    assert score_interval(resting, simulation, start_s=16).flexion < 5
    assert tracker.update(select_interval(frames, 17)).calibrated[-1]


def test_a_recording_without_walking_is_withheld_by_name():
    result = track(simulate([Stand(5)], seed=1).recording)
    assert np.isnan(result.motion.angles_rad).all()
    assert any(note.startswith("thigh_l") and "withheld" in note for note in result.notes)


def test_offline_has_no_step_where_two_blocks_of_smoothing_meet():
    simulation = simulate([Walk(6), Stand(20), Walk(5)], seed=2)
    motion = track(simulation.recording).motion
    error = np.degrees(motion.angles_rad - simulation.truth.angles_rad)[1500:2500]
    assert np.abs(np.diff(error, axis=0)).max() < 0.03
