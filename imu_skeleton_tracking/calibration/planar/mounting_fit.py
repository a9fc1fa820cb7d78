"""Every mounting that sagittal motion shows. The Y axes spread from the knees, joint by joint.

No motion shows the pitch of a segment with one joint. A foot needs a posture with its sole on the
floor, and the pelvis and trunk one that the user has declared upright.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import Y, Z
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.calibration.planar.evidence import PooledEvidence
from imu_skeleton_tracking.calibration.planar.leg_fit import (
    LegFit,
    create_mounting,
    fit_leg,
)
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize


class PlanarFitOptions(NamedTuple):
    max_pitch_std_rad: float = math.radians(7)  # of either bone
    # Model errors about X, Y and Z: a device's hinges are not quite the wearer's.
    bone_std_deg: tuple[float, float, float] = (3.0, 1.0, 3.0)
    off_axis_std_rad: tuple[float, float, float] = (0.6, 0.0, 0.6)  # per unit of that ratio
    foot_std_deg: tuple[float, float, float] = (3.0, 2.5, 15.0)  # toe-out is not measured
    pelvis_std_deg: tuple[float, float, float] = (3.0, 3.0, 8.0)
    unknown_heading_std_deg: float = 60.0
    min_axis_norm: float = 0.9  # of a Y axis times the mean relative rotation; 1 at a hinge
    # A still foot is on the floor if both legs stand, or if the leg rolls over it.
    max_standing_pitch_rad: float = math.radians(8)
    max_stance_pitch_rad: float = math.radians(25)
    min_stance_shank_rate_rad_s: float = 0.15
    min_flat_count: int = 5  # postures
    max_flat_spread_rad: float = math.radians(3)  # RMS


PLANAR_FIT = PlanarFitOptions()


class PlanarMountings(NamedTuple):
    R_segment_imu: Floats  # (S, 3, 3); NaN without an estimate
    std_rad: Floats  # (S, 3) about the segment's axes
    # (S,) a foot that has never moved. Its rotation about the vertical is arbitrary, which does
    # not affect the ankle's flexion while it stays still.
    is_provisional: Flags
    y_axes: Floats  # (S, 3) in the IMU frames, also where the pitch is unknown


def fit_planar_mountings(
    model: KinematicModel,
    evidence: PooledEvidence,
    upright_vertical: Floats,
    max_knee_std_rad: Floats,
) -> PlanarMountings:
    """`upright_vertical` (S, 3) is in the IMU frames, and NaN where the user has declared none.

    A leg is left out if its knee angle's deviation exceeds its entry of `max_knee_std_rad` (2,).
    """
    options, count = PLANAR_FIT, model.segment_count
    R, std_rad = np.full((count, 3, 3), np.nan), np.full((count, 3), np.nan)
    for knee, max_std_rad in zip(model.knees.tolist(), max_knee_std_rad, strict=True):
        fit, pair = fit_leg(model, evidence, knee), model.joint_segments[knee]
        if fit is not None and _is_precise(fit, max_std_rad):
            R[pair], std_rad[pair] = fit.R_segment_imu, np.radians(options.bone_std_deg)
            std_rad[pair] = np.hypot(
                std_rad[pair], fit.off_axis_ratio * np.array(options.off_axis_std_rad)
            )
            std_rad[pair, Y] = np.hypot(
                std_rad[pair, Y], fit.pitch_covariance_rad2.diagonal() ** 0.5
            )
    y_axes, is_provisional = _propagate_y_axes(model, evidence, R[:, Y]), np.zeros(count, bool)
    pitch_rad = compute_pitch_rad(R, evidence.vertical)
    for ankle in model.ankles.tolist():
        foot = model.children[ankle]
        z_axis = _estimate_sole_normal(model, evidence, pitch_rad, ankle)
        std_rad[foot] = np.radians(options.foot_std_deg)
        if np.isnan(y_axes[foot, 0]) and _has_stayed_still(evidence, foot):
            is_provisional[foot] = np.isfinite(z_axis[0])
            y_axes[foot] = np.eye(3)[np.abs(z_axis).argmin()]
            std_rad[foot, Z] = math.radians(options.unknown_heading_std_deg)
        R[foot] = create_level_mounting(y_axes[foot], z_axis)
    for segment in np.flatnonzero(~model.is_leg_segment):
        R[segment] = create_level_mounting(y_axes[segment], upright_vertical[segment])
        std_rad[segment] = np.radians(options.pelvis_std_deg)
    return PlanarMountings(R, std_rad, is_provisional, y_axes)


def _is_precise(fit: LegFit, max_knee_std_rad: float) -> bool:
    is_bounded = fit.pitch_covariance_rad2.max() < PLANAR_FIT.max_pitch_std_rad**2
    return bool(fit.flexion_std_rad < max_knee_std_rad and is_bounded)


def _propagate_y_axes(model: KinematicModel, evidence: PooledEvidence, y_axes: Floats) -> Floats:
    """Fill the NaN rows of (S, 3) across the joints that have a heading and keep Y parallel."""
    y_axes = y_axes.copy()
    steps = [(hip, 0) for hip in model.hips] + [(joint, 1) for joint in range(model.joint_count)]
    for joint, end in steps:
        target, source = model.joint_segments[joint, [end, 1 - end]]
        R_parent_child = evidence.R_parent_child[joint]
        y_axis = (R_parent_child.T if end else R_parent_child) @ y_axes[source]
        if np.isnan(y_axes[target, 0]) and np.linalg.norm(y_axis) > PLANAR_FIT.min_axis_norm:
            y_axes[target] = normalize(y_axis)
    return y_axes


def _estimate_sole_normal(
    model: KinematicModel, evidence: PooledEvidence, pitch_rad: Floats, ankle: int
) -> Floats:
    """Return the mean vertical (3,) of a foot on the floor, or NaN. A pedal is not a floor."""
    options, (shank, foot) = PLANAR_FIT, model.joint_segments[ankle]
    thigh = model.parents[model.parent_joints[shank]]
    leg_pitch_rad = np.abs(pitch_rad[:, [thigh, shank]]).max(axis=1)
    is_standing = np.fmax.reduce(np.abs(pitch_rad), axis=1) < options.max_standing_pitch_rad
    is_rolling = evidence.rate_rad_s[:, shank] > options.min_stance_shank_rate_rad_s
    is_flat = (is_standing | is_rolling) & (leg_pitch_rad < options.max_stance_pitch_rad)
    is_flat &= evidence.is_still[:, foot] & np.isfinite(evidence.vertical[:, foot, 0])
    if is_flat.sum() < options.min_flat_count:
        return np.full(3, np.nan)
    vertical = evidence.vertical[is_flat, foot]
    normal = normalize(vertical.sum(axis=0))
    spread_rad = math.sqrt(np.square(vertical - normal).sum(axis=1).mean())
    return normal if spread_rad < options.max_flat_spread_rad else np.full(3, np.nan)


def _has_stayed_still(evidence: PooledEvidence, foot: int) -> bool:
    return bool(evidence.is_still[np.isfinite(evidence.vertical[:, foot, 0]), foot].all())


def create_level_mounting(y_axis: Floats, z_axis: Floats) -> Floats:
    """Return `R_segment_imu` with this Z axis, and Y as near `y_axis` as it can be."""
    R_segment_imu = create_mounting(normalize(y_axis - (y_axis @ z_axis) * z_axis), z_axis)
    return np.asarray(R_segment_imu)
