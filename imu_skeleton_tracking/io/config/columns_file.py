"""The `--columns` file, which declares the layout of a table that no header explains."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.yaml_file import load_yaml

if TYPE_CHECKING:
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration

type ColumnsSource = str | Path | Mapping[str, Any] | ColumnDeclaration

_FILE_KIND = "columns file"


def load_columns(source: ColumnsSource) -> "ColumnDeclaration":
    """Return the declaration in a file, or in a mapping with the same keys."""
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration, validate_columns

    if isinstance(source, ColumnDeclaration):
        return source
    is_mapping = isinstance(source, Mapping)
    document = dict(source) if isinstance(source, Mapping) else load_yaml(source, _FILE_KIND)
    try:
        return validate_columns(document)
    except InputError as error:
        raise InputError(f"{'columns' if is_mapping else source}: {error}") from error
