"""Detect the format of a file or bag from its content, and call that format's reader.

The libraries for bags, workbooks and HDF5 are imported when a file needs them.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers import declared_layout, layout_detection, xsens
from imu_skeleton_tracking.io.readers.column_names import parse_file_quantity
from imu_skeleton_tracking.io.readers.columns_template import create_unknown_table_error
from imu_skeleton_tracking.io.readers.file_types import FileType, detect_file_type, is_binary
from imu_skeleton_tracking.io.readers.imu_table import read_imu_table, read_sensor_labels
from imu_skeleton_tracking.io.readers.reader_result import InputSummary, ReaderResult
from imu_skeleton_tracking.io.readers.signal_detection import (
    describe_missing_quantities,
    group_signal_columns,
)
from imu_skeleton_tracking.io.readers.text_table import TEXT_TABLE, TextSource, TextTable

if TYPE_CHECKING:
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration

_TABLE_TYPES = (FileType.TEXT, FileType.WORKBOOK)


def read_input(
    path: Path, rate_hz: float | None, columns: "ColumnDeclaration | None", encoder_topic: str = ""
) -> list[ReaderResult]:
    """Read a file or bag, with a result per sheet. Raises `InputError` for unreadable input."""
    file_type = detect_file_type(path)
    if file_type in _TABLE_TYPES:
        tables = _find_tables(path, file_type, columns, None)
        return [_read_table(table, rate_hz, columns) for table in tables]
    if columns:
        raise InputError(f"{path}: is not a table, so --columns does not apply to it")
    if file_type == FileType.HDF5:
        from imu_skeleton_tracking.io.readers.apdm_hdf5 import read_apdm_hdf5

        return [read_apdm_hdf5(path)]
    from imu_skeleton_tracking.io.readers.bag_reader import read_bag

    return [read_bag(path, file_type == FileType.ROS1_BAG, encoder_topic)]


def summarize_input(path: Path, columns: "ColumnDeclaration | None") -> InputSummary:
    """Raises `InputError` if the file is missing or its format is unsupported."""
    file_type = detect_file_type(path)
    if file_type == FileType.HDF5:
        from imu_skeleton_tracking.io.readers.apdm_hdf5 import read_apdm_hdf5

        read_apdm_hdf5(path, is_header_only=True)
    if file_type not in _TABLE_TYPES:
        return InputSummary()
    table, *other_tables = _find_tables(path, file_type, columns, 2 * TEXT_TABLE.max_header_line)
    if other_tables:
        return InputSummary()
    if columns:
        if isinstance(columns.sensors, dict):
            return InputSummary()
        return _summarize_unnamed_table(table, declared_layout.find_sensor_column(table, columns))
    if xsens.is_header(table.keys):
        return InputSummary(xsens.get_trial_name(table))
    sensors = group_signal_columns(table)
    if layout_detection.get_file_quantity(table, sensors):
        return InputSummary("" if "" in sensors else parse_file_quantity(path.stem)[1])
    names = [name for name in sensors if not describe_missing_quantities(table, sensors[name])]
    if any(names or sensors):
        return InputSummary(None, tuple(names))
    return _summarize_unnamed_table(table, layout_detection.find_sensor_column(table))


def _summarize_unnamed_table(table: TextTable, sensor_column: int | None) -> InputSummary:
    labels = [] if sensor_column is None else read_sensor_labels(table, sensor_column)
    return InputSummary(None, tuple(labels)) if len(labels) > 1 else InputSummary("")


def _read_table(
    table: TextTable, rate_hz: float | None, columns: "ColumnDeclaration | None"
) -> ReaderResult:
    if columns:
        return read_imu_table(table, declared_layout.create_layout(table, columns, rate_hz))
    if xsens.is_header(table.keys):
        return xsens.read_xsens(table, rate_hz)
    return read_imu_table(table, layout_detection.detect_layout(table, rate_hz))


def _find_tables(
    path: Path,
    file_type: FileType,
    columns: "ColumnDeclaration | None",
    max_sheet_row_count: int | None,
) -> list[TextTable]:
    """Return the file's table, or those of a workbook's sheets. There is at least one."""
    sources = [TextSource(path)]
    if file_type == FileType.WORKBOOK:
        from imu_skeleton_tracking.io.readers.workbook import iterate_sheets

        if not (sources := list(iterate_sheets(path, max_sheet_row_count))):
            raise InputError(f"{path}: the workbook is empty")
    tables = [
        declared_layout.find_declared_table(source, columns)
        if columns
        else layout_detection.find_imu_table(source)
        for source in sources
    ]
    if any(tables):
        return list(filter(None, tables))
    if file_type == FileType.TEXT and is_binary(path):
        raise InputError(f"{path}: it is binary, and no ROS bag, workbook or HDF5 file")
    if columns:
        raise InputError(f"{path}: {declared_layout.describe_missing_table(columns)}")
    raise create_unknown_table_error(sources)
