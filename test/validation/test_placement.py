"""An assignment must be a good one, and surplus sensors are left out."""

import numpy as np
import pytest

from imu_skeleton_tracking import read_recording
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Condition
from imu_skeleton_tracking.timing.recording import Recording
from imu_skeleton_tracking.validation.preprocessing import prepare_frames


def rename_streams(recording, **sources):
    streams = {name: recording.streams[source] for name, source in sources.items()}
    return Recording(streams, recording.row_time_s)


def test_recording_without_thighs_gives_no_knee(shared):
    recording = read_recording(shared / "recordings/no_thighs/physilog")
    unnamed = rename_streams(recording, **dict(zip("abcdefg", recording.streams, strict=True)))
    with pytest.raises(InputError, match="--map"):
        prepare_frames(unnamed, Parameters(), live=False)


@pytest.mark.parametrize("name", ["thigh_r", "foot_r"])
def test_second_sensor_on_the_shank_is_withheld(load_recording, name):
    recording, other = load_recording("neura/imu"), load_recording("neura/imu_other_shanks")
    streams = {**recording.streams, name: other.streams["shank_r"]}
    prepared = prepare_frames(Recording(streams, recording.row_time_s), Parameters(), live=False)
    expected = np.equal(SEGMENTS, name) * Condition.FAULTY
    assert (prepared.frames.condition == expected).all()


def test_two_sensors_on_the_shanks_are_not_feet(load_recording):
    recording = rename_streams(load_recording("neura/imu"), foot_r="shank_r", foot_l="shank_l")
    with pytest.raises(InputError, match="does not move like a foot"):
        prepare_frames(recording, Parameters(), live=False)


def test_surplus_sensors_are_left_out_and_named(shared):
    notes = prepare_frames(
        read_recording(shared / "recordings/neura/xsens", 100), Parameters(), live=False
    ).notes
    (left_out,) = (note for note in notes if "left out" in note)
    assert ("00B40C47" in left_out) != ("00B40C35" in left_out)
    assert ("00B40C44" in left_out) != ("00B40BA5" in left_out)
    assert any("00B40C48: is on foot_r" in note for note in notes)


@pytest.mark.parametrize(
    ("names", "segments"),
    [
        ("shank_l thigh_r pelvis shank_r thigh_l", SEGMENTS),
        ("foot_l thigh_l shank_l", ("thigh_l", "shank_l", "foot_l")),
    ],
)
def test_unnamed_smaller_set_is_placed(walk, names, segments):
    sources = {f"imu{index}": name for index, name in enumerate(names.split())}
    recording = rename_streams(walk, **sources)
    notes = prepare_frames(recording, Parameters(segments=segments), live=False).notes
    assert {f"{name}: is on {on}, by its motion." for name, on in sources.items()} <= set(notes)


def test_sides_are_not_guessed_without_the_pelvis(walk):
    names = ("thigh_r", "shank_r", "thigh_l", "shank_l")
    recording = rename_streams(walk, **dict(zip("abcd", names, strict=True)))
    with pytest.raises(InputError, match="--map"):
        prepare_frames(recording, Parameters(segments=names), live=False)


def test_sensor_count_is_limited(walk):
    recording = rename_streams(walk, **{f"imu{index}": "pelvis" for index in range(33)})
    with pytest.raises(InputError, match="33 sensors.* at most 32"):
        prepare_frames(recording, Parameters(), live=False)


def test_chair_rises_refute_no_placement(shared):
    recording = read_recording(shared / "recordings/kiel/pp004/chairrise_fast/imu.csv")
    frames = prepare_frames(recording, Parameters(), live=False).frames
    assert not (frames.condition == Condition.FAULTY).any()
