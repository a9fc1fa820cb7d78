"""Headers that name a sensor once, above its group of columns: APDM's and Delsys's.

They are flattened to one row of names in the common vocabulary.
"""

import dataclasses
import itertools
import re

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.text_table import TextTable, normalize_key

_DELSYS_SIGNAL_PATTERN = re.compile(r"(acc|gyro)[xyz]")


def is_apdm_header(keys: list[str]) -> bool:
    return "time" in keys and "accelerometer" in keys


def flatten_header(table: TextTable) -> TextTable:
    """Return other tables unchanged."""
    if is_apdm_header(table.keys):
        return _flatten_apdm_header(table)
    for sensor_row, mode_row in itertools.pairwise(table.preamble):
        if mode_row[0].casefold().startswith("sensor mode"):
            return _flatten_delsys_header(table, sensor_row)
    return table


def _flatten_apdm_header(table: TextTable) -> TextTable:
    """`Format=7` has rows of sensors, quantities and axes, and its time is in microseconds."""
    keys = table.keys
    names, units = list(table.names), [""] * len(table.units)
    names[keys.index("time")] = "timestamp_us"
    starts = [index for index, key in enumerate(keys) if key == "accelerometer"]
    for start, end in itertools.pairwise([*starts, len(keys)]):
        identifiers = [cell for row in table.preamble[-1:] for cell in row[start:end] if cell]
        if not identifiers:
            raise InputError(f"{table.source}: no sensor is named above column {start + 1}")
        sensor = " ".join(reversed(identifiers))  # the label, then the device id
        for x_column in (i for i in range(start, end) if keys[i] in ("accelerometer", "gyroscope")):
            axes = slice(x_column, x_column + 3)
            if list(map(normalize_key, table.subheader[axes])) != list("xyz"):
                raise InputError(f"{table.source}: expected X, Y, Z below column {x_column + 1}")
            names[axes] = [f"{sensor} {keys[x_column]} {axis}" for axis in "xyz"]
    return dataclasses.replace(table, names=names, units=units)


def _flatten_delsys_header(table: TextTable, sensor_row: list[str]) -> TextTable:
    """Trigno Discover has a time column before each signal, and the signal's rate below it."""
    names, sensor = list(table.names), ""
    rates: dict[str, set[str]] = {}
    has_times = "accxtimeseries" in table.keys
    for index, key in enumerate(table.keys):
        sensor = "".join(sensor_row[index : index + 1]) or sensor
        if key == "accxtimeseries":
            names[index] = f"{sensor} time"
        elif _DELSYS_SIGNAL_PATTERN.fullmatch(key):
            names[index] = f"{sensor} {key}"
            clock_rates = rates.setdefault(sensor if has_times else "", set())
            clock_rates.update(table.subheader[index : index + 1])
            if len(clock_rates) > 1:
                raise InputError(
                    f"{table.source}: {sensor} has the rates {' and '.join(sorted(clock_rates))} "
                    "on one clock, expected one. Record all IMU channels at one rate"
                )
        else:
            names[index] = ""
    return dataclasses.replace(table, names=names)
