"""Detects stairs from a foot's height, in a leg whose thigh has no sensor.

The network gives such a shank the pitch of level walking, which is up to 20° wrong on stairs.
"""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import Z
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags


class StairOptions(NamedTuple):
    min_rise_m: float = 0.12  # between two stances: below one step, above the filter's drift
    max_rise_m: float = 0.5  # above two steps; more comes from a saturated accelerometer
    min_swing_s: float = 0.3  # without contact, so that a stance with a gap counts once


STAIRS = StairOptions()


class StairDetector:
    def __init__(self, model: KinematicModel, is_active: Flags) -> None:
        thigh_sides = model.segment_sides[model.thighs[is_active[model.thighs]]]
        # By foot: the time and the height of its last contact, and whether it then changed level.
        self._contacts = {
            foot: (np.nan, np.nan, False)
            for foot in model.feet.tolist()
            if is_active[foot] and model.segment_sides[foot] not in thigh_sides
        }

    def add_state(self, state: ChainState) -> None:
        for foot, (last_s, last_m, is_on_stairs) in self._contacts.items():
            for row in np.flatnonzero(state.contact[:, foot]).tolist():
                time_s, height_m = state.time_s[row], state.imu_position_m[row, foot, Z]
                if abs(time_s - last_s) > STAIRS.min_swing_s:
                    rise_m = abs(height_m - last_m)
                    is_on_stairs = bool(STAIRS.min_rise_m < rise_m < STAIRS.max_rise_m)
                last_s, last_m = time_s, height_m
            self._contacts[foot] = last_s, last_m, is_on_stairs

    def is_on_stairs(self) -> bool:
        return {is_on_stairs for _, _, is_on_stairs in self._contacts.values()} == {True}
