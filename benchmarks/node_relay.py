"""The baseline of benchmarks/node.py: seven Imu in, one TF out, and no computation."""

import contextlib
import functools

import rclpy
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Imu
from tf2_msgs.msg import TFMessage

SEGMENTS = ("pelvis", "thigh_r", "shank_r", "foot_r", "thigh_l", "shank_l", "foot_l")


class Relay(Node):
    def __init__(self) -> None:
        super().__init__("relay")
        self._publisher = self.create_publisher(TFMessage, "/tf", 100)
        self._latest: dict[str, Imu] = {}
        for segment in SEGMENTS:
            callback = functools.partial(self._on_imu, segment)
            self.create_subscription(
                Imu, f"imu_{segment}/data_raw", callback, qos_profile_sensor_data
            )

    def _on_imu(self, segment: str, imu: Imu) -> None:
        self._latest[segment] = imu
        stamp = imu.header.stamp
        if len(self._latest) < len(SEGMENTS):
            return
        if any(other.header.stamp.nanosec != stamp.nanosec for other in self._latest.values()):
            return
        message = TFMessage()
        for name in SEGMENTS:
            transform = TransformStamped(child_frame_id=name)
            transform.header.stamp, transform.header.frame_id = stamp, "odom"
            message.transforms.append(transform)
        self._latest.clear()
        self._publisher.publish(message)


if __name__ == "__main__":
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with contextlib.suppress(KeyboardInterrupt):
        rclpy.spin(Relay())
