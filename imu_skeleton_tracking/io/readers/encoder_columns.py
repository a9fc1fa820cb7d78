"""The `<angle>_encoder` columns of a table."""

import re
from typing import NamedTuple

from imu_skeleton_tracking.encoders.parameters import ENCODER_SUFFIX
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.text_table import TextTable, normalize_key
from imu_skeleton_tracking.io.readers.units import ANGLE_UNITS, find_unit
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK

_ANGLES_BY_KEY = {normalize_key(name): name for name in LOWER_BODY_WITH_TRUNK.angle_names}
_KEY_PATTERN = re.compile(r"(?P<angle>.*)encoder(?P<unit>.*)")


class EncoderColumn(NamedTuple):
    column: int
    scale: float  # to rad


def find_encoder_columns(table: TextTable) -> tuple[dict[str, EncoderColumn], list[str]]:
    """Return the columns by their standard names, and notes on the other encoder columns."""
    columns, notes = {}, []
    for index, (name, key) in enumerate(zip(table.names, table.keys, strict=True)):
        if not (match := _KEY_PATTERN.fullmatch(key)):
            continue
        angle, suffix = _ANGLES_BY_KEY.get(match["angle"]), match["unit"]
        if angle is None or (suffix and not find_unit(suffix, ANGLE_UNITS)):
            notes.append(f"{name}: ignored, expected a name like knee_angle_r{ENCODER_SUFFIX}")
            continue
        text = suffix or table.units[index] or "rad"
        if (unit := find_unit(text, ANGLE_UNITS)) is None:
            raise InputError(f"{table.source}: the unit of {name} is {text!r}, expected rad or deg")
        if angle + ENCODER_SUFFIX in columns:
            raise InputError(f"{table.source}: there are two columns for the encoder of {angle}")
        columns[angle + ENCODER_SUFFIX] = EncoderColumn(index, unit.scale)
    return columns, notes
