"""The shipped networks, on generated people that they have not seen."""

import dataclasses

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.network.moments import match_moments, match_rotation_moments
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.predictor import load_predictor
from imu_skeleton_tracking.calibration.network.windows import create_masked_window
from imu_skeleton_tracking.calibration.selection import BestPredictionStore
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import (
    from_axis_angle,
    log,
    normalize,
    to_matrix,
    to_wxyz,
)
from imu_skeleton_tracking.simulation import STYLES, Run, Stand, Walk, generate
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS

LONG_BONES = [*LOWER_BODY.thighs, *LOWER_BODY.shanks]
SLOT_COUNT = LOWER_BODY.segment_count


def sample_mountings(seed):
    return to_matrix(normalize(np.random.default_rng(seed).normal(size=(SLOT_COUNT, 4))))


def generate_windows(activity, seed=0, R_segment_imu=None, absent_slots=(), heading_rad=0.0):
    clip = generate([activity], seed=seed)
    R_segment_imu = sample_mountings(seed) if R_segment_imu is None else R_segment_imu
    R_yaw = to_matrix(from_axis_angle(2, heading_rad))
    R = R_yaw @ to_matrix(clip.wxyz) @ R_segment_imu
    joints_m = clip.joints_m[:, JOINT_ROWS] @ R_yaw.T
    is_present = ~np.isin(np.arange(SLOT_COUNT), absent_slots)
    steps = [start + 6 * np.arange(10) for start in range(0, len(clip) - 120, 15)]
    return [create_masked_window(0.0, R[frames], joints_m[frames], is_present) for frames in steps]


def compute_errors(method, activity, seeds=range(3), **options):
    """Errors (W, 7, 3) in degrees, and the predicted standard deviations about the same axes."""
    errors, stds = [], []
    for seed in seeds:
        for prediction in filter(
            None, load_predictor(method).predict(generate_windows(activity, seed, **options))
        ):
            errors.append(
                log(to_wxyz(sample_mountings(seed) @ prediction.R_segment_imu.swapaxes(1, 2)))
            )
            stds.append(np.sqrt(np.diagonal(prediction.covariance_rad2, axis1=1, axis2=2)))
    return np.degrees(errors), np.degrees(stds)


def compute_median_error(errors_deg):
    return np.median(np.linalg.norm(errors_deg, axis=-1))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("absent_slots", [(), (0, 1, 2, 3)])
def test_fused_is_invariant_to_mounting_and_heading(seed, absent_slots):
    aligned = generate_windows(Walk(3), seed, np.eye(3), absent_slots)
    rotated = generate_windows(
        Walk(3), seed, sample_mountings(seed), absent_slots, heading_rad=1.7 * seed
    )
    predictor = load_predictor("fused")
    for a, b in zip(predictor.predict(aligned), predictor.predict(rotated), strict=True):
        np.testing.assert_allclose(
            a.R_segment_imu @ sample_mountings(seed), b.R_segment_imu, atol=1e-5
        )
        np.testing.assert_allclose(a.covariance_rad2, b.covariance_rad2, atol=1e-5)


def test_baseline_is_invariant_to_heading():
    predictor = load_predictor("baseline")
    predictions = (
        predictor.predict(generate_windows(Walk(3), heading_rad=angle)) for angle in (0.0, 2.0)
    )
    for a, b in zip(*predictions, strict=True):
        np.testing.assert_allclose(a.R_segment_imu, b.R_segment_imu, atol=1e-4)


@pytest.mark.parametrize("method", ["fused", "baseline"])
def test_batched_predictions_match_single_predictions(method):
    windows = generate_windows(Stand(6)) + generate_windows(Walk(8)) + generate_windows(Stand(3))
    predictor = load_predictor(method)
    batched = predictor.predict(windows)
    assert [prediction is not None for prediction in batched] == [False] * 16 + [True] * 24 + [
        False
    ] * 4
    for index in (16, 33):
        (single,) = predictor.predict([windows[index]])
        np.testing.assert_allclose(single.R_segment_imu, batched[index].R_segment_imu, atol=1e-4)
        assert np.linalg.det(single.R_segment_imu) == pytest.approx(1)
        assert (np.linalg.eigvalsh(single.covariance_rad2) > 0).all()
    assert predictor.predict([]) == []
    assert predictor.predict(windows[:2]) == [None, None]


