"""A third-order high-pass filter and a pre-whitening stage, for many channels at once.

The filter is the innovation of a position, velocity and acceleration tracking loop:
s³ / ((s + p)(s² + 1.4 ω s + ω²)). That form takes a position or an acceleration as its input, and
intervals of any length. Three zeros remove the drift of an open-loop double integral.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.jit import kernel


class HighPassOptions(NamedTuple):
    """Chosen for the smallest error of a slip estimate after 0.4 s, in walking."""

    corner_rad_s: float = math.pi
    pole_rad_s: float = 1.0
    whitening_pole: float = 0.8  # per correction period


HIGH_PASS = HighPassOptions()
_W, _P = HIGH_PASS.corner_rad_s, HIGH_PASS.pole_rad_s
_GAINS = (_P + 1.4 * _W, 1.4 * _W * _P + _W**2, _P * _W**2)

# The rows of a filter bank (ROW_COUNT, channels).
INPUT, OUTPUT, LOOP_POSITION, LOOP_VELOCITY, _LOOP_ACCELERATION, _INNOVATION, ROW_COUNT = range(7)

# An interval's duration, and the means of τ and τ² / 2 over its samples' times τ.
type IntervalTimes = tuple[float, float, float]


@kernel
def update_high_pass(bank: Floats, times: IntervalTimes) -> None:
    """Filter the row INPUT, each channel's mean position over one interval, into OUTPUT."""
    duration_s, mean_s, mean_half_square_s2 = times
    inputs, outputs, previous = bank[INPUT], bank[OUTPUT], bank[_INNOVATION]
    x, v, a = bank[LOOP_POSITION], bank[LOOP_VELOCITY], bank[_LOOP_ACCELERATION]
    for i in range(len(inputs)):
        innovation = inputs[i] - (x[i] + v[i] * mean_s + a[i] * mean_half_square_s2)
        outputs[i] = innovation - HIGH_PASS.whitening_pole * previous[i]
        previous[i] = innovation
        x[i] += duration_s * (v[i] + a[i] * duration_s / 2 + _GAINS[0] * innovation)
        v[i] += duration_s * (a[i] + _GAINS[1] * innovation)
        a[i] += duration_s * _GAINS[2] * innovation


@kernel
def clear_bank(bank: Floats) -> None:
    for row in range(ROW_COUNT):
        for channel in range(bank.shape[1]):
            bank[row, channel] = 0.0
