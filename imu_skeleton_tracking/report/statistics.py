"""Summary statistics by side, and their tables for one trial or several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.model.kinds import JointKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.report.labels import ANGLE_LABELS, UNKNOWN_TEXT, format_number
from imu_skeleton_tracking.report.stride_columns import ColumnFormat, StrideColumn


class Statistic(NamedTuple):
    value: float = np.nan
    spread: str = ""  # formatted: a standard deviation, or the extremes of a range


class StatisticsCell(NamedTuple):
    value: str
    spread: str
    change: str = ""  # from the first trial


@dataclass(frozen=True)
class StatisticsRow:
    format: ColumnFormat
    cells: dict[Side, list[StatisticsCell]]  # one cell per trial, for each side that has a value


type Statistics = dict[ColumnFormat, dict[Side, Statistic]]


def compute_mean(values: Floats, digits: int) -> Statistic:
    """Return the mean of the known values, with a standard deviation if there are two."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Statistic(*values)
    return Statistic(values.mean(), f"± {format_number(values.std(ddof=1), digits)}")


def compute_stride_statistics(
    columns: Sequence[StrideColumn], strides: Strides, is_selected: Flags
) -> Statistics:
    return {
        column.format: {
            side: compute_mean(
                column.values[is_selected & (strides.foot == side)], column.format.digits
            )
            for side in (Side.RIGHT, Side.LEFT)
        }
        for column in columns
    }


def compute_angle_ranges(model: KinematicModel, angles_rad: Floats) -> Statistics:
    """Return each angle's range of motion over all frames of `angles_rad` (T, A)."""
    limits_deg = np.degrees([np.fmin.reduce(angles_rad), np.fmax.reduce(angles_rad)]).T
    ranges: Statistics = {}
    for index, (low_deg, high_deg) in enumerate(limits_deg.tolist()):
        joint, axis = divmod(index, 3)
        label = ANGLE_LABELS[JointKind(model.joint_kinds[joint])][axis]
        sides = ranges.setdefault(ColumnFormat(label, "°", 0), {})
        if np.isfinite(low_deg):
            spread = f"({format_number(low_deg, 0)} to {format_number(high_deg, 0)})"
            side = model.segments[model.children[joint]].side
            sides[side] = Statistic(round(high_deg) - round(low_deg), spread)
    return ranges


def create_statistics_rows(trials: Sequence[Statistics]) -> list[StatisticsRow]:
    """Return one row for each quantity that has a value in some trial."""
    rows = []
    for column_format in dict.fromkeys(key for statistics in trials for key in statistics):
        cells = {}
        for side in Side:
            values = [trial.get(column_format, {}).get(side, Statistic()) for trial in trials]
            if any(np.isfinite(statistic.value) for statistic in values):
                cells[side] = _format_cells(values, column_format.digits)
        if cells:
            rows.append(StatisticsRow(column_format, cells))
    return rows


def _format_cells(statistics: Sequence[Statistic], digits: int) -> list[StatisticsCell]:
    """A change is between the rounded values, so that it agrees with the displayed ones."""
    cells: list[StatisticsCell] = []
    for value, spread in statistics:
        difference = round(value, digits) - round(statistics[0].value, digits)
        change = format_number(difference, digits, sign="+") if cells else UNKNOWN_TEXT
        has_change = change != UNKNOWN_TEXT
        cells.append(StatisticsCell(format_number(value, digits), spread, change * has_change))
    return cells
