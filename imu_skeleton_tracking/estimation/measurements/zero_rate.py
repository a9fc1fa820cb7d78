"""The zero angular rate update (ZARU): at rest a gyroscope reads its bias. This holds headings."""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.layout import GYROSCOPE_BIAS
from imu_skeleton_tracking.estimation.update import add_jacobian_block, add_row
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import as_vec, dot, sub


class ZeroRateOptions(NamedTuple):
    sway_noise: float = 0.003  # rad/s/√Hz
    # A rate above that of postural sway may be a slow turn, which must not pass into the bias.
    max_sway_rate_rad_s: float = 0.025
    turn_noise_sqrt_s: float = 2.0


OPTIONS = ZeroRateOptions()


@kernel
def add_zero_rate_update(state: Record, index: int) -> None:
    """Only about the vertical: gravity observes the rest, and sway is mostly tilt."""
    imu, interval = state.imus[index], state.intervals[index]
    up = as_vec(interval.R[2])
    low_pass_rate = sub(as_vec(imu.low_pass_sample[3:]), as_vec(imu.gyroscope_bias))
    excess_rad_s = max(abs(dot(up, low_pass_rate)) - OPTIONS.max_sway_rate_rad_s, 0.0)
    noise = OPTIONS.sway_noise + OPTIONS.turn_noise_sqrt_s * excess_rad_s
    row = add_row(state, dot(up, as_vec(interval.rate_rad_s)), noise**2 / state.interval_s)
    add_jacobian_block(row, imu.offset + GYROSCOPE_BIAS, up)
