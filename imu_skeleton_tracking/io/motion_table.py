"""The result table, as CSV or Parquet. References for `evaluate` have the same format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.table_parser import read_columns
from imu_skeleton_tracking.io.readers.text_table import TextSource, find_table, normalize_key
from imu_skeleton_tracking.io.readers.units import get_time_scale
from imu_skeleton_tracking.io.writers.table_writer import (
    create_float_columns,
    iterate_row_chunks,
    write_table,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import release_pages

_STATE_NAMES = [state.name.lower() for state in SegmentState]
_QUATERNION_NORM_TOLERANCE = 0.02  # admits quaternions that are rounded to two decimals


def write_motion_table(
    motion: Motion, path: str | Path, extra_columns: pl.DataFrame | None = None
) -> None:
    """Write one row per frame, with angles in degrees. `extra_columns` has as many rows."""

    def iterate_tables() -> Iterator[pl.DataFrame]:
        for rows in iterate_row_chunks(len(motion)):
            table = _create_table(motion[rows])
            table = table if extra_columns is None else table.hstack(extra_columns[rows])
            std_deg = np.degrees(motion.angle_std_rad[rows])
            yield table.hstack(create_float_columns(_get_std_names(motion.model), std_deg, 2))
            release_pages(motion.poses)

    write_table(iterate_tables(), path)


def read_motion_table(path: str | Path, *, model: KinematicModel = LOWER_BODY) -> Motion:
    """Read the time, the orientations, and any positions and angles that the table has.

    All other values are NaN. A segment is CALIBRATED wherever it has an orientation.
    """
    path = Path(path)
    read_table = _read_parquet if path.suffix.lower() == ".parquet" else _read_text
    time_s, columns = read_table(path, model)
    motion = Motion.create_unknown(model, time_s)
    _copy_columns(columns, _get_quaternion_names(model.segment_names), motion.wxyz)
    _copy_columns(columns, _get_position_names(model.segment_names), motion.position_m)
    _copy_columns(columns, model.angle_names, motion.angles_rad)
    np.radians(motion.angles_rad, out=motion.angles_rad)
    has_orientation = np.isfinite(motion.wxyz).all(axis=-1)
    motion.wxyz[~has_orientation] = np.nan
    motion.state[has_orientation] = SegmentState.CALIBRATED
    norms = np.linalg.norm(motion.wxyz, axis=-1)
    if len(invalid_indices := np.argwhere(np.abs(norms - 1) > _QUATERNION_NORM_TOLERANCE)):
        row, segment = invalid_indices[0]
        raise InputError(
            f"{path}: at time {time_s[row]:g} the quaternion of {model.segment_names[segment]} "
            f"has norm {norms[row, segment]:.3g}, expected 1. Leave unknown cells empty"
        )
    motion.wxyz[:] /= norms[..., None]
    return motion


def _get_quaternion_names(segments: Sequence[str]) -> list[str]:
    return [f"{segment}_q{component}" for segment in segments for component in "wxyz"]


def _get_position_names(segments: Sequence[str]) -> list[str]:
    return [f"{segment}_{axis}" for segment in segments for axis in "xyz"]


def _get_std_names(model: KinematicModel) -> list[str]:
    return [f"{name}_std" for name in model.angle_names]


def _create_table(motion: Motion) -> pl.DataFrame:
    segments, state_names = motion.model.segment_names, pl.Series(_STATE_NAMES)
    angles_deg = np.degrees(motion.angles_rad)
    return pl.DataFrame(
        [
            pl.Series("time", motion.time_s),
            pl.Series("calibrated", motion.calibrated.astype(np.int8)),
            *create_float_columns(_get_quaternion_names(segments), motion.wxyz, decimals=7),
            *create_float_columns(_get_position_names(segments), motion.position_m, decimals=5),
            *create_float_columns(motion.model.angle_names, angles_deg, decimals=4),
            *(
                state_names.gather(states.astype(np.uint32)).alias(f"{segment}_state")
                for segment, states in zip(segments, motion.state.T, strict=True)
            ),
        ]
    )


def _copy_columns(columns: Mapping[str, Floats], names: Sequence[str], target: Floats) -> None:
    """Copy into `target` (T, ...), whose other axes `names` lists in row-major order."""
    for name, index in zip(names, np.ndindex(target.shape[1:]), strict=True):
        if name in columns:
            target[:, *index] = columns[name]


def _read_text(path: Path, model: KinematicModel) -> tuple[Floats, dict[str, Floats]]:
    table = find_table(
        TextSource(path), lambda cells: any(normalize_key(cell).endswith("qw") for cell in cells)
    )
    if table is None:
        example = f"{model.segment_names[model.root]}_qw"
        raise InputError(f"{path}: there is no header with columns like {example}")
    names = _select_columns(path, model, lambda name: table.find_column(name) is not None)
    time_column = table.get_column("time")
    ticks, values, _ = read_columns(table, time_column, [table.get_column(name) for name in names])
    return ticks * get_time_scale(table, time_column), dict(zip(names, values.T, strict=True))


def _read_parquet(path: Path, model: KinematicModel) -> tuple[Floats, dict[str, Floats]]:
    try:
        with path.open("rb") as file:
            table = pl.read_parquet(file)
        names = _select_columns(path, model, table.columns.__contains__)
        columns = {name: table[name].cast(pl.Float64).to_numpy() for name in ["time", *names]}
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path}: cannot be read: {str(error).splitlines()[0]}") from error
    return columns.pop("time"), columns


def _select_columns(
    path: Path, model: KinematicModel, has_column: Callable[[str], bool]
) -> list[str]:
    """Return the columns to read. At least one quaternion is required, and none may be partial."""
    segments = model.segment_names
    oriented = [name for name in segments if any(map(has_column, _get_quaternion_names([name])))]
    required = _get_quaternion_names(oriented or [segments[model.root]])
    for name in required:
        if not has_column(name):
            raise InputError(f"{path}: the column {name} is missing")
    return [*required, *filter(has_column, [*_get_position_names(segments), *model.angle_names])]
