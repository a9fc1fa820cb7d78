"""Batch synchronisation: a recording's streams become frames, in input order and unvalidated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import median_low
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import (
    allocate_array,
    iterate_chunks,
    release_pages,
)
from imu_skeleton_tracking.timing.clock_alignment import align_clocks
from imu_skeleton_tracking.timing.frames import BREAK_S, Frames, StreamFault, create_missing_sample
from imu_skeleton_tracking.timing.input_streams import InputStreams
from imu_skeleton_tracking.timing.publisher_detection import (
    DUPLICATES_PROBLEM,
    find_duplicate_rows,
    find_interleaved_rows,
)
from imu_skeleton_tracking.timing.recording import Stream
from imu_skeleton_tracking.timing.resampling import resample_frames
from imu_skeleton_tracking.timing.timestamp_repair import TimestampSeries, repair_timestamps


class BatchSynchronizerOptions(NamedTuple):
    min_rate_hz: float = 25.0  # well outside the supported 40 to 1000 Hz: the time unit is wrong
    max_rate_hz: float = 4000.0
    min_gap_periods: float = 1.6  # of a gap in the reference stream that another stream fills
    min_spacing_periods: float = 0.45  # from the reference stream's times, for such a fill


BATCH_SYNCHRONIZER = BatchSynchronizerOptions()


@dataclass(frozen=True)
class SynchronizedRecording:
    """A recording's frames, and their relation to the R rows of a result."""

    frames: Frames  # its time strictly increases
    notes: tuple[str, ...]
    row_time_s: Floats  # (R,)
    row_frame: Ints  # (R,) each row's frame, or -1


def select_configured_streams(inputs: InputStreams, is_configured: Flags) -> InputStreams:
    """Drop the streams outside the sensor set (S,), so that their clocks affect no frame."""
    streams = {index: stream for index, stream in inputs.streams.items() if is_configured[index]}
    if not streams:
        names = ", ".join(inputs.names[index] for index in np.flatnonzero(is_configured))
        raise InputError(f"the recording has no samples of the configured segments: {names}")
    return replace(inputs, streams=streams)


def synchronize_recording(
    inputs: InputStreams, timeout_s: float, time_name: str = "time"
) -> SynchronizedRecording:
    """`time_name` is the subject of the notes and errors about a table's timestamps."""
    if inputs.row_time_s is None:
        return _synchronize_streams(inputs, timeout_s)
    return _synchronize_table(inputs, inputs.row_time_s, time_name)


def _synchronize_table(inputs: InputStreams, time_s: Floats, name: str) -> SynchronizedRecording:
    """Return one frame per row, except for a row that duplicates its predecessor's timestamp."""
    (series,) = repair_timestamps([TimestampSeries(name, np.asarray(time_s, float))])
    check_sample_rate(series)
    samples, row_frame = _stack_samples(inputs), np.arange(len(time_s))
    if series.rows is not None:
        samples, row_frame = samples[series.rows], np.full(len(time_s), -1)
        row_frame[series.rows] = np.arange(len(series.rows))
        duplicates = np.flatnonzero(np.diff(time_s) == 0) + 1
        duplicates = duplicates[row_frame[duplicates] < 0]
        row_frame[duplicates] = row_frame[duplicates - 1]
    return SynchronizedRecording(Frames(series.time_s, samples), series.notes, time_s, row_frame)


def _synchronize_streams(inputs: InputStreams, timeout_s: float) -> SynchronizedRecording:
    """Resample all streams at the times of the one with the median rate."""
    all_series = compute_aligned_times(inputs, timeout_s)
    period_s = median_low(series.sampling.period_s for series in all_series)
    interleaved_rows = {
        index: find_interleaved_rows(stream.time_s, stream.samples, period_s)
        for index, stream in inputs.streams.items()
    }
    pairs = list(zip(inputs.streams, all_series, strict=True))
    usable_series = [series for index, series in pairs if interleaved_rows[index] is None]
    time_s = _compute_frame_times(usable_series or all_series)
    readers = {
        index: partial(_resample_stream, inputs.streams[index], series, time_s)
        for index, series in pairs
    }
    samples = assemble_samples(len(time_s), len(inputs.names), readers)
    for index, series in pairs:
        if (rows := interleaved_rows[index]) is not None:
            fault_sample = create_missing_sample(StreamFault.MULTIPLE_PUBLISHERS)
            samples[_find_frames(series, rows, time_s), index] = fault_sample
    notes = tuple(note for series in usable_series for note in series.notes)
    return SynchronizedRecording(Frames(time_s, samples), notes, time_s, np.arange(len(time_s)))


def _find_frames(series: TimestampSeries, rows: slice, time_s: Floats) -> slice:
    """Return the frames that a stream's input `rows` span, and all beyond its first or last row."""
    input_rows = np.arange(len(series.time_s)) if series.rows is None else series.rows
    span_s = series.time_s[(input_rows >= rows.start) & (input_rows < rows.stop)]
    start_s = span_s.min(initial=np.inf) if rows.start else -np.inf
    end_s = span_s.max(initial=-np.inf) if rows.stop <= input_rows.max() else np.inf
    return slice(*time_s.searchsorted([start_s, end_s]))


