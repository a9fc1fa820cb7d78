"""Find each sensor's signals among a table's column names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.column_names import (
    UNITS_BY_QUANTITY,
    Quantity,
    SignalName,
    parse_signal_name,
)
from imu_skeleton_tracking.io.readers.table_layout import Signal
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.io.readers.units import get_column_unit

SI_UNITS = {Quantity.ACCELERATION: "m/s2", Quantity.ANGULAR_VELOCITY: "rad/s"}
_INCREMENTS = {
    Quantity.ACCELERATION: Quantity.VELOCITY_INCREMENT,
    Quantity.ANGULAR_VELOCITY: Quantity.ORIENTATION_INCREMENT,
}


class SignalColumn(NamedTuple):
    column: int
    name: SignalName


# One sensor's columns by quantity and axis. A quantity may lack axes.
type SensorColumns = dict[Quantity, dict[str, SignalColumn]]


def group_signal_columns(table: TextTable) -> dict[str, SensorColumns]:
    """Return the columns by sensor name in lowercase, which is "" for columns without a prefix."""
    sensors: dict[str, SensorColumns] = {}
    for column in sorted(_parse_columns(table.names), key=lambda column: column.name.rank):
        name = column.name
        axes = sensors.setdefault(name.sensor.casefold(), {}).setdefault(name.quantity, {})
        if any(other.name.rank < name.rank for other in axes.values()):
            continue
        if axes.setdefault(name.axis, column) != column:
            duplicate = table.names[column.column]
            raise InputError(f"{table.source}: there are two columns named {duplicate}")
    selected = {name: _select_quantities(columns) for name, columns in sensors.items()}
    return {name: columns for name, columns in selected.items() if columns}


def find_missing_channels(columns: SensorColumns) -> list[str]:
    """Return the names, such as `gyr_z`, that a complete sensor would also have."""
    return [
        f"{quantity.value}_{axis}"
        for quantity, increment in _INCREMENTS.items()
        for axis in quantity.axes
        if increment not in columns and axis not in columns.get(quantity, ())
    ]


def describe_missing_quantities(table: TextTable, columns: SensorColumns) -> str:
    """Return the quantities of which a sensor has no column at all, in words, or ""."""
    has_free_acceleration = any("freeacc" in key for key in table.keys)
    descriptions = {
        Quantity.ACCELERATION: "free acceleration only (gravity removed)"
        if has_free_acceleration
        else "no acceleration",
        Quantity.ANGULAR_VELOCITY: "no gyroscope data",
    }
    return " and ".join(
        text
        for quantity, text in descriptions.items()
        if quantity not in columns and _INCREMENTS[quantity] not in columns
    )


def create_signals(
    table: TextTable, columns: SensorColumns, default_units: Mapping[Quantity, str]
) -> list[Signal]:
    """Raises `InputError` for an unknown unit, or if a quantity lacks an axis."""
    signals = []
    for quantity, axes in columns.items():
        if missing := [f"{quantity.value}_{axis}" for axis in quantity.axes if axis not in axes]:
            sensor = next(iter(axes.values())).name.sensor
            names = ", ".join(f"{sensor}_{channel}".lstrip("_") for channel in missing)
            subject = f"column {names} is" if len(missing) == 1 else f"columns {names} are"
            raise InputError(f"{table.source}: the {subject} missing")
        indices, signal_names = zip(*(axes[axis] for axis in quantity.axes), strict=True)
        if quantity not in UNITS_BY_QUANTITY:
            signals.append(Signal(quantity, indices, [1.0] * len(indices), quantity.value))
            continue
        # A unit that is stated for one axis only, as under a merged cell, holds for all three.
        stated = [
            table.units[i] or name.unit for i, name in zip(indices, signal_names, strict=True)
        ]
        default = next(filter(None, stated), default_units[quantity])
        units = [
            get_column_unit(table, index, UNITS_BY_QUANTITY[quantity], text or default)
            for index, text in zip(indices, stated, strict=True)
        ]
        signals.append(Signal(quantity, indices, [unit.scale for unit in units], units[0].name))
    return signals


def _parse_columns(names: Sequence[str]) -> list[SignalColumn]:
    """Omit what only resembles a signal: `a_x` beside `a_acc_x`, or `acc_x_std` beside `acc_x`."""
    parsed = enumerate(map(parse_signal_name, names))
    columns = [SignalColumn(index, name) for index, name in parsed if name]
    spelled_quantities = {name.quantity for _, name in columns if not name.is_abbreviated}
    plain_signals = {(name.prefix, name.quantity) for _, name in columns if not name.suffix}
    return [
        SignalColumn(index, name)
        for index, name in columns
        if not (name.is_abbreviated and name.quantity in spelled_quantities)
        and not (name.suffix.isalpha() and (name.prefix, name.quantity) in plain_signals)
    ]


def _select_quantities(columns: SensorColumns) -> SensorColumns:
    """Return each of the two quantities or, if it is absent, its complete increment."""
    selected = {}
    for quantity, increment in _INCREMENTS.items():
        if quantity in columns:
            selected[quantity] = columns[quantity]
        elif len(columns.get(increment, ())) == len(increment.axes):
            selected[increment] = columns[increment]
    return selected
