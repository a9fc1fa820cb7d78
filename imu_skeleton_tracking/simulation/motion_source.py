"""The simulator's input, and its resampling to any rate in chunks that bound the memory."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
from scipy.interpolate import CubicSpline

from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.simulation.clip import POINT_COUNT, Clip
from imu_skeleton_tracking.simulation.curves import QuaternionSpline
from imu_skeleton_tracking.simulation.range_check import check_range


class SourceSamplingOptions(NamedTuple):
    # A duration, not a frame count: the work is on the grid, whatever the output rate.
    # Seeded samples depend on it, since the bias drift is linear within a chunk.
    chunk_duration_s: float = 60.0
    spline_margin_s: float = 0.2  # keeps a spline's boundary conditions outside the chunk
    min_rate_hz: float = 10.0
    max_rate_hz: float = 2000.0
    max_frame_count: int = 10_000_000


SOURCE_SAMPLING = SourceSamplingOptions()


class MotionSource(Protocol):
    """Generated or captured motion."""

    duration_s: float

    def sample_window(self, start_s: float, end_s: float) -> tuple[Floats, Clip, Floats]:
        """Return the grid times (T,), the motion and the floor's acceleration (T, 3)."""


def sample_with_margin(source: MotionSource, time_s: Floats) -> tuple[Floats, Clip]:
    """Return the grid times and the motion from which splines can be evaluated at `time_s`."""
    margin_s = SOURCE_SAMPLING.spline_margin_s
    grid_s, clip, _ = source.sample_window(time_s[0] - margin_s, time_s[-1] + margin_s)
    return grid_s, clip


def count_frames(duration_s: float, rate_hz: float) -> int:
    """Raise `InputError` if the rate or the count is outside `SOURCE_SAMPLING`'s limits."""
    check_range("rate_hz", rate_hz, SOURCE_SAMPLING.min_rate_hz, SOURCE_SAMPLING.max_rate_hz)
    frame_count = max(1, round(duration_s * rate_hz))
    check_range("frame_count", frame_count, 1, SOURCE_SAMPLING.max_frame_count)
    return frame_count


def create_sample_times(source: MotionSource, rate_hz: float) -> Floats:
    return np.arange(count_frames(source.duration_s, rate_hz), dtype=np.float64) / rate_hz


def iterate_time_chunks(time_s: Floats) -> Iterator[slice]:
    """Yield consecutive slices of `time_s`, each of at most `chunk_duration_s`."""
    start_times_s = np.arange(0, time_s[-1] + 1e-9, SOURCE_SAMPLING.chunk_duration_s)
    starts = np.searchsorted(time_s, start_times_s).tolist()
    return map(slice, starts, [*starts[1:], len(time_s)])


def sample_clip(source: MotionSource, rate_hz: float) -> Clip:
    time_s = create_sample_times(source, rate_hz)
    wxyz = np.empty((len(time_s), LOWER_BODY.segment_count, 4))
    joints_m = np.empty((len(time_s), POINT_COUNT, 3))
    for chunk in iterate_time_chunks(time_s):
        grid_s, clip = sample_with_margin(source, time_s[chunk])
        wxyz[chunk] = QuaternionSpline(grid_s, clip.wxyz)(time_s[chunk])
        joints_m[chunk] = CubicSpline(grid_s, clip.joints_m)(time_s[chunk])
    return Clip(rate_hz, wxyz, joints_m)
