"""The time base of files: sample rates, and a common origin for device clocks."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.reader_result import NamedStream
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.recording import Stream


class TimebaseOptions(NamedTuple):
    start_time_tolerance_s: float = 1.0  # start times in a header may be truncated to seconds
    header_rate_tolerance: float = 1e-3  # relative; covers the rounding of a printed rate
    timestamp_rate_tolerance: float = 0.02  # relative; covers clock error and jitter
    rate_sample_count: int = 1000  # timestamps whose median interval gives the rate


TIMEBASE = TimebaseOptions()


def resolve_sample_rate_hz(path: Path, user_rate_hz: float | None, header_rate: str = "") -> float:
    """Return the rate of a file without timestamps: `header_rate` (`100.0Hz`), or the user's."""
    number = re.match(r"\d+([.,]\d+)?", header_rate)
    header_rate_hz = float(number[0].replace(",", ".")) if number else 0.0
    if not (rate_hz := header_rate_hz or user_rate_hz):
        raise InputError(f"{path}: the file has no time and no sample rate: give it with --rate HZ")
    if user_rate_hz and abs(user_rate_hz / rate_hz - 1) > TIMEBASE.header_rate_tolerance:
        raise InputError(f"{path}: the file states {rate_hz:g} Hz, but --rate is {user_rate_hz:g}")
    return rate_hz


def contradicts_rate(time_s: Floats, rate_hz: float) -> bool:
    """Test whether the timestamps (N,) have another rate than `rate_hz`."""
    intervals_s = np.diff(time_s[: TIMEBASE.rate_sample_count])
    if len(intervals_s) == 0:
        return False
    return bool(abs(np.median(intervals_s) * rate_hz - 1) > TIMEBASE.timestamp_rate_tolerance)


def get_common_row_times(streams: Iterable[Stream]) -> Floats | None:
    """Return the times of the rows, if the streams are the columns of one table of frames."""
    first, *others = streams
    is_common = all(np.array_equal(stream.time_s, first.time_s) for stream in others)
    return first.time_s if is_common and first.arrival_s is None else None


def align_device_clocks(sensors: Sequence[NamedStream]) -> tuple[list[NamedStream], list[str]]:
    """Return the sensors, with device clocks counted from the earliest sample, and notes.

    A clock may have wrapped around between the first samples of two files.
    """
    periods_s = [sensor.clock_period_s for sensor in sensors if sensor.clock_period_s]
    if len(periods_s) < max(len(sensors), 1):
        return list(sensors), []
    period_s = max(periods_s)  # a file that starts after the wraparound does not show the period
    first_s = np.array([sensor.stream.time_s[0] for sensor in sensors])
    wrap_counts = np.round((first_s - first_s[0]) / period_s)
    origins_s = wrap_counts * period_s if wrap_counts.any() else wrap_counts  # period_s may be inf
    origins_s += (first_s - origins_s).min()
    notes = []
    start_times = [sensor.start_time for sensor in sensors if sensor.start_time]
    if len(start_times) == len(sensors):
        delays_s = np.array([(start - min(start_times)).total_seconds() for start in start_times])
        if np.ptp(first_s - origins_s - delays_s) > TIMEBASE.start_time_tolerance_s:
            origins_s = first_s - delays_s
            notes.append("the sensors were not synchronised, so their start times were used")
    return list(map(_subtract_origin, sensors, origins_s)), notes


def _subtract_origin(sensor: NamedStream, origin_s: float) -> NamedStream:
    # A float resolves a Unix time to 0.24 µs, so further digits would be rounding errors.
    time_s = (sensor.stream.time_s - origin_s).round(6)
    return dataclasses.replace(sensor, stream=dataclasses.replace(sensor.stream, time_s=time_s))
