"""A predictor's mounting errors on single windows, and the calibration of its covariances."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.calibration.network.predictor import Predictor
from imu_skeleton_tracking.calibration.network.windows import Window
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import log, normalize, to_matrix, to_wxyz
from imu_skeleton_tracking.training.augmentation import align_heading
from imu_skeleton_tracking.training.tracker_noise import add_tracker_noise
from imu_skeleton_tracking.training.window_dataset import WindowDataset

_CHI_SQUARED_95 = 7.815  # the 95 % quantile with three degrees of freedom


@dataclass(frozen=True)
class PredictionErrors:
    """Of the W informative windows. An absent sensor is NaN."""

    errors_rad: Floats  # (W, 7, 3) in the segment's frame
    covariance_rad2: Floats  # (W, 7, 3, 3) as predicted

    @property
    def median_deg(self) -> Floats:
        """(7,) per segment."""
        return np.degrees(np.nanmedian(np.linalg.norm(self.errors_rad, axis=-1), axis=0))

    @property
    def coverage_95(self) -> float:
        """The fraction of errors inside the predicted 95 % confidence region."""
        is_known = np.isfinite(self.errors_rad[..., 0])
        errors_rad = self.errors_rad[is_known][..., None]
        normalized = np.linalg.solve(self.covariance_rad2[is_known], errors_rad)
        mahalanobis_squared = (errors_rad * normalized).sum(axis=(1, 2))
        return float((mahalanobis_squared < _CHI_SQUARED_95).mean())


def evaluate_predictor(
    predictor: Predictor,
    dataset: WindowDataset,
    window_count: int = 1_000,
    *,
    drop_sensors: bool = False,
) -> PredictionErrors:
    """Evaluate on seeded random windows, with tracker noise and uniformly random mountings."""
    rng = np.random.default_rng(0)
    poses = align_heading(dataset.extract_windows(dataset.sample_indices(rng, window_count)))
    noisy = add_tracker_noise(poses, rng, drop_sensors=drop_sensors)
    mountings = to_matrix(normalize(rng.normal(size=(window_count, LOWER_BODY.segment_count, 4))))
    R_world_imu = to_matrix(noisy.imu_wxyz) @ mountings[:, None]
    window_fields = zip(R_world_imu, noisy.joint_position_m, noisy.is_present, strict=True)
    results = predictor.predict([Window(0.0, *fields) for fields in window_fields])
    predictions = [result for result in results if result is not None]
    R_true = mountings[[result is not None for result in results]]
    R_predicted = np.reshape([each.R_segment_imu for each in predictions], R_true.shape)
    covariance_rad2 = np.reshape([each.covariance_rad2 for each in predictions], R_true.shape)
    return PredictionErrors(log(to_wxyz(R_true @ R_predicted.swapaxes(-1, -2))), covariance_rad2)