def test_baseline_estimates_mountings_in_normal_walking():
    assert compute_median_error(compute_errors("baseline", Walk(4))[0]) < 9


def test_baseline_requires_minimum_travel_and_all_sensors():
    assert len(compute_errors("baseline", Walk(4, 0.25))[0]) == 0
    assert len(compute_errors("baseline", Walk(4), absent_slots=[3])[0]) == 0


@pytest.mark.parametrize(
    "activity",
    [
        *(Walk(4, style=style) for style in STYLES),
        Walk(4, 0.2, style="shuffling"),
        Walk(4, treadmill=True),
        Walk(4, direction_deg=180),
        Walk(4, direction_deg=90),
        Run(4),
    ],
    ids=str,
)
def test_fused_estimates_leg_mountings_in_any_gait(activity):
    errors_deg, _ = compute_errors("fused", activity)
    assert len(errors_deg) >= 20  # of 24
    assert compute_median_error(errors_deg[:, LONG_BONES]) < 7


@pytest.mark.parametrize("direction_deg", [0, 180, 90, -90])
@pytest.mark.parametrize(
    "absent_slots", [(), (6,), (0, 1, 2, 3), (1, 2, 3), (0, 1, 4, 5, 6), (2, 3, 4, 5, 6)]
)
def test_fused_has_no_confident_outliers(direction_deg, absent_slots):
    walk = Walk(4, 0.4, direction_deg=direction_deg)
    errors_deg, std_deg = compute_errors("fused", walk, absent_slots=absent_slots)
    assert len(errors_deg) > 0
    assert (np.isnan(errors_deg[..., 0]) == np.isin(np.arange(SLOT_COUNT), absent_slots)).all()
    is_confident = std_deg.max(axis=-1) < 12
    assert (np.linalg.norm(errors_deg[is_confident], axis=-1) < 40).all()


def test_crouch_does_not_bias_knee_mountings():
    errors_deg, _ = compute_errors("fused", Walk(4, style="crouched"), seeds=range(6))
    knee_deg = errors_deg[:, LOWER_BODY.shanks, 1] - errors_deg[:, LOWER_BODY.thighs, 1]
    assert abs(knee_deg.mean()) < 3


def test_matched_moments_equal_mixture_moments():
    rng = np.random.default_rng(0)
    means, variances = rng.normal(size=(5, 6)), rng.uniform(0.1, 2, (5, 6))
    samples = rng.normal(means, np.sqrt(variances), (20_000, 5, 6)).reshape(-1, 6)
    mean, variance = match_moments(means, variances, axis=0)
    assert mean == pytest.approx(samples.mean(axis=0), abs=0.02)
    assert variance == pytest.approx(samples.var(axis=0), rel=0.02)


def test_heading_ambiguity_inflates_twist_variance_without_shifting_mean():
    wxyz = from_axis_angle(2, np.array([0.1, -0.1, np.pi]))[:, None, None]
    weights = np.array([[0.4], [0.4], [0.2]])
    mean, covariance = match_rotation_moments(wxyz, np.full((3, 1, 1, 3), 0.01), weights)
    assert log(mean) == pytest.approx(0, abs=1e-9)
    twist_rad2 = 0.01 + 0.8 * 0.1**2 + 0.2 * np.pi**2
    assert np.diag(covariance[0, 0]) == pytest.approx([0.01, 0.01, twist_rad2])


def test_store_keeps_minimum_variance_prediction_per_segment():
    first = Prediction(
        sample_mountings(1), np.zeros((SLOT_COUNT, 3, 3)), np.full((SLOT_COUNT, 6), 0.2)
    )
    variances = np.full((SLOT_COUNT, 6), 0.1)
    variances[0, 5], variances[1] = 0.3, np.nan
    second = dataclasses.replace(first, R_segment_imu=sample_mountings(2), variances=variances)
    store = BestPredictionStore(SLOT_COUNT)
    for prediction in (first, second, first):
        store.add_prediction(prediction)
    best = store.get_prediction()
    assert (best.R_segment_imu[:2] == first.R_segment_imu[:2]).all()
    assert (best.R_segment_imu[2:] == second.R_segment_imu[2:]).all()
    store.reset_segment(4)
    assert np.isnan(store.get_prediction().R_segment_imu[4]).all()
    store.add_prediction(first)
    assert (store.get_prediction().R_segment_imu[4] == first.R_segment_imu[4]).all()
