"""Write a result in the format that the file's suffix selects."""

import importlib
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.gait.analysis import Gait, analyze_gait
from imu_skeleton_tracking.io.motion_table import write_motion_table
from imu_skeleton_tracking.io.suffixes import (
    EXPORT_WRITERS,
    OPENSIM_MODEL_NAMES,
    RESULT_SUFFIXES,
    validate_suffix,
)
from imu_skeleton_tracking.io.writers.gait_tables import create_frame_table


def write_result(
    result: Result,
    path: str | Path,
    *,
    live: bool = False,
    gait: Gait | None = None,
    opensim_model: str = OPENSIM_MODEL_NAMES[0],
) -> tuple[str, ...]:
    """Write the file, and return a note on any data that the format cannot represent.

    A table also gets the activity, gait events and phase, which are causal with `live`. Pass `gait`
    if it is already computed. A `.mot` holds the coordinates of `opensim_model`.
    """
    suffix = validate_suffix(path, RESULT_SUFFIXES)
    if suffix not in EXPORT_WRITERS:
        gait = gait or analyze_gait(result.frames, result.motion.model)
        write_motion_table(result.motion, path, create_frame_table(result, gait, live))
        return ()
    if not any(np.isfinite(chunk.wxyz).any() for chunk in result.motion.pieces()):
        raise InputError(
            f"{path}: not written, since no segment was tracked. "
            "A .csv holds each sensor's state and the gait events"
        )
    module_name, function_name = EXPORT_WRITERS[suffix]
    write_export = getattr(importlib.import_module(f"{__package__}.{module_name}"), function_name)
    options = {"model_name": opensim_model} if suffix == ".mot" else {}
    return tuple(f"{path}: {note}" for note in write_export(result, Path(path), **options))
