"""The schema of a YAML map: pairs of names."""

from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from imu_skeleton_tracking.io.config.schema import set_expectation, validate_document

_Name = Annotated[str, Field(min_length=1), set_expectation("one name, as in `pelvis: 00B40B91`")]
_SCHEMA = TypeAdapter(dict[str, _Name])


def validate_map(document: dict[Any, Any]) -> dict[str, str]:
    """Return the pairs, which may be nested under one key."""
    if len(document) == 1 and isinstance(nested := next(iter(document.values())), dict):
        document = nested
    return validate_document(_SCHEMA, document)
