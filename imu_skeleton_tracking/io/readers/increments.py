"""Convert the increments of strapdown integration (Xsens, Movella DOT) to rates."""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats

_MAX_INTERVAL_PERIODS = 1.5


def convert_increments(time_s: Floats, increments: Floats) -> Floats:
    """Return rates (N, 3) from velocity increments (N, 3) or orientation increments (N, 4; wxyz).

    The row after a gap is NaN: depending on the device, its increment spans the gap or one period.
    """
    if len(time_s) < 2:
        return np.full((len(time_s), 3), np.nan)
    if increments.shape[1] == 4:
        increments = _compute_rotation_vectors(increments)
    intervals_s = np.diff(time_s)
    period_s = np.median(intervals_s) or np.nan
    rates: Floats = increments / period_s
    rates[1:][intervals_s > _MAX_INTERVAL_PERIODS * period_s] = np.nan
    return rates


def _compute_rotation_vectors(wxyz: Floats) -> Floats:
    scalar, vector = wxyz[:, :1], wxyz[:, 1:]
    half_angle_rad = np.arctan2(np.linalg.norm(vector, axis=1, keepdims=True), np.abs(scalar))
    return np.asarray(np.copysign(2, scalar) * vector / np.sinc(half_angle_rad / np.pi))
