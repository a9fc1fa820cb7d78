"""A simulated person: body dimensions and individual gait parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.model.dimensions import HEEL_HEIGHT_RATIOS, TOE_HEIGHT_RATIOS, Dimensions
from imu_skeleton_tracking.model.kinds import SegmentKind, Side, tabulate_by_kind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats

# Tests and benchmarks use lower seeds, so that their people are not in the training set.
FIRST_TRAINING_SEED = 1_000_000
LEG_SIDES = Side.RIGHT, Side.LEFT
# Per leg, the sign of a rotation about X or Z that is adduction or internal rotation.
MEDIAL_SIGNS = np.array([1.0, -1.0])


@dataclass(frozen=True)
class Person:
    """Arrays of shape (2,) are right, then left. A gain is 1 for the average person."""

    height_m: float
    dimensions: Dimensions  # both legs are equally long
    heel_m: Floats  # (3,) the heel's contact point relative to the ankle, in the foot's frame
    toe_m: Floats  # (3,) the same for the ball of the foot
    step_width_m: float
    pelvic_tilt_rad: float  # anterior
    toe_out_rad: Floats  # (2,)
    femoral_rotation_rad: Floats  # (2,) internal, of the knee axis
    standing_knee_flexion_rad: float
    knee_adduction_rad: Floats  # (2,) of the extended knee; negative is valgus
    knee_coupling_rad: Floats  # adduction and internal rotation at 60° of flexion
    rocker_axis_weight: float  # the foot pitches about its own Y axis (1) or across the path (0)
    foot_coupling: Floats  # inversion and toe-in per radian of the foot's pitch
    cadence_gain: float
    loading_gain: Floats  # (2,) of the knee's flexion in loading response
    swing_gain: Floats  # (2,) of the knee's flexion in swing
    push_off_gain: Floats  # (2,) of the ankle's plantarflexion at toe-off
    pelvis_gains: Floats  # of sway, obliquity, rotation and tilt
    affected_side: int  # in a unilateral style: 0 right, 1 left

    def _get_bone_length_m(self, name: str) -> float:
        return float(self.dimensions.bones_m[self.dimensions.model.bone_names.index(name)])

    @property
    def hip_width_m(self) -> float:
        return self._get_bone_length_m("hip_width")

    @property
    def thigh_length_m(self) -> float:
        return self._get_bone_length_m("thigh_r")

    @property
    def shank_length_m(self) -> float:
        return self._get_bone_length_m("shank_r")

    @property
    def leg_length_m(self) -> float:
        """From hip to ankle."""
        return self.thigh_length_m + self.shank_length_m

    @classmethod
    def from_seed(cls, seed: int, height_m: float | None = None) -> Self:
        """Sample a person. Every seeded simulation depends on the order of these samples."""
        rng = np.random.default_rng([seed, 0])

        def sample_normal(mean: float, std: float) -> float:
            return mean + std * float(np.clip(rng.normal(), -2.5, 2.5))

        def sample_pair(mean: float, std: float, side_std: float) -> Floats:
            common = sample_normal(mean, std)
            return np.array([sample_normal(common, side_std) for _ in LEG_SIDES])

        sampled_height_m = sample_normal(1.72, 0.09)
        height_m = sampled_height_m if height_m is None else height_m
        scales = {
            SegmentKind.THIGH: sample_normal(1, 0.035),
            SegmentKind.SHANK: sample_normal(1, 0.035),
            SegmentKind.PELVIS: sample_normal(1, 0.08),
        }
        bone_kinds = LOWER_BODY.segment_kinds[LOWER_BODY.bone_segments]
        bone_scales = tabulate_by_kind(scales, default=1.0)[bone_kinds]
        ankle_height_scale = sample_normal(1, 0.08)
        heel_scales = np.array([sample_normal(1, 0.1), 1, ankle_height_scale])
        toe_scales = np.array([sample_normal(1, 0.06), 1, ankle_height_scale])
        return cls(
            height_m=height_m,
            dimensions=Dimensions(LOWER_BODY.bone_height_ratios * height_m * bone_scales),
            heel_m=HEEL_HEIGHT_RATIOS * height_m * heel_scales,
            toe_m=TOE_HEIGHT_RATIOS * height_m * toe_scales,
            step_width_m=sample_normal(0.095, 0.022),
            pelvic_tilt_rad=np.radians(sample_normal(0, 4)),
            toe_out_rad=np.radians(sample_pair(7, 5.5, 2.5)),
            femoral_rotation_rad=np.radians(sample_pair(1, 3, 2)),
            standing_knee_flexion_rad=np.radians(abs(sample_normal(1.5, 2)) + 1),
            knee_adduction_rad=np.radians(sample_pair(-0.5, 2, 0.7)),
            knee_coupling_rad=np.radians([sample_normal(1, 1.5), sample_normal(8.5, 3.2)]),
            rocker_axis_weight=rng.uniform(0.2, 1.0),
            foot_coupling=np.array([sample_normal(0.04, 0.05), sample_normal(0, 0.06)]),
            cadence_gain=sample_normal(1, 0.055),
            loading_gain=sample_pair(1, 0.25, 0.08),
            swing_gain=sample_pair(1, 0.05, 0.02),
            push_off_gain=sample_pair(1, 0.2, 0.08),
            pelvis_gains=np.array([sample_normal(1, std) for std in (0.2, 0.3, 0.3, 0.3)]),
            affected_side=int(rng.integers(2)),
        )
