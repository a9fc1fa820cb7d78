"""Left-right disambiguation from the gait, since the joints fit equally well with legs swapped.

The knee's flexion axis points left. Given that direction, the body sways toward the stance leg,
and the hip centres lie on either side of the pelvis.
"""

import enum
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import (
    JOINT_FIT,
    JointFit,
    LeveledWindow,
    fit_joints,
)
from imu_skeleton_tracking.model.dimensions import STANDARD_HEIGHT_M
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.model.kinematic_model import (
    HIP_WIDTH_HEIGHT_RATIO,
    THIGH_HEIGHT_RATIO,
    KinematicModel,
)
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, to_matrix
from imu_skeleton_tracking.validation.declared_placement import (
    is_motion_planar,
    is_motion_symmetric,
)
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion

_SIDE_SIGNS = {Side.RIGHT: -1, Side.LEFT: 1}


class SideDetectionOptions(NamedTuple):
    hip_width_m: float = HIP_WIDTH_HEIGHT_RATIO * STANDARD_HEIGHT_M
    bone_length_m: float = THIGH_HEIGHT_RATIO * STANDARD_HEIGHT_M
    # A cue has its full weight from these values on.
    full_flexion_score: float = 0.45
    full_flexion_std_rad: float = 0.06
    full_sway_std_m: float = 0.004
    full_axis_resultant_length: float = 0.7
    sway_weight: float = 0.55
    hip_width_weight: float = 0.45
    # Decision thresholds with a pelvis sensor, for the absolute score.
    min_score: float = 0.3
    min_long_window_score: float = 0.2
    # Without one, the score is unreliable, and overrules the declared sides only if it is clear.
    min_legs_only_score: float = 0.15
    min_long_legs_only_score: float = -0.3
    max_swapped_legs_only_score: float = -0.4
    min_assumed_score: float = -0.1  # the scatter in purely sagittal motion


SIDE_DETECTION = SideDetectionOptions()


class SideDecision(enum.Enum):
    CONFIRMED = enum.auto()
    SWAPPED = enum.auto()
    UNDECIDED = enum.auto()
    DISPUTED = enum.auto()  # they look swapped, in motion that is too unlike walking to be sure
    ASSUMED = enum.auto()  # this kind of motion hides the sides, and nothing contradicts them


class _LegFeatures(NamedTuple):
    """N steps of one leg, in its thigh's level frame."""

    left_axis: Floats  # (N, 3) the horizontal part of the flexion axis
    flexion_rad: Floats  # (N,) detrended
    hip_acceleration_m_s2: Floats  # (N, 3)
    weight: float  # 0 to 1: the confidence in the sign of `left_axis`


def are_sides_observable(sensor_set: ModelParameters) -> bool:
    return bool(sensor_set.is_joint_active[sensor_set.model.knees].all())


def detect_sides(
    sensor_set: ModelParameters, motion: MappedMotion, is_long_window: bool
) -> SideDecision:
    """Decide whether left and right are as in `motion.mapping`. If unobservable, they are."""
    if not are_sides_observable(sensor_set):
        return SideDecision.CONFIRMED
    options = SIDE_DETECTION
    scores = [_compute_side_score(motion.model, window) for window in motion.leveled_windows]
    score = float(np.average(scores, weights=np.abs(scores) + 1e-9))
    if score < 0 and motion.compute_pelvis_artifact_ratio() > 1:  # the artefact masks the sway
        return SideDecision.UNDECIDED
    if motion.is_present[motion.model.pelvis]:
        min_score = options.min_long_window_score if is_long_window else options.min_score
        is_confirmed, is_swapped = score > min_score, score < -min_score
    elif is_long_window:
        is_confirmed = score != 0.0 and score > options.min_long_legs_only_score
        is_swapped = score < options.max_swapped_legs_only_score
    else:
        is_confirmed, is_swapped = score > options.min_legs_only_score, False
    if is_confirmed:
        return SideDecision.CONFIRMED
    # The sway cue is that of walking. On pedals or in a frame it must not overrule the user.
    is_planar = is_motion_planar(motion)
    is_hidden = is_planar or is_motion_symmetric(motion)
    if is_hidden and score > options.min_assumed_score:
        return SideDecision.ASSUMED
    if is_swapped:
        return SideDecision.DISPUTED if is_planar else SideDecision.SWAPPED
    return SideDecision.UNDECIDED


def _compute_side_score(model: KinematicModel, window: LeveledWindow) -> float:
    """Return up to about 1 if the sides are correct, and down to about -1 if they are swapped."""
    fit = fit_joints(window.terms[model.parents], window.terms[model.children])
    legs = {
        side: _compute_leg_features(model, window, fit, side)
        for side in _SIDE_SIGNS
        if window.is_present[model.thighs[side]] and window.is_present[model.shanks[side]]
    }
    if not legs:
        return 0.0
    if window.is_present[model.pelvis]:
        return _compute_pelvis_score(model, window, fit, legs)
    scores = [
        weight * _compute_sway_score(acceleration, left_axis, flexion_rad * _SIDE_SIGNS[side])
        for side, (left_axis, flexion_rad, acceleration, weight) in legs.items()
    ]
    return float(np.mean(scores))


