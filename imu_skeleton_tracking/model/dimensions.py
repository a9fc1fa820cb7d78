"""A body's lengths, and the standard proportions that replace those that are not measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, Side
from imu_skeleton_tracking.model.kinematic_model import (
    HIP_WIDTH_HEIGHT_RATIO,
    THIGH_HEIGHT_RATIO,
    KinematicModel,
)
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats

STANDARD_HEIGHT_M = 1.75
# Over body height. Heel and toe are where the sole meets the floor, in the foot's frame.
HEEL_HEIGHT_RATIOS = np.array([-0.030, 0.0, -0.042])
TOE_HEIGHT_RATIOS = np.array([0.085, 0.0, -0.042])
_LUMBAR_HEIGHT_RATIOS = np.array([-0.025, 0.0, 0.090])  # in the pelvis's frame


@dataclass(frozen=True)
class Dimensions:
    """`bones_m` (B,) follows `model.bone_names`."""

    bones_m: Floats
    model: KinematicModel = LOWER_BODY

    def __post_init__(self) -> None:
        """Replace a length that is not finite by its proportion of the estimated height."""
        if not (is_known := np.isfinite(self.bones_m)).all():
            standard_m = self.model.bone_height_ratios * self.height_m
            object.__setattr__(self, "bones_m", np.where(is_known, self.bones_m, standard_m))

    @classmethod
    def from_height(
        cls, height_m: float = STANDARD_HEIGHT_M, model: KinematicModel = LOWER_BODY
    ) -> Self:
        return cls(model.bone_height_ratios * height_m, model)

    def replace_measured_bones(self, lever_arms_m: Floats, is_known: Flags) -> Self:
        """Return these dimensions with each bone whose lever arms (J, 2, 3) are known (J, 2)."""
        arms = tuple(np.moveaxis(self.model.bone_lever_arms, -1, 0))
        lengths_m = np.linalg.norm(lever_arms_m[arms][:, 0] - lever_arms_m[arms][:, 1], axis=1)
        return type(self)(np.where(is_known[arms].all(axis=1), lengths_m, self.bones_m), self.model)

    @property
    def height_m(self) -> float:
        """The height of a standard body with these leg bones."""
        is_leg = self.model.is_leg_segment[self.model.bone_segments] & np.isfinite(self.bones_m)
        if not is_leg.any():
            return STANDARD_HEIGHT_M
        return float(self.bones_m[is_leg].sum() / self.model.bone_height_ratios[is_leg].sum())

    @property
    def leg_length_m(self) -> float:
        """From hip to ankle, of the first leg."""
        sides = self.model.segment_sides[self.model.bone_segments]
        return float(self.bones_m[sides == self.model.segment_sides.min()].sum())

    @property
    def joint_offsets_m(self) -> Floats:
        """(J, 3): each joint's centre in its parent segment's frame."""
        model, height_m = self.model, self.height_m
        is_pelvis = model.segment_kinds == SegmentKind.PELVIS
        lengths_m = np.where(is_pelvis, HIP_WIDTH_HEIGHT_RATIO, THIGH_HEIGHT_RATIO) * height_m
        lengths_m[model.bone_segments] = self.bones_m
        offsets_m, is_hip = np.zeros((model.joint_count, 3)), model.joint_kinds == JointKind.HIP
        is_left = model.segment_sides[model.children] == Side.LEFT
        offsets_m[is_hip, 1] = (is_left[is_hip] - 0.5) * lengths_m[model.root]
        offsets_m[~is_hip, 2] = -lengths_m[model.parents[~is_hip]]
        offsets_m[model.joint_kinds == JointKind.LUMBAR] = _LUMBAR_HEIGHT_RATIOS * height_m
        return offsets_m

    @property
    def heel_m(self) -> Floats:
        """(3,) in the foot's frame, from standard proportions."""
        return HEEL_HEIGHT_RATIOS * self.height_m

    @property
    def toe_m(self) -> Floats:
        """(3,) the ball of the foot in the foot's frame, from standard proportions."""
        return TOE_HEIGHT_RATIOS * self.height_m


def compute_segment_origins(model: KinematicModel, lever_arms_m: Floats) -> Floats:
    """Return each segment's origin (S, 3) in its IMU's frame, from lever arms (J, 2, 3)."""
    root_m = lever_arms_m[model.hips, 0].mean(axis=0) if len(model.hips) else np.zeros(3)
    return np.insert(lever_arms_m[:, 1], model.root, root_m, axis=0)
