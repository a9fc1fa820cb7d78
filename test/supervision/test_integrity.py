"""Faults that begin during a run, judged by their misleading duration."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from walks import create_live_tracker, create_recording, select_interval, track_cached_walk

from imu_skeleton_tracking import (
    SEGMENTS,
    Frames,
    Parameters,
    SegmentState,
    read_recording,
    simulate,
    track,
)
from imu_skeleton_tracking.evaluation.fault_injection import (
    FAULTS,
    compute_misleading_duration,
    inject_fault,
)
from imu_skeleton_tracking.numerics.so3_batch import to_matrix
from imu_skeleton_tracking.simulation import Sit, Stand, Turn, Walk, mixed_activity

KNOCK, SLIP, SMALL_SLIP, LOOSE_STRAP, BIAS, CREEP = FAULTS.values()
ONSET_S = 13.0
SCRIPTS = {
    "walking": (Stand(1), Walk(16)),
    "standing": (Stand(1), Walk(9), Stand(7)),
    "sitting": (Stand(1), Walk(7), Sit(12)),
    "turning": (Stand(1), Walk(10), Turn(200), Walk(2)),
    "long": (Stand(1), Walk(34)),
}


@functools.cache
def get_simulation(script):
    return simulate(SCRIPTS[script], seed=5)


def track_frames(frames, live):
    return track(create_recording(frames.time_s, frames.samples), live=live)


@functools.cache
def track_clean(script, live):
    return track_frames(get_simulation(script).frames, live).motion


def create_faulty_frames(script, fault, segment):
    simulation, index = get_simulation(script), SEGMENTS.index(segment)
    flexion_axis = to_matrix(simulation.mounting_wxyz[index])[1]
    return inject_fault(simulation.frames, fault, index, flexion_axis, ONSET_S)


def assert_withheld_in_time(script, fault, segment, live):
    result, clean = (
        track_frames(create_faulty_frames(script, fault, segment), live),
        track_clean(script, live),
    )
    assert compute_misleading_duration(result.motion, clean) <= fault.time_to_alert_s
    is_distant = ~(clean.model.joint_segments == SEGMENTS.index(segment)).any(axis=1)
    assert (
        np.isfinite(result.motion.angles_rad[clean.time_s > ONSET_S, ::3][:, is_distant]).mean()
        > 0.85
    )
    return result


@pytest.mark.parametrize("live", [True, False], ids=["live", "offline"])
@pytest.mark.parametrize("segment", ["pelvis", "thigh_l", "shank_r", "foot_l"])
@pytest.mark.parametrize(
    ("script", "fault"),
    [
        ("walking", KNOCK),
        ("walking", SLIP),
        ("walking", SMALL_SLIP),
        ("standing", SLIP),
        ("sitting", KNOCK),
    ],
    ids=["knock", "slip", "small slip", "slip in standing", "knock in sitting"],
)
def test_slip_is_withheld_within_the_time_to_alert(script, fault, segment, live):
    if (script, fault, segment, live) == ("walking", SLIP, "foot_l", True):
        fault = fault._replace(time_to_alert_s=0.45)  # this sensor is only 7 cm from the ankle
    assert_withheld_in_time(script, fault, segment, live)


@pytest.mark.parametrize("live", [True, False], ids=["live", "offline"])
@pytest.mark.parametrize(
    ("fault", "segment", "symptom"),
    [
        (LOOSE_STRAP, "thigh_r", "keeps moving"),
        (LOOSE_STRAP, "pelvis", "keeps moving"),
        (BIAS, "shank_l", "its gyroscope"),
    ],
    ids=["loose thigh", "loose pelvis", "bias"],
)
def test_lasting_fault_is_latched_and_named_once(fault, segment, symptom, live):
    result = assert_withheld_in_time("long", fault, segment, live)
    assert result.motion.state[-1, SEGMENTS.index(segment)] == SegmentState.FAULTY
    notes = [note for note in result.notes if ": at " in note]
    assert len(notes) == 1 and notes[0].startswith(segment) and symptom in notes[0]


@pytest.mark.parametrize("segment", ["pelvis", "shank_r"])
def test_slip_in_a_turn_on_the_spot_is_withheld(segment):
    assert_withheld_in_time("turning", SLIP, segment, live=True)


def test_creep_is_withheld_within_the_time_to_alert():
    assert_withheld_in_time("long", CREEP, "shank_r", live=True)


def test_creep_that_outlasts_a_recalibration_is_withheld_again(shared):
    recording = read_recording(shared / "recordings/parkinson/imu_b.csv")
    clean = track(recording, live=True)
    frames, shank = Frames(clean.frames.time_s, clean.frames.samples), SEGMENTS.index("shank_r")
    axis = to_matrix(clean.calibration.mounting_wxyz[shank])[1]
    for sign in (1, -1):
        motion = track_frames(inject_fault(frames, CREEP, shank, sign * axis, 20.0), True).motion
        assert compute_misleading_duration(motion, clean.motion) <= CREEP.time_to_alert_s


def test_latched_sensor_is_released_after_its_strap_is_tightened():
    clean, tracker = simulate(50.0, seed=5), create_live_tracker()
    axis = to_matrix(clean.mounting_wxyz[1])[1]
    samples = inject_fault(clean.frames, LOOSE_STRAP, 1, axis, ONSET_S).samples
    is_tight = clean.frames.time_s > ONSET_S + 10
    samples[is_tight] = clean.frames.samples[is_tight]
    frames = Frames(clean.frames.time_s, samples)
    tracker.update(select_interval(frames, 0, ONSET_S + 10))
    assert (
        tracker.status()[1].state == SegmentState.FAULTY and "strap" in tracker.status()[1].reason
    )
    assert tracker.update(select_interval(frames, ONSET_S + 10)).calibrated[-1]


@pytest.mark.parametrize("live", [True, False], ids=["live", "offline"])
@pytest.mark.parametrize("fault", [SLIP, SMALL_SLIP], ids=["slip", "small slip"])
def test_slip_during_a_dropout_is_withheld(fault, live):
    frames = create_faulty_frames("walking", fault, "thigh_r")
    frames.samples[np.abs(frames.time_s - ONSET_S - 0.15) < 0.3, 1] = np.nan
    motion, clean = track_frames(frames, live).motion, track_clean("walking", live)
    assert compute_misleading_duration(motion, clean) <= fault.time_to_alert_s


def test_clean_mixed_activity_keeps_its_angles():
    motion = track(simulate(mixed_activity(180.0, 7), 7).recording, live=True).motion
    assert np.isfinite(motion.angles_rad[motion.calibrated.argmax() :]).mean() >= 0.995


def test_changes_of_gait_are_no_slips_of_a_single_knee():
    recording = simulate(mixed_activity(100.0, 1), 1).recording
    result = track(recording, Parameters(segments=("thigh_r", "shank_r")), live=True)
    is_given = np.isfinite(result.motion.angles_rad[:, 3])
    assert is_given[is_given.argmax() :].mean() >= 0.995


def test_step_over_an_obstacle_is_no_slip(shared):
    result = track(read_recording(shared / "recordings/kiel/pp006/obstacle_low/imu.csv"))
    assert result.motion.calibrated.all()


@pytest.mark.parametrize("segment", ["thigh_r", "shank_l"])
def test_slip_of_a_fixed_mounting_is_withheld_before_any_motion(segment):
    simulation, index = simulate([Stand(5)], seed=5), SEGMENTS.index(segment)
    stored = track_cached_walk().calibration
    fixed = replace(
        stored,
        mounting_wxyz=simulation.mounting_wxyz,
        joint_position_m=np.full_like(stored.joint_position_m, np.nan),
        fixed_segments=frozenset(SEGMENTS),
    )
    axis = to_matrix(simulation.mounting_wxyz[index])[1]
    clean, faulty = (
        track(create_recording(frames.time_s, frames.samples), live=True, calibration=fixed).motion
        for frames in (simulation.frames, inject_fault(simulation.frames, SLIP, index, axis, 2.5))
    )
    assert clean.calibrated[100:].all()
    assert compute_misleading_duration(faulty, clean) <= SLIP.time_to_alert_s
