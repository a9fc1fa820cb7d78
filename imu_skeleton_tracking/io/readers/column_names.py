"""The vocabulary of column names: which sensor, quantity and axis a name stands for."""

import enum
import re
from typing import NamedTuple

from imu_skeleton_tracking.io.readers.units import (
    ACCELERATION_UNITS,
    ANGULAR_VELOCITY_UNITS,
    TIME_UNITS,
    find_unit,
)


class Quantity(enum.Enum):
    ACCELERATION = "acc"
    ANGULAR_VELOCITY = "gyr"
    VELOCITY_INCREMENT = "dv"
    ORIENTATION_INCREMENT = "dq"

    @property
    def axes(self) -> str:
        return "wxyz" if self == Quantity.ORIENTATION_INCREMENT else "xyz"


UNITS_BY_QUANTITY = {
    Quantity.ACCELERATION: ACCELERATION_UNITS,
    Quantity.ANGULAR_VELOCITY: ANGULAR_VELOCITY_UNITS,
}


class SignalName(NamedTuple):
    quantity: Quantity
    axis: str
    prefix: str  # the words before the quantity, joined by underscores
    suffix: str  # the words after the axis, unless they are a unit
    unit: str
    rank: int  # of two spellings of one signal, the one with the lower rank is read
    is_abbreviated: bool  # to one letter, which could also mean something else

    @property
    def sensor(self) -> str:
        return "_".join(filter(None, (self.prefix, self.suffix)))


class TimeName(NamedTuple):
    rank: int  # 0 for `time`
    sensor: str
    unit: str


_MAX_NAME_LENGTH = 200  # bounds the backtracking
_WORD_START = "(?<![^_])"
# The quantity, its words and its axes, in order of preference.
_SPELLINGS = (
    # Shimmer's wide-range accelerometer, since its low-noise one clips; Noraxon's sensor frame.
    (Quantity.ACCELERATION, "accel_wr|accel_sensor", "[xyz]"),
    (Quantity.ACCELERATION, "acc|accel", "[xyz]"),
    (Quantity.ACCELERATION, "accel_ln|acceleration|accelerometer", "[xyz]"),
    (Quantity.ANGULAR_VELOCITY, "gyro?", "[xyz]"),
    (Quantity.ANGULAR_VELOCITY, "gyroscope|angular_?(velocity|rate)|rate_?of_?turn", "[xyz]"),
    (Quantity.VELOCITY_INCREMENT, f"{_WORD_START}(dv|vel_?inc)", "[xyz123]"),
    (Quantity.ORIENTATION_INCREMENT, f"{_WORD_START}dq", "[wxyz]"),
    (Quantity.ORIENTATION_INCREMENT, "ori_?inc_?q", "[0123]"),
)
_ABBREVIATIONS = (
    (Quantity.ACCELERATION, f"{_WORD_START}a", "[xyz]"),
    (Quantity.ANGULAR_VELOCITY, f"{_WORD_START}(as|w)", "[xyz]"),  # WitMotion's angular speed
    (Quantity.ANGULAR_VELOCITY, f"{_WORD_START}g", "[xyz]"),
)
_SIGNAL_PATTERNS = [
    (
        quantity,
        re.compile(
            rf"(?P<prefix>.*?)_?(linear_?(?=acceleration))?({words})_?(?P<number>\d+(?=_?[xyz]))?"
            rf"_?(?P<axis>{axes})(_?axis)?(_cal)?(_(?P<suffix>.+))?",
            re.IGNORECASE,
        ),
    )
    for quantity, words, axes in (*_SPELLINGS, *_ABBREVIATIONS)
]
# In order of preference: a clock that files share precedes one that restarts in each file.
_TIME_WORDS = (
    "time",
    "(unix_?|utc_?)?(time_?stamp(_?sync)?|epoch?)(_(formatted_?)?unix)?(_cal)?|(unix|utc)_?time",
    "date_?time|sample_?time",
    "(?-i:t)|(time_?|seconds_?)?elapsed(_?time)?",
)
_TIME_PATTERNS = [
    re.compile(rf"((?P<sensor>.+?)_)??({words})(_(?P<unit>[^_]+))?", re.IGNORECASE)
    for words in _TIME_WORDS
]
_SENSOR_COLUMN_PATTERN = re.compile(r"(sensor|device|imu|segment)_?(id|name)?", re.IGNORECASE)
# MbientLab's file names have the quantity's own rate after it.
_FILE_QUANTITY_PATTERN = re.compile(
    r"(?<![^\W_])(?<!linear.)(?:(acc(?:el(?:eration|erometer)?)?)|gyro?(?:scope)?)"
    r"(?:_[\d.]+hz)?(?![^\W_])",
    re.IGNORECASE,
)


def join_words(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name[:_MAX_NAME_LENGTH].replace("°", "deg")).strip("_")


def parse_signal_name(name: str) -> SignalName | None:
    """Parse a name such as `pelvis_acc_x`, `Gyroscope X`, `gx_deg/s` or `dq_W`."""
    text = join_words(name)
    for rank, (quantity, pattern) in enumerate(_SIGNAL_PATTERNS):
        if not (match := pattern.fullmatch(text)):
            continue
        prefix, suffix, axis = match["prefix"], match["suffix"] or "", match["axis"].lower()
        if prefix.casefold().endswith("free"):  # gravity is removed
            return None
        unit = suffix if find_unit(suffix, UNITS_BY_QUANTITY.get(quantity, ())) else ""
        # Noraxon names a sensor in two ways: `RT Foot` and `Noraxon MyoMotion-Segments-Foot RT`.
        prefix = re.sub(r"^([LR]T)_(.+)", r"\2_\1", re.sub(r"^Noraxon_\w+_Segments_", "", prefix))
        return SignalName(
            quantity,
            axis="wxyz"[int(axis)] if axis.isdigit() else axis,
            prefix="_".join(filter(None, (prefix, match["number"]))),
            suffix="" if unit else suffix,
            unit=unit,
            rank=rank,
            is_abbreviated=rank >= len(_SPELLINGS),
        )
    return None


def parse_time_name(name: str) -> TimeName | None:
    """Parse a name such as `time`, `timestamp_ms` or `Shimmer_8665_Timestamp_Unix_CAL`."""
    text = join_words(name)
    for rank, pattern in enumerate(_TIME_PATTERNS):
        match = pattern.fullmatch(text)
        if match and (not match["unit"] or find_unit(match["unit"], TIME_UNITS)):
            return TimeName(rank, (match["sensor"] or "").casefold(), match["unit"] or "")
    return None


def is_sensor_column(name: str) -> bool:
    """Test for the column that names each row's sensor, in a table with a row per sensor."""
    return bool(_SENSOR_COLUMN_PATTERN.fullmatch(join_words(name)))


def parse_file_quantity(stem: str) -> tuple[Quantity | None, str]:
    """Return the one quantity that a file's name has, and the rest of the name."""
    if len(matches := list(_FILE_QUANTITY_PATTERN.finditer(stem))) != 1:
        return None, stem
    match = matches[0]
    quantity = Quantity.ACCELERATION if match[1] else Quantity.ANGULAR_VELOCITY
    return quantity, (stem[: match.start()] + stem[match.end() + 1 :]).strip(" _-.")
