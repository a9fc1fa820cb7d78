"""The refusal of an unknown table: the columns that were found, and a `--columns` file for them."""

import itertools
from collections.abc import Sequence

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.cells import (
    ENCODING_HINT,
    NUMBER_PATTERN,
    TIMESTAMP_PATTERN,
    is_undecodable,
)
from imu_skeleton_tracking.io.readers.imu_table import CHANNELS
from imu_skeleton_tracking.io.readers.text_table import TextSource, TextTable, find_data_table
from imu_skeleton_tracking.io.readers.units import (
    ACCELERATION_UNITS,
    ANGULAR_VELOCITY_UNITS,
    TIME_UNITS,
    format_units,
)

_MAX_LISTED_COLUMNS = 60
_MAX_CELL_CHARACTERS = 30
_MIN_COLUMN_COUNT = 2
_NO_HEADER = "no header with IMU columns such as time, pelvis_acc_x or Gyroscope X was found"


class UnknownTableError(InputError):
    """A one-line `summary`, and then the lines of `details`."""

    def __init__(self, summary: str, details: Sequence[str] = ()) -> None:
        super().__init__("\n".join([summary, *details]))
        self.summary, self.details = summary, details


def create_unknown_table_error(sources: Sequence[TextSource]) -> UnknownTableError:
    """Describe the first of a file's sheets that has a row of values."""
    tables = (find_data_table(source, _MIN_COLUMN_COUNT) for source in sources)
    if (table := next(filter(None, tables), None)) is None:
        return UnknownTableError(f"{sources[0].path}: {_NO_HEADER}, and no row of numbers")
    summary = f"{table.source}: {_NO_HEADER}"
    summary += f", and {ENCODING_HINT}" * is_undecodable("".join(table.names))
    columns = [
        f"{number}: {name[:_MAX_CELL_CHARACTERS]} = ".replace(f"column {number} = ", "")
        + cell[:_MAX_CELL_CHARACTERS]
        for number, name, cell in zip(itertools.count(1), table.names, table.preview_rows[0])
    ]
    listed = ", ".join(
        columns[:_MAX_LISTED_COLUMNS] + ["..."] * (len(columns) > _MAX_LISTED_COLUMNS)
    )
    details = [f"The columns of {table.source.path.name}, with their first values, are {listed}"]
    return UnknownTableError(summary, details + _create_template(table))


def _create_template(table: TextTable) -> list[str]:
    """The units are left empty, so that the file is refused until the user has chosen them."""
    columns = range(min(len(table.names), _MAX_LISTED_COLUMNS))
    time_column = next((column for column in columns if _is_time(table, column)), None)
    numbers = [
        column + 1
        for column in columns
        if column != time_column
        and any(map(NUMBER_PATTERN.fullmatch, table.get_preview_cells(column)))
    ]
    groups = [list(g) for g in itertools.batched(numbers, len(CHANNELS)) if len(g) == len(CHANNELS)]
    if not groups:
        return []
    lines = ["To declare them, complete and check this file, and give it with --columns FILE:", ""]
    if time_column is not None:
        lines += ["time:", f"  column: {time_column + 1}", f"  unit:  # {format_units(TIME_UNITS)}"]
    for key, units in (
        ("acceleration", ACCELERATION_UNITS),
        ("angular_velocity", ANGULAR_VELOCITY_UNITS),
    ):
        lines += [f"{key}:", f"  unit:  # {format_units(units)}", "  counts_per_unit: 1"]
    comment = f"  # the columns of {', '.join(CHANNELS)}"
    if len(groups) == 1:
        return [*lines, f"sensors: {groups[0]}{comment}"]
    sensors = [f"  sensor_{number}: {group}" for number, group in enumerate(groups, 1)]
    return [*lines, f"sensors:{comment}; name each after its segment", *sensors]


def _is_time(table: TextTable, column: int) -> bool:
    """Test whether the column has timestamps, or numbers that increase."""
    cells = table.get_preview_cells(column)
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return bool(TIMESTAMP_PATTERN.fullmatch(cells[0]))
    return values == sorted(values) and len(set(values)) > 2
