import dataclasses

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    exp,
    inverse,
    log,
    multiply,
    rotate,
    to_wxyz,
)
from imu_skeleton_tracking.simulation import (
    IDEAL,
    Imperfections,
    Slip,
    Stand,
    Walk,
    generate,
    load_clip,
    simulate,
    simulate_clip,
)

PELVIS, PARENTS, CHILDREN = LOWER_BODY.pelvis, LOWER_BODY.parents, LOWER_BODY.children
SOFT_TISSUE_ONLY = dataclasses.replace(IDEAL, soft_tissue=1.0)


def integrate_samples(simulation):
    """Return each IMU's final orientation and position, by strapdown integration."""
    step_s, samples = 1 / simulation.rate_hz, simulation.frames.samples
    wxyz = [to_wxyz(simulation.R_world_imu[0])]
    for increment in exp((samples[1:, :, 3:] + samples[:-1, :, 3:]) * step_s / 2):
        wxyz.append(multiply(wxyz[-1], increment))
    acceleration = rotate(np.array(wxyz), samples[..., :3]) - [0, 0, GRAVITY_M_S2]
    velocity = cumulative_trapezoid(acceleration, dx=step_s, axis=0, initial=0)
    velocity += (simulation.imu_position_m[1] - simulation.imu_position_m[0]) / step_s
    return wxyz[-1], simulation.imu_position_m[0] + cumulative_trapezoid(
        velocity, dx=step_s, axis=0
    )[-1]


@pytest.mark.parametrize("seed", range(3))
def test_samples_integrate_to_true_poses(seed):
    script, slips = [Stand(0.5), Walk(3.5, turn_deg_s=20)], [Slip("shank_l", 2.0, axis=(1, 1, 0))]
    simulation = simulate(script, seed, 1000, imperfections=SOFT_TISSUE_ONLY, slips=slips)
    wxyz, position_m = integrate_samples(simulation)
    assert np.degrees(compute_angle_between(wxyz, to_wxyz(simulation.R_world_imu[-1]))).max() < 0.02
    assert np.abs(position_m - simulation.imu_position_m[-1]).max() < 0.005


def test_mountings_and_lever_arms_are_exact_without_soft_tissue():
    simulation = simulate(6.0, 1, imperfections=IDEAL)
    assert np.allclose(
        simulation.R_world_imu @ simulation.R_segment_imu.swapaxes(-1, -2),
        simulation.R_world_segment,
    )
    lever_m = (
        simulation.R_world_imu[:, LOWER_BODY.joint_segments]
        @ simulation.joint_position_m[..., None]
    )
    joints_m = simulation.imu_position_m[:, LOWER_BODY.joint_segments] + lever_m[..., 0]
    assert np.allclose(joints_m, simulation.truth.position_m[:, CHILDREN, None], atol=1e-6)


def test_soft_tissue_rotation_is_largest_on_thighs():
    errors = []
    for seed in range(6):
        simulation = simulate([Walk(6)], seed)
        rigid = multiply(simulation.clip.wxyz, simulation.mounting_wxyz)
        errors.append(compute_angle_between(to_wxyz(simulation.R_world_imu), rigid))
    rms_deg = np.degrees(np.sqrt(np.mean(np.square(errors), axis=(0, 1))))
    assert 2 < rms_deg[LOWER_BODY.thighs].mean() < 3
    others_deg = np.delete(rms_deg, LOWER_BODY.thighs)
    assert 0.4 < others_deg.min() <= others_deg.max() < 2


@pytest.mark.parametrize("rate_hz", [40, 1000])
def test_bias_and_noise_density_are_independent_of_rate(rate_hz):
    imperfections = Imperfections(scale_error=0, misalignment_rad=0, soft_tissue=0, bias_drift=0)
    simulation, ideal = (
        simulate([Stand(20)], 2, rate_hz, imperfections=i) for i in (imperfections, IDEAL)
    )
    error = simulation.frames.samples - ideal.frames.samples
    assert np.allclose(error.mean(axis=0), simulation.bias, atol=0.002)
    density = error.std(axis=0).reshape(-1, 2, 3).mean(axis=(0, 2)) / np.sqrt(rate_hz)
    assert density == pytest.approx([0.002, 0.0003], rel=0.05)


