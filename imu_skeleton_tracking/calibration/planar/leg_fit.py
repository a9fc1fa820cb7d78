"""The mountings of one thigh and shank: the knee's axis gives Y, and the joint centres give Z.

The side to which the knee bends gives the sign of Y.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import Y
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.calibration.planar.evidence import PooledEvidence
from imu_skeleton_tracking.estimation.bone_fit import fit_bone
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, normalize, to_matrix


class LegFitOptions(NamedTuple):
    max_off_axis_ratio: float = 0.35  # of the RMS rates across and along the knee's axis
    min_parallel_cosine: float = math.cos(math.radians(20))
    max_roll_sine: float = math.sin(math.radians(25))  # the knee's axis is about level, as RMS
    flexion_range_rad: tuple[float, float] = (math.radians(-20), math.radians(150))
    min_flexion_midrange_rad: float = math.radians(8)
    # Under a level thigh, a shank that swings this far to one side only swings forward.
    min_forward_swing_rad: float = math.radians(35)
    max_backward_swing_rad: float = math.radians(20)
    # Priors on standing.
    max_standing_pitch_rad: float = math.radians(12)
    standing_std_rad: float = math.radians(4)
    gate_std_count: float = 3.0
    # A stiff ankle hides its centre. If the thigh is known this well, the shank leans forward by
    # as much as the thigh is off the vertical: with a straight knee, and in a crouch.
    max_reference_thigh_std_rad: float = math.radians(2)
    upright_tolerance_rad: float = math.radians(1)
    min_standing_lean_rad: float = math.radians(2)
    # Otherwise the leg is about straight and upright, at rest or at the top of a chair rise.
    max_standing_lean_rad: float = math.radians(16)
    extension_tolerance_rad: float = math.radians(3)
    standing_flexion_rad: float = math.radians(3)
    min_rise_range_rad: float = math.radians(60)  # of the thigh's pitch; pedalling has 45°
    max_pitch_std_rad: float = 1.0  # of a shank whose joint centres are unknown


LEG_FIT = LegFitOptions()
_FLEXION_JACOBIAN = np.array([-1.0, 1.0])  # with respect to the pitches of thigh and shank
_LEAN_JACOBIAN = np.array([0.5, 0.5])


class LegFit(NamedTuple):
    """The thigh, then the shank."""

    R_segment_imu: Floats  # (2, 3, 3)
    pitch_covariance_rad2: Floats  # (2, 2)
    off_axis_ratio: float

    @property
    def flexion_std_rad(self) -> float:
        return math.sqrt(_FLEXION_JACOBIAN @ self.pitch_covariance_rad2 @ _FLEXION_JACOBIAN)


def fit_leg(model: KinematicModel, evidence: PooledEvidence, knee: int) -> LegFit | None:
    """Return None unless the motion shows one anatomically possible leg."""
    options, pair = LEG_FIT, model.joint_segments[knee]
    if not evidence.window_counts[[knee, model.parent_joints[pair[0]]]].all():
        return None
    eigenvalues, eigenvectors = np.linalg.eigh(evidence.rate_covariance[knee])
    off_axis_ratio = math.sqrt(abs(eigenvalues[:, :2].sum(axis=1) / eigenvalues[:, 2]).max())
    y_axes, vertical = eigenvectors[..., 2], evidence.vertical[:, pair]
    is_known = np.isfinite(vertical).all(axis=(1, 2))
    roll_sines = np.sqrt(np.square((vertical[is_known] * y_axes).sum(axis=-1)).mean(axis=0))
    if off_axis_ratio > options.max_off_axis_ratio or roll_sines.max() > options.max_roll_sine:
        return None
    bones = [
        fit_bone(model, segment, y_axis, evidence.lever_arms_m, evidence.covariance_m2)
        for segment, y_axis in zip(pair, y_axes, strict=True)
    ]
    z_axes, std_rad = (np.array(values) for values in zip(*bones, strict=True))
    if np.isinf(std_rad[0]):
        return None
    fits, covariance_rad2 = [], np.diag(np.minimum(std_rad, options.max_pitch_std_rad) ** 2)
    for signs in itertools.product((1, -1), repeat=2):
        signed_axes = y_axes * np.array(signs)[:, None]
        cosine = signed_axes[0] @ evidence.R_parent_child[knee] @ signed_axes[1]
        if cosine < options.min_parallel_cosine:  # NaN without a heading
            continue
        fit = LegFit(create_mounting(signed_axes, z_axes), covariance_rad2, off_axis_ratio)
        fit = _add_standing_prior(fit, vertical[is_known], evidence.is_still[is_known][:, pair])
        pitch_rad = compute_pitch_rad(fit.R_segment_imu, vertical[is_known])
        if _is_flexion_possible(pitch_rad):
            fits.append((fit, pitch_rad))
    if len(fits) > 1:
        fits = [(fit, pitch_rad) for fit, pitch_rad in fits if _swings_forward(pitch_rad[:, 1])]
    return fits[0][0] if len(fits) == 1 else None


def create_mounting(y_axes: Floats, z_axes: Floats) -> Floats:
    """Return `R_segment_imu` (..., 3, 3) with these Y axes, and Z as near `z_axes` as it can be."""
    x_axes = normalize(np.cross(y_axes, z_axes))
    return np.stack([x_axes, y_axes, np.cross(x_axes, y_axes)], axis=-2)


def _add_standing_prior(fit: LegFit, vertical: Floats, is_still: Flags) -> LegFit:
    """Update the pitches from the postures (N, 2) in which the wearer stands, if there are any."""
    options, pitch_rad = LEG_FIT, compute_pitch_rad(fit.R_segment_imu, vertical)
    (thigh_rad, shank_rad), is_standing = pitch_rad.T, is_still.all(axis=1)
    if fit.pitch_covariance_rad2[0, 0] < options.max_reference_thigh_std_rad**2:
        is_standing &= np.abs(thigh_rad) < options.max_standing_pitch_rad
        most_upright_rad = np.abs(thigh_rad[is_standing]).min(initial=np.inf)
        is_standing &= np.abs(thigh_rad) < most_upright_rad + options.upright_tolerance_rad
        errors_rad = shank_rad - np.maximum(np.abs(thigh_rad), options.min_standing_lean_rad)
        return _update_pitches(fit, np.array([0.0, 1.0]), errors_rad[is_standing])
    flexion_rad = pitch_rad @ _FLEXION_JACOBIAN
    is_standing |= np.ptp(thigh_rad) > options.min_rise_range_rad
    is_standing &= np.abs(pitch_rad @ _LEAN_JACOBIAN) < options.max_standing_lean_rad
    most_extended_rad = flexion_rad[is_standing].min(initial=np.inf)
    is_standing &= flexion_rad < most_extended_rad + options.extension_tolerance_rad
    errors_rad = flexion_rad[is_standing] - options.standing_flexion_rad
    fit = _update_pitches(fit, _FLEXION_JACOBIAN, errors_rad)
    lean_rad = compute_pitch_rad(fit.R_segment_imu, vertical[is_standing]) @ _LEAN_JACOBIAN
    return _update_pitches(fit, _LEAN_JACOBIAN, lean_rad - options.min_standing_lean_rad)


def _update_pitches(fit: LegFit, jacobian: Floats, errors_rad: Floats) -> LegFit:
    """A Kalman update that reduces the mean of `errors_rad`, unless that fails the gate."""
    if not len(errors_rad):
        return fit
    covariance_rad2, error_rad = fit.pitch_covariance_rad2, errors_rad.mean()
    variance_rad2 = jacobian @ covariance_rad2 @ jacobian + LEG_FIT.standing_std_rad**2
    variance_rad2 += errors_rad.var() / 4  # steps alternate about the mean
    if error_rad**2 > LEG_FIT.gate_std_count**2 * variance_rad2:
        return fit
    gain = covariance_rad2 @ jacobian / variance_rad2
    return fit._replace(
        R_segment_imu=to_matrix(from_axis_angle(Y, gain * error_rad)) @ fit.R_segment_imu,
        pitch_covariance_rad2=covariance_rad2 - np.outer(gain, gain) * variance_rad2,
    )


def _is_flexion_possible(pitch_rad: Floats) -> bool:
    flexion_rad = (pitch_rad[:, 1] - pitch_rad[:, 0] + np.pi) % (2 * np.pi) - np.pi
    lower_rad, upper_rad = LEG_FIT.flexion_range_rad
    is_in_range = lower_rad < flexion_rad.min() and flexion_rad.max() < upper_rad
    midrange_rad = (flexion_rad.min() + flexion_rad.max()) / 2
    return bool(is_in_range and midrange_rad > LEG_FIT.min_flexion_midrange_rad)


def _swings_forward(shank_pitch_rad: Floats) -> bool:
    return bool(
        shank_pitch_rad.min() < -LEG_FIT.min_forward_swing_rad
        and shank_pitch_rad.max() < LEG_FIT.max_backward_swing_rad
    )
