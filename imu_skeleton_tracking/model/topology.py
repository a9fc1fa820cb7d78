"""A kinematic model as one numpy record, which a kernel's state record embeds."""

import functools

import numpy as np

from imu_skeleton_tracking.model.kinds import NO_INDEX, SegmentKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel

_SEGMENT = np.dtype([("kind", "i8"), ("side", "i8"), ("mirror", "i8")])
_JOINT = np.dtype([("kind", "i8"), ("parent", "i8"), ("child", "i8"), ("angle_signs", "f8", (3,))])
_BONE = np.dtype(
    [
        ("segment", "i8"),
        ("joints", "i8", (2,)),
        ("ends", "i8", (2,)),  # with `joints`, its two lever arms
        ("height_ratio", "f8"),
    ]
)


@functools.cache
def create_topology(model: KinematicModel) -> np.ndarray:
    """Return a 0-d record. Its dtype depends on the model's counts alone."""
    dtype = np.dtype(
        [
            ("segments", _SEGMENT, (model.segment_count,)),
            ("joints", _JOINT, (model.joint_count,)),
            ("bones", _BONE, (max(model.bone_count, 1),)),
            ("bone_count", "i8"),
            ("indices", "i8", (len(SegmentKind), len(Side))),  # of the segments, or NO_INDEX
        ]
    )
    topology = np.zeros((), dtype)
    segments, joints = topology["segments"], topology["joints"]
    segments["kind"], segments["side"] = model.segment_kinds, model.segment_sides
    segments["mirror"] = model.mirror_segments
    joints["kind"], joints["angle_signs"] = model.joint_kinds, model.angle_signs
    joints["parent"], joints["child"] = model.parents, model.children
    bones, topology["bone_count"] = topology["bones"][: model.bone_count], model.bone_count
    bones["segment"], bones["height_ratio"] = model.bone_segments, model.bone_height_ratios
    bones["joints"], bones["ends"] = model.bone_joints, model.bone_lever_arms[..., 1]
    topology["indices"] = NO_INDEX
    topology["indices"][model.segment_kinds, model.segment_sides] = range(model.segment_count)
    return topology
