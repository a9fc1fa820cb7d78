"""A tree of segments and joints, and the index tables that derive from it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX, ROOT, JointKind, SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints

HIP_WIDTH_HEIGHT_RATIO, THIGH_HEIGHT_RATIO, SHANK_HEIGHT_RATIO = 0.100, 0.240, 0.240

_SUFFIXES = {Side.RIGHT: "_r", Side.LEFT: "_l", Side.CENTER: ""}
# Per joint kind, the angles about Y, X and Z. A clinical angle is its sign times the intrinsic
# Y-X-Z angle of the child in its parent. On the left side, the signs about X and Z are negated.
_ANGLE_SIGNS = {
    JointKind.HIP: {"hip_flexion": -1, "hip_adduction": 1, "hip_rotation": 1},
    JointKind.KNEE: {"knee_angle": 1, "knee_adduction": 1, "knee_rotation": 1},
    JointKind.ANKLE: {"ankle_angle": -1, "ankle_inversion": 1, "ankle_rotation": 1},
    JointKind.LUMBAR: {"lumbar_extension": -1, "lumbar_bending": 1, "lumbar_rotation": 1},
}
# Per segment kind, the two joints whose distance is its length, and that length over body height.
_BONES = {
    SegmentKind.PELVIS: ({JointKind.HIP}, HIP_WIDTH_HEIGHT_RATIO),
    SegmentKind.THIGH: ({JointKind.HIP, JointKind.KNEE}, THIGH_HEIGHT_RATIO),
    SegmentKind.SHANK: ({JointKind.KNEE, JointKind.ANKLE}, SHANK_HEIGHT_RATIO),
}


@dataclass(frozen=True)
class Segment:
    """One row of a model. The root has no `parent` and no `joint_kind`."""

    kind: SegmentKind
    side: Side = Side.CENTER
    parent: str | None = None
    joint_kind: JointKind | None = None  # of the joint to `parent`

    @property
    def name(self) -> str:
        return self.kind.name.lower() + _SUFFIXES[self.side]


class KinematicModel:
    """S segments, J = S - 1 joints and B bones. A parent precedes its children.

    A *lever arm* `(joint, end)` is a joint's centre in the IMU frame of its parent (end 0) or its
    child (end 1). A *bone* is the distance between two joints of one segment. Index tables by kind,
    such as `thighs`, are ordered right, then left.
    """

    root = ROOT

    def __init__(self, segments: Sequence[Segment]) -> None:
        self.segments = tuple(segments)
        self.segment_names = tuple(segment.name for segment in segments)
        self.segment_count, self.joint_count = len(segments), len(segments) - 1
        self.segment_kinds: Ints = np.array([segment.kind for segment in segments])
        self.segment_sides: Ints = np.array([segment.side for segment in segments])
        self._index_joints()
        self._index_bones()
        self.pelvis = self.find_segment(SegmentKind.PELVIS, Side.CENTER)
        self.thighs, self.shanks, self.feet = (
            np.flatnonzero(self.segment_kinds == kind)
            for kind in (SegmentKind.THIGH, SegmentKind.SHANK, SegmentKind.FOOT)
        )
        self.hips, self.knees, self.ankles = (
            np.flatnonzero(self.joint_kinds == kind)
            for kind in (JointKind.HIP, JointKind.KNEE, JointKind.ANKLE)
        )
        self.is_leg_segment: Flags = self.segment_sides != Side.CENTER
        # The counterpart on the other side of the body, or the same index if there is none.
        self.mirror_segments: Ints = np.array([self._find_mirror(s) for s in segments])
        self.mirror_joints: Ints = self.parent_joints[self.mirror_segments[self.children]]

    def _index_joints(self) -> None:
        rows = [(s, s.joint_kind) for s in self.segments[1:] if s.joint_kind is not None]
        self.children: Ints = np.arange(1, self.segment_count)
        self.parents: Ints = np.array([self.segment_names.index(s.parent) for s, _ in rows])
        if len(rows) != self.joint_count or (self.parents >= self.children).any():
            raise ValueError(f"segments={self.segment_names} is not a tree with parents first")
        self.joint_segments: Ints = np.stack([self.parents, self.children], axis=1)
        self.parent_joints: Ints = np.arange(self.segment_count) - 1  # NO_INDEX for the root
        self.joint_kinds: Ints = np.array([kind for _, kind in rows])
        self.joint_names = tuple(kind.name.lower() + _SUFFIXES[s.side] for s, kind in rows)
        self.angle_names = tuple(
            name + _SUFFIXES[s.side] for s, kind in rows for name in _ANGLE_SIGNS[kind]
        )
        self.angle_signs: Floats = np.array([[*_ANGLE_SIGNS[k].values()] for _, k in rows], float)
        self.angle_signs[self.segment_sides[self.children] == Side.LEFT, 1:] *= -1
        self.depths: Ints = np.zeros(self.segment_count, np.int64)  # joints from the root
        for parent, child in self.joint_segments:
            self.depths[child] = self.depths[parent] + 1

    def _index_bones(self) -> None:
        bones = {}
        for index, segment in enumerate(self.segments):
            kinds, _ = _BONES.get(segment.kind, ((), 0.0))
            arms = [arm for arm in self.get_lever_arms(index) if self.joint_kinds[arm[0]] in kinds]
            if len(arms) == 2:
                bones[index] = arms
        self.bone_count = len(bones)
        self.bone_segments: Ints = np.array(list(bones), np.int64)
        self.bone_lever_arms: Ints = np.array(list(bones.values()), np.int64).reshape(-1, 2, 2)
        self.bone_joints: Ints = self.bone_lever_arms[..., 0]
        self.bone_height_ratios: Floats = np.array(
            [_BONES[self.segments[index].kind][1] for index in bones]
        )
        self.bone_names = tuple(
            "hip_width" if segment.kind == SegmentKind.PELVIS else segment.name
            for segment in map(self.segments.__getitem__, bones)
        )

    def _find_mirror(self, segment: Segment) -> int:
        opposite = {Side.RIGHT: Side.LEFT, Side.LEFT: Side.RIGHT}.get(segment.side, segment.side)
        mirror = self.find_segment(segment.kind, opposite)
        return self.segments.index(segment) if mirror == NO_INDEX else mirror

    def find_segment(self, kind: SegmentKind, side: Side) -> int:
        """Return the segment's index, or NO_INDEX."""
        matches = np.flatnonzero((self.segment_kinds == kind) & (self.segment_sides == side))
        return int(matches[0]) if len(matches) else NO_INDEX

    def get_lever_arms(self, segment: int) -> list[tuple[int, int]]:
        """Return the lever arms `(joint, end)` that are in one segment's IMU frame."""
        return [(joint, end) for joint, end in np.argwhere(self.joint_segments == segment).tolist()]

    def get_joints(self, segment: int) -> list[int]:
        return [joint for joint, _ in self.get_lever_arms(segment)]

    def get_subtree(self, segment: int) -> list[int]:
        """Return `segment` and its descendants."""
        subtree = [segment]
        for parent, child in self.joint_segments.tolist():
            subtree += [child] * (parent in subtree)
        return subtree

    def get_chain_roots(self, is_active: Flags) -> Flags:
        """Return (S,) the active segments that have no active parent."""
        return is_active & ~np.insert(is_active[self.parents], self.root, False)

    def select_segments(self, names: Collection[str]) -> Self:
        """Return the model of these segments alone, which must be connected."""
        root, *others = (segment for segment in self.segments if segment.name in names)
        return type(self)([Segment(root.kind, root.side), *others])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KinematicModel) and self.segments == other.segments

    def __hash__(self) -> int:
        return hash(self.segment_names)

    def __repr__(self) -> str:
        return f"KinematicModel({', '.join(self.segment_names)})"
