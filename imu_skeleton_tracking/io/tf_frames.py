"""The skeleton's TF tree: the names of its frames, and each frame's parent."""

from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags

FRAME_PREFIX = "human_"

type TfEdges = dict[int, tuple[str, str]]  # per segment, `frame_id` and `child_frame_id`


class TfTree:
    """The frames of the segments that are active (S,). Each chain's root is under `odom_frame`."""

    def __init__(
        self,
        model: KinematicModel = LOWER_BODY,
        is_active: Flags | None = None,
        prefix: str = FRAME_PREFIX,
    ) -> None:
        is_active = np.ones(model.segment_count, bool) if is_active is None else is_active
        self.model, self.prefix, self.odom_frame = model, prefix, f"{prefix}odom"
        self.segment_frames = tuple(prefix + name for name in model.segment_names)
        self.segments: list[int] = np.flatnonzero(is_active).tolist()
        self.roots: list[int] = np.flatnonzero(model.get_chain_roots(is_active)).tolist()
        self.joints: list[int] = np.flatnonzero(is_active[model.joint_segments].all(1)).tolist()
        pairs = model.joint_segments[self.joints].tolist()
        self._parents: dict[int, int] = {child: parent for parent, child in pairs}

    def get_segment_edges(self, with_roots: bool = True) -> TfEdges:
        frames = self.segment_frames
        parent_frames = dict.fromkeys(self.roots if with_roots else (), self.odom_frame)
        parent_frames |= {child: frames[parent] for child, parent in self._parents.items()}
        return {index: (parent_frames[index], frames[index]) for index in sorted(parent_frames)}

    def get_sensor_edges(self) -> TfEdges:
        frames, names = self.segment_frames, self.model.segment_names
        return {i: (frames[i], f"{self.prefix}imu_{names[i]}") for i in self.segments}

    def compute_visibility(self, has_transform: Sequence[bool]) -> list[bool]:
        """Return, per segment, whether its transform and those up to its chain's root are sent.

        Below a missing transform a viewer keeps using the last one, and would draw a stale pose.
        """
        is_visible = list(has_transform)
        for child, parent in self._parents.items():
            is_visible[child] &= is_visible[parent]
        return is_visible
