"""What windows of raw samples show of the joints and the postures, pooled over each epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from imu_skeleton_tracking.estimation.joint_equations import (
    JointEquations,
    compute_joint_equations,
    solve_lever_arms,
)
from imu_skeleton_tracking.estimation.joint_fit import LeveledWindow
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints


class EvidenceOptions(NamedTuple):
    overlap_count: int = 4  # of consecutive windows that hold one instant
    posture_decimation: int = 5  # of the joint fit's steps
    max_still_rate_rad_s: float = 0.06
    max_still_acceleration_m_s2: float = 0.25
    # A residual above the sensors' noise is soft tissue artefact, which does not average out.
    noise_residual_m_s2: float = 0.008
    max_rigid_residual_m_s2: float = 0.012
    max_rigid_residual_fraction: float = 0.005  # of the joint's acceleration, for scale errors
    max_soft_tissue_sample_count: float = 10.0  # from real chair rises against walks
    soft_tissue_bias_std_m: float = 0.02  # of a joint centre; artefact that no residual shows
    # Between a new window and the earlier ones, beyond which a sensor has slipped.
    max_chi_square_ratio: float = 6.0  # over its expected value
    max_residual_ratio: float = 3.0
    min_slip_rate_rad_s: float = 0.12  # RMS across a rigid hinge's axis
    acceleration_floor_m_s2: float = 0.3


EVIDENCE = EvidenceOptions()
NO_EPOCH = -1


@dataclass(frozen=True)
class WindowEvidence:
    """One window of S sensors, with N postures."""

    epochs: Ints  # (S,), or `NO_EPOCH` for a sensor that is left out
    equations: JointEquations
    vertical: Floats  # (N, S, 3) in the IMU frames
    rate_rad_s: Floats  # (N, S) the norm
    is_still: Flags  # (N, S)

    @classmethod
    def from_window(cls, model: KinematicModel, window: LeveledWindow, epochs: Ints) -> Self:
        rows = slice(None, None, EVIDENCE.posture_decimation)
        rate_rad_s = np.linalg.norm(window.angular_velocity_rad_s[:, rows], axis=-1).T
        acceleration_m_s2 = np.linalg.norm(window.terms[:, rows, :, 3], axis=-1).T
        return cls(
            np.where(window.is_present, epochs, NO_EPOCH),
            compute_joint_equations(window, model.joint_segments),
            window.R_level_imu[:, rows, 2].swapaxes(0, 1).copy(),
            rate_rad_s,
            (rate_rad_s < EVIDENCE.max_still_rate_rad_s)
            & (acceleration_m_s2 < EVIDENCE.max_still_acceleration_m_s2),
        )


@dataclass(frozen=True)
class PooledEvidence:
    """J joints and N postures. A sensor's windows from an earlier epoch are left out."""

    window_counts: Ints  # (J,)
    lever_arms_m: Floats  # (J, 2, 3)
    covariance_m2: Floats  # (J, 2, 3, 3), with the systematic error that the residual shows
    has_soft_tissue: Flags  # (J,)
    R_parent_child: Floats  # (J, 3, 3) the mean; NaN if no window has the heading
    rate_covariance: Floats  # (J, 2, 3, 3) as in `JointEquations`
    vertical: Floats  # (N, S, 3); NaN where a sensor is left out
    rate_rad_s: Floats  # (N, S)
    is_still: Flags  # (N, S)


def pool_evidence(
    model: KinematicModel, windows: Sequence[WindowEvidence], epochs: Ints
) -> PooledEvidence:
    options, equations = EVIDENCE, [window.equations for window in windows]
    is_current = np.array([window.epochs == epochs for window in windows])
    is_used = is_current[:, model.joint_segments].all(axis=2)  # (W, J)
    has_heading = is_used & np.array([each.has_heading for each in equations])

    weights = is_used / options.overlap_count
    arms_m, covariance_m2, chi_square = solve_lever_arms(
        _sum_field(windows, "information", weights)
    )
    sample_counts = np.array([each.sample_count for each in equations]) @ weights
    # Windows that disagree with each other, as across a slip, raise χ².
    variance_ratio = np.maximum(chi_square / np.maximum(sample_counts, 1.0), 1.0)
    window_counts = is_used.sum(axis=0)
    mean_weights = is_used / np.maximum(window_counts, 1)
    residual_m_s2 = _sum_field(windows, "residual_m_s2", mean_weights)
    variance = np.maximum(variance_ratio * residual_m_s2**2, options.noise_residual_m_s2**2)
    soft_tissue_fraction = 1 - options.noise_residual_m_s2**2 / variance
    inflation = 1 + soft_tissue_fraction * sample_counts / options.max_soft_tissue_sample_count
    acceleration_m_s2 = _sum_field(windows, "acceleration_m_s2", mean_weights)
    has_soft_tissue = ~_is_rigid(np.sqrt(variance), acceleration_m_s2)
    for joints in (model.knees, model.ankles):  # skin that moves at the hip is no rigid frame
        has_soft_tissue[joints] |= has_soft_tissue[model.parent_joints[model.parents[joints]]]
    covariance_m2 *= (variance_ratio * inflation)[:, None, None, None]
    covariance_m2[has_soft_tissue] += options.soft_tissue_bias_std_m**2 * np.eye(3)
    with np.errstate(invalid="ignore"):
        R_parent_child = _sum_field(
            windows, "R_parent_child", has_heading / has_heading.sum(axis=0)
        )
    verticals = [
        np.where(mask[:, None], window.vertical, np.nan)
        for window, mask in zip(windows, is_current, strict=True)
    ]
    return PooledEvidence(
        window_counts,
        arms_m,
        covariance_m2,
        has_soft_tissue,
        R_parent_child,
        _sum_field(
            windows, "rate_covariance", np.where(has_heading.any(axis=0), has_heading, is_used)
        ),
        np.concatenate(verticals),
        np.concatenate([window.rate_rad_s for window in windows]),
        np.concatenate([window.is_still for window in windows]),
    )


