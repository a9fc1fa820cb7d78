"""What real drivers and links do to a stream, as faults for `apply_faults`."""

from dataclasses import replace

import numpy as np
from validation.sensor_faults import define_stream_fault

from imu_skeleton_tracking.timing.recording import Stream

EPOCH_S = 1_800_000_000


def encode_bno08x_stamps(time_s):
    """Return `sec + nanosec * 1e-9`, where `nanosec` is the epoch nanoseconds as a uint32."""
    epoch_ns = EPOCH_S * 10**9 + np.rint(np.asarray(time_s) * 1e9).astype(np.int64)
    return epoch_ns // 10**9 + epoch_ns % 2**32 * 1e-9


@define_stream_fault
def stamp_as_bno08x(stream, rng):
    """The driver stamps a sample when it polls the sensor, shortly before it publishes."""
    time_s = stream.time_s + rng.uniform(0, 0.002, len(stream.time_s))
    return Stream(encode_bno08x_stamps(time_s), stream.samples, EPOCH_S + time_s + 0.001)


@define_stream_fault
def randomize_nanoseconds(stream, rng):
    stamps_s = EPOCH_S + np.floor(stream.time_s) + rng.uniform(0, 4.29, len(stream.time_s))
    return Stream(stamps_s, stream.samples, EPOCH_S + stream.time_s + 0.001)


@define_stream_fault
def deliver_in_bursts(stream, rng, interval_s):
    """Keep the device's timestamps, and deliver once per interval, with a random phase."""
    phase_s = rng.uniform(0, interval_s)
    arrival_s = np.ceil((stream.time_s - phase_s) / interval_s) * interval_s + phase_s
    return replace(stream, arrival_s=arrival_s + 0.002)


@define_stream_fault
def repeat_samples(stream, rng, count):
    return replace(stream, samples=stream.samples[np.arange(len(stream.time_s)) // count * count])


def add_publisher(name, source_name, stamp_offset_s=0.0, latency_s=0.0002, start_s=0.0):
    """Publish the stream `source_name` on the input `name` too. Both need arrival times."""

    def inject(streams, rng):
        first, second = streams[name], streams[source_name]
        rows = second.time_s >= start_s
        arrival_s = np.append(first.arrival_s, second.arrival_s[rows] + stamp_offset_s + latency_s)
        order = np.argsort(arrival_s, kind="stable")
        time_s = np.append(first.time_s, second.time_s[rows] + stamp_offset_s)
        samples = np.concatenate([first.samples, second.samples[rows]])
        return streams | {name: Stream(time_s[order], samples[order], arrival_s[order])}

    return inject
