"""Causal estimation of one sensor's clock offset and drift relative to the other sensors.

A clock's *delay* is the minimum of arrival time minus timestamp: the transport latency plus the
offset between the two clocks. Only differences between the sensors' delays are observable.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from imu_skeleton_tracking.timing.sampling_statistics import (
    SamplingStatistics,
    dejitter_stamp,
    estimate_sampling_statistics,
)


class ClockOptions(NamedTuple):
    max_lag_s: float = 1.25  # a larger difference of delays means a different clock
    min_offset_s: float = 0.1  # a smaller difference of delays is transport latency
    min_step_s: float = 0.05  # a smaller clock step is indistinguishable from transport jitter
    stuck_timeout_s: float = 0.1  # for a timestamp that repeats
    min_outlier_count: int = 3  # consecutive outliers that indicate a clock step
    settling_time_s: float = 1.0  # after it, the offset changes only by slewing
    drift_deadband_s: float = 0.004
    max_slew_rate: float = 0.002  # s/s, above the drift of a crystal oscillator
    min_history_length: int = 32  # timestamps kept for the sampling statistics
    max_history_length: int = 2000


CLOCK = ClockOptions()


def compute_clock_offset_s(relative_delay_s: float, shares_stamps: bool, timeout_s: float) -> float:
    """Return the offset for a clock whose delay exceeds the common one by `relative_delay_s`.

    Timestamps that equal another sensor's exactly come from one clock, however late they arrive.
    """
    tolerance_s = CLOCK.max_lag_s if shares_stamps else max(CLOCK.min_offset_s, timeout_s)
    return 0.0 if abs(relative_delay_s) <= tolerance_s else relative_delay_s


def find_majority_delay(delays_s: Sequence[float]) -> tuple[float, int]:
    """Return the median and the size of the largest cluster. A tie goes to the arrival clock."""
    clusters = [sorted(b for b in delays_s if abs(a - b) <= CLOCK.max_lag_s) for a in delays_s]
    largest = max(clusters, key=lambda cluster: (len(cluster), -abs(cluster[0])))
    return largest[(len(largest) - 1) // 2], len(largest)


def limit_slew_s(error_s: float, elapsed_s: float) -> float:
    """Return the part of `error_s` that oscillator drift over `elapsed_s` can explain."""
    excess_s = max(abs(error_s) - CLOCK.drift_deadband_s, 0.0)
    return math.copysign(min(excess_s, CLOCK.max_slew_rate * elapsed_s), error_s)


class SensorClock:
    """One sensor's clock until its next step. With `stamp_s` NaN, it uses the arrival times."""

    def __init__(self, stamp_s: float, arrival_s: float, follows_step: bool = False) -> None:
        self.uses_arrival_time = math.isnan(stamp_s)
        self._follows_step = follows_step
        self._stamp_s = arrival_s if self.uses_arrival_time else stamp_s
        self._arrival_s = self.first_arrival_s = arrival_s
        self.delay_s = arrival_s - self._stamp_s
        self.offset_s = 0.0  # from its timestamps to the common clock
        self.sampling = SamplingStatistics()
        self.outlier_count = 0  # consecutive timestamps that are inconsistent with the last inlier
        self._first_outlier = (math.nan, math.nan)  # its timestamp and arrival time
        self._stamps_s: deque[float] = deque(maxlen=CLOCK.max_history_length)
        self._min_delay_s = math.inf
        self._nominal_lag_s = 0.0
        self._jitter_s = 0.0
        self._time_s = -math.inf

    def convert_stamp(self, stamp_s: float, arrival_s: float) -> float:
        """Return the sample's time on the common clock, or NaN if `stamp_s` is an outlier."""
        if self.uses_arrival_time:
            stamp_s = max(arrival_s, self._stamp_s)
        elif not (
            0.0 < stamp_s - self._stamp_s <= CLOCK.min_step_s or self._is_inlier(stamp_s, arrival_s)
        ):
            if not self.outlier_count:
                self._first_outlier = stamp_s, arrival_s
            self.outlier_count += 1
            return math.nan
        if stamp_s > self._stamp_s:
            self._stamp_s, self._arrival_s = stamp_s, arrival_s
        self.outlier_count = 0
        self._stamps_s.append(stamp_s)
        if arrival_s - stamp_s < self._min_delay_s:
            self._min_delay_s = arrival_s - stamp_s
        if self._jitter_s:
            stamp_s = dejitter_stamp(self._time_s, stamp_s, self.sampling.period_s, self._jitter_s)
        self._time_s = stamp_s
        return stamp_s + self.offset_s

    def _is_inlier(self, stamp_s: float, arrival_s: float) -> bool:
        if stamp_s == self._stamp_s:
            return arrival_s - self._arrival_s < CLOCK.stuck_timeout_s
        # The delay is unchanged after a dropout, and too short after a forward clock step.
        min_delay_s = min(self.delay_s, self._min_delay_s) - CLOCK.min_step_s
        return stamp_s > self._stamp_s and arrival_s - stamp_s >= min_delay_s

    def detect_step(self, stamp_s: float, arrival_s: float) -> Self | None:
        """Return the replacement clock if the outliers have persisted, or else None."""
        first_stamp_s, first_arrival_s = self._first_outlier
        if (
            self.outlier_count < CLOCK.min_outlier_count
            or arrival_s - first_arrival_s < CLOCK.min_step_s
        ):
            return None
        is_stuck = stamp_s == first_stamp_s
        clock = type(self)(math.nan if is_stuck else stamp_s, arrival_s, follows_step=True)
        clock.sampling = self.sampling
        return clock

    def update_statistics(self) -> None:
        """Update `delay_s` and `sampling` with the samples since the last call."""
        if self._min_delay_s < math.inf:
            self.delay_s, self._min_delay_s = self._min_delay_s, math.inf
        stamps_s, oldest_s = self._stamps_s, self._stamp_s - CLOCK.max_lag_s
        while stamps_s and stamps_s[0] < oldest_s and len(stamps_s) > CLOCK.min_history_length:
            stamps_s.popleft()
        self.sampling = estimate_sampling_statistics(np.array(stamps_s)) or self.sampling

    def shares_stamps_with(self, other: "SensorClock") -> bool:
        """Test whether the two clocks have recently given an identical timestamp."""
        is_equal = self._stamp_s == other._stamp_s
        return is_equal or not set(self._stamps_s).isdisjoint(other._stamps_s)

    def initialize_offset(self, common_delay_s: float) -> None:
        """Set `offset_s` from the first sample alone."""
        relative_delay_s = self.delay_s - common_delay_s
        is_independent = self._follows_step or self.uses_arrival_time
        tolerance_s = CLOCK.min_step_s if is_independent else CLOCK.max_lag_s
        self.offset_s = 0.0 if abs(relative_delay_s) < tolerance_s else relative_delay_s

    def update_offset(
        self, common_delay_s: float, shares_stamps: bool, timeout_s: float, elapsed_s: float
    ) -> None:
        """Estimate `offset_s` during the settling time, and afterwards slew it with the drift."""
        needs_dejitter = self.sampling.has_bursts or not shares_stamps
        self._jitter_s = self.sampling.jitter_s if needs_dejitter else 0.0
        relative_delay_s = self.delay_s - common_delay_s
        if self._arrival_s - self.first_arrival_s < CLOCK.settling_time_s:
            if self._follows_step:
                self.offset_s = relative_delay_s if self.offset_s else 0.0
            else:
                self.offset_s = compute_clock_offset_s(relative_delay_s, shares_stamps, timeout_s)
            self._nominal_lag_s = relative_delay_s - self.offset_s
            return
        error_s = relative_delay_s - self.offset_s - self._nominal_lag_s
        # A large error is link congestion, during which the timestamps are still correct.
        if (self.offset_s or not shares_stamps) and abs(error_s) < CLOCK.min_step_s:
            self.offset_s += limit_slew_s(error_s, elapsed_s)
