"""Undoes what a failing sensor did to the filter's lever arms before its failure was confirmed."""

from collections import deque
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints

_CAPACITY = 8


class _Checkpoint(NamedTuple):
    time_s: float
    epochs: Ints
    is_fitted: Flags
    lever_arms_m: Floats
    covariance_m2: Floats


class LeverArmCheckpoints:
    def __init__(self, state: FilterState) -> None:
        self._state = state
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=_CAPACITY)

    def save_lever_arms(self, epochs: Ints, is_fitted: Flags) -> None:
        state = self._state
        arms = state.lever_arms_m.copy(), state.get_lever_arm_marginals().copy()
        self._checkpoints.append(_Checkpoint(state.time_s, epochs, is_fitted.copy(), *arms))

    def restore_lever_arms(self, epochs: Ints, onset_s: float) -> None:
        """Return to the last checkpoint before `onset_s`, for the sensors still in its epoch."""
        state = self._state
        saved = next((each for each in reversed(self._checkpoints) if each.time_s < onset_s), None)
        if saved is None or state.are_lever_arms_fixed:
            return
        is_current = (saved.epochs == epochs)[state.model.joint_segments] & saved.is_fitted
        for joint, end in np.argwhere(is_current).tolist():
            arm = joint, end
            state.set_lever_arm(arm, saved.lever_arms_m[arm], saved.covariance_m2[arm])
