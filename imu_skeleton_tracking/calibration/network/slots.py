"""The networks have one input slot per segment and joint of `LOWER_BODY`, whatever the model."""

from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Ints


class SlotMapping:
    """Reindexes arrays by name. An entry without a counterpart is NaN, or False in a mask."""

    def __init__(self, model: KinematicModel) -> None:
        self._slot_segments = _find_indices(LOWER_BODY.segment_names, model.segment_names)
        self._slot_joints = _find_indices(LOWER_BODY.joint_names, model.joint_names)
        self._segment_slots = _find_indices(model.segment_names, LOWER_BODY.segment_names)

    def map_segments_to_slots(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        return _gather_entries(values, self._slot_segments, axis)

    def map_joints_to_slots(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        return _gather_entries(values, self._slot_joints, axis)

    def map_slots_to_segments(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        return _gather_entries(values, self._segment_slots, axis)

    def map_prediction_to_segments(self, prediction: Prediction) -> Prediction:
        return Prediction(*map(self.map_slots_to_segments, vars(prediction).values()))


def _find_indices(names: Sequence[str], source_names: Sequence[str]) -> Ints:
    return np.array([source_names.index(n) if n in source_names else NO_INDEX for n in names])


def _gather_entries(values: np.ndarray, indices: Ints, axis: int) -> np.ndarray:
    gathered = values.take(indices, axis)
    gathered.swapaxes(0, axis)[indices == NO_INDEX] = False if values.dtype == bool else np.nan
    return gathered
