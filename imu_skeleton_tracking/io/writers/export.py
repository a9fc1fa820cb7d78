"""Functions that the OpenSim, BVH and bag writers share."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import polars as pl

from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.numerics.so3_batch import to_matrix


def iterate_masked_chunks(motion: Motion, mask: Flags) -> Iterator[Motion]:
    """Yield the frames that `mask` (T,) selects, in chunks that are not empty."""
    for rows in iterate_chunks(len(motion)):
        if mask[rows].any():
            yield motion[rows][mask[rows]]
        release_pages(motion.poses)


def describe_dropped_rows(is_monotonic: Flags) -> list[str]:
    """Return a note if any row is dropped."""
    count = np.count_nonzero(~is_monotonic)
    return [f"{count} rows were dropped, since their time does not increase"] if count else []


class EulerAngleUnwrapper:
    """Converts consecutive chunks to intrinsic Y-X-Z angles, with a continuous heading (Z)."""

    def __init__(self) -> None:
        self._last_heading_rad = 0.0

    def compute_angles_rad(self, wxyz: Floats) -> Floats:
        """Convert (T, 4) to (T, 3)."""
        R = to_matrix(wxyz)
        pitch_rad = np.arctan2(R[:, 0, 2], R[:, 2, 2])
        roll_rad = np.arcsin(np.clip(-R[:, 1, 2], -1, 1))
        heading_rad = np.arctan2(R[:, 1, 0], R[:, 1, 1])
        is_known = np.isfinite(heading_rad)
        unwrapped_rad = np.unwrap(np.append(self._last_heading_rad, heading_rad[is_known]))
        heading_rad[is_known], self._last_heading_rad = unwrapped_rad[1:], unwrapped_rad[-1]
        return np.stack([pitch_rad, roll_rad, heading_rad], axis=-1)


def write_rows(file: BinaryIO, table: pl.DataFrame, separator: str) -> None:
    """Write fixed-point decimals with no header and no quotes."""
    table.write_csv(
        file, include_header=False, separator=separator, quote_style="never", float_scientific=False
    )
