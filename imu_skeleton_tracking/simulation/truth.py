"""The ground truth of a `MotionSource`, as a `Motion` like the tracker's."""

import numpy as np
from scipy.interpolate import CubicSpline

from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import inverse, multiply, rotate, to_matrix
from imu_skeleton_tracking.simulation.curves import QuaternionSpline
from imu_skeleton_tracking.simulation.motion_source import MotionSource, sample_with_margin


def compute_true_motion(source: MotionSource, time_s: Floats) -> Motion:
    model = LOWER_BODY
    grid_s, clip = sample_with_margin(source, time_s)
    rotation_spline = QuaternionSpline(grid_s, clip.wxyz)
    origin_spline = CubicSpline(grid_s, clip.origins_m)
    angle_spline = CubicSpline(grid_s, compute_joint_angles(model, to_matrix(clip.wxyz)))
    wxyz, position_m = rotation_spline(time_s), origin_spline(time_s)

    poses = np.zeros(len(time_s), create_pose_dtype(model))
    poses["wxyz"], poses["position_m"], poses["state"] = wxyz, position_m, SegmentState.CALIBRATED
    poses["angles_rad"], poses["angle_rates_rad_s"] = angle_spline(time_s), angle_spline(time_s, 1)

    parents, children, pelvis = model.parents, model.children, model.pelvis
    world_to_parent, in_parent = inverse(wxyz[:, parents]), poses["in_parent"]
    in_parent[..., :3], in_parent[..., 3:] = position_m, np.roll(wxyz, -1, axis=-1)
    offsets_m = position_m[:, children] - position_m[:, parents]
    in_parent[:, children, :3] = rotate(world_to_parent, offsets_m)
    in_parent[:, children, 3:] = np.roll(multiply(world_to_parent, wxyz[:, children]), -1, axis=-1)

    velocity_m_s = rotate(inverse(wxyz[:, pelvis]), origin_spline(time_s, 1)[:, pelvis])
    angular_velocity_rad_s = rotation_spline.compute_angular_velocity(time_s)[:, pelvis]
    poses["pelvis_twist"] = np.hstack([velocity_m_s, angular_velocity_rad_s])
    return Motion(model, time_s, poses)
