"""Derive a table's layout from its header, by the vocabulary of column names and units."""

import dataclasses

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers import ximu3, xsens
from imu_skeleton_tracking.io.readers.clock_detection import detect_clocks
from imu_skeleton_tracking.io.readers.column_names import (
    Quantity,
    is_sensor_column,
    parse_file_quantity,
    parse_signal_name,
)
from imu_skeleton_tracking.io.readers.grouped_header import flatten_header, is_apdm_header
from imu_skeleton_tracking.io.readers.segment_names import sort_sensor_names
from imu_skeleton_tracking.io.readers.signal_detection import (
    SI_UNITS,
    SensorColumns,
    create_signals,
    describe_missing_quantities,
    find_missing_channels,
    group_signal_columns,
)
from imu_skeleton_tracking.io.readers.table_layout import SensorLayout, TableLayout
from imu_skeleton_tracking.io.readers.text_table import (
    TextSource,
    TextTable,
    find_table,
    normalize_key,
    split_unit,
)
from imu_skeleton_tracking.model.lower_body import SEGMENTS

_BARE_AXIS_KEYS = {axis + suffix: axis for axis in "xyz" for suffix in ("", "axis")}


def find_imu_table(source: TextSource) -> TextTable | None:
    """Return the table below the first header in the vocabulary, with one name per column."""
    quantity, _ = parse_file_quantity(source.sheet_name or source.path.stem)

    def expand_axis(name: str) -> str:
        """In a file per quantity, the columns may be named by their axes alone."""
        axis = _BARE_AXIS_KEYS.get(normalize_key(name))
        return f"{quantity.value}_{axis}" if quantity and axis else name

    def is_header(cells: list[str]) -> bool:
        names = [split_unit(cell)[0] for cell in cells if any(map(str.isalpha, cell))]
        keys = list(map(normalize_key, names))
        signal_count = sum(bool(parse_signal_name(expand_axis(name))) for name in names)
        return signal_count > 1 or xsens.is_header(keys) or is_apdm_header(keys)

    if (table := find_table(source, is_header)) is None:
        return None
    table = flatten_header(table)
    if group_signal_columns(table):
        return table
    return dataclasses.replace(table, names=list(map(expand_axis, table.names)))


def detect_layout(table: TextTable, rate_hz: float | None) -> TableLayout:
    """Raises `InputError` if a column is missing, or if a unit is unknown."""
    sensors, notes = select_sensors(table)
    is_ximu3 = ximu3.is_header(table.keys)
    default_units = ximu3.UNITS if is_ximu3 else SI_UNITS
    signals = [create_signals(table, columns, default_units) for columns in sensors.values()]
    clocks = detect_clocks(table, list(sensors), rate_hz, ximu3.TIME_UNIT if is_ximu3 else "")
    layouts = [
        SensorLayout(_get_names(table, name, sensors[name]), clock, sensor_signals)
        for name, clock, sensor_signals in zip(sensors, clocks, signals, strict=True)
    ]
    return TableLayout(layouts, find_sensor_column(table) if [*sensors] == [""] else None, notes)


def select_sensors(table: TextTable) -> tuple[dict[str, SensorColumns], list[str]]:
    """Return the sensors to read in the model's order, and notes on the ignored ones."""
    sensors = group_signal_columns(table)
    sensors = {name: sensors[name] for name in sort_sensor_names(sensors)}
    if get_file_quantity(table, sensors):
        return sensors, []
    complete = {name for name, columns in sensors.items() if not find_missing_channels(columns)}
    selected, notes = {}, []
    for name, columns in sensors.items():
        cause = describe_missing_quantities(table, columns)
        if cause and not complete:
            raise InputError(f"{table.source}: {name or 'the file'} has {cause}")
        if name not in complete and (cause or complete >= {*SEGMENTS}):
            missing = f"{name}_{find_missing_channels(columns)[0]}".lstrip("_")
            notes.append(f"{name or table.source}: ignored, since it has no column {missing}")
        else:
            selected[name] = columns
    if not selected:
        raise InputError(f"{table.source}: there are no columns like {SEGMENTS[0]}_acc_x")
    return selected, notes


def get_file_quantity(table: TextTable, sensors: dict[str, SensorColumns]) -> Quantity | None:
    """Return the quantity that both the file's name and all its signals have, if any."""
    quantity, _ = parse_file_quantity(table.source.sheet_name or table.source.path.stem)
    is_only = sensors and all([*columns] == [quantity] for columns in sensors.values())
    return quantity if is_only else None


def find_sensor_column(table: TextTable) -> int | None:
    """Of several candidates, such as a device type and its id, return the most varied."""
    candidates = [index for index, name in enumerate(table.names) if is_sensor_column(name)]
    return max(candidates, key=lambda index: len({*table.get_preview_cells(index)}), default=None)


def _get_names(table: TextTable, name: str, columns: SensorColumns) -> tuple[str, ...]:
    """Without a prefix in its columns, a sensor has the name of its file, sheet or directory."""
    if name:
        first_axes = next(iter(columns.values()))
        return name, first_axes["x"].name.sensor  # its letter case may separate words
    directory_name = table.source.path.absolute().parent.name
    if ximu3.is_device_file(table.source.path):
        return (directory_name,)
    names = table.source.get_names()
    if len(columns) == 1:
        return tuple(parse_file_quantity(text)[1] or directory_name for text in names)
    return names
