"""Lower-body motion from body-worn IMUs, with no magnetometer, pose or tape measure.

The public names are imported on first use, so that a process loads only the libraries it needs.
"""

import importlib
from typing import Any

_MODULES = {
    "ANGLE_NAMES": "model.lower_body",
    "SEGMENTS": "model.lower_body",
    "Calibrator": "calibration.calibrator",
    "EncoderStream": "timing.recording",
    "Frames": "timing.frames",
    "InputError": "errors",
    "Motion": "kinematics.motion",
    "Parameters": "parameters",
    "Recording": "timing.recording",
    "Result": "batch.result",
    "SegmentState": "kinematics.segment_state",
    "Stream": "timing.recording",
    "Synchroniser": "timing.synchronizer",
    "Tracker": "tracker",
    "find_activity": "gait.result_analysis",
    "find_cycles": "gait.result_analysis",
    "find_events": "gait.result_analysis",
    "find_strides": "gait.result_analysis",
    "load_calibration": "io.config.calibration_file",
    "read_recording": "io.readers.read",
    "save_calibration": "io.config.calibration_file",
    "simulate": "simulation",
    "track": "pipeline",
    "track_session": "pipeline",
    "write_result": "io.writers.write",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
