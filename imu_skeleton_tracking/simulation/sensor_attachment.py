"""Each sensor's pose on its segment: mounting, position, slips and soft tissue artifact."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.dimensions import STANDARD_HEIGHT_M, Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    exp,
    inverse,
    multiply,
    normalize,
    rotate,
    to_matrix,
)
from imu_skeleton_tracking.simulation.clip import Clip
from imu_skeleton_tracking.simulation.curves import compute_minimum_jerk
from imu_skeleton_tracking.simulation.person import MEDIAL_SIGNS
from imu_skeleton_tracking.simulation.range_check import check_range
from imu_skeleton_tracking.simulation.soft_tissue import SoftTissueModel


@dataclass(frozen=True)
class Slip:
    """A sensor rotates on its segment, about an axis in the segment's frame."""

    segment: str
    time_s: float
    angle_deg: float = 25.0
    duration_s: float = 0.3
    axis: tuple[float, float, float] = (0.0, 0.0, 1.0)

    def __post_init__(self) -> None:
        if self.segment not in LOWER_BODY.segment_names:
            expected = ", ".join(LOWER_BODY.segment_names)
            raise InputError(f"slip: segment={self.segment!r}, expected one of {expected}")
        check_range("slip: angle_deg", self.angle_deg, -180, 180)
        check_range("slip: duration_s", self.duration_s, 0.05, 3600)
        check_range("slip: norm(axis)", float(np.linalg.norm(self.axis)), 1e-6, 1e6)


class SensorAttachment:
    """One sensor per segment, with a uniformly random orientation and a typical position."""

    def __init__(
        self, seed: int, dimensions: Dimensions, soft_tissue_gain: float, slips: Sequence[Slip]
    ) -> None:
        rng = np.random.default_rng([seed, 3])
        self._dimensions, self._model = dimensions, dimensions.model
        self._mounting_wxyz = normalize(rng.standard_normal((self._model.segment_count, 4)))
        self._position_m = _sample_positions(rng, dimensions)
        self._soft_tissue = SoftTissueModel(rng, soft_tissue_gain)
        self._slips = sorted(slips, key=lambda slip: slip.time_s)

    def compute_mountings(self, time_s: Floats) -> Floats:
        """Return `R_segment_imu` as wxyz (T, S, 4), with the slips and without soft tissue."""
        wxyz = np.tile(self._mounting_wxyz, (len(time_s), 1, 1))
        for slip in self._slips:
            fraction = compute_minimum_jerk(np.clip((time_s - slip.time_s) / slip.duration_s, 0, 1))
            axis = normalize(np.array(slip.axis, float))
            slip_wxyz = exp(np.outer(fraction * np.radians(slip.angle_deg), axis))
            index = self._model.segment_names.index(slip.segment)
            wxyz[:, index] = multiply(slip_wxyz, wxyz[:, index])
        return wxyz

    def compute_sensor_poses(self, time_s: Floats, clip: Clip) -> tuple[Floats, Floats]:
        """Return IMU to world (T, S, 4) and the positions (T, S, 3), for a clip on the grid."""
        R_world_segment = to_matrix(clip.wxyz)
        rigid_position_m = clip.origins_m + (R_world_segment @ self._position_m[..., None])[..., 0]
        rotation_rad, translation_m = self._soft_tissue.compute_artifact(
            clip, R_world_segment, rigid_position_m
        )
        wxyz = multiply(multiply(clip.wxyz, exp(rotation_rad)), self.compute_mountings(time_s))
        return wxyz, rigid_position_m + translation_m

    def compute_lever_arms(self) -> Floats:
        """Return (J, 2, 3) each joint in its parent's and its child's IMU frame, before slips."""
        parents, children = self._model.parents, self._model.children
        segment_to_imu = inverse(self._mounting_wxyz)
        in_parent_m = self._dimensions.joint_offsets_m - self._position_m[parents]
        parent_arms_m = rotate(segment_to_imu[parents], in_parent_m)
        child_arms_m = rotate(segment_to_imu[children], -self._position_m[children])
        return np.stack([parent_arms_m, child_arms_m], axis=1)


def _sample_positions(rng: np.random.Generator, dimensions: Dimensions) -> Floats:
    """Return (S, 3) in each segment: the sacrum, anterior to lateral on the legs, the insteps."""
    model, scale = dimensions.model, dimensions.height_m / STANDARD_HEIGHT_M
    lengths_m = np.zeros(model.segment_count)
    lengths_m[model.bone_segments] = dimensions.bones_m
    position_m = np.empty((model.segment_count, 3))
    position_m[model.pelvis] = scale * rng.uniform([-0.17, -0.02, 0.05], [-0.12, 0.02, 0.12])
    position_m[model.feet] = scale * rng.uniform([0.05, -0.015, -0.025], [0.11, 0.015, 0.0], (2, 3))
    for segments, radius_m in (model.thighs, 0.08), (model.shanks, 0.05):
        azimuth_rad = -MEDIAL_SIGNS * (rng.uniform(-0.2, 1.7) + rng.normal(0, 0.15, 2))
        radial_m = radius_m * scale * rng.uniform(0.85, 1.2) * np.exp(1j * azimuth_rad)
        distal_m = lengths_m[segments] * (rng.uniform(0.35, 0.72) + rng.normal(0, 0.03, 2))
        position_m[segments] = np.stack([radial_m.real, radial_m.imag, -distal_m], axis=1)
    return position_m
