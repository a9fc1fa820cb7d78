"""The interface between `Calibrator` and a calibration method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.windows import Window
from imu_skeleton_tracking.estimation.chain_state import ChainState


@dataclass(frozen=True)
class ScheduledWindow:
    """A network input window, with the part of it that no earlier window covered."""

    window: Window
    new_states: Sequence[ChainState]
    new_duration_s: float


class MountingEstimator(Protocol):
    def add_state(self, state: ChainState) -> None:
        """Process every chain state, whether or not a window covers it."""

    def add_window(self, scheduled: ScheduledWindow, prediction: Prediction) -> bool:
        """Process a window's prediction, indexed by network slot. Return whether it was used."""

    def reset_segment(self, segment: int) -> None:
        """Discard the measurements of a segment whose epoch has changed."""

    def estimate_mountings(self, state: ChainState) -> Mountings:
        """Return the mountings for the latest `state`, NaN for a segment that has none yet."""
