"""Batch repair of timestamps: outliers, duplicates, reordering, clock steps, bursts and jitter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.timing.clock import CLOCK
from imu_skeleton_tracking.timing.frames import BREAK_S
from imu_skeleton_tracking.timing.sampling_statistics import (
    SamplingStatistics,
    dejitter_stamp,
    estimate_sampling_statistics,
)
from imu_skeleton_tracking.timing.stamp_decoding import decode_stamps


class TimestampRepairOptions(NamedTuple):
    max_deviation_s: float = 0.5  # from the running median; a larger one is an outlier
    median_radius: int = 4  # samples on each side
    step_radius: int = 15  # samples on each side of a jump that decide whether it is a clock step
    min_step_periods: float = 2.5  # a smaller backward jump is reordering
    min_shared_fraction: float = 0.3  # of identical timestamps, for two sensors on one clock
    probe_count: int = 200  # timestamps that are compared for that fraction


TIMESTAMP_REPAIR = TimestampRepairOptions()
_dejitter_stamp = kernel(dejitter_stamp)


@dataclass(frozen=True)
class TimestampSeries:
    """The times of one stream or table. They strictly increase after `repair_timestamps`."""

    name: str  # the subject of its notes and errors
    time_s: Floats
    arrival_s: Floats | None = None
    rows: Ints | None = None  # each time's input row; None for the identity
    sampling: SamplingStatistics = SamplingStatistics()
    notes: tuple[str, ...] = ()

    def select_rows(self, indices: Ints) -> Self:
        return replace(
            self,
            time_s=self.time_s[indices],
            arrival_s=None if self.arrival_s is None else self.arrival_s[indices],
            rows=indices if self.rows is None else self.rows[indices],
        )

    def correct_times(self, time_s: Floats, note: str) -> Self:
        """Return the series with new times, and a note that describes the correction."""
        return replace(self, time_s=time_s, notes=(*self.notes, f"{self.name}: {note}"))

    def shares_stamps_with(self, other: "TimestampSeries") -> bool:
        """Test whether two sensors give identical timestamps."""
        probes_s = self.time_s[:: len(self.time_s) // TIMESTAMP_REPAIR.probe_count + 1]
        nearest = np.searchsorted(other.time_s, probes_s).clip(max=len(other.time_s) - 1)
        fraction = (other.time_s[nearest] == probes_s).mean()
        return bool(fraction > TIMESTAMP_REPAIR.min_shared_fraction)

    def shares_stamps_with_any(self, others: Sequence["TimestampSeries"]) -> bool:
        return any(self.shares_stamps_with(other) for other in others if other is not self)


def repair_timestamps(all_series: Sequence[TimestampSeries]) -> list[TimestampSeries]:
    """Remove a clock step of a minority, and replace one of the majority by a gap of BREAK_S."""
    repaired = [_replace_outliers(_decode_stamps(series)) for series in all_series]
    steps = [_find_clock_steps(series) for series in repaired]
    is_common_step = 2 * sum(len(rows) > 0 for rows, _ in steps) > len(repaired)
    has_equal_counts = len({len(rows) for rows, _ in steps}) == 1
    for index, (rows, sizes_s) in enumerate(steps):
        if is_common_step and has_equal_counts:  # one shift for all keeps them synchronous
            sizes_s = np.median([sizes for _, sizes in steps], axis=0)
        series = _remove_clock_steps(repaired[index], rows, sizes_s, BREAK_S * is_common_step)
        repaired[index] = _sort_by_time(series)
    for index, series in enumerate(repaired):
        shares_stamps = len(repaired) == 1 or series.shares_stamps_with_any(repaired)
        repaired[index] = _regularize_intervals(series, shares_stamps)
    return repaired


def _decode_stamps(series: TimestampSeries) -> TimestampSeries:
    time_s, note = decode_stamps(series.time_s, series.arrival_s)
    return series.correct_times(time_s, note) if note else series


def _replace_outliers(series: TimestampSeries) -> TimestampSeries:
    """Replace an invalid timestamp by its predecessor, for `_distribute_duplicates` to correct."""
    time_s, max_deviation_s = series.time_s, TIMESTAMP_REPAIR.max_deviation_s
    intervals_s = np.diff(time_s)
    if (intervals_s > 0).all() and intervals_s[[0, -1]].max() < max_deviation_s:
        return series
    # If most intervals are this long, the unit is wrong, which the sample rate check reports.
    if np.isfinite(time_s).all() and np.median(intervals_s) > max_deviation_s / 10:
        return series
    is_outlier = ~np.isfinite(time_s) | ((time_s == 0) & ((time_s == 0).sum() > 1))
    is_outlier[0] &= not (time_s[0] == 0 and 0 < intervals_s[0] < max_deviation_s)
    rows = np.flatnonzero(~is_outlier)
    is_outlier[rows[_find_median_outliers(time_s[rows])]] = True
    rows = np.flatnonzero(~is_outlier)
    if len(np.unique(time_s[rows])) < max(2, len(time_s) / 100):
        if series.arrival_s is None or np.ptp(series.arrival_s) == 0:
            raise InputError(f"{series.name}: the timestamps are zero or do not advance")
        return series.correct_times(
            np.maximum.accumulate(series.arrival_s),
            "timestamps are zero or stuck, so arrival times are used.",
        )
    if not is_outlier.any():
        return series
    last_inliers = np.maximum.accumulate(np.where(is_outlier, rows[0], np.arange(len(time_s))))
    return series.correct_times(
        time_s[last_inliers], f"{is_outlier.sum()} timestamps are zero or outliers. Replaced."
    )


def _find_median_outliers(time_s: Floats) -> Ints:
    """Return the indices that deviate from the running median, which is evaluated at jumps only."""
    radius, max_deviation_s = TIMESTAMP_REPAIR.median_radius, TIMESTAMP_REPAIR.max_deviation_s
    if len(time_s) <= 2 * radius + 1:
        return np.empty(0, np.int64)
    windows_s = sliding_window_view(np.pad(time_s, radius, "reflect"), 2 * radius + 1)
    jumps = np.flatnonzero(np.abs(np.diff(time_s)) > max_deviation_s)
    rows = np.unique((jumps[:, None] + np.arange(1 - radius, radius + 1)).clip(0, len(time_s) - 1))
    return rows[np.abs(time_s[rows] - np.median(windows_s[rows], axis=1)) > max_deviation_s]


def _find_clock_steps(series: TimestampSeries) -> tuple[Ints, Floats]:
    """Return the first row after each clock step, and the step's size."""
    time_s, arrival_s, intervals_s = series.time_s, series.arrival_s, np.diff(series.time_s)
    is_forward_jump = (intervals_s > CLOCK.min_step_s) & (arrival_s is not None)
    jumps = np.flatnonzero((intervals_s < 0) | is_forward_jump) + 1
    if not len(jumps):
        return jumps, np.empty(0)
    sampling = estimate_sampling_statistics(np.sort(time_s[: CLOCK.max_history_length]))
    period_s = (sampling or SamplingStatistics()).period_s
    offsets = np.arange(TIMESTAMP_REPAIR.step_radius)
    before = (jumps[:, None] - offsets - 1).clip(min=0)
    after = (jumps[:, None] + offsets).clip(max=len(time_s) - 1)
    # Reordering does not change the intercept of time against row.
    intercept_change_s = np.median(time_s[after] - after * period_s, axis=1)
    intercept_change_s -= np.median(time_s[before] - before * period_s, axis=1)
    sizes_s = intervals_s[jumps - 1] - period_s
    is_step = sizes_s < -TIMESTAMP_REPAIR.min_step_periods * period_s
    is_step &= intercept_change_s < 0.6 * sizes_s
    if arrival_s is not None and (np.diff(arrival_s) >= 0).all():
        delays_s = arrival_s - time_s
        delay_drop_s = delays_s[before].min(axis=1) - delays_s[after].min(axis=1)
        is_step |= (sizes_s > 0) & (delay_drop_s > np.maximum(CLOCK.min_step_s, 0.5 * sizes_s))
        # The arrival times show how many samples were lost during the step.
        sizes_s = sizes_s - np.round((sizes_s - delay_drop_s) / period_s).clip(min=0) * period_s
    return jumps[is_step], sizes_s[is_step]


