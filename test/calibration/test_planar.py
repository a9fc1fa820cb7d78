"""A cold start from slow steps, chair rises, leg swings and pedalling."""

import dataclasses
import functools

import numpy as np
import pytest
from walks import create_live_tracker, create_recording, rotate_samples, select_interval

from imu_skeleton_tracking import ANGLE_NAMES, InputError, Parameters, read_recording, track
from imu_skeleton_tracking.estimation.joint_equations import (
    compute_joint_equations,
    solve_lever_arms,
)
from imu_skeleton_tracking.estimation.joint_fit import level_window
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.simulation import Imperfections, generate_rigid_motion, simulate_clip
from imu_skeleton_tracking.timing.frames import Frames

RATE_HZ = 100
HIPS, KNEES, ANKLES = (
    [ANGLE_NAMES.index(f"{name}_{side}") for side in "rl"]
    for name in ("hip_flexion", "knee_angle", "ankle_angle")
)


@functools.cache
def simulate_rigid(kind, seed, duration_s=11.0, soft_tissue=0.0):
    clip = generate_rigid_motion(kind, duration_s, seed)
    return simulate_clip(clip, seed, imperfections=Imperfections(soft_tissue=soft_tissue))


def compute_errors_deg(motion, simulation):
    rows = np.searchsorted(simulation.frames.time_s, motion.time_s)
    return np.degrees(motion.angles_rad - simulation.truth.angles_rad[rows])


def compute_rms(errors):
    """NaN if any frame is withheld, which fails every comparison."""
    return np.sqrt(np.mean(errors**2, axis=0))


def compute_misleading_s(errors_deg):
    return (np.abs(errors_deg[:, HIPS + KNEES + ANKLES]) > 10).sum(axis=0).max() / RATE_HZ


def track_samples(simulation, samples, **options):
    return track(create_recording(simulation.frames.time_s, samples), live=True, **options)


def hold_still(simulation, row, start_s, duration_s=1.5):
    """Return frames of the posture at `row`, as a wearer who stops there would give."""
    time_s = start_s + np.arange(round(duration_s * RATE_HZ)) / RATE_HZ
    at_rest = np.zeros((7, 6))
    at_rest[:, :3] = 9.81 * simulation.R_world_imu[row, :, 2]
    noise = np.random.default_rng(0).normal(0, 0.003, (len(time_s), 7, 6))
    return Frames(time_s, at_rest + simulation.bias + noise)


def find_standing_row(simulation, after_s):
    knee_rad = simulation.truth.angles_rad[:, KNEES[0]]
    is_standing = (simulation.frames.time_s > after_s) & (knee_rad < knee_rad.min() + 1e-3)
    return int(np.argmax(is_standing)) + 20


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize(
    ("kind", "given", "withheld"),
    [
        ("slow_steps", KNEES + ANKLES, HIPS),
        ("chair_rises", KNEES + ANKLES, HIPS),
        ("leg_swings", KNEES, HIPS + ANKLES),
        ("pedaling", KNEES, HIPS + ANKLES),
    ],
)
def test_cold_start_gives_observable_angles_and_withholds_others(kind, given, withheld, live):
    simulation = simulate_rigid(kind, seed=0 if kind == "pedaling" else 2)
    errors_deg = compute_errors_deg(track(simulation.recording, live=live).motion, simulation)
    assert (compute_rms(errors_deg[9 * RATE_HZ if live else 10 :, given]) < 3).all()
    assert np.isnan(errors_deg[:, withheld]).all()
    assert compute_misleading_s(errors_deg) == 0


@pytest.mark.parametrize(
    ("kind", "seed", "duration_s", "soft_tissue"),
    [("pedaling", 3, 16.0, 1.0), ("leg_swings", 2, 18.0, 0.0)],
)
def test_soft_tissue_and_long_leg_swings_give_no_wrong_mounting(
    kind, seed, duration_s, soft_tissue
):
    simulation = simulate_rigid(kind, seed, duration_s, soft_tissue)
    result = track(simulation.recording, live=True)
    assert compute_misleading_s(compute_errors_deg(result.motion, simulation)) == 0
    assert not any("diverged" in note for note in result.notes)


def test_lever_arms_are_within_their_covariance():
    simulation = simulate_rigid("chair_rises", 2)
    frames = select_interval(simulation.frames, 2, 6)
    window = level_window(frames.time_s, frames.samples - simulation.bias * [0, 0, 0, 1, 1, 1])
    equations = compute_joint_equations(window, LOWER_BODY.joint_segments[LOWER_BODY.knees])
    arms_m, covariance_m2, _ = solve_lever_arms(equations.information)
    errors_m = arms_m - simulation.joint_position_m[LOWER_BODY.knees]
    distances = np.linalg.solve(covariance_m2, errors_m[..., None])[..., 0] * errors_m
    assert equations.has_heading.all() and distances.sum(axis=-1).max() < 16
    assert np.linalg.eigvalsh(covariance_m2)[..., :2].max() < 0.03**2


@pytest.mark.parametrize(("segment", "onset_s"), [(2, 4.0), (1, 6.6)])
def test_slip_around_the_first_estimate_is_not_calibrated_in(segment, onset_s):
    simulation = simulate_rigid("slow_steps", 2)
    time_s, axis = simulation.frames.time_s, np.array([0.6, 0.64, 0.48])
    angle_rad = np.radians(30) * np.sin(np.pi / 2 * np.clip((time_s - onset_s) / 0.3, 0, 1)) ** 2
    rotation_vectors = np.zeros((len(time_s), 7, 3))
    rotation_vectors[:, segment] = np.outer(angle_rad, axis)
    samples = rotate_samples(simulation.frames.samples, so3_batch.exp(rotation_vectors))
    samples[..., 3:] += np.gradient(rotation_vectors, time_s, axis=0)
    errors_deg = compute_errors_deg(track_samples(simulation, samples).motion, simulation)
    assert compute_misleading_s(errors_deg) < 0.6
    assert compute_rms(errors_deg[-RATE_HZ:, KNEES[1]]) < 3


