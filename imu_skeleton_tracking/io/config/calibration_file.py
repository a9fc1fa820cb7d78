"""A calibration as YAML. Every later release must read format versions 1 and 2.

Version 1 has every key of the seven segments. Version 2 requires only a segment's rotation, and
adds the trunk and `fixed`. Keys may be added without a new version, since a reader ignores unknown
keys. The version increases only when an older reader would misread the file.
"""

import itertools
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.config.yaml_file import load_yaml
from imu_skeleton_tracking.io.suffixes import CALIBRATION_SUFFIXES
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags, Floats

FORMAT_VERSIONS = (1, 2)
_MAX_BYTES = 100_000  # over ten times a saved file; parsing blocks the tracker node
_HEADER = """\
# One strapping of the sensors, from imu-skeleton. What is not known is null.
# rotation_wxyz turns the sensor's axes into the segment's. Joints are in the sensor's frame.
"""


class DefaultDeviations(NamedTuple):
    """Standard deviations for a value that a version 2 file gives without a covariance."""

    fixed_mounting_rad: float = math.radians(1)  # from a drawing
    mounting_rad: float = math.radians(5)
    joint_position_m: float = 0.02


DEFAULT_DEVIATIONS = DefaultDeviations()


def save_calibration(calibration: Calibration, path: str | Path) -> None:
    """Write the file atomically, in the oldest version that holds it. It loads to equal numbers."""
    has_mounting = np.isfinite(calibration.mounting_wxyz).all(axis=1)
    is_new = calibration.is_fixed | ~np.isin(calibration.model.segment_names, SEGMENTS)
    if not (needs_version_2 := (has_mounting & is_new).any()):
        calibration = calibration.convert_model(LOWER_BODY)
    model = calibration.model
    lengths_m = zip(model.bone_names, calibration.dimensions.bones_m, strict=True)
    document: dict[str, Any] = {
        "segments": {
            name: _serialize_segment(calibration, index)
            for index, name in enumerate(model.segment_names)
        },
        "lengths_m": {name: _serialize_array(length_m) for name, length_m in lengths_m},
    }
    # A file ends with a required key, so that it does not load if it is truncated anywhere.
    if needs_version_2:
        document = document | {"format_version": 2}
    else:
        document = {"format_version": 1} | document
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=200)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(_HEADER + text, encoding="utf-8")


def load_calibration(path: str | Path) -> Calibration:
    """The result has the trunk if the file does; `Calibration.convert_model` changes that.

    Raises `InputError` for a file that is missing, damaged or from a newer release.
    """
    from imu_skeleton_tracking.io.config.calibration_schema import validate_calibration

    document = load_yaml(path, "calibration file", max_bytes=_MAX_BYTES)
    # The version selects the schema, so it is checked first.
    version, newest_version = document.get("format_version"), FORMAT_VERSIONS[-1]
    if type(version) is not int or version < 1:
        raise InputError(
            f"{path}: not a calibration file: expected `format_version: {newest_version}`"
        )
    if version > newest_version:
        raise InputError(
            f"{path}: format_version {version} is newer than this release reads "
            f"({newest_version}). Update imu_skeleton_tracking"
        )
    try:
        settings = validate_calibration(document, version)
    except InputError as error:
        raise InputError(f"{path}: damaged calibration file: {error}") from error
    if version > 1:
        _add_default_covariances(settings["segments"].values())
    return _create_calibration(settings)


def preload_calibration_schemas() -> None:
    """Import pydantic and build the schemas, which the first load would otherwise do."""
    from imu_skeleton_tracking.io.config.calibration_schema import create_calibration_schema

    for version in FORMAT_VERSIONS:
        create_calibration_schema(version)


def check_replaceable(path: Path, calibration: Calibration) -> None:
    """Raise `InputError` unless saving to `path` creates a YAML file or replaces a calibration.

    A fixed mounting cannot be estimated again, so `calibration` must have each one of the file.
    """
    target = Path(os.path.realpath(path))
    for candidate in (path, target):
        if candidate.suffix.lower() not in CALIBRATION_SUFFIXES:
            raise InputError(f"{path}: not saved, since {candidate.name} must end in .yaml")
    if os.path.lexists(target):
        try:
            previous = load_calibration(target)
        except InputError as error:
            raise InputError(
                f"{path}: not saved, since only a valid calibration file may be replaced ({error})"
            ) from error
        lost_segments = previous.fixed_segments.difference(_list_fixed_segments(calibration))
        if names := ", ".join(sorted(lost_segments)):
            raise InputError(
                f"{path}: not saved, since it would lose the fixed mounting of {names}"
            )


