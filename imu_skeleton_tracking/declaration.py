"""Parameter declarations. ROS parameters, YAML and the reference docs derive from them."""

import dataclasses
import sys
from dataclasses import dataclass
from typing import Any

from imu_skeleton_tracking.errors import InputError


def declare_parameter[Value](
    default: Value,
    description: str,
    *,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> Value:
    """Return a field of a `Declared` dataclass: a bool, int, float, str or tuple of str."""
    metadata = {"description": description, "within": within, "choices": choices}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Declared:
    """A group of parameters that validates each value against its declaration."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _validate_value(field, getattr(self, field.name))
            object.__setattr__(self, field.name, value)


def _validate_value(field: dataclasses.Field[Any], value: Any) -> Any:
    """Return `value` in the declared type. The default is valid even outside `within`."""
    value_type = type(field.default)
    is_number = value_type is float and isinstance(value, int | float)
    if is_number and not abs(value) <= sys.float_info.max:
        raise InputError(f"{field.name} is {value}, expected a finite number")
    if (value_type is float and type(value) is int) or (
        value_type is tuple and type(value) is list
    ):
        value = value_type(value)
    if not isinstance(value, value_type):
        raise InputError(f"{field.name} is {value!r}, expected a value like {field.default!r}")
    if value == ("",):  # a ROS parameter file cannot hold an empty list
        return ()
    within, choices = field.metadata["within"], field.metadata["choices"]
    if within and value != field.default and not within[0] <= value <= within[1]:
        raise InputError(f"{field.name} is {value}, expected {within[0]:g} to {within[1]:g}")
    for item in value if isinstance(value, tuple) else (value,):
        if choices and item not in choices:
            raise InputError(f"{field.name} is {item!r}, expected one of {', '.join(choices)}")
    return value
