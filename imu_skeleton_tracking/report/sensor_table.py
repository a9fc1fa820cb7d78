"""The table of mountings, formatted as text."""

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import to_matrix
from imu_skeleton_tracking.report.labels import UNKNOWN_TEXT, format_number

SENSOR_HEADER = (
    "Segment",
    "State at the end",
    "Valid frames",
    "Forward",
    "Up",
    "Mounting (w x y z)",
    "Uncertainty about X, Y, Z",
    "Length",
)


def _format_nearest_axis(direction: Floats) -> str:
    if np.isnan(direction).any():
        return UNKNOWN_TEXT
    axis = int(np.abs(direction).argmax())
    angle_deg = np.degrees(np.arccos(min(abs(direction[axis]), 1.0)))
    return f"{'+' if direction[axis] > 0 else '−'}{'xyz'[axis]}, {angle_deg:.0f}° off"


def _format_vector(values: Floats, digits: int, unit: str = "") -> str:
    if np.isnan(values).any():
        return UNKNOWN_TEXT
    return "  ".join(format_number(value, digits, unit) for value in values)


def format_sensor_rows(result: Result, valid_fractions: Floats) -> list[tuple[str, ...]]:
    """Return a row for each segment that is not ABSENT. `valid_fractions` (S,) are of frames."""
    calibration, motion, model = result.calibration, result.motion, result.motion.model
    R_segment_imu = to_matrix(calibration.mounting_wxyz)
    variances_rad2 = np.diagonal(calibration.mounting_covariance_rad2, axis1=1, axis2=2)
    lengths_m = np.full(model.segment_count, np.nan)
    # A bone is measured only between two tracked joints. Other lengths are standard proportions.
    is_measured = (valid_fractions > 0)[model.joint_segments[model.bone_joints]].all(axis=(1, 2))
    lengths_m[model.bone_segments[is_measured]] = calibration.dimensions.bones_m[is_measured]
    return [
        (
            segment,
            SegmentState(motion.state[-1, index]).name.lower(),
            # Rounded down, so that 100 % means every frame.
            format_number(np.floor(1000 * valid_fractions[index]) / 10, 1, " %"),
            _format_nearest_axis(R_segment_imu[index, 0]),
            _format_nearest_axis(R_segment_imu[index, 2]),
            _format_vector(calibration.mounting_wxyz[index], 3),
            _format_vector(np.degrees(np.sqrt(variances_rad2[index])), 1, "°"),
            format_number(100 * lengths_m[index], 1, " cm"),
        )
        for index, segment in enumerate(model.segment_names)
        if motion.is_active[index]
    ]
