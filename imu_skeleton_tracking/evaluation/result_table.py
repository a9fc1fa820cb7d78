"""Read a result table together with its sensor set."""

from itertools import zip_longest
from pathlib import Path

import polars as pl

from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.readers.text_table import TextSource, find_table, normalize_key
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK


def read_result_table(path: Path) -> Motion:
    """A segment is ABSENT if its state says so, or if it has no orientation columns."""
    motion, cells = read_motion_table(path), _read_first_row(path)
    if normalize_key("trunk_qw") in cells:
        motion = read_motion_table(path, model=LOWER_BODY_WITH_TRUNK)
    for segment, name in enumerate(motion.model.segment_names):
        state = cells.get(normalize_key(f"{name}_state"))
        if state == SegmentState.ABSENT.name.lower() or normalize_key(f"{name}_qw") not in cells:
            motion.state[:, segment] = SegmentState.ABSENT
    return motion


def _read_first_row(path: Path) -> dict[str, object]:
    """Return the cells by normalized column name."""
    if path.suffix.lower() == ".parquet":
        with path.open("rb") as file:
            head = pl.read_parquet(file, n_rows=1)
        return {normalize_key(column.name): column.first() for column in head}
    table = find_table(
        TextSource(path), lambda cells: any(normalize_key(cell).endswith("qw") for cell in cells)
    )
    if table is None:
        return {}
    return dict(zip_longest(table.keys, table.preview_rows[0] if table.preview_rows else []))
