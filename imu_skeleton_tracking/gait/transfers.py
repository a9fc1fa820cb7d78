"""Transfers between sitting and standing, from the classified activity."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES, ActivityClass
from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.numerics.array_types import Codes


class TransferOptions(NamedTuple):
    """The classifier follows the thighs. The pelvis leans before a rise, and after a descent."""

    min_lean_rate_deg_s: float = 12.0
    lean_window_s: float = 0.2  # over which that rate is measured
    max_lean_s: float = 1.5
    max_lean_gap_s: float = 0.3  # between the lean and the thighs' rotation
    resolution_s: float = 0.01


TRANSFERS = TransferOptions()


class Transfer(NamedTuple):
    name: str
    start_s: float
    end_s: float


def detect_transfers(sampler: MotionSampler, activity: Codes) -> list[Transfer]:
    """Return the transfers that lead from one known posture to the other, in time order."""
    starts, transfers = np.flatnonzero(np.diff(activity, prepend=-1)), []
    for index in range(1, len(starts) - 1):
        before, current, after = activity[starts[index - 1 : index + 2]]
        is_transfer = current in (ActivityClass.SIT_TO_STAND, ActivityClass.STAND_TO_SIT)
        is_complete = (before == ActivityClass.SITTING) != (after == ActivityClass.SITTING)
        if is_transfer and is_complete and ActivityClass.UNKNOWN not in (before, after):
            start_s, end_s = sampler.time_s[starts[index : index + 2]]
            if current == ActivityClass.SIT_TO_STAND:
                start_s -= _measure_lean_s(sampler, start_s, direction=-1)
            else:
                end_s += _measure_lean_s(sampler, end_s, direction=1)
            transfers.append(Transfer(ACTIVITY_NAMES[current], start_s, end_s))
    return transfers


def _measure_lean_s(sampler: MotionSampler, time_s: float, direction: int) -> float:
    """Return how long the pelvis keeps straightening, going from `time_s` into the sitting."""
    offsets_s = np.arange(0.0, TRANSFERS.max_lean_s, TRANSFERS.resolution_s)
    window_s = np.array([[-0.5], [0.5]]) * TRANSFERS.lean_window_s
    grid_s = time_s + direction * (offsets_s + window_s)
    near_rad, far_rad = sampler.interpolate_pitch_rad(sampler.model.pelvis, grid_s)
    rate_deg_s = np.degrees(near_rad - far_rad) / TRANSFERS.lean_window_s
    leaning_s = np.append(0.0, offsets_s[rate_deg_s > TRANSFERS.min_lean_rate_deg_s])
    is_last = np.diff(leaning_s, append=np.inf) > TRANSFERS.max_lean_gap_s
    return float(leaning_s[is_last.argmax()])
