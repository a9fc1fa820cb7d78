"""Read the right knee's flexion through tf2_ros, and only while it is fresh.

A withheld segment's frame is no longer published, but a tf2 lookup still returns the last buffered
transform. So every consumer must check the stamp's age.
"""

import contextlib
import math

import rclpy
from rclpy.duration import Duration
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener
from transforms3d.euler import quat2euler

MAX_AGE = Duration(seconds=0.1)


class KneeReader(Node):
    def __init__(self) -> None:
        super().__init__("read_knee")
        self._buffer = Buffer()
        self._listener = TransformListener(self._buffer, self)
        self.create_timer(0.2, self._print_flexion)

    def get_flexion_rad(self) -> float | None:
        try:
            knee = self._buffer.lookup_transform("human_thigh_r", "human_shank_r", Time())
        except TransformException:
            return None
        if self.get_clock().now() - Time.from_msg(knee.header.stamp) > MAX_AGE:
            return None
        q = knee.transform.rotation
        return quat2euler((q.w, q.x, q.y, q.z), axes="ryxz")[0]

    def _print_flexion(self) -> None:
        flexion_rad = self.get_flexion_rad()
        text = "not known" if flexion_rad is None else f"{math.degrees(flexion_rad):.1f} deg"
        print(f"right knee: {text}", flush=True)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(KneeReader())
