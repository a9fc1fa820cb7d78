"""`skeleton/gait` and `skeleton/activity`, which share the gait detector."""

import math

import numpy as np
from imu_skeleton_msgs.msg import Activity, GaitState

from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES, ActivityClass, ActivityDetector
from imu_skeleton_tracking.gait.detector import DetectedGait, GaitDetector
from imu_skeleton_tracking.io import wire
from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.array_types import Codes
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
from imu_skeleton_tracking.ros.stamps import TimeBase
from imu_skeleton_tracking.timing.frames import CheckedFrames

_QUEUE_DEPTH = 100
_BATCH_SIZE = 50
_ZERO_STAMP = pack_stamp(0)


class GaitPublisher:
    def __init__(self, node: BaseNode, time_base: TimeBase) -> None:
        self._model, self._time_base = node.parameters.model, time_base
        self._packer = wire.SkeletonPacker(node.tf_tree)
        self._activity_formats = [
            wire.create_activity_format(*item) for item in enumerate(ACTIVITY_NAMES)
        ]
        self._gait_publisher = node.create_publisher(GaitState, "skeleton/gait", _QUEUE_DEPTH)
        self._activity_publisher = node.create_publisher(
            Activity, "skeleton/activity", _QUEUE_DEPTH
        )
        self._gait_detector = GaitDetector(self._model)
        self._activity_detector = ActivityDetector(self._model)
        self._pending_frames: list[CheckedFrames] = []
        self._pending_poses: list[bytes] = []  # numpy joins records slowly, field by field
        self.poll_subscribers()

    def poll_subscribers(self) -> None:
        """Cache which topics have subscribers: the query is too slow for every frame."""
        self._has_gait_subscriber = self._gait_publisher.get_subscription_count() > 0
        self._has_activity_subscriber = self._activity_publisher.get_subscription_count() > 0

    def publish_frames(self, frames: CheckedFrames, motion: Motion) -> None:
        """Without a subscriber, the detectors run in batches, which cost far less CPU."""
        has_subscriber = self._has_gait_subscriber or self._has_activity_subscriber
        if self._pending_frames and (has_subscriber or len(self._pending_frames) == _BATCH_SIZE):
            pending = CheckedFrames.join(self._pending_frames)
            poses = np.frombuffer(bytearray().join(self._pending_poses), motion.poses.dtype)
            pending_motion = Motion(self._model, pending.time_s, poses)
            self._run_detectors(pending, pending_motion)
            self._pending_frames, self._pending_poses = [], []
        if not has_subscriber:
            self._pending_frames.append(frames)
            self._pending_poses.append(motion.poses.tobytes())
            return
        gait, activities = self._run_detectors(frames, motion)
        if self._has_gait_subscriber:
            self._publish_gait(gait)
        if self._has_activity_subscriber:
            for time_s, activity in zip(gait.time_s.tolist(), activities.tolist(), strict=True):
                self._publish_activity(self._pack_time(time_s), activity)

    def _run_detectors(self, frames: CheckedFrames, motion: Motion) -> tuple[DetectedGait, Codes]:
        gait = self._gait_detector.update(frames)
        return gait, self._activity_detector.update(motion, gait.locomotion)

    def _publish_activity(self, stamp: bytes, activity: int) -> None:
        self._activity_publisher.publish(self._activity_formats[activity] % stamp)

    def _publish_gait(self, gait: DetectedGait) -> None:
        columns = (gait.contact, gait.phase, gait.stride_time_s, gait.heel_strike_s, gait.toe_off_s)
        for time_s, *pairs in zip(*(c.tolist() for c in (gait.time_s, *columns)), strict=True):
            right, left = map(self._pack_foot_state, *pairs)
            stamp = self._pack_time(time_s)
            self._gait_publisher.publish(self._packer.pack_gait_state(stamp, right, left))

    def _pack_foot_state(
        self, contact: float, phase: float, stride_s: float, heel_strike_s: float, toe_off_s: float
    ) -> wire.PackedFootState:
        heel_strike, toe_off = self._pack_time(heel_strike_s), self._pack_time(toe_off_s)
        return wire.pack_foot_state(contact, phase, stride_s, heel_strike, toe_off)

    def _pack_time(self, time_s: float) -> bytes:
        if math.isnan(time_s):
            return _ZERO_STAMP
        return pack_stamp(self._time_base.to_nanoseconds(time_s))

    def publish_unknown_state(self, stamp: bytes) -> None:
        foot = wire.pack_foot_state(math.nan, math.nan, math.nan, _ZERO_STAMP, _ZERO_STAMP)
        self._gait_publisher.publish(self._packer.pack_gait_state(stamp, foot, foot))
        self._publish_activity(stamp, ActivityClass.UNKNOWN)
