"""Sliding windows over a set of clips (Algorithm 1, lines 5 to 6)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.calibration.network.windows import STEP_COUNT, STEP_S
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS
from imu_skeleton_tracking.training.labeled_clip import LabeledClip


@dataclass(frozen=True)
class PoseWindows:
    """B windows of ground-truth motion of `LOWER_BODY`."""

    wxyz: Floats  # (B, 10, 7, 4) segment to world
    mid_hip_m: Floats  # (B, 10, 3)
    joint_offsets_m: Floats  # (B, 6, 3) each joint in its parent segment's frame

    def compute_joint_positions(self, R_world_segment: Floats) -> Floats:
        """Forward kinematics: orientations (B, 10, 7, 3, 3) to joint centres (B, 10, 6, 3)."""
        R_world_parent = R_world_segment[:, :, LOWER_BODY.parents]
        joints_m = np.einsum("btjik,bjk->btji", R_world_parent, self.joint_offsets_m)
        origins_m = {LOWER_BODY.root: self.mid_hip_m}
        for joint, (parent, child) in enumerate(LOWER_BODY.joint_segments):
            joints_m[:, :, joint] += origins_m[parent]
            origins_m[child] = joints_m[:, :, joint]
        return np.asarray(joints_m)


class WindowDataset:
    """One window starts every `STEP_S` of each clip. Every clip must have a full window."""

    def __init__(self, clips: Sequence[LabeledClip]) -> None:
        motions = [clip.motion for clip in clips]
        clip_joints_m = [motion.joints_m[:, JOINT_ROWS] for motion in motions]
        self._wxyz = np.concatenate([motion.wxyz for motion in motions])
        self._mid_hip_m = np.concatenate(
            [joints_m[:, LOWER_BODY.hips].mean(axis=1) for joints_m in clip_joints_m]
        )
        self._joint_offsets_m = np.array(
            [_measure_dimensions(joints_m).joint_offsets_m for joints_m in clip_joints_m]
        )
        self._frame_counts = np.array([len(motion) for motion in motions])
        self._first_frames = np.cumsum(self._frame_counts) - self._frame_counts
        self._frames_per_step = STEP_S * np.array([motion.rate_hz for motion in motions])
        step_counts = ((self._frame_counts - 1) / self._frames_per_step).astype(int) + 1
        window_counts = np.maximum(step_counts - STEP_COUNT + 1, 1)
        # Per window.
        self.clip_indices = np.repeat(np.arange(len(clips)), window_counts)
        self._start_steps = np.concatenate([np.arange(count) for count in window_counts])
        self.weights = np.array([clip.sampling_weight for clip in clips])[self.clip_indices]

    def __len__(self) -> int:
        return len(self.clip_indices)

    def sample_indices(self, rng: np.random.Generator, count: int) -> Ints:
        return rng.choice(len(self), count, p=self.weights / self.weights.sum())

    def extract_windows(self, indices: Ints, playback_rate: Floats | float = 1.0) -> PoseWindows:
        """`playback_rate` scales time about each window's centre. A negative rate reverses it."""
        clips, center_step = self.clip_indices[indices], (STEP_COUNT - 1) / 2
        frames_per_step, last_frame = self._frames_per_step[clips], self._frame_counts[clips] - 1
        half_span = np.minimum(
            np.abs(playback_rate) * center_step * frames_per_step, last_frame / 2
        )
        center_frame = (self._start_steps[indices] + center_step) * frames_per_step
        center_frame = np.clip(center_frame, half_span, last_frame - half_span)
        offsets = np.outer(half_span * np.sign(playback_rate), np.linspace(-1, 1, STEP_COUNT))
        frames = np.rint(center_frame[:, None] + offsets).astype(int)
        frames += self._first_frames[clips, None]
        return PoseWindows(
            self._wxyz[frames], self._mid_hip_m[frames], self._joint_offsets_m[clips]
        )


def _measure_dimensions(joints_m: Floats) -> Dimensions:
    start_joints, end_joints = LOWER_BODY.bone_joints.T
    bones_m = joints_m[:, start_joints] - joints_m[:, end_joints]
    return Dimensions(np.linalg.norm(bones_m, axis=-1).mean(axis=0), LOWER_BODY)
