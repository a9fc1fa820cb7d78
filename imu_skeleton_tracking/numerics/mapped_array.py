"""Arrays for long recordings, memory-mapped to a temporary file so that memory stays bounded."""

import mmap
import tempfile
from collections.abc import Iterator

import numpy as np

CHUNK_LENGTH = 8192  # frames or rows that are processed at a time
_MAX_IN_MEMORY_BYTES = 128 * 2**20


def iterate_chunks(length: int) -> Iterator[slice]:
    """Yield consecutive slices of at most CHUNK_LENGTH that cover `range(length)`."""
    for start in range(0, length, CHUNK_LENGTH):
        yield slice(start, min(start + CHUNK_LENGTH, length))


def allocate_array(length: int, dtype: np.dtype) -> np.ndarray:
    """Return zeros (length,). Process a large one in chunks, with `release_pages` after each."""
    size = length * dtype.itemsize
    if size <= _MAX_IN_MEMORY_BYTES:
        return np.zeros(length, dtype)
    with tempfile.TemporaryFile() as file:
        # Written, not truncated: a full disk is then an error here and no bus error later.
        for _ in range(size // 2**20 + 1):
            file.write(bytes(2**20))
        file.flush()
        return np.ndarray(length, dtype, buffer=mmap.mmap(file.fileno(), size))


def release_pages(array: np.ndarray) -> None:
    """Drop the resident pages of an allocated array, or of a view's base. Its values stay."""
    base: object = array
    while isinstance(base, np.ndarray):
        base = base.base
    if isinstance(base, mmap.mmap) and hasattr(base, "madvise"):  # Windows pages out by itself
        base.madvise(mmap.MADV_DONTNEED)
