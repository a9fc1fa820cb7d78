"""Causal lag compensation: all sensors are delayed to match the one with the largest lag."""

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, CheckedFrames, Condition
from imu_skeleton_tracking.timing.resampling import resample_frames


class DelayLine:
    def __init__(self, sensor_count: int) -> None:
        self._buffer = self._empty_buffer = CheckedFrames(
            np.empty(0), np.empty((0, sensor_count, 6)), np.empty((0, sensor_count), np.int8)
        )
        self._released_count = 0  # the frames at the buffer's start that were already returned

    def delay_frames(self, frames: CheckedFrames, lag_s: Floats) -> CheckedFrames:
        """Return the frames that are now complete, with each sensor sampled `lag_s` (S,) later.

        If no sensor lags and nothing is buffered, the result is `frames` itself.
        """
        if self._released_count == len(self._buffer.time_s) and not lag_s.any():
            return frames
        time_s, chunks = frames.time_s, []
        run_starts = (np.flatnonzero(time_s[1:] <= time_s[:-1]) + 1).tolist()
        for first, end in zip([0, *run_starts], [*run_starts, len(time_s)], strict=True):
            buffered_s = self._buffer.time_s
            if first < end and len(buffered_s) and time_s[first] <= buffered_s[-1]:
                chunks.append(self.flush_frames(lag_s))
            self._buffer = CheckedFrames.join([self._buffer, frames[first:end]])
            chunks.append(self._release_frames(lag_s, max(lag_s.max(), 0.0)))
        return CheckedFrames.join(chunks)

    def flush_frames(self, lag_s: Floats) -> CheckedFrames:
        """Return all buffered frames, with NaN for the samples that have not arrived."""
        frames = self._release_frames(lag_s, 0.0)
        self._buffer, self._released_count = self._empty_buffer, 0
        return frames

    def _release_frames(self, lag_s: Floats, delay_s: float) -> CheckedFrames:
        buffer, time_s = self._buffer, self._buffer.time_s
        if not len(time_s):
            return buffer
        end = max(int(time_s.searchsorted(time_s[-1] - delay_s, "right")), self._released_count)
        query_s, sensors = time_s[self._released_count : end], np.arange(len(lag_s))
        rows = np.minimum(time_s.searchsorted(query_s[:, None] + lag_s), len(time_s) - 1)
        samples = resample_frames(time_s, buffer.samples, lag_s, query_s)
        # Gaps stay NaN: whether the frame after one is buffered yet depends on the batch size.
        samples[np.isnan(buffer.samples[rows, sensors, 0])] = np.nan
        condition = buffer.condition[rows, sensors]
        samples[condition >= Condition.LOST] = np.nan
        oldest_s = time_s[-1] - delay_s + min(lag_s.min(), 0.0) - 2 * LOST_AFTER_S
        first = min(int(time_s.searchsorted(oldest_s)), end)
        self._buffer, self._released_count = buffer[first:], end - first
        return CheckedFrames(query_s, samples, condition)
