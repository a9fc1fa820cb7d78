"""The lower bound on an rclpy node's CPU: seven Imu in and one TF out, as unparsed bytes."""

import contextlib
import itertools

from geometry_msgs.msg import TransformStamped
from rclpy.serialization import serialize_message
from rclpy.task import Future
from tf2_msgs.msg import TFMessage

from imu_skeleton_tracking.ros import process
from imu_skeleton_tracking.ros.parameters import IMU_TOPICS
from imu_skeleton_tracking.ros.topics import subscribe_to_imus

with contextlib.suppress(KeyboardInterrupt), process.create_ros_context():
    node = process.create_tool_node("floor")
    publisher = node.create_publisher(TFMessage, "/tf", 100)
    message = serialize_message(TFMessage(transforms=[TransformStamped()] * len(IMU_TOPICS)))
    is_last_in_frame = itertools.cycle([False] * (len(IMU_TOPICS) - 1) + [True])
    subscribe_to_imus(
        node,
        dict(enumerate(IMU_TOPICS)),
        lambda *_: publisher.publish(message) if next(is_last_in_frame) else None,
    )
    with process.create_executor(node) as executor:
        while True:
            executor.spin_until_future_complete(Future(), 0.03)
