"""Tests of the declared placement in motion that cannot rank the alternatives.

In a chair rise two still feet fit a joint, and the pelvis accelerates most, so the assignment's
priors fail. Purely sagittal motion, and any motion of both legs together, hides left and right.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.bone_fit import fit_bone
from imu_skeleton_tracking.estimation.joint_equations import (
    compute_joint_equations,
    solve_lever_arms,
)
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion


class DeclaredPlacementOptions(NamedTuple):
    # The thighs' RMS rate across their principal axes, over that along them. Real walks have 0.6,
    # simulated ones 0.13 or more, and simulated pedalling up to 0.1.
    max_planar_off_axis_ratio: float = 0.11
    min_symmetric_correlation: float = 0.85  # of the thighs' rates
    min_shank_upright_cosine: float = 0.2  # on average; it excludes a reversed chain


DECLARED_PLACEMENT = DeclaredPlacementOptions()


def is_motion_planar(motion: MappedMotion) -> bool:
    """Test whether each thigh rotates about one axis."""
    rates_rad_s = _stack_thigh_rates(motion)
    rates_rad_s = rates_rad_s - rates_rad_s.mean(axis=1, keepdims=True)
    minor, middle, major = np.linalg.eigvalsh(rates_rad_s.swapaxes(1, 2) @ rates_rad_s).sum(axis=0)
    return bool(minor + middle < DECLARED_PLACEMENT.max_planar_off_axis_ratio**2 * major)


def is_motion_symmetric(motion: MappedMotion) -> bool:
    """Test whether both thighs move alike."""
    right, left = np.linalg.norm(_stack_thigh_rates(motion), axis=2)
    right, left = right - right.mean(), left - left.mean()
    limit = DECLARED_PLACEMENT.min_symmetric_correlation * (right @ right + left @ left) / 2
    return bool(right @ left > limit)


def is_chain_anatomical(motion: MappedMotion) -> bool:
    """Test that each leg has a bone whose joint centres enclose its sensor, the right way up."""
    model, is_present = motion.model, motion.is_present
    equations = [compute_joint_equations(w, model.joint_segments) for w in motion.leveled_windows]
    arms_m, covariance_m2, _ = solve_lever_arms(np.sum([e.information for e in equations], axis=0))
    rate_covariance = np.sum([each.rate_covariance for each in equations], axis=0)
    y_axes = np.linalg.eigh(rate_covariance)[1][..., 2]
    up = np.mean([w.R_level_imu[:, :, 2].mean(axis=1) for w in motion.leveled_windows], axis=0)
    for knee, foot in zip(model.knees, model.feet, strict=True):
        thigh, shank = pair = model.joint_segments[knee]
        if not is_present[[thigh, shank, foot]].any():
            continue
        has_ends = [is_present[model.pelvis], is_present[foot]]
        if not (is_present[pair].all() and any(has_ends)):
            return False
        for end in np.flatnonzero(has_ends):
            bone = fit_bone(model, pair[end], y_axes[knee, end], arms_m, covariance_m2)
            is_inverted = bone.z_axis @ up[shank] < DECLARED_PLACEMENT.min_shank_upright_cosine
            if math.isinf(bone.pitch_std_rad) or (pair[end] == shank and is_inverted):
                return False
        if not is_present[foot] and arms_m[knee, 1] @ up[shank] < 0:
            return False
    return True


def _stack_thigh_rates(motion: MappedMotion) -> Floats:
    """Return (2, T, 3), with zeros for an absent sensor."""
    samples = np.concatenate([window.samples[:, motion.model.thighs] for window in motion.windows])
    return np.nan_to_num(samples[..., 3:]).swapaxes(0, 1)
