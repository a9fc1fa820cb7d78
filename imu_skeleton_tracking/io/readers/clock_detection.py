"""Find a table's time column, and its unit."""

import math
from collections.abc import Sequence

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.cells import TIMESTAMP_PATTERN
from imu_skeleton_tracking.io.readers.column_names import TimeName, parse_time_name
from imu_skeleton_tracking.io.readers.table_layout import TableClock
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.io.readers.units import TIME_UNITS, find_unit, get_column_unit

_DAY_S = 86_400
_UNIX_TIME_RANGE_S = (1e9, 4e9)  # the years 2001 to 2096


def detect_clocks(
    table: TextTable, sensors: Sequence[str], rate_hz: float | None, default_unit: str
) -> list[TableClock]:
    """Return each sensor's clock: the table's time column, else its own, else the row index."""
    parsed = enumerate(map(parse_time_name, table.names))
    names = {index: name for index, name in parsed if name}
    return [_detect_clock(table, names, sensor, rate_hz, default_unit) for sensor in sensors]


def find_timestamp_clock(table: TextTable, column: int) -> TableClock | None:
    """Return the clock of a column that holds ISO 8601 timestamps, or None for numbers."""
    cells = table.get_preview_cells(column)
    match = TIMESTAMP_PATTERN.fullmatch(cells[0]) if cells else None
    return TableClock(column, 1.0, (math.inf if match["date"] else _DAY_S,)) if match else None


def create_row_clock(table: TextTable, rate_hz: float | None) -> TableClock:
    if rate_hz is None:
        raise InputError(f"{table.source}: the column time is missing. Add it, or give --rate HZ")
    return TableClock(None, rate_hz)


def _detect_clock(
    table: TextTable,
    names: dict[int, TimeName],
    sensor: str,
    rate_hz: float | None,
    default_unit: str,
) -> TableClock:
    # MbientLab has `time (-07:00)` beside `epoch (ms)`, so a column with an unknown unit is last.
    priorities = {
        index: (bool(name.sensor), not find_unit(table.units[index] or "s", TIME_UNITS), name.rank)
        for index, name in names.items()
        if name.sensor in ("", sensor)
    }
    if not priorities:
        return create_row_clock(table, rate_hz)
    column = min(priorities, key=priorities.__getitem__)
    table.find_column(table.names[column])  # refuses a duplicate
    name = names[column]
    if clock := find_timestamp_clock(table, column):
        return clock
    unit_name = table.units[column] or name.unit or default_unit or _detect_unix_unit(table, column)
    if rate_hz and name.rank > 0 and not unit_name:
        return create_row_clock(table, rate_hz)
    unit = get_column_unit(table, column, TIME_UNITS, unit_name or "s")
    return TableClock(column, round(1 / unit.scale), (math.inf,) if name.rank > 0 else ())


def _detect_unix_unit(table: TextTable, column: int) -> str:
    """Return the unit in which the first value is a current Unix time, or ""."""
    try:
        value = float(table.get_preview_cells(column)[0])
    except (IndexError, ValueError):
        return ""
    start_s, end_s = _UNIX_TIME_RANGE_S
    return next((unit.name for unit in TIME_UNITS if start_s < value * unit.scale < end_s), "")
