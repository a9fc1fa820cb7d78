"""Slips, loaded calibrations, freezing and epochs."""

from dataclasses import replace

import numpy as np
import pytest
from walks import (
    create_live_tracker,
    create_recording,
    rotate_samples,
    score_interval,
    select_interval,
    simulate_cached_walk,
    track_cached_walk,
)

from imu_skeleton_tracking import (
    SEGMENTS,
    Frames,
    InputError,
    Parameters,
    SegmentState,
    Tracker,
    simulate,
    track,
    track_session,
)
from imu_skeleton_tracking.batch.session import pool_calibrations
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.simulation import Slip, Stand

SLIP_S = 10.0


def slipping(segment, axis):
    return simulate_cached_walk(
        22.0, slips=(Slip(segment, SLIP_S, angle_deg=25, duration_s=0.3, axis=axis),)
    )


def mountings(wxyz, epoch, deviation_rad=0.05):
    covariance = np.tile(deviation_rad**2 * np.eye(3), (7, 1, 1))
    return Mountings(wxyz, covariance, np.ones((7, 6)), np.full(7, epoch))


def restrapped(frames, segment, degrees):
    wxyz = so3_batch.from_axis_angle(0, np.radians(degrees) * (np.arange(7) == segment))
    return Frames(frames.time_s, rotate_samples(frames.samples, wxyz))


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, -1, 0), (0, 0, 1)], ids=list("xyz"))
@pytest.mark.parametrize("segment", ["pelvis", "thigh_l", "shank_r", "foot_l"])
def test_a_slip_is_withheld_and_recalibrates_alone(segment, axis):
    simulation, index, tracker = (
        slipping(segment, axis),
        SEGMENTS.index(segment),
        create_live_tracker(),
    )
    tracker.update(select_interval(simulation.frames, 0, SLIP_S + 3))
    status = tracker.status()[index]
    assert status.state == SegmentState.SLIPPING and segment in status.reason
    motion = tracker.update(select_interval(simulation.frames, SLIP_S + 3))
    assert (np.delete(motion.state, index, axis=1) == SegmentState.CALIBRATED).all()
    assert motion.calibrated[motion.time_s > SLIP_S + 10].all()
    clean = select_interval(simulate_cached_walk(22.0).frames, 0)
    before = score_interval(
        create_live_tracker().update(clean), simulate_cached_walk(22.0), start_s=SLIP_S + 10
    )
    after = score_interval(motion, simulation, start_s=SLIP_S + 10)
    assert after.per_segment[segment] < before.per_segment[segment] + 4


def test_offline_gives_no_frame_of_a_slip():
    simulation = slipping("thigh_l", (0, -1, 0))
    result = track(simulation.recording)
    motion = result.motion
    error = np.degrees(np.abs(motion.angles_rad - simulation.truth.angles_rad))
    assert np.nanmax(error[:, 9]) < 12
    assert motion.calibrated[(motion.time_s < SLIP_S - 2) | (motion.time_s > SLIP_S + 3)].all()
    assert [note.split(":")[0] for note in result.notes] == ["thigh_l"]


def test_while_frozen_a_slip_is_reported_and_stays_withheld():
    frames, tracker = slipping("shank_r", (1, 0, 0)).frames, create_live_tracker()
    tracker.update(select_interval(frames, 0, 7))
    tracker.frozen = True
    frozen = tracker.calibration()
    tracker.update(select_interval(frames, 7, 19))
    assert tracker.status()[2].state == SegmentState.SLIPPING
    np.testing.assert_array_equal(tracker.calibration().mounting_wxyz[3:], frozen.mounting_wxyz[3:])
    tracker.frozen = False
    assert tracker.update(select_interval(frames, 19)).calibrated[-1]


def test_a_loaded_calibration_tracks_at_rest_and_is_confirmed_by_walking():
    again, tracker = (
        simulate_cached_walk(trial=1),
        create_live_tracker(Parameters(publish_unverified=True)),
    )
    tracker.load(track_cached_walk().calibration)
    motion = tracker.update(again.frames)
    assert (motion.state[100] == SegmentState.UNVERIFIED).all()
    assert np.isfinite(motion.wxyz[100:]).all() and motion.calibrated[700:].all()
    offline = track(again.recording, calibration=track_cached_walk().calibration).motion
    assert np.degrees(np.abs(motion.angles_rad - offline.angles_rad)[100, ::3]).max() < 3


def test_a_loaded_calibration_gives_the_same_angles():
    loaded = track(simulate_cached_walk().recording, calibration=track_cached_walk().calibration)
    assert not loaded.notes and loaded.motion.calibrated.all()
    difference = loaded.motion.angles_rad - track_cached_walk().motion.angles_rad
    assert np.degrees(np.abs(difference)).max() < 0.3


