"""Parse the data rows of a text table, with decimal commas, empty rows and comments."""

import csv
import io
import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.cells import ENCODING_HINT, NUMBER_PATTERN, is_undecodable
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.numerics.array_types import Floats

# Returns a cell's value, or raises `ValueError` with a description of the expected text.
type CellConverter = Callable[[str], float]

_MISSING_VALUES = {"", "na", "n/a", "#n/a", "null", "none"}
_THOUSANDS_PATTERN = re.compile(r"\D?[1-9]\d{0,2}\.\d{3}")
_GROUPED_PATTERN = re.compile(r"-?[1-9]\d{0,2}([.,]\d{3})+")
# With a decimal comma, a point may be a thousands separator, so it must not parse.
_COMMA_TO_POINT = str.maketrans(",.", ".?")


def read_columns(
    table: TextTable,
    time_column: int | None,
    columns: Sequence[int],
    converters: Mapping[int, CellConverter] | None = None,
) -> tuple[Floats, Floats, list[str]]:
    """Return the time column (N,), the other columns (N, len(columns)), and notes.

    Without `time_column`, the time is the row index. An empty cell is NaN, but every row must
    have a time. `converters` is for the columns that hold text.
    """
    time_columns = [] if time_column is None else [time_column]
    _check_digit_grouping(table, [index for index in columns if index not in (converters or {})])
    parser = _ChunkParser(table, [*time_columns, *columns], bool(time_columns), converters or {})
    capacity = sum(text.count("\n") for _, text in table.iterate_text_chunks())
    ticks, values = np.arange(capacity, dtype=float), np.empty((capacity, len(columns)))
    row_count, truncated_row = 0, None
    for line_number, text in table.iterate_text_chunks():
        chunk, truncated_row = parser.parse_chunk(text, line_number, truncated_row)
        rows = slice(row_count, row_count + len(chunk))
        values[rows] = chunk[:, len(time_columns) :]
        if time_columns:
            ticks[rows] = chunk[:, 0]
        row_count += len(chunk)
    if row_count == 0:
        raise InputError(f"{table.source}: there are no rows of data below the header")
    notes = []
    if truncated_row:
        line_number = truncated_row.line_number
        notes.append(f"{table.source}: line {line_number}, the last, is truncated and was ignored")
    return ticks[:row_count], values[:row_count], notes


def _check_digit_grouping(table: TextTable, columns: Sequence[int]) -> None:
    """Refuse counts such as `520` and `1,981`, which would otherwise read as 520 and 1.981."""
    cells = [cell for column in columns for cell in table.get_preview_cells(column)]
    marked = [cell for cell in cells if "," in cell or "." in cell]
    is_grouped = marked and all(map(_GROUPED_PATTERN.fullmatch, marked))
    if is_grouped and any(re.fullmatch(r"-?\d{2,3}", cell) for cell in cells):
        raise InputError(
            f"{table.source}: {marked[0]!r} stands among whole numbers, so it seems to have a "
            "thousands separator. Save the numbers without separators"
        )


class _RowShape(NamedTuple):
    line_number: int
    cell_count: int


