"""The `baseline` method, as published: the minimum-variance prediction so far is the estimate."""

from typing import override

from imu_skeleton_tracking.calibration.estimator import MountingEstimator, ScheduledWindow
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.slots import SlotMapping
from imu_skeleton_tracking.calibration.selection import BestPredictionStore
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.so3_batch import to_wxyz


class BaselineEstimator(MountingEstimator):
    def __init__(self, model: KinematicModel) -> None:
        self._slots = SlotMapping(model)
        self._store = BestPredictionStore(model.segment_count)

    @override
    def add_state(self, state: ChainState) -> None:
        """The method uses only the network's predictions."""

    @override
    def add_window(self, scheduled: ScheduledWindow, prediction: Prediction) -> bool:
        self._store.add_prediction(self._slots.map_prediction_to_segments(prediction))
        return True

    @override
    def reset_segment(self, segment: int) -> None:
        self._store.reset_segment(segment)

    @override
    def estimate_mountings(self, state: ChainState) -> Mountings:
        best = self._store.get_prediction()
        wxyz = to_wxyz(best.R_segment_imu)
        return Mountings(wxyz, best.covariance_rad2, best.variances, state.epoch)
