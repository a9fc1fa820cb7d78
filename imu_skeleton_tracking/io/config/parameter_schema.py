"""The schema of a parameter file, derived from the parameter declarations.

It checks names and types. `Parameters` checks ranges and choices, for every source of values.
"""

import dataclasses
import difflib
from typing import Annotated, Any

from pydantic import BaseModel, Field, StrictBool, StrictInt, StrictStr, TypeAdapter, create_model

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.schema import (
    FiniteNumber,
    set_expectation,
    validate_document,
)
from imu_skeleton_tracking.parameters import Parameters

_MIN_NAME_SIMILARITY = 0.85  # difflib ratio; matches a typing error but no node-only parameter
_VALUE_TYPES: dict[type, Any] = {
    bool: Annotated[StrictBool, set_expectation("true or false")],
    int: Annotated[StrictInt, set_expectation("an integer")],
    float: Annotated[FiniteNumber, set_expectation("a finite number with a decimal point")],
    str: Annotated[StrictStr, set_expectation("a string")],
    tuple: Annotated[list[StrictStr], Field(strict=True), set_expectation("a list like [a, b]")],
}
_FIELDS: dict[str, Any] = {
    field.name: (_VALUE_TYPES[type(field.default)], None)
    for field in dataclasses.fields(Parameters)
}
_SCHEMA: TypeAdapter[BaseModel] = TypeAdapter(create_model("ParameterFile", **_FIELDS))


def find_similar_name(name: Any) -> str | None:
    """Return the parameter that `name` is, or is a likely misspelling of."""
    matches = difflib.get_close_matches(str(name).lower(), _FIELDS, 1, _MIN_NAME_SIMILARITY)
    return matches[0] if matches else None


def validate_parameters(values: dict[Any, Any]) -> Parameters:
    for name in values:
        if name not in _FIELDS:
            expectation = find_similar_name(name) or f"one of {', '.join(_FIELDS)}"
            raise InputError(f"{name} is not a parameter, expected {expectation}")
    return Parameters(**validate_document(_SCHEMA, values).model_dump(exclude_unset=True))
