"""The activity classifier, and the table of turns and transfers."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gait_activity_truth import (
    ALL_ACTIVITIES,
    UP_AND_GO_SEQUENCE,
    compute_delays_s,
    compute_true_activity,
    get_sequence,
)
from benchmarks.gait_truth import read_checked_frames, select_sensors, true_result
from imu_skeleton_tracking import find_activity, find_events, read_recording, track
from imu_skeleton_tracking.gait.activity import ActivityClass, ActivityDetector
from imu_skeleton_tracking.gait.detector import GaitDetector
from imu_skeleton_tracking.gait.locomotion import Locomotion
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply
from imu_skeleton_tracking.simulation import Sit, Stand, Turn, Walk, simulate


@pytest.fixture(scope="module")
def walk():
    return simulate(ALL_ACTIVITIES, seed=1)


def classify(frames, motion):
    return ActivityDetector(motion.model).update(motion, GaitDetector().update(frames).locomotion)


def test_activity_matches_truth_and_changes_within_half_step(walk):
    expected, actual = compute_true_activity(walk), classify(walk.checked_frames, walk.truth)
    assert set(expected) == set(ActivityClass) - {ActivityClass.UNKNOWN}
    assert (actual == expected).mean() > 0.97
    delays_s = np.abs(compute_delays_s(walk.time_s, expected, actual))
    is_stop = expected[1:][np.diff(expected) != 0] == ActivityClass.STANDING
    assert delays_s[~is_stop].max() < 0.3 and delays_s[is_stop].max() < 0.7


def test_activity_is_causal_and_invariant_to_chunking(walk):
    gait_detector, detector = GaitDetector(), ActivityDetector(walk.model)
    chunks = [slice(start, start + 7) for start in range(0, len(walk.time_s), 7)]
    frames = walk.checked_frames
    actual = [
        detector.update(walk.truth[r], gait_detector.update(frames[r]).locomotion) for r in chunks
    ]
    np.testing.assert_array_equal(np.concatenate(actual), classify(frames, walk.truth))


def test_without_calibration_only_gait_is_recognized(walk):
    expected = compute_true_activity(walk)
    actual = classify(walk.checked_frames, Motion.create_unknown(walk.model, walk.time_s))
    is_seated = np.isin(expected, [ActivityClass.SITTING, ActivityClass.SIT_TO_STAND])
    assert (actual[is_seated] == ActivityClass.UNKNOWN).all()
    is_known = actual != ActivityClass.UNKNOWN
    assert is_known.mean() > 0.6 and (actual == expected)[is_known].mean() > 0.97


def test_pelvis_and_thighs_give_postures_walking_and_running(walk):
    frames = select_sensors(walk.checked_frames, ["pelvis", "thigh_r", "thigh_l"])
    expected, actual = compute_true_activity(walk), classify(frames, walk.truth)
    is_level = ~np.isin(expected, [ActivityClass.STAIRS_UP, ActivityClass.STAIRS_DOWN])
    assert (actual == expected)[is_level].mean() > 0.8


@pytest.mark.parametrize(("axis", "angle_deg"), [(1, -90), (1, 90), (0, 90)])
def test_lying_is_unknown(axis, angle_deg):
    stand = simulate([Stand(2)], seed=1)
    stand.truth.wxyz[:] = multiply(from_axis_angle(axis, np.radians(angle_deg)), stand.truth.wxyz)
    assert (classify(stand.checked_frames, stand.truth) == ActivityClass.UNKNOWN).all()


def test_real_obstacles_are_not_stairs(shared):
    for path in shared.glob("recordings/kiel/pp00[46]/obstacle_*/imu.csv"):
        assert (
            GaitDetector().update(read_checked_frames(path)).locomotion.max() == Locomotion.WALKING
        )


def test_events_match_script():
    script = [Stand(1), Sit(6), Walk(5), Walk(3, 0.6, turn_deg_s=60), Walk(5), Turn(-180), Sit(6)]
    walk = simulate([*script, Stand(1)], seed=1)
    events = find_events(true_result(walk))
    x, y = walk.R_world_segment[:, walk.model.pelvis, :2, 0].T
    heading_deg = np.degrees(np.unwrap(np.arctan2(y, x)))
    expected_deg = np.diff([heading_deg[row : row + 200].mean() for row in (900, 1700, 2600)])
    is_phase = np.char.startswith(events.event, "tug")
    assert events.event[~is_phase].tolist() == [
        *("stand_to_sit", "sit_to_stand", "turn", "turn", "stand_to_sit", "sit_to_stand")
    ]
    np.testing.assert_allclose(events.angle_deg[events.event == "turn"], expected_deg, atol=12)
    assert events.event[is_phase].tolist() == [
        *("tug", "tug_sit_to_stand", "tug_walk_out", "tug_turn", "tug_walk_back"),
        *("tug_final_turn", "tug_stand_to_sit"),
    ]
    (duration_s,) = events.duration_s[events.event == "tug"]
    assert duration_s == pytest.approx(2.2 + 13 + Turn(180).duration_s + 2.2 - 0.6, abs=0.7)


@pytest.mark.parametrize("row_count", [0, 1, 2, 900])
def test_straight_walk_has_no_events(row_count):
    result = true_result(simulate(9.0, seed=1))
    rows = slice(row_count)
    result = replace(result, motion=result.motion[rows], frame_time_s=result.frame_time_s[rows])
    assert all(len(column) == 0 for column in find_events(result).columns().values())
    assert len(find_activity(result)) == row_count


@pytest.mark.parametrize("person", ["pp001", "pp002", "pp004", "pp006", "pp007"])
def test_real_timed_up_and_go_reads_as_its_sequence(shared, person):
    result = track(read_recording(shared / f"recordings/kiel/{person}/tug/imu.csv"))
    activity = classify(result.frames, result.motion)
    assert get_sequence(activity[activity != ActivityClass.UNKNOWN])[:5] == UP_AND_GO_SEQUENCE
    events = find_events(result)
    (duration_s,), (angle_deg,) = (
        events.duration_s[events.event == "tug"],
        events.angle_deg[events.event == "tug_turn"],
    )
    assert 6 < duration_s < 12 and 160 < abs(angle_deg) < 215
