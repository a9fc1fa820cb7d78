"""The tracker node: it connects a `Tracker` to topics and services, and schedules the outputs."""

import math
import time
from pathlib import Path
from typing import NamedTuple, override

import numpy as np
from imu_skeleton_msgs import msg
from rclpy.executors import Executor
from rclpy.logging import get_logging_directory

from imu_skeleton_tracking import tracker
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.gait import detector
from imu_skeleton_tracking.io.wire import get_transform_mask
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.ros import topics
from imu_skeleton_tracking.ros.conversions import decode_mountings, encode_chain_state
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.nodes.body_publisher import BodyPublisher
from imu_skeleton_tracking.ros.nodes.diagnostics import NodeWarning, NodeWarnings
from imu_skeleton_tracking.ros.nodes.encoder_subscriber import EncoderSubscriber
from imu_skeleton_tracking.ros.nodes.file_worker import FileWorker
from imu_skeleton_tracking.ros.nodes.frame_subscriber import FrameSubscriber
from imu_skeleton_tracking.ros.nodes.freeze_store import FreezeStore, get_state_path
from imu_skeleton_tracking.ros.nodes.motion_publisher import MotionPublisher
from imu_skeleton_tracking.ros.nodes.sensor_poses import compute_sensor_poses
from imu_skeleton_tracking.ros.nodes.services import CalibrationServices
from imu_skeleton_tracking.ros.nodes.status_publisher import StatusPublisher
from imu_skeleton_tracking.ros.parameters import DYNAMIC_PARAMETERS
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S, Frames


class TrackerNodeOptions(NamedTuple):
    """In monotonic time, since the status must be published while simulated time is paused."""

    status_period_s: float = 0.1
    max_status_delay_s: float = 0.025  # for which a due status waits for the next frame
    diagnostics_period_s: float = 1.0
    frame_timeout_s: float = 1.0  # detects paused simulated time
    pending_frame_timeout_s: float = 2.0  # while a frame waits for a late sensor
    calibration_node_timeout_s: float = 10.0  # for its start on a small computer


TRACKER_NODE = TrackerNodeOptions()


