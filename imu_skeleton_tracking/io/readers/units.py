"""The vocabulary of units, and their scale factors to SI."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.cells import ENCODING_HINT, is_undecodable
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2


class Unit(NamedTuple):
    name: str
    scale: float  # to SI
    pattern: str  # its spellings, in lowercase and without punctuation


_SECOND = "s(ec(ond)?s?)?"
TIME_UNITS = (
    Unit("s", 1.0, _SECOND),
    Unit("ms", 1e-3, f"m(illi)?{_SECOND}"),
    Unit("us", 1e-6, f"(u|μ|micro){_SECOND}"),
    Unit("ns", 1e-9, f"n(ano)?{_SECOND}"),
)
ACCELERATION_UNITS = (
    Unit("m/s²", 1.0, f"m(p|per)?{_SECOND}(2|s)"),
    Unit("g", GRAVITY_M_S2, "gs?"),
    Unit("mg", GRAVITY_M_S2 / 1e3, "mg"),
)
ANGULAR_VELOCITY_UNITS = (
    Unit("rad/s", 1.0, f"rad(ians?)?(p|per)?{_SECOND}1?"),
    Unit("deg/s", math.pi / 180, f"(deg(rees?)?|d|o)(p|per)?{_SECOND}1?"),
    Unit("mdeg/s", math.pi / 180e3, f"md(eg)?p?{_SECOND}"),
)
ANGLE_UNITS = (Unit("rad", 1.0, "rad(ians?)?"), Unit("deg", math.pi / 180, "deg(rees?)?"))


def find_unit(text: str, units: Sequence[Unit]) -> Unit | None:
    key = re.sub(r"[\W_]+", "", text.casefold().replace("°", "deg").replace("²", "2"))
    matches = (unit for unit in units if re.fullmatch(unit.pattern, key))
    return None if is_undecodable(text) else next(matches, None)


def format_units(units: Sequence[Unit]) -> str:
    return f"{', '.join(unit.name for unit in units[:-1])} or {units[-1].name}"


def get_column_unit(table: TextTable, column: int, units: Sequence[Unit], default: str) -> Unit:
    """Return the column's unit. `default` applies if the header gives none."""
    text = table.units[column] or default
    if unit := find_unit(text, units):
        return unit
    remedy = f"expected {format_units(units)}. Or declare its scale with --columns FILE"
    raise InputError(
        f"{table.source}: the unit of {table.names[column]} is {text!r}, "
        + (f"since {ENCODING_HINT}" if is_undecodable(text) else remedy)
    )


def get_time_scale(table: TextTable, column: int) -> float:
    """Return the factor to seconds."""
    return get_column_unit(table, column, TIME_UNITS, "s").scale