def test_slip_rotates_one_sensor_by_its_angle():
    simulation = simulate(8.0, 3, slips=[Slip("thigh_r", 5.0, 25, axis=(0, 0, 2))])
    assert np.allclose(simulation.mounting_at(5.0), simulation.mounting_wxyz)
    rotation_deg = np.degrees(
        log(multiply(simulation.mounting_at(5.3), inverse(simulation.mounting_wxyz)))
    )
    has_slipped = np.array(LOWER_BODY.segment_names) == "thigh_r"
    assert np.allclose(rotation_deg, np.outer(has_slipped, [0, 0, 25]))


def test_seed_is_reproducible_and_trial_keeps_attachment():
    first, repeated, other = simulate(5.0, 4), simulate(5.0, 4), simulate(5.0, 4, trial=1)
    assert np.array_equal(first.frames.samples, repeated.frames.samples)
    assert np.array_equal(first.joint_position_m, other.joint_position_m)
    assert not np.allclose(first.frames.samples, other.frames.samples, atol=0.1)


def test_samples_are_continuous_across_chunks():
    simulation = simulate(61.0, 5, imperfections=SOFT_TISSUE_ONLY)
    pieces = list(simulation.frame_pieces())
    assert [len(piece.time_s) for piece in pieces] == [6000, 100]
    unchunked = simulation._compute_imu_kinematics(simulation.time_s[5900:]).ideal_samples
    assert np.allclose(simulation.frames.samples[5900:], unchunked, atol=1e-3)


def test_foot_sensor_measures_belt_acceleration():
    def compute_low_percentile_m_s2(treadmill):
        simulation = simulate([Stand(1), Walk(5, treadmill=treadmill)], 6, imperfections=IDEAL)
        foot, is_flat = LOWER_BODY.feet[0], simulation.flat[:, 0]
        force = simulation.R_world_imu[:, foot] @ simulation.frames.samples[:, foot, :3, None]
        return np.percentile(force[is_flat, 0, 0], 10)

    assert (
        compute_low_percentile_m_s2(treadmill=True)
        < -0.5
        < -0.1
        < compute_low_percentile_m_s2(treadmill=False)
    )


def test_truth_fields_are_mutually_consistent():
    simulation = simulate(5.0, 7, 500)
    truth = simulation.truth
    assert truth.calibrated.all() and 2 < simulation.first_step_s < 2.6
    assert np.allclose(
        np.gradient(truth.angles_rad, 1 / 500, axis=0)[1:-1],
        truth.angle_rates_rad_s[1:-1],
        atol=0.1,
    )
    assert np.allclose(
        truth.in_parent[:, CHILDREN, :3], simulation.dimensions.joint_offsets_m, atol=1e-4
    )
    composed = multiply(
        truth.wxyz[:, PARENTS], np.roll(truth.in_parent[:, CHILDREN, 3:], 1, axis=-1)
    )
    assert compute_angle_between(composed, truth.wxyz[:, CHILDREN]).max() < 1e-6
    velocity = rotate(truth.wxyz[:, PELVIS], truth.pelvis_twist[:, :3])
    assert np.allclose(
        velocity, np.gradient(truth.position_m[:, PELVIS], 1 / 500, axis=0), atol=0.01
    )


def test_clip_reproduces_samples_of_generated_motion():
    direct = simulate(8.0, 8, imperfections=IDEAL)
    via_clip = simulate_clip(generate(8.0, 8), 8, imperfections=IDEAL)
    assert np.allclose(via_clip.dimensions.bones_m, direct.dimensions.bones_m, atol=1e-4)
    error = via_clip.frames.samples[:780] - direct.frames.samples[:780]
    assert error[..., 3:].std() < 0.1 and error[..., :3].std() < 1


def test_static_clip_measures_gravity(shared):
    clip = load_clip(shared / "motion" / "opencap" / "subject4" / "static1.npz")
    force = simulate_clip(clip).frames.samples[..., :3]
    assert np.allclose(np.linalg.norm(force.mean(axis=0), axis=-1), GRAVITY_M_S2, atol=0.3)


@pytest.mark.parametrize("content", [b"", b"text", b"PK\x03\x04 cut short"])
def test_invalid_clip_file_is_rejected(tmp_path, content):
    (tmp_path / "clip.npz").write_bytes(content)
    with pytest.raises(InputError, match="clip.npz: not a motion clip"):
        load_clip(tmp_path / "clip.npz")
