"""The gait of a tracked recording: what needs the skeleton as well as the samples."""

from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES, ActivityDetector
from imu_skeleton_tracking.gait.analysis import Gait, analyze_gait
from imu_skeleton_tracking.gait.cycles import Cycles, compute_cycles
from imu_skeleton_tracking.gait.events import MobilityEvents, compute_events
from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.gait.stride_kinematics import add_kinematics
from imu_skeleton_tracking.gait.strides import Strides
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.array_types import Codes
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks, release_pages
from imu_skeleton_tracking.timing.frames import CheckedFrames


def analyze_result(result: Result) -> Gait:
    """As `analyze_gait`, with the stride columns that need the skeleton."""
    gait = analyze_gait(result.frames, result.motion.model)
    strides = add_kinematics(gait.strides, MotionSampler(result), result.calibration.dimensions)
    return replace(gait, strides=strides)


def classify_activity(result: Result, gait: Gait) -> Codes:
    """Return (T,) of ActivityClass for the rows of `result.motion`, from the causal classifier."""
    model, time_s, poses = result.motion.model, result.frame_time_s, result.motion.poses
    detector, activity = ActivityDetector(model), np.empty(len(time_s), np.int8)
    for rows in iterate_chunks(len(time_s)):
        motion = Motion(model, time_s[rows], poses[rows])
        activity[rows] = detector.update(motion, gait.get_locomotion(time_s[rows]))
        release_pages(poses)
    return activity


def find_strides(source: Result | CheckedFrames) -> Strides:
    """Return the stride table. From `result.frames`, it lacks what needs the skeleton."""
    return (analyze_result(source) if isinstance(source, Result) else analyze_gait(source)).strides


def find_cycles(result: Result, gait: Gait | None = None) -> Cycles:
    """Return each stride's angles over the gait cycle. Pass `gait` if it is already computed."""
    return compute_cycles(MotionSampler(result), (gait or analyze_result(result)).strides)


def find_events(result: Result, gait: Gait | None = None) -> MobilityEvents:
    """Return the turns, transfers and timed up-and-go phases."""
    sampler = MotionSampler(result)
    activity = classify_activity(result, gait or analyze_gait(result.frames, sampler.model))
    return compute_events(sampler, activity[sampler.rows])


def find_activity(result: Result) -> np.ndarray:
    """Return (T,) the activity's name for each frame of `result.motion`."""
    gait = analyze_gait(result.frames, result.motion.model)
    return np.array(ACTIVITY_NAMES)[classify_activity(result, gait)]
