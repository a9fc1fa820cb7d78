"""The result of tracking a recording."""

from dataclasses import dataclass

from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.rest_poses import RestPose
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.frames import CheckedFrames


@dataclass(frozen=True)
class Result:
    motion: Motion  # one frame per input frame
    frame_time_s: Floats  # per frame of `motion`, its time in `frames`; NaN if it has none there
    frames: CheckedFrames  # the input as it was tracked; its time strictly increases
    calibration: Calibration  # at the end
    notes: tuple[str, ...]  # one line for each thing corrected or withheld, naming the sensor
    rest_poses: tuple[RestPose, ...] = ()  # offline, under `calibration`; a session pools them
