"""Smoothing, interpolation and smooth noise on the generator's time grid."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import CubicSpline

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import inverse, multiply, normalize

# Motion is computed at this rate, and resampled with splines to any other.
GRID_RATE_HZ = 100.0


def smooth_with_hann(values: Floats, radius_s: float) -> Floats:
    """Convolve axis 0 with a Hann window. A value that is constant over ±`radius_s` is kept."""
    weights = np.hanning(2 * round(radius_s * GRID_RATE_HZ) + 3)[1:-1]
    return np.asarray(ndimage.convolve1d(values, weights / weights.sum(), axis=0, mode="nearest"))


def smooth_with_twicing(values: Floats, radius_s: float) -> Floats:
    """Smooth, and add the smoothed residual, which preserves peaks. The support is doubled."""
    smoothed = smooth_with_hann(values, radius_s)
    return smoothed + smooth_with_hann(values - smoothed, radius_s)


def compute_squareplus(values: Floats, width: float) -> Floats:
    """Return a smooth approximation of `max(values, 0)`, whose corner is about `width` wide."""
    return np.asarray((values + np.hypot(values, width)) / 2)


def compute_minimum_jerk(fraction: Floats) -> Floats:
    """Map [0, 1] to [0, 1], with zero velocity and acceleration at both ends."""
    return fraction**3 * (10 - 15 * fraction + 6 * fraction**2)


class QuaternionSpline:
    """A twice differentiable curve through quaternions (T, ..., 4)."""

    def __init__(self, time_s: Floats, wxyz: Floats) -> None:
        is_sign_flip = (wxyz[1:] * wxyz[:-1]).sum(axis=-1, keepdims=True) < 0
        signs = np.cumprod(np.where(is_sign_flip, -1.0, 1.0), axis=0)
        self._spline = CubicSpline(time_s, np.concatenate([wxyz[:1], wxyz[1:] * signs]))

    def __call__(self, time_s: Floats) -> Floats:
        return normalize(self._spline(time_s))

    def compute_angular_velocity(self, time_s: Floats) -> Floats:
        """Return (T, ..., 3) in rad/s, in the body frame."""
        wxyz = self._spline(time_s)
        half_rate = multiply(inverse(wxyz), self._spline(time_s, 1))[..., 1:]
        return np.asarray(2 * half_rate / (wxyz * wxyz).sum(axis=-1, keepdims=True))


class SumOfSinesNoise:
    """Band-limited random signals of unit variance, which can be evaluated at any time."""

    def __init__(
        self, rng: np.random.Generator, channel_count: int, min_hz: float, max_hz: float
    ) -> None:
        shape = channel_count, 4
        self._frequency_rad_s = 2 * np.pi * min_hz * (max_hz / min_hz) ** rng.random(shape)
        self._phase_rad = rng.uniform(0, 2 * np.pi, shape)

    def __call__(self, time_s: Floats) -> Floats:
        """Map times (T,) to values (T, channel_count)."""
        sines = np.sin(time_s[:, None, None] * self._frequency_rad_s + self._phase_rad)
        return np.asarray(sines.sum(axis=-1) / np.sqrt(2))
