"""`angle_zero: standing`, from the recording, the session and the calibration file."""

import functools

import numpy as np
import pytest

from imu_skeleton_tracking import (
    SEGMENTS,
    Calibrator,
    InputError,
    Parameters,
    Recording,
    Stream,
    Tracker,
    load_calibration,
    save_calibration,
    simulate,
    track,
    track_session,
)
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.simulation.script import Sit, Stand, Walk

STANDING = Parameters(angle_zero="standing")
WALK_START_S, WALK_END_S = 4.0, 11.0


@functools.cache
def simulate_visit(style="crouched"):
    return simulate(seed=5, style=style, script=[Stand(3), Walk(9), Stand(4)])


@functools.cache
def track_visit(live=False):
    return track(simulate_visit().recording, STANDING, live=live)


def crop_recording(start_s, end_s, simulation=None, segments=SEGMENTS):
    frames = (simulation or simulate_visit()).frames
    rows = slice(*frames.time_s.searchsorted([start_s, end_s]))
    time_s = frames.time_s[rows]
    streams = {
        name: Stream(time_s, frames.samples[rows, SEGMENTS.index(name)]) for name in segments
    }
    return Recording(streams, time_s)


def compute_mean_angles_deg(motion, start_s, end_s):
    rows = slice(*motion.time_s.searchsorted([start_s, end_s]))
    return np.degrees(motion.angles_rad[rows].mean(axis=0))


@pytest.mark.parametrize("style", ["crouched", "toe_out"])
@pytest.mark.parametrize("segments", [SEGMENTS, SEGMENTS[1:4]], ids=["seven", "leg"])
def test_all_angles_are_zero_in_standing(style, segments):
    recording = crop_recording(0, WALK_END_S, simulate_visit(style), segments)
    anatomical_deg = compute_mean_angles_deg(track(recording).motion, 0.5, 2.5)
    standing_deg = compute_mean_angles_deg(track(recording, STANDING).motion, 0.5, 2.5)
    assert np.nanmax(np.abs(anatomical_deg)) > 2
    assert np.array_equal(np.isnan(standing_deg), np.isnan(anatomical_deg))
    assert np.nanmax(np.abs(standing_deg)) < 0.7


def test_live_uses_standing_before_the_headings_are_known():
    live = track_visit(live=True).motion
    offline = track(crop_recording(0, WALK_END_S), STANDING).motion
    errors_deg = compute_mean_angles_deg(live, 8, 11) - compute_mean_angles_deg(offline, 8, 11)
    assert np.abs(errors_deg[::3]).max() < 1.5
    assert np.abs(errors_deg).max() < 5


@pytest.mark.parametrize("live", [False, True])
def test_recording_without_standing_is_refused(live):
    with pytest.raises(InputError, match="no quiet standing.*--same-session"):
        track(crop_recording(WALK_START_S, WALK_END_S), STANDING, live=live)


def test_sitting_is_not_standing():
    simulation = simulate(seed=5, script=[Walk(8), Sit(8)])
    with pytest.raises(InputError, match="no quiet standing"):
        track(crop_recording(2, 13.5, simulation), STANDING)


def test_live_withholds_until_the_wearer_stands():
    frames, tracker = simulate_visit().frames, Tracker(STANDING, calibrator=Calibrator(STANDING))
    start, stop = frames.time_s.searchsorted([WALK_START_S, WALK_END_S])
    assert np.isnan(tracker.update(frames[start:stop]).angles_rad).all()
    for status in tracker.status():
        assert status.state == SegmentState.CALIBRATING and "Stand still" in status.cause
    motion = tracker.update(frames[stop:])
    assert motion.calibrated[-1] and np.degrees(np.abs(motion.angles_rad[-1])).max() < 2
    tracker.reset()
    assert np.isnan(tracker.calibration().standing_wxyz).all()


@pytest.mark.parametrize("live", [False, True])
def test_calibration_file_holds_the_pose_under_either_zero(tmp_path, live):
    save_calibration(track(simulate_visit().recording).calibration, tmp_path / "wearer.yaml")
    stored = load_calibration(tmp_path / "wearer.yaml")
    result = track(
        crop_recording(WALK_START_S, WALK_END_S), STANDING, live=live, calibration=stored
    )
    expected_deg = compute_mean_angles_deg(track_visit().motion, 9, 11)
    assert np.abs(compute_mean_angles_deg(result.motion, 9, 11) - expected_deg)[::3].max() < 1.5


def test_session_takes_the_pose_from_a_static_trial():
    recordings = [crop_recording(WALK_START_S, WALK_END_S), crop_recording(0, 2.9)]
    walk, static = track_session(recordings, STANDING)
    expected_deg = compute_mean_angles_deg(track(crop_recording(0, 11), STANDING).motion, 5, 11)
    assert np.abs(compute_mean_angles_deg(static.motion, 0.5, 2.5)).max() < 1.5
    assert np.abs(compute_mean_angles_deg(walk.motion, 5, 11) - expected_deg)[::3].max() < 1.5


def test_new_mounting_keeps_the_zero():
    simulation = simulate(seed=5, style="crouched", script=[Stand(3), Walk(14)])
    frames, tracker = simulation.frames, Tracker(STANDING, calibrator=Calibrator(STANDING))
    reset_index = frames.time_s.searchsorted(9.0)
    tracker.update(frames[:reset_index])
    tracker.reset("thigh_r")
    motion = tracker.update(frames[reset_index:])
    expected_deg = compute_mean_angles_deg(track(simulation.recording, STANDING).motion, 14, 16)
    assert np.abs(compute_mean_angles_deg(motion, 14, 16) - expected_deg)[::3].max() < 3


def test_long_recording_uses_standing_after_the_cached_blocks():
    simulation = simulate(seed=5, style="crouched", script=[Walk(130), Stand(4)], rate_hz=50)
    motion = track(crop_recording(2, 134, simulation), STANDING).motion
    assert motion.calibrated.mean() > 0.99
    assert np.abs(compute_mean_angles_deg(motion, 132, 134))[::3].max() < 2
