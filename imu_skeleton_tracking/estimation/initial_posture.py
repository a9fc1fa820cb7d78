"""The posture that known mountings give before any heading is measured, and its plausibility."""

import math

import numpy as np

from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, inverse, multiply, to_matrix

# Sitting, leaning and pedalling pass. Outside these limits, a sensor has probably been moved.
_MAX_ROLL_SINE = math.sin(math.radians(20))
_MAX_PITCH_RAD = np.radians(
    tabulate_by_kind({SegmentKind.THIGH: 150, SegmentKind.SHANK: 110}, default=80)
)
_FLEXION_RANGE_RAD = np.radians(
    tabulate_by_kind(
        {
            JointKind.HIP: (-40, 135),
            JointKind.KNEE: (-20, 150),
            JointKind.ANKLE: (-55, 45),
            JointKind.LUMBAR: (-70, 50),
        }
    )
)


def align_lateral_axes(wxyz: Floats, mounting_wxyz: Floats) -> Floats:
    """Rotate IMU orientations (S, 4) about the vertical until every segment faces along X."""
    y_axes = to_matrix(multiply(wxyz, inverse(mounting_wxyz)))[..., 1]
    return multiply(from_axis_angle(2, np.arctan2(y_axes[:, 0], y_axes[:, 1])), wxyz)


def is_posture_plausible(model: KinematicModel, wxyz: Floats, mounting_wxyz: Floats) -> Flags:
    """Test each joint (J,) for a sagittal posture within its range. Only the tilts are used."""
    up = to_matrix(multiply(wxyz, inverse(mounting_wxyz)))[:, 2]  # in the segments' frames
    pitch_rad = np.arctan2(-up[:, 0], up[:, 2])
    is_sagittal = np.abs(up[:, 1]) < _MAX_ROLL_SINE
    is_sagittal &= np.abs(pitch_rad) < _MAX_PITCH_RAD[model.segment_kinds]
    flexion_rad = model.angle_signs[:, 0] * (pitch_rad[model.children] - pitch_rad[model.parents])
    lower_rad, upper_rad = _FLEXION_RANGE_RAD[model.joint_kinds].T
    is_in_range = (lower_rad < flexion_rad) & (flexion_rad < upper_rad)
    return np.asarray(is_in_range & is_sagittal[model.joint_segments].all(axis=1))
