"""The egocentric frame of a window: Z up, and X forward as far as the motion shows it (C1).

Only directions are expressed in it, so it is given as a heading: the angle of its X axis about the
world's Z. Training and inference share these functions.
"""

import numpy as np

from imu_skeleton_tracking.calibration.network.windows import STEP_COUNT, STEP_S, WINDOW_S
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats

# Added to `compute_swing_heading`, one of these is within 45° of the wearer's heading.
QUARTER_TURNS_RAD = np.arange(4) * np.pi / 2

_CENTERED_TIME_S = STEP_S * (np.arange(STEP_COUNT) - (STEP_COUNT - 1) / 2)
_SLOPE_WEIGHTS = _CENTERED_TIME_S / (_CENTERED_TIME_S @ _CENTERED_TIME_S)


def compute_travel(joint_position_m: Floats) -> tuple[Floats, Floats]:
    """Heading (B,) and distance (B,) of the mid-hip's path over the floor, from (B, 10, 6, 3).

    A least-squares line is fitted to the path, which removes the sway of each step.
    """
    x, y = (_SLOPE_WEIGHTS @ joint_position_m[:, :, LOWER_BODY.hips, :2].mean(axis=2)).T
    return np.arctan2(y, x), np.hypot(x, y) * WINDOW_S


def compute_swing_heading(increments_rad: Floats) -> Floats:
    """Heading (B,) whose Y is the principal horizontal axis of rotation.

    `increments_rad` (B, T, 7, 3) are step-to-step rotations in the world. The axis has no sign:
    the wearer faces this way or the opposite one, or across both when stepping sideways.
    """
    x, y = increments_rad[..., 0], increments_rad[..., 1]
    return np.asarray(np.arctan2(-2 * (x * y).sum(axis=(1, 2)), (y * y - x * x).sum((1, 2))) / 2)
