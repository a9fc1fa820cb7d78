"""Parse a YAML settings file, with one-line errors."""

from pathlib import Path
from typing import Any

import yaml

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.regular_file import read_file_prefix

_MAX_BYTES = 1_000_000


def read_settings_file(path: str | Path, file_kind: str, max_bytes: int = _MAX_BYTES) -> bytes:
    """Return the content. The size limit refuses a recording that was given by mistake."""
    content = read_file_prefix(path, max_bytes + 1)
    if len(content) > max_bytes:
        raise InputError(f"{path}: is over {max_bytes / 1e6:g} MB, too large for a {file_kind}")
    return content


def load_yaml(
    path: str | Path, file_kind: str, *, as_strings: bool = False, max_bytes: int = _MAX_BYTES
) -> dict[Any, Any]:
    """Return the top-level mapping. With `as_strings`, a device id such as `0012` is no number."""
    content = read_settings_file(path, file_kind, max_bytes)
    try:
        loader = (yaml.BaseLoader if as_strings else yaml.SafeLoader)(content)
        root = loader.get_single_node()
        _check_unique_keys(root, set())
        document = root and loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        location = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{path}: damaged {file_kind}: {location}{error.problem}") from error
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged {file_kind}: it is not YAML in UTF-8") from error
    if not isinstance(document, dict):
        cause = "it is empty" if document is None else "expected lines like `name: value`"
        raise InputError(f"{path}: not a {file_kind}: {cause}")
    return document


def _check_unique_keys(node: yaml.Node | None, visited_ids: set[int]) -> None:
    """PyYAML silently keeps the last value of a duplicate key."""
    if not isinstance(node, yaml.MappingNode) or id(node) in visited_ids:
        return
    visited_ids.add(id(node))
    keys = set()
    for key, value in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in keys:
                problem = f"{key.value} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.add(key.value)
        _check_unique_keys(value, visited_ids)
