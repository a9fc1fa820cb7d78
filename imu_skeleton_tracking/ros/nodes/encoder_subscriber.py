"""The tracker node's encoder input: the robot's joint states, put on the frames' clock."""

import math

from sensor_msgs.msg import JointState

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.joint_state import JointStateReader
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.frame_subscriber import FrameSubscriber
from imu_skeleton_tracking.ros.topics import IMU_QOS, report_invalid_topic
from imu_skeleton_tracking.timing.encoder_clock import DelayFilter, EncoderClock
from imu_skeleton_tracking.tracker import Tracker

_OWN_TOPICS = ("skeleton/joint_states", "skeleton/joint_uncertainty")
_MAX_PUBLISHER_COUNT = 64


class EncoderSubscriber:
    def __init__(self, node: BaseNode, tracker: Tracker, frames: FrameSubscriber) -> None:
        self._node, self._tracker, self._frames = node, tracker, frames
        self._reader, self._frame_delay = JointStateReader(), DelayFilter()
        self._clocks: dict[tuple[str, ...], EncoderClock] = {}  # by a publisher's joint names
        topic = node.parameters.encoder_topic
        with report_invalid_topic(topic, "encoder_topic"):
            subscription = node.create_subscription(
                JointState, topic, self._on_joint_state, IMU_QOS, raw=True
            )
        self.topic: str = subscription.topic_name
        if self.topic in map(node.resolve_topic_name, _OWN_TOPICS):
            raise InputError(f"encoder_topic is {topic!r}, expected the robot's topic, not our own")

    def add_frame_time(self, time_s: float, now_s: float) -> None:
        self._frame_delay.add_message(time_s, now_s)

    def _on_joint_state(self, data: bytes) -> None:
        try:
            seconds, nanoseconds, positions_rad = self._reader.unpack_positions(data)
        except InputError as error:
            self._node.log_invalid_message(self.topic, error)
            return
        if (names := tuple(positions_rad)) not in self._clocks:
            if len(self._clocks) == _MAX_PUBLISHER_COUNT:
                self._clocks.clear()
            self._clocks[names] = EncoderClock()
        if self._frame_delay.delay_s < math.inf:
            stamp_s = (seconds - self._frames.time_base.origin_s) + nanoseconds * 1e-9
            time_s = self._clocks[names].convert_stamp(
                stamp_s if seconds or nanoseconds else math.nan,
                self._frames.get_time_s(),
                self._frame_delay.delay_s,
            )
            self._tracker.add_encoder_positions(time_s, positions_rad)

    def describe_problem(self) -> str:
        """Return why some encoder has never been received, or ""."""
        if not self._clocks:
            return f"No joint states have arrived on {self.topic}: no encoder is used."
        names = tuple(dict.fromkeys(name for names in self._clocks for name in names))
        if not names:
            return f"The joint states on {self.topic} have no positions: no encoder is used."
        return self._node.parameters.describe_missing_encoders(names)
