"""The tracker node's low-rate outputs: status, diagnostics and the log."""

import dataclasses
import functools
from collections.abc import Sequence

from diagnostic_msgs.msg import DiagnosticArray
from imu_skeleton_msgs import msg
from std_msgs.msg import Header

from imu_skeleton_tracking.kinematics.segment_state import SegmentState, SegmentStatus
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.diagnostics import (
    NodeWarnings,
    create_encoder_diagnostic,
    create_node_diagnostic,
    create_sensor_diagnostic,
)
from imu_skeleton_tracking.ros.nodes.frame_subscriber import FrameSubscriber
from imu_skeleton_tracking.ros.nodes.status_log import StatusLog
from imu_skeleton_tracking.timing.sample_queue import StreamTiming
from imu_skeleton_tracking.tracker import Tracker

_QUEUE_DEPTH = 10


@functools.lru_cache(maxsize=32)  # rclpy creates a message slowly, and a status seldom changes
def _encode_segment_status(status: SegmentStatus, topic: str) -> msg.SegmentStatus:
    return msg.SegmentStatus(
        segment=status.segment,
        state=int(status.state),
        uncertainty=float(status.uncertainty_rad),
        reason=status.reason,
        epoch=int(status.epoch),
        topic=topic,
    )


class StatusPublisher:
    """With `is_idle`, no frames arrive, so the tracker's own status is stale and is overridden."""

    def __init__(self, node: BaseNode, tracker: Tracker, subscriber: FrameSubscriber) -> None:
        self._node, self._tracker, self._subscriber = node, tracker, subscriber
        self._log = StatusLog(node)
        self._status_publisher = node.create_publisher(
            msg.SkeletonStatus, "skeleton/status", _QUEUE_DEPTH
        )
        self._diagnostics_publisher = node.create_publisher(
            DiagnosticArray, "/diagnostics", _QUEUE_DEPTH
        )

    def _get_segment_topics(self) -> list[str]:
        return [self._subscriber.topics.get(i, "") for i in self._tracker.validator.source.tolist()]

    def _get_statuses(self, is_idle: bool) -> Sequence[SegmentStatus]:
        sources = self._tracker.validator.source.tolist()
        return [
            self._apply_input_state(status, source, is_idle)
            for status, source in zip(self._tracker.status(), sources, strict=True)
        ]

    def _apply_input_state(
        self, status: SegmentStatus, source: int, is_idle: bool
    ) -> SegmentStatus:
        """Override the tracker's status with what only the node knows about the input's topic."""
        subscriber, is_absent = self._subscriber, status.state == SegmentState.ABSENT
        if conflict := subscriber.topic_monitor.conflicts.get(source):
            state = SegmentState.ABSENT if is_absent else SegmentState.FAULTY
            return dataclasses.replace(status, state=state, cause=conflict)
        if is_absent or not is_idle:
            return status
        state = SegmentState.LOST if subscriber.message_count else SegmentState.WAITING
        cause = f"no samples on {subscriber.topics[source]}."
        return dataclasses.replace(status, state=state, cause=cause)

    def _create_header(self) -> Header:
        return Header(stamp=self._node.get_clock().now().to_msg())

    def publish_status(self, is_idle: bool) -> None:
        if not self._status_publisher.get_subscription_count():
            return
        statuses, topics = self._get_statuses(is_idle), self._get_segment_topics()
        states = {status.state for status in statuses} - {SegmentState.ABSENT}
        self._status_publisher.publish(
            msg.SkeletonStatus(
                header=self._create_header(),
                calibrated=states == {SegmentState.CALIBRATED},
                frozen=bool(self._tracker.frozen),
                segments=list(map(_encode_segment_status, statuses, topics)),
            )
        )

    def publish_diagnostics(self, is_idle: bool, warnings: NodeWarnings) -> None:
        """Publish `/diagnostics`, and log what has changed."""
        statuses, validator = self._get_statuses(is_idle), self._tracker.validator
        self._log.log_notes(validator.notes)
        self._log.log_warnings(warnings)
        self._log.log_states(statuses)
        encoders = () if is_idle else self._tracker.get_encoder_statuses()
        self._log.log_encoders(encoders)
        if not self._diagnostics_publisher.get_subscription_count():
            return
        node_name = self._node.get_fully_qualified_name().lstrip("/")
        topics, synchronizer = self._subscriber.topics, self._subscriber.synchronizer
        timings = [StreamTiming()] * len(statuses) if is_idle else list(synchronizer.timing())
        for source in self._subscriber.topic_monitor.conflicts:  # its samples are discarded
            timings[source] = StreamTiming(problem="")
        entries = [
            create_sensor_diagnostic(
                node_name, topics[i], status, timings[i], float(validator.lag_s[i])
            )
            for status, i in zip(statuses, validator.source.tolist(), strict=True)
            if i in topics
        ]
        encoder_topic = self._node.parameters.encoder_topic
        entries += [create_encoder_diagnostic(node_name, encoder_topic, item) for item in encoders]
        values = {"frozen": self._tracker.frozen, "skipped_frames": synchronizer.skipped_frames}
        entries.append(create_node_diagnostic(node_name, warnings, values))
        self._diagnostics_publisher.publish(
            DiagnosticArray(header=self._create_header(), status=entries)
        )
