"""The heading search, the filter and the smoother, before any mounting is known."""

import numpy as np
import pytest
from filter_harness import compute_relative_error_deg
from known_mountings import create_tracker
from walks import create_live_tracker, rotate_samples, score_interval, simulate_cached_walk

from imu_skeleton_tracking import SEGMENTS, Frames, Parameters, Tracker, simulate
from imu_skeleton_tracking.batch.forward_pass import run_forward_pass
from imu_skeleton_tracking.batch.smoothing_pass import run_smoothing_pass
from imu_skeleton_tracking.estimation.joint_fit import fit_joints, level_window
from imu_skeleton_tracking.evaluation.scores import score
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.numerics.so3_batch import compute_heading_between
from imu_skeleton_tracking.simulation import IDEAL, Imperfections, Stand, Walk


@pytest.mark.parametrize("seed", range(3))
def test_joint_fit_finds_the_heading_for_any_mounting(seed):
    simulation = simulate(7.0, seed=seed, imperfections=IDEAL)
    window = level_window(simulation.frames.time_s[400:], simulation.frames.samples[400:])
    fit = fit_joints(window.terms[LOWER_BODY.parents], window.terms[LOWER_BODY.children])
    true = compute_heading_between(
        so3_batch.to_wxyz(simulation.R_world_imu[400]), window.first_wxyz
    )
    off = np.angle(
        np.exp(1j * (true[LOWER_BODY.children] - true[LOWER_BODY.parents] - fit.heading_rad))
    )
    assert np.degrees(np.abs(off)).max() < 3
    assert (fit.second_best_residual_m_s2 > 2 * fit.residual_m_s2).all()


@pytest.mark.parametrize("rate_hz", [40, 128, 1000])
def test_any_rate_gives_the_true_orientations_and_lengths(rate_hz):
    simulation = simulate(12.0, seed=1, rate_hz=rate_hz, imperfections=Imperfections(soft_tissue=0))
    frames, parameters = simulation.checked_frames, Parameters()
    forward = run_forward_pass(frames, parameters, None)
    blocks = run_smoothing_pass(frames, parameters, forward)
    wxyz = np.concatenate([block.frames["wxyz"] for block in blocks])
    errors_deg = compute_relative_error_deg(
        LOWER_BODY, wxyz, so3_batch.to_wxyz(simulation.R_world_imu)
    )
    assert np.sqrt(np.mean(errors_deg**2)) < 2.5
    lengths_m = forward.calibration.dimensions.bones_m
    np.testing.assert_allclose(lengths_m, simulation.dimensions.bones_m, atol=0.03)


def test_smoother_is_more_accurate_than_the_filter(monkeypatch):
    simulation = simulate(30.0, seed=2, imperfections=Imperfections(soft_tissue=0))
    frames, parameters = simulation.checked_frames, Parameters()
    forward = run_forward_pass(frames, parameters, None)

    def compute_tilt_error():
        blocks = run_smoothing_pass(frames, parameters, forward)
        up = so3_batch.to_matrix(np.concatenate([block.frames["wxyz"] for block in blocks]))[
            :, :, 2
        ]
        return np.std(up - simulation.R_world_imu[:, :, 2], axis=0).mean()

    smoothed = compute_tilt_error()
    monkeypatch.setattr(
        "imu_skeleton_tracking.estimation.smoother._run_backward_pass", lambda *_: None
    )
    assert smoothed < 0.9 * compute_tilt_error()


def test_standing_initializes_no_sensor():
    tracker = Tracker()
    tracker.update(simulate([Stand(8)], seed=1).frames)
    assert {status.state.name for status in tracker.status()} == {"WAITING"}


def test_diverged_heading_is_initialized_again():
    simulation = simulate_cached_walk(40.0)
    tracker, frames = create_live_tracker(), simulation.checked_frames
    samples = frames.samples.copy()
    # A spurious rotation of 180°, as from a saturated gyroscope.
    samples[1000:1020, 3, 3:] += simulation.R_world_imu[1000:1020, 3, 2] * np.pi / 0.2
    motion = tracker.update(Frames(frames.time_s, samples))
    assert score_interval(motion, simulation, start_s=32).coverage == 1
    assert score_interval(motion, simulation, start_s=32).segment < 7


def test_the_result_does_not_depend_on_how_frames_are_batched():
    frames = simulate_cached_walk(8.0).frames
    whole, tracker = create_live_tracker().update(frames), create_live_tracker()
    steps = [tracker.step(*frame) for frame in zip(frames.time_s, frames.samples, strict=True)]
    assert whole.calibrated[-1]
    np.testing.assert_allclose(np.concatenate([step.wxyz for step in steps]), whole.wxyz, atol=1e-9)


def test_fixed_joints_and_a_level_floor_hold_the_height():
    simulation = simulate([Stand(1), Walk(48)], seed=4)
    tracker = create_live_tracker(Parameters(level_floor=True, converged_radius_m=0.1))
    motion = tracker.update(simulation.frames[:-300])
    before = tracker.calibration().joint_position_m
    tracker.update(simulation.frames[-300:])
    np.testing.assert_array_equal(tracker.calibration().joint_position_m, before)
    height_m = motion.position_m[:, 0, 2]
    assert abs(height_m[-500:].mean() - height_m[800:1300].mean()) < 0.02
    assert score_interval(motion, simulation, start_s=20).segment < 7


def test_result_is_invariant_to_the_mounting():
    frames = simulate_cached_walk(9.0).frames
    wxyz = so3_batch.normalize(np.random.default_rng(0).normal(size=(7, 4)))
    plain = create_live_tracker().update(frames)
    other = create_live_tracker().update(
        Frames(frames.time_s, rotate_samples(frames.samples, wxyz))
    )
    both = plain.calibrated & other.calibrated
    assert both[-300:].all()
    # Rounding can move the first calibration by a window, so single frames may differ by more.
    assert score(other.wxyz[both], plain.wxyz[both]).segment < 0.5


def test_fixed_mountings_hold_the_hips_headings_near_parallel():
    simulation, rotations_rad = simulate_cached_walk(), []
    for fixed_segments in (frozenset(), frozenset(SEGMENTS)):
        tracker = create_tracker(simulation.mounting_wxyz, fixed_segments=fixed_segments)
        angles_rad = tracker.update(simulation.checked_frames).angles_rad[800:]
        rotations_rad.append(
            np.abs(angles_rad.reshape(-1, 6, 3)[:, LOWER_BODY.hips, 2].mean(axis=0))
        )
    assert rotations_rad[1].sum() < 0.7 * rotations_rad[0].sum()
