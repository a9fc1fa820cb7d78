"""Attach the skeleton to a robot's base_link, as for an exoskeleton that holds the pelvis.

    imu-skeleton live -p publish_odom_tf:=false
    python examples/base_link.py

A TF frame has only one parent, so the tracker must not publish the pelvis's transform.
"""

import contextlib

import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

# Measure this on your device: midway between the wearer's hip joints, in base_link.
MID_HIP_M = (0.15, 0.0, -0.10)


class PelvisTransformPublisher(Node):
    def __init__(self) -> None:
        super().__init__("pelvis_mount")
        transform = TransformStamped(child_frame_id="human_pelvis")
        transform.header.frame_id = "base_link"
        transform.header.stamp = self.get_clock().now().to_msg()
        position = transform.transform.translation
        position.x, position.y, position.z = map(float, MID_HIP_M)
        latched_qos = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_publisher(TFMessage, "/tf_static", latched_qos).publish(
            TFMessage(transforms=[transform])
        )


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(PelvisTransformPublisher())
