"""Convert a workbook's sheets (.xlsx, .xls, .xlsb, .ods) to text, for the table reader."""

import csv
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.text_table import TextSource


def iterate_sheets(path: Path, max_row_count: int | None) -> Iterator[TextSource]:
    """Yield each worksheet as tab-separated text, with a line per row."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for sheet in workbook.sheets_metadata:
            if sheet.typ != SheetTypeEnum.WorkSheet:
                continue
            worksheet = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            if not worksheet.height:
                continue
            content = io.BytesIO()
            text = io.TextIOWrapper(content, encoding="utf-8", newline="", write_through=True)
            rows: Iterator[Any] = worksheet.iter_rows(preserve_errors=True)
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
                [cell if type(cell) is float else _format_cell(cell) for cell in row]
                for row in itertools.islice(rows, max_row_count)
            )
            yield TextSource(path, sheet.name, content.getvalue())
    except CalamineError as error:
        raise InputError(
            f"{path}: it is an archive, or a workbook that cannot be read ({error}). "
            "Unpack it, or save it as CSV"
        ) from error


def _format_cell(cell: object) -> str:
    return " ".join(str(cell.value if isinstance(cell, CellError) else cell).split())
