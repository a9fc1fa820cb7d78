"""The base of factors that measure an axis by principal component analysis of 3-vectors."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.types import AxisFactor
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats


class PrincipalAxisOptions(NamedTuple):
    min_duration_s: float  # of samples, below which a segment has no measurement
    systematic_fraction: float  # of the off-axis variance, which does not average out
    correlation_time_s: float = 0.1  # of the remaining off-axis variance


class ScatterAccumulator(ABC):
    """Per segment, the scatter matrix Σ w v vᵀ."""

    def __init__(self, model: KinematicModel) -> None:
        self._model = model
        self._scatter = np.zeros((model.segment_count, 3, 3))
        self._duration_s = np.zeros(model.segment_count)

    @abstractmethod
    def _compute_vectors(self, samples: GaitSamples) -> tuple[Floats, Floats]:
        """Return vectors (N, S, 3) in the IMU's frame, and their weights (N, S) in seconds."""

    def add_samples(self, samples: GaitSamples) -> None:
        vectors, duration_s = self._compute_vectors(samples)
        # A vector of weight 0 may be NaN.
        columns = np.where(duration_s[..., None] > 0, vectors, 0.0).transpose(1, 2, 0)
        self._scatter += (columns * duration_s.T[:, None]) @ columns.swapaxes(1, 2)
        self._duration_s += duration_s.sum(axis=0)

    def reset_segment(self, segment: int) -> None:
        self._scatter[segment] = self._duration_s[segment] = 0


class PrincipalAxisAccumulator(ScatterAccumulator):
    """The scatter matrix's dominant eigenvector is the axis."""

    axis: int
    model_std_rad: Floats  # by segment kind
    options: PrincipalAxisOptions
    pitch_bias_rad = 0.0

    def compute_factor(self) -> AxisFactor:
        options, duration_s = self.options, self._duration_s[:, None]
        eigenvalues, eigenvectors = np.linalg.eigh(self._scatter)
        minor_axes, major_axis = eigenvectors[..., :2], eigenvectors[..., 2]
        correlation_time_s = options.correlation_time_s
        random_fraction = correlation_time_s / np.maximum(duration_s, correlation_time_s)
        with np.errstate(invalid="ignore", divide="ignore"):
            eigengaps = eigenvalues[:, 2:] - eigenvalues[:, :2] + 1e-9
            variances = np.abs(eigenvalues[:, :2]) / eigengaps
            variances *= options.systematic_fraction + random_fraction
        return AxisFactor(
            self.axis,
            np.where(duration_s >= options.min_duration_s, major_axis, np.nan),
            self.model_std_rad[self._model.segment_kinds],
            (minor_axes * variances[:, None]) @ minor_axes.swapaxes(1, 2),
            self.pitch_bias_rad,
        )
