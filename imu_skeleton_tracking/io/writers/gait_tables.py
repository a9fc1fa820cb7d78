"""Gait events, activity, strides, cycles, turns and transfers as table columns."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES
from imu_skeleton_tracking.gait.analysis import Gait
from imu_skeleton_tracking.gait.cycles import Cycles
from imu_skeleton_tracking.gait.events import MobilityEvents
from imu_skeleton_tracking.gait.result_analysis import classify_activity
from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.io.writers.table_writer import (
    create_columns,
    iterate_row_chunks,
    write_table,
)

_OVERLAP_ROWS = 100  # before each chunk, so that an event of the previous chunk is not repeated


type GaitTable = Strides | Cycles | MobilityEvents


def create_frame_table(result: Result, gait: Gait, live: bool) -> pl.DataFrame:
    """Return each foot's phase, its contact and events as 0 or 1, and then the activity."""
    chunks, time_s = [], result.frame_time_s
    for rows in iterate_row_chunks(len(time_s)):
        overlap = min(rows.start, _OVERLAP_ROWS)
        phases = gait.phases(time_s[rows.start - overlap : rows.stop], live)
        columns = [
            column if column.name.startswith("phase") else column.cast(pl.Int8)
            for column in create_columns(phases.columns())
        ]
        chunks.append(pl.DataFrame(columns).slice(overlap))
    codes = classify_activity(result, gait).astype(np.uint32)
    return pl.concat(chunks).with_columns(pl.Series("activity", ACTIVITY_NAMES).gather(codes))


def write_gait_table(tables: GaitTable | Mapping[str, GaitTable], path: str | Path) -> None:
    """Write CSV or Parquet. Tables by recording name get a first column `recording`."""
    if not isinstance(tables, Mapping):
        write_table([_create_table(tables)], path)
        return
    parts = (
        _create_table(table).select(pl.lit(_escape_formula(name)).alias("recording"), pl.all())
        for name, table in tables.items()
    )
    write_table([pl.concat(parts, how="diagonal")], path)  # only some may have a trunk


def _create_table(table: GaitTable) -> pl.DataFrame:
    return pl.DataFrame(create_columns(table.columns()))


def _escape_formula(text: str) -> str:
    """Prevent CSV injection: a spreadsheet evaluates a cell that starts like a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text
