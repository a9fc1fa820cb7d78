"""Text exports of Xsens MT Manager and of the Movella DOT app: one file per sensor.

The two formats share their column names, but not their units or clocks.
"""

import dataclasses
import re
from collections.abc import Mapping
from datetime import datetime

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.column_names import Quantity
from imu_skeleton_tracking.io.readers.imu_table import read_imu_table
from imu_skeleton_tracking.io.readers.reader_result import NamedStream, ReaderResult
from imu_skeleton_tracking.io.readers.signal_detection import (
    SI_UNITS,
    create_signals,
    describe_missing_quantities,
    group_signal_columns,
)
from imu_skeleton_tracking.io.readers.table_layout import (
    SensorLayout,
    Signal,
    TableClock,
    TableLayout,
)
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.io.readers.timebase import resolve_sample_rate_hz

_COUNTER_PERIOD_TICKS, _CLOCK_PERIOD_TICKS = 2**16, 2**32
_DAY_TICKS = 864_000_000  # the period of the MTi 10 and 100 series
_DOT_UNITS = SI_UNITS | {Quantity.ANGULAR_VELOCITY: "deg/s"}
_MT_TICKS_PER_S, _DOT_TICKS_PER_S = 1e4, 1e6
_MAX_MT_INTERVAL_TICKS = 1000  # 10 Hz
_MT_EXPORT_HINT = (
    "In MT Manager, under Tools > Preferences > Exporters > ASCII Exporter, "
    "tick Acceleration and Rate of Turn, and export again"
)
_DOT_EXPORT_HINT = (
    "In the DOT app, export with Acceleration and Angular Velocity ticked, "
    "or stream in the mode Rate Quantities"
)
_MT_FILE_PATTERN = re.compile(r"(?P<trial>.+?)[_-](?P<device>[0-9A-F]{8})", re.IGNORECASE)


def is_header(keys: list[str]) -> bool:
    is_old_export = "counter" in keys and "accx" in keys and "time" not in keys
    return is_old_export or (len(keys) > 1 and bool({"packetcounter", "sampletimefine"} & {*keys}))


def get_trial_name(table: TextTable) -> str:
    """Return the trial of an MT Manager file named `<trial>_<device id>`, or ""."""
    match = _MT_FILE_PATTERN.fullmatch(table.source.path.stem)
    return match["trial"] if match and not _is_dot(table) else ""


def read_xsens(table: TextTable, rate_hz: float | None) -> ReaderResult:
    return _read_dot(table) if _is_dot(table) else _read_mt_manager(table, rate_hz)


def _get_tick_intervals(table: TextTable) -> list[int]:
    """Return the first nonzero intervals of SampleTimeFine, which MTw sensors leave empty."""
    column = table.find_column("SampleTimeFine")
    cells = [] if column is None else table.get_preview_cells(column)
    ticks = [int(digits[0]) for cell in cells if (digits := re.match(r"\d+", cell))]
    return [interval for interval in np.diff(ticks).tolist() if interval]


def _is_dot(table: TextTable) -> bool:
    """A DOT file without its preamble is identified by its faster clock."""
    intervals = _get_tick_intervals(table)
    has_dot_clock = bool(intervals and np.median(intervals) > _MAX_MT_INTERVAL_TICKS)
    return has_dot_clock or bool(table.get_metadata("DeviceTag"))


def _get_signals(table: TextTable, units: Mapping[Quantity, str], export_hint: str) -> list[Signal]:
    columns = group_signal_columns(table).get("", {})
    if cause := describe_missing_quantities(table, columns):
        raise InputError(f"{table.source}: the file has {cause}. {export_hint}")
    return create_signals(table, columns, units)


def _read_sensor(table: TextTable, layout: SensorLayout) -> tuple[NamedStream, list[str]]:
    result = read_imu_table(table, TableLayout([layout]))
    (sensor,) = result.sensors
    stream = dataclasses.replace(sensor.stream, source=table.source.path.name)
    return dataclasses.replace(sensor, stream=stream), list(result.notes)


def _read_mt_manager(table: TextTable, rate_hz: float | None) -> ReaderResult:
    path, signals = table.source.path, _get_signals(table, SI_UNITS, _MT_EXPORT_HINT)
    header_rate = table.get_metadata("Update Rate") or table.get_metadata("Sample Rate")
    counter = table.find_column("PacketCounter" if "packetcounter" in table.keys else "Counter")
    if _get_tick_intervals(table) and not (header_rate and counter is not None):
        periods_ticks = (_DAY_TICKS, _CLOCK_PERIOD_TICKS)
        clock = TableClock(table.find_column("SampleTimeFine"), _MT_TICKS_PER_S, periods_ticks)
    else:
        rate_hz = resolve_sample_rate_hz(path, rate_hz, header_rate)
        clock = TableClock(counter, rate_hz, (_COUNTER_PERIOD_TICKS,))
    stem = table.source.sheet_name or path.stem
    match = _MT_FILE_PATTERN.fullmatch(stem)
    device_id = table.get_metadata("DeviceId") or (match["device"] if match else stem)
    names = (device_id, stem, path.stem, path.name)
    sensor, notes = _read_sensor(table, SensorLayout(names, clock, signals))
    return ReaderResult([sensor], notes)


def _read_dot(table: TextTable) -> ReaderResult:
    signals = _get_signals(table, _DOT_UNITS, _DOT_EXPORT_HINT)
    clock = TableClock(table.get_column("SampleTimeFine"), _DOT_TICKS_PER_S, (_CLOCK_PERIOD_TICKS,))
    names = (*table.source.get_names(), table.get_metadata("DeviceTag"), table.source.path.name)
    sensor, notes = _read_sensor(table, SensorLayout(tuple(filter(None, names)), clock, signals))
    stream = sensor.stream
    if len(stream.samples) > 1 and not stream.samples[0].any():  # the app's first row is all zeros
        stream = dataclasses.replace(stream, time_s=stream.time_s[1:], samples=stream.samples[1:])
    sensor = dataclasses.replace(sensor, stream=stream, start_time=_parse_start_time(table))
    return ReaderResult([sensor], notes)


def _parse_start_time(table: TextTable) -> datetime | None:
    """Return the start time of a DOT sensor that was not synchronized, if the file has one."""
    if table.get_metadata("SyncStatus").casefold() == "synced":
        return None
    try:
        return datetime.strptime(table.get_metadata("StartTime")[:23], "%Y-%m-%d_%H:%M:%S_%f")
    except ValueError:
        return None
