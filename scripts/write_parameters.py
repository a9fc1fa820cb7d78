"""Write config/parameters.yaml and docs/parameters.md from the declarations: `make generated`."""

import dataclasses
import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.ros.parameters import DYNAMIC_PARAMETERS, NodeParameters

ROOT = Path(__file__).resolve().parents[1]
GROUPS = [NodeParameters, ModelParameters, *reversed(Parameters.__bases__)]

YAML_HEADER = """\
# Every parameter of both nodes, at its default. Copy this file and keep what you change.
# Written by `make generated`. ROS cannot read an empty list: write [""].
/**:
  ros__parameters:"""
DYNAMIC_NAMES = ", ".join(f"`{name}`" for name in DYNAMIC_PARAMETERS)
PAGE_HEADER = f"""\
# Parameters

<!-- Written by `make generated` from the declarations in the source. -->

A parameter has one name everywhere, and its unit does not depend on the sample rate. A value of the
wrong type or out of range is refused by name.

| Where | How |
|---|---|
| Nodes | `imu-skeleton live -p height_m:=1.72`, or `--params-file` with a copy of \
[`config/parameters.yaml`](../config/parameters.yaml) |
| Launch files | `params_file:=FILE` |
| Command line | `imu-skeleton track --params-file FILE`: the nodes' file, or `name: value` lines |
| Python | `Parameters(height_m=1.72)` |

The nodes warn of a name that they do not know. In a ROS file, write an empty list as `[""]`.

`ros2 param set /tracker_node NAME VALUE` changes these until the node restarts:
{DYNAMIC_NAMES}.
A new `calibration_file` is only the services' default path, and is not loaded. The others are
read-only, since they shape the filter or decide which angles are valid.
"""


def get_own_fields(group: type) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(group) if field.name in group.__annotations__]


def get_group_title(group: type) -> str:
    name = group.__name__.removesuffix("Parameters")
    return {
        "Node": "Nodes only",
        "Model": "Sensor set",
        "Sensor": "Sensors",
        "Encoder": "Encoders",
    }.get(name, name)


def format_literal(value: Any) -> str:
    """Format for ROS, where a float needs a decimal point and a list needs an item."""
    if isinstance(value, float):
        return f"{value:.12f}".rstrip("0").replace(".", ".0" if value.is_integer() else ".")
    return json.dumps((list(value) or [""]) if isinstance(value, tuple) else value)


def format_constraint(field: dataclasses.Field[Any]) -> str:
    if within := field.metadata["within"]:
        return f"{within[0]:g} to {within[1]:g}"
    return ", ".join(field.metadata["choices"] or ())


def iterate_yaml_lines() -> Iterator[str]:
    yield YAML_HEADER
    for group in GROUPS:
        yield f"\n    # ---- {get_group_title(group)}"
        for field in get_own_fields(group):
            limits = f" ({format_constraint(field)})" if format_constraint(field) else ""
            text = field.metadata["description"] + limits
            yield ""
            yield textwrap.fill(text, 100, initial_indent="    # ", subsequent_indent="    # ")
            if isinstance(field.default, tuple) and field.default:
                yield f"    {field.name}:"
                yield from (f"      - {format_literal(item)}" for item in field.default)
            else:
                yield f"    {field.name}: {format_literal(field.default)}"


def iterate_page_lines() -> Iterator[str]:
    yield PAGE_HEADER
    for group in GROUPS:
        yield f"## {get_group_title(group)}\n"
        yield "| Name | Default | Allowed | Meaning |\n|---|---|---|---|"
        for field in get_own_fields(group):
            description = field.metadata["description"].replace("|", "\\|")
            items = field.default if isinstance(field.default, tuple) else (field.default,)
            default_text = ", ".join(f"`{format_literal(item)}`" for item in items) or "none"
            constraint = format_constraint(field)
            yield f"| `{field.name}` | {default_text} | {constraint} | {description} |"
        yield ""


def generate_files() -> dict[Path, str]:
    return {
        ROOT / "config/parameters.yaml": "\n".join(iterate_yaml_lines()) + "\n",
        ROOT / "docs/parameters.md": "\n".join(iterate_page_lines()),
    }


if __name__ == "__main__":
    for path, text in generate_files().items():
        path.write_text(text, encoding="utf-8")
