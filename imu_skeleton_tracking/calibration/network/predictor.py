"""Mountings from windows, all segments and members in one pass (C3)."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import override

import numpy as np

from imu_skeleton_tracking.calibration.network.architectures import (
    FACING_X_FRACTION,
    Ensemble,
    convert_to_6d,
    orthonormalize_6d,
)
from imu_skeleton_tracking.calibration.network.egocentric import QUARTER_TURNS_RAD
from imu_skeleton_tracking.calibration.network.features import (
    SwingFeatures,
    compute_travel_features,
)
from imu_skeleton_tracking.calibration.network.moments import match_moments, match_rotation_moments
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.weights_file import (
    get_shipped_weights_path,
    load_weights,
)
from imu_skeleton_tracking.calibration.network.windows import Window
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    from_axis_angle,
    inverse,
    multiply,
    skew,
    to_matrix,
    to_wxyz,
)

_BATCH_SIZE = 32  # more would be no faster, and memory would grow with the recording
_TRAINING_LOG_ODDS = np.log(3 * FACING_X_FRACTION / (1 - FACING_X_FRACTION))  # above chance
_MIN_PROBABILITY = 2e-5
_COLUMN_JACOBIANS = skew(np.eye(3)[:2])


class Predictor(ABC):
    """Use `load_predictor`, or `create_predictor` for an ensemble with numpy parameters."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble = ensemble

    def predict(self, windows: Sequence[Window]) -> list[Prediction | None]:
        """None for a window that holds too little motion for the method."""
        predictions: list[Prediction | None] = [None] * len(windows)
        for start_index in range(0, len(windows), _BATCH_SIZE):
            batch = windows[start_index : start_index + _BATCH_SIZE]
            is_present = np.array([window.is_present for window in batch])
            is_informative, fields = self._predict_batch(
                np.array([window.R_world_imu for window in batch]),
                np.array([window.joint_position_m for window in batch]),
                is_present,
            )
            for field in fields:
                field[~is_present[is_informative]] = np.nan
            for row, index in enumerate(np.flatnonzero(is_informative)):
                predictions[start_index + index] = Prediction(*(field[row] for field in fields))
        return predictions

    @abstractmethod
    def _predict_batch(
        self, R_world_imu: Floats, joints_m: Floats, is_present: Flags
    ) -> tuple[Flags, tuple[Floats, ...]]:
        """Return the mask of informative windows, and the stacked fields of their predictions."""

    def _repeat_per_network(self, values: Floats) -> np.ndarray:
        network_count = self._ensemble.architecture.network_count
        return np.repeat(values.astype(np.float32)[None], network_count, axis=0)


class _BaselinePredictor(Predictor):
    @override
    def _predict_batch(
        self, R_world_imu: Floats, joints_m: Floats, is_present: Flags
    ) -> tuple[Flags, tuple[Floats, ...]]:
        features = compute_travel_features(R_world_imu, joints_m)
        is_informative = features.is_informative
        if not is_informative.any():
            return is_informative, ()
        R_ego_imu = np.moveaxis(features.R_ego_imu[is_informative], 2, 0)  # (7, B, 10, 3, 3)
        imu_6d = convert_to_6d(R_ego_imu.astype(np.float32))
        outputs = self._ensemble(
            np.repeat(imu_6d, self._ensemble.architecture.size.members, axis=0),
            self._repeat_per_network(features.directions[is_informative]),
        )
        means, log_variances = (
            output.reshape(LOWER_BODY.segment_count, -1, *output.shape[1:]) for output in outputs
        )
        mean, variances = match_moments(means, np.exp(log_variances), axis=1)

        # C4: the step whose largest variance is lowest.
        step = variances.max(axis=-1).argmin(axis=-1).T
        best_index = np.arange(LOWER_BODY.segment_count), np.arange(len(step))[:, None], step
        columns = orthonormalize_6d(mean[best_index].astype(float))
        x, y = columns[..., :3], columns[..., 3:]
        z = (skew(x) @ y[..., None])[..., 0]
        # The Jacobian of a small rotation about X, Y and Z with respect to the two columns.
        jacobian = np.zeros((*step.shape, 3, 6))
        jacobian[..., 0, 3:], jacobian[..., 1, :3], jacobian[..., 2, :3] = z, -z, y
        variances = variances[best_index].astype(float)
        covariance = (jacobian * variances[..., None, :]) @ jacobian.swapaxes(-1, -2)
        return is_informative, (
            np.stack([x, y, z], axis=-2) @ R_ego_imu[best_index],
            covariance,
            variances,
        )


class _FusedPredictor(Predictor):
    @override
    def _predict_batch(
        self, R_world_imu: Floats, joints_m: Floats, is_present: Flags
    ) -> tuple[Flags, tuple[Floats, ...]]:
        swing = SwingFeatures.from_windows(to_wxyz(R_world_imu), joints_m, is_present)
        is_informative = swing.is_informative
        if not is_informative.any():
            return is_informative, ()
        # The swing axis does not tell forward from backward or sideways. So every member evaluates
        # four heading hypotheses, and outputs the log-odds of each.
        headings_rad = swing.heading_rad + QUARTER_TURNS_RAD[:, None]
        inputs = (
            np.concatenate(part[:, is_informative]) for part in swing.compute_inputs(headings_rad)
        )
        outputs = self._ensemble(*map(self._repeat_per_network, inputs))
        pose_wxyz, log_variances, log_odds = (
            output.astype(float).reshape(len(output), len(headings_rad), -1, *output.shape[2:])
            for output in outputs
        )
        ego_wxyz = from_axis_angle(2, headings_rad[:, is_informative])[:, :, None]
        mixture = (
            multiply(ego_wxyz, pose_wxyz),
            np.exp(log_variances),
            _compute_mixture_weights(log_odds),
        )
        segment_wxyz, covariance = match_rotation_moments(
            *(part.reshape(-1, *part.shape[2:]) for part in mixture)
        )
        mounting = to_matrix(multiply(inverse(segment_wxyz), swing.mean_wxyz[is_informative]))
        R_ego_segment = to_matrix(multiply(inverse(ego_wxyz[0]), segment_wxyz))
        return is_informative, (
            mounting,
            covariance,
            _compute_variances_6d(R_ego_segment, covariance),
        )


def _compute_mixture_weights(log_odds: Floats) -> Floats:
    """(members, 4, B), of sum 1 per window. Uniform for a member that rejects every heading."""
    probability = (1 + np.tanh((log_odds - _TRAINING_LOG_ODDS) / 2)) / 2 + _MIN_PROBABILITY
    return np.asarray(probability / probability.sum(axis=1, keepdims=True) / len(probability))


def _compute_variances_6d(R: Floats, covariance_rad2: Floats) -> Floats:
    jacobian = (R[..., None, :, :] @ _COLUMN_JACOBIANS).reshape(*R.shape[:-2], 6, 3)
    return np.asarray(((jacobian @ covariance_rad2) * jacobian).sum(axis=-1))


def create_predictor(ensemble: Ensemble) -> Predictor:
    return {"baseline": _BaselinePredictor, "fused": _FusedPredictor}[ensemble.architecture.method](
        ensemble
    )


@functools.cache
def load_predictor(method: str, weights: str = "") -> Predictor:
    """From a weights file, or the method's shipped one. Raises `InputError` for a bad file."""
    return create_predictor(load_weights(weights or get_shipped_weights_path(method), method))
