"""Sensor sets in which no bone has both its joint centres."""

import dataclasses

import numpy as np
import pytest

from imu_skeleton_tracking import Parameters, simulate, track
from imu_skeleton_tracking.simulation import Stairs, Stand, Walk

HIPS = ("pelvis", "thigh_r", "thigh_l")
ONE_KNEE = ("thigh_l", "shank_l")
NO_THIGHS = ("shank_r", "foot_r", "shank_l", "foot_l")


def track_sensor_set(simulation, segments):
    streams = {name: simulation.recording.streams[name] for name in segments}
    recording = dataclasses.replace(simulation.recording, streams=streams)
    motion = track(recording, Parameters(segments=segments), live=True).motion
    return motion, np.degrees(np.abs(motion.angles_rad - simulation.truth.angles_rad))[:, ::3]


@pytest.mark.parametrize("segments", [HIPS, ONE_KNEE, NO_THIGHS])
@pytest.mark.parametrize("style", ["slow", "shuffling"])
def test_slow_gait_calibrates_within_five_seconds(segments, style):
    simulation = simulate([Stand(1.5), Walk(7, style=style)], seed=21, rate_hz=50)
    motion, errors_deg = track_sensor_set(simulation, segments)
    assert motion.calibrated[motion.time_s > 6.5].all()
    assert np.nanmean(errors_deg) < 10  # shuffling is a crouch, which these sets do not show


@pytest.mark.parametrize(
    ("segments", "rise_m"), [(HIPS, 0.17), (NO_THIGHS, 0.17), (NO_THIGHS, -0.17)]
)
def test_start_on_stairs_is_right_or_withheld(segments, rise_m):
    simulation = simulate([Stand(1.5), Stairs(7, rise_m), Walk(14)], seed=22, rate_hz=50)
    motion, errors_deg = track_sensor_set(simulation, segments)
    assert motion.calibrated[-1] and np.nanmax(errors_deg) < 10
