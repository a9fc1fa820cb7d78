"""Robust least squares on SO(3), per segment: Gauss-Newton with IRLS and the Geman-McClure loss."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import AxisFactor, RotationFactor, Y
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import exp, inverse, log, multiply, skew, to_matrix


class MountingSolverOptions(NamedTuple):
    iteration_count: int = 4  # the prior is within degrees of the solution
    loss_scale: float = 2.5  # the Mahalanobis distance at which a factor's weight is 1/4
    unobservable_variance_rad2: float = 1e4  # of the rotation about an axis factor's own axis


SOLVER = MountingSolverOptions()


def solve_mountings(prior: RotationFactor, factors: Sequence[AxisFactor]) -> RotationFactor:
    """Return the posterior, which is NaN where `prior` is.

    The prior is the initial estimate, and resolves the sign of each axis. Its weight is always 1.
    """
    has_prior = np.isfinite(prior.wxyz[:, 0])
    prior_wxyz = wxyz = prior.wxyz[has_prior]
    covariance_rad2 = prior.covariance_rad2[has_prior]
    axes = np.eye(3)[[factor.axis for factor in factors], None]  # (F, 1, 3)
    directions = np.array([factor.direction[has_prior] for factor in factors])
    is_measured = np.isfinite(directions[..., 0])
    directions = np.where(is_measured[..., None], directions, 1.0)

    pitch_biases_rad = np.array(
        [np.broadcast_to(factor.pitch_bias_rad, len(has_prior))[has_prior] for factor in factors]
    )

    jacobians = skew(axes) @ to_matrix(prior_wxyz)  # of a residual with respect to its direction
    measurement_covariances = np.nan_to_num(
        np.array([factor.measurement_covariance[has_prior] for factor in factors])
    )
    model_variances = np.array([factor.model_std_rad[has_prior] for factor in factors]) ** 2
    model_variances += SOLVER.unobservable_variance_rad2 * axes
    noise_covariances = jacobians @ measurement_covariances @ jacobians.swapaxes(-1, -2)
    noise_covariances += model_variances[..., None] * np.eye(3)
    noise_covariances[~is_measured] = np.eye(3)  # unused, but it must be invertible
    factor_information = np.linalg.inv(noise_covariances) * is_measured[..., None, None]
    information = np.concatenate([np.linalg.inv(covariance_rad2)[None], factor_information])

    for _ in range(SOLVER.iteration_count):
        axis_residuals = _compute_axis_residuals(wxyz, axes, directions)
        axis_residuals[..., Y] += pitch_biases_rad
        # The estimate's covariance is included, so that an uncertain prior rejects no inlier.
        axis_weights = _compute_robust_weights(axis_residuals, noise_covariances + covariance_rad2)
        weights = np.concatenate([np.ones((1, len(wxyz))), axis_weights])
        residuals = np.concatenate([log(multiply(prior_wxyz, inverse(wxyz)))[None], axis_residuals])
        weighted_information = information * weights[..., None, None]
        covariance_rad2 = np.linalg.inv(weighted_information.sum(axis=0))
        step_rad = covariance_rad2 @ (weighted_information @ residuals[..., None]).sum(axis=0)
        wxyz = multiply(exp(step_rad[..., 0]), wxyz)

    posterior = RotationFactor(prior.wxyz.copy(), prior.covariance_rad2.copy())
    posterior.wxyz[has_prior], posterior.covariance_rad2[has_prior] = wxyz, covariance_rad2
    return posterior


def _compute_axis_residuals(mounting_wxyz: Floats, axes: Floats, directions: Floats) -> Floats:
    """Return the rotation vectors (F, S, 3) that align `directions` with the nearer of ±`axes`."""
    in_segment = to_matrix(mounting_wxyz) @ directions[..., None]
    cosine = (in_segment[..., 0] * axes).sum(axis=-1, keepdims=True)
    cross_product = -(skew(axes) @ in_segment)[..., 0] * np.sign(cosine)
    return np.asarray(cross_product / np.sinc(np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi))


def _compute_robust_weights(residuals: Floats, covariances: Floats) -> Floats:
    """Return the IRLS weights (F, S) of the Geman-McClure loss."""
    normalized = np.linalg.solve(covariances, residuals[..., None])[..., 0]
    mahalanobis_squared = (residuals * normalized).sum(axis=-1)
    return np.asarray(1 / (1 + mahalanobis_squared / SOLVER.loss_scale**2) ** 2)
