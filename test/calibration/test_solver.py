import numpy as np

from imu_skeleton_tracking.calibration.factors.types import AxisFactor, RotationFactor, Y, Z
from imu_skeleton_tracking.calibration.solver import solve_mountings
from imu_skeleton_tracking.numerics.so3_batch import exp, inverse, log, multiply, normalize, rotate

SEGMENT_COUNT = 7
TRUE_WXYZ = normalize(np.random.default_rng(0).normal(size=(SEGMENT_COUNT, 4)))


def create_prior(error_deg):
    covariance_rad2 = np.tile(np.radians(6) ** 2 * np.eye(3), (SEGMENT_COUNT, 1, 1))
    return RotationFactor(multiply(exp(np.radians(error_deg)), TRUE_WXYZ), covariance_rad2)


def create_axis_factor(axis, error_deg=(0, 0, 0), sign=1):
    in_segment = rotate(exp(np.radians(error_deg)), sign * np.eye(3)[axis])
    return AxisFactor(
        axis,
        rotate(inverse(TRUE_WXYZ), in_segment),
        np.full((SEGMENT_COUNT, 3), 0.02),
        np.zeros((SEGMENT_COUNT, 3, 3)),
    )


def compute_errors_deg(posterior):
    return np.degrees(log(multiply(posterior.wxyz, inverse(TRUE_WXYZ))))


def test_axis_factors_of_either_sign_remove_prior_bias():
    factors = [create_axis_factor(Z), create_axis_factor(Y, sign=-1)]
    posterior = solve_mountings(create_prior([5, -4, 6]), factors)
    assert np.abs(compute_errors_deg(posterior)).max() < 0.5


def test_rotation_about_factor_axis_is_unobservable():
    posterior = solve_mountings(create_prior([0, 0, 6]), [create_axis_factor(Z)])
    expected_deg = np.tile([0, 0, 6], (SEGMENT_COUNT, 1))
    np.testing.assert_allclose(compute_errors_deg(posterior), expected_deg, atol=0.05)
    std_deg = np.degrees(np.sqrt(np.diag(posterior.covariance_rad2[0])))
    np.testing.assert_allclose(std_deg, [1.13, 1.13, 6], atol=0.05)


def test_outlier_factor_is_rejected():
    factors = [create_axis_factor(Z), create_axis_factor(Y), create_axis_factor(Y, (0, 0, 55))]
    posterior = solve_mountings(create_prior([2, 0, 3]), factors)
    assert np.abs(compute_errors_deg(posterior)).max() < 0.5
