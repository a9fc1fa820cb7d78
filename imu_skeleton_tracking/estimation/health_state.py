"""The health states that the integrity monitor writes into each frame record, per sensor."""

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.numerics.array_types import Flags

NORMAL, SUSPECT, FAILED, PROBATION = range(4)


def find_suspects(frames: np.ndarray) -> Flags:
    """Return (T, S): whether a sensor is in the filter while a suspicion is tested."""
    return np.asarray((frames["health_state"] == SUSPECT) & (frames["group"] != UNTRACKED))
