"""Atomic file replacement: a crash leaves either the complete old file or the complete new one."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from imu_skeleton_tracking.errors import InputError


@contextmanager
def write_atomically(path: str | Path) -> Iterator[Path]:
    """Yield a temporary path of the same name, which replaces `path` when the block succeeds.

    A symbolic link is followed. A directory, pipe or device is never replaced.
    """
    target = Path(os.path.realpath(path))
    try:
        if os.path.lexists(target) and not target.is_file():
            raise InputError(f"{path}: cannot be written: it is not a regular file")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as directory:
            temporary_path = Path(directory) / Path(path).name
            yield temporary_path
            if temporary_path.is_file():
                with temporary_path.open("rb+") as file:
                    os.fsync(file.fileno())
                if target.is_file():
                    shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
