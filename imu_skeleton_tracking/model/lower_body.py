"""The models that the product tracks. Their order is the released order of all arrays."""

from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, Side
from imu_skeleton_tracking.model.kinematic_model import KinematicModel, Segment

LOWER_BODY = KinematicModel(
    [
        Segment(SegmentKind.PELVIS),
        Segment(SegmentKind.THIGH, Side.RIGHT, "pelvis", JointKind.HIP),
        Segment(SegmentKind.SHANK, Side.RIGHT, "thigh_r", JointKind.KNEE),
        Segment(SegmentKind.FOOT, Side.RIGHT, "shank_r", JointKind.ANKLE),
        Segment(SegmentKind.THIGH, Side.LEFT, "pelvis", JointKind.HIP),
        Segment(SegmentKind.SHANK, Side.LEFT, "thigh_l", JointKind.KNEE),
        Segment(SegmentKind.FOOT, Side.LEFT, "shank_l", JointKind.ANKLE),
    ]
)
LOWER_BODY_WITH_TRUNK = KinematicModel(
    [*LOWER_BODY.segments, Segment(SegmentKind.TRUNK, Side.CENTER, "pelvis", JointKind.LUMBAR)]
)

SEGMENTS = LOWER_BODY.segment_names
ANGLE_NAMES = LOWER_BODY.angle_names
