"""`fused`'s training examples and loss: augmented motion with tracker noise."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from imu_skeleton_tracking.calibration.network.architectures import FACING_X_FRACTION, Ensemble
from imu_skeleton_tracking.calibration.network.features import SwingFeatures
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, to_matrix
from imu_skeleton_tracking.training.augmentation import sample_augmented_windows
from imu_skeleton_tracking.training.examples import Batch
from imu_skeleton_tracking.training.tracker_noise import add_tracker_noise
from imu_skeleton_tracking.training.window_dataset import WindowDataset


class FusedExampleOptions(NamedTuple):
    batch_size: int = 64
    batches_per_pool: int = 64  # the members share a pool of examples, and shuffle it independently
    windows_per_draw: int = 256  # fits the CPU cache
    min_informative_fraction: float = 0.15  # noise alone makes a few windows informative
    heading_std_rad: float = math.radians(3)
    # Above 45°, so that near a diagonal both adjacent heading hypotheses give the correct pose.
    max_heading_error_rad: float = math.radians(65)
    degrees_of_freedom: int = 8  # of Student's t, which bounds an outlier's gradient
    heading_loss_weight: float = 3.0


FUSED_EXAMPLES = FusedExampleOptions()


class FusedExampleSource:
    """It simulates no mountings, since the features are invariant to them."""

    def __init__(self, dataset: WindowDataset, rng: np.random.Generator) -> None:
        self._dataset = dataset
        fraction = len(self._sample_examples(rng)[0]) / FUSED_EXAMPLES.windows_per_draw
        if fraction < FUSED_EXAMPLES.min_informative_fraction:
            raise InputError(
                f"the legs swing in {fraction:.0%} of the motion's windows, and training needs "
                f"{FUSED_EXAMPLES.min_informative_fraction:.0%}. Add clips of walking."
            )

    def generate_batches(
        self, rng: np.random.Generator, member_count: int, batch_count: int
    ) -> Iterator[Batch]:
        batch_size, batches_per_pool = FUSED_EXAMPLES.batch_size, FUSED_EXAMPLES.batches_per_pool
        for start_index in range(0, batch_count, batches_per_pool):
            pool_size = min(batches_per_pool, batch_count - start_index) * batch_size
            draws: list[tuple[np.ndarray, ...]] = []
            while sum(len(draw[0]) for draw in draws) < pool_size:
                draws.append(self._sample_examples(rng))
            pool = [
                torch.from_numpy(np.concatenate(arrays, dtype=np.float32))
                for arrays in zip(*draws, strict=True)
            ]
            permutations = rng.permuted(np.tile(np.arange(pool_size), (member_count, 1)), axis=1)
            for rows in torch.from_numpy(permutations).split(batch_size, dim=1):
                yield tuple(tensor[rows] for tensor in pool)

    def _sample_examples(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Return the fields of a batch, for the informative windows of one draw."""
        poses = sample_augmented_windows(self._dataset, FUSED_EXAMPLES.windows_per_draw, rng)
        noisy = add_tracker_noise(poses, rng, drop_sensors=True)
        swing = SwingFeatures.from_windows(noisy.imu_wxyz, noisy.joint_position_m, noisy.is_present)
        y_axis = (to_matrix(swing.mean_wxyz)[..., 1] * swing.is_present[..., None]).sum(axis=1)
        true_heading_rad = np.arctan2(-y_axis[:, 0], y_axis[:, 1])
        heading_rad = _sample_heading_hypotheses(swing.heading_rad, true_heading_rad, rng)
        error_rad = np.arccos(np.cos(true_heading_rad - heading_rad))
        target_wxyz = multiply(from_axis_angle(2, -heading_rad)[:, None], swing.mean_wxyz)
        loss_mask = swing.is_present & (error_rad < FUSED_EXAMPLES.max_heading_error_rad)[:, None]
        fields = (*swing.compute_inputs(heading_rad), target_wxyz, loss_mask, error_rad < np.pi / 4)
        is_informative = swing.is_informative
        return tuple(field[is_informative] for field in fields)

    def compute_loss(self, ensemble: Ensemble, batch: Batch) -> Tensor:
        """Student's t negative log-likelihood of the poses, plus the heading's cross-entropy."""
        steps, constants, target_wxyz, loss_mask, is_facing_x = batch
        wxyz, log_variance, log_odds = ensemble(steps, constants)
        chord = _compute_chord(wxyz, target_wxyz)
        mahalanobis_squared = (chord.square() * (-log_variance).exp()).sum(dim=-1)
        nu = FUSED_EXAMPLES.degrees_of_freedom
        residual_term = (nu + 3) * (mahalanobis_squared / (nu - 2)).log1p()
        pose_loss = ((residual_term + log_variance.sum(dim=-1)) / 2 * loss_mask).mean(dim=-1)
        heading_loss = functional.binary_cross_entropy_with_logits(
            log_odds, is_facing_x, reduction="none"
        )
        return (pose_loss + FUSED_EXAMPLES.heading_loss_weight * heading_loss).mean(dim=1)


def _sample_heading_hypotheses(
    swing_heading_rad: Floats, true_heading_rad: Floats, rng: np.random.Generator
) -> Floats:
    """Add quarter turns to the swing heading: the correct count in `FACING_X_FRACTION` of rows."""
    heading_rad = rng.normal(swing_heading_rad, FUSED_EXAMPLES.heading_std_rad)
    correct_turns = np.rint((true_heading_rad - heading_rad) / (np.pi / 2))
    count = len(heading_rad)
    extra_turns = rng.integers(1, 4, count) * (rng.random(count) >= FACING_X_FRACTION)
    return np.asarray(heading_rad + (correct_turns + extra_turns) * np.pi / 2)


def _compute_chord(p_wxyz: Tensor, q_wxyz: Tensor) -> Tensor:
    """Return the rotation from p to q in p's frame, up to sign, with length 2 sin(angle / 2)."""
    (p_w, p), (q_w, q) = p_wxyz.split([1, 3], dim=-1), q_wxyz.split([1, 3], dim=-1)
    return 2 * (p_w * q - q_w * p - torch.linalg.cross(p, q))
