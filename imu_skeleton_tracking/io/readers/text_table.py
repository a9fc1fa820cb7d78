"""The header of a delimited text table, as vendors' programs and spreadsheets save it.

Every table is read through this module, so separators, letter case, title rows and empty rows are
handled once.
"""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TextIO

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.cells import is_value
from imu_skeleton_tracking.numerics.mapped_array import CHUNK_LENGTH


class TextTableOptions(NamedTuple):
    """Bounds on the text that is in memory at a time, whatever the length of a row."""

    max_header_line: int = 100
    preview_characters: int = 100_000  # read to find the header and the first rows
    chunk_characters: int = 256 * CHUNK_LENGTH
    max_subheader_rows: int = 2  # between the names and the data: Delsys has rates and periods


TEXT_TABLE = TextTableOptions()

_SEPARATORS = ",;\t"  # a line with none of these is split at spaces
# Brackets around an index or an axis, as in `dv[1]`, are part of the name.
_UNIT_PATTERN = re.compile(r"[(\[](?!(?:\d+|[xyzXYZ])[)\]])([^()\[\]]*)[)\]]$")
_PADDING_PATTERN = re.compile(r"^ +| +(?= )| $", re.MULTILINE)


def split_unit(name: str) -> tuple[str, str]:
    """Return the name and the unit of `Acc_X (g)`. The unit may be ""."""
    match = _UNIT_PATTERN.search(name)
    return (name[: match.start()].rstrip(), match[1]) if match else (name, "")


def normalize_key(name: str) -> str:
    """Remove a column name's case, spaces, punctuation and unit: `Acc_X (g)` becomes `accx`."""
    return re.sub(r"[\W_]+", "", split_unit(name)[0].casefold())


@dataclass(frozen=True)
class TextSource:
    """A text file, or a sheet of a workbook that was converted to text."""

    path: Path
    sheet_name: str = ""
    sheet_content: bytes = field(default=b"", repr=False)

    def open(self) -> TextIO:
        # An undecodable byte is an error only in a cell that is used, and not in a title.
        file = io.BytesIO(self.sheet_content) if self.sheet_name else self.path.open("rb")
        return io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")

    def get_names(self) -> tuple[str, ...]:
        """Return a name that differs between the sheets of all files, and then its parts."""
        stem = self.path.stem
        return (f"{stem} {self.sheet_name}", self.sheet_name, stem) if self.sheet_name else (stem,)

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.sheet_name}" if self.sheet_name else str(self.path)


@dataclass(frozen=True)
class TextTable:
    """A table's header and the rows around it. `table_parser` parses the data."""

    source: TextSource
    separator: str
    is_padded: bool  # whether runs of spaces align the columns
    preamble: list[list[str]]  # the non-empty rows above the header
    names: list[str]  # without units
    units: list[str]  # per column: from brackets in its name or the row below the header, or ""
    subheader: list[str]  # the row below the header, if it holds no values
    preview_rows: list[list[str]]  # the first rows of data
    header_line_count: int  # lines before the data

    @property
    def keys(self) -> list[str]:
        return [normalize_key(name) for name in self.names]

    def find_column(self, name: str) -> int | None:
        """Return the column's index, or None."""
        indices = [index for index, key in enumerate(self.keys) if key == normalize_key(name)]
        if len(indices) > 1:
            raise InputError(f"{self.source}: there are {len(indices)} columns named {name}")
        return indices[0] if indices else None

    def get_column(self, name: str) -> int:
        """Return the index of a required column."""
        index = self.find_column(name)
        if index is None:
            raise InputError(f"{self.source}: the column {name} is missing")
        return index

    def get_preview_cells(self, column: int) -> list[str]:
        """Return the column's first cells that are not empty."""
        return [row[column] for row in self.preview_rows if column < len(row) and row[column]]

    def get_metadata(self, name: str) -> str:
        """Return the value of a line `name: value` in the preamble, or ""."""
        for row in self.preamble:
            label, _, value = self.separator.join(row).partition(":")
            if normalize_key(label) == normalize_key(name):
                return value.strip(_SEPARATORS + " ")
        return ""

    def iterate_text_chunks(self) -> Iterator[tuple[int, str]]:
        """Yield the number of a chunk's first line, and its whole lines of data."""
        with self.source.open() as file:
            line_number = 1 + len(list(itertools.islice(file, self.header_line_count)))
            while text := file.read(TEXT_TABLE.chunk_characters) + file.readline():
                text = _PADDING_PATTERN.sub("", text) if self.is_padded else text
                yield line_number, text if text.endswith("\n") else text + "\n"
                line_number += text.count("\n")


