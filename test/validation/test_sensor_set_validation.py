"""Validation of every usual sensor set."""

import numpy as np
import pytest

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Condition
from imu_skeleton_tracking.timing.recording import Recording
from imu_skeleton_tracking.validation.consistency_messages import NO_JOINT, UNVERIFIABLE_SIDES
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.preprocessing import adapt_parameters, prepare_frames
from imu_skeleton_tracking.validation.sensor_report import create_sensor_report


def select_streams(recording, names):
    return Recording({n: recording.streams[n] for n in names.split()}, recording.row_time_s)


@pytest.mark.parametrize(
    ("names", "notes"),
    [
        ("thigh_r shank_r foot_r", (UNVERIFIABLE_SIDES,)),
        ("pelvis thigh_r thigh_l", (UNVERIFIABLE_SIDES,)),
        ("thigh_l shank_l", (UNVERIFIABLE_SIDES,)),
        ("pelvis shank_r foot_r shank_l foot_l", (UNVERIFIABLE_SIDES,)),
        ("pelvis thigh_r shank_r thigh_l shank_l", ()),
        ("thigh_r shank_r foot_r thigh_l shank_l foot_l", ()),
    ],
)
def test_sensor_set_is_confirmed_within_three_seconds_of_walking(walk, names, notes):
    recording = select_streams(walk, names)
    parameters = adapt_parameters(Parameters(), recording)
    assert parameters.segments == tuple(names.split())
    validator = InputValidator(parameters)
    frames, _ = validator.validate_frames(prepare_frames(recording, parameters, live=True).frames)
    assert np.all(frames.condition[frames.time_s > 5.0][:, parameters.is_active] == Condition.GOOD)
    assert validator.notes == notes == prepare_frames(recording, parameters, live=False).notes
    assert create_sensor_report(recording, Parameters()).sound


def test_segments_parameter_limits_the_recorded_set(walk):
    parameters = Parameters(segments=("pelvis", "thigh_l", "shank_l"))
    recording = select_streams(walk, "thigh_l shank_l foot_l")
    assert adapt_parameters(parameters, recording).segments == ("thigh_l", "shank_l")
    with pytest.raises(InputError, match="segments is .* has only foot_r"):
        adapt_parameters(parameters, select_streams(walk, "foot_r"))


def test_trunk_stream_selects_the_trunk_model(walk):
    recording = Recording({**walk.streams, "trunk": walk.streams["pelvis"]})
    assert adapt_parameters(Parameters(), recording).model.segment_names[-1] == "trunk"


def test_set_without_a_joint_is_not_sound(walk):
    report = create_sensor_report(select_streams(walk, "pelvis foot_r foot_l"), Parameters())
    assert not report.sound and NO_JOINT in report.findings
