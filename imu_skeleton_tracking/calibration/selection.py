"""Selection of each segment's minimum-variance prediction (C4)."""

import numpy as np

from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.numerics.array_types import Flags


class BestPredictionStore:
    def __init__(self, segment_count: int) -> None:
        self._best = Prediction(
            *(np.full((segment_count, *shape), np.nan) for shape in ((3, 3), (3, 3), (6,)))
        )

    def add_prediction(self, prediction: Prediction, is_candidate: Flags | bool = True) -> None:
        """Store each candidate segment whose largest variance is below the stored one."""
        stored_variance = np.nan_to_num(self._best.variances.max(axis=1), nan=np.inf)
        is_better = is_candidate & (prediction.variances.max(axis=1) < stored_variance)
        for name, values in vars(self._best).items():
            values[is_better] = getattr(prediction, name)[is_better]

    def reset_segment(self, segment: int) -> None:
        for values in vars(self._best).values():
            values[segment] = np.nan

    def get_prediction(self) -> Prediction:
        """Return a copy, which is NaN for a segment without a prediction."""
        return Prediction(*(values.copy() for values in vars(self._best).values()))