class TrackerNode(BaseNode):
    def __init__(self) -> None:
        super().__init__("tracker_node", DYNAMIC_PARAMETERS)
        tracker.warm_up(self.parameters)
        detector.warm_up(self.parameters.model)
        self._model = self.parameters.model
        # Epochs are unique across runs, so that a latched mounting of an earlier run is ignored.
        self._tracker = tracker.Tracker(self.parameters, first_epoch=time.time_ns() // 1000)
        # The log directory is the one location that ROS requires to be writable.
        state_path = get_state_path(Path(get_logging_directory()), self.get_fully_qualified_name())
        self._freeze_store = FreezeStore(self._tracker, state_path)
        self._file_worker = FileWorker()
        services = CalibrationServices(self, self._tracker, self._freeze_store, self._file_worker)
        services.load_initial_calibration()

        self._subscriber = FrameSubscriber(self, self._on_frames)
        self._encoder_subscriber: EncoderSubscriber | None = None
        if self.parameters.encoder_topic:
            self._encoder_subscriber = EncoderSubscriber(self, self._tracker, self._subscriber)
        self._motion_publisher = MotionPublisher(self, self._subscriber.time_base)
        self._status_publisher = StatusPublisher(self, self._tracker, self._subscriber)
        self._body_publisher = BodyPublisher(self, self._tracker)
        self._chain_state_publisher = self.create_publisher(
            msg.ChainState, topics.CHAIN_STATE_TOPIC, topics.CHAIN_STATE_QOS
        )
        self.create_subscription(
            msg.I2SOrientations, topics.MOUNTINGS_TOPIC, self._on_mountings, topics.LATCHED_QOS
        )

        self._calibration_node_method = self.parameters.method
        self._is_idle = True  # no frames arrive
        self._last_motion = Motion.create_unknown(self._model, np.zeros(1))
        self._last_states = b""  # one byte per segment
        self._last_frame_clock_s = 0.0  # on the node's clock; the other times are monotonic
        self._start_s = self._last_frame_s = self._status_due_s = time.monotonic()
        self._diagnostics_due_s = self._start_s + TRACKER_NODE.diagnostics_period_s
        self._last_spin_end_s = math.inf
        self._max_overrun_s = 0.0  # of one event loop iteration, since the last diagnostics
        self._reported_skipped_frames = 0
        self.get_logger().info(f"Ready, on {', '.join(self._subscriber.topics.values())}")

    @override
    def apply_parameters(self) -> None:
        self._tracker.apply_parameters(self.parameters)
        self._motion_publisher.apply_parameters(self.node_parameters)
        self._update_sensor_poses()

    @override
    def process_events(self, executor: Executor) -> None:
        timeout_s = self._subscriber.spin_until_deadline(executor)
        self._file_worker.resume_coroutines()
        now_s = time.monotonic()
        self._max_overrun_s = max(self._max_overrun_s, now_s - self._last_spin_end_s - timeout_s)
        self._last_spin_end_s = now_s
        if now_s >= self._status_due_s + TRACKER_NODE.max_status_delay_s:
            self._run_periodic_tasks(now_s)

    def _on_frames(self, frames: Frames) -> None:
        if self._encoder_subscriber is not None:
            now_s = self._subscriber.get_time_s()
            self._encoder_subscriber.add_frame_time(frames.time_s.item(-1), now_s)
        checked_frames, motion = self._tracker.process_frames(frames, defer_tick=True)
        if len(motion):
            self._last_motion = motion
        states = self._last_motion.state[-1].tobytes()
        has_state_changed = states != self._last_states or self._is_idle
        if has_state_changed:  # so that a new mounting's first frame has no stale sensor pose
            self._update_sensor_poses()
        self._motion_publisher.publish_motion(checked_frames, motion)
        self._tracker.run_pending_tick()
        self._last_frame_clock_s = self._subscriber.get_time_s()
        self._last_frame_s = time.monotonic()
        if has_state_changed:
            self._last_states, self._is_idle = states, False
            self._on_state_change()
        while (chain := self._tracker.take_chain_state()) is not None:
            frame_id, time_base = self.tf_tree.odom_frame, self._subscriber.time_base
            message = encode_chain_state(chain, self._model, time_base, frame_id)
            self._chain_state_publisher.publish(message)
        # Periodic tasks run right after a frame where possible, so that they delay no other frame.
        if self._last_frame_s >= self._status_due_s:
            self._run_periodic_tasks(self._last_frame_s)

    def _update_sensor_poses(self) -> None:
        if self.node_parameters.publish_sensor_tf:
            poses = compute_sensor_poses(self._tracker.calibration(), self.parameters.angle_zero)
            self._motion_publisher.set_sensor_poses(*poses)

    def _on_state_change(self) -> None:
        self._save_freeze_state()
        self._status_publisher.publish_status(self._is_idle)
        self._diagnostics_due_s = 0.0

    def _on_mountings(self, message: msg.I2SOrientations) -> None:
        try:
            mountings = decode_mountings(message, self._model)
        except InputError as error:
            self.log_invalid_message(topics.MOUNTINGS_TOPIC, error)
            return
        self._calibration_node_method = message.method or self.parameters.method
        self._tracker.set_mountings(mountings)

    def _run_periodic_tasks(self, now_s: float) -> None:
        period_s = TRACKER_NODE.status_period_s
        self._status_due_s = max(self._status_due_s + period_s, now_s + period_s / 2)
        self._subscriber.select_clock()
        self._subscriber.topic_monitor.update_conflicts(now_s)
        self._motion_publisher.poll_subscribers()
        self._update_sensor_poses()
        if not self._is_idle and self._has_input_timed_out(now_s):
            self._is_idle, self._diagnostics_due_s = True, 0.0
            self._last_motion = Motion.create_unknown(self._model, np.zeros(1))
            self._motion_publisher.publish_unknown_state()
        self._status_publisher.publish_status(self._is_idle)
        if now_s >= self._diagnostics_due_s:
            self._diagnostics_due_s = now_s + TRACKER_NODE.diagnostics_period_s
            warnings = self._check_configuration(now_s) | self._save_freeze_state()
            warnings |= self._check_overload()
            self._status_publisher.publish_diagnostics(self._is_idle, warnings)
            pose = self._last_motion.poses[-1:].tobytes()
            self._body_publisher.publish_markers(get_transform_mask(pose, self._model))
            self._body_publisher.publish_description()

    def _has_input_timed_out(self, now_s: float) -> bool:
        elapsed_s = now_s - self._last_frame_s
        is_frame_pending = self._subscriber.synchronizer.deadline_s is not None
        if is_frame_pending and elapsed_s < TRACKER_NODE.pending_frame_timeout_s:
            return False
        clock_gap_s = abs(self._subscriber.get_time_s() - self._last_frame_clock_s)
        return clock_gap_s > LOST_AFTER_S or elapsed_s > TRACKER_NODE.frame_timeout_s

    def _save_freeze_state(self) -> NodeWarnings:
        """Start any write that is due. Its failure shows in a later call's warnings."""
        if update := self._freeze_store.create_update():
            self._file_worker.submit_job(update)
        if error := self._freeze_store.error:
            message = f"The freeze state would not survive a respawn: {error}"
            return {NodeWarning.FREEZE_NOT_SAVED: message}
        return {}

    def _check_configuration(self, now_s: float) -> NodeWarnings:
        warnings: NodeWarnings = {}
        if not self.tf_tree.joints:
            warnings[NodeWarning.NO_JOINT] = (
                f"segments is {list(self.parameters.segments)}, of which no two share a joint: "
                "no angle can be given."
            )
        is_past_startup = now_s > self._start_s + TRACKER_NODE.calibration_node_timeout_s
        if is_past_startup and not self.count_publishers(topics.MOUNTINGS_TOPIC):
            warnings[NodeWarning.CALIBRATION_NODE_MISSING] = (
                "calibration_node is not running: no sensor can be recalibrated."
            )
        encoders = self._encoder_subscriber
        if encoders and is_past_startup and (problem := encoders.describe_problem()):
            warnings[NodeWarning.ENCODER_MISSING] = problem
        if self._calibration_node_method != self.parameters.method:
            warnings[NodeWarning.METHOD_MISMATCH] = (
                f"method is {self.parameters.method} in tracker_node and "
                f"{self._calibration_node_method} in calibration_node: "
                "give both the same parameters."
            )
        if self._subscriber.message_count and not self.get_clock().now().nanoseconds:
            warnings[NodeWarning.CLOCK_MISSING] = (
                "use_sim_time is set, but nothing publishes /clock."
            )
        return warnings

    def _check_overload(self) -> NodeWarnings:
        """Return the overload warnings for the interval since the previous call."""
        warnings: NodeWarnings = {}
        skipped_frames = self._subscriber.synchronizer.skipped_frames
        if skipped_frames > self._reported_skipped_frames:
            warnings[NodeWarning.FRAMES_SKIPPED] = (
                "Overloaded: frames were skipped in order to catch up."
            )
        if self._max_overrun_s > LOST_AFTER_S:
            warnings[NodeWarning.PROCESS_STALLED] = (
                f"Overloaded: this process stalled for {self._max_overrun_s:.1f} s."
            )
        self._reported_skipped_frames, self._max_overrun_s = skipped_frames, 0.0
        return warnings
