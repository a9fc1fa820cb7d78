"""Parameters from YAML: flat `name: value` lines, or the nodes' ROS parameter file."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.yaml_file import load_yaml
from imu_skeleton_tracking.parameters import Parameters

_ROS_SECTION = "ros__parameters"
_NODE_NAME_PATTERN = re.compile(r"\*$|tracker|calibration")
_MAX_NAMESPACE_DEPTH = 4


def load_parameters(path: str | Path) -> Parameters:
    """Raises `InputError` for an unknown name, a wrong type or a value out of range."""
    from imu_skeleton_tracking.io.config import parameter_schema

    values = load_yaml(path, "parameter file")
    try:
        if any(isinstance(value, dict) for value in values.values()):
            values = _merge_node_sections(values, parameter_schema.find_similar_name)
        return parameter_schema.validate_parameters(values)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def load_node_value(path: str | Path, name: str) -> Any:
    """Return the unvalidated value of a node-only parameter in a ROS parameter file, or None."""
    values = load_yaml(path, "parameter file")
    if not any(isinstance(value, dict) for value in values.values()):
        return None
    try:
        return _merge_node_sections(values, lambda key: key == name).get(name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _merge_node_sections(
    document: dict[Any, Any], find_similar_name: Callable[[Any], object]
) -> dict[Any, Any]:
    """Return the values for this package's nodes. A node's own section overrides a wildcard.

    Node-only parameters are dropped. A likely misspelling is kept, so that validation reports it.
    """
    sections = [item for item in _iterate_sections(document) if _NODE_NAME_PATTERN.search(item[0])]
    if not sections:
        raise InputError(f"there is no {_ROS_SECTION} under /**, tracker_node or calibration_node")
    wildcard_values: dict[Any, Any] = {}
    node_values: dict[Any, Any] = {}
    for node_name, values in sections:
        merged = wildcard_values if node_name.endswith("*") else node_values
        for name, value in values.items():
            if find_similar_name(name) and merged.setdefault(name, value) != value:
                raise InputError(f"{name} differs between nodes: keep one wearer's parameters")
    return wildcard_values | node_values


def _iterate_sections(
    document: dict[Any, Any], depth: int = 0
) -> Iterator[tuple[str, dict[Any, Any]]]:
    """Yield each node's name and parameter values."""
    for name, value in document.items():
        if isinstance(value, dict) and _ROS_SECTION in value:
            values = value[_ROS_SECTION]
            yield str(name), values if isinstance(values, dict) else {}
        elif isinstance(value, dict) and depth < _MAX_NAMESPACE_DEPTH:
            yield from _iterate_sections(value, depth + 1)
