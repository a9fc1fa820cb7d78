"""The phase from thighs or shanks, and where the feet's periodic model gives none."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gait_truth import (
    compute_best_rms,
    compute_live_phase_errors,
    read_checked_frames,
    select_sensors,
)
from imu_skeleton_tracking.gait.analysis import analyze_gait
from imu_skeleton_tracking.gait.detector import GaitDetector
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.simulation import Sit, Stand, Walk, simulate
from imu_skeleton_tracking.simulation.imperfections import Imperfections
from imu_skeleton_tracking.timing.frames import CheckedFrames

HIPS, THIGHS, SHANKS = (
    ("pelvis", "thigh_r", "thigh_l"),
    ("thigh_r", "thigh_l"),
    ("shank_r", "shank_l"),
)


@pytest.fixture(scope="module")
def walk():
    return simulate([Stand(2), Walk(8), Walk(4, 0.7, turn_deg_s=45), Walk(6), Stand(3)], seed=1)


def get_step_times_s(walk):
    return np.sort(np.concatenate(walk.heel_strikes_s))


def compute_errors(walk, phase, foot=0):
    strikes_s = walk.heel_strikes_s[foot]
    expected = np.interp(walk.time_s, strikes_s, np.arange(len(strikes_s)))
    return (phase[:, foot] - expected + 0.5) % 1 - 0.5


@pytest.mark.parametrize("sensors", [HIPS, THIGHS, SHANKS, ("foot_r", "foot_l")], ids=str)
def test_phase_is_continuous_from_second_step_and_through_turn(walk, sensors):
    phase = GaitDetector().update(select_sensors(walk.checked_frames, sensors)).phase
    steps_s = get_step_times_s(walk)
    is_walking = (walk.time_s > steps_s[1] + 0.1) & (walk.time_s < steps_s[-3])
    # The generated pelvis is loaded later than a real one, most of all in the slow turn.
    max_rms = 0.09 if "pelvis" in sensors else 0.07
    for foot in range(2):
        assert np.sqrt(np.mean(compute_errors(walk, phase, foot)[is_walking] ** 2)) < max_rms
    increments = (np.diff(phase[is_walking], axis=0) + 0.5) % 1 - 0.5
    assert np.abs(increments).max() < (0.1 if "foot_r" in sensors else 0.025)
    assert np.isnan(phase[(walk.time_s < steps_s[0]) | (walk.time_s > steps_s[-1] + 1)]).all()


@pytest.mark.parametrize("sensor", ["thigh_l", "shank_l"])
def test_single_sensor_gives_only_its_own_side(walk, sensor):
    phase = GaitDetector().update(select_sensors(walk.checked_frames, [sensor])).phase
    is_walking = (walk.time_s > 6) & (walk.time_s < 10)
    assert np.sqrt(np.mean(compute_errors(walk, phase, 1)[is_walking] ** 2)) < 0.06
    assert np.isnan(phase[:, 0]).all()


@pytest.mark.parametrize("stride_s", [0.62, 3.0, 5.8])
@pytest.mark.parametrize("sensors", [THIGHS, SHANKS], ids=str)
def test_phase_is_invariant_to_time_scale(stride_s, sensors):
    walk = simulate([Stand(1), Walk(12, 0.8)], seed=2, imperfections=Imperfections(soft_tissue=0))
    factor = stride_s / np.median(np.diff(walk.heel_strikes_s[0]))
    up = np.array([0, 0, GRAVITY_M_S2])
    gravity = np.einsum("tsji,j->tsi", walk.R_world_imu, up)
    force, rate = np.split(walk.frames.samples, 2, axis=-1)
    samples = np.concatenate([gravity + (force - gravity) / factor**2, rate / factor], axis=-1)
    frames = CheckedFrames(walk.time_s * factor, samples, walk.checked_frames.condition)
    phase = GaitDetector().update(select_sensors(frames, sensors)).phase
    errors = compute_errors(walk, phase)[(walk.time_s > 6) & (walk.time_s < 11)]
    # At 0.62 s this is taken for running, whose thigh leads by more.
    assert np.abs(errors).max() < (0.16 if stride_s < 1 else 0.08)


@pytest.mark.parametrize("sensors", [HIPS, SHANKS, ("thigh_r", "shank_r")], ids=str)
def test_chair_rises_give_no_phase(sensors):
    frames = simulate([Stand(1), Sit(5), Sit(5), Sit(5), Stand(1)], seed=1).checked_frames
    assert np.isnan(GaitDetector().update(select_sensors(frames, sensors)).phase).all()


def test_strides_and_offline_phase_without_feet(walk):
    gait = analyze_gait(select_sensors(walk.checked_frames, SHANKS))
    strides, expected = gait.strides, analyze_gait(walk.checked_frames).strides
    assert abs(len(strides) - len(expected)) <= 3 and np.isnan(strides.stance_share).all()
    assert np.median(strides.stride_time_s) == pytest.approx(
        np.median(expected.stride_time_s), 0.02
    )
    errors = compute_errors(walk, gait.phases(walk.time_s).phase)
    assert np.abs(errors[(walk.time_s > 4) & (walk.time_s < 17)]).max() < 0.06


def test_real_phase_from_pelvis_and_thighs_matches_feet(shared):
    paths = [*shared.glob("recordings/kiel/*/walk_preferred/imu.csv")]
    paths += shared.glob("recordings/stiff_knee/*_stiff_knee.csv")
    errors = [compute_live_phase_errors(read_checked_frames(path), HIPS) for path in paths]
    assert len(paths) == 7 and compute_best_rms(np.concatenate(errors)) < 0.025


def test_foot_with_wrong_gravity_gives_contact_but_no_distance(walk):
    frames = replace(walk.checked_frames, samples=walk.frames.samples.copy())
    expected = analyze_gait(frames).strides
    frames.samples[:, walk.model.feet[1], :3] *= 1.25
    strides = analyze_gait(frames).strides
    assert abs(len(strides) - len(expected)) <= 1
    assert np.isnan(strides.stride_length_m[strides.foot == 1]).all()
    stance_shares = [np.median(s.stance_share[s.foot == 1]) for s in (strides, expected)]
    assert stance_shares[0] == pytest.approx(stance_shares[1], abs=0.02)