def detect_slips(
    model: KinematicModel, windows: Sequence[WindowEvidence], latest: WindowEvidence
) -> Flags:
    """Return (S,) both sensors of each joint at which `latest` contradicts the earlier `windows`.

    A slip either moves the fitted joint centre, or changes the residual by more than the motion.
    """
    options, new, pairs = EVIDENCE, latest.equations, model.joint_segments
    has_slipped = np.zeros(model.segment_count, bool)
    if not windows:
        return has_slipped
    is_current = np.array([window.epochs == latest.epochs for window in windows])
    is_used = (is_current & (latest.epochs != NO_EPOCH))[:, pairs].all(axis=2)
    information = _sum_field(windows, "information", is_used / options.overlap_count)
    chi_square = solve_lever_arms(information + new.information)[2]
    chi_square -= solve_lever_arms(information)[2]
    weights = is_used / np.maximum(is_used.sum(axis=0), 1)
    old_m_s2, new_m_s2 = np.maximum(
        [_sum_field(windows, "residual_m_s2", weights), new.residual_m_s2],
        options.noise_residual_m_s2,
    )
    old_scale, new_scale = np.add(
        [_sum_field(windows, "acceleration_m_s2", weights), new.acceleration_m_s2],
        options.acceleration_floor_m_s2,
    )
    ratios = new_m_s2 / old_m_s2 * [np.ones(len(pairs)), old_scale / new_scale]
    has_failed = chi_square > options.max_chi_square_ratio * new.sample_count
    has_failed |= ratios.min(axis=0) > options.max_residual_ratio
    has_failed |= ratios.max(axis=0) < 1 / options.max_residual_ratio
    # A hinge's centre is anywhere on its axis, so only the axis shows a slip about a point of it.
    scatter = _sum_field(windows, "rate_covariance", weights)
    normals = np.linalg.eigh(scatter)[1][..., :2]
    old_rad_s, new_rad_s = np.sqrt(
        np.abs((normals * ([scatter, new.rate_covariance] @ normals)).sum(axis=(-1, -2)))
    )
    old_power, new_power = np.trace([scatter, new.rate_covariance], axis1=-2, axis2=-1)
    growth = np.sqrt(np.maximum((new_power - new_rad_s**2) / (old_power + 1e-9), 1.0))
    limit_rad_s = options.max_residual_ratio * growth * old_rad_s + options.min_slip_rate_rad_s
    is_hinge = _is_rigid(old_m_s2, old_scale) & model.is_leg_segment[model.parents]
    has_failed |= is_hinge & (new_rad_s > limit_rad_s).any(axis=1)
    has_slipped[pairs[has_failed & is_used.any(axis=0)]] = True
    return has_slipped


def _is_rigid(residual_m_s2: Floats, acceleration_m_s2: Floats) -> Flags:
    model_error_m_s2 = EVIDENCE.max_rigid_residual_fraction * acceleration_m_s2
    return np.asarray(residual_m_s2 < np.hypot(EVIDENCE.max_rigid_residual_m_s2, model_error_m_s2))


def _sum_field(windows: Sequence[WindowEvidence], name: str, weights: Floats | Flags) -> Floats:
    """Return the sum (J, ...) of one field of `JointEquations`, with `weights` (W, J)."""
    values = np.array([getattr(window.equations, name) for window in windows])
    return np.asarray(np.einsum("wj,wj...->j...", weights, values))
