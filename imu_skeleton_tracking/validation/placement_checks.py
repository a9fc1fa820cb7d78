"""Tests that a sensor moves like its segment. The best assignment need not be a good one.

Two sensors on one segment fit a joint perfectly, and a shank and its foot fit a knee.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import JOINT_FIT
from imu_skeleton_tracking.estimation.motion_detection.walking import detect_motion
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.validation.mapped_motion import (
    MappedMotion,
    compute_acceleration_rms,
    compute_log_residuals,
)
from imu_skeleton_tracking.validation.signal_error_gains import compute_velocity_terms


class PlacementOptions(NamedTuple):
    """The ranges in the comments are of windows of 2 s of real walks."""

    # Relative to the sensors' rates: above 0.7 across a knee, 0.44 an ankle, below 0.38 on a shank.
    max_rigid_knee_rate_ratio: float = 0.5
    max_rigid_ankle_rate_ratio: float = 0.4
    # Normalised velocity residuals. A hip's median is 0.25; from the pelvis to a shank it is 0.9.
    max_good_residual: float = 0.45
    max_hip_residual: float = 0.7
    # The stance ratio's median is 0.06 on a foot, and 0.28 on a shank.
    stance_duration_s: float = 0.1
    stance_quantile: float = 0.1
    max_foot_stance_ratio: float = 0.17
    short_window_stance_factor: float = 1.5
    min_shank_stance_ratio: float = 0.1
    min_thigh_to_foot_stance_factor: float = 2.5
    # A foot need not rest in pedalling (a crest factor of 1.4), or in a slow exoskeleton.
    min_swing_rate_rad_s: float = 2.0
    min_swing_crest_factor: float = 1.7


PLACEMENT = PlacementOptions()


class Misplacement(enum.IntEnum):
    NONE = 0
    RIGID_KNEE = 1  # it is on the same segment as the other sensor of the knee
    NOT_A_THIGH = 2
    NOT_A_SHANK = 3
    NOT_A_FOOT = 4


def find_misplacements(motion: MappedMotion, is_long_window: bool) -> Ints:
    """Return each segment's `Misplacement` (S,)."""
    options, model, is_present = PLACEMENT, motion.model, motion.is_present
    result = np.full(model.segment_count, Misplacement.NONE)
    residuals, rate_ratios = np.full((2, model.joint_count), np.nan)
    if len(motion.joints):
        residuals[motion.joints] = compute_velocity_residuals(motion)
        rate_ratios[motion.joints] = compute_relative_rate_ratios(
            motion.windows, model.joint_segments[motion.joints]
        )
    is_good = residuals < options.max_good_residual
    stance_ratios = _compute_stance_ratios(motion)
    for thigh, shank, foot in zip(model.thighs, model.shanks, model.feet, strict=True):
        hip, knee, ankle = model.parent_joints[[thigh, shank, foot]]
        max_shank_ratio = stance_ratios[thigh] / options.min_thigh_to_foot_stance_factor
        if rate_ratios[knee] < options.max_rigid_knee_rate_ratio:
            if not (is_good[hip] and is_good[ankle]):  # if both fit, the knee is locked
                result[shank if is_good[hip] else thigh] = Misplacement.RIGID_KNEE
        elif residuals[hip] > options.max_good_residual and stance_ratios[shank] < np.minimum(
            max_shank_ratio, options.min_shank_stance_ratio
        ):
            result[[thigh, shank]] = Misplacement.NOT_A_THIGH, Misplacement.NOT_A_SHANK
        elif residuals[hip] > options.max_hip_residual and np.isnan(residuals[knee]):
            result[thigh] = Misplacement.NOT_A_THIGH
        max_ratio = options.max_foot_stance_ratio
        if is_present[shank]:
            max_ratio = (
                max_ratio if rate_ratios[ankle] < options.max_rigid_ankle_rate_ratio else np.inf
            )
        elif not is_long_window:
            max_ratio *= options.short_window_stance_factor
        if stance_ratios[foot] > max_ratio:
            result[foot] = Misplacement.NOT_A_FOOT
    return result


def compute_velocity_residuals(motion: MappedMotion) -> Floats:
    """Return the normalised residual of each of `motion.joints`, in the fit of velocities."""
    parents, children = motion.model.joint_segments[motion.joints].T
    log_residuals = []
    for window in motion.leveled_windows:
        terms = compute_velocity_terms(window)
        log_scales = np.log(compute_acceleration_rms(terms)) / 2
        log_residuals.append(
            compute_log_residuals(terms[parents], terms[children])
            - log_scales[parents]
            - log_scales[children]
        )
    return np.asarray(np.exp(np.mean(log_residuals, axis=0)))


def compute_relative_rate_ratios(windows: Sequence[Frames], pairs: Ints) -> Floats:
    """Return the relative over the absolute RMS rate of `pairs` (P, 2), by a Procrustes fit."""
    rates = np.nan_to_num(np.concatenate([window.samples[..., 3:] for window in windows]))
    first, second = rates.transpose(1, 2, 0)[pairs.T]
    overlap = np.linalg.svd(first @ second.swapaxes(1, 2), compute_uv=False).sum(axis=1)
    energy = (first**2 + second**2).sum(axis=(1, 2)) / 2 + 1e-9
    return np.asarray(np.sqrt(2 * np.maximum(1 - overlap / energy, 0)))


def _compute_stance_ratios(motion: MappedMotion) -> Floats:
    """Return (S,) the lowest sustained rate over the RMS rate, or NaN without a swing phase."""
    options = PLACEMENT
    rates_rad_s = np.concatenate([_compute_sustained_rates(window) for window in motion.windows])
    if not len(rates_rad_s):
        return np.full(motion.model.segment_count, np.nan)
    rates_rad_s.sort(axis=0)
    rms_rad_s = np.sqrt((rates_rad_s**2).mean(axis=0))
    min_peak_rad_s = np.maximum(
        options.min_swing_crest_factor * rms_rad_s, options.min_swing_rate_rad_s
    )
    rms_rad_s[rates_rad_s[-1] <= min_peak_rad_s] = np.nan
    return np.asarray(rates_rad_s[int(options.stance_quantile * len(rates_rad_s))] / rms_rad_s)


def _compute_sustained_rates(window: Frames) -> Floats:
    """Return (T, S) each rate's maximum over a stance's duration, in the frames with motion."""
    rates_rad_s = np.nan_to_num(np.linalg.norm(window.samples[..., 3:], axis=2))
    radius = int(PLACEMENT.stance_duration_s / JOINT_FIT.step_s) // 2
    shifted = rates_rad_s[: -2 * radius], rates_rad_s[radius:-radius], rates_rad_s[2 * radius :]
    return np.asarray(np.maximum.reduce(shifted)[detect_motion(window.samples[radius:-radius])])
