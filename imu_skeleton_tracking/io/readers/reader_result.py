"""The sensors that a reader returns for one file, before they are assigned to segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from imu_skeleton_tracking.io.readers.column_names import Quantity
from imu_skeleton_tracking.timing.recording import EncoderStream, Stream


@dataclass(frozen=True)
class NamedStream:
    names: tuple[str, ...]  # the sensor's name, then its aliases, such as the file name
    stream: Stream
    # The wraparound period, or infinity, of a clock whose origin is arbitrary. None for others.
    clock_period_s: float | None = None
    quantity: Quantity | None = None  # set if the samples are (N, 3), from a file per quantity
    # On the host's clock, for a device that may not be synchronized with the others.
    start_time: datetime | None = None

    @property
    def name(self) -> str:
        return self.names[0]


@dataclass(frozen=True)
class ReaderResult:
    sensors: Sequence[NamedStream]
    notes: Sequence[str]
    encoders: Mapping[str, EncoderStream] = field(default_factory=dict)  # on the sensors' clock


@dataclass(frozen=True)
class InputSummary:
    """What a file's header shows about the recording that the file belongs to."""

    # For a file with one quantity, or with one sensor that its columns do not name: the trial's
    # name, possibly "".
    trial_name: str | None = None
    sensor_names: tuple[str, ...] = ()  # the sensors that the columns name
