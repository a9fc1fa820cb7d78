"""Replay of a recording through the causal synchroniser, in the order of arrival."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks
from imu_skeleton_tracking.timing.batch_synchronizer import (
    SynchronizedRecording,
    check_sample_rate,
    compute_aligned_times,
    select_configured_streams,
    synchronize_recording,
)
from imu_skeleton_tracking.timing.frames import BREAK_S, Frames
from imu_skeleton_tracking.timing.input_streams import InputStreams
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.stamp_decoding import decode_stamps
from imu_skeleton_tracking.timing.synchronizer import SampleMessage, Synchroniser


def replay_recording(inputs: InputStreams, parameters: SensorParameters) -> SynchronizedRecording:
    """Return the frames that a node's `Synchroniser` would release."""
    inputs = select_configured_streams(inputs, parameters.is_configured)
    if inputs.row_time_s is not None and all(s.arrival_s is None for s in inputs.streams.values()):
        # Complete frames pass the synchroniser unchanged.
        return synchronize_recording(inputs, parameters.max_latency_s)
    inputs, notes = _decode_streams(inputs)
    synchronizer, chunks = Synchroniser(parameters), []
    problems: dict[int, str] = {}
    for messages in _iterate_message_chunks(inputs, parameters.max_latency_s):
        if released := list(filter(None, _play_messages(synchronizer, messages))):
            chunks.append(Frames.join(released))
        for sensor, timing in enumerate(synchronizer.timing()):
            if timing.problem and timing.rate_hz:
                problems.setdefault(sensor, timing.problem)
    if (remaining := synchronizer.take(math.inf)) is not None:
        chunks.append(remaining)
    if not chunks:
        raise InputError("the recording is too short to give a frame")
    frames = Frames.join(chunks)
    # A new run may start before the previous one's end, but frame times must increase.
    intervals_s = np.diff(frames.time_s, prepend=-np.inf)
    time_s = frames.time_s + np.cumsum(np.where(intervals_s <= 0, BREAK_S - intervals_s, 0.0))
    notes += [f"{inputs.names[sensor]}: {problem}" for sensor, problem in sorted(problems.items())]
    if (intervals_s <= 0).any():
        notes.append("time: the clock steps back. Tracking restarts there.")
    return SynchronizedRecording(
        Frames(time_s, frames.samples), tuple(notes), frames.time_s, np.arange(len(time_s))
    )


def _decode_streams(inputs: InputStreams) -> tuple[InputStreams, list[str]]:
    """Repair the timestamps in advance, so that the result's times are right from its first row.

    A node has the same timestamps after their first jump, which comes within a second.
    """
    streams, notes = dict(inputs.streams), []
    for index, stream in inputs.streams.items():
        time_s, note = decode_stamps(stream.time_s, stream.arrival_s)
        if note:
            streams[index] = replace(stream, time_s=time_s)
            notes.append(f"{inputs.names[index]}: {note}")
    return replace(inputs, streams=streams), notes


def _play_messages(
    synchronizer: Synchroniser, messages: Iterable[SampleMessage]
) -> Iterator[Frames | None]:
    """Call `take` after each message, and at each deadline between messages."""
    for sensor, stamp_s, arrival_s, sample in messages:
        while (deadline_s := synchronizer.deadline_s) is not None and deadline_s < arrival_s:
            yield synchronizer.take(deadline_s)
        synchronizer.add(sensor, stamp_s or math.nan, arrival_s, sample)
        yield synchronizer.take(arrival_s)


def _compute_arrival_times(inputs: InputStreams, timeout_s: float) -> list[Floats]:
    """Return the recorded arrival times, or the repaired sample times if any stream has none."""
    streams, all_series = inputs.streams.values(), compute_aligned_times(inputs, timeout_s)
    check_sample_rate(min(all_series, key=lambda series: series.sampling.period_s))
    arrivals_s = [stream.arrival_s for stream in streams if stream.arrival_s is not None]
    if len(arrivals_s) == len(streams):
        return arrivals_s
    arrivals_s = []
    for stream, series in zip(streams, all_series, strict=True):
        rows = np.arange(len(stream.time_s))
        kept_rows = rows if series.rows is None else np.sort(series.rows)
        arrivals_s.append(np.interp(rows, kept_rows, series.time_s))
    return arrivals_s


def _iterate_message_chunks(
    inputs: InputStreams, timeout_s: float
) -> Iterator[Iterable[SampleMessage]]:
    counts = [len(stream.time_s) for stream in inputs.streams.values()]
    sensors = np.repeat(np.array(list(inputs.streams), np.int8), counts)
    starts = dict(zip(inputs.streams, np.cumsum([0, *counts[:-1]]), strict=True))
    arrival_s = np.concatenate(_compute_arrival_times(inputs, timeout_s))
    order = np.argsort(arrival_s, kind="stable")
    for chunk in iterate_chunks(len(order)):
        indices = order[chunk]
        stamps_s, samples = np.empty(len(indices)), np.empty((len(indices), 6))
        for sensor, stream in inputs.streams.items():
            is_sensor = sensors[indices] == sensor
            rows = indices[is_sensor] - starts[sensor]
            stamps_s[is_sensor], samples[is_sensor] = stream.time_s[rows], stream.samples[rows]
        columns = sensors[indices], stamps_s, arrival_s[indices], samples
        yield zip(*(column.tolist() for column in columns), strict=True)
