"""Sensor data as recorded, before synchronisation and validation."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from imu_skeleton_tracking.numerics.array_types import Floats


@dataclass(frozen=True)
class Stream:
    """One sensor's samples in recording order. NaN marks a lost sample."""

    time_s: Floats  # (N,) the sensor's timestamps
    samples: Floats  # (N, 6) acceleration in m/s², then angular velocity in rad/s
    arrival_s: Floats | None = None  # (N,) on a clock common to all streams, if recorded
    source: str = ""  # the file, topic or device id, for messages
    units: tuple[str, str] = ("m/s²", "rad/s")  # in the file, before the reader's conversion


@dataclass(frozen=True)
class EncoderStream:
    """One joint's positions in recording order, at any rate. NaN marks a missing one."""

    time_s: Floats  # (N,) the timestamps; on the IMUs' clock unless there are arrival times
    position_rad: Floats  # (N,)
    arrival_s: Floats | None = None  # (N,) as in `Stream`


@dataclass(frozen=True)
class Recording:
    """Streams by name. A name that is not a segment name means that the placement is unknown."""

    streams: Mapping[str, Stream]
    # Set if the input is a table of frames. Each stream then has one sample per row, and a
    # result has one row per input row.
    row_time_s: Floats | None = None
    notes: tuple[str, ...] = ()  # what the reader skipped or converted
    # By a joint's name in `encoder_joints`, or as `<angle>_encoder`.
    encoders: Mapping[str, EncoderStream] = field(default_factory=dict)