@pytest.mark.parametrize("order", [(0, 2, 1, 3, 4, 5, 6), (3, 1, 2, 0, 4, 5, 6)])
def test_chair_rises_do_not_confirm_a_wrong_chain(order):
    simulation = simulate_rigid("chair_rises", 2)
    motion = track_samples(simulation, simulation.frames.samples[:, order]).motion
    assert np.isnan(motion.angles_rad[:, KNEES[0]]).all()


def test_sagittal_motion_takes_declared_sides_and_assigns_none():
    simulation = simulate_rigid("slow_steps", 2)
    notes = track(simulation.recording, live=True).notes
    assert any("left and right are taken as named" in note for note in notes)
    tracker = create_live_tracker(Parameters(assignment="auto"))
    assert np.isnan(tracker.update(simulation.frames).angles_rad).all()


def test_still_foot_is_withheld_once_it_moves():
    simulation, tracker = simulate_rigid("chair_rises", 2), create_live_tracker()
    assert np.isfinite(
        tracker.update(select_interval(simulation.frames, 0, 8)).angles_rad[-1, ANKLES]
    ).all()
    frames = select_interval(simulation.frames, 8, 9)
    frames.samples[:, 3, :3] += np.outer(np.sin(6 * (frames.time_s - 8)), [2.0, 1.0, 0.0])
    is_given = np.isfinite(tracker.update(frames).angles_rad[RATE_HZ // 2 :, ANKLES])
    assert not is_given[:, 0].any() and is_given[:, 1].all()


def test_set_upright_gives_hips_relative_to_that_pose():
    simulation, tracker = simulate_rigid("chair_rises", 2, 16.0), create_live_tracker()
    row = find_standing_row(simulation, after_s=5)
    tracker.update(select_interval(simulation.frames, 0, 1.5))
    tracker.update(simulation.frames[150 : row - 60])
    with pytest.raises(InputError, match="is moving"):
        tracker.set_upright()
    tracker.update(simulation.frames[row - 60 : row])
    tracker.update(hold_still(simulation, row, simulation.frames.time_s[row]))
    assert "set_upright" in tracker.status()[0].cause
    tracker.set_upright()
    later = simulation.frames[row:]
    motion = tracker.update(Frames(later.time_s + 1.5, later.samples))
    truth_rad = simulation.truth.angles_rad[row:, HIPS]
    x_axis = so3_batch.rotate(simulation.truth.wxyz[row, 0], np.array([1.0, 0, 0]))
    errors_rad = motion.angles_rad[:, HIPS] - (truth_rad - np.arcsin(-x_axis[2]))
    assert (np.degrees(compute_rms(errors_rad[30:])) < 3).all()
    tracker.frozen = True
    with pytest.raises(InputError, match="frozen"):
        tracker.set_upright()


def test_set_upright_names_why_it_cannot_apply():
    with pytest.raises(InputError, match="neither pelvis nor trunk"):
        create_live_tracker(Parameters(segments=("thigh_r", "shank_r"))).set_upright()
    simulation, tracker = simulate_rigid("chair_rises", 2, 16.0), create_live_tracker()
    with pytest.raises(InputError, match="no samples"):
        tracker.set_upright()
    knee_rad = simulation.truth.angles_rad[:, KNEES[0]]
    row = int(np.argmax((simulation.frames.time_s > 6) & (knee_rad > knee_rad[0] - 1e-3))) + 20
    tracker.update(simulation.frames[:row])
    tracker.update(hold_still(simulation, row, simulation.frames.time_s[row]))
    with pytest.raises(InputError, match="thigh_r is not upright"):
        tracker.set_upright()


@pytest.mark.parametrize("rotation_deg", [(0, 0, 0), (0, 0, 180), (0, 20, 0)])
def test_standing_up_confirms_or_refutes_a_stored_mounting(rotation_deg):
    simulation = simulate_rigid("chair_rises", 2, 7.0)
    stored_wxyz = simulation.mounting_wxyz.copy()
    stored_wxyz[1] = so3_batch.multiply(so3_batch.exp(np.radians(rotation_deg)), stored_wxyz[1])
    stored = dataclasses.replace(
        create_live_tracker().calibration(),
        mounting_wxyz=stored_wxyz,
        mounting_covariance_rad2=np.tile(0.05**2 * np.eye(3), (7, 1, 1)),
    )
    motion = track(simulation.recording, live=True, calibration=stored).motion
    errors_deg = compute_errors_deg(motion, simulation)
    assert compute_misleading_s(errors_deg) == 0
    confirmed = KNEES[1:] if any(rotation_deg) else KNEES
    assert (compute_rms(errors_deg[round(5.5 * RATE_HZ) :, confirmed]) < 3).all()


def test_real_chair_rises_give_knees(shared):
    directory = shared / "recordings/kiel/pp004/chairrise_fast"
    motion = track(read_recording(directory / "imu.csv")).motion
    reference = np.genfromtxt(directory / "angles.csv", delimiter=",", names=True)
    for index in KNEES:
        angles_deg = np.interp(
            reference["time"], motion.time_s, np.degrees(motion.angles_rad[:, index])
        )
        expected_deg = reference[ANGLE_NAMES[index]]
        assert compute_rms((angles_deg - expected_deg)[np.isfinite(expected_deg)]) < 4
