"""A table's layout from the user's `--columns` file."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.clock_detection import create_row_clock, find_timestamp_clock
from imu_skeleton_tracking.io.readers.column_names import Quantity
from imu_skeleton_tracking.io.readers.table_layout import (
    SensorLayout,
    Signal,
    TableClock,
    TableLayout,
)
from imu_skeleton_tracking.io.readers.text_table import (
    TextSource,
    TextTable,
    find_data_table,
    find_table,
    normalize_key,
)

if TYPE_CHECKING:
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration


def find_declared_table(source: TextSource, declaration: "ColumnDeclaration") -> TextTable | None:
    """Return the table below the header with most declared names, or at the first row of values."""
    columns = declaration.get_columns()
    keys = {normalize_key(column) for column in columns if isinstance(column, str)}
    if not keys:
        return find_data_table(source, len(columns))
    return find_table(
        source, lambda cells: 2 * len(keys & {*map(normalize_key, cells)}) > len(keys)
    )


def describe_missing_table(declaration: "ColumnDeclaration") -> str:
    columns = declaration.get_columns()
    if names := [column for column in columns if isinstance(column, str)]:
        return f"no header has the columns that --columns names: {', '.join(names)}"
    return f"no row has the {len(columns)} values that --columns declares"


def find_sensor_column(table: TextTable, declaration: "ColumnDeclaration") -> int | None:
    column = declaration.sensor_column
    return None if column is None else _get_index(table, column)


def create_layout(
    table: TextTable, declaration: "ColumnDeclaration", rate_hz: float | None
) -> TableLayout:
    """Raises `InputError` if a declared column is missing, or is declared twice."""
    indices = [_get_index(table, column) for column in declaration.get_columns()]
    if duplicates := [index for index in indices if indices.count(index) > 1]:
        raise InputError(f"{table.source}: --columns declares column {duplicates[0] + 1} twice")
    clock = _create_clock(table, declaration, rate_hz)
    sensors = [
        SensorLayout(
            (name,) if name else table.source.get_names(),
            clock,
            _create_signals(declaration, [_get_index(table, column) for column in columns]),
        )
        for name, columns in declaration.get_sensors().items()
    ]
    return TableLayout(sensors, find_sensor_column(table, declaration))


def _get_index(table: TextTable, column: int | str) -> int:
    if isinstance(column, str):
        return table.get_column(column)
    if column > len(table.names):
        raise InputError(
            f"{table.source}: --columns declares column {column}, but there are {len(table.names)}"
        )
    return column - 1


def _create_signals(declaration: "ColumnDeclaration", indices: Sequence[int]) -> list[Signal]:
    quantities = (
        (Quantity.ACCELERATION, indices[:3], declaration.acceleration),
        (Quantity.ANGULAR_VELOCITY, indices[3:], declaration.angular_velocity),
    )
    return [
        Signal(quantity, columns, [scaling.get_scale(scaling.unit)] * 3, scaling.unit.name)
        for quantity, columns, scaling in quantities
    ]


def _create_clock(
    table: TextTable, declaration: "ColumnDeclaration", rate_hz: float | None
) -> TableClock:
    if (time := declaration.time) is None:
        return create_row_clock(table, rate_hz)
    column = _get_index(table, time.column)
    if clock := find_timestamp_clock(table, column):
        return clock
    if time.unit is None:
        raise InputError(f"{table.source}: the time is a number, so --columns needs time.unit")
    return TableClock(column, 1 / time.get_scale(time.unit), (time.wraps_at,))
