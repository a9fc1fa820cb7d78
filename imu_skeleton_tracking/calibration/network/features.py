"""The networks' input features (C1). A change here changes the meaning of every weights file."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from imu_skeleton_tracking.calibration.network.egocentric import (
    compute_swing_heading,
    compute_travel,
)
from imu_skeleton_tracking.calibration.network.windows import STEP_COUNT
from imu_skeleton_tracking.estimation.motion_detection.walking import has_leg_swing
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    IDENTITY_WXYZ,
    from_axis_angle,
    inverse,
    multiply,
    normalize,
    to_matrix,
)


class TravelOptions(NamedTuple):
    min_distance_m: float = 0.5  # per window: the published distance check (C2)


TRAVEL = TravelOptions()

BASELINE_INPUT_SIZE = 6 + 3 * LOWER_BODY.bone_count
STEP_INPUT_SIZE = 6 * LOWER_BODY.segment_count + 3 * LOWER_BODY.bone_count
CONSTANT_INPUT_SIZE = 11 * LOWER_BODY.segment_count + 3 * LOWER_BODY.bone_count

_TRIU_ROWS, _TRIU_COLUMNS = np.triu_indices(3)


def compute_bone_directions(joint_position_m: Floats) -> Floats:
    """(..., 6, 3) to unit vectors (..., 5, 3) along the bones; zero where a joint is unknown."""
    start_joints, end_joints = LOWER_BODY.bone_joints.T
    bones_m = joint_position_m[..., end_joints, :] - joint_position_m[..., start_joints, :]
    bones_m = np.where(np.isfinite(bones_m), bones_m, 0.0)
    return np.asarray(bones_m / (np.linalg.norm(bones_m, axis=-1, keepdims=True) + 1e-9))


@dataclass(frozen=True)
class TravelFeatures:
    """`baseline`'s features of B windows."""

    R_ego_imu: Floats  # (B, 10, 7, 3, 3)
    directions: Floats  # (B, 10, 15)
    is_informative: Flags  # (B,) passes the distance check


def compute_travel_features(R_world_imu: Floats, joint_position_m: Floats) -> TravelFeatures:
    heading_rad, distance_m = compute_travel(joint_position_m)
    R_ego_world = to_matrix(from_axis_angle(2, -heading_rad))[:, None]
    directions = compute_bone_directions(joint_position_m) @ R_ego_world.swapaxes(-1, -2)
    return TravelFeatures(
        R_ego_world[:, None] @ R_world_imu,
        directions.reshape(len(directions), STEP_COUNT, 3 * LOWER_BODY.bone_count),
        (distance_m >= TRAVEL.min_distance_m) & np.isfinite(joint_position_m).all(axis=(1, 2, 3)),
    )


@dataclass(frozen=True)
class SwingFeatures:
    """`fused`'s features of B windows: `R_world_imu(t) = deviation(t) @ mean`.

    A mounting multiplies `R_world_imu` from the right, so it affects only `mean_wxyz`, which
    is no network input. Rotation vectors are chords, 2 sin(angle / 2) long.
    """

    mean_wxyz: Floats  # (B, 7, 4) IMU to world
    deviation_wxyz: Floats  # (B, 10, 7, 4)
    increments_rad: Floats  # (B, 10, 7, 3) from the step before, in the world
    directions: Floats  # (B, 10, 5, 3) in the world
    is_present: Flags  # (B, 7)

    @classmethod
    def from_windows(cls, imu_wxyz: Floats, joint_position_m: Floats, is_present: Flags) -> Self:
        """From (B, 10, 7, 4), (B, 10, 6, 3) and (B, 7)."""
        wxyz = np.where(is_present[:, None, :, None], imu_wxyz, IDENTITY_WXYZ)
        dot_products = (wxyz * wxyz[:, STEP_COUNT // 2, None]).sum(axis=-1, keepdims=True)
        wxyz = wxyz * np.copysign(1.0, dot_products)
        mean_wxyz = normalize(wxyz.sum(axis=1))
        increments_rad = np.zeros((*wxyz.shape[:-1], 3))
        increments_rad[:, 1:] = 2 * multiply(wxyz[:, 1:], inverse(wxyz[:, :-1]))[..., 1:]
        deviation_wxyz = multiply(wxyz, inverse(mean_wxyz)[:, None])
        directions = compute_bone_directions(joint_position_m)
        return cls(mean_wxyz, deviation_wxyz, increments_rad, directions, is_present)

    @property
    def heading_rad(self) -> Floats:
        """(B,) up to a half turn."""
        return compute_swing_heading(self.increments_rad)

    @property
    def is_informative(self) -> Flags:
        """(B,) whether the legs rotate enough, however far the wearer travels."""
        return has_leg_swing(self.deviation_wxyz[:, :, LOWER_BODY.is_leg_segment])

    def compute_inputs(self, heading_rad: Floats) -> tuple[Floats, Floats]:
        """Per-step (..., B, 10, 57) and constant (..., B, 92) inputs at headings (..., B)."""
        R_world_ego = to_matrix(from_axis_angle(2, heading_rad))
        chords = 2 * self.deviation_wxyz[..., 1:]
        # Scaled, like the rest, to a standard deviation of about 1 in ordinary walking.
        vectors = np.concatenate([4 * chords, 4 * self.increments_rad, 2 * self.directions], axis=2)
        steps = vectors.reshape(len(vectors), -1, 3) @ R_world_ego
        steps = steps.reshape(*heading_rad.shape, STEP_COUNT, STEP_INPUT_SIZE)
        return steps, self._compute_constant_inputs(R_world_ego)

    def _compute_constant_inputs(self, R_world_ego: Floats) -> Floats:
        """Directions that are fixed in a segment, each as it lies at the segment's mean pose."""
        R_deviation = to_matrix(self.deviation_wxyz)
        bones = (
            np.einsum(
                "btsij,btsi->bsj", R_deviation[:, :, LOWER_BODY.bone_segments], self.directions
            )
            / STEP_COUNT
        )
        # The vertical while the sensor rotates slowest: for a foot, the normal of its sole.
        speeds = np.linalg.norm(self.increments_rad[:, 1:], axis=-1)
        stationary_weights = (speeds + 0.02) ** -4
        up = np.einsum(
            "bts,btsj->bsj",
            stationary_weights,
            R_deviation[:, 1:, :, 2] + R_deviation[:, :-1, :, 2],
        )
        up = up / (2 * stationary_weights.sum(axis=1)[..., None]) - [0.0, 0.0, 1.0]
        # The scatter matrix of the increments, whose principal axis is the segment's swing axis.
        increments = (
            np.einsum("btsij,btsi->bstj", R_deviation, self.increments_rad)
            @ R_world_ego[..., None, :, :]
        )
        energy = (speeds**2).sum(axis=1)[..., None] + 1e-3
        scatter = (increments.swapaxes(-1, -2) @ increments)[
            ..., _TRIU_ROWS, _TRIU_COLUMNS
        ] / energy
        scalars = np.concatenate([np.log(energy / 1e-3) / 4, self.is_present[..., None]], axis=-1)
        scalars = np.broadcast_to(scalars, (*scatter.shape[:-1], 2))
        parts = (3 * bones @ R_world_ego, 4 * up @ R_world_ego, 3 * scatter, scalars)
        return np.concatenate([part.reshape(*part.shape[:-2], -1) for part in parts], axis=-1)
