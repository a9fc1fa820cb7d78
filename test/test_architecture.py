"""Rules for the package's structure, checked on its syntax trees."""

import ast
from collections import defaultdict
from pathlib import Path

import pytest

PACKAGE_DIRECTORY = Path(__file__).parents[1] / "imu_skeleton_tracking"


@pytest.fixture(scope="module")
def nodes():
    """Every syntax node, with its module's path relative to the package."""
    return [
        (path.relative_to(PACKAGE_DIRECTORY), node)
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
        for node in ast.walk(ast.parse(path.read_bytes(), path))
    ]


def get_imported_libraries(node):
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom) and node.level == 0:
        return {node.module.partition(".")[0]}
    return set()


@pytest.mark.parametrize(("library", "subpackage"), [("rclpy", "ros"), ("torch", "training")])
def test_library_is_imported_by_one_subpackage(nodes, library, subpackage):
    paths = {path for path, node in nodes if library in get_imported_libraries(node)}
    assert paths
    assert not {path.as_posix() for path in paths if path.parts[0] != subpackage}


def test_class_names_are_unique(nodes):
    paths_by_name = defaultdict(list)
    for path, node in nodes:
        if isinstance(node, ast.ClassDef):
            paths_by_name[node.name].append(path.as_posix())
    assert not {name: paths for name, paths in paths_by_name.items() if len(paths) > 1}
