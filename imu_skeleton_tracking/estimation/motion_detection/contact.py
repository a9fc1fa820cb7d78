"""The foot-flat detector for zero-velocity updates, and the running detector that relaxes it."""

from typing import NamedTuple

from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel


class FootFlatOptions(NamedTuple):
    max_rate_rad_s: float = 1.5
    max_acceleration_m_s2: float = 3.0
    max_running_acceleration_m_s2: float = 8.0  # a runner's foot lifts before the impact decays
    min_running_rate_rad_s: float = 2.9  # of a thigh, RMS


OPTIONS = FootFlatOptions()


@kernel
def is_foot_flat(interval: Record, is_running: bool) -> bool:
    """Test the interval's peaks. Slow swing has false positives, so gate the velocity too."""
    limit_m_s2 = (
        OPTIONS.max_running_acceleration_m_s2 if is_running else OPTIONS.max_acceleration_m_s2
    )
    return bool(
        interval.peak_rate_rad_s < OPTIONS.max_rate_rad_s
        and interval.peak_acceleration_m_s2 < limit_m_s2
    )


@kernel
def is_thigh_running(thigh: Record) -> bool:
    return bool(thigh.rate_mean_square > OPTIONS.min_running_rate_rad_s**2)


@kernel
def is_wearer_running(state: Record) -> bool:
    for index in range(len(state.imus)):
        is_thigh = state.model.segments[index].kind == SegmentKind.THIGH
        if is_thigh and is_thigh_running(state.imus[index]):
            return True
    return False
