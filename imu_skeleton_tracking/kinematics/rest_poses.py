"""The intervals in which the whole wearer is at rest. They need no mounting and no heading."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import as_quat, as_vec, exp, multiply, scale, store, sub
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ, inverse, to_matrix
from imu_skeleton_tracking.numerics.so3_batch import multiply as multiply_batch
from imu_skeleton_tracking.timing.frames import Condition


class RestPoseOptions(NamedTuple):
    min_duration_s: float = 0.4  # after the rest detector's own 0.5 s
    # For how long the gyroscopes relate a pose to headings that the filter finds later.
    max_propagation_s: float = 15.0


OPTIONS = RestPoseOptions()


@dataclass
class RestPose:
    epochs: Ints  # (S,)
    start_s: float
    end_s: float
    up_sum: Floats  # (S, 3) of the vertical in each IMU's frame; NaN for an unusable sensor
    wxyz: Floats  # (S, 4) IMU to world, of which only the relative headings are used
    has_heading: Flags  # (J,) whether `wxyz` has that joint's relative heading

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class _Propagation:
    pose: RestPose
    gyroscope_bias_rad_s: Floats  # (S, 3)
    wxyz: Floats  # (S, 4) each IMU's frame now, in its frame at the end of `pose`


@kernel
def _find_rest(frames: np.ndarray, is_active: Flags, start: int, is_rest: bool) -> int:
    """Return the first frame from `start` on that is at rest, or not; else the frame count."""
    for index in range(start, len(frames)):
        frame, usable_count, rest_count = frames[index], 0, 0
        for imu in range(len(is_active)):
            if is_active[imu] and frame.condition[imu] < Condition.LOST.value:
                usable_count += 1
                rest_count += frame.is_at_rest[imu] != 0
        if (rest_count == usable_count and usable_count > 1) == is_rest:
            return index
    return len(frames)


@kernel
def _integrate_rates(frames: np.ndarray, previous_s: float, biases: Floats, wxyz: Floats) -> None:
    for frame in frames:
        for imu in range(len(wxyz)):
            rate = sub(as_vec(frame.samples[imu, 3:]), as_vec(biases[imu]))
            if not np.isnan(rate[0]):
                step = exp(scale(rate, frame.time_s - previous_s))
                store(wxyz[imu], multiply(as_quat(wxyz[imu]), step))
        previous_s = frame.time_s


class RestPoseRecorder:
    def __init__(self, is_active: Flags, is_joint_active: Flags) -> None:
        self._is_active, self._is_joint_active = is_active, is_joint_active
        self._poses: list[RestPose] = []
        self._propagations: list[_Propagation] = []
        self._time_s = -np.inf

    @property
    def poses(self) -> list[RestPose]:
        """Those that are long enough, longest first."""
        poses = (pose for pose in self._poses if pose.duration_s >= OPTIONS.min_duration_s)
        return sorted(poses, key=lambda pose: -pose.duration_s)

    def add_frames(self, frames: np.ndarray, epochs: Ints) -> bool:
        """Take consecutive frame records. Return whether a pose has become long enough."""
        has_new_pose, start = False, _find_rest(frames, self._is_active, 0, True)
        if self._propagations:
            self._propagate_headings(frames[:start], epochs)
        while start < len(frames):
            stop = _find_rest(frames, self._is_active, start, False)
            has_new_pose |= self._add_rest(frames[start:stop], epochs, start == 0)
            start = _find_rest(frames, self._is_active, stop, True)
            self._propagate_headings(frames[stop:start], epochs)
        return has_new_pose

    def discard_poses_before(self, time_s: float) -> None:
        self._poses = [pose for pose in self._poses if pose.end_s >= time_s]

    def _add_rest(self, frames: np.ndarray, epochs: Ints, is_contiguous: bool) -> bool:
        is_usable = self._is_active & (frames["condition"] < Condition.LOST).all(axis=0)
        up = to_matrix(frames["wxyz"])[:, :, 2]  # an untracked sensor has its tilt too
        up_sum = np.where(is_usable[:, None], up.sum(axis=0), np.nan)
        pose = self._poses[-1] if self._poses else None
        is_contiguous &= pose is not None and pose.end_s == self._time_s
        if pose is None or not is_contiguous or (pose.epochs != epochs).any():
            if pose is not None and pose.duration_s < OPTIONS.min_duration_s:
                self._poses.pop()
            start_s = float(frames["time_s"][0])
            pose = RestPose(epochs, start_s, start_s, np.zeros_like(up_sum), up_sum, is_usable)
            self._poses.append(pose)
        was_short, middle = pose.duration_s < OPTIONS.min_duration_s, frames[len(frames) // 2]
        pose.end_s = self._time_s = float(frames["time_s"][-1])
        pose.up_sum += up_sum
        pose.wxyz, pose.has_heading = middle["wxyz"].copy(), middle["links"] == Link.MEASURED
        self._propagations = [each for each in self._propagations if each.pose is not pose]
        if not pose.has_heading[self._is_joint_active].all():
            bias_rad_s = frames["samples"][..., 3:].mean(axis=0)
            identity_wxyz = np.tile(IDENTITY_WXYZ, (len(epochs), 1))
            self._propagations.append(_Propagation(pose, bias_rad_s, identity_wxyz))
        return was_short and pose.duration_s >= OPTIONS.min_duration_s

    def _propagate_headings(self, frames: np.ndarray, epochs: Ints) -> None:
        """Rotate the filter's orientations back to each pose that had no headings."""
        if not len(frames):
            return
        previous_s, last = self._time_s, frames[-1]
        self._time_s = float(last["time_s"])
        self._propagations = [
            each
            for each in self._propagations
            if self._time_s - each.pose.end_s < OPTIONS.max_propagation_s
            and (each.pose.epochs == epochs).all()
            and (last["condition"][np.isfinite(each.pose.up_sum[:, 0])] < Condition.LOST).all()
        ]
        for each in self._propagations:
            _integrate_rates(frames, previous_s, each.gyroscope_bias_rad_s, each.wxyz)
            each.pose.wxyz = multiply_batch(last["wxyz"], inverse(each.wxyz))
            each.pose.has_heading = last["links"] == Link.MEASURED
