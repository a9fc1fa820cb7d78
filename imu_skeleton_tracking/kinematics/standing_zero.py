"""The `standing` angle zero: segment frames that are upright and parallel in quiet standing.

A segment's *standing offset* is its anatomical frame's orientation in quiet standing, so that
`R_standing_imu = offset @ R_segment_imu`. It belongs to the wearer, and outlasts a slip.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.kinematics.rest_poses import RestPose, RestPoseRecorder
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.so3_batch import (
    IDENTITY_WXYZ,
    compute_heading_between,
    from_axis_angle,
    inverse,
    multiply,
    normalize,
    rotate,
)

NO_STANDING = "angle_zero is standing, but there has been no quiet standing"


class StandingZeroOptions(NamedTuple):
    max_tilt_rad: float = math.radians(35)  # excludes sitting and lying, but not a crouch
    max_pitch_asymmetry_rad: float = math.radians(15)  # excludes a pause in mid-step
    max_twist_rad: float = math.radians(50)  # at a joint; beyond it the heading is wrong
    max_pose_age_s: float = 30.0  # live; before that, the straps may have been adjusted


OPTIONS = StandingZeroOptions()


def compute_standing_offsets(
    model: KinematicModel, poses: Iterable[tuple[RestPose, Floats]]
) -> Floats:
    """Return (S, 4) from poses, each with its mountings (S, 4); NaN where none is quiet standing.

    Each segment's tilt and each joint's twist come from the first pose that shows them.
    """
    up = np.full((model.segment_count, 3), np.nan)
    twists_rad = np.full(model.joint_count, np.nan)
    for pose, mounting_wxyz in poses:
        pose_up = normalize(rotate(mounting_wxyz, pose.up_sum))
        if _is_standing(model, pose_up):
            up = np.where(np.isnan(up), pose_up, up)
            headings_rad = compute_heading_between(pose.wxyz, mounting_wxyz)
            pose_twists_rad = headings_rad[model.children] - headings_rad[model.parents]
            pose_twists_rad = (pose_twists_rad + np.pi) % (2 * np.pi) - np.pi
            is_known = pose.has_heading & (np.abs(pose_twists_rad) < OPTIONS.max_twist_rad)
            twists_rad = np.where(np.isnan(twists_rad) & is_known, pose_twists_rad, twists_rad)
    x, y, z = up.T
    tilt_wxyz = normalize(np.stack([1 + z, y, -x, 0 * z], axis=1))  # takes `up` to Z
    return multiply(from_axis_angle(2, _accumulate_twists(model, twists_rad)), tilt_wxyz)


def remove_twists(offset_wxyz: Floats) -> Floats:
    """Return the offsets for assumed headings, which make the anatomical frames parallel."""
    headings_rad = compute_heading_between(offset_wxyz, np.array(IDENTITY_WXYZ))
    return multiply(from_axis_angle(2, -headings_rad), offset_wxyz)


def _is_standing(model: KinematicModel, up: Floats) -> bool:
    """`up` (S, 3) is the vertical in each segment's frame, or NaN."""
    pitches_rad = np.arctan2(up[:, 0], up[:, 2])
    asymmetries_rad = np.abs(pitches_rad - pitches_rad[model.mirror_segments])
    is_tilted = up[:, 2] < math.cos(OPTIONS.max_tilt_rad)
    return not (is_tilted | (asymmetries_rad > OPTIONS.max_pitch_asymmetry_rad)).any()


def _accumulate_twists(model: KinematicModel, twists_rad: Floats) -> Floats:
    """Return headings (S,) whose mean in each chain, without the feet, is zero."""
    headings_rad, chains = np.zeros(model.segment_count), np.arange(model.segment_count)
    for (parent, child), twist_rad in zip(model.joint_segments, twists_rad, strict=True):
        if not np.isnan(twist_rad):
            headings_rad[child], chains[child] = headings_rad[parent] + twist_rad, chains[parent]
    is_counted = model.segment_kinds != SegmentKind.FOOT
    sums_rad, counts = (np.bincount(chains, w) for w in (headings_rad * is_counted, is_counted))
    return np.asarray(headings_rad - (sums_rad / np.maximum(counts, 1))[chains])


class StandingZero:
    """Holds the standing mountings, and finds them causally. Once found, they do not change."""

    def __init__(self, parameters: ModelParameters) -> None:
        self._model, self._is_active = parameters.model, parameters.is_active
        self._recorder = RestPoseRecorder(self._is_active, parameters.is_joint_active)
        self.reset_pose()

    def reset_pose(self) -> None:
        self._recorder.discard_poses_before(np.inf)
        unknown_wxyz = np.full((self._model.segment_count, 4), np.nan)
        self._offset_wxyz, self._mounting_wxyz = unknown_wxyz, unknown_wxyz
        self.wxyz = unknown_wxyz  # (S, 4) R_standing_imu
        self._epochs: Ints = np.zeros(self._model.segment_count, np.int64)
        # An offset that has passed from one mounting to another has the errors of both.
        self._is_measured: Flags = ~self._is_active
        self._is_complete = False

    def add_frames(self, frames: np.ndarray) -> bool:
        """Take consecutive frame records. Return whether `set_mountings` should be called."""
        if self._is_complete or not len(frames):
            return False
        self._recorder.discard_poses_before(frames[0]["time_s"] - OPTIONS.max_pose_age_s)
        return self._recorder.add_frames(frames, self._epochs)

    def set_offsets(self, offset_wxyz: Floats) -> None:
        """Replace the pose by (S, 4), with NaN for unknown, from the next `set_mountings` on."""
        self.reset_pose()
        self._offset_wxyz = offset_wxyz
        self._is_measured = self._is_measured | np.isfinite(offset_wxyz[:, 0])

    def set_mountings(self, wxyz: Floats, epochs: Ints) -> None:
        """Update `self.wxyz` for the mountings in use (S, 4), which are NaN where there is none."""
        has_mounting, had_mounting = np.isfinite(wxyz[:, 0]), np.isfinite(self._mounting_wxyz[:, 0])
        self._is_measured = self._is_measured & (has_mounting | ~had_mounting)
        is_held = has_mounting & had_mounting & (epochs == self._epochs)
        is_held &= np.isfinite(self.wxyz[:, 0])
        self._mounting_wxyz, self._epochs = wxyz, epochs
        self.wxyz = np.where(is_held[:, None], self.wxyz, multiply(self._offset_wxyz, wxyz))
        self._measure_pose(has_mounting)
        is_known = np.isfinite(self.wxyz[:, :1])
        self._offset_wxyz = np.where(
            is_known, multiply(self.wxyz, inverse(wxyz)), self._offset_wxyz
        )
        self._is_complete = bool(self._is_measured.all())

    def _measure_pose(self, has_mounting: Flags) -> None:
        if not (has_mounting & ~self._is_measured).any():
            return
        poses = [
            (pose, np.where((pose.epochs == self._epochs)[:, None], self._mounting_wxyz, np.nan))
            for pose in self._recorder.poses
        ]
        offset_wxyz = compute_standing_offsets(self._model, poses)
        is_found = np.isfinite(offset_wxyz[:, 0])
        if (is_found & ~self._is_measured).any():
            wxyz = multiply(offset_wxyz, self._mounting_wxyz)
            self.wxyz = np.where(is_found[:, None], wxyz, self.wxyz)
            self._is_measured = self._is_measured | is_found
