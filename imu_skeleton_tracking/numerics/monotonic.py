"""Selection of the rows whose time increases."""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats


def compute_monotonic_mask(time_s: Floats) -> Flags:
    """Return (T,) whether each row is later than all rows before it. A NaN time is not."""
    return np.asarray(time_s > np.fmax.accumulate(np.append(-np.inf, time_s[:-1])))
