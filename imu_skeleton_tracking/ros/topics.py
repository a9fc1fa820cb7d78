"""Topic names and QoS profiles that several nodes share, and the raw IMU subscription."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Imu

from imu_skeleton_tracking.errors import InputError

# Sensor-data QoS with a deeper queue: its default depth of 5 holds only 5 ms at 1 kHz.
IMU_QOS = QoSProfile(depth=500, reliability=ReliabilityPolicy.BEST_EFFORT)
CHAIN_STATE_TOPIC = "skeleton/chain_state"
# Latched, so that a calibration node that starts late receives the last seconds of motion.
CHAIN_STATE_QOS = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)
MOUNTINGS_TOPIC = "skeleton/i2s_orientations"
LATCHED_QOS = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@contextmanager
def report_invalid_topic(topic: str, parameter: str) -> Iterator[None]:
    """Raise `InputError` if rclpy refuses `topic`, which is the value of `parameter`."""
    try:
        yield
    except (InvalidTopicNameException, ValueError) as error:
        raise InputError(f"{parameter}: {topic!r} is not a valid topic name") from error


def subscribe_to_imus(
    node: Node, topics: Mapping[int, str], callback: Callable[[int, bytes], None]
) -> dict[int, Subscription]:
    """Call `callback(key, data)` for each message on `topics[key]`."""
    subscriptions = {}
    for key, topic in topics.items():
        on_message = functools.partial(callback, key)
        with report_invalid_topic(topic, "topics"):
            subscriptions[key] = node.create_subscription(Imu, topic, on_message, IMU_QOS, raw=True)
    return subscriptions
