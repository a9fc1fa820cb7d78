"""User-facing text about the sensor set, and about faults that only the motion shows."""

import numpy as np

from imu_skeleton_tracking.validation.messages import describe_mirrored_axes
from imu_skeleton_tracking.validation.placement_checks import Misplacement
from imu_skeleton_tracking.validation.signal_errors import SIGNAL_ERRORS, SignalErrorKind

UNVERIFIABLE_SIDES = (
    "left and right are taken as named: the motion shows them only with both thighs and both "
    "shanks."
)
ASSUMED_SIDES = "left and right are taken as named: the motion so far does not show them."
UNASSIGNABLE_SIDES = (
    "assignment is auto, but the motion tells left from right only with the pelvis, both thighs "
    "and both shanks. Name each sensor's segment."
)
NO_JOINT = (
    "there would be no joint angles: no joint has a sensor on both sides. Add a sensor on an "
    "adjacent segment, or assign the sensors with --map FILE."
)
NO_CONFIRMED_JOINT = "there would be no joint angles: no joint has two confirmed sensors."
AMBIGUOUS_SWAP = (
    "swapped: each leg moves like the other. Either the legs are swapped, or all accelerations "
    "are negated: the motion cannot tell which. Check that the upward axis reads +9.81 at rest. If "
    "so, swap the sensors, or set assignment to auto."
)
MISPLACEMENTS = {
    Misplacement.RIGID_KNEE: "turns with the other sensor of its knee. Are both on one segment?",
    Misplacement.NOT_A_THIGH: "does not move like a thigh. Is it on a shank?",
    Misplacement.NOT_A_SHANK: "does not move like a shank: it rests in stance. Is it on a foot?",
    Misplacement.NOT_A_FOOT: "does not move like a foot: it does not rest in stance. Is it above "
    "the ankle? Strap it on the shoe.",
}


def describe_signal_error(error_index: int, is_common: bool) -> str:
    """`is_common` is whether all sensors have the error."""
    error = SIGNAL_ERRORS[error_index]
    match error.kind:
        case SignalErrorKind.GYROSCOPE_SCALE:
            alternative = ", and the sample rate or the timestamps" if is_common else ""
            return (
                f"the gyroscope's scale is wrong: it reads about {error.rate_factors[0]:.2g} times "
                f"the true rate. Check the driver's range setting{alternative}."
            )
        case SignalErrorKind.GYROSCOPE_DELAY:
            names = ("gyroscope", "accelerometer")
            late, early = names if error.rate_delay_s > 0 else names[::-1]
            return (
                f"the {late} lags the {early} by about {1000 * abs(error.rate_delay_s):.0f} ms. "
                "Set its low-pass filter to 20 Hz or more."
            )
        case SignalErrorKind.EXCHANGED_AXES:
            moved = [name for axis, name in enumerate("xyz") if error.rate_axes[axis] != axis]
            return (
                f"the gyroscope's {' and '.join(moved)} axes are exchanged, relative to the "
                "accelerometer's. The driver must give both quantities in one frame."
            )
    return describe_mirrored_axes(np.array([*[error.acceleration_factor] * 3, *error.rate_factors]))