class _ChunkParser:
    """Parses text into floats: with polars if every row is well-formed, else row by row."""

    def __init__(
        self,
        table: TextTable,
        columns: list[int],
        has_time: bool,
        converters: Mapping[int, CellConverter],
    ) -> None:
        """With `has_time`, the first of `columns` is the time."""
        self._table, self._columns, self._has_time = table, columns, has_time
        self._converters = converters
        headers = itertools.zip_longest(table.names, table.units)
        self._column_count = 1 + max(index for index, header in enumerate(headers) if any(header))
        cells = [row[index] for row in table.preview_rows for index in columns if index < len(row)]
        numbers = filter(NUMBER_PATTERN.fullmatch, cells)
        self._has_decimal_comma = sum(("," in cell) - ("." in cell) for cell in numbers) > 0

    def parse_chunk(
        self, text: str, first_line_number: int, truncated_row: _RowShape | None
    ) -> tuple[Floats, _RowShape | None]:
        """Return the values (N, len(columns)), and the last row so far if it lacks cells.

        A logger that is switched off truncates its last line. In any other row, missing cells
        shift the columns, so data after `truncated_row` is an error.
        """
        if not truncated_row and (chunk := self._parse_with_polars(text)) is not None:
            return chunk, None
        values: list[float] = []
        for line_number, row in self._iterate_rows(text, first_line_number):
            if truncated_row:
                raise InputError(self._describe_cell_count(truncated_row))
            if len(row) < self._column_count:
                truncated_row = _RowShape(line_number, len(row))
            else:
                values += self._parse_row(row, line_number)
        return np.array(values, dtype=float).reshape(-1, len(self._columns)), truncated_row

    def _parse_with_polars(self, text: str) -> Floats | None:
        separator, name_count = self._table.separator, len(self._table.names)
        if text.count(separator) != text.count("\n") * (name_count - 1):
            return None
        if self._has_decimal_comma and (self._converters or separator == ","):
            return None  # the translation below would change labels or separators
        numeric_columns = {*self._columns} - {*self._converters}
        schema = {
            str(index): pl.Float64 if index in numeric_columns else pl.String
            for index in range(name_count)
        }
        try:
            frame = pl.read_csv(
                (text.translate(_COMMA_TO_POINT) if self._has_decimal_comma else text).encode(),
                has_header=False,
                separator=separator,
                schema=schema,
            )
            arrays = [
                np.fromiter(map(self._converters[index], frame[str(index)].fill_null("")), float)
                if index in self._converters
                else frame[str(index)].to_numpy()
                for index in self._columns
            ]
        except (pl.exceptions.PolarsError, ValueError):
            return None
        chunk = np.stack(arrays).T
        return chunk if np.isfinite(chunk[:, 0]).all() else None

    def _iterate_rows(self, text: str, first_line_number: int) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row that is neither empty nor a comment."""
        separator = self._table.separator
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != " ")
        try:
            for row in rows:
                is_comment = row and row[0].startswith("#") and not "".join(row[1:]).strip()
                if "".join(row).strip() and not is_comment:
                    yield first_line_number + rows.line_num - 1, row
        except csv.Error as error:
            location = self._format_location(first_line_number + rows.line_num - 1)
            raise InputError(f"{location} cannot be read: {error}") from error

    def _parse_row(self, row: list[str], line_number: int) -> list[float]:
        if "".join(row[max(self._column_count, len(self._table.names)) :]).strip():
            hint = ". Are commas both separator and decimal mark?" * (self._table.separator == ",")
            raise InputError(self._describe_cell_count(_RowShape(line_number, len(row))) + hint)
        values = [self._parse_cell(row[index], index, line_number) for index in self._columns]
        if self._has_time and not math.isfinite(values[0]):
            time_name = self._table.names[self._columns[0]]
            raise InputError(f"{self._format_location(line_number)} has no {time_name}")
        return values

    def _parse_cell(self, cell: str, column: int, line_number: int) -> float:
        try:
            return self._converters.get(column, self._parse_number)(cell)
        except ValueError as error:
            cause = f"since {ENCODING_HINT}" if is_undecodable(cell) else f"expected {error}"
        name = self._table.names[column] or f"column {column + 1}"
        raise InputError(f"{self._format_location(line_number)}: {name} is {cell[:40]!r}, {cause}")

    def _parse_number(self, cell: str) -> float:
        is_comma_style = self._has_decimal_comma and (
            "," in cell or _THOUSANDS_PATTERN.fullmatch(cell.strip())
        )
        text = cell.translate(_COMMA_TO_POINT) if is_comma_style else cell
        try:
            return float(text.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            if cell.strip().casefold() in _MISSING_VALUES:
                return math.nan
        if ":" in cell:
            raise ValueError("a number or, for all rows, a time like 2025-03-04T10:00:00.010")
        decimal_mark = "comma" if self._has_decimal_comma else "point"
        is_numeric = bool(re.fullmatch(r"-?\d[\d\s.,']*", cell.strip()))
        hint = f" with a decimal {decimal_mark} and no thousands separators" * is_numeric
        raise ValueError(f"a number{hint}")

    def _describe_cell_count(self, row: _RowShape) -> str:
        location = self._format_location(row.line_number)
        return f"{location} has {row.cell_count} cells, but the header has {self._column_count}"

    def _format_location(self, line_number: int) -> str:
        return f"{self._table.source}: line {line_number}"