@pytest.mark.parametrize("degrees", [25, 90, 180])
@pytest.mark.parametrize("live", [True, False])
def test_a_stale_calibration_is_named_and_replaced(degrees, live):
    again = simulate_cached_walk(trial=1)
    frames = restrapped(again.frames, 5, degrees)
    recording = create_recording(frames.time_s, frames.samples)
    result = track(recording, live=live, calibration=track_cached_walk().calibration)
    assert {note.split(":")[0] for note in result.notes} == {"shank_l"}
    confirmed = result.motion.state[:, 5] == SegmentState.CALIBRATED
    error = np.degrees(np.abs(result.motion.angles_rad - again.truth.angles_rad))
    assert confirmed[-300:].all() and np.nanmax(error[confirmed, 12]) < 12


def test_a_session_calibrates_a_trial_without_walking():
    still = simulate([Stand(3)], seed=3, trial=2)
    results = track_session(
        [simulate_cached_walk().recording, simulate_cached_walk(trial=1).recording, still.recording]
    )
    assert results[1].motion.calibrated.all()
    assert (results[2].motion.state == SegmentState.UNVERIFIED).all()
    assert score_interval(results[2].motion, still).flexion < 5
    first, *others = (result.calibration.mounting_wxyz for result in results)
    np.testing.assert_allclose(others, [first, first])


def test_only_mountings_of_the_current_epoch_count():
    simulation, tracker = simulate_cached_walk(), Tracker(first_epoch=2**40)
    tracker.update(select_interval(simulation.frames, 0, 7))
    tracker.set_mountings(mountings(simulation.mounting_wxyz, 1))
    assert not tracker.update(select_interval(simulation.frames, 7, 8)).calibrated.any()
    tracker.set_mountings(mountings(simulation.mounting_wxyz, 2**40))
    assert tracker.update(select_interval(simulation.frames, 8, 9)).calibrated.all()
    tracker.reset("foot_r")
    tracker.set_mountings(mountings(simulation.mounting_wxyz, 2**40))
    states = tracker.update(select_interval(simulation.frames, 9)).state
    assert (states[:, 3] < SegmentState.UNVERIFIED).all()
    assert (np.delete(states, 3, axis=1) == SegmentState.CALIBRATED).all()
    with pytest.raises(InputError, match="no segment 'knee'"):
        tracker.reset("knee")


def test_a_better_mounting_is_blended_in_at_the_bounded_rate():
    simulation, trackers = simulate_cached_walk(), (Tracker(), Tracker())
    true = mountings(simulation.mounting_wxyz, 1)
    for tracker in trackers:
        tracker.update(select_interval(simulation.frames, 0, 7))
        tracker.set_mountings(true)
        tracker.update(select_interval(simulation.frames, 7, 8))
    leaning = so3_batch.multiply(so3_batch.from_axis_angle(1, 0.1 * (np.arange(7) == 0)), true.wxyz)
    trackers[1].set_mountings(replace(true, wxyz=leaning))
    kept, changed = (tracker.update(select_interval(simulation.frames, 8)) for tracker in trackers)
    apart_rad = so3_batch.compute_angle_between(kept.wxyz[:, 0], changed.wxyz[:, 0])
    np.testing.assert_allclose(apart_rad, np.minimum(0.05 * (kept.time_s - 7.99), 0.1), atol=0.002)


def test_frozen_mountings_survive_a_signal_fault_and_a_long_absence():
    clean, tracker = simulate_cached_walk(30.0).frames, create_live_tracker()
    frames = Frames(clean.time_s, clean.samples.copy())
    frames.samples[1000:1030, 2] = frames.samples[1000:1030, 3]
    frames.samples[1100:1500, 4] = np.nan
    tracker.update(select_interval(frames, 0, 8))
    tracker.frozen = True
    expected_wxyz = tracker.calibration().mounting_wxyz
    motion = tracker.update(select_interval(frames, 8))
    assert (motion.state[:, 2] == SegmentState.FAULTY).any()
    assert not (motion.state[:, 2] == SegmentState.UNVERIFIED).any()
    assert motion.calibrated[-1]
    np.testing.assert_array_equal(tracker.calibration().mounting_wxyz, expected_wxyz)


def test_reset_while_frozen_stays_withheld_until_release():
    frames, tracker = simulate_cached_walk(22.0).frames, create_live_tracker()
    tracker.update(select_interval(frames, 0, 7))
    tracker.frozen = True
    tracker.reset("foot_l")
    assert np.isnan(tracker.update(select_interval(frames, 7, 17)).wxyz[:, 6]).all()
    assert "frozen" in tracker.status()[6].reason
    tracker.frozen = False
    assert tracker.update(select_interval(frames, 17)).calibrated[-1]


