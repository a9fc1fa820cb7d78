"""Write the input table: `time`, then `<segment>_acc_x` to `<segment>_gyr_z`."""

from pathlib import Path

import polars as pl

from imu_skeleton_tracking.io.readers.imu_table import CHANNELS
from imu_skeleton_tracking.io.writers.table_writer import (
    create_float_columns,
    iterate_row_chunks,
    write_table,
)
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.timing.frames import Frames


def write_imu_csv(frames: Frames, path: str | Path, *, model: KinematicModel = LOWER_BODY) -> None:
    """Write frames with one sensor per segment of `model`. NaN becomes an empty cell."""
    names = [f"{segment}_{channel}" for segment in model.segment_names for channel in CHANNELS]

    def create_chunk(rows: slice) -> pl.DataFrame:
        sample_columns = create_float_columns(names, frames.samples[rows])
        return pl.DataFrame([pl.Series("time", frames.time_s[rows]), *sample_columns])

    write_table(map(create_chunk, iterate_row_chunks(len(frames.time_s))), path)
