"""A segment's pitch, from the vertical that its sensor measures."""

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import X, Z
from imu_skeleton_tracking.numerics.array_types import Floats


def compute_pitch_rad(R_segment_imu: Floats, vertical: Floats) -> Floats:
    """Return the rotations (...) about Y, from mountings (..., 3, 3) and verticals (..., 3).

    `vertical` is in the IMU's frame. The leading axes broadcast.
    """
    up = (R_segment_imu @ vertical[..., None])[..., 0]
    return np.asarray(np.arctan2(-up[..., X], up[..., Z]))