def test_status_reflects_reset_and_load_before_the_next_frame():
    tracker = create_live_tracker()
    assert tracker.update(select_interval(simulate_cached_walk().frames, 0, 8)).calibrated[-1]
    tracker.load(tracker.calibration())
    assert {status.state for status in tracker.status()} == {SegmentState.UNVERIFIED}
    tracker.reset()
    assert all(status.state < SegmentState.UNVERIFIED for status in tracker.status())


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_calibration_values_do_not_reach_the_output(value, live):
    stored = track_cached_walk().calibration
    damaged = replace(
        stored,
        joint_position_m=np.full_like(stored.joint_position_m, value),
        dimensions=Dimensions(np.where(np.arange(5) == 1, value, stored.dimensions.bones_m)),
    )
    parameters = Parameters(level_floor=True)
    motion = track(
        simulate_cached_walk().recording, parameters, live=live, calibration=damaged
    ).motion
    assert motion.calibrated[-1] and np.isfinite(motion.position_m[motion.calibrated]).all()


def test_non_finite_frame_time_is_refused():
    with pytest.raises(InputError, match="time is nan"):
        Tracker().update(Frames(np.array([0.0, np.nan]), simulate_cached_walk().frames.samples[:2]))


@pytest.mark.parametrize(("angle_rad", "shift_m"), [(1.5, 0.0), (0.0, 0.15)])
def test_session_excludes_the_lever_arms_of_a_moved_sensor(angle_rad, shift_m):
    stored, rotation = track_cached_walk().calibration, so3_batch.from_axis_angle(0, angle_rad)
    wxyz, arms_m = stored.mounting_wxyz.copy(), stored.joint_position_m.copy()
    wxyz[2] = so3_batch.multiply(wxyz[2], rotation)
    for arm in ((1, 1), (2, 0)):
        arms_m[arm] = so3_batch.rotate(so3_batch.inverse(rotation), arms_m[arm]) + shift_m
    pooled = pool_calibrations(
        [replace(stored, mounting_wxyz=wxyz, joint_position_m=arms_m), stored, stored]
    )
    np.testing.assert_allclose(pooled.joint_position_m, stored.joint_position_m, atol=1e-9)


def test_loaded_calibration_is_withheld_live_until_it_is_confirmed():
    motion = track(
        simulate_cached_walk(trial=1).recording,
        live=True,
        calibration=track_cached_walk().calibration,
    ).motion
    is_unverified = motion.state == SegmentState.UNVERIFIED
    assert is_unverified[100].all() and np.isnan(motion.wxyz[is_unverified]).all()
    assert motion.calibrated[-1]


def create_fixed_calibration(simulation):
    stored = track_cached_walk().calibration
    return replace(
        stored,
        mounting_wxyz=simulation.mounting_wxyz,
        joint_position_m=np.full_like(stored.joint_position_m, np.nan),
        fixed_segments=frozenset(SEGMENTS),
    )


@pytest.mark.parametrize("live", [True, False])
def test_fixed_mountings_are_given_within_a_second_and_never_replaced(live):
    simulation = simulate_cached_walk(trial=1)
    result = track(
        simulation.recording, live=live, calibration=create_fixed_calibration(simulation)
    )
    assert result.motion.calibrated[100:].all() and result.calibration.is_fixed.all()
    np.testing.assert_array_equal(result.calibration.mounting_wxyz, simulation.mounting_wxyz)


@pytest.mark.parametrize("live", [True, False])
def test_fixed_mounting_that_the_motion_contradicts_is_withheld(live):
    simulation = simulate_cached_walk(trial=1)
    frames, fixed = restrapped(simulation.frames, 5, 90), create_fixed_calibration(simulation)
    result = track(create_recording(frames.time_s, frames.samples), live=live, calibration=fixed)
    assert result.motion.state[-1, 5] == SegmentState.SLIPPING
    assert (result.motion.state[-1, :4] == SegmentState.CALIBRATED).all()
    np.testing.assert_array_equal(result.calibration.mounting_wxyz, simulation.mounting_wxyz)


def test_calibration_without_lengths_keeps_the_declared_height():
    tracker = Tracker(Parameters(height_m=1.5))
    tracker.load(
        replace(track_cached_walk().calibration, dimensions=Dimensions(np.full(5, np.nan)))
    )
    assert tracker.dimensions.height_m == pytest.approx(1.5)
