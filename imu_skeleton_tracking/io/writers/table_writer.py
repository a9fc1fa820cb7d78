"""Write long tables in chunks, as CSV or Parquet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks


def iterate_row_chunks(row_count: int) -> Iterator[slice]:
    """Yield at least one chunk, so that a table without rows still gets its header."""
    return iterate_chunks(max(row_count, 1))


def create_float_columns(
    names: Sequence[str], values: Floats, decimals: int = 6
) -> list[pl.Series]:
    """Return `values` (T, ...) as one rounded column per name. NaN becomes an empty cell."""
    columns = np.ascontiguousarray(values.reshape(len(values), len(names)).T).round(decimals)
    return [
        pl.Series(name, column, nan_to_null=True)
        for name, column in zip(names, columns, strict=True)
    ]


def create_columns(arrays: Mapping[str, np.ndarray]) -> list[pl.Series]:
    """Return columns of any dtype. Floats are converted by `create_float_columns`."""
    columns = []
    for name, values in arrays.items():
        is_float = values.dtype.kind == "f"
        columns += create_float_columns([name], values) if is_float else [pl.Series(name, values)]
    return columns


def write_table(chunks: Iterable[pl.DataFrame], path: str | Path) -> None:
    """Write Parquet if the suffix is `.parquet`, else CSV."""
    with write_atomically(path) as temporary_path:
        if temporary_path.suffix.lower() == ".parquet":
            _write_parquet(chunks, temporary_path)
        else:
            with temporary_path.open("wb") as file:
                for index, chunk in enumerate(chunks):
                    chunk.write_csv(file, include_header=index == 0)


def _write_parquet(chunks: Iterable[pl.DataFrame], path: Path) -> None:
    # Parquet cannot be appended to, so the chunks are buffered on disk to bound the memory.
    chunk_paths = []
    for index, chunk in enumerate(chunks):
        chunk_paths.append(path.with_name(f"{path.name}.{index}"))
        chunk.write_parquet(chunk_paths[-1], compression="uncompressed")
    pl.scan_parquet(chunk_paths, glob=False).sink_parquet(path)
