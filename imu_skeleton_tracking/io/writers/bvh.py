"""BVH, for animation programs: centimetres and degrees, Y up, Z forward and X left.

BVH has uniformly spaced frames and cannot mark a value as unknown, so the file holds the longest
interval in which all active segments are tracked.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.io.writers.export import (
    EulerAngleUnwrapper,
    write_rows,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.numerics.so3_batch import normalize
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S

_BVH_AXES = [1, 2, 0]  # the world axes that are BVH's X, Y and Z
_ROTATION_CHANNELS = "Xrotation Zrotation Yrotation"  # intrinsic Y-X-Z in the world axes
_POSE_CHANNELS = f"CHANNELS 6 Xposition Yposition Zposition {_ROTATION_CHANNELS}"
_TRUNK_HEIGHT_RATIO = 0.2  # from the lumbar joint to the shoulders, over body height
_CM_PER_M = 100
_MAX_JITTER_FRACTION = 0.1  # of the frame interval; less is rounding of the timestamps


def write_bvh(result: Result, path: Path) -> list[str]:
    motion, tree = result.motion, TfTree(result.motion.model, result.motion.is_active)
    rows = _find_longest_tracked_interval(motion, tree)
    if len(rows) < 2:
        raise InputError(
            f"{path}: not written, since the segments are never all tracked and BVH cannot mark "
            "a value as unknown. Write .csv or .mot"
        )
    time_s = motion.time_s[rows]
    fractional_indices, interval_s = _compute_uniform_grid(time_s)
    header = [
        "HIERARCHY",
        *_format_hierarchy(tree, result.calibration.dimensions),
        "MOTION",
        f"Frames: {len(fractional_indices)}",
        f"Frame Time: {interval_s:.9f}",
    ]
    unwrappers = {root: EulerAngleUnwrapper() for root in tree.roots}
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write("\n".join([*header, ""]).encode())
        for chunk in iterate_chunks(len(fractional_indices)):
            channels = _compute_channels(motion, tree, unwrappers, rows, fractional_indices[chunk])
            write_rows(file, pl.DataFrame(channels.round(4), orient="row"), " ")
            release_pages(motion.poses)
    if time_s[0] <= motion.time_s[0] and time_s[-1] >= motion.time_s[-1]:
        return []
    return [
        f"holds {time_s[0]:.3f} to {time_s[-1]:.3f} s only, the longest interval with all segments "
        "tracked, since BVH cannot mark a value as unknown"
    ]


def _find_longest_tracked_interval(motion: Motion, tree: TfTree) -> Ints:
    """Return its row indices, which may be none."""
    is_tracked = np.concatenate(
        [
            np.isfinite(chunk.in_parent[:, tree.segments]).all(axis=(1, 2))
            for chunk in motion.pieces()
        ]
    )
    is_monotonic = compute_monotonic_mask(motion.time_s)
    rows = np.flatnonzero(is_tracked & is_monotonic)
    skips_untracked_row = np.diff(np.cumsum(~is_tracked & is_monotonic)[rows]) > 0
    is_boundary = skips_untracked_row | (np.diff(motion.time_s[rows]) > LOST_AFTER_S)
    longest: Ints = max(np.split(rows, np.flatnonzero(is_boundary) + 1), key=len)
    return longest


def _compute_uniform_grid(time_s: Floats) -> tuple[Floats, float]:
    """Return uniformly spaced times as fractional indices into `time_s`, and their interval."""
    indices = np.arange(len(time_s), dtype=float)
    grid_s, interval_s = np.linspace(time_s[0], time_s[-1], len(time_s), retstep=True)
    if np.abs(time_s - grid_s).max() < _MAX_JITTER_FRACTION * interval_s:
        return indices, float(interval_s)
    # Lost rows lengthen the mean interval. Timestamps that come in bursts shorten the median.
    nominal_interval_s = max(np.median(np.diff(time_s)), interval_s / 2)
    frame_count = round((time_s[-1] - time_s[0]) / nominal_interval_s) + 1
    grid_s, interval_s = np.linspace(time_s[0], time_s[-1], frame_count, retstep=True)
    return np.interp(grid_s, time_s, indices), float(interval_s)


def _compute_channels(
    motion: Motion,
    tree: TfTree,
    unwrappers: Mapping[int, EulerAngleUnwrapper],
    rows: Ints,
    fractional_indices: Floats,
) -> Floats:
    """Return the values of all channels in the hierarchy's order, interpolated between `rows`."""
    model, fraction = motion.model, (fractional_indices % 1)[:, None]
    lower = rows[np.floor(fractional_indices).astype(int)]
    upper = rows[np.ceil(fractional_indices).astype(int)]

    def interpolate_values(start: Floats, end: Floats) -> Floats:
        return start + fraction * (end - start)

    angles_rad = interpolate_values(*np.unwrap(motion.angles_rad[[lower, upper]], axis=0))
    yxz_deg = np.degrees(angles_rad.reshape(len(lower), -1, 3) * model.angle_signs)
    channels = [np.zeros((len(lower), 6))] * (len(tree.roots) > 1)  # of the odom frame
    for segment in tree.segments:  # the model's order is depth-first
        if segment not in tree.roots:
            channels.append(yxz_deg[:, model.parent_joints[segment]])
            continue
        lower_wxyz, upper_wxyz = motion.wxyz[[lower, upper], segment]
        upper_wxyz *= np.sign((lower_wxyz * upper_wxyz).sum(axis=1, keepdims=True))
        wxyz = normalize(interpolate_values(lower_wxyz, upper_wxyz))
        position_m = interpolate_values(*motion.position_m[[lower, upper], segment])
        root_deg = np.degrees(unwrappers[segment].compute_angles_rad(wxyz))
        channels += [position_m[:, _BVH_AXES] * _CM_PER_M, root_deg]
    return np.hstack(channels)


