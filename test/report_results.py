"""Results for the report's tests, built from simulated truth."""

from dataclasses import replace

import numpy as np

from imu_skeleton_tracking import Parameters
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.so3_batch import rotate
from imu_skeleton_tracking.timing.frames import Condition


def replace_motion(result, motion, **changes):
    return replace(result, motion=motion, frame_time_s=motion.time_s, **changes)


def shift_time(result, offset_s):
    motion = replace(result.motion, time_s=result.motion.time_s + offset_s)
    frames = replace(result.frames, time_s=result.frames.time_s + offset_s)
    return replace_motion(result, motion, frames=frames)


def withhold_segments(result, names, state, rows=slice(None)):
    model = result.motion.model
    motion = replace(result.motion, poses=result.motion.poses.copy())
    is_withheld = np.isin(model.segment_names, names)
    motion.state[rows, is_withheld] = state
    motion.wxyz[rows, is_withheld] = motion.position_m[rows, is_withheld] = np.nan
    motion.angles_rad[rows, is_withheld[model.joint_segments].any(axis=1).repeat(3)] = np.nan
    return replace(result, motion=motion)


def add_trunk(result):
    """The trunk repeats the pelvis's values, and the lumbar joint the right hip's."""
    model, source = LOWER_BODY_WITH_TRUNK, result.motion
    segments = np.arange(model.segment_count) % LOWER_BODY.segment_count
    motion = Motion.create_unknown(model, source.time_s)
    for name in ("wxyz", "position_m", "state"):
        motion.poses[name] = source.poses[name][:, segments]
    offset_m = Dimensions.from_height(model=model).joint_offsets_m[-1]
    motion.position_m[:, -1] += rotate(motion.wxyz[:, -1], offset_m)
    motion.angles_rad[:] = np.hstack([source.angles_rad, source.angles_rad[:, :3]])
    frames = result.frames
    frames = replace(
        frames, samples=frames.samples[:, segments], condition=frames.condition[:, segments]
    )
    calibration = result.calibration.convert_model(model)
    return replace(result, motion=motion, frames=frames, calibration=calibration)


def select_sensors(result, segments):
    """Return the result with only the sensors on `segments`."""
    parameters = Parameters(segments=segments)
    result = add_trunk(result) if "trunk" in segments else result
    inactive_names = np.array(parameters.model.segment_names)[~parameters.is_active]
    samples, condition = result.frames.samples.copy(), result.frames.condition.copy()
    samples[:, ~parameters.is_configured] = np.nan
    condition[:, ~parameters.is_configured] = Condition.LOST
    result = replace(result, frames=replace(result.frames, samples=samples, condition=condition))
    return withhold_segments(result, inactive_names, SegmentState.ABSENT)
