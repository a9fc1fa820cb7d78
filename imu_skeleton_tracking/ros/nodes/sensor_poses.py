"""Each sensor's pose in its segment, for the markers and the sensors' TF frames. Needs no ROS."""

import numpy as np

from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.model.dimensions import compute_segment_origins
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import rotate


def compute_sensor_poses(
    calibration: Calibration, angle_zero: str = "anatomical"
) -> tuple[Floats, Floats]:
    """Return each IMU's orientation (S, 4) and position (S, 3) in its segment, or NaN."""
    model, wxyz = calibration.model, calibration.select_mountings(angle_zero)
    lever_arms_m = calibration.joint_position_m
    position_m = -rotate(wxyz, compute_segment_origins(model, lever_arms_m))
    # The origin of a chain's root is not a tracked joint, so it is located from a distal one.
    distal_arms_m = rotate(wxyz[model.parents], lever_arms_m[:, 0])
    from_distal_m = calibration.dimensions.joint_offsets_m - distal_arms_m
    for parent, candidate_m in zip(model.parents, from_distal_m, strict=True):
        if np.isnan(position_m[parent]).any():
            position_m[parent] = candidate_m
    return wxyz, position_m
