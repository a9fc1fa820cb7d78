"""Synchronisation and the signal checks use only the configured sensors."""

import numpy as np
import pytest
from timing.test_synchronizer import create_messages, play_messages

from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Condition, Frames
from imu_skeleton_tracking.timing.synchronizer import Synchroniser
from imu_skeleton_tracking.validation.input_validator import InputValidator

SENSOR_SETS = [("thigh_l", "shank_l"), ("trunk", "pelvis", "thigh_r")]


@pytest.mark.parametrize("segments", SENSOR_SETS)
@pytest.mark.parametrize("has_extra_samples", [False, True])
def test_frames_do_not_wait_for_unconfigured_inputs(segments, has_extra_samples):
    parameters = Parameters(segments=segments)
    is_configured, synchronizer = parameters.is_configured, Synchroniser(parameters)
    rows = create_messages(
        sensors=np.flatnonzero(is_configured | has_extra_samples).tolist(),
        delay=lambda sensor, _: 0.0 if is_configured[sensor] else 0.02,
    )
    time_s, release_s, true_s = play_messages(rows, synchronizer)
    assert len(time_s) == 400 and (release_s - time_s).max() < 0.002
    assert (np.isfinite(true_s) == is_configured).all()
    assert [timing.problem for timing in synchronizer.timing()] == [""] * len(is_configured)


@pytest.mark.parametrize("segments", SENSOR_SETS)
def test_samples_of_unconfigured_inputs_are_ignored(segments):
    parameters = Parameters(segments=segments)
    is_configured, validator = parameters.is_configured, InputValidator(parameters)
    samples = np.random.default_rng(0).normal(0, 0.01, (300, len(is_configured), 6))
    samples[:, is_configured, 2] += 9.81  # the others lack gravity, which would be a fault
    checked, _ = validator.validate_frames(Frames(np.arange(300) / 100, samples))
    assert (np.isfinite(checked.samples[..., 0]) == is_configured).all()
    assert (checked.condition[:, ~is_configured] == Condition.LOST).all()
    assert not any(validator.get_notes(index) for index in range(len(is_configured)))
