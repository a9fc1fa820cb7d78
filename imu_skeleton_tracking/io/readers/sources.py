"""Group files, directories and wildcards into recordings."""

import dataclasses
import glob
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers import ximu3
from imu_skeleton_tracking.io.readers.bag_files import is_ros2_bag_directory
from imu_skeleton_tracking.io.readers.columns_template import UnknownTableError
from imu_skeleton_tracking.io.readers.format_detection import summarize_input
from imu_skeleton_tracking.io.readers.reader_result import InputSummary

if TYPE_CHECKING:
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration

_MAX_LISTED_ERRORS = 20


@dataclass(frozen=True)
class RecordingSource:
    """The files of one recording."""

    name: str  # the stem of its output files
    label: str  # for messages
    paths: tuple[Path, ...]
    notes: tuple[str, ...] = ()
    error: str = ""  # why a directory has no recording


def find_sources(
    arguments: Iterable[str | Path], columns: "ColumnDeclaration | None" = None
) -> list[RecordingSource]:
    """Return the recordings. An unreadable argument is returned too: reading it gives the error."""
    sources: list[RecordingSource] = []
    files: list[Path] = []
    for path in dict.fromkeys(path for argument in arguments for path in _expand_glob(argument)):
        device_file = ximu3.find_device_file(path)
        if path.is_dir() and not is_ros2_bag_directory(path) and not device_file:
            sources += _find_directory_sources(path, columns)
        else:
            files.append(device_file or path)
    summaries = dict.fromkeys(files, InputSummary())
    if len(files) > 1:
        summaries |= _summarize_inputs(files, columns)[0]
    return sources + _group_by_trial(summaries, None)


def _expand_glob(argument: str | Path) -> list[Path]:
    """Windows shells leave wildcard expansion to the program."""
    path = Path(argument).expanduser()
    if path.exists():
        return [path]
    # The existing part of the path is literal, even if it contains `[`, `*` or `?`.
    root = next((parent for parent in path.parents if parent.is_dir()), Path(path.anchor))
    matches = glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return [root / match for match in sorted(matches)] or [path]


def _summarize_inputs(
    paths: Iterable[Path], columns: "ColumnDeclaration | None"
) -> tuple[dict[Path, InputSummary], list[InputError]]:
    """Return the summaries of those paths that are readable, and the errors of the others."""
    summaries, errors = {}, []
    for path in paths:
        try:
            summaries[path] = summarize_input(path, columns)
        except InputError as error:
            errors.append(error)
    return summaries, errors


def _find_directory_sources(
    directory: Path, columns: "ColumnDeclaration | None"
) -> list[RecordingSource]:
    """Unreadable entries are skipped, with a note if they have the suffix of a readable one."""
    entries = [path for path in sorted(directory.iterdir()) if not path.name.startswith(".")]
    paths = [ximu3.find_device_file(entry) or entry for entry in entries]
    summaries, errors = _summarize_inputs([path for path in paths if _is_input(path)], columns)
    if not summaries:
        error = _describe_unreadable_directory(directory, errors)
        return [dataclasses.replace(_create_single_path_source(directory), error=error)]
    suffixes = {path.suffix.lower() for path in summaries} - {""}
    skipped = [p.name for p in paths if p not in summaries and p.suffix.lower() in suffixes]
    sources = _group_by_trial(summaries, directory)
    if skipped:
        note = f"{', '.join(skipped)}: skipped (no IMU data that can be read)"
        sources[0] = dataclasses.replace(sources[0], notes=(note,))
    return sources


def _is_input(path: Path) -> bool:
    return not path.is_dir() or is_ros2_bag_directory(path)


def _describe_unreadable_directory(directory: Path, errors: Sequence[InputError]) -> str:
    """Return a line per file, and then the details of the first unknown table."""
    lines = [f"{directory}: the directory holds no IMU recording that can be read"]
    lines[0] += ":" if errors else ". For those in its subdirectories, give a wildcard"
    for error in errors[:_MAX_LISTED_ERRORS]:
        lines.append(f"  {error.summary if isinstance(error, UnknownTableError) else error}")
    if len(errors) > _MAX_LISTED_ERRORS:
        lines.append(f"  and {len(errors) - _MAX_LISTED_ERRORS} more files")
    details = (error.details for error in errors if isinstance(error, UnknownTableError))
    return "\n".join([*lines, *next(filter(None, details), ())])


def _create_single_path_source(path: Path) -> RecordingSource:
    resolved = path.resolve()
    return RecordingSource(resolved.name if path.is_dir() else resolved.stem, str(path), (path,))


def _find_main_tables(summaries: Mapping[Path, InputSummary]) -> dict[Path, Path]:
    """Return the table that each table of one sensor extends: `imu_trunk.csv` extends `imu.csv`."""
    main_paths = {}
    for path, summary in summaries.items():
        if len(summary.sensor_names) != 1:
            continue
        for separator in re.finditer(r"[\W_]", path.stem):
            main_path = path.with_name(path.stem[: separator.start()] + path.suffix or path.name)
            names = summaries.get(main_path, InputSummary()).sensor_names
            if len(names) > 1 and summary.sensor_names[0] not in names:
                main_paths[path] = main_path
    return main_paths


def _group_by_trial(
    summaries: Mapping[Path, InputSummary], directory: Path | None
) -> list[RecordingSource]:
    """Single-sensor files form one recording if they share a directory and a trial name."""
    sources: dict[Path, RecordingSource] = {}
    groups: dict[tuple[Path, str], list[Path]] = {}
    main_paths = _find_main_tables(summaries)
    summaries = {path: summary for path, summary in summaries.items() if path not in main_paths}
    name_counts = Counter(
        (path.parent, summary.sensor_names) for path, summary in summaries.items()
    )
    for path, summary in summaries.items():
        trial = summary.trial_name
        if len(summary.sensor_names) == 1 and name_counts[path.parent, summary.sensor_names] == 1:
            trial = ""
        if trial is None:
            sources[path] = _create_single_path_source(path)
        else:
            parent = path.absolute().parents[1] if ximu3.is_device_file(path) else path.parent
            groups.setdefault((directory or parent, trial), []).append(path)
    for path, main_path in main_paths.items():
        source = sources[main_path]
        sources[main_path] = dataclasses.replace(source, paths=(*source.paths, path))
    return [*sources.values(), *_create_group_sources(groups, directory is not None)]


def _create_group_sources(
    groups: Mapping[tuple[Path, str], list[Path]], is_directory_given: bool
) -> list[RecordingSource]:
    """`groups` has the single-sensor files by directory and trial name."""
    sources = []
    # Files that were renamed after their segments have no trial name in common.
    parents = [parent for parent, _ in groups]
    if len(set(parents)) == 1 and all(len(files) == 1 for files in groups.values()):
        groups = {(parents[0], ""): [files[0] for files in groups.values()]}
    for (parent, trial), files in groups.items():
        if len(files) == 1 and not is_directory_given:
            sources.append(_create_single_path_source(files[0]))
        elif trial and parents.count(parent) > 1:
            sources.append(RecordingSource(trial, f"{parent / trial}*", tuple(files)))
        else:
            sources.append(RecordingSource(parent.resolve().name, str(parent), tuple(files)))
    return sources
