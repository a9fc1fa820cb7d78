"""A whole recording through the causal tracker, as the nodes would have published it."""

import numpy as np

from imu_skeleton_tracking.calibration.calibrator import Calibrator
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.numerics.mapped_array import (
    allocate_array,
    iterate_chunks,
    release_pages,
)
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.event_log import EventLog
from imu_skeleton_tracking.timing.frames import CheckedFrames, Frames
from imu_skeleton_tracking.tracker import Tracker


def track_live(
    frames: Frames,
    parameters: Parameters,
    stored: Calibration | None,
    encoder_samples: np.ndarray | None = None,
) -> tuple[CheckedFrames, Motion, Calibration, list[str]]:
    model, event_log, capacity, count = parameters.model, EventLog(), len(frames.time_s), 0
    tracker = Tracker(
        parameters,
        calibrator=Calibrator(parameters),
        event_log=event_log,
        encoder_samples=encoder_samples,
    )
    if stored is not None:
        tracker.load(stored)
    poses = allocate_array(capacity, create_pose_dtype(model))
    samples = allocate_array(capacity, np.dtype((float, (model.segment_count, 6))))
    time_s, condition = np.empty(capacity), np.empty((capacity, model.segment_count), np.int8)
    for chunk in iterate_chunks(capacity):
        checked, motion = tracker.process_frames(
            Frames(frames.time_s[chunk], frames.samples[chunk])
        )
        rows, count = slice(count, count + len(motion)), count + len(motion)
        time_s[rows], poses[rows] = motion.time_s, motion.poses
        samples[rows], condition[rows] = checked.samples, checked.condition
        event_log.initializations.clear()
        event_log.suspicions.clear()
        release_pages(poses)
        release_pages(samples)
    return (
        CheckedFrames(time_s, samples, condition)[:count],
        Motion(model, time_s, poses)[:count],
        tracker.calibration(),
        [*tracker.validator.notes, *event_log.notes, *tracker.describe_encoder_events()],
    )
