"""Maps the timestamps of a robot's joint states onto the frames' clock.

As for the IMUs, a clock's *delay* is the minimum of arrival time minus timestamp. Timestamps are
kept if their delay is near that of the frames. The encoder fusion estimates the lag that remains.
"""

import math

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.clock import CLOCK

_WINDOW_S = 1.0


class DelayFilter:
    """The minimum delay over the last one to two windows."""

    def __init__(self) -> None:
        self.delay_s = self._window_min_s = math.inf
        self._window_start_s = -math.inf

    def add_message(self, stamp_s: float, arrival_s: float) -> None:
        if abs(arrival_s - self._window_start_s) > _WINDOW_S:
            self.delay_s, self._window_min_s = self._window_min_s, math.inf
            self._window_start_s = arrival_s
        self._window_min_s = min(self._window_min_s, arrival_s - stamp_s)
        self.delay_s = min(self.delay_s, self._window_min_s)


class EncoderClock:
    """One publisher's clock. Its timestamps may be unset, or count from its own boot."""

    def __init__(self) -> None:
        self._filter, self._stamp_s = DelayFilter(), math.nan

    def convert_stamp(self, stamp_s: float, arrival_s: float, frame_delay_s: float) -> float:
        """Return the message's time on the frames' clock. An unset `stamp_s` is NaN."""
        previous_s, self._stamp_s = self._stamp_s, stamp_s
        if math.isnan(stamp_s) or stamp_s == previous_s:
            return arrival_s - frame_delay_s
        if stamp_s < previous_s - CLOCK.max_lag_s:
            self._filter = DelayFilter()
        self._filter.add_message(stamp_s, arrival_s)
        offset_s = self._filter.delay_s - frame_delay_s
        return stamp_s + offset_s if abs(offset_s) > CLOCK.min_offset_s else stamp_s


def convert_recorded_stamps(stamps_s: Floats, arrival_s: Floats, frame_delay_s: float) -> Floats:
    """Return a recording's times (N,) as a node would have had them. Zero is an unset stamp."""
    clock, pairs = EncoderClock(), zip(stamps_s.tolist(), arrival_s.tolist(), strict=True)
    return np.array([clock.convert_stamp(s or math.nan, a, frame_delay_s) for s, a in pairs])