def find_table(source: TextSource, is_header: Callable[[list[str]], bool]) -> TextTable | None:
    """Return the table whose header is the first line with cells that `is_header` accepts."""
    lines = _read_preview_lines(source)
    for index, line in enumerate(lines[: TEXT_TABLE.max_header_line]):
        separator = max(_SEPARATORS, key=line.count)
        separator = separator if separator in line else " "
        if is_header(_split_cells(line, separator)):
            return _create_table(source, lines, index, separator)
    return None


def find_data_table(source: TextSource, min_column_count: int) -> TextTable | None:
    """Return the table that starts at the first row of values, whatever header it has.

    Without a header of the same width directly above that row, the names are `column 1` and so on.
    """
    lines = _read_preview_lines(source)
    for index, line in enumerate(lines[: TEXT_TABLE.max_header_line]):
        separator = next((text for text in reversed(_SEPARATORS) if text in line), " ")
        rows, is_padded = _split_rows(lines[: index + 1], index, separator)
        cells = list(filter(None, rows[-1]))
        if len(rows[-1]) < min_column_count or 2 * sum(map(is_value, cells)) <= len(cells):
            continue
        names = [f"column {number}" for number in range(1, len(rows[-1]) + 1)]
        if len(rows) > 1 and len(rows[-2]) == len(names):
            names = [cell or name for cell, name in zip(rows[-2], names, strict=True)]
        table = _create_table(source, [lines[index], *lines[index:]], 0, separator)
        return replace(table, names=names, is_padded=is_padded, header_line_count=index)
    return None


def _read_preview_lines(source: TextSource) -> list[str]:
    with source.open() as file:
        preview = file.read(TEXT_TABLE.preview_characters)
    lines = preview.split("\n")
    if len(preview) == TEXT_TABLE.preview_characters:
        lines.pop()  # incomplete
    return ["" if "\0" in line else line for line in lines[: 2 * TEXT_TABLE.max_header_line]]


def _split_cells(line: str, separator: str) -> list[str]:
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=separator != " "), [])
    return [unicodedata.normalize("NFKC", cell).strip() for cell in row]


def _split_rows(
    lines: Sequence[str], reference_index: int, separator: str
) -> tuple[list[list[str]], bool]:
    """Return the cells, and whether the reference line is padded with spaces."""
    is_padded = separator == " " and "  " in f" {lines[reference_index].rstrip()}"
    lines = [_PADDING_PATTERN.sub("", line) for line in lines] if is_padded else lines
    return [_split_cells(line, separator) for line in lines], is_padded


def _create_table(
    source: TextSource, lines: Sequence[str], header_index: int, separator: str
) -> TextTable:
    rows, is_padded = _split_rows(lines, header_index, separator)
    names, units = zip(*map(split_unit, rows[header_index]), strict=True)
    indices = [
        index
        for index in range(header_index + 1, len(rows))
        if any(rows[index]) and not rows[index][0].startswith(("# ", "//"))
    ]
    subheader_indices = list(
        itertools.takewhile(
            lambda index: not any(map(is_value, rows[index])),
            indices[: TEXT_TABLE.max_subheader_rows],
        )
    )
    subheader = rows[subheader_indices[0]] if subheader_indices else []
    unit_pairs = itertools.zip_longest(units, subheader, fillvalue="")
    return TextTable(
        source,
        separator,
        is_padded,
        preamble=[row for row in rows[:header_index] if any(row)],
        names=list(names),
        units=[unit or cell.strip("()[]-") for unit, cell in unit_pairs],
        subheader=subheader,
        preview_rows=[rows[index] for index in indices[len(subheader_indices) :]],
        header_line_count=max([header_index, *subheader_indices]) + 1,
    )
