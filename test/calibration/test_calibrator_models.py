"""The calibrator on other kinematic models than that of the network's slots."""

import functools

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.calibrator import Calibrator
from imu_skeleton_tracking.calibration.parameters import METHODS, CalibrationParameters
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    inverse,
    multiply,
    normalize,
    rotate,
)
from imu_skeleton_tracking.simulation import Stand, Walk, generate
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS

TRUE_WXYZ = normalize(np.random.default_rng(0).normal(size=(LOWER_BODY.segment_count, 4)))


@functools.cache
def generate_clip():
    return generate([Stand(1), Walk(6)], seed=3)


def get_source_segments(model):
    """Return each segment's index in the clip. A trunk is rigidly attached to the pelvis."""
    names = [name.replace("trunk", "pelvis") for name in model.segment_names]
    return [LOWER_BODY.segment_names.index(name) for name in names]


def create_exact_state(model, untracked_names):
    """Return the noise-free state of sensors that are at their segments' origins."""
    clip, segments = generate_clip(), get_source_segments(model)
    imu_wxyz = multiply(clip.wxyz, TRUE_WXYZ)[:, segments]
    joints_m = clip.joints_m[:, JOINT_ROWS]
    mid_hip_m = joints_m[:, LOWER_BODY.hips].mean(axis=1, keepdims=True)
    position_m = np.concatenate([mid_hip_m, joints_m], axis=1)[:, segments]
    offsets_m = position_m[0, model.children, None] - position_m[0, model.joint_segments]
    lever_arms_m = rotate(inverse(imu_wxyz[0, model.joint_segments]), offsets_m)
    increments = 2 * multiply(inverse(imu_wxyz[:-1]), imu_wxyz[1:])[..., 1:]
    is_standing = np.repeat(clip.time_s[1:, None] < 0.9, model.segment_count, axis=1)
    series = (clip.time_s[1:], imu_wxyz[1:], position_m[1:], increments * clip.rate_hz)
    return ChainState(
        *(values[::2] for values in (*series, np.zeros_like(is_standing), is_standing)),
        lever_arms_m,
        0.01**2 * np.eye(lever_arms_m.size),
        np.ones(model.segment_count, int),
        np.where(np.isin(model.segment_names, untracked_names), UNTRACKED, 0),
    )


def calibrate_model(kinematic_model, method="fused", untracked_names=()):
    class CustomModelParameters(CalibrationParameters):
        model = kinematic_model

    calibrator = Calibrator(CustomModelParameters(kinematic_model.segment_names, method))
    return calibrator.update(create_exact_state(kinematic_model, untracked_names))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("untracked_names", [(), ("trunk",)])
def test_trunk_is_calibrated_by_fused_and_does_not_affect_others(method, untracked_names):
    expected = calibrate_model(LOWER_BODY, method)
    actual = calibrate_model(LOWER_BODY_WITH_TRUNK, method, untracked_names)
    assert np.degrees(compute_angle_between(actual.wxyz[:-1], expected.wxyz)).max() < 0.01
    if method == "baseline" or untracked_names:
        assert np.isnan(actual.wxyz[-1]).all()
    else:
        assert np.degrees(compute_angle_between(actual.wxyz[-1], TRUE_WXYZ[0])) < 6


@pytest.mark.parametrize(
    "names",
    [
        ("thigh_l", "shank_l"),
        ("shank_r", "foot_r"),
        ("pelvis", "thigh_l", "shank_l", "foot_l"),
    ],
    ids="+".join,
)
def test_submodel_is_calibrated_through_its_slots(names):
    model = LOWER_BODY.select_segments(names)
    true_wxyz = TRUE_WXYZ[get_source_segments(model)]
    assert np.degrees(compute_angle_between(calibrate_model(model).wxyz, true_wxyz)).max() < 12