def _remove_clock_steps(
    series: TimestampSeries, rows: Ints, sizes_s: Floats, break_s: float
) -> TimestampSeries:
    if not len(rows):
        return series
    shifts_s = np.zeros(len(series.time_s))
    shifts_s[rows] = break_s - sizes_s
    series = series.correct_times(
        series.time_s + np.cumsum(shifts_s),
        f"the clock steps by {sizes_s[0]:+.2f} s at {series.time_s[rows[0] - 1]:.2f} s"
        + (f", and {len(rows) - 1} more times" if len(rows) > 1 else "")
        + (". Tracking restarts there." if break_s else ". Corrected."),
    )
    # A common step shows that the sensors share a clock, and the arrival times lack the break.
    return replace(series, arrival_s=None) if break_s else series


def _sort_by_time(series: TimestampSeries) -> TimestampSeries:
    if not (count := int((np.diff(series.time_s) < 0).sum())):
        return series
    series = series.select_rows(np.argsort(series.time_s, kind="stable"))
    return series.correct_times(series.time_s, f"{count} samples are out of order. Sorted.")


def _regularize_intervals(series: TimestampSeries, shares_stamps: bool) -> TimestampSeries:
    time_s = series.time_s
    sampling = estimate_sampling_statistics(time_s) or SamplingStatistics(float(np.ptp(time_s)))
    series, jitter_ms = replace(series, sampling=sampling), 1000 * sampling.jitter_s
    if sampling.has_bursts or (sampling.jitter_s and not shares_stamps):
        symptom = (
            f"are in bursts, up to {jitter_ms:.0f} ms late"
            if sampling.has_bursts
            else f"jitter by {jitter_ms:.1f} ms"
        )
        time_s = _dejitter_stamps(time_s.astype(float), sampling.period_s, sampling.jitter_s)
        return series.correct_times(time_s, f"timestamps {symptom}. Spaced evenly.")
    return _distribute_duplicates(series)


def _distribute_duplicates(series: TimestampSeries) -> TimestampSeries:
    """Distribute equal timestamps over the next interval if they fit, or else keep the first."""
    time_s, period_s = series.time_s, series.sampling.period_s
    if not (duplicate_count := int((np.diff(time_s) == 0).sum())):
        return series
    starts = np.flatnonzero(np.diff(time_s, prepend=-np.inf) > 0)
    counts = np.diff(starts, append=len(time_s))
    steps_s = np.minimum(np.diff(time_s[starts], append=np.inf) / counts, period_s).repeat(counts)
    ranks = np.arange(len(time_s)) - starts.repeat(counts)
    series = series.correct_times(
        time_s + ranks * steps_s, f"{duplicate_count} timestamps are repeated. Repaired."
    )
    return series.select_rows(np.flatnonzero((ranks == 0) | (steps_s > 0.75 * period_s)))


@kernel
def _dejitter_stamps(stamps_s: Floats, period_s: float, jitter_s: float) -> Floats:
    time_s, previous_s = np.empty(len(stamps_s)), -1e18
    for row in range(len(stamps_s)):
        time_s[row] = previous_s = _dejitter_stamp(previous_s, stamps_s[row], period_s, jitter_s)
    return time_s
