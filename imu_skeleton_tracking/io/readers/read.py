"""Read a recording in any supported format."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.columns_file import ColumnsSource, load_columns
from imu_skeleton_tracking.io.config.map_file import load_map
from imu_skeleton_tracking.io.readers.format_detection import read_input
from imu_skeleton_tracking.io.readers.placement import assign_sensors
from imu_skeleton_tracking.io.readers.quantity_merge import merge_quantities
from imu_skeleton_tracking.io.readers.reader_result import NamedStream, ReaderResult
from imu_skeleton_tracking.io.readers.sources import RecordingSource, find_sources
from imu_skeleton_tracking.io.readers.timebase import (
    align_device_clocks,
    contradicts_rate,
    get_common_row_times,
)
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.timing.recording import EncoderStream, Recording

_MAX_LISTED_SOURCES = 5
_SIDES = {"right": Side.RIGHT, "left": Side.LEFT}


def read_recording(
    path: str | Path | Sequence[str | Path] | RecordingSource,
    rate_hz: float | None = None,
    mapping: str | Path | Mapping[str, str] | None = None,
    *,
    side: str | None = None,
    columns: ColumnsSource | None = None,
    encoder_topic: str = "",
) -> Recording:
    """Read a table, a bag, or one file per sensor (a directory, a wildcard or a list).

    `rate_hz` is for files that have neither timestamps nor a rate in their header. `mapping` is a
    map file, or a sensor name for each segment. `side` is "right" or "left", for sensors whose
    names have no side. `columns` is a file or mapping that declares a table's columns.
    `encoder_topic` is a bag's `sensor_msgs/JointState` topic.

    Raises `InputError` for unreadable input.
    """
    if rate_hz is not None and not 0 < rate_hz < math.inf:
        raise InputError(f"the sample rate is {rate_hz:g}, expected a rate in Hz above 0")
    if side is not None and side not in _SIDES:
        raise InputError(f"side is {side!r}, expected {' or '.join(_SIDES)}")
    declaration = None if columns is None else load_columns(columns)
    if not isinstance(source := path, RecordingSource):
        paths = [source] if isinstance(source, str | Path) else source
        source = _get_single_source(find_sources(paths, declaration))
    if source.error:
        raise InputError(source.error)
    sensor_names = None if mapping is None else load_map(mapping)
    results = [
        result
        for file in source.paths
        for result in read_input(file, rate_hz, declaration, encoder_topic)
    ]
    sensors, clock_notes = align_device_clocks([s for result in results for s in result.sensors])
    encoders = _align_encoders(results, sensors)
    try:
        sensors = merge_quantities(sensors)
        streams, assignment_notes = assign_sensors(sensors, sensor_names, _SIDES.get(side or ""))
    except InputError as error:
        raise InputError(f"{source.label}: {error}") from error
    reader_notes = [note for result in results for note in result.notes]
    notes = [*source.notes, *reader_notes, *clock_notes, *assignment_notes]
    if rate_hz and contradicts_rate(next(iter(streams.values())).time_s, rate_hz):
        notes.append(f"--rate {rate_hz:g} was not used, since the recording has timestamps")
    return Recording(streams, get_common_row_times(streams.values()), tuple(notes), encoders)


def _align_encoders(
    results: Sequence[ReaderResult], aligned_sensors: Sequence[NamedStream]
) -> dict[str, EncoderStream]:
    """Shift each file's encoders as `align_device_clocks` has shifted its first sensor."""
    encoders, index = {}, 0
    for result in results:
        for name, stream in result.encoders.items():
            original_s = result.sensors[0].stream.time_s
            aligned_s = aligned_sensors[index].stream.time_s
            is_same = np.array_equal(stream.time_s, original_s)
            time_s = aligned_s if is_same else stream.time_s + (aligned_s[0] - original_s[0])
            encoders[name] = dataclasses.replace(stream, time_s=time_s)
        index += len(result.sensors)
    return encoders


def _get_single_source(sources: Sequence[RecordingSource]) -> RecordingSource:
    if len(sources) != 1:
        labels = ", ".join(source.label for source in sources[:_MAX_LISTED_SOURCES])
        labels += ", ..." * (len(sources) > _MAX_LISTED_SOURCES)
        raise InputError(f"expected one recording but found {len(sources)}. Give one of: {labels}")
    return sources[0]
