"""Scale factors to SI units: declared by parameters, or detected in a recording."""

import enum
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.parameters import SensorParameters

STANDARD_GRAVITY_M_S2 = 9.80665  # the unit g
RAD_PER_DEG = math.pi / 180
MAX_RATE_RAD_S = 70.0  # 4000 deg/s, the widest gyroscope range


class UnitDetectionOptions(NamedTuple):
    max_sample_count: int = 20_000  # a longer stream is decimated
    static_fraction: float = 0.2  # the samples with the lowest angular rate count as static
    # Acceleration without gravity can also be near 1 m/s², but does not stay there.
    static_range_g: tuple[float, float] = (0.85, 1.25)
    max_static_interquartile_range_g: float = 0.5
    min_lower_quartile_g: float = 0.6
    max_peak_g: float = 14.715  # the 99th percentile
    max_sustained_rate_rad_s: float = 20.0  # the 95th percentile; no limb sustains more
    max_static_g: float = 3.0
    # In motion, the peak rate is a few rad/s per g of peak acceleration beyond gravity.
    min_moving_peak: float = 1.1  # relative to gravity
    max_rate_per_peak_rad_s: float = 15.0


UNIT_DETECTION = UnitDetectionOptions()


class _Evidence(enum.IntEnum):
    """One input's vote on a unit."""

    SI = -1
    UNCLEAR = 0
    NON_SI = 1

    @classmethod
    def select(cls, is_non_si: bool, is_si: bool) -> "_Evidence":
        return cls.NON_SI if is_non_si else cls.SI if is_si else cls.UNCLEAR


def get_declared_scales(parameters: SensorParameters) -> Floats:
    """Return (S, 2), for each input's acceleration and angular velocity.

    The row of an input that is not configured is NaN, so that it has no samples.
    """
    declarations = (
        (parameters.acceleration_in_g, STANDARD_GRAVITY_M_S2),
        (parameters.angular_velocity_in_deg_s, RAD_PER_DEG),
    )
    scales = np.array(
        [
            [scale if name in names or "all" in names else 1.0 for names, scale in declarations]
            for name in parameters.model.segment_names
        ]
    )
    return np.where(parameters.is_configured[:, None], scales, np.nan)


def compute_norms(samples: Floats) -> Floats:
    """Return the norms (M, 2) of acceleration and angular velocity in decimated samples (N, 6)."""
    decimated = samples[:: len(samples) // UNIT_DETECTION.max_sample_count + 1]
    decimated = decimated[(np.abs(decimated) < 1e9).all(axis=1)]
    return np.asarray(np.linalg.norm(decimated.reshape(-1, 2, 3), axis=2))


def compute_static_acceleration(norms: Floats) -> tuple[float, float]:
    """Return the acceleration's median and interquartile range at the lowest angular rates."""
    is_static = norms[:, 1] <= np.quantile(norms[:, 1], UNIT_DETECTION.static_fraction)
    lower, median, upper = np.quantile(norms[is_static, 0], [0.25, 0.5, 0.75])
    return float(median), float(upper - lower)


def detect_scales(all_norms: Sequence[Floats]) -> Floats:
    """Return (S, 2) from each input's result of `compute_norms`.

    An input whose own evidence is unclear has the unit of most inputs whose evidence is clear.
    """
    evidence = np.array([_classify_units(norms) for norms in all_norms])
    is_majority_converted = evidence.sum(axis=0) > 0
    has_samples = np.array([np.isfinite(norms).any() for norms in all_norms])
    is_converted = np.where(evidence == _Evidence.UNCLEAR, is_majority_converted, evidence > 0)
    return np.where(is_converted & has_samples[:, None], (STANDARD_GRAVITY_M_S2, RAD_PER_DEG), 1.0)


def _classify_units(norms: Floats) -> tuple[_Evidence, _Evidence]:
    """Return the evidence on the units of acceleration and of angular velocity."""
    if not np.isfinite(norms).any():
        return _Evidence.UNCLEAR, _Evidence.UNCLEAR
    options = UNIT_DETECTION
    gravity, interquartile_range = compute_static_acceleration(norms)
    lower_quartile, peak = np.quantile(norms[:, 0], [0.25, 0.99])
    is_in_g = (
        options.static_range_g[0] < gravity < options.static_range_g[1]
        and interquartile_range < options.max_static_interquartile_range_g
        and peak < options.max_peak_g
        and lower_quartile > options.min_lower_quartile_g
    )
    is_in_m_s2 = gravity > options.max_static_g or peak > options.max_peak_g
    sustained_rate, peak_rate = np.quantile(norms[:, 1], [0.95, 0.99])
    is_in_deg_s = (
        sustained_rate > options.max_sustained_rate_rad_s
        and peak_rate * RAD_PER_DEG < MAX_RATE_RAD_S / 2
    )
    is_in_rad_s = peak > options.min_moving_peak * gravity and (
        peak_rate * gravity < options.max_rate_per_peak_rad_s * (peak - gravity)
    )
    return _Evidence.select(is_in_g, is_in_m_s2), _Evidence.select(is_in_deg_s, is_in_rad_s)
