"""A BVH parser, with forward kinematics of its hierarchy."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, to_matrix


class BvhLimits(NamedTuple):
    min_frame_time_s: float = 0.0005
    max_frame_time_s: float = 0.0501  # 20 Hz, with a tolerance for rounding


BVH_LIMITS = BvhLimits()
_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "xyz"]


@dataclass
class BvhNode:
    """A joint or an end site."""

    name: str
    parent: "BvhNode | None"
    offset: Floats = field(default_factory=lambda: np.zeros(3))
    channels: list[int] = field(default_factory=list)  # indices into _CHANNELS
    first_column: int = 0

    def get_path_from_root(self) -> list["BvhNode"]:
        nodes = [self]
        while nodes[-1].parent:
            nodes.append(nodes[-1].parent)
        return nodes[::-1]


@dataclass(frozen=True)
class BvhFile:
    nodes: list[BvhNode]
    rate_hz: float
    values: Floats  # (T, channel_count)

    def compute_pose(self, node: BvhNode) -> tuple[Floats, Floats]:
        """Return `R_file_node` (T, 3, 3) and the position (T, 3), in the file's axes and unit."""
        frame_count = len(self.values)
        R, position = np.tile(np.eye(3), (frame_count, 1, 1)), np.zeros((frame_count, 3))
        for ancestor in node.get_path_from_root():
            R_parent, offset = R, np.tile(ancestor.offset, (frame_count, 1))
            for column, channel in enumerate(ancestor.channels, ancestor.first_column):
                is_rotation, axis = divmod(channel, 3)
                if is_rotation:
                    R = R @ to_matrix(from_axis_angle(axis, np.radians(self.values[:, column])))
                else:
                    offset[:, axis] = self.values[:, column]
            position = position + (R_parent @ offset[..., None])[..., 0]
        return R, position


def parse_bvh(path: Path) -> BvhFile:
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    motion_index = next(
        (i for i, line in enumerate(lines) if line.strip().upper() == "MOTION"), None
    )
    if motion_index is None:
        raise InputError(f"{path}: not a BVH file: it has no MOTION section")
    nodes = _parse_hierarchy(lines[:motion_index], path)
    numbered_lines = enumerate(lines[motion_index + 1 :], motion_index + 2)
    rows = [(line_number, line) for line_number, line in numbered_lines if line.strip()]
    try:
        frame_count, frame_time_s = int(rows[0][1].split(":")[1]), float(rows[1][1].split(":")[1])
    except (IndexError, ValueError) as error:
        raise InputError(f"{path}: expected `Frames:` and `Frame Time:` after MOTION") from error
    if not BVH_LIMITS.min_frame_time_s <= frame_time_s <= BVH_LIMITS.max_frame_time_s:
        raise InputError(f"{path}: the frame time is {frame_time_s:g} s, expected 20 to 2000 Hz")
    if frame_count != len(rows) - 2 or frame_count < 2:
        raise InputError(f"{path}: declares {frame_count} frames and contains {len(rows) - 2}")
    values = np.empty((frame_count, sum(len(node.channels) for node in nodes)))
    for row, (line_number, line) in zip(values, rows[2:], strict=True):
        try:
            row[:] = np.asarray_chkfinite(line.split(), float).reshape(row.shape)
        except ValueError as error:
            raise InputError(f"{path}: line {line_number}: expected {len(row)} numbers") from error
    return BvhFile(nodes, 1 / frame_time_s, values)


def _parse_hierarchy(lines: list[str], path: Path) -> list[BvhNode]:
    nodes: list[BvhNode] = []
    stack: list[BvhNode] = []
    column_count = 0
    for line_number, line in enumerate(lines, 1):
        keyword, *tokens = line.replace("{", " ").replace("}", " ").split() or [""]
        keyword = keyword.upper()
        try:
            if keyword in ("ROOT", "JOINT", "END"):
                nodes.append(BvhNode(" ".join(tokens), stack[-1] if stack else None))
                stack.append(nodes[-1])
            elif keyword == "OFFSET":
                stack[-1].offset = np.asarray_chkfinite(tokens, float).reshape(3)
            elif keyword == "CHANNELS":
                stack[-1].channels = [_CHANNELS.index(token.lower()) for token in tokens[1:]]
                stack[-1].first_column = column_count
                column_count += len(tokens) - 1
            for _ in range(line.count("}")):
                stack.pop()
        except (IndexError, ValueError) as error:
            raise InputError(f"{path}: line {line_number}: invalid BVH hierarchy syntax") from error
    return nodes
