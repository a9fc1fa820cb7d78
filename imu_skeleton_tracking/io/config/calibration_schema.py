"""The schemas of a calibration file, by format version. Unknown keys are ignored."""

import difflib
import functools
from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    Field,
    StrictBool,
    TypeAdapter,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.schema import (
    FiniteNumber,
    set_expectation,
    validate_document,
)
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK


class CalibrationFileLimits(NamedTuple):
    """Outside any estimate, so that only a damaged file or a wrong unit exceeds them."""

    min_length_m: float = 0.01
    max_length_m: float = 2.0
    max_gyroscope_bias_rad_s: float = 1.0
    max_variance: float = 1e6  # far from overflow
    quaternion_norm_tolerance: float = 1e-3  # admits values that are rounded to four decimals
    covariance_tolerance: float = 1e-4  # on symmetry and eigenvalues, over the largest element


LIMITS = CalibrationFileLimits()
_MIN_KEY_SIMILARITY = 0.72  # difflib ratio; `fix` and `is_fixed` match `fixed`


def _create_number_type(minimum: float, maximum: float) -> Any:
    return Annotated[FiniteNumber, Field(ge=minimum, le=maximum)]


def _create_list_type(item_type: Any, length: int) -> Any:
    return Annotated[list[item_type], Field(strict=True, min_length=length, max_length=length)]


def _create_vector_type(limit: float) -> Any:
    vector_type = _create_list_type(_create_number_type(-limit, limit), 3)
    return Annotated[vector_type, set_expectation(f"3 numbers within ±{limit:g}")]


def _normalize_quaternion(wxyz: list[float]) -> list[float]:
    norm = float(np.linalg.norm(wxyz))
    if abs(norm - 1) > LIMITS.quaternion_norm_tolerance:
        raise ValueError(f"a quaternion of norm 1, not {norm:.4g}")
    # A saved quaternion is not rescaled, so that it loads to the same bits.
    return [value / norm for value in wxyz] if abs(norm - 1) > 1e-12 else wxyz


def _check_covariance(rows: list[list[float]]) -> list[list[float]]:
    matrix = np.array(rows)
    tolerance = LIMITS.covariance_tolerance * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > tolerance or np.linalg.eigvalsh(matrix)[0] < -tolerance:
        raise ValueError("a symmetric positive semidefinite matrix")
    return rows


_Position: Any = _create_vector_type(LIMITS.max_length_m)
_GyroscopeBias: Any = _create_vector_type(LIMITS.max_gyroscope_bias_rad_s)
_Quaternion: Any = Annotated[
    _create_list_type(FiniteNumber, 4),
    set_expectation("4 numbers"),
    AfterValidator(_normalize_quaternion),
]
_Covariance: Any = Annotated[
    _create_list_type(_create_vector_type(LIMITS.max_variance), 3),
    set_expectation(f"3 by 3 numbers within ±{LIMITS.max_variance:g}"),
    AfterValidator(_check_covariance),
]
_Length: Any = Annotated[
    _create_number_type(LIMITS.min_length_m, LIMITS.max_length_m),
    set_expectation(f"{LIMITS.min_length_m:g} to {LIMITS.max_length_m:g} m"),
]


class _JointSchemaV1(BaseModel):
    position_m: _Position | None
    covariance_m2: _Covariance | None


class _SegmentSchemaV1(BaseModel):
    """Without `joints`, whose keys depend on the segment."""

    rotation_wxyz: _Quaternion | None
    standing_wxyz: _Quaternion | None = None
    covariance_rad2: _Covariance | None
    gyroscope_bias_rad_s: _GyroscopeBias | None

    @field_validator("covariance_rad2")
    @classmethod
    def require_rotation_covariance(cls, covariance: Any, info: ValidationInfo) -> Any:
        if covariance is None and info.data.get("rotation_wxyz") is not None:
            raise ValueError("a covariance, since rotation_wxyz is not null")
        return covariance


class _JointSchemaV2(BaseModel):
    position_m: _Position | None
    covariance_m2: _Covariance | None = None


class _SegmentSchemaV2(BaseModel):
    """Without `joints`, whose keys depend on the segment."""

    rotation_wxyz: _Quaternion | None
    fixed: Annotated[StrictBool, set_expectation("true or false")] = False
    standing_wxyz: _Quaternion | None = None
    covariance_rad2: _Covariance | None = None
    gyroscope_bias_rad_s: _GyroscopeBias | None = None

    @model_validator(mode="before")
    @classmethod
    def refuse_misspelled_fixed(cls, values: Any) -> Any:
        """Ignoring it would let an estimate replace the mounting."""
        keys = [str(key) for key in values if key != "fixed"] if isinstance(values, dict) else []
        for key in keys:
            if difflib.get_close_matches(key.lower(), ["fixed"], 1, _MIN_KEY_SIMILARITY):
                raise ValueError(f"the key fixed, not {key}")
        return values

    @field_validator("fixed")
    @classmethod
    def require_fixed_rotation(cls, is_fixed: bool, info: ValidationInfo) -> bool:
        if is_fixed and info.data.get("rotation_wxyz") is None:
            raise ValueError("false, since rotation_wxyz is null")
        return is_fixed


def validate_calibration(document: dict[Any, Any], version: int) -> dict[str, Any]:
    """Return `segments`, with those that the file has, and `lengths_m`. None is unknown."""
    names, segments = LOWER_BODY_WITH_TRUNK.segment_names, document.get("segments")
    if version > 1 and isinstance(segments, dict):  # every key is optional, so check the spelling
        for name in segments or ["no segment"]:
            if name not in names:
                raise InputError(f"segments has {name}, expected any of {', '.join(names)}")
    settings = validate_document(create_calibration_schema(version), document).model_dump()
    settings["segments"] = {name: item for name, item in settings["segments"].items() if item}
    return settings


@functools.cache
def create_calibration_schema(version: int) -> TypeAdapter[BaseModel]:
    model = LOWER_BODY if version == 1 else LOWER_BODY_WITH_TRUNK
    joint_type = _JointSchemaV1 if version == 1 else _JointSchemaV2
    segment_base = _SegmentSchemaV1 if version == 1 else _SegmentSchemaV2

    def create_mapping_type(
        value_types: Mapping[str, Any], base: type[BaseModel] = BaseModel
    ) -> type[BaseModel]:
        """Version 1 requires each key of `value_types`, and version 2 none."""
        default = ... if version == 1 else None
        fields: dict[str, Any] = {key: (value, default) for key, value in value_types.items()}
        return create_model("Mapping", __base__=base, **fields)

    segment_types = {}
    for index, name in enumerate(model.segment_names):
        joint_names = [model.joint_names[joint] for joint in model.get_joints(index)]
        joints_type = create_mapping_type(dict.fromkeys(joint_names, joint_type))
        segment_types[name] = create_mapping_type({"joints": joints_type}, segment_base)
    base = create_model("Segments", segments=create_mapping_type(segment_types))
    lengths_type = create_mapping_type(dict.fromkeys(model.bone_names, _Length | None))
    return TypeAdapter(create_mapping_type({"lengths_m": lengths_type}, base))
