"""Detection of an IMU topic on which several publishers are sending."""

import functools
import math
from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from rclpy.node import Node
from rclpy.subscription import Subscription
from sensor_msgs.msg import Imu

from imu_skeleton_tracking.io.wire import unpack_imu
from imu_skeleton_tracking.ros.topics import IMU_QOS


class TopicMonitorOptions(NamedTuple):
    window_s: float = 2.5  # it holds two messages of a second publisher at 1 Hz
    history_length: int = 32  # messages, among which a copy is recognised


TOPIC_MONITOR = TopicMonitorOptions()


class _SequenceProbe:
    """A second subscription to a topic, which is polled for its messages' sequence numbers.

    `EventsExecutor` raises on a callback that takes the message info (rclpy 7.1), so `node` must be
    in no executor.
    """

    def __init__(self, node: Node, topic: str) -> None:
        self.subscription = node.create_subscription(Imu, topic, lambda _: None, IMU_QOS, raw=True)
        self._sequence_number, self._duplicate_time_s = 0, -math.inf
        self._messages: deque[object] = deque(maxlen=TOPIC_MONITOR.history_length)
        self._reorder_times_s = deque([-math.inf] * 2, maxlen=2)

    def detect_interleaving(self, now_s: float) -> bool:
        """One publisher's sequence numbers increase, and a restart lowers them only once.

        With a middleware that has no sequence numbers, any traffic counts as interleaved.
        """
        handle = self.subscription.handle
        for data, info in islice(iter(lambda: handle.take_message(Imu, True), None), IMU_QOS.depth):
            # The synchroniser drops exact copies, as from a relay, so those are no conflict.
            if (message := unpack_imu(data)) in self._messages:
                self._duplicate_time_s = now_s
            self._messages.append(message)
            sequence_number = info["publication_sequence_number"] or 0
            if sequence_number <= self._sequence_number:
                self._reorder_times_s.append(now_s)
            self._sequence_number = sequence_number
        return self._duplicate_time_s < now_s - TOPIC_MONITOR.window_s < self._reorder_times_s[0]


class TopicMonitor:
    """A topic has a conflict while it has several publishers and their messages interleave.

    The publisher count alone is no evidence: it includes a paused player, and a killed driver until
    its DDS lease expires.
    """

    def __init__(self, node: Node, subscriptions: Mapping[int, Subscription]) -> None:
        self.conflicts: dict[int, str] = {}  # per sensor, the cause and the remedy
        self._node, self._subscriptions = node, subscriptions
        self._probes: dict[int, _SequenceProbe] = {}

    @functools.cached_property
    def _probe_node(self) -> Node:
        return Node(
            f"_{self._node.get_name()}_probe",  # the underscore hides it from `ros2 node list`
            namespace=self._node.get_namespace(),
            use_global_arguments=False,
            enable_rosout=False,
            start_parameter_services=False,
        )

    def update_conflicts(self, now_s: float) -> None:
        probes = self._probes
        for sensor, subscription in self._subscriptions.items():
            has_several_publishers = subscription.get_publisher_count() > 1
            if has_several_publishers and sensor not in probes:
                probes[sensor] = _SequenceProbe(self._probe_node, subscription.topic_name)
            elif not has_several_publishers and sensor in probes:
                self._probe_node.destroy_subscription(probes.pop(sensor).subscription)
        self.conflicts = {
            sensor: self._describe_conflict(probe.subscription.topic_name)
            for sensor, probe in probes.items()
            if probe.detect_interleaving(now_s)
        }

    def _describe_conflict(self, topic: str) -> str:
        publishers = self._node.get_publishers_info_by_topic(topic)
        names = sorted(f"{p.node_namespace.rstrip('/')}/{p.node_name}" for p in publishers)
        return (
            f"{topic} has {len(names)} publishers ({', '.join(names)}), expected one. "
            "Stop or remap the others."
        )
