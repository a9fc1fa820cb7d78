"""Join the accelerometer's and the gyroscope's files of each sensor into one stream."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.column_names import Quantity
from imu_skeleton_tracking.io.readers.reader_result import NamedStream
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.recording import Stream

_MAX_INTERVAL_PERIODS = 2.5  # one lost sample is interpolated; a longer gap stays a gap


def merge_quantities(sensors: Sequence[NamedStream]) -> list[NamedStream]:
    """Return complete sensors, with the gyroscope's timestamps."""
    merged = [sensor for sensor in sensors if sensor.quantity is None]
    for name in dict.fromkeys(sensor.name for sensor in sensors if sensor.quantity):
        accelerometers, gyroscopes = (
            [sensor for sensor in sensors if (sensor.name, sensor.quantity) == (name, quantity)]
            for quantity in (Quantity.ACCELERATION, Quantity.ANGULAR_VELOCITY)
        )
        if len(accelerometers) != 1 or len(gyroscopes) != 1:
            raise InputError(
                f"{name} has {len(accelerometers)} accelerometer and {len(gyroscopes)} gyroscope "
                "files, expected one of each, whose names differ only in that word"
            )
        accelerometer, gyroscope = accelerometers[0].stream, gyroscopes[0].stream
        acceleration = _interpolate_samples(accelerometer, gyroscope.time_s)
        stream = dataclasses.replace(
            gyroscope,
            samples=np.hstack([acceleration, gyroscope.samples]),
            units=(accelerometer.units[0], gyroscope.units[1]),
        )
        merged.append(NamedStream(gyroscopes[0].names, stream))
    return merged


def _interpolate_samples(stream: Stream, query_s: Floats) -> Floats:
    """Return (M, 3), with NaN outside the stream's time range and in its gaps."""
    time_s = stream.time_s
    if np.array_equal(time_s, query_s):
        return stream.samples
    intervals_s = np.diff(time_s)
    if not intervals_s.any() or intervals_s.min() < 0:
        raise InputError(
            f"{stream.source}: the accelerometer's time does not increase, so its samples cannot "
            "be matched with the gyroscope's"
        )
    samples = np.stack(
        [np.interp(query_s, time_s, axis, left=np.nan, right=np.nan) for axis in stream.samples.T],
        axis=1,
    )
    before = (np.searchsorted(time_s, query_s, "right") - 1).clip(0, len(intervals_s) - 1)
    max_interval_s = _MAX_INTERVAL_PERIODS * np.median(intervals_s[intervals_s > 0])
    samples[(intervals_s[before] > max_interval_s) & ~np.isin(query_s, time_s)] = np.nan
    return samples
