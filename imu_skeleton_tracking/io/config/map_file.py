"""The user's map of sensors to segments: YAML, or OpenSense's mapping XML."""

from collections.abc import Collection, Mapping
from pathlib import Path
from xml.etree import ElementTree

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.yaml_file import load_yaml, read_settings_file
from imu_skeleton_tracking.io.readers.segment_names import (
    SEGMENT_NAMES,
    is_untracked_body_part,
    parse_segment_name,
)

type NamePairs = list[tuple[str, str]]


def load_map(source: str | Path | Mapping[str, str]) -> dict[str, str]:
    """Return each segment's sensor name, from a file or from a mapping in either direction."""
    if isinstance(source, Mapping):
        return _resolve_segments(_orient_pairs(source), "the map")
    if Path(source).suffix.lower() == ".xml":
        return _resolve_segments(_read_opensense_pairs(source), source)
    return _resolve_segments(_orient_pairs(_read_yaml_map(source)), source)


def _read_yaml_map(path: str | Path) -> dict[str, str]:
    from imu_skeleton_tracking.io.config.map_schema import validate_map

    document = load_yaml(path, "map", as_strings=True)
    try:
        return validate_map(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _read_opensense_pairs(path: str | Path) -> NamePairs:
    try:
        root = ElementTree.fromstring(read_settings_file(path, "map").lstrip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path}: damaged map: {error}") from error
    return [
        (sensor.findtext("name_in_model", "").strip(), sensor.get("name", ""))
        for sensor in root.iter("ExperimentalSensor")
    ]


def _orient_pairs(mapping: Mapping[str, str]) -> NamePairs:
    """Return (segment, sensor) pairs. The keys are the segments unless more values name one."""

    def count_segment_names(names: Collection[str]) -> tuple[int, int]:
        exact_count = sum(name in SEGMENT_NAMES for name in names)
        return exact_count, sum(bool(parse_segment_name(name)) for name in names)

    keys, values = list(map(str, mapping)), list(map(str, mapping.values()))
    if count_segment_names(values) > count_segment_names(keys):
        keys, values = values, keys
    return list(zip(keys, values, strict=True))


def _resolve_segments(pairs: NamePairs, label: str | Path) -> dict[str, str]:
    mapping: dict[str, str] = {}
    choices = ", ".join(SEGMENT_NAMES)
    for name, sensor in pairs:
        segment = parse_segment_name(name)
        if segment in mapping:
            raise InputError(f"{label}: {segment} has two sensors, {mapping[segment]}, {sensor}")
        if segment:
            mapping[segment] = sensor
        elif not is_untracked_body_part(name):
            raise InputError(f"{label}: {name!r} is not a segment, expected one of {choices}")
    if not mapping:
        raise InputError(f"{label}: no sensor is assigned to any of {choices}")
    return mapping
