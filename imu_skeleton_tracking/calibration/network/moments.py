"""A mixture of the members' Gaussians, reduced to one by matching its moments (C3)."""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import exp, inverse, log, multiply


def match_moments(means: Floats, variances: Floats, axis: int) -> tuple[Floats, Floats]:
    """Equal members along `axis`, with diagonal covariances, as published."""
    return means.mean(axis=axis), variances.mean(axis=axis) + means.var(axis=axis)


def match_rotation_moments(
    wxyz: Floats, variances_rad2: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The mean (B, 7, 4) and covariance (B, 7, 3, 3) of K rotations, about their own axes.

    From `wxyz` (K, B, 7, 4), `variances_rad2` (K, B, 7, 3), and `weights` (K, B) that sum to 1.
    The mean stays with the likeliest cluster, since half way between forward and backward is
    neither. The covariance is taken about that mean, so it covers the other clusters.
    """
    component_weights = weights[:, :, None, None]
    mode_wxyz = wxyz[weights.argmax(axis=0), np.arange(weights.shape[1])]
    offsets = log(multiply(inverse(mode_wxyz), wxyz))
    cluster_weights = component_weights * (
        np.linalg.norm(offsets, axis=-1, keepdims=True) < np.pi / 3
    )
    mean_offset = (cluster_weights * offsets).sum(axis=0) / cluster_weights.sum(axis=0)
    offsets -= mean_offset
    between_covariance = np.einsum("kbsi,kbsj->bsij", component_weights * offsets, offsets)
    within_covariance = (component_weights * variances_rad2).sum(axis=0)[..., None] * np.eye(3)
    return multiply(mode_wxyz, exp(mean_offset)), between_covariance + within_covariance
