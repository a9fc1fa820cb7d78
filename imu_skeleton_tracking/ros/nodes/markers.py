"""`skeleton/markers`. They are frame-locked, so they follow TF without being republished."""

from collections.abc import Sequence

from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.kinematics.shapes import Shape
from imu_skeleton_tracking.ros.conversions import encode_quaternion

_LIFETIME_S = 3  # so that the markers expire if the tracker stops


def create_marker_array(
    shapes: Sequence[Shape], tree: TfTree, transform_mask: Sequence[bool]
) -> MarkerArray:
    """Return the markers of the visible segments, after one that deletes all earlier markers."""
    frames, is_visible = tree.segment_frames, tree.compute_visibility(transform_mask)
    markers = [_create_marker(s, frames[s.segment]) for s in shapes if is_visible[s.segment]]
    return MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers])


def _create_marker(shape: Shape, frame_id: str) -> Marker:
    position_m, size_m = (
        dict(zip("xyz", values.tolist(), strict=True))
        for values in (shape.position_m, shape.size_m)
    )
    return Marker(
        header=Header(frame_id=frame_id),
        ns=shape.group,
        id=shape.id,
        type=int(shape.kind),
        pose=Pose(position=Point(**position_m), orientation=encode_quaternion(shape.wxyz)),
        scale=Vector3(**size_m),
        color=ColorRGBA(**dict(zip("rgba", shape.rgba, strict=True))),
        lifetime=Duration(sec=_LIFETIME_S),
        frame_locked=True,
    )
