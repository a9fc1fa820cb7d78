"""The schema of a `--columns` file: a table's columns, units and scales."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator, TypeAdapter

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.schema import FiniteNumber, set_expectation, validate_document
from imu_skeleton_tracking.io.readers.units import (
    ACCELERATION_UNITS,
    ANGULAR_VELOCITY_UNITS,
    TIME_UNITS,
    Unit,
    find_unit,
    format_units,
)


def _create_unit_validator(units: Sequence[Unit], is_optional: bool = False) -> PlainValidator:
    def parse_unit(value: Any) -> Unit | None:
        unit = find_unit(value, units) if isinstance(value, str) else None
        if unit is None and not (is_optional and value is None):
            raise ValueError(format_units(units))
        return unit

    return PlainValidator(parse_unit)


def _refuse_unknown_key(_: Any) -> None:
    raise ValueError("no such key")  # a misspelled key would leave a scale at its default


_PositiveNumber = Annotated[FiniteNumber, Field(gt=0), set_expectation("a number above 0")]
_Column = Annotated[
    Annotated[int, Field(strict=True, ge=1)] | Annotated[str, Field(min_length=1)],
    BeforeValidator(lambda value: int(value) if str(value).isdecimal() else value),
    set_expectation("a column's name, or its number from 1"),
]
_SensorColumns = Annotated[
    list[_Column],
    Field(min_length=6, max_length=6),
    set_expectation("six column names or numbers from 1: acceleration x, y, z, then gyroscope"),
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Annotated[Any, PlainValidator(_refuse_unknown_key)]]


class _Scaling(_Section):
    """A value in its unit is the cell × `scale` / `counts_per_unit`: data sheets give either."""

    scale: _PositiveNumber = 1.0
    counts_per_unit: _PositiveNumber = 1.0

    def get_scale(self, unit: Unit) -> float:
        """Return the factor from a cell to SI."""
        return unit.scale * self.scale / self.counts_per_unit


class _Time(_Scaling):
    column: _Column
    unit: Annotated[Unit | None, _create_unit_validator(TIME_UNITS, is_optional=True)] = None
    wraps_at: _PositiveNumber = math.inf


class _Acceleration(_Scaling):
    unit: Annotated[Unit, _create_unit_validator(ACCELERATION_UNITS)]


class _AngularVelocity(_Scaling):
    unit: Annotated[Unit, _create_unit_validator(ANGULAR_VELOCITY_UNITS)]


class ColumnDeclaration(_Section):
    """`sensors` has the columns by sensor name, or one list if the file or a column names it."""

    time: _Time | None = None
    acceleration: _Acceleration
    angular_velocity: _AngularVelocity
    sensors: Any
    sensor_column: _Column | None = None

    def get_sensors(self) -> dict[str, list[int | str]]:
        """Return the columns by sensor name, which is "" for a single list."""
        return self.sensors if isinstance(self.sensors, dict) else {"": self.sensors}

    def get_columns(self) -> list[int | str]:
        columns = [column for sensor in self.get_sensors().values() for column in sensor]
        time_column = self.time.column if self.time else None
        return [column for column in (time_column, self.sensor_column, *columns) if column]


class _NamedSensors(ColumnDeclaration):
    sensors: Annotated[dict[str, _SensorColumns], Field(min_length=1)]
    sensor_column: Annotated[None, set_expectation("it only if sensors is one list")] = None


class _UnnamedSensor(ColumnDeclaration):
    sensors: _SensorColumns


def validate_columns(document: dict[Any, Any]) -> ColumnDeclaration:
    if not isinstance(sensors := document.get("sensors"), dict):
        return validate_document(TypeAdapter(_UnnamedSensor), document)
    for name in sensors:
        if not isinstance(name, str) or not name:
            raise InputError(f"the sensor name {name!r} is not text: put it in quotes")
    return validate_document(TypeAdapter(_NamedSensors), document)
