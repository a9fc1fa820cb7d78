"""OpenSim files: model coordinates (.mot) and body orientations (.sto).

OpenSim's axes are X forward, Y up and Z right. A withheld value is `NaN`, which OpenSim reads. What
has no sensor has no column, so that the model keeps its default there.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.suffixes import OPENSIM_MODEL_NAMES
from imu_skeleton_tracking.io.writers.export import (
    EulerAngleUnwrapper,
    describe_dropped_rows,
    iterate_masked_chunks,
    write_rows,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.numerics.so3_batch import rotate

_BODY_NAMES = {
    SegmentKind.PELVIS: "pelvis",
    SegmentKind.THIGH: "femur",
    SegmentKind.SHANK: "tibia",
    SegmentKind.FOOT: "calcn",
    SegmentKind.TRUNK: "torso",
}
_R_OPENSIM_WORLD = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_PELVIS_COORDINATES = [f"pelvis_{name}" for name in ("tilt", "list", "rotation", "tx", "ty", "tz")]
# All the models have these angles with the same names and rotation order. Their knee and ankle
# have one degree of freedom each.
_ANGLE_PREFIXES = ("hip_", "knee_angle", "ankle_angle", "lumbar_")
# In a file of version 1, OpenSim reads the first NaN as 0 and silently stops reading.
_VERSION_LINE = "version=3"


class OpenSimModel(NamedTuple):
    """From the unscaled model's file in opensim-org/opensim-models."""

    file_name: str
    pelvis_origin_m: tuple[float, float, float]  # from the midpoint of the hips, in our axes
    knee_sign: float = 1.0
    has_patella: bool = True
    is_lumbar_locked: bool = False
    is_pelvis_clamped: bool = False


_MODELS = {
    "opensense": OpenSimModel(
        "Rajagopal2015_opensense.osim", (0.0642, 0.0, 0.0802), is_lumbar_locked=True
    ),
    "rajagopal": OpenSimModel("Rajagopal2016.osim", (0.0563, 0.0, 0.0785), is_pelvis_clamped=True),
    "gait2392": OpenSimModel(
        "gait2392_thelen2003muscle.osim", (0.0707, 0.0, 0.0661), knee_sign=-1.0, has_patella=False
    ),
}
# Of `_PELVIS_COORDINATES` where they are clamped, in degrees and metres.
_PELVIS_RANGES = np.array([(-90, 90), (-90, 90), (-90, 90), (-5, 5), (-1, 2), (-3, 3)])


def get_body_names(model: KinematicModel) -> tuple[str, ...]:
    """Return the Rajagopal body of each segment."""
    return tuple(
        segment.name.replace(segment.kind.name.lower(), _BODY_NAMES[segment.kind])
        for segment in model.segments
    )


BODIES = get_body_names(LOWER_BODY)


def write_mot(result: Result, path: Path, model_name: str = OPENSIM_MODEL_NAMES[0]) -> list[str]:
    """Write the coordinates of the named model. Values outside its ranges are not clamped."""
    if model_name not in _MODELS:
        raise InputError(f"opensim_model={model_name!r}, expected one of {', '.join(_MODELS)}")
    target, model, is_active = _MODELS[model_name], result.motion.model, result.motion.is_active
    is_angle_active = np.repeat(is_active[model.joint_segments].all(axis=1), 3)
    is_coordinate = np.array([name.startswith(_ANGLE_PREFIXES) for name in model.angle_names])
    angle_names = list(itertools.compress(model.angle_names, is_coordinate & is_angle_active))
    omitted_names = list(itertools.compress(model.angle_names, is_coordinate & ~is_angle_active))
    signs = np.array([target.knee_sign if "knee" in name else 1.0 for name in angle_names])
    # The patella's coordinate is coupled to the knee. OpenSim reads it in radians in any file.
    knee_names = [name for name in angle_names if "knee" in name and target.has_patella]
    has_pelvis, unwrapper = is_active[model.pelvis], EulerAngleUnwrapper()
    names = [*_PELVIS_COORDINATES * int(has_pelvis), *angle_names]
    names += [f"{name}_beta" for name in knee_names]

    def compute_coordinates(motion: Motion) -> pl.DataFrame:
        columns = [
            *([_compute_pelvis_coordinates(motion, target, unwrapper)] if has_pelvis else []),
            np.degrees(_select_angles_rad(motion, angle_names)) * signs,
            _select_angles_rad(motion, knee_names),
        ]
        return pl.DataFrame(np.hstack(columns).round(6), orient="row")

    row_count = compute_monotonic_mask(result.motion.time_s).sum()
    size_lines = [f"nRows={row_count}", f"nColumns={len(names) + 1}"]
    header = [f"Coordinates of {target.file_name}", _VERSION_LINE, *size_lines, "inDegrees=yes"]
    notes = _write_storage_file(result.motion, path, header, names, compute_coordinates)
    notes += _describe_omissions([*_PELVIS_COORDINATES * int(not has_pelvis), *omitted_names])
    if target.is_lumbar_locked and any(name.startswith("lumbar") for name in names):
        notes.append(
            f"{target.file_name} locks the lumbar coordinates: unlock them to see the trunk"
        )
    if target.is_pelvis_clamped:
        notes += _describe_clamped_pelvis(result.motion, target)
    return notes


