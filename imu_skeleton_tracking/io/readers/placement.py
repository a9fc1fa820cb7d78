"""Assign sensors to segments by their names or by the user's map."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.reader_result import NamedStream
from imu_skeleton_tracking.io.readers.segment_names import (
    is_untracked_body_part,
    normalize_name,
    parse_segment_kind,
    parse_segment_name,
    sort_sensor_names,
)
from imu_skeleton_tracking.model.kinds import SegmentKind, Side
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.timing.recording import Stream

_MIN_RAW_RATE_HZ = 40.0  # the lowest supported sample rate
_MIN_RAW_FRACTION = 0.9  # of the filtered topic's samples, with which that is no better


def assign_sensors(
    sensors: Sequence[NamedStream], mapping: Mapping[str, str] | None, side: Side | None
) -> tuple[dict[str, Stream], list[str]]:
    """Return the streams by segment name, and notes. `mapping` gives each segment's sensor name.

    `side` applies to names that have none. A sensor whose segment must be identified from the
    motion keeps its own name as its key.
    """
    if not sensors:
        raise InputError("no sensor has a sample")
    _check_unique_names(sensors)
    if mapping is None:
        candidates, notes = _select_topics(sensors)
        assigned = _assign_by_name(candidates, side)
    else:
        assigned, notes = _assign_by_map(sensors, mapping)
    assigned_names = {sensor.name for sensor in assigned.values()}
    if ignored := [sensor.name for sensor in sensors if sensor.name not in assigned_names]:
        hint = ". To assign a sensor, give --map FILE" * (len(assigned) < len(SEGMENTS))
        reason = "extra" + hint if mapping is None else "not in the map"
        notes.append(f"{', '.join(ignored)}: ignored as {reason}")
    return {name: assigned[name].stream for name in sort_sensor_names(assigned)}, notes


def _check_unique_names(sensors: Sequence[NamedStream]) -> None:
    for name, count in Counter(sensor.name for sensor in sensors).items():
        if count > 1:
            sources = " and ".join(s.stream.source for s in sensors if s.name == name)
            raise InputError(f"{name} occurs {count} times ({sources}). Give one trial's files")


def _select_topics(sensors: Sequence[NamedStream]) -> tuple[list[NamedStream], list[str]]:
    """Of `data_raw` and the filtered `data` (REP 145), keep the first if its rate is usable."""
    by_name, notes = {sensor.name: sensor for sensor in sensors}, []
    for filtered in sensors:
        if (raw := by_name.get(f"{filtered.name}_raw")) is None:
            continue
        streams = raw.stream, filtered.stream
        raw_count, filtered_count = (np.isfinite(s.samples).all(axis=1).sum() for s in streams)
        duration_s = max(np.ptp(s.time_s if s.arrival_s is None else s.arrival_s) for s in streams)
        if raw_count >= min(_MIN_RAW_RATE_HZ * duration_s, _MIN_RAW_FRACTION * filtered_count):
            by_name.pop(filtered.name, None)
        else:
            del by_name[raw.name]
            notes.append(
                f"{filtered.name} was read, since {raw.name} has only {raw_count} complete samples "
                f"in {duration_s:.3g} s"
            )
    return list(by_name.values()), notes


def _assign_by_name(sensors: Sequence[NamedStream], side: Side | None) -> dict[str, NamedStream]:
    groups: dict[str | None, list[NamedStream]] = {}
    for sensor in sensors:
        segments = (parse_segment_name(name, s) for s in (None, side) for name in sensor.names)
        groups.setdefault(next(filter(None, segments), None), []).append(sensor)
    # A segment that is in every name is part of the trial name, as in `left_ankle_brace_00B42D48`.
    if len(groups) == 1 and len(sensors) > 2:
        groups = {None: list(sensors)}
    unassigned = groups.pop(None, [])
    candidates = [sensor for sensor in unassigned if not is_untracked_body_part(sensor.name)]
    if not any(map(_is_leg_segment, groups)):
        _check_side_is_not_required(candidates)
    assigned = {
        str(name): _select_sensor(group, str(name))
        for name, group in groups.items()
        if name in SEGMENTS or len(group) == 1  # an ambiguous optional segment is ignored
    }
    if set(SEGMENTS) <= set(assigned):
        return assigned
    return assigned | {sensor.name: sensor for sensor in candidates} or {
        sensor.name: sensor for sensor in sensors
    }


def _is_leg_segment(name: str | None) -> bool:
    return parse_segment_kind(name or "") not in (None, SegmentKind.PELVIS, SegmentKind.TRUNK)


def _check_side_is_not_required(sensors: Sequence[NamedStream]) -> None:
    """Refuse the sensors of one leg whose names have no side: its motion does not show the side."""
    names = [name for s in sensors for name in list(filter(_is_leg_segment, s.names))[:1]]
    if names and len(set(map(parse_segment_kind, names))) == len(sensors) == len(names):
        raise InputError(
            f"{', '.join(names)}: the names give the segment but not the side. "
            "Give --side right or --side left"
        )


def _select_sensor(candidates: list[NamedStream], segment: str) -> NamedStream:
    """Return the only candidate, or the only one with the segment's default name or topic."""
    default_names = (segment, f"/imu_{segment}/data_raw")
    preferred = [sensor for sensor in candidates if sensor.name in default_names] or candidates
    if len(preferred) > 1:
        names = " and ".join(sensor.name for sensor in preferred)
        raise InputError(f"{names} are each named as {segment}: select one with --map FILE")
    return preferred[0]


def _assign_by_map(
    sensors: Sequence[NamedStream], mapping: Mapping[str, str]
) -> tuple[dict[str, NamedStream], list[str]]:
    assigned: dict[str, NamedStream] = {}
    missing_notes = {}
    for segment, name in mapping.items():
        matches = _find_sensors(sensors, name)
        if len(matches) > 1:
            names = " and ".join(sensor.name for sensor in matches)
            raise InputError(f"the map's {name} ({segment}) matches {names}: give the full name")
        if not matches:
            missing_notes[segment] = f"{segment}: the map's {name} is not in the recording"
        elif any(matches[0] is other for other in assigned.values()):
            raise InputError(f"the map assigns {matches[0].name} to two segments")
        else:
            assigned[segment] = matches[0]
    # While sensors are unassigned, a typing error is more likely than a sensor that was off.
    for segment, note in missing_notes.items():
        if not assigned or (segment in SEGMENTS and len(assigned) < len(sensors)):
            raise InputError(f"{note}, which has {', '.join(sensor.name for sensor in sensors)}")
    return assigned, list(missing_notes.values())


def _find_sensors(sensors: Sequence[NamedStream], name: str) -> list[NamedStream]:
    """Return the sensors named `name`, or else those whose name contains it as whole words."""

    def pad_words(text: str) -> str:
        return f" {normalize_name(text.casefold())} "

    query = pad_words(name)
    exact = [s for s in sensors if any(query == pad_words(alias) for alias in s.names)]
    return exact or [s for s in sensors if any(query in pad_words(alias) for alias in s.names)]
