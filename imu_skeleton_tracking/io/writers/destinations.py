"""Output paths. They are resolved and checked before tracking starts, so that no work is lost."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.sources import RecordingSource
from imu_skeleton_tracking.io.suffixes import validate_suffix


def create_unique_names(sources: Sequence[RecordingSource]) -> list[str]:
    """Return the sources' names. Duplicates are prefixed with their directories, or numbered."""
    directories = [list(Path(source.label).resolve().parent.parts[1:]) for source in sources]
    names = [source.name for source in sources]
    while duplicate_groups := _find_duplicates(names):
        for indices in duplicate_groups:
            if len({tuple(directories[index]) for index in indices}) > 1:
                for index in indices:
                    names[index] = "_".join([*directories[index][-1:], names[index]])
                    del directories[index][-1:]
            else:
                for number, index in enumerate(indices[1:], 2):
                    names[index] += f"_{number}"
    return names


def resolve_output_paths(
    argument: str, names: Sequence[str], suffixes: Sequence[str], default_suffix: str | None = None
) -> list[Path]:
    """Return one path per name: `argument` if it is a file, else a file in that directory.

    A file must have one of `suffixes`. `default_suffix` defaults to the first of them.
    """
    path = Path(argument).expanduser()
    is_directory = path.is_dir() or argument.endswith(("/", os.sep)) or not path.suffix
    if is_directory or (len(names) > 1 and path.suffix.lower() not in suffixes):
        return [path / (name + (default_suffix or suffixes[0])) for name in names]
    if len(names) > 1:
        raise InputError(f"{argument}: there are {len(names)} recordings, so give a directory")
    validate_suffix(path, suffixes)
    return [path]


def check_writable(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse an output that would replace an input or another output, or cannot be created."""
    files = [file for path in inputs for file in (path.iterdir() if path.is_dir() else [path])]
    input_ids = {_get_file_id(file) for file in files if file.exists()}
    output_counts = Counter(path.resolve() for path in outputs)
    for path in outputs:
        directory = next(parent for parent in path.resolve().parents if parent.exists())
        if path.exists() and _get_file_id(path) in input_ids:
            raise InputError(f"{path}: this is an input, and would be lost. Give another output")
        if output_counts[path.resolve()] > 1:
            raise InputError(f"{path}: two outputs have this name")
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot be written: it is not a file")
        if not (directory.is_dir() and os.access(directory, os.W_OK)):
            raise InputError(f"{path}: cannot be written: {directory} is not a writable directory")


def _find_duplicates(names: list[str]) -> list[list[int]]:
    """Return groups of indices. The comparison ignores case, as Windows and macOS do."""
    groups: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        groups.setdefault(name.casefold(), []).append(index)
    return [indices for indices in groups.values() if len(indices) > 1]


def _get_file_id(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
