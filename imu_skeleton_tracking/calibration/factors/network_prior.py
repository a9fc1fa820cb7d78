"""The prior on the mountings: a robust mean of the network's predictions.

All predictions for one subject share a bias, so the covariance does not decrease with their count.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import RotationFactor, tabulate_std_rad
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.windows import WINDOW_S
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    IDENTITY_WXYZ,
    exp,
    inverse,
    log,
    multiply,
    to_wxyz,
)


class NetworkPriorOptions(NamedTuple):
    capacity: int = 96  # predictions per segment: minutes of walking at the final window period
    max_prediction_std_rad: float = math.radians(22)  # the root of the covariance's trace
    # Two sensors seldom show their heading in one window. This admits a probability of 17 % that it
    # is reversed, and such a window counts toward the consensus by its log-odds.
    max_pair_prediction_std_rad: float = math.radians(75)
    # A prediction is discarded if its variance exceeds the stored ones' weighted mean by this
    # factor, so that prolonged unfamiliar motion cannot displace them.
    max_variance_ratio: float = 6.0
    half_weight_residual_rad: float = math.radians(12)
    iteration_count: int = 2  # of IRLS
    # A segment's first mounting needs a consensus, so that one reversed heading is never published.
    max_inlier_residual_rad: float = math.radians(25)
    min_inlier_duration_s: float = 1.8
    min_inlier_fraction: float = 0.8


NETWORK_PRIOR = NetworkPriorOptions()
# The network biases a crouch towards the upright gait that dominates its training data.
_BIAS_STD_RAD = tabulate_std_rad(
    dict.fromkeys(SegmentKind, (2, 2, 2)) | {SegmentKind.THIGH: (2, 3, 2)}
)


class NetworkPriorAccumulator:
    """Per segment, a ring buffer of the latest confident predictions."""

    def __init__(self, model: KinematicModel) -> None:
        shape = (model.segment_count, NETWORK_PRIOR.capacity)
        self._wxyz = np.tile(IDENTITY_WXYZ, (*shape, 1))
        self._covariance_rad2 = np.zeros((*shape, 3, 3))
        self._weights = np.zeros(shape)
        self._duration_s = np.zeros(shape)
        self._prediction_counts = np.zeros(model.segment_count, int)
        self._bias_covariance_rad2 = _BIAS_STD_RAD[model.segment_kinds, :, None] ** 2 * np.eye(3)

    @property
    def duration_s(self) -> Floats:
        """(S,) the weighted duration of the stored predictions."""
        return np.asarray(self._duration_s.sum(axis=1))

    def add_prediction(self, prediction: Prediction, duration_s: float) -> Flags:
        """Store the confident segments with the weight `duration_s`, and return their mask (S,)."""
        options = NETWORK_PRIOR
        variance_rad2 = np.trace(prediction.covariance_rad2, axis1=1, axis2=2)
        is_pair = np.isfinite(variance_rad2).sum() == 2
        max_std_rad = (
            options.max_pair_prediction_std_rad if is_pair else options.max_prediction_std_rad
        )
        is_confident = variance_rad2 < max_std_rad**2
        has_consensus_duration = self.duration_s >= options.min_inlier_duration_s
        is_worse = (
            variance_rad2 * self._weights.sum(axis=1) > options.max_variance_ratio * self.duration_s
        )
        is_confident &= ~(is_worse & has_consensus_duration)
        # A reversed heading of probability p adds p π² to the variance.
        log_odds = np.log(np.pi**2 / variance_rad2[is_confident])
        evidence = np.minimum(log_odds / np.log(np.pi**2 / options.max_prediction_std_rad**2), 1)
        segments = np.flatnonzero(is_confident)
        index = segments, self._prediction_counts[segments] % NETWORK_PRIOR.capacity
        self._wxyz[index] = to_wxyz(prediction.R_segment_imu[segments])
        self._covariance_rad2[index] = prediction.covariance_rad2[segments]
        self._duration_s[index] = duration_s * evidence
        self._weights[index] = self._duration_s[index] / variance_rad2[segments]
        self._prediction_counts += is_confident
        return np.asarray(is_confident)

    def reset_segment(self, segment: int) -> None:
        self._weights[segment] = self._duration_s[segment] = self._prediction_counts[segment] = 0

    def compute_factor(self) -> tuple[RotationFactor, Flags]:
        """Return the prior, and the mask (S,) of segments whose predictions have a consensus."""
        stored = slice(max(self._prediction_counts.max(), 1))
        weights = self._weights[:, stored]
        with np.errstate(invalid="ignore"):  # a segment without predictions is NaN
            mean_wxyz, residuals_rad, robust_weights = _compute_robust_mean(
                self._wxyz[:, stored], weights
            )
            angles_rad = np.linalg.norm(residuals_rad, axis=-1)
            is_inlier = angles_rad < NETWORK_PRIOR.max_inlier_residual_rad
            inlier_fraction = (weights * is_inlier).sum(axis=1) / weights.sum(axis=1)
        inlier_duration_s = (self._duration_s[:, stored] * is_inlier).sum(axis=1)
        has_consensus = inlier_duration_s >= NETWORK_PRIOR.min_inlier_duration_s
        has_consensus &= inlier_fraction >= NETWORK_PRIOR.min_inlier_fraction

        predicted_rad2 = (robust_weights[..., None, None] * self._covariance_rad2[:, stored]).sum(1)
        scatter_rad2 = (robust_weights[..., None] * residuals_rad).swapaxes(1, 2) @ residuals_rad
        independent_count = np.maximum(inlier_duration_s / WINDOW_S, 1.0)[:, None, None]
        covariance_rad2 = predicted_rad2 + scatter_rad2 / independent_count
        return RotationFactor(
            mean_wxyz, covariance_rad2 + self._bias_covariance_rad2
        ), has_consensus


def compute_chordal_mean(wxyz: Floats, weights: Floats) -> Floats:
    """Average (..., K, 4) as the dominant eigenvector of Σ w q qᵀ, which ignores 180° outliers."""
    return np.linalg.eigh((wxyz * weights[..., None]).swapaxes(-1, -2) @ wxyz)[1][..., -1]


def _compute_robust_mean(wxyz: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Average rotations (S, K, 4) by IRLS.

    Returns the mean (S, 4), and the last iteration's residuals (S, K, 3) and normalized weights.
    """
    mean_wxyz = compute_chordal_mean(wxyz, weights)
    for _ in range(NETWORK_PRIOR.iteration_count):
        residuals_rad = log(multiply(wxyz, inverse(mean_wxyz)[:, None]))
        angles_rad = np.linalg.norm(residuals_rad, axis=-1)
        robust_weights = weights / (1 + (angles_rad / NETWORK_PRIOR.half_weight_residual_rad) ** 4)
        robust_weights /= robust_weights.sum(axis=1, keepdims=True)
        step_rad = (robust_weights[..., None] * residuals_rad).sum(axis=1)
        mean_wxyz = multiply(exp(step_rad), mean_wxyz)
    return mean_wxyz, residuals_rad, robust_weights
