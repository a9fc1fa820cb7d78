"""The topics that run at the IMU rate. Apart from `/tf`, one without a subscriber is skipped."""

import operator
from typing import Any

import numpy as np
from nav_msgs.msg import Odometry
from sensor_msgs.msg import JointState
from tf2_msgs.msg import TFMessage

from imu_skeleton_tracking.io import wire
from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.gait_publisher import GaitPublisher
from imu_skeleton_tracking.ros.parameters import NodeParameters
from imu_skeleton_tracking.ros.stamps import TimeBase
from imu_skeleton_tracking.timing.frames import CheckedFrames

_QUEUE_DEPTH = 100  # as in tf2_ros's broadcaster


class MotionPublisher:
    def __init__(self, node: BaseNode, time_base: TimeBase) -> None:
        self._model, self._time_base = node.parameters.model, time_base
        self._pose_layout = wire.get_pose_layout(self._model)
        self._tree = node.tf_tree
        self.apply_parameters(node.node_parameters)
        self._pack_sensor_tf = wire.TransformPacker(self._model, node.tf_tree.get_sensor_edges())
        self._tf_publisher = node.create_publisher(TFMessage, "/tf", _QUEUE_DEPTH)
        self._joint_publisher = node.create_publisher(
            JointState, "skeleton/joint_states", _QUEUE_DEPTH
        )
        self._uncertainty_publisher = node.create_publisher(
            JointState, "skeleton/joint_uncertainty", _QUEUE_DEPTH
        )
        # Another root's twist is not the body's, so a set without the pelvis has no odometry.
        self._odom_publisher: Any = None
        if self._model.pelvis in node.tf_tree.roots:
            self._odom_publisher = node.create_publisher(Odometry, "skeleton/odom", _QUEUE_DEPTH)
        self._gait_publisher = GaitPublisher(node, time_base)
        self._last_stamp_ns = 0
        self.poll_subscribers()

    def apply_parameters(self, parameters: NodeParameters) -> None:
        """The sensors' frames stop until the next `set_sensor_poses`."""
        self._packer = wire.SkeletonPacker(self._tree, parameters.publish_odom_tf)
        self._sensor_pose, self._sensor_mask = b"", (False,) * self._model.segment_count

    def poll_subscribers(self) -> None:
        """Cache which topics have subscribers: the query is too slow for every frame."""
        self._has_joint_subscriber = self._joint_publisher.get_subscription_count() > 0
        self._has_uncertainty_subscriber = self._uncertainty_publisher.get_subscription_count() > 0
        self._has_odom_subscriber = bool(
            self._odom_publisher and self._odom_publisher.get_subscription_count()
        )
        self._gait_publisher.poll_subscribers()

    def set_sensor_poses(self, wxyz: Floats, position_m: Floats) -> None:
        """From now on, send each finite pose (S, 4), (S, 3) with its segment's transform."""
        sensors = Motion.create_unknown(self._model, np.zeros(1))
        sensors.in_parent[0] = np.hstack([position_m, np.roll(wxyz, -1, axis=1)])
        self._sensor_pose = sensors.poses.tobytes()
        self._sensor_mask = self._pose_layout.get_transform_mask(self._sensor_pose)

    def publish_motion(self, frames: CheckedFrames, motion: Motion) -> None:
        for time_s, pose in wire.iterate_poses(motion):
            self._last_stamp_ns = self._time_base.to_nanoseconds(time_s)
            stamp = pack_stamp(self._last_stamp_ns)
            transform_mask = self._pose_layout.get_transform_mask(pose)
            if tf := self._packer.pack_transforms(stamp, pose, transform_mask):
                self._tf_publisher.publish(tf)
            if self._sensor_pose:
                sensor_mask = tuple(map(operator.and_, transform_mask, self._sensor_mask))
                if tf := self._pack_sensor_tf(stamp, self._sensor_pose, sensor_mask):
                    self._tf_publisher.publish(tf)
            if self._has_joint_subscriber:
                self._joint_publisher.publish(self._packer.pack_joint_state(stamp, pose))
            if self._has_uncertainty_subscriber:
                self._publish_uncertainty(stamp, pose)
            if self._has_odom_subscriber and (odometry := self._packer.pack_odometry(stamp, pose)):
                self._odom_publisher.publish(odometry)
        self._gait_publisher.publish_frames(frames, motion)

    def _publish_uncertainty(self, stamp: bytes, pose: bytes) -> None:
        self._uncertainty_publisher.publish(self._packer.pack_joint_uncertainty(stamp, pose))

    def publish_unknown_state(self) -> None:
        """Publish NaN after the last frame, so that a subscriber does not hold the last angles."""
        stamp = pack_stamp(self._last_stamp_ns + 1000)
        pose = Motion.create_unknown(self._model, np.zeros(1)).poses.tobytes()
        self._joint_publisher.publish(self._packer.pack_joint_state(stamp, pose))
        self._publish_uncertainty(stamp, pose)
        self._gait_publisher.publish_unknown_state(stamp)
