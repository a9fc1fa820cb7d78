"""Which columns of a table hold which sensor's samples, and in which units."""

from collections.abc import Sequence
from dataclasses import dataclass

from imu_skeleton_tracking.io.readers.column_names import Quantity


@dataclass(frozen=True)
class Signal:
    """The columns of one quantity, in the order of its axes."""

    quantity: Quantity
    columns: Sequence[int]
    scales: Sequence[float]  # to SI
    unit_name: str


@dataclass(frozen=True)
class TableClock:
    column: int | None  # None if the ticks are the row indices
    ticks_per_s: float
    # Empty if the times are kept. Else their origin is arbitrary, and the counter wraps around at
    # the first of these values that it stays below. That may be infinity.
    periods_ticks: tuple[float, ...] = ()


@dataclass(frozen=True)
class SensorLayout:
    names: tuple[str, ...]  # the sensor's name, then its aliases
    clock: TableClock
    # The acceleration and then the angular velocity, or one of them in a file per quantity.
    signals: Sequence[Signal]


@dataclass(frozen=True)
class TableLayout:
    sensors: Sequence[SensorLayout]
    sensor_column: int | None = None  # names each row's sensor; `sensors` then has one item
    notes: Sequence[str] = ()