def _list_fixed_segments(calibration: Calibration) -> list[str]:
    is_fixed = calibration.is_fixed & np.isfinite(calibration.mounting_wxyz).all(axis=1)
    return list(itertools.compress(calibration.model.segment_names, is_fixed))


def list_uncalibrated_segments(calibration: Calibration, is_active: Flags) -> list[str]:
    """Return the names of the active segments (S,) that have no mounting."""
    is_missing = is_active & np.isnan(calibration.mounting_wxyz).any(axis=1)
    return list(itertools.compress(calibration.model.segment_names, is_missing))


def _serialize_array(values: Floats) -> Any:
    return values.tolist() if np.isfinite(values).all() else None


def _serialize_segment(calibration: Calibration, segment: int) -> dict[str, Any]:
    is_fixed = calibration.model.segment_names[segment] in _list_fixed_segments(calibration)
    standing_wxyz = None
    if calibration.standing_wxyz is not None:
        standing_wxyz = _serialize_array(calibration.standing_wxyz[segment])
    return {
        "rotation_wxyz": _serialize_array(calibration.mounting_wxyz[segment]),
        **({"fixed": True} if is_fixed else {}),
        **({"standing_wxyz": standing_wxyz} if standing_wxyz else {}),
        "covariance_rad2": _serialize_array(calibration.mounting_covariance_rad2[segment]),
        "gyroscope_bias_rad_s": _serialize_array(calibration.gyroscope_bias_rad_s[segment]),
        "joints": {
            calibration.model.joint_names[joint]: {
                "position_m": _serialize_array(calibration.joint_position_m[joint, end]),
                "covariance_m2": _serialize_array(calibration.joint_covariance_m2[joint, end]),
            }
            for joint, end in calibration.model.get_lever_arms(segment)
        },
    }


def _add_default_covariances(segments: Iterable[dict[str, Any]]) -> None:
    defaults = DEFAULT_DEVIATIONS
    for segment in segments:
        if segment["rotation_wxyz"] and segment["covariance_rad2"] is None:
            std_rad = defaults.fixed_mounting_rad if segment["fixed"] else defaults.mounting_rad
            segment["covariance_rad2"] = std_rad**2 * np.eye(3)
        for joint in (segment["joints"] or {}).values():
            if joint and joint["position_m"] and joint["covariance_m2"] is None:
                joint["covariance_m2"] = defaults.joint_position_m**2 * np.eye(3)


def _create_calibration(settings: dict[str, Any]) -> Calibration:
    """What `settings` omit or have as None becomes NaN."""
    model = ModelParameters(tuple(settings["segments"])).model
    segments = [settings["segments"].get(name, {}) for name in model.segment_names]
    joint_ends = [
        [(segments[segment].get("joints") or {}).get(name) or {} for segment in pair]
        for name, pair in zip(model.joint_names, model.joint_segments, strict=True)
    ]
    position_m = np.array([_stack_values(ends, "position_m", (3,)) for ends in joint_ends])
    covariance_m2 = np.array([_stack_values(ends, "covariance_m2", (3, 3)) for ends in joint_ends])
    # The filter needs both, so a position without a covariance is unknown.
    position_m[np.isnan(covariance_m2).any(axis=(2, 3))] = np.nan
    bones_m = np.array(
        [(settings["lengths_m"] or {}).get(name) for name in model.bone_names], float
    )
    return Calibration(
        mounting_wxyz=_stack_values(segments, "rotation_wxyz", (4,)),
        mounting_covariance_rad2=_stack_values(segments, "covariance_rad2", (3, 3)),
        joint_position_m=position_m,
        joint_covariance_m2=covariance_m2,
        gyroscope_bias_rad_s=_stack_values(segments, "gyroscope_bias_rad_s", (3,)),
        dimensions=Dimensions(bones_m, model),
        fixed_segments=frozenset(
            n for n, item in settings["segments"].items() if item.get("fixed")
        ),
        standing_wxyz=_stack_values(segments, "standing_wxyz", (4,)),
    )


def _stack_values(entries: Iterable[dict[str, Any]], key: str, shape: tuple[int, ...]) -> Floats:
    """Return (len(entries), *shape), with NaN for None or a missing key."""
    return np.array([np.broadcast_to(np.array(entry.get(key), float), shape) for entry in entries])
