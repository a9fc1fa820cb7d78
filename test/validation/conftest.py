import functools

import pytest
from validation.sensor_faults import create_table

from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.simulation import simulate
from imu_skeleton_tracking.timing.batch_synchronizer import synchronize_recording
from imu_skeleton_tracking.timing.input_streams import InputStreams


@pytest.fixture(scope="session")
def walk():
    """Two seconds of standing and ten of walking, simulated."""
    return simulate(12.0, seed=1).recording


@pytest.fixture(scope="session")
def load_recording(shared):
    """Return a function that loads a window of a real recording, with time starting at 0."""

    @functools.cache
    def load_window(name, start_s=0.0, end_s=float("inf")):
        recording = read_recording(shared / "recordings" / f"{name}.csv")
        inputs = InputStreams.from_recording(recording, ModelParameters())
        frames = synchronize_recording(inputs, timeout_s=0.03).frames
        frames = frames[slice(*frames.time_s.searchsorted([start_s, end_s]))]
        return create_table(frames.time_s - frames.time_s[0], frames.samples)

    return load_window
