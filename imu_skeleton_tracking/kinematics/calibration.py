"""All that a restart needs in order to track from the first second."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import inverse, multiply


@dataclass(frozen=True)
class Calibration:
    """One strapping of the sensors. All values of a sensor that is not calibrated are NaN."""

    mounting_wxyz: Floats  # (S, 4) R_segment_imu
    mounting_covariance_rad2: Floats  # (S, 3, 3) of a small rotation in the segment's frame
    joint_position_m: Floats  # (J, 2, 3) each joint in its parent's and its child's IMU frame
    joint_covariance_m2: Floats  # (J, 2, 3, 3)
    gyroscope_bias_rad_s: Floats  # (S, 3)
    dimensions: Dimensions
    fixed_segments: frozenset[str] = frozenset()  # whose mountings are known, and never estimated
    # (S, 4) R_standing_imu: the mountings by which all angles are zero in quiet standing.
    standing_wxyz: Floats | None = None

    @property
    def model(self) -> KinematicModel:
        return self.dimensions.model

    @property
    def is_fixed(self) -> Flags:
        """(S,)"""
        return np.array([name in self.fixed_segments for name in self.model.segment_names])

    @property
    def standing_offset_wxyz(self) -> Floats:
        """(S, 4) each segment's orientation in quiet standing, or NaN."""
        if self.standing_wxyz is None:
            return np.full_like(self.mounting_wxyz, np.nan)
        return multiply(self.standing_wxyz, inverse(self.mounting_wxyz))

    def select_mountings(self, angle_zero: str) -> Floats:
        """Return (S, 4) from each IMU to the segment frame that `angle_zero` defines."""
        if angle_zero == "standing":
            return multiply(self.standing_offset_wxyz, self.mounting_wxyz)
        return self.mounting_wxyz

    def get_mounting(self, segment: int) -> tuple[Floats, Floats]:
        """Return one sensor's rotation and covariance."""
        return self.mounting_wxyz[segment], self.mounting_covariance_rad2[segment]

    def convert_model(self, model: KinematicModel) -> Self:
        """Return this calibration in the layout of `model`, with NaN for what it lacks."""
        if model == self.model:
            return self

        def select(values: Floats, names_attribute: str) -> Floats:
            rows = dict(zip(getattr(self.model, names_attribute), values, strict=True))
            missing = np.full(values.shape[1:], np.nan)
            return np.array([rows.get(name, missing) for name in getattr(model, names_attribute)])

        return type(self)(
            select(self.mounting_wxyz, "segment_names"),
            select(self.mounting_covariance_rad2, "segment_names"),
            select(self.joint_position_m, "joint_names"),
            select(self.joint_covariance_m2, "joint_names"),
            select(self.gyroscope_bias_rad_s, "segment_names"),
            Dimensions(select(self.dimensions.bones_m, "bone_names"), model),
            self.fixed_segments.intersection(model.segment_names),
            None if self.standing_wxyz is None else select(self.standing_wxyz, "segment_names"),
        )
