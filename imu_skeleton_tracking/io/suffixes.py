"""The output formats, by file suffix. This imports nothing slow, so that `--help` is quick."""

from collections.abc import Sequence
from pathlib import Path

from imu_skeleton_tracking.errors import InputError

TABLE_SUFFIXES = (".csv", ".parquet")
# The module in `writers/` and its function, which takes a result and a path and returns notes.
EXPORT_WRITERS = {
    ".mot": ("opensim", "write_mot"),
    ".sto": ("opensim", "write_sto"),
    ".bvh": ("bvh", "write_bvh"),
    ".mcap": ("bag_writer", "write_bag"),
    ".db3": ("bag_writer", "write_bag"),
    ".urdf": ("urdf", "write_urdf"),
}
RESULT_SUFFIXES = (*TABLE_SUFFIXES, *EXPORT_WRITERS)
# The models that a `.mot` can be written for. The first is the default.
OPENSIM_MODEL_NAMES = ("opensense", "rajagopal", "gait2392")
CALIBRATION_SUFFIXES = (".yaml", ".yml")


def validate_suffix(path: str | Path, choices: Sequence[str]) -> str:
    """Return the lowercase suffix of `path`. Raises `InputError` unless it is in `choices`."""
    suffix = Path(path).suffix.lower()
    if suffix not in choices:
        raise InputError(f"{path}: unknown format, expected a name ending in {', '.join(choices)}")
    return suffix
