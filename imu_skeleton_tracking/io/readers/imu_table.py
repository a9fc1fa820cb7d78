"""The table reader: from a table and its layout to each sensor's stream."""

import math
import unicodedata

import numpy as np

from imu_skeleton_tracking.io.readers.cells import is_undecodable, parse_timestamp
from imu_skeleton_tracking.io.readers.clock_detection import find_timestamp_clock
from imu_skeleton_tracking.io.readers.column_names import UNITS_BY_QUANTITY
from imu_skeleton_tracking.io.readers.encoder_columns import find_encoder_columns
from imu_skeleton_tracking.io.readers.increments import convert_increments
from imu_skeleton_tracking.io.readers.reader_result import NamedStream, ReaderResult
from imu_skeleton_tracking.io.readers.segment_names import normalize_name
from imu_skeleton_tracking.io.readers.table_layout import SensorLayout, TableClock, TableLayout
from imu_skeleton_tracking.io.readers.table_parser import CellConverter, read_columns
from imu_skeleton_tracking.io.readers.text_table import TextTable
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.recording import EncoderStream, Stream

CHANNELS = ("acc_x", "acc_y", "acc_z", "gyr_x", "gyr_y", "gyr_z")
_MAX_SENSOR_COUNT = 64  # more labels show that the column holds something else


class _LabelEncoder:
    """Numbers the distinct labels of a column in the order of their first rows."""

    def __init__(self) -> None:
        self.codes: dict[str, int] = {}  # by each label's first spelling
        self._codes_by_key: dict[str, int] = {}
        self._codes_by_cell: dict[str, int] = {}

    def __call__(self, cell: str) -> float:
        if cell not in self._codes_by_cell:
            self._codes_by_cell[cell] = self._encode_label(
                unicodedata.normalize("NFKC", cell).strip()
            )
        return self._codes_by_cell[cell]

    def _encode_label(self, label: str) -> int:
        """Labels that differ only in letter case or punctuation name one sensor."""
        key = normalize_name(label.casefold())
        if not key or is_undecodable(label):
            raise ValueError("a sensor's name")
        if key not in self._codes_by_key:
            if len(self.codes) == _MAX_SENSOR_COUNT:
                raise ValueError(f"one of at most {_MAX_SENSOR_COUNT} sensor names")
            self._codes_by_key[key] = self.codes[label] = len(self.codes)
        return self._codes_by_key[key]


def read_sensor_labels(table: TextTable, sensor_column: int) -> list[str]:
    """Return the distinct labels, or as many as show that the table has several sensors."""
    if len(labels := {*table.get_preview_cells(sensor_column)}) > 1:
        return sorted(labels)
    encoder = _LabelEncoder()
    read_columns(table, None, [sensor_column], {sensor_column: encoder})
    return list(encoder.codes)


def read_imu_table(table: TextTable, layout: TableLayout) -> ReaderResult:
    """The samples of a table of frames are views of one array, so that they are stored once."""
    clocks = list(dict.fromkeys(sensor.clock for sensor in layout.sensors))
    time_columns = [clock.column for clock in clocks if clock.column is not None]
    converters: dict[int, CellConverter] = {
        column: parse_timestamp for column in time_columns if find_timestamp_clock(table, column)
    }
    columns = [c for sensor in layout.sensors for signal in sensor.signals for c in signal.columns]
    shared_time_column = clocks[0].column if len(clocks) == 1 else None
    columns += time_columns if len(clocks) > 1 else []
    encoder_columns, encoder_notes = find_encoder_columns(table)
    columns += [column for column, _ in encoder_columns.values()]
    encoder = _LabelEncoder()
    if layout.sensor_column is not None:
        columns.append(layout.sensor_column)
        converters[layout.sensor_column] = encoder
    shared_ticks, values, notes = read_columns(table, shared_time_column, columns, converters)

    sensors, start = [], 0
    for sensor in layout.sensors:
        scales = [scale for signal in sensor.signals for scale in signal.scales]
        block = values[:, start : start + len(scales)]
        block *= scales
        start += len(scales)
        if len(encoder.codes) > 1:
            for label, code in encoder.codes.items():
                rows = values[:, -1] == code
                # Without a time column, the ticks count the sensor's own rows.
                ticks = shared_ticks[: rows.sum()] if not time_columns else shared_ticks[rows]
                sensors.append(_create_sensor(sensor, (label,), ticks, block[rows]))
        elif sensor.clock.column in (None, shared_time_column):
            names = (*sensor.names, *encoder.codes)
            sensors.append(_create_sensor(sensor, names, shared_ticks, block))
        else:  # a sensor with its own time column ends where that does
            ticks = values[:, columns.index(sensor.clock.column)]
            if (rows := np.isfinite(ticks)).any():
                sensors.append(_create_sensor(sensor, sensor.names, ticks[rows], block[rows]))
            else:
                notes.append(f"{sensor.names[0]}: ignored, since its time column is empty")
    # The encoders have the first sensor's clock.
    ticks = shared_ticks if len(clocks) == 1 else values[:, columns.index(time_columns[0])]
    rows = np.isfinite(ticks)
    if len(encoder.codes) > 1 and not time_columns:
        rows = values[:, -1] == 0
        ticks = np.cumsum(rows) - 1.0
    encoders = {
        name: EncoderStream(
            _convert_ticks(clocks[0], ticks[rows])[0], values[rows, columns.index(column)] * scale
        )
        for name, (column, scale) in encoder_columns.items()
        if rows.any()
    }
    return ReaderResult(sensors, [*layout.notes, *notes, *encoder_notes], encoders)


def _create_sensor(
    layout: SensorLayout, names: tuple[str, ...], ticks: Floats, values: Floats
) -> NamedStream:
    """`values` has the columns of the sensor's signals, in SI units."""
    time_s, period_s = _convert_ticks(layout.clock, ticks)
    signals = layout.signals
    if any(signal.quantity not in UNITS_BY_QUANTITY for signal in signals):
        blocks = zip(signals, np.split(values, [len(signals[0].columns)], axis=1), strict=True)
        values = np.hstack(
            [
                block if signal.quantity in UNITS_BY_QUANTITY else convert_increments(time_s, block)
                for signal, block in blocks
            ]
        )
    units = signals[0].unit_name, signals[-1].unit_name
    stream = Stream(time_s, values, source=names[0], units=units)
    return NamedStream(names, stream, period_s, signals[0].quantity if len(signals) == 1 else None)


def _convert_ticks(clock: TableClock, ticks: Floats) -> tuple[Floats, float | None]:
    """Return the unwrapped times in s, and the clock's period in s if its origin is arbitrary."""
    if not clock.periods_ticks:
        return ticks / clock.ticks_per_s, None
    period = next((p for p in clock.periods_ticks if ticks.max() < p), clock.periods_ticks[-1])
    if period < math.inf:
        ticks = np.unwrap(ticks, period=period)
    return ticks / clock.ticks_per_s, period / clock.ticks_per_s
