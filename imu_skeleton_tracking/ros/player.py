"""Real-time playback of a `MessageSchedule` on the IMU topics and the encoder topic."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState

from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.io.wire import ImuPacker
from imu_skeleton_tracking.ros.parameters import map_imu_topics
from imu_skeleton_tracking.ros.schedule import JointStateSchedule, MessageSchedule
from imu_skeleton_tracking.ros.stamps import TimeBase
from imu_skeleton_tracking.ros.topics import report_invalid_topic

_QUEUE_DEPTH = 100
_MIN_SENSOR_COUNT = 2  # of one joint


class PlayerOptions(NamedTuple):
    discovery_delay_s: float = 0.3  # DDS matches the subscriber's side later than the publisher's
    subset_delay_s: float = 1.0  # without a new subscriber, before a subset of topics suffices
    poll_period_s: float = 0.02
    clock_period_s: float = 0.002  # of /clock, in the recording's time


PLAYER = PlayerOptions()


class Playback(NamedTuple):
    stamp_offset_ns: int  # from the recording's stamps to the published ones
    progress_s: Iterator[float]  # iterating publishes the messages, and yields the time played


class Player:
    """With `publish_clock`, it keeps the recording's stamps and publishes `/clock`.

    `wait(timeout_s)` blocks between messages, and may return early.
    """

    def __init__(
        self,
        node: Node,
        segments: Sequence[str],
        wait: Callable[[float], object] = time.sleep,
        publish_clock: bool = False,
        encoder_topic: str = "",
    ) -> None:
        self.publishers = {
            segment: node.create_publisher(Imu, topic, _QUEUE_DEPTH)
            for segment, topic in map_imu_topics(segments).items()
        }
        self._packers = {segment: ImuPacker(f"imu_{segment}") for segment in segments}
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1) if publish_clock else None
        self._wait = wait
        with report_invalid_topic(encoder_topic, "encoder_topic"):
            self._encoder_publisher: Any = encoder_topic and node.create_publisher(
                JointState, encoder_topic, _QUEUE_DEPTH
            )

    def wait_for_subscribers(self, timeout_s: float) -> bool:
        """Wait until all topics have a subscriber, or those of a smaller sensor set do."""
        publishers, previous_count = self.publishers.values(), 0
        start_s = changed_s = time.monotonic()
        while (count := sum(p.get_subscription_count() > 0 for p in publishers)) < len(publishers):
            now_s = time.monotonic()
            if count != previous_count:
                previous_count, changed_s = count, now_s
            if count >= _MIN_SENSOR_COUNT and now_s > changed_s + PLAYER.subset_delay_s:
                break
            if now_s > start_s + timeout_s:
                return False
            self._wait(PLAYER.poll_period_s)
        self._wait_until(time.monotonic() + PLAYER.discovery_delay_s)
        return True

    def start_playback(self, schedule: MessageSchedule, speed: float = 1.0) -> Playback:
        """The playback's clock starts in this call, so iterate `progress_s` immediately."""
        first_s = float(schedule.publish_time_s[0])
        if self._clock_publisher:
            offset_ns = max(0, round(-first_s * 1e9))
            self._publish_clock(first_s, offset_ns)
            self._wait_until(time.monotonic() + PLAYER.discovery_delay_s)
        else:
            offset_ns = time.time_ns() - round(first_s * 1e9)
        progress_s = self._publish_messages(schedule, speed, offset_ns, time.monotonic())
        return Playback(offset_ns, progress_s)

    def _publish_messages(
        self, schedule: MessageSchedule, speed: float, offset_ns: int, start_s: float
    ) -> Iterator[float]:
        first_s = previous_s = float(schedule.publish_time_s[0])
        clock_s, joint_states, joint_row = -math.inf, schedule.joint_states, 0
        for row, time_s in enumerate(map(float, schedule.publish_time_s)):
            if time_s > previous_s:
                yield previous_s - first_s
                previous_s = time_s
                self._wait_until(start_s + (time_s - first_s) / speed)
            if time_s >= clock_s + PLAYER.clock_period_s:
                clock_s = time_s
                self._publish_clock(time_s, offset_ns)
            if joint_states is not None and self._encoder_publisher:
                joint_row = self._publish_joint_states(joint_states, joint_row, time_s, offset_ns)
            segment = schedule.segments[schedule.topic_index[row]]
            stamp_s = float(schedule.stamp_s[row])
            stamp_ns = round(stamp_s * 1e9) + offset_ns if math.isfinite(stamp_s) else 0
            stamp, sample = pack_stamp(max(stamp_ns, 0)), schedule.samples[row].tolist()
            self.publishers[segment].publish(self._packers[segment](stamp, sample))
        yield previous_s - first_s

    def _publish_joint_states(
        self, schedule: JointStateSchedule, row: int, time_s: float, offset_ns: int
    ) -> int:
        """Publish those from `row` on that are due at `time_s`. Return the next row."""
        while row < len(schedule.stamp_s) and schedule.publish_time_s[row] <= time_s:
            pairs = zip(schedule.names, schedule.positions_rad[row].tolist(), strict=True)
            positions = {name: value for name, value in pairs if not math.isnan(value)}
            message = JointState(name=list(positions), position=list(positions.values()))
            stamp_ns = round(float(schedule.stamp_s[row]) * 1e9) + offset_ns
            message.header.stamp = TimeBase().to_stamp(max(stamp_ns, 0) * 1e-9)
            self._encoder_publisher.publish(message)
            row += 1
        return row

    def _publish_clock(self, time_s: float, offset_ns: int) -> None:
        if self._clock_publisher:
            stamp = TimeBase().to_stamp(time_s + offset_ns * 1e-9)
            self._clock_publisher.publish(Clock(clock=stamp))

    def _wait_until(self, deadline_s: float) -> None:
        while (remaining_s := deadline_s - time.monotonic()) > 0:
            self._wait(remaining_s)
