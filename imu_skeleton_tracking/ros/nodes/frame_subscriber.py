"""The tracker node's input: it synchronises the IMU topics into frames."""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.executors import Executor
from rclpy.task import Future

from imu_skeleton_tracking.io.cdr import NANOSECONDS
from imu_skeleton_tracking.io.wire import unpack_imu
from imu_skeleton_tracking.ros.nodes.base_node import SPIN_TIMEOUT_S, BaseNode
from imu_skeleton_tracking.ros.nodes.topic_monitor import TopicMonitor
from imu_skeleton_tracking.ros.parameters import map_imu_topics
from imu_skeleton_tracking.ros.stamps import MIN_UNIX_TIME_S, TimeBase
from imu_skeleton_tracking.ros.topics import IMU_QOS, subscribe_to_imus
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.synchronizer import Synchroniser


class SpinOptions(NamedTuple):
    """Entering the executor costs more CPU than a callback, so one spin serves many callbacks."""

    min_period_s: float = 0.005
    max_period_s: float = SPIN_TIMEOUT_S / 2
    min_timeout_s: float = 0.0005  # so that a spin past its deadline still runs callbacks
    max_overrun_s: float = 0.005  # beyond it, messages may be queued in the middleware


SPIN = SpinOptions()


class FrameSubscriber:
    """Calls `on_frames` with each frame as soon as it is due, or with a batch after an overrun."""

    def __init__(self, node: BaseNode, on_frames: Callable[[Frames], None]) -> None:
        self.synchronizer = Synchroniser(node.parameters)
        self.time_base = TimeBase()
        self.message_count = 0
        self._on_frames = on_frames
        self._clock: Any = node.get_clock()  # a ROSClock, which rclpy declares as Clock
        self._read_clock_ns: Callable[[], int] = time.time_ns
        self._origin_ns = 0
        # At most `max_latency_s`, so that a deadline that arises during a spin is after its end.
        period_s = max(node.parameters.max_latency_s, SPIN.min_period_s)
        self._spin_period_s = min(period_s, SPIN.max_period_s)
        self._spin_end_s = -math.inf
        self.select_clock()
        topics = map_imu_topics(node.parameters.segments, node.node_parameters.topics)
        names = node.parameters.model.segment_names
        subscriptions = subscribe_to_imus(
            node, {names.index(name): topic for name, topic in topics.items()}, self._on_imu
        )
        # Per configured input, by the model's index of the segment that it is declared for.
        self.topics: dict[int, str] = {i: item.topic_name for i, item in subscriptions.items()}
        self.topic_monitor = TopicMonitor(node, subscriptions)

    def select_clock(self) -> None:
        """Use rclpy's clock, which is slow to read, only for simulated time."""
        is_simulated = self._clock.ros_time_is_active
        self._read_clock_ns = self._read_ros_clock_ns if is_simulated else time.time_ns

    def _read_ros_clock_ns(self) -> int:
        return int(self._clock.now().nanoseconds)

    def get_time_s(self) -> float:
        """Return the node's clock, in `time_base`."""
        return (self._read_clock_ns() - self._origin_ns) * 1e-9

    def _initialize_time_base(self, first_stamp_s: int) -> None:
        clock_s = self._read_clock_ns() // NANOSECONDS
        self.time_base.origin_s = first_stamp_s if first_stamp_s > MIN_UNIX_TIME_S else clock_s
        self._origin_ns = self.time_base.origin_s * NANOSECONDS
        if clock_s > MIN_UNIX_TIME_S and not self._clock.ros_time_is_active:
            self.synchronizer.earliest_stamp_s = MIN_UNIX_TIME_S - self.time_base.origin_s

    def _on_imu(self, sensor: int, data: bytes) -> None:
        seconds, nanoseconds, sample = unpack_imu(data)
        if not self.message_count:
            self._initialize_time_base(seconds)
        self.message_count += 1
        if sensor in self.topic_monitor.conflicts:
            return
        # `nanoseconds` may exceed 1e9. The synchroniser detects and repairs such stamps.
        stamp_s, now_s = (seconds - self.time_base.origin_s) + nanoseconds * 1e-9, self.get_time_s()
        self.synchronizer.add(
            sensor, stamp_s if seconds or nanoseconds else math.nan, now_s, sample
        )
        if now_s < self._spin_end_s and (frames := self.synchronizer.take(now_s)) is not None:
            self._on_frames(frames)

    def spin_until_deadline(self, executor: Executor) -> float:
        """Run all callbacks until the synchroniser's deadline. Return the timeout used, in s.

        After the deadline, samples are only queued, and are then taken as one batch. So a stall of
        this process does not make a sensor count as late.
        """
        now_s, deadline_s = self.get_time_s(), self.synchronizer.deadline_s
        timeout_s = self._spin_period_s
        if deadline_s is not None:
            timeout_s = min(deadline_s - now_s, timeout_s)
        self._spin_end_s = now_s + timeout_s
        start_s = time.monotonic()
        executor.spin_until_future_complete(Future(), max(timeout_s, SPIN.min_timeout_s))
        overrun_s = time.monotonic() - start_s - max(timeout_s, 0.0)
        if overrun_s > SPIN.max_overrun_s:
            self._drain_subscriptions(executor)
        if (frames := self.synchronizer.take(self.get_time_s())) is not None:
            self._on_frames(frames)
        return max(timeout_s, 0.0)

    def _drain_subscriptions(self, executor: Executor) -> None:
        for _ in range(IMU_QOS.depth * len(self.topics)):
            previous_count = self.message_count
            executor.spin_once(0.0)
            if self.message_count == previous_count:
                return
