"""Records the live IMU topics as a `Recording`, for `imu-skeleton check`."""

import time
from collections.abc import Mapping

import numpy as np

from imu_skeleton_tracking.io.wire import unpack_imu
from imu_skeleton_tracking.ros.process import create_executor, create_ros_context, create_tool_node
from imu_skeleton_tracking.timing.recording import Recording, Stream

_DISCOVERY_TIMEOUT_S = 5.0
_SPIN_TIMEOUT_S = 0.1
_ROW_LENGTH = 8  # stamp, arrival time and the sample


def record_topics(duration_s: float, namespace: str, topics: Mapping[str, str]) -> Recording:
    """Record each segment's topic, from the first message. A silent one gives an empty stream."""
    rows: list[list[tuple[float, ...]]] = [[] for _ in topics]

    def on_imu(topic_index: int, data: bytes) -> None:
        seconds, nanoseconds, sample = unpack_imu(data)
        rows[topic_index].append((seconds + nanoseconds * 1e-9, time.time(), *sample))

    with create_ros_context([]):
        from imu_skeleton_tracking.ros.topics import subscribe_to_imus

        node = create_tool_node("check", namespace)
        subscriptions = subscribe_to_imus(node, dict(enumerate(topics.values())), on_imu)
        resolved_topics = [subscription.topic_name for subscription in subscriptions.values()]
        with create_executor(node) as executor:
            deadline_s = time.monotonic() + _DISCOVERY_TIMEOUT_S
            while not any(rows) and time.monotonic() < deadline_s:
                executor.spin_once(_SPIN_TIMEOUT_S)
            deadline_s = time.monotonic() + (duration_s if any(rows) else 0.0)
            while time.monotonic() < deadline_s:
                executor.spin_once(_SPIN_TIMEOUT_S)

    tables = (np.reshape(values, (-1, _ROW_LENGTH)) for values in rows)
    streams = (
        Stream(table[:, 0], table[:, 2:], table[:, 1], topic)
        for table, topic in zip(tables, resolved_topics, strict=True)
    )
    return Recording(dict(zip(topics, streams, strict=True)))
