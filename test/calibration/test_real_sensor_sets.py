"""Subsets of the sensors on real walks."""

import dataclasses

import numpy as np
import pytest

from imu_skeleton_tracking import SEGMENTS, Parameters, Recording, read_recording, track

SENSOR_SETS = {
    "one_leg": SEGMENTS[:4],
    "hips": ("pelvis", "thigh_r", "thigh_l"),
    "one_knee": ("thigh_l", "shank_l"),
    "no_pelvis": SEGMENTS[1:],
    "no_feet": tuple(name for name in SEGMENTS if "foot" not in name),
    "no_thighs": tuple(name for name in SEGMENTS if "thigh" not in name),
}


@pytest.fixture(scope="module")
def walk(shared):
    recording = read_recording(shared / "recordings/kiel/pp004/walk_preferred/imu.csv")
    return recording, track(recording).motion


@pytest.mark.parametrize("name", SENSOR_SETS)
def test_flexion_is_near_seven_sensor_result(walk, name):
    recording, expected = walk
    parameters = Parameters(segments=SENSOR_SETS[name])
    streams = {segment: recording.streams[segment] for segment in parameters.segments}
    motion = track(dataclasses.replace(recording, streams=streams), parameters).motion
    errors_rad = (motion.angles_rad - expected.angles_rad)[:, ::3][:, parameters.is_joint_active]
    assert motion.calibrated.all()
    assert np.degrees(np.sqrt(np.mean(errors_rad**2))) < 3


def test_hips_calibrate_in_a_walk_that_the_network_takes_for_a_crouch(shared):
    recording = read_recording(shared / "recordings/stiff_knee/imu_sub01_baseline.csv")
    streams = {
        name: dataclasses.replace(stream, time_s=stream.time_s[rows], samples=stream.samples[rows])
        for name, stream in recording.streams.items()
        for rows in [stream.time_s < stream.time_s[0] + 6.3]  # 5 s after the first step
    }
    parameters = Parameters(segments=SENSOR_SETS["hips"])
    hips = Recording({name: streams[name] for name in parameters.segments})
    actual_rad, expected_rad = (
        track(*arguments, live=True).motion.angles_rad[-1, ::3][parameters.is_joint_active]
        for arguments in ((hips, parameters), (Recording(streams),))
    )
    assert np.degrees(np.abs(actual_rad - expected_rad)).mean() < 6
