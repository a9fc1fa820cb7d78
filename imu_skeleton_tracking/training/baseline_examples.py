"""`baseline`'s training examples and loss: Algorithm 1 of the paper."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from imu_skeleton_tracking.calibration.network.architectures import Ensemble, convert_to_6d
from imu_skeleton_tracking.calibration.network.features import TRAVEL, compute_travel_features
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    from_axis_angle,
    multiply,
    to_matrix,
)
from imu_skeleton_tracking.training.examples import Batch
from imu_skeleton_tracking.training.window_dataset import WindowDataset


class BaselineExampleOptions(NamedTuple):
    batch_size: int = 16
    # The simulated mountings of Algorithm 1.
    normal_count: int = 200
    twists_per_normal: int = 12
    min_separation_rad: float = math.radians(10)


BASELINE_EXAMPLES = BaselineExampleOptions()


def sample_mountings(rng: np.random.Generator) -> Floats:
    """Return quaternions (M, 4): equally spaced twists about random Z axes, deduplicated."""
    normal_count, twist_count = BASELINE_EXAMPLES.normal_count, BASELINE_EXAMPLES.twists_per_normal
    azimuth_wxyz = from_axis_angle(2, rng.uniform(0, 2 * np.pi, normal_count))
    inclination_wxyz = from_axis_angle(1, np.arccos(rng.uniform(-1, 1, normal_count)))
    twist_wxyz = from_axis_angle(2, np.arange(twist_count) * 2 * np.pi / twist_count)
    normal_wxyz = multiply(azimuth_wxyz, inclination_wxyz)
    candidates = multiply(normal_wxyz[:, None], twist_wxyz).reshape(-1, 4)
    is_accepted = np.zeros(len(candidates), bool)
    for index, wxyz in enumerate(candidates):
        separations_rad = compute_angle_between(candidates[is_accepted], wxyz)
        is_accepted[index] = (separations_rad >= BASELINE_EXAMPLES.min_separation_rad).all()
    return candidates[is_accepted]


class BaselineExampleSource:
    """Samples the Cartesian product of windows and mountings, without storing it."""

    def __init__(self, dataset: WindowDataset, rng: np.random.Generator) -> None:
        orientations, directions, weights = [], [], []
        for chunk in iterate_chunks(len(dataset)):
            poses = dataset.extract_windows(np.arange(chunk.start, chunk.stop))
            R = to_matrix(poses.wxyz)
            features = compute_travel_features(R, poses.compute_joint_positions(R))
            is_informative = features.is_informative
            orientations.append(torch.from_numpy(features.R_ego_imu[is_informative]).float())
            directions.append(torch.from_numpy(features.directions[is_informative]).float())
            weights.append(dataset.weights[chunk][is_informative])
        self._R_ego_segment, self._directions = torch.cat(orientations), torch.cat(directions)
        if not len(self._directions):
            raise InputError(
                f"`baseline` needs {TRAVEL.min_distance_m} m of travel within 1 s, in both the "
                "training and the held-out motion. For slow or treadmill gait, train `fused`."
            )
        self._probabilities = np.concatenate(weights) / np.concatenate(weights).sum()
        self._R_segment_imu = torch.from_numpy(to_matrix(sample_mountings(rng))).float()

    def generate_batches(
        self, rng: np.random.Generator, member_count: int, batch_count: int
    ) -> Iterator[Batch]:
        segments = torch.arange(LOWER_BODY.segment_count).repeat_interleave(member_count)[:, None]
        shape = (batch_count, len(segments), BASELINE_EXAMPLES.batch_size)
        window_indices = rng.choice(len(self._probabilities), shape, p=self._probabilities)
        mounting_indices = rng.integers(len(self._R_segment_imu), size=shape)
        for windows, mountings in zip(
            torch.from_numpy(window_indices), torch.from_numpy(mounting_indices), strict=True
        ):
            R_ego_segment = self._R_ego_segment[windows, :, segments]
            R_ego_imu = R_ego_segment.flatten(2, 3) @ self._R_segment_imu[mountings]
            imu_6d = convert_to_6d(R_ego_imu.view(R_ego_segment.shape))
            yield imu_6d, self._directions[windows], convert_to_6d(R_ego_segment)

    def compute_loss(self, ensemble: Ensemble, batch: Batch) -> Tensor:
        """The Gaussian negative log-likelihood of the 6D rotation."""
        imu_6d, directions, target_6d = batch
        mean_6d, log_variance = ensemble(imu_6d, directions)
        terms = (target_6d - mean_6d).square() * (-log_variance).exp() + log_variance
        return terms.sum(dim=-1).mean(dim=(1, 2)) / 2
