"""The outputs that derive from the wearer's dimensions: the URDF and the markers."""

import math
from collections.abc import Sequence

import numpy as np
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from imu_skeleton_tracking.io.writers.urdf import format_urdf
from imu_skeleton_tracking.kinematics.shapes import create_shapes
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.markers import create_marker_array
from imu_skeleton_tracking.ros.nodes.sensor_poses import compute_sensor_poses
from imu_skeleton_tracking.ros.topics import LATCHED_QOS
from imu_skeleton_tracking.tracker import Tracker

_QUEUE_DEPTH = 10
_LENGTH_TOLERANCE_M = 0.002  # a viewer reloads its model for each new URDF


class BodyPublisher:
    def __init__(self, node: BaseNode, tracker: Tracker) -> None:
        self._tracker, self._tree = tracker, node.tf_tree
        self._angle_zero = node.parameters.angle_zero
        self._marker_publisher = node.create_publisher(
            MarkerArray, "skeleton/markers", _QUEUE_DEPTH
        )
        self._description_publisher = node.create_publisher(
            String, "skeleton/robot_description", LATCHED_QOS
        )
        self._described_bones_m = np.full(tracker.model.bone_count, math.inf)
        self.publish_description()

    def publish_description(self) -> None:
        """Publish the URDF if a bone's length differs from the one that was last published."""
        dimensions = self._tracker.dimensions
        change_m = np.abs(dimensions.bones_m - self._described_bones_m).max()
        if self._tree.roots and change_m > _LENGTH_TOLERANCE_M:
            self._described_bones_m = dimensions.bones_m
            self._description_publisher.publish(String(data=format_urdf(dimensions, self._tree)))

    def publish_markers(self, transform_mask: Sequence[bool]) -> None:
        if self._marker_publisher.get_subscription_count():
            calibration = self._tracker.calibration()
            shapes = create_shapes(
                calibration.dimensions, compute_sensor_poses(calibration, self._angle_zero)
            )
            self._marker_publisher.publish(create_marker_array(shapes, self._tree, transform_mask))