def _compute_pelvis_coordinates(
    motion: Motion, target: OpenSimModel, unwrapper: EulerAngleUnwrapper
) -> Floats:
    """Return (T, 6) the values of `_PELVIS_COORDINATES`, in degrees and metres."""
    wxyz = motion.wxyz[:, motion.model.pelvis]
    origin_m = motion.position_m[:, motion.model.pelvis] + rotate(
        wxyz, np.array(target.pelvis_origin_m)
    )
    angles_deg = np.degrees(unwrapper.compute_angles_rad(wxyz)) * [-1, 1, 1]
    return np.hstack([angles_deg, origin_m @ _R_OPENSIM_WORLD.T])


def _describe_clamped_pelvis(motion: Motion, target: OpenSimModel) -> list[str]:
    is_clamped, unwrapper = np.zeros(len(_PELVIS_COORDINATES), bool), EulerAngleUnwrapper()
    for chunk in motion.pieces():
        values = _compute_pelvis_coordinates(chunk, target, unwrapper)
        is_clamped |= ((values < _PELVIS_RANGES[:, 0]) | (values > _PELVIS_RANGES[:, 1])).any(
            axis=0
        )
    names = ", ".join(itertools.compress(_PELVIS_COORDINATES, is_clamped))
    return (
        [f"the motion exceeds the ranges of {names}: unclamp them in {target.file_name}"]
        if names
        else []
    )


def _describe_omissions(names: Sequence[str]) -> list[str]:
    return [f"left out for lack of sensors: {', '.join(names)}"] if names else []


def write_sto(result: Result, path: Path) -> list[str]:
    """Write each body's orientation in the ground frame, under OpenSense's IMU frame names."""
    all_names = [f"{body}_imu" for body in get_body_names(result.motion.model)]
    is_active = result.motion.is_active
    names = list(itertools.compress(all_names, is_active))

    def format_orientations(motion: Motion) -> pl.DataFrame:
        wxyz = motion.wxyz[:, is_active]
        wxyz[..., 1:] = wxyz[..., 1:] @ _R_OPENSIM_WORLD.T
        joined = pl.concat_str(pl.all(), separator=",")
        return pl.DataFrame(
            [
                pl.DataFrame(wxyz[:, index].round(7), orient="row").select(joined.alias(name))[name]
                for index, name in enumerate(names)
            ]
        )

    time_s = result.motion.time_s
    intervals_s = np.diff(time_s[compute_monotonic_mask(time_s)])
    rate_lines = [f"DataRate={1 / np.median(intervals_s):.6f}"] if len(intervals_s) else []
    header = [*rate_lines, "DataType=Quaternion", _VERSION_LINE]
    notes = _write_storage_file(result.motion, path, header, names, format_orientations)
    return notes + _describe_omissions(list(itertools.compress(all_names, ~is_active)))


def _select_angles_rad(motion: Motion, names: Sequence[str]) -> Floats:
    return motion.angles_rad[:, [motion.model.angle_names.index(name) for name in names]]


def _write_storage_file(
    motion: Motion,
    path: Path,
    header: list[str],
    names: list[str],
    create_table: Callable[[Motion], pl.DataFrame],
) -> list[str]:
    is_monotonic = compute_monotonic_mask(motion.time_s)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write("\n".join([*header, "endheader", "\t".join(["time", *names]), ""]).encode())
        for chunk in iterate_masked_chunks(motion, is_monotonic):
            table = create_table(chunk).insert_column(0, pl.Series("time", chunk.time_s))
            write_rows(file, table, "\t")
    return describe_dropped_rows(is_monotonic)
