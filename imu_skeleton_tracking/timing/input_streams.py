"""A recording's streams, indexed as the inputs of a kinematic model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.recording import Recording, Stream


@dataclass(frozen=True)
class InputStreams:
    """A stream that is named after a segment has that segment's index; others get unused ones."""

    names: tuple[str, ...]  # (S,) the stream's name, or the segment's if it has no stream
    streams: dict[int, Stream]  # those with at least two samples
    row_time_s: Floats | None  # the timestamps of all streams, if they are the rows of a table

    @classmethod
    def from_recording(cls, recording: Recording, sensor_set: ModelParameters) -> Self:
        """A stream that is named after a segment outside `sensor_set` is left out."""
        model, segments = sensor_set.model, sensor_set.segments
        excluded = set(LOWER_BODY_WITH_TRUNK.segment_names) - set(segments)
        streams = {
            name: stream
            for name, stream in recording.streams.items()
            if len(stream.time_s) > 1 and name not in excluded
        }
        if not streams:
            raise InputError("the recording has fewer than two samples of any sensor")
        unknown_names = [name for name in streams if name not in model.segment_names]
        if unknown_names and len(streams) != len(segments):
            raise InputError(
                f"{', '.join(unknown_names)}: no segment is known by name, and automatic "
                f"assignment needs {len(segments)} sensors, not {len(streams)}. Assign them "
                "with --map FILE"
            )
        remaining = iter(unknown_names)
        names = tuple(
            next(remaining, name) if name in segments and name not in streams else name
            for name in model.segment_names
        )
        indexed = {index: streams[name] for index, name in enumerate(names) if name in streams}
        return cls.from_streams(names, indexed, recording)

    @classmethod
    def from_streams(
        cls, names: tuple[str, ...], indexed: dict[int, Stream], recording: Recording
    ) -> Self:
        """Take some of the recording's streams, at any indices."""
        if recording.row_time_s is not None:
            return cls(names, indexed, recording.row_time_s)
        first_s, *others_s = (stream.time_s for stream in indexed.values())
        is_table = all(np.array_equal(first_s, s) for s in others_s) and np.ptp(first_s) > 0
        return cls(names, indexed, first_s if is_table else None)