def _compute_pelvis_score(
    model: KinematicModel, window: LeveledWindow, fit: JointFit, legs: dict[Side, _LegFeatures]
) -> float:
    options, R = SIDE_DETECTION, window.R_level_imu[model.pelvis]
    left_in_imu, flexion_difference_rad = np.zeros(3), np.zeros(len(R))
    for side, leg in legs.items():
        left_axis = leg.left_axis @ _create_yaw_matrix(fit.heading_rad[model.hips[side]]).T
        left_in_imu += leg.weight * np.einsum("nij,ni->j", R, left_axis) / len(R) / len(legs)
        flexion_difference_rad += leg.flexion_rad * _SIDE_SIGNS[side]
    resultant_length = float(np.linalg.norm(left_in_imu))
    left_in_imu /= max(resultant_length, 1e-9)
    score = _compute_sway_score(
        window.terms[model.pelvis, ..., 3],
        _project_horizontal(R @ left_in_imu),
        flexion_difference_rad,
    )
    if window.is_present[model.thighs].all():
        right_m, left_m = fit.lever_arms_m[model.hips, 0]
        width_score = float(np.clip((left_m - right_m) @ left_in_imu / options.hip_width_m, -1, 1))
        score = options.sway_weight * score + options.hip_width_weight * width_score
    return min(resultant_length / options.full_axis_resultant_length, 1.0) * score


def _compute_leg_features(
    model: KinematicModel, window: LeveledWindow, fit: JointFit, side: Side
) -> _LegFeatures:
    options, bone_m = SIDE_DETECTION, SIDE_DETECTION.bone_length_m
    thigh, shank, knee = model.thighs[side], model.shanks[side], model.knees[side]
    R_thigh, R_shank = window.R_level_imu[thigh], window.R_level_imu[shank]
    R_yaw = _create_yaw_matrix(fit.heading_rad[knee])
    shank_rad_s = window.angular_velocity_rad_s[shank] @ R_yaw.T
    relative_rad_s = shank_rad_s - window.angular_velocity_rad_s[thigh]
    knee_rad_s = np.einsum("nij,ni->nj", R_thigh, relative_rad_s)
    axis = np.linalg.eigh(knee_rad_s.T @ knee_rad_s)[1][:, 2]  # the principal component
    flexion_rad = _integrate_detrended(knee_rad_s @ axis)

    # Without the sensor across its other joint, a bone is assumed to be vertical on average.
    has_hip, has_ankle = window.is_present[model.pelvis], window.is_present[model.feet[side]]
    thigh_knee_m, shank_knee_m = fit.lever_arms_m[knee]
    hip_m, ankle_m = fit.lever_arms_m[model.hips[side], 1], fit.lever_arms_m[model.ankles[side], 0]
    hip_m = hip_m if has_hip else thigh_knee_m + bone_m * R_thigh[:, 2].mean(axis=0)
    ankle_m = ankle_m if has_ankle else shank_knee_m - bone_m * R_shank[:, 2].mean(axis=0)
    hip_m_s2 = window.terms[thigh] @ np.append(hip_m, 1.0)
    ankle_m_s2 = window.terms[shank] @ np.append(ankle_m, 1.0)

    # Cues for the sign: flexion raises the ankle, coincides with the fast swing, is positively
    # skewed, and is the angle between the bones.
    ankle_height_m = _integrate_detrended(_integrate_detrended(ankle_m_s2[:, 2] - hip_m_s2[:, 2]))
    cues = [
        _compute_correlation(flexion_rad, signal)
        for signal in (ankle_height_m, np.linalg.norm(shank_rad_s, axis=1), flexion_rad**2)
    ]
    flexion_axis = R_thigh @ axis
    if has_hip and has_ankle:
        thigh_m, shank_m = R_thigh @ (hip_m - thigh_knee_m), R_shank @ (shank_knee_m - ankle_m)
        normal_m2 = np.cross(thigh_m, shank_m @ R_yaw.T)
        cues += 2 * [2 * float((normal_m2 * flexion_axis).sum(axis=1).mean()) / bone_m**2]
    score = float(np.mean(cues))
    weight = min(abs(score) / options.full_flexion_score, 1.0)
    weight *= min(flexion_rad.std() / options.full_flexion_std_rad, 1.0)
    sign = np.sign(score)
    return _LegFeatures(
        _project_horizontal(flexion_axis) * sign, flexion_rad * sign, hip_m_s2, weight
    )


def _compute_sway_score(
    acceleration_m_s2: Floats, left_axis: Floats, flexion_difference_rad: Floats
) -> float:
    """Return the correlation of rightward sway with left minus right knee flexion."""
    lateral_m_s2 = (acceleration_m_s2 * left_axis).sum(axis=1)
    lateral_m = _integrate_detrended(_integrate_detrended(lateral_m_s2))
    correlation = _compute_correlation(lateral_m_s2, flexion_difference_rad)
    correlation -= _compute_correlation(lateral_m, flexion_difference_rad)
    weight = min(
        lateral_m.std() / SIDE_DETECTION.full_sway_std_m,
        flexion_difference_rad.std() / SIDE_DETECTION.full_flexion_std_rad,
        1.0,
    )
    return float(correlation / 2 * weight)


def _create_yaw_matrix(heading_rad: float) -> Floats:
    return to_matrix(from_axis_angle(2, heading_rad))


def _project_horizontal(vectors: Floats) -> Floats:
    return vectors * (1.0, 1.0, 0.0)


def _integrate_detrended(values: Floats) -> Floats:
    """Integrate, and remove the mean and the trend, which depend on unknown initial values."""
    integral = (np.cumsum(values) - values / 2) * JOINT_FIT.step_s
    ramp = np.arange(len(values)) - (len(values) - 1) / 2
    return np.asarray(integral - integral.mean() - ramp * (ramp @ integral) / (ramp @ ramp))


def _compute_correlation(centered: Floats, other: Floats) -> float:
    """Return Pearson's coefficient. `centered` has zero mean."""
    other = other - other.mean()
    return float(centered @ other / np.sqrt((centered @ centered) * (other @ other) + 1e-18))
