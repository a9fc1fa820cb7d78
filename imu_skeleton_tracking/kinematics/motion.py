"""The tracked skeleton over time."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Codes, Flags, Floats
from imu_skeleton_tracking.numerics.mapped_array import CHUNK_LENGTH, release_pages
from imu_skeleton_tracking.numerics.records import create_record_dtype


@functools.cache
def create_pose_dtype(model: KinematicModel) -> np.dtype:
    """One record per frame, so that a kernel fills a frame in one call and one allocation."""
    segment_count, angle_count = model.segment_count, len(model.angle_names)
    return create_record_dtype(
        ("wxyz", "f8", (segment_count, 4)),
        ("position_m", "f8", (segment_count, 3)),
        ("angles_rad", "f8", (angle_count,)),
        ("angle_std_rad", "f8", (angle_count,)),
        ("angle_rates_rad_s", "f8", (angle_count,)),
        ("in_parent", "f8", (segment_count, 7)),
        ("pelvis_twist", "f8", (6,)),
        ("state", "i1", (segment_count,)),
    )


@dataclass(frozen=True)
class Motion:
    """T frames of S segments and A angles. Whatever is withheld or unknown is NaN."""

    model: KinematicModel
    time_s: Floats  # (T,)
    poses: np.ndarray  # (T,) of `create_pose_dtype(model)`; read it through the properties

    @classmethod
    def create_unknown(cls, model: KinematicModel, time_s: Floats) -> Self:
        """Return frames in which every segment is WAITING."""
        poses = np.zeros(len(time_s), create_pose_dtype(model))
        for name in poses.dtype.names or ():
            poses[name] = SegmentState.WAITING if name == "state" else np.nan
        return cls(model, time_s, poses)

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, index: slice | np.ndarray) -> Self:
        return type(self)(self.model, self.time_s[index], self.poses[index])

    def pieces(self, frames: int = CHUNK_LENGTH) -> Iterator[Self]:
        """Yield consecutive slices. Hours of motion stay on disk when they are read this way."""
        for start in range(0, len(self), frames):
            yield self[start : start + frames]
            release_pages(self.poses)

    @property
    def wxyz(self) -> Floats:
        """(T, S, 4) segment to world."""
        return self.poses["wxyz"]

    @property
    def position_m(self) -> Floats:
        """(T, S, 3) segment origins in the world."""
        return self.poses["position_m"]

    @property
    def angles_rad(self) -> Floats:
        """(T, A) clinical joint angles, in the order of `model.angle_names`."""
        return self.poses["angles_rad"]

    @property
    def angle_std_rad(self) -> Floats:
        """(T, A) one standard deviation of each angle's total error."""
        return self.poses["angle_std_rad"]

    @property
    def angle_rates_rad_s(self) -> Floats:
        """(T, A) from the gyroscopes, not by differencing."""
        return self.poses["angle_rates_rad_s"]

    @property
    def in_parent(self) -> Floats:
        """(T, S, 7) x, y, z, qx, qy, qz, qw in the parent segment; a chain's root in the world."""
        return self.poses["in_parent"]

    @property
    def pelvis_twist(self) -> Floats:
        """(T, 6) velocity in m/s and angular velocity in rad/s, in the pelvis's frame."""
        return self.poses["pelvis_twist"]

    @property
    def state(self) -> Codes:
        """(T, S) of SegmentState."""
        return self.poses["state"]

    @property
    def calibrated(self) -> Flags:
        """(T,) whether all segments that are not ABSENT are CALIBRATED, and there are some."""
        is_calibrated = self.state == SegmentState.CALIBRATED.value
        is_absent = self.state == SegmentState.ABSENT.value
        return np.asarray((is_calibrated | is_absent).all(axis=1) & ~is_absent.all(axis=1))

    @property
    def is_active(self) -> Flags:
        """(S,) whether each segment is not ABSENT."""
        return np.asarray((self.state[:1] != SegmentState.ABSENT).all(axis=0))
