"""The pelvis's height, and two-link inverse kinematics between the pelvis and each foot.

One constraint shapes the gait: a knee flexes at least as far as its keyframes. In stance that
lowers the pelvis, and in swing it lifts the foot. Arrays are (T, 2) or (T, 2, 3): right, then left.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    from_axis_angle,
    multiply,
    normalize,
    rotate,
    to_matrix,
    to_wxyz,
)
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS, POINT_COUNT, TOE_ROWS, Clip
from imu_skeleton_tracking.simulation.curves import (
    GRID_RATE_HZ,
    compute_squareplus,
    smooth_with_hann,
    smooth_with_twicing,
)
from imu_skeleton_tracking.simulation.foot_trajectory import FootPose
from imu_skeleton_tracking.simulation.pelvis_trajectory import PelvisPose
from imu_skeleton_tracking.simulation.person import MEDIAL_SIGNS, Person
from imu_skeleton_tracking.simulation.swing_keyframes import FootChannels


class InverseKinematicsOptions(NamedTuple):
    height_smoothing_radius_s: float = 0.13
    lift_smoothing_radius_s: float = 0.05
    knee_smoothing_radius_s: float = 0.06
    # An extended knee is a singularity. The flexion is regularized over this range, at the cost of
    # about a millimetre in the foot's position.
    knee_regularization_rad: float = math.radians(3.5)


INVERSE_KINEMATICS = InverseKinematicsOptions()


def solve_lower_body(person: Person, pelvis: PelvisPose, feet: Sequence[FootPose]) -> Clip:
    channels = FootChannels(*np.stack([foot.channels for foot in feet], axis=-1))
    ankles_m = np.stack([foot.ankle_m for foot in feet], axis=1)
    knees_rad = pelvis.standing_knee_flexion_rad[:, None] + channels.min_knee_flexion_rad
    roll_rad = pelvis.roll_rad - channels.hip_hike_rad @ MEDIAL_SIGNS

    # In quiet standing, the pelvis's roll cancels the difference of the two hip heights.
    _, hips_m = _compute_hips(person, pelvis, roll_rad)
    difference_m = _compute_height_per_leg(person, hips_m, ankles_m, knees_rad) @ MEDIAL_SIGNS
    roll_rad = roll_rad - pelvis.standing_weight**4 * difference_m / person.hip_width_m
    pelvis_wxyz, hips_m = _compute_hips(person, pelvis, roll_rad)

    target_m = _compute_height_per_leg(person, hips_m, ankles_m, knees_rad)
    limit_m = _compute_height_per_leg(person, hips_m, ankles_m, 0.3 * knees_rad)
    slack_m, swing_weight = channels.height_slack_m, channels.swing_weight
    height_m = _compute_pelvis_height(
        pelvis.max_height_m, target_m + slack_m, limit_m + swing_weight * slack_m
    )
    hips_m[..., 2] += height_m[:, None]
    lift_m = compute_squareplus(height_m[:, None] - target_m, 0.004)
    lift_m = smooth_with_hann(lift_m, INVERSE_KINEMATICS.lift_smoothing_radius_s)
    ankles_m[..., 2] += swing_weight * lift_m

    # The knee's yaw is between those of the pelvis and the foot, with a fraction of the toe-out.
    yaw_rad = (pelvis.heading_rad[:, None] + channels.heading_rad) / 2
    yaw_rad += 0.3 * (pelvis.yaw_rad - pelvis.heading_rad)[:, None]
    yaw_rad += MEDIAL_SIGNS * (person.femoral_rotation_rad - 0.45 * channels.toe_out_rad)
    R_world_thigh, R_world_shank = _solve_legs(
        person, ankles_m - hips_m, yaw_rad, pelvis.knee_laxity
    )
    knees_m = hips_m - person.thigh_length_m * R_world_thigh[..., 2]
    ankles_m = knees_m - person.shank_length_m * R_world_shank[..., 2]
    feet_wxyz = np.stack([foot.wxyz for foot in feet], axis=1)

    model = LOWER_BODY
    wxyz = np.empty((len(height_m), model.segment_count, 4))
    wxyz[:, model.pelvis], wxyz[:, model.feet] = pelvis_wxyz, feet_wxyz
    wxyz[:, model.thighs], wxyz[:, model.shanks] = to_wxyz(R_world_thigh), to_wxyz(R_world_shank)
    joints_m = np.empty((len(height_m), POINT_COUNT, 3))
    joints_m[:, JOINT_ROWS[model.hips]] = hips_m
    joints_m[:, JOINT_ROWS[model.knees]] = knees_m
    joints_m[:, JOINT_ROWS[model.ankles]] = ankles_m
    joints_m[:, TOE_ROWS] = ankles_m + rotate(feet_wxyz, person.toe_m)
    return Clip(GRID_RATE_HZ, wxyz, joints_m)


def _compute_hips(person: Person, pelvis: PelvisPose, roll_rad: Floats) -> tuple[Floats, Floats]:
    """Return the pelvis's orientation (T, 4), and its hips' positions at a height of zero."""
    wxyz = multiply(
        multiply(from_axis_angle(2, pelvis.yaw_rad), from_axis_angle(0, roll_rad)),
        from_axis_angle(1, pelvis.tilt_rad),
    )
    left_hip_m = to_matrix(wxyz)[..., 1] * person.hip_width_m / 2
    hips_m = -MEDIAL_SIGNS[:, None] * left_hip_m[:, None]
    hips_m[..., :2] += pelvis.position_m[:, None]
    return wxyz, hips_m


def _compute_height_per_leg(
    person: Person, hips_m: Floats, ankles_m: Floats, knees_rad: Floats
) -> Floats:
    """Return the pelvis's height at which each knee's flexion is `knees_rad`."""
    thigh_m, shank_m = person.thigh_length_m, person.shank_length_m
    cosine = np.cos(knees_rad) * np.cos(person.knee_adduction_rad)
    length_m2 = thigh_m**2 + shank_m**2 + 2 * thigh_m * shank_m * cosine
    hip_to_ankle_m = ankles_m - hips_m
    horizontal_m2 = (hip_to_ankle_m[..., :2] ** 2).sum(axis=-1)
    vertical_m2 = compute_squareplus(length_m2 - horizontal_m2 - 0.04, 0.005) + 0.04
    return np.asarray(hip_to_ankle_m[..., 2] + np.sqrt(vertical_m2))


def _compute_pelvis_height(max_height_m: Floats, target_m: Floats, limit_m: Floats) -> Floats:
    """Return a smooth height (T,) that tracks the lower `target_m`, and is below both `limit_m`."""
    radius_s = INVERSE_KINEMATICS.height_smoothing_radius_s
    height_m = smooth_with_twicing(np.minimum(max_height_m, target_m.min(axis=1)), radius_s)
    excess_m = np.maximum(height_m - limit_m.min(axis=1), 0)
    dilated_excess_m = ndimage.maximum_filter1d(excess_m, round(radius_s * GRID_RATE_HZ) + 1)
    return height_m - smooth_with_hann(dilated_excess_m, radius_s)


def _solve_legs(
    person: Person, hip_to_ankle_m: Floats, yaw_rad: Floats, knee_laxity: Floats
) -> tuple[Floats, Floats]:
    """Return `R_world_thigh` and `R_world_shank`, with the knee facing about `yaw_rad`."""
    options, thigh_m, shank_m = INVERSE_KINEMATICS, person.thigh_length_m, person.shank_length_m
    adduction_coupling_rad, rotation_coupling_rad = person.knee_coupling_rad
    cosine = ((hip_to_ankle_m**2).sum(axis=-1) - thigh_m**2 - shank_m**2) / (2 * thigh_m * shank_m)
    adduction_rad = person.knee_adduction_rad + knee_laxity * adduction_coupling_rad * (
        2 * (1 - cosine) / (1 + (1 - cosine) ** 2) * 1.25
    )
    chord_squared = 2 * (1 - cosine / np.cos(adduction_rad))
    chord = np.sqrt(compute_squareplus(chord_squared, options.knee_regularization_rad**2))
    flexion_rad = smooth_with_twicing(2 * np.arcsin(chord / 2), options.knee_smoothing_radius_s)
    rotation_rad = knee_laxity * rotation_coupling_rad * 1.06 * np.tanh(flexion_rad / 0.6)
    swing_wxyz = multiply(
        from_axis_angle(1, flexion_rad), from_axis_angle(0, MEDIAL_SIGNS * adduction_rad)
    )
    R_thigh_shank = to_matrix(multiply(swing_wxyz, from_axis_angle(2, MEDIAL_SIGNS * rotation_rad)))

    # The thigh rotates externally by a fraction of the knee's internal rotation.
    yaw_rad = yaw_rad - MEDIAL_SIGNS * 0.4 * rotation_rad
    knee_axis = np.stack([-np.sin(yaw_rad), np.cos(yaw_rad), np.zeros_like(yaw_rad)], axis=-1)
    ankle_in_thigh_m = -shank_m * R_thigh_shank[..., 2] - [0, 0, thigh_m]
    R_thigh_triad = _compute_triad(ankle_in_thigh_m, np.eye(3)[1])
    R_world_thigh = _compute_triad(hip_to_ankle_m, knee_axis) @ R_thigh_triad.swapaxes(-1, -2)
    return R_world_thigh, R_world_thigh @ R_thigh_shank


def _compute_triad(primary: Floats, secondary: Floats) -> Floats:
    """Return the TRIAD method's orthonormal basis, whose first column is along `primary`."""
    first = normalize(primary)
    second = normalize(np.cross(first, secondary))
    return np.stack([first, second, np.cross(first, second)], axis=-1)
