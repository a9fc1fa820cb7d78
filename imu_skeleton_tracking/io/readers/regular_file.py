"""Open only regular files: a named pipe or a device can block the caller indefinitely."""

import stat
from pathlib import Path

from imu_skeleton_tracking.errors import InputError


def read_file_prefix(path: str | Path, byte_count: int) -> bytes:
    """Return up to `byte_count` bytes. Raises `InputError` unless `path` is a regular file."""
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):
            raise InputError(f"{path}: is a directory, pipe or device, expected a regular file")
        with Path(path).open("rb") as file:
            return file.read(byte_count)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
