"""Reconstruction of a `Motion` from the messages that a tracker node publishes."""

import numpy as np
from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.ros.stamps import get_stamp_ns

_QUEUE_DEPTH = 1000


class MotionRecorder:
    """Stores serialized messages, and deserializes them only in `create_motion`."""

    def __init__(self, node: Node, model: KinematicModel) -> None:
        self._model = model
        self._tf_messages: list[bytes] = []
        self._joint_messages: list[bytes] = []
        node.create_subscription(TFMessage, "/tf", self._tf_messages.append, _QUEUE_DEPTH, raw=True)
        node.create_subscription(
            JointState, "skeleton/joint_states", self._joint_messages.append, _QUEUE_DEPTH, raw=True
        )

    def create_motion(self, time_s: Floats, stamp_offset_ns: int, frame_prefix: str) -> Motion:
        """Return one frame per time, from the messages stamped `time_s` plus `stamp_offset_ns`."""
        motion = Motion.create_unknown(self._model, time_s)
        frames = TfTree(self._model, prefix=frame_prefix).segment_frames
        rows = {round(t * 1e9) + stamp_offset_ns: row for row, t in enumerate(time_s.tolist())}
        for data in self._tf_messages:
            for item in deserialize_message(data, TFMessage).transforms:
                row = rows.get(get_stamp_ns(item.header.stamp))
                if row is not None and item.child_frame_id in frames:
                    p, q = item.transform.translation, item.transform.rotation
                    segment = frames.index(item.child_frame_id)
                    motion.in_parent[row, segment] = p.x, p.y, p.z, q.x, q.y, q.z, q.w
        for data in self._joint_messages:
            joint_state = deserialize_message(data, JointState)
            if (row := rows.get(get_stamp_ns(joint_state.header.stamp))) is not None:
                motion.angles_rad[row] = joint_state.position
                motion.angle_rates_rad_s[row] = joint_state.velocity
        _compose_world_poses(motion)
        return motion


def _compose_world_poses(motion: Motion) -> None:
    """Fill in the world poses by composing `in_parent` along the tree, as a tf2 lookup does."""
    offset_m, wxyz = motion.in_parent[..., :3], np.roll(motion.in_parent[..., 3:], 1, axis=-1)
    root = motion.model.root
    motion.wxyz[:, root], motion.position_m[:, root] = wxyz[:, root], offset_m[:, root]
    for parent, child in motion.model.joint_segments:
        parent_wxyz, parent_m = motion.wxyz[:, parent], motion.position_m[:, parent]
        motion.wxyz[:, child] = so3_batch.multiply(parent_wxyz, wxyz[:, child])
        motion.position_m[:, child] = parent_m + so3_batch.rotate(parent_wxyz, offset_m[:, child])
    motion.state[np.isfinite(motion.wxyz).all(axis=-1)] = SegmentState.CALIBRATED