def compute_aligned_times(inputs: InputStreams, timeout_s: float) -> list[TimestampSeries]:
    """Return each stream's repaired times, on one clock."""
    all_series = [
        _create_series(inputs.names[index], stream) for index, stream in inputs.streams.items()
    ]
    return align_clocks(repair_timestamps(all_series), timeout_s)


def _create_series(name: str, stream: Stream) -> TimestampSeries:
    """Return the stream's timestamps, without those of duplicate messages."""
    series = TimestampSeries(name, np.asarray(stream.time_s, float), stream.arrival_s)
    is_duplicate = find_duplicate_rows(series.time_s, stream.samples)
    if not is_duplicate.any():
        return series
    series = series.select_rows(np.flatnonzero(~is_duplicate))
    return series.correct_times(series.time_s, DUPLICATES_PROBLEM)


def check_sample_rate(series: TimestampSeries) -> None:
    rate_hz = 1 / series.sampling.period_s
    min_hz, max_hz = BATCH_SYNCHRONIZER.min_rate_hz, BATCH_SYNCHRONIZER.max_rate_hz
    if not min_hz <= rate_hz <= max_hz:
        raise InputError(
            f"{series.name}: the sample rate is {rate_hz:.3g} Hz, outside [{min_hz:g}, "
            f"{max_hz:g}]. Check that timestamps are in seconds"
        )


def _compute_frame_times(all_series: Sequence[TimestampSeries]) -> Floats:
    period_s = median_low(series.sampling.period_s for series in all_series)
    reference = min(
        (series for series in all_series if series.sampling.has_period(period_s)),
        key=lambda series: (len(series.notes), -len(series.time_s)),
    )
    check_sample_rate(reference)
    # The other streams fill the reference stream's gaps, starting with those on its clock.
    time_s = reference.time_s
    for series in sorted(all_series, key=lambda series: not series.shares_stamps_with(reference)):
        time_s = np.union1d(time_s, _select_times_in_gaps(series, time_s, period_s))
    return time_s


def _select_times_in_gaps(series: TimestampSeries, time_s: Floats, period_s: float) -> Floats:
    """Return the times of `series`, decimated to about `period_s`, in the gaps of `time_s`."""
    candidates_s = series.time_s[:: max(round(period_s / series.sampling.period_s), 1)]
    bounds_s = np.concatenate([[-np.inf], time_s, [np.inf]])
    after = np.searchsorted(bounds_s, candidates_s)
    before_s, after_s = bounds_s[after - 1], bounds_s[after]
    spacing_s = np.minimum(candidates_s - before_s, after_s - candidates_s)
    return candidates_s[
        (spacing_s > BATCH_SYNCHRONIZER.min_spacing_periods * period_s)
        & (after_s - before_s > BATCH_SYNCHRONIZER.min_gap_periods * period_s)
    ]


def _stack_samples(inputs: InputStreams) -> Floats:
    """Return (T, S, 6), without a copy if the streams are views of such an array."""
    views = [stream.samples for stream in inputs.streams.values()]
    base, frame_count, sensor_count = views[0].base, len(views[0]), len(inputs.names)
    size = frame_count * sensor_count * 6
    is_reusable = isinstance(base, np.ndarray) and base.dtype == float and base.flags.c_contiguous
    if base is not None and is_reusable and len(views) == sensor_count and base.size >= size:
        stacked = base.reshape(-1)[:size].reshape(frame_count, sensor_count, 6)
        if all(
            view.__array_interface__ == stacked[:, index].__array_interface__
            for index, view in enumerate(views)
        ):
            return stacked
    readers = {index: stream.samples.__getitem__ for index, stream in inputs.streams.items()}
    return assemble_samples(frame_count, sensor_count, readers)


def _resample_stream(
    stream: Stream, series: TimestampSeries, time_s: Floats, chunk: slice
) -> Floats:
    query_s = time_s[chunk]
    window = slice(*series.time_s.searchsorted(query_s[[0, -1]] + (-BREAK_S, BREAK_S)))
    samples = stream.samples[window if series.rows is None else series.rows[window]]
    if len(samples) and not np.isfinite(samples).all(axis=1).any():
        return samples[-1]  # its NaN pattern tells the validator which field is missing
    return resample_frames(series.time_s[window], samples[:, None], np.zeros(1), query_s)[:, 0]


def assemble_samples(
    frame_count: int, sensor_count: int, readers: Mapping[int, Callable[[slice], Floats]]
) -> Floats:
    """Return (T, S, 6), read in chunks to bound memory. An input without a reader is NaN."""
    samples = allocate_array(frame_count, np.dtype((float, (sensor_count, 6))))
    for chunk in iterate_chunks(frame_count):
        for index in range(sensor_count):
            samples[chunk, index] = readers[index](chunk) if index in readers else np.nan
        release_pages(samples)
    return samples
