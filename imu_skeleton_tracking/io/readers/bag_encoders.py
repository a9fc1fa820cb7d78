"""The joint positions on one `sensor_msgs/JointState` topic of a bag."""

from array import array
from collections import defaultdict

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.joint_state import JointStateReader
from imu_skeleton_tracking.timing.recording import EncoderStream

_ROW_LENGTH = 3  # the timestamp, the position and the arrival time


class EncoderCollector:
    """A relative `topic` is in the root namespace or, failing that, in any one namespace."""

    def __init__(self, topic: str, is_ros1: bool) -> None:
        self._topic, self._reader = topic, JointStateReader(is_ros1)
        self._rows: dict[str, dict[str, array[float]]] = {}  # by topic, then by joint
        self._problem = ""

    def _is_match(self, topic: str) -> bool:
        return f"/{topic}".endswith(f"/{self._topic}")

    def add_message(self, topic: str, arrival_ns: int, data: bytes) -> None:
        if topic not in self._rows:
            self._rows[topic] = defaultdict(lambda: array("d"))
        if not self._is_match(topic):
            return
        try:
            seconds, nanoseconds, positions = self._reader.unpack_positions(data)
        except InputError as error:
            self._problem = f"{topic}: some messages are ignored: {error}"
            return
        stamp_s, rows = seconds + nanoseconds / 1e9, self._rows[topic]
        for joint, position_rad in positions.items():
            rows[joint].extend((stamp_s, position_rad, arrival_ns / 1e9))

    def create_streams(self) -> tuple[dict[str, EncoderStream], list[str]]:
        """Return the streams by joint name, and notes."""
        topics = list(filter(self._is_match, self._rows))
        topics = [topic for topic in topics if topic.lstrip("/") == self._topic] or topics
        if len(topics) != 1:
            found = ", ".join(self._rows) or "none"
            return {}, [
                f"no encoder is used, since encoder_topic is {self._topic} and the bag's "
                f"JointState topics are: {found}"
            ]
        streams = {}
        for joint, values in self._rows[topics[0]].items():
            rows = np.frombuffer(values).reshape(-1, _ROW_LENGTH)
            streams[joint] = EncoderStream(*rows[np.argsort(rows[:, -1], kind="stable")].T)
        return streams, [self._problem] * bool(self._problem)
