"""Fault injection. A fault maps streams by name, and a random generator, to new streams."""

from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.numerics.so3_batch import normalize, to_matrix
from imu_skeleton_tracking.timing.recording import Recording, Stream

ALL_SEGMENTS = SEGMENTS
ACCELERATION, ANGULAR_VELOCITY, ALL_AXES = slice(0, 3), slice(3, 6), slice(0, 6)


def create_table(time_s, samples):
    streams = {name: Stream(time_s, samples[:, i]) for i, name in enumerate(SEGMENTS)}
    return Recording(streams, time_s)


def apply_faults(recording, *faults, seed=0):
    """Return the faulty recording, which is a table unless its timestamps now differ."""
    streams, rng = dict(recording.streams), np.random.default_rng(seed)
    for fault in faults:
        streams = fault(streams, rng)
    first = next(iter(streams.values()))
    is_table = all(
        s.arrival_s is None and np.array_equal(s.time_s, first.time_s) for s in streams.values()
    )
    return Recording(streams, first.time_s if is_table else None)


def define_stream_fault(transform):
    """Turn `transform(stream, rng, ...)` into a factory of faults for the named sensors."""

    def create_fault(names, *arguments, **options):
        selected = names.split() if isinstance(names, str) else names
        return lambda streams, rng: {
            name: transform(stream, rng, *arguments, **options) if name in selected else stream
            for name, stream in streams.items()
        }

    return create_fault


def _select_interval(stream, start_s, duration_s):
    """Negative times count from the end, where every recording has walking."""
    start_s += stream.time_s[-1] if start_s < 0 else stream.time_s[0]
    return (stream.time_s >= start_s) & (stream.time_s < start_s + duration_s)


def _select_rows(stream, rows):
    arrival_s = None if stream.arrival_s is None else stream.arrival_s[rows]
    return Stream(stream.time_s[rows], stream.samples[rows], arrival_s)


def _interpolate_samples(stream, time_s):
    return np.column_stack([np.interp(time_s, stream.time_s, axis) for axis in stream.samples.T])


def _get_arrival_s(stream):
    return stream.time_s if stream.arrival_s is None else stream.arrival_s


# Time


@define_stream_fault
def add_arrival_times(stream, rng, latency_s=0.002):
    """Add arrival times, as in a bag. Apply it before any fault of the timestamps."""
    return replace(
        stream,
        arrival_s=_get_arrival_s(stream) + latency_s + rng.uniform(0, 0.001, len(stream.time_s)),
    )


@define_stream_fault
def resample_stream(stream, rng, rate_hz, phase=0.0):
    time_s = np.arange(stream.time_s[0] + phase / rate_hz, stream.time_s[-1], 1 / rate_hz)
    return Stream(time_s, _interpolate_samples(stream, time_s))


@define_stream_fault
def offset_clock(stream, rng, drift=1e-4):
    time_s = rng.uniform(10, 5000) + stream.time_s * (1 + rng.choice([-drift, drift]))
    return replace(stream, time_s=time_s)


@define_stream_fault
def add_jitter(stream, rng, size_s):
    return replace(stream, time_s=stream.time_s + rng.uniform(-size_s, size_s, len(stream.time_s)))


@define_stream_fault
def stamp_in_bursts(stream, rng, interval_s):
    """Stamp each sample at the arrival of its burst."""
    phase_s = rng.uniform(0, interval_s)
    time_s = np.ceil((stream.time_s - phase_s) / interval_s) * interval_s + phase_s
    time_s = time_s + (stream.time_s - time_s + interval_s) / 100
    return Stream(time_s, stream.samples, time_s + 0.002)


@define_stream_fault
def delay_signal(stream, rng, size_s, start_s=0.0):
    """The signal is reflected at the ends."""
    lag_s = size_s * _select_interval(stream, start_s, np.inf)
    first_s, last_s = stream.time_s[[0, -1]]
    time_s = last_s - abs(last_s - first_s - abs(stream.time_s - lag_s - first_s))
    return replace(stream, samples=_interpolate_samples(stream, time_s))


@define_stream_fault
def zero_stamps(stream, rng, fraction=1.0):
    is_zero = rng.random(len(stream.time_s)) < fraction
    return replace(stream, time_s=np.where(is_zero, 0.0, stream.time_s))


def _sample_rows(stream, fraction):
    """Return the same rows for every sensor, of which no two are adjacent."""
    rows = np.arange(2, len(stream.time_s) - 2, 3)
    return rows[np.random.default_rng(1).random(len(rows)) < 3 * fraction]


