"""The storage files of a ROS 2 bag's directory, whose `metadata.yaml` a power cut may have lost."""

import re
from pathlib import Path, PurePath

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.yaml_file import load_yaml

_METADATA_NAME = "metadata.yaml"
_STORAGE_PATTERN = re.compile(r"(?P<base>[^.].*?)(_(?P<index>\d+))?\.(mcap|db3)(\.zstd)?")


def is_ros2_bag_directory(path: Path) -> bool:
    """Without metadata, the files must be numbered as the recorder numbers a split bag's."""
    matches = _match_storage_files(path) if path.is_dir() else []
    if not matches or (path / _METADATA_NAME).is_file():
        return bool(matches)
    bases, indices = ({match[group] for match in matches} for group in ("base", "index"))
    is_split = len(bases) == 1 and None not in indices
    return is_split and ("0" in indices or path.resolve().name in bases)


def find_storage_files(directory: Path) -> tuple[list[Path], list[str]]:
    """Return the bag's files in recording order, and notes on those that the metadata lacks."""
    listed_names = _read_listed_names(directory)
    listed_bases = {m["base"] for m in map(_STORAGE_PATTERN.fullmatch, listed_names) if m}
    matches = _match_storage_files(directory)
    matches = [match for match in matches if match["base"] in listed_bases] or matches
    matches.sort(key=lambda match: (int(match["index"] or 0), match[0]))
    names = {match[0] for match in matches}
    # The recorder deletes a file after it has compressed it, so a pair means an incomplete copy.
    incomplete_names = {f"{name}.zstd" for name in names}
    paths = [directory / match[0] for match in matches if match[0] not in incomplete_names]
    missing = [name for name in listed_names if name not in names | incomplete_names]
    return paths, [f"{directory}: {name} is in {_METADATA_NAME}, but missing" for name in missing]


def _match_storage_files(directory: Path) -> list[re.Match[str]]:
    names = (path.name for path in directory.iterdir() if path.is_file())
    return list(filter(None, map(_STORAGE_PATTERN.fullmatch, names)))


def _read_listed_names(directory: Path) -> list[str]:
    """Return the file names in the metadata, or none if that is missing or damaged."""
    try:
        metadata = load_yaml(directory / _METADATA_NAME, "bag's metadata", as_strings=True)
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return [PurePath(path).name for path in paths]
    except (InputError, KeyError, TypeError):
        return []
