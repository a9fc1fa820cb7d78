"""Repair of timestamps whose nanosecond field is wrong.

Some drivers, such as that of the BNO08x, write the nanoseconds since the epoch, truncated to 32
bits, into `nanosec`. Such a timestamp advances normally, but jumps by +1 s at each full second and
by -2³² ns at each overflow. Without the jumps it is exact up to a constant, which the arrival times
give. Timestamps that are erratic in any other way are replaced by the arrival times.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats

OVERFLOW_S = 2**32 * 1e-9


class StampDecodingOptions(NamedTuple):
    min_jump_s: float = 0.25  # between the intervals of the timestamps and of the arrival times
    tolerance_s: float = 0.08  # of an interval without its jump; covers a Bluetooth burst
    min_jump_count: int = 3  # in a recording
    min_explained_fraction: float = 0.8  # of a recording's jumps
    max_erratic_fraction: float = 0.2  # of the intervals
    max_erratic_count: float = 20.0  # live, in excess of that fraction


STAMP_DECODING = StampDecodingOptions()
TRUNCATION_PROBLEM = (
    "the timestamps' nanosec field holds truncated epoch nanoseconds, as the BNO08x driver writes "
    "it. Corrected."
)


def find_nearest_jump_s(excess_s: float, elapsed_s: float) -> float:
    """Return the sum of jumps within `elapsed_s` that is nearest to an interval's `excess_s`."""
    second_count, overflow_count = math.floor(elapsed_s), math.floor(elapsed_s / OVERFLOW_S)
    jumps_s = (
        second_count + seconds - (overflow_count + overflows) * OVERFLOW_S
        for seconds in (0, 1)
        for overflows in (0, 1)
    )
    return min(jumps_s, key=lambda jump_s: abs(excess_s - jump_s))


def decode_stamps(stamps_s: Floats, arrival_s: Floats | None) -> tuple[Floats, str]:
    """Return a recording's repaired timestamps (N,), and a note unless they are unchanged."""
    options, intervals_s = STAMP_DECODING, np.diff(stamps_s)
    if not (np.abs(intervals_s) > options.min_jump_s).any():
        return stamps_s, ""
    if arrival_s is None:
        period_s = np.clip(np.nanmedian(intervals_s), 0.0, options.tolerance_s)
        elapsed_s = np.full_like(intervals_s, period_s)
    else:
        elapsed_s = np.diff(arrival_s).clip(min=0.0)
    excess_s = intervals_s - elapsed_s
    is_stamped = (stamps_s != 0) & np.isfinite(stamps_s)
    is_jump = (np.abs(excess_s) > options.min_jump_s) & is_stamped[1:] & is_stamped[:-1]
    if is_jump.mean() > options.max_erratic_fraction:
        if arrival_s is None or np.ptp(arrival_s) == 0:
            return stamps_s, ""
        note = "timestamps are erratic, so arrival times are used."
        return np.maximum.accumulate(arrival_s), note
    rows, jumps_s = np.flatnonzero(is_jump), np.zeros(len(stamps_s))
    jumps_s[rows + 1] = [find_nearest_jump_s(excess_s[row], elapsed_s[row]) for row in rows]
    is_explained = np.abs(excess_s[rows] - jumps_s[rows + 1]) < options.tolerance_s
    # Dropouts of 1 s explain forward jumps too, so an overflow must be among them.
    is_truncated = (
        is_explained.sum()
        >= max(options.min_jump_count, options.min_explained_fraction * len(rows))
        and (intervals_s[rows[is_explained]] < 0).any()
    )
    if not is_truncated:
        return stamps_s, ""
    time_s = stamps_s - np.cumsum(jumps_s)
    if arrival_s is not None:
        time_s += np.quantile((arrival_s - time_s)[is_stamped], 0.01)
    return np.where(is_stamped, time_s, stamps_s), TRUNCATION_PROBLEM


class StampDecoder:
    """The causal form of `decode_stamps`. Until the first jump, timestamps pass unchanged."""

    def __init__(self) -> None:
        self.is_truncated = False
        self._delay_s = self._arrival_s = math.nan  # of the last message with a timestamp
        self._min_delay_s = math.inf
        self._correction_s = 0.0
        self._erratic_count = 0.0

    def decode_stamp(self, stamp_s: float, arrival_s: float) -> float:
        """Return the repaired timestamp, or NaN if there is none or they are erratic."""
        options, delay_s = STAMP_DECODING, arrival_s - stamp_s
        if self._erratic_count > options.max_erratic_count or not math.isfinite(delay_s):
            return math.nan
        excess_s = self._delay_s - delay_s
        if abs(excess_s) > options.min_jump_s:
            self._handle_jump(excess_s, max(arrival_s - self._arrival_s, 0.0))
        elif self._erratic_count > 0:
            self._erratic_count -= options.max_erratic_fraction
        if delay_s < self._min_delay_s:
            self._min_delay_s = delay_s
        self._delay_s, self._arrival_s = delay_s, arrival_s
        return stamp_s + self._correction_s

    def _handle_jump(self, excess_s: float, elapsed_s: float) -> None:
        options = STAMP_DECODING
        jump_s = find_nearest_jump_s(excess_s, elapsed_s)
        if self.is_truncated:
            self._correction_s -= jump_s
        # A stall of the receiver also changes the delay, but not within a short `elapsed_s`.
        elif abs(excess_s - jump_s) < options.tolerance_s and elapsed_s < options.tolerance_s:
            self.is_truncated, self._correction_s = True, self._min_delay_s - jump_s
        self._erratic_count += abs(excess_s - jump_s) > options.tolerance_s
        self._min_delay_s = math.inf
