"""Every test of whether the wearer walks, in the order of what must be known for it.

| Known | Test | Used by |
|---|---|---|
| Samples | `is_any_moving`, `compute_motion_duration_s` | Joint initialisation |
| Samples, in any order | `detect_motion`, `is_stepping` | Input validation |
| IMU orientations | `has_leg_swing` | The calibration network |
| Estimated mountings | `is_swing_sagittal` | The calibration factors |
| The filter state | `walking_detector.update_walking_detector` | Slip and divergence detection |
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats


class WalkingOptions(NamedTuple):
    """Chosen so that shuffling at 0.2 m/s passes, and quiet standing does not."""

    min_peak_rate_rad_s: float = 0.25  # of the fastest sensor
    min_mean_rate_rad_s: float = 0.22  # over all sensors
    min_motion_duration_s: float = 1.6  # for a joint fit
    min_alternation: float = 0.13  # the most negative covariance of two rates, over the largest
    min_single_leg_rate_rad_s: float = 2.5
    min_swing_rad: float = math.radians(2.5)  # RMS tilt about the mean; shuffling gives twice this
    min_sagittal_fraction: float = 0.55
    min_swing_rate_rad_s: float = 0.3  # RMS over the legs, about level axes
    max_thigh_correlation: float = 0.3  # the thighs rotate together in a squat or in sitting down
    min_upright_cosine: float = math.cos(math.radians(50))
    time_constant_s: float = 0.4


WALKING = WalkingOptions()


def _square_rates(samples: Floats) -> Floats:
    return np.asarray(np.einsum("tsk,tsk->ts", samples[..., 3:], samples[..., 3:]))


def is_any_moving(rate_mean_square: Floats) -> Flags:
    """Test squared angular rates (..., S), of which NaN ones are ignored."""
    return np.asarray(np.fmax.reduce(rate_mean_square, axis=-1) > WALKING.min_peak_rate_rad_s**2)


def compute_motion_duration_s(time_s: Floats, samples: Floats) -> float:
    """Return for how long any sensor moves in frames (T,), (T, S, 6)."""
    squares = _square_rates(samples)
    # A driver that repeats its samples leaves frames without any, which say nothing of motion.
    sampled_count = max(int(np.isfinite(squares).any(axis=1).sum()), 1)
    return float(is_any_moving(squares).sum() / sampled_count * (time_s[-1] - time_s[0]))


def detect_motion(samples: Floats) -> Flags:
    """Return (T,) whether the sensors that have a sample in (T, S, 6) move on average."""
    rates_rad_s = np.sqrt(_square_rates(samples))
    is_known = np.isfinite(rates_rad_s)
    total_rad_s = np.where(is_known, rates_rad_s, 0.0).sum(axis=1)
    return np.asarray(total_rad_s > WALKING.min_mean_rate_rad_s * is_known.sum(axis=1))


def is_stepping(samples: Floats, has_both_legs: bool) -> bool:
    """Test whether one leg swings while the other stands, in samples (T, S, 6)."""
    rates_rad_s = np.nan_to_num(np.sqrt(_square_rates(samples)))
    if not has_both_legs:
        return bool(rates_rad_s.max() > WALKING.min_single_leg_rate_rad_s)
    covariance = np.cov(rates_rad_s.T)
    return bool(covariance.min() < -WALKING.min_alternation * covariance.max())


def has_leg_swing(deviation_wxyz: Floats) -> Flags:
    """Test B windows of the leg sensors' world rotations about their mean (B, T, L, 4)."""
    tilt_rad2 = 4 * (deviation_wxyz[..., 1:3] ** 2).sum(axis=-1).mean(axis=1)
    return np.asarray(tilt_rad2.max(axis=-1) >= WALKING.min_swing_rad**2)


def is_swing_sagittal(R_world_segment: Floats) -> bool:
    """Test whether the Z axes of leg segments (T, L, 3, 3) move along X, unlike in a sidestep."""
    R = R_world_segment
    steps = np.square((R[:-1].swapaxes(-1, -2) @ R[1:, ..., 2:])[..., :2, 0])
    fraction = np.nansum(steps[..., 0]) / (np.nansum(steps) + 1e-9)
    return bool(fraction >= WALKING.min_sagittal_fraction)
