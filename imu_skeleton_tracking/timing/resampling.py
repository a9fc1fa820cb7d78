"""Linear interpolation of frames, with a time shift per sensor."""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S

TIME_EPSILON_S = 1e-6  # the rounding error of a timestamp, or of a sum of periods
MAX_GAP_S = LOST_AFTER_S + TIME_EPSILON_S


def resample_frames(time_s: Floats, samples: Floats, lag_s: Floats, query_s: Floats) -> Floats:
    """Interpolate samples (T, S, 6) at increasing times `query_s` plus each sensor's `lag_s` (S,).

    The result is NaN within a gap that is longer than LOST_AFTER_S.
    """
    out = np.empty((len(query_s), *samples.shape[1:]))
    # A second memory layout would compile the kernel again during a run.
    time_s, samples, lag_s, query_s = (
        np.ascontiguousarray(array, float) for array in (time_s, samples, lag_s, query_s)
    )
    _interpolate_samples(time_s, samples, lag_s, query_s, out)
    return out


@kernel
def _interpolate_samples(
    time_s: Floats, samples: Floats, lag_s: Floats, query_s: Floats, out: Floats
) -> None:
    out[:] = np.nan
    for sensor in range(samples.shape[1]):
        before, after = -1, 0
        for row in range(len(query_s)):
            t = query_s[row] + lag_s[sensor]
            while after < len(time_s):
                is_finite = _is_finite(samples, after, sensor)
                if is_finite and time_s[after] > t + TIME_EPSILON_S:
                    break
                before, after = after if is_finite else before, after + 1
            if before >= 0 and t - time_s[before] <= TIME_EPSILON_S:
                end, weight = before, 0.0
            elif (
                before >= 0 and after < len(time_s) and time_s[after] - time_s[before] <= MAX_GAP_S
            ):
                end, weight = after, (t - time_s[before]) / (time_s[after] - time_s[before])
            else:
                continue
            for axis in range(6):
                start = samples[before, sensor, axis]
                out[row, sensor, axis] = start + weight * (samples[end, sensor, axis] - start)


@kernel
def _is_finite(samples: Floats, row: int, sensor: int) -> bool:
    total = 0.0
    for axis in range(6):
        total += samples[row, sensor, axis]
    return abs(total) < np.inf  # fast-math would fold `isfinite` of a sum to True
