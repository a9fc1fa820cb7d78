"""Batch estimation of clock offset and drift, which maps each stream to the majority clock."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.clock import CLOCK, compute_clock_offset_s, find_majority_delay
from imu_skeleton_tracking.timing.timestamp_repair import TimestampSeries


class ClockAlignmentOptions(NamedTuple):
    window_s: float = 2.0  # of the minimum filter on the delay
    min_total_drift_s: float = 0.005  # a smaller drift over the whole recording is ignored


CLOCK_ALIGNMENT = ClockAlignmentOptions()


def align_clocks(all_series: Sequence[TimestampSeries], timeout_s: float) -> list[TimestampSeries]:
    """Align by arrival times if all series have them, or else by their first and last times."""
    if all(series.arrival_s is not None for series in all_series):
        return _align_by_arrival(all_series, timeout_s)
    spans_s = np.array([series.time_s[[0, -1]] for series in all_series])
    start_s, _ = find_majority_delay(spans_s[:, 0].tolist())
    end_s = float(np.median(spans_s[np.abs(spans_s[:, 0] - start_s) <= CLOCK.max_lag_s, 1]))
    return [_align_by_span(series, start_s, end_s) for series in all_series]


def _align_by_arrival(
    all_series: Sequence[TimestampSeries], timeout_s: float
) -> list[TimestampSeries]:
    envelopes = [_compute_delay_envelope(series) for series in all_series]
    delays_s = [float(np.median(delay_s)) for _, delay_s in envelopes]
    majority_delay_s, count = find_majority_delay(delays_s)
    common_arrival_s, common_delay_s = envelopes[delays_s.index(majority_delay_s)]
    if count == 1 and abs(majority_delay_s) > CLOCK.max_lag_s:  # only the arrival clock is common
        common_delay_s = np.zeros(len(common_arrival_s))
    aligned = []
    for series, (arrival_s, delay_s) in zip(all_series, envelopes, strict=True):
        shares_stamps = series.shares_stamps_with_any(all_series)
        relative_s = delay_s - np.interp(arrival_s, common_arrival_s, common_delay_s)
        offset_s = compute_clock_offset_s(float(np.median(relative_s)), shares_stamps, timeout_s)
        drift = _estimate_drift(arrival_s, relative_s) if offset_s or not shares_stamps else 0.0
        if offset_s:
            offset_s = float(np.median(relative_s - drift * (arrival_s - arrival_s[0])))
        if offset_s or drift:
            series = series.correct_times(
                series.time_s + offset_s + drift * (series.time_s - series.time_s[0]),
                "has a clock of its own, which is aligned with the others by arrival time.",
            )
        aligned.append(series)
    return aligned


def _compute_delay_envelope(series: TimestampSeries) -> tuple[Floats, Floats]:
    """Return each window's first arrival time and its minimum delay."""
    assert series.arrival_s is not None
    window_length = max(round(CLOCK_ALIGNMENT.window_s / series.sampling.period_s), 1)
    starts = np.arange(0, len(series.time_s), window_length)
    return series.arrival_s[starts], np.minimum.reduceat(series.arrival_s - series.time_s, starts)


def _estimate_drift(arrival_s: Floats, delay_s: Floats) -> float:
    """Return the slope in s/s by Theil's incomplete method, which is robust to link congestion."""
    half = len(arrival_s) // 2
    if half < 2:
        return 0.0
    slopes = (delay_s[-half:] - delay_s[:half]) / (arrival_s[-half:] - arrival_s[:half])
    drift = float(np.median(slopes))
    return drift if abs(drift) * np.ptp(arrival_s) > CLOCK_ALIGNMENT.min_total_drift_s else 0.0


def _align_by_span(series: TimestampSeries, start_s: float, end_s: float) -> TimestampSeries:
    """Assume that all sensors recorded over one interval, from `start_s` to `end_s`."""
    time_s, intervals_s = series.time_s, np.diff(series.time_s)
    start_error_s, end_error_s = time_s[0] - start_s, time_s[-1] - end_s
    if abs(start_error_s) > CLOCK.max_lag_s > abs(end_error_s - start_error_s):
        return series.correct_times(
            time_s - start_error_s,
            f"has a clock of its own, {start_error_s:+.1f} s from the others'. It is assumed to "
            "have started with them.",
        )
    if end_error_s > CLOCK.max_lag_s > 10 * abs(intervals_s.max() - end_error_s):
        # It ends late by the length of its longest gap, so that gap is a clock step.
        row, size_s = np.argmax(intervals_s), intervals_s.max() - series.sampling.period_s
        return series.correct_times(
            time_s - size_s * (np.arange(len(time_s)) > row),
            f"the clock steps by {size_s:+.2f} s at {time_s[row]:.2f} s. Corrected.",
        )
    return series
