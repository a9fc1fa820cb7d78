"""The sample period and the jitter of a stream, estimated from its timestamps."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats


class SamplingOptions(NamedTuple):
    default_period_s: float = 0.01  # until there are enough timestamps for an estimate
    max_burst_interval_s: float = 0.3  # a longer interval is a dropout
    min_jitter_periods: float = 0.03  # timestamps with less jitter are used unchanged
    min_loss_periods: float = 1.8  # a longer interval contains a lost sample
    rate_tolerance: float = 0.1  # relative; sensors within it have the same nominal rate
    dejitter_gain: float = 0.02  # per sample, of the phase-locked loop


SAMPLING = SamplingOptions()


@dataclass(frozen=True)
class SamplingStatistics:
    period_s: float = SAMPLING.default_period_s
    jitter_s: float = 0.0  # the largest delay of a timestamp after its sample; 0 if they are exact
    has_bursts: bool = False

    def has_period(self, period_s: float) -> bool:
        return abs(self.period_s / period_s - 1) < SAMPLING.rate_tolerance


def estimate_sampling_statistics(stamps_s: Floats) -> SamplingStatistics | None:
    """Estimate from non-decreasing timestamps (N,). Return None if there are too few."""
    intervals_s = stamps_s[1:] - stamps_s[:-1]
    if len(intervals_s) < 2 or stamps_s[-1] == stamps_s[0]:
        return None
    mean_s = float(stamps_s[-1] - stamps_s[0]) / len(intervals_s)
    if intervals_s.max() - intervals_s.min() < SAMPLING.min_jitter_periods * mean_s:
        return SamplingStatistics(mean_s)
    intervals_s = intervals_s[intervals_s <= max(SAMPLING.max_burst_interval_s, intervals_s.min())]
    burst_starts = np.flatnonzero(intervals_s > 0.4 * intervals_s.mean())
    if len(burst_starts) > 0.9 * len(intervals_s):
        return _estimate_without_bursts(intervals_s)
    if len(burst_starts) < 2:
        return None
    # The regression slope over the bursts' ends errs far less than the mean interval.
    rows = burst_starts - burst_starts.mean()
    ends_s = (np.cumsum(intervals_s) - intervals_s)[burst_starts]
    period_s = float(rows @ ends_s / (rows @ rows))
    jitter_s = float(np.quantile(intervals_s[burst_starts], 0.9))
    return SamplingStatistics(period_s, jitter_s, has_bursts=True)


def _estimate_without_bursts(intervals_s: Floats) -> SamplingStatistics:
    """Use a trimmed mean for the period, and the median absolute deviation for the jitter."""
    median_s = float(np.median(intervals_s))
    deviations_s = np.abs(intervals_s - median_s)
    period_s = float(intervals_s[deviations_s <= 0.6 * median_s].mean())
    deviation_s = float(np.median(deviations_s))
    has_jitter = deviation_s > SAMPLING.min_jitter_periods * period_s
    return SamplingStatistics(period_s, 4 * deviation_s if has_jitter else 0.0)


def dejitter_stamp(previous_s: float, stamp_s: float, period_s: float, jitter_s: float) -> float:
    """Return a sample's time from a first-order phase-locked loop, within its stamp's jitter."""
    time_s = previous_s + period_s
    time_s += SAMPLING.dejitter_gain * (stamp_s - jitter_s / 2 - time_s)
    return max(min(time_s, stamp_s), stamp_s - jitter_s, previous_s + period_s / 4)