def _format_hierarchy(tree: TfTree, dimensions: Dimensions) -> list[str]:
    """Most programs read only one ROOT, so several chains are joints of a stationary `odom`."""
    if len(tree.roots) == 1:
        return _format_subtree("ROOT", tree.roots[0], tree, dimensions)
    lines = [_format_offset(np.zeros(3)), _POSE_CHANNELS]
    for root in tree.roots:
        lines += _format_subtree("JOINT", root, tree, dimensions)
    return _format_block("ROOT odom", lines)


def _format_subtree(keyword: str, segment: int, tree: TfTree, dimensions: Dimensions) -> list[str]:
    model, offsets_m = tree.model, dimensions.joint_offsets_m
    if segment in tree.roots:
        lines = [_format_offset(np.zeros(3)), _POSE_CHANNELS]
    else:
        offset_m = offsets_m[model.parent_joints[segment]]
        lines = [_format_offset(offset_m), f"CHANNELS 3 {_ROTATION_CHANNELS}"]
    distal_joints = np.flatnonzero(model.parents == segment)
    children = [model.children[joint] for joint in distal_joints if joint in tree.joints]
    for child in children:
        lines += _format_subtree("JOINT", child, tree, dimensions)
    if not children:
        if len(distal_joints):
            end_m = offsets_m[distal_joints[0]]
        elif segment in model.feet:
            end_m = dimensions.toe_m
        else:
            end_m = np.array([0.0, 0.0, _TRUNK_HEIGHT_RATIO * dimensions.height_m])
        lines += _format_block("End Site", [_format_offset(end_m)])
    return _format_block(f"{keyword} {model.segment_names[segment]}", lines)


def _format_offset(offset_m: Floats) -> str:
    return "OFFSET " + " ".join(f"{value:.4f}" for value in offset_m[_BVH_AXES] * _CM_PER_M)


def _format_block(title: str, lines: list[str]) -> list[str]:
    return [title, "{", *(f"\t{line}" for line in lines), "}"]
