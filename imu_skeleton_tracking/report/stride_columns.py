"""How the columns of the stride table are displayed. Every column of `Strides` is included."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.numerics.array_types import Floats


class ColumnFormat(NamedTuple):
    label: str
    unit: str
    digits: int
    scale: float = 1.0


@dataclass(frozen=True)
class StrideColumn:
    name: str
    format: ColumnFormat
    values: Floats  # (N,) in `format.unit`


# In display order. Other columns follow, with a format derived from their name.
_FORMATS = {
    "speed_m_s": ColumnFormat("Speed", "m/s", 2),
    "stride_length_m": ColumnFormat("Stride length", "m", 2),
    "step_length_m": ColumnFormat("Step length", "m", 2),
    "step_width_m": ColumnFormat("Step width", "cm", 1, 100.0),
    "foot_clearance_m": ColumnFormat("Foot clearance", "cm", 1, 100.0),
    "stride_time_s": ColumnFormat("Stride time", "s", 2),
    "step_time_s": ColumnFormat("Step time", "s", 2),
    "cadence_steps_min": ColumnFormat("Cadence", "steps/min", 0),
    "stance_share": ColumnFormat("Stance", "%", 1, 100.0),
    "double_support_share": ColumnFormat("Double support", "%", 1, 100.0),
    "step_time_symmetry": ColumnFormat("Step symmetry", "L/R", 2),
    "swing_time_symmetry": ColumnFormat("Swing symmetry", "L/R", 2),
    "turn_deg": ColumnFormat("Turn", "° left", 0),
}
_UNITS_BY_SUFFIX = {"deg": ("°", 1), "m": ("m", 2), "s": ("s", 2)}  # with the number of digits
_LABELS_BY_ANGLE_NAME = {"knee angle": "knee flexion", "ankle angle": "ankle dorsiflexion"}
# The page shows these separately.
_KEY_COLUMNS = ("side", "steady", "heel_strike_s", "toe_off_s", "next_heel_strike_s")


def create_stride_columns(strides: Strides) -> list[StrideColumn]:
    """Return the columns that have a value in some stride."""
    values = strides.columns()
    columns = []
    for name in dict.fromkeys([*_FORMATS, *values]):
        if name not in _KEY_COLUMNS and np.isfinite(values[name]).any():
            column_format = _FORMATS.get(name) or _derive_format(name)
            columns.append(StrideColumn(name, column_format, values[name] * column_format.scale))
    return columns


def _derive_format(name: str) -> ColumnFormat:
    stem, _, suffix = name.rpartition("_")
    label = (stem if suffix in _UNITS_BY_SUFFIX else name).replace("_", " ")
    for angle_name, angle_label in _LABELS_BY_ANGLE_NAME.items():
        label = label.replace(angle_name, angle_label)
    return ColumnFormat(label.capitalize(), *_UNITS_BY_SUFFIX.get(suffix, ("", 2)))
