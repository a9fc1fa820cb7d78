"""Read a BVH file as a clip.

BVH specifies no joint names, unit, up axis or rest pose. So the legs are found by common names,
the skeleton is scaled to the standard height, and the segment frames derive from the motion.
"""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, normalize, to_matrix, to_wxyz
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS, TOE_ROWS, Clip
from imu_skeleton_tracking.training.bvh_parser import BvhFile, BvhNode, parse_bvh
from imu_skeleton_tracking.training.segment_frames import (
    compute_foot_frame,
    compute_long_bone_frame,
    compute_mean_in_body,
    create_frame,
)


class BvhFrameOptions(NamedTuple):
    mean_pelvis_pitch_rad: float = math.radians(1.5)  # as in the corrected corpus
    max_upright_hip_drop_m: float = 0.15  # below the highest hip position; excludes sitting
    hip_axis_weight: float = 0.05  # regularizes the flexion axis of a knee that never flexes


BVH_FRAMES = BvhFrameOptions()
# For hip, knee and ankle, by priority: if there is an `ankle`, then `foot` is at the toes.
_JOINT_NAMES = (
    ("upleg", "upperleg", "thigh", "femur", "hip"),
    ("lowerleg", "lowleg", "shin", "calf", "shank", "tibia", "knee", "leg"),
    ("ankle", "foot"),
)
# Per leg, the rows of hip, knee and ankle in `Clip.joints_m`.
_LEG_ROWS = JOINT_ROWS[np.stack([LOWER_BODY.hips, LOWER_BODY.knees, LOWER_BODY.ankles], axis=1)]


def read_bvh(path: Path) -> Clip:
    file = parse_bvh(path)
    right_leg, left_leg = _find_leg_nodes(file, "right", path), _find_leg_nodes(file, "left", path)
    pairs = zip(right_leg[0].get_path_from_root(), left_leg[0].get_path_from_root(), strict=False)
    common_ancestors = [right for right, left in pairs if right is left]
    if not common_ancestors:
        raise InputError(f"{path}: the hips have no common ancestor to use as the pelvis")
    poses = [file.compute_pose(node) for node in [*right_leg, *left_leg]]
    positions = np.stack([position for _, position in poses], axis=1)
    R_file_pelvis, _ = file.compute_pose(common_ancestors[-1])
    R_file_body = np.stack([R_file_pelvis, *(poses[row][0] for row in JOINT_ROWS)], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        R_world_file = _detect_world_frame(positions)
        right_leg_bones = np.diff(positions[:, _LEG_ROWS[0]], axis=1)
        leg_length = np.linalg.norm(right_leg_bones, axis=-1).mean(axis=0).sum()
        joints_m = positions @ R_world_file.T * Dimensions.from_height().leg_length_m / leg_length
        R_world_body = R_world_file @ R_file_body
        wxyz = to_wxyz(R_world_body @ _compute_segment_frames(R_world_body, joints_m))
    if not (np.isfinite(wxyz).all() and np.isfinite(joints_m).all()):
        raise InputError(f"{path}: the hips coincide, or a leg bone has zero length")
    return Clip(file.rate_hz, wxyz, joints_m)


def _find_leg_nodes(file: BvhFile, side: str, path: Path) -> list[BvhNode]:
    """Return the hip, knee, ankle and toe."""
    nodes_by_name = {_normalize_name(node.name): node for node in file.nodes}
    leg = []
    for names in _JOINT_NAMES:
        aliases = (
            alias
            for name in names
            for alias in (side + name, side[0] + name, name + side, name + side[0])
        )
        node = next((nodes_by_name[alias] for alias in aliases if alias in nodes_by_name), None)
        if node is None:
            raise InputError(f"{path}: no joint is named {side} {' or '.join(names)}")
        leg.append(node)
    toes = [node for node in file.nodes if node.parent is leg[-1]]
    if not toes:
        raise InputError(f"{path}: {leg[-1].name} has no toe or end site to define its direction")
    return [*leg, max(toes, key=lambda node: float(np.linalg.norm(node.offset)))]


def _normalize_name(name: str) -> str:
    """Map `mixamorig:LeftUpLeg` to `leftupleg`, and `Bip01 L Thigh` to `lthigh`."""
    return re.sub(r"^(bip|character)\d*", "", re.sub(r"[\W_]", "", name.split(":")[-1].lower()))


def _detect_world_frame(positions: Floats) -> Floats:
    """Return `R_world_file`. Z is the file's axis nearest to the mean ankle-to-hip vector."""
    hip_rows, _, ankle_rows = _LEG_ROWS.T
    ankle_to_hip = (positions[:, hip_rows] - positions[:, ankle_rows]).mean(axis=(0, 1))
    axis = np.abs(ankle_to_hip).argmax()
    vertical = np.sign(ankle_to_hip[axis]) * np.eye(3)[axis]
    return create_frame(z_axis=vertical, approximate_y_axis=np.eye(3)[axis - 1]).T


def _compute_segment_frames(R_world_body: Floats, joints_m: Floats) -> Floats:
    """Return `R_body_segment` (7, 3, 3)."""
    model, frames = LOWER_BODY, np.empty(R_world_body.shape[1:])
    right_hip_m, left_hip_m = joints_m[:, JOINT_ROWS[model.hips]].swapaxes(0, 1)
    hip_axis = normalize(left_hip_m - right_hip_m)
    frames[model.pelvis] = _compute_pelvis_frame(
        R_world_body[:, model.pelvis], hip_axis, right_hip_m[:, 2]
    )
    for knee, foot, rows, toe_row in zip(model.knees, model.feet, _LEG_ROWS, TOE_ROWS, strict=True):
        thigh_axis, shank_axis = normalize(np.diff(joints_m[:, rows], axis=1)).swapaxes(0, 1)
        flexion_axis = np.cross(thigh_axis, shank_axis) + BVH_FRAMES.hip_axis_weight * hip_axis
        for segment in model.joint_segments[knee]:
            R = R_world_body[:, segment]
            y_axis = compute_mean_in_body(R, flexion_axis)
            frames[segment] = compute_long_bone_frame(
                segment, R, joints_m, approximate_y_axis=y_axis
            )
        R, ankle_m = R_world_body[:, foot], joints_m[:, rows[-1]]
        ankle_to_toe_m = compute_mean_in_body(R, joints_m[:, toe_row] - ankle_m)
        frames[foot] = compute_foot_frame(R, ankle_m[:, 2], forward_axis=ankle_to_toe_m)
    return frames


def _compute_pelvis_frame(R_world_body: Floats, hip_axis: Floats, height_m: Floats) -> Floats:
    is_upright = height_m >= height_m.max() - BVH_FRAMES.max_upright_hip_drop_m
    vertical = R_world_body[is_upright, 2].mean(axis=0)
    y_axis = compute_mean_in_body(R_world_body, hip_axis)
    z_axis = np.cross(np.cross(y_axis, vertical), y_axis)
    R_level_pelvis = to_matrix(from_axis_angle(1, BVH_FRAMES.mean_pelvis_pitch_rad))
    return create_frame(z_axis=z_axis, approximate_y_axis=y_axis) @ R_level_pelvis
