"""A clip of lower-body motion, captured or generated, and its `.npz` file."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import rotate

# The rows of `Clip.joints_m`, and of `pos` in a file. A toe is the ball of the foot.
_ROW_NAMES = [f"{point}_{side}" for side in "rl" for point in ("hip", "knee", "ankle", "toe")]
JOINT_ROWS = np.array([_ROW_NAMES.index(name) for name in LOWER_BODY.joint_names])
TOE_ROWS = np.array([_ROW_NAMES.index(name) for name in ("toe_r", "toe_l")])
POINT_COUNT = len(_ROW_NAMES)


@dataclass(frozen=True)
class Clip:
    """T evenly spaced frames of `LOWER_BODY`. On a treadmill the world moves with the belt."""

    rate_hz: float
    wxyz: Floats  # (T, S, 4) segment to world
    joints_m: Floats  # (T, POINT_COUNT, 3) hip, knee, ankle and toe in the world; right, then left

    def __len__(self) -> int:
        return len(self.wxyz)

    @property
    def time_s(self) -> Floats:
        return np.arange(len(self), dtype=np.float64) / self.rate_hz

    @property
    def origins_m(self) -> Floats:
        """(T, S, 3) each segment's origin in the world."""
        joints_m = self.joints_m[:, JOINT_ROWS]
        origins_m = np.empty((len(joints_m), LOWER_BODY.segment_count, 3), joints_m.dtype)
        origins_m[:, LOWER_BODY.pelvis] = joints_m[:, LOWER_BODY.hips].mean(axis=1)
        origins_m[:, LOWER_BODY.children] = joints_m
        return origins_m


def create_clip(rate_hz: float, wxyz: Floats, dimensions: Dimensions) -> Clip:
    """Return the clip of segment orientations (T, S, 4), with the mid-hip at the origin."""
    model = LOWER_BODY
    origins_m = np.zeros((len(wxyz), model.segment_count, 3))
    for (parent, child), offset_m in zip(
        model.joint_segments, dimensions.joint_offsets_m, strict=True
    ):
        origins_m[:, child] = origins_m[:, parent] + rotate(wxyz[:, parent], offset_m)
    joints_m = np.empty((len(wxyz), POINT_COUNT, 3))
    joints_m[:, JOINT_ROWS] = origins_m[:, model.children]
    joints_m[:, TOE_ROWS] = origins_m[:, model.feet] + rotate(wxyz[:, model.feet], dimensions.toe_m)
    return Clip(rate_hz, wxyz, joints_m)


def load_clip(path: str | Path) -> Clip:
    """Read an `.npz` file with `rate`, `quat` (`Clip.wxyz`) and `pos` (`Clip.joints_m`)."""
    try:
        with np.load(path) as file:
            clip = Clip(float(file["rate"]), file["quat"].astype(float), file["pos"].astype(float))
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: not a motion clip, an .npz with rate, quat and pos") from error
    segment_count = LOWER_BODY.segment_count
    has_valid_quat = clip.wxyz.shape[1:] == (segment_count, 4)
    if not has_valid_quat or clip.joints_m.shape != (len(clip), POINT_COUNT, 3):
        raise InputError(
            f"{path}: expected quat of shape (T, {segment_count}, 4) and pos of shape "
            f"(T, {POINT_COUNT}, 3), got {clip.wxyz.shape} and {clip.joints_m.shape}"
        )
    if not clip.rate_hz > 0:
        raise InputError(f"{path}: rate={clip.rate_hz:g} is not positive")
    if not (np.isfinite(clip.wxyz).all() and np.isfinite(clip.joints_m).all()):
        raise InputError(f"{path}: quat or pos holds a value that is not finite")
    return clip