@define_stream_fault
def repeat_stamps(stream, rng, fraction):
    time_s, rows = stream.time_s.copy(), _sample_rows(stream, fraction)
    time_s[rows] = time_s[rows - 1]
    return replace(stream, time_s=time_s)


@define_stream_fault
def reorder_samples(stream, rng, fraction):
    order, rows = np.arange(len(stream.time_s)), _sample_rows(stream, fraction)
    order[rows], order[rows + 1] = rows + 1, rows
    return replace(_select_rows(stream, order), arrival_s=stream.arrival_s)


@define_stream_fault
def step_clock(stream, rng, size_s, start_s=-3.0):
    return replace(
        stream, time_s=stream.time_s + size_s * _select_interval(stream, start_s, np.inf)
    )


@define_stream_fault
def loop_stream(stream, rng):
    looped = _select_rows(stream, np.tile(np.arange(len(stream.time_s)), 2))
    if stream.arrival_s is None:
        return looped
    loop_duration_s = np.ptp(stream.time_s) + 0.01
    return replace(
        looped, arrival_s=np.append(stream.arrival_s, stream.arrival_s + loop_duration_s)
    )


# Loss


@define_stream_fault
def drop_random_samples(stream, rng, fraction):
    return _select_rows(stream, rng.random(len(stream.time_s)) >= fraction)


@define_stream_fault
def overwrite_samples(
    stream, rng, value, axes=ALL_AXES, start_s=0.0, duration_s=np.inf, fraction=1.0
):
    samples = stream.samples.copy()
    rows = _select_interval(stream, start_s, duration_s) & (rng.random(len(samples)) < fraction)
    samples[rows, axes] = value
    return replace(stream, samples=samples)


@define_stream_fault
def drop_interval(stream, rng, start_s=0.0, duration_s=np.inf):
    return _select_rows(stream, ~_select_interval(stream, start_s, duration_s))


@define_stream_fault
def hold_sample(stream, rng, start_s, duration_s):
    samples, rows = stream.samples.copy(), _select_interval(stream, start_s, duration_s)
    samples[rows] = samples[np.argmax(rows)]
    return replace(stream, samples=samples)


# Signals


@define_stream_fault
def scale_axes(stream, rng, factors, start_s=0.0):
    return replace(
        stream,
        samples=stream.samples
        * np.where(_select_interval(stream, start_s, np.inf)[:, None], factors, 1),
    )


def convert_to_g(names, **options):
    return scale_axes(names, np.repeat([1 / 9.80665, 1], 3), **options)


def convert_to_deg_s(names, **options):
    return scale_axes(names, np.repeat([1, 180 / np.pi], 3), **options)


@define_stream_fault
def clip_samples(stream, rng, axes, limit):
    samples = stream.samples.copy()
    samples[:, axes] = samples[:, axes].clip(-limit, limit)
    return replace(stream, samples=samples)


@define_stream_fault
def remove_gravity(stream, rng):
    """Subtract a complementary filter's gravity estimate, as a driver would."""
    samples, up = stream.samples.copy(), stream.samples[0, :3]
    for sample, dt_s in zip(samples, np.gradient(stream.time_s), strict=True):
        up = up + dt_s * (np.cross(up, sample[3:]) + 0.3 * (sample[:3] - up))
        up = 9.81 * normalize(up)
        sample[:3] -= up
    return replace(stream, samples=samples)


@define_stream_fault
def replace_with_rest(stream, rng):
    noise = rng.normal(0, np.repeat([0.02, 0.003], 3), stream.samples.shape)
    return replace(stream, samples=noise + (0, 0, 9.81, 0, 0, 0))


def duplicate_stream(name, target_name):
    return lambda streams, rng: streams | {target_name: streams[name]}


# Placement


@define_stream_fault
def randomize_mounting(stream, rng):
    R = to_matrix(normalize(rng.normal(size=4)))
    return replace(stream, samples=(stream.samples.reshape(-1, 2, 3) @ R).reshape(-1, 6))


def swap_streams(first, second):
    pairs = dict(zip(f"{first} {second}".split(), f"{second} {first}".split(), strict=True))
    return lambda streams, rng: {name: streams[pairs.get(name, name)] for name in streams}


def shuffle_streams(names=SEGMENTS):
    return lambda streams, rng: {
        name: streams[SEGMENTS[i]]
        for name, i in zip(names, rng.permutation(len(SEGMENTS)), strict=True)
    }
