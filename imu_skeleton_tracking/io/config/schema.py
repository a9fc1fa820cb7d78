"""Validate settings with pydantic, and report the first error as one line."""

import reprlib
from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from imu_skeleton_tracking.errors import InputError

# Bounded, since YAML aliases can nest a small file into a value of exponential size.
_VALUE_REPR = reprlib.Repr(maxlevel=2, maxlist=4, maxdict=2, maxstring=60)


def _parse_float_string(value: Any) -> Any:
    return float(value) if isinstance(value, str) else value  # YAML 1.1 reads 1e-3 as a string


# Strict, so that `true` is no number.
FiniteNumber = Annotated[
    float, Field(strict=True, allow_inf_nan=False), BeforeValidator(_parse_float_string)
]


def set_expectation(expectation: str) -> WrapValidator:
    """Return an annotation that reports any error in its type as "expected `expectation`"."""

    def validate_value(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(expectation) from None

    return WrapValidator(validate_value)


def validate_document[Settings](schema: TypeAdapter[Settings], document: Any) -> Settings:
    """Return the validated settings, or raise `InputError` with key path, value and expectation.

    Each value's type in `schema` has a `set_expectation`, and its own validators raise
    `ValueError(expectation)`. Any other error is then a missing key or a missing mapping.
    """
    try:
        return schema.validate_python(document)
    except ValidationError as error:
        details = error.errors()[0]
    key_path = ".".join(map(str, details["loc"]))
    if details["type"] == "missing":
        raise InputError(f"{key_path} is missing")
    value = "null" if details["input"] is None else _VALUE_REPR.repr(details["input"])
    expectation = details.get("ctx", {}).get("error", "lines like `name: value`")
    raise InputError(f"{key_path} is {value}, expected {expectation}")
