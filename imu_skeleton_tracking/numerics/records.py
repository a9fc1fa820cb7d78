"""Helpers for the structured arrays that hold a kernel's state."""

from typing import Any

import numpy as np


def create_record_dtype(*fields: tuple[Any, ...]) -> np.dtype:
    return np.dtype(list(fields), align=True)


def copy_records(records: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Copy as bytes, which is many times faster than numpy's copy field by field."""
    out = np.empty_like(records) if out is None else out
    out.view(np.uint8)[:] = records.view(np.uint8)
    return out
