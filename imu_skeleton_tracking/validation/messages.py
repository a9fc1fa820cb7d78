"""User-facing text about a sensor: the symptom, and the remedy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S
from imu_skeleton_tracking.validation.signal_state import SampleRejection, SignalFault


class SensorNote(NamedTuple):
    text: str  # without the sensor's name
    is_withheld: bool = False  # whether the event caused samples to be withheld


UNCONFIRMED = "its placement is not yet confirmed. Walk a few steps."
UNASSIGNED = (
    "the sensors are not yet assigned to segments. That takes a few steps of walking, with all "
    "sensors working."
)
REMAPPED = "its placement or its timing has just been corrected."
INCONSISTENT = (
    "does not move with its neighbours. Is it strapped on, and on this wearer? Are its rate, "
    "units and axes correct, and does its acceleration include gravity?"
)
UNIT_CONVERSIONS = (
    "acceleration is in g. Converted; to declare that, name it in acceleration_in_g.",
    "angular velocity is in deg/s. Converted; to declare that, name it in "
    "angular_velocity_in_deg_s.",
)
NO_SAMPLES = "no samples. Check the sensor's power, link and topic."

_REJECTIONS = {
    SampleRejection.NONE: NO_SAMPLES,
    SampleRejection.ABSENT: NO_SAMPLES,
    SampleRejection.REPEATED: "the driver repeats its last sample. Check the sensor's power and "
    "link.",
    SampleRejection.NO_ACCELERATION: "acceleration is missing: NaN, or marked absent by a "
    "covariance of -1. Have the driver publish it.",
    SampleRejection.NO_ANGULAR_VELOCITY: "angular velocity is missing: NaN, or marked absent by a "
    "covariance of -1. Have the driver publish it.",
    SampleRejection.OUT_OF_RANGE: "its values are infinite, all zero or beyond any sensor's "
    "range. Check the driver and its units.",
    SampleRejection.OUTLIER: "corrupt samples: the signal jumps in a way that no motion explains. "
    "Check the sensor's link and its driver.",
    SampleRejection.LATE: "its samples arrive too late, after those of the other sensors. Fix the "
    "link, or raise max_latency_s.",
}
_RECURRING_DROPOUTS = (
    f"its samples keep stopping for more than {LOST_AFTER_S:g} s, and tracking restarts each time. "
    "Check the sensor's link and timestamps; if they come in bursts, raise max_latency_s."
)
_REPETITIONS = (
    "every sample arrives more than once, and the copies are dropped. Does the driver publish "
    "faster than the sensor measures, or are two publishers on this topic?"
)
_MIN_RECURRING_DROPOUT_COUNT = 1.2  # of `recent_dropout_count`; a single dropout gives 1
_DEG_S_REMEDY = "Is the driver publishing in deg/s? Then name it in angular_velocity_in_deg_s."
_SIGNAL_FAULTS = {
    SignalFault.LOW_ACCELERATION: "mean acceleration is {:.2f}, expected 9.81. Is the driver "
    "publishing in g (name it in acceleration_in_g), with gravity removed (switch that off), or "
    "with the wrong range?",
    SignalFault.HIGH_ACCELERATION: "mean acceleration is {:.1f}, expected about 9.81. Is the "
    "driver publishing in other units than m/s², or with the wrong range?",
    SignalFault.HIGH_ANGULAR_VELOCITY: "angular velocity stays above {:.0f} rad/s, faster than "
    "any limb. " + _DEG_S_REMEDY,
    SignalFault.ANGULAR_VELOCITY_AT_REST: "angular velocity at rest is {:.2f} rad/s, expected "
    "about 0. " + _DEG_S_REMEDY,
    SignalFault.ACCELEROMETER_SATURATION: "acceleration saturates at {:.0f} m/s² for longer than "
    "an impact. Set the accelerometer's range to 16 g.",
    SignalFault.GYROSCOPE_SATURATION: "angular velocity saturates at {:.1f} rad/s. Set the "
    "gyroscope's range to 2000 deg/s.",
    SignalFault.LOW_SAMPLE_RATE: "only {:.0f} new samples a second, expected 40 or more. Check "
    "the sensor's rate and its link.",
    SignalFault.REPEATED_SAMPLES: "the driver repeats each sample: only {:.0f} a second are new, "
    "expected 40 or more. Raise the sensor's own rate.",
    SignalFault.ACCELEROMETER_DRIFT: "acceleration drifts at rest, as from vibration near the "
    "sample rate. Switch on the sensor's low-pass filter or damp its mount, then keep still for "
    "4 s.",
    SignalFault.MULTIPLE_PUBLISHERS: "samples of two devices alternate on this input. Are two "
    "publishers on its topic? Give each its own.",
}


def describe_rejection(rejection: int) -> str:
    return _REJECTIONS[SampleRejection(rejection)]


def describe_signal_fault(sensor: Record, fault: int, names: Sequence[str]) -> str:
    value = sensor["fault_value"][fault]
    if fault == SignalFault.DUPLICATE:
        return describe_duplicate(names[int(value)])
    if fault == SignalFault.STUCK_AXIS:
        quantity, axis = divmod(int(value), 3)
        return (
            f"the {('accelerometer', 'gyroscope')[quantity]}'s {'xyz'[axis]} axis is stuck: its "
            "value stays the same while the sensor moves. Restart or replace the sensor."
        )
    return _SIGNAL_FAULTS[SignalFault(fault)].format(value)


def describe_signal_state(sensor: Record, names: Sequence[str]) -> str:
    """Return what is wrong with the signal in a SIGNAL_STATE record now, or an empty string."""
    if fault := int(sensor["fault"]):
        return describe_signal_fault(sensor, fault, names)
    if sensor["quarantine_s"] > 0:
        return describe_rejection(SampleRejection.OUTLIER)
    # Between recurring dropouts the sensor is not lost, but no amount of walking would help.
    if sensor["recent_dropout_count"] > _MIN_RECURRING_DROPOUT_COUNT:
        cause = sensor["last_dropout_rejection"]
        return _RECURRING_DROPOUTS if cause == SampleRejection.ABSENT else describe_rejection(cause)
    return describe_rejection(sensor["rejection"]) if sensor["is_lost"] else ""


def describe_duplicate(other_name: str) -> str:
    return f"carries the same signal as {other_name}. Are both reading one device?"


def describe_mirrored_axes(signs: Floats) -> str:
    negated_axes = np.flatnonzero(signs[3:] < 0)
    if signs[0] > 0 and len(negated_axes) == 1:
        symptom = f"the gyroscope's {'xyz'[negated_axes[0]]} axis is mirrored"
    else:
        symptom = "an axis is mirrored"
    return (
        f"{symptom}: it fits its neighbours only with signs changed. The driver must give both "
        "quantities in one right-handed frame, with +9.81 upward at rest."
    )


def describe_swap(segment_name: str, is_corrected: bool) -> str:
    remedy = "Tracked as that." if is_corrected else "Swap the sensors, or set assignment to auto."
    return f"swapped: it moves like the sensor on {segment_name}. {remedy}"


def describe_lag(lag_s: float, is_corrected: bool) -> str:
    symptom = f"{'lags' if lag_s > 0 else 'leads'} the other sensors by {1000 * abs(lag_s):.0f} ms."
    remedy = f"Fix its timestamps, or raise max_latency_s to {abs(lag_s) + 0.03:.2f}."
    return f"{symptom} {'Corrected.' if is_corrected else remedy}"


def describe_common_drift(sensors: np.ndarray) -> str:
    """Return the note on a drift of several SIGNAL_STATE records, or an empty string."""
    time_s = sensors["fault_time_s"][:, SignalFault.ACCELEROMETER_DRIFT]
    if np.isfinite(time_s).sum() < 2:
        return ""
    cause = _SIGNAL_FAULTS[SignalFault.ACCELEROMETER_DRIFT]
    return f"all sensors: withheld at {np.nanmin(time_s):.1f} s: {cause}"


def create_signal_notes(
    sensor: Record, names: Sequence[str], has_common_drift: bool = False
) -> list[SensorNote]:
    """Return all events in one sensor's SIGNAL_STATE record, but for a drift that is common."""
    texts = [
        f"withheld at {sensor['fault_time_s'][fault]:.1f} s: "
        + describe_signal_fault(sensor, fault, names)
        for fault in np.flatnonzero(np.isfinite(sensor["fault_time_s"])).tolist()
        if not (has_common_drift and fault == SignalFault.ACCELEROMETER_DRIFT)
    ]
    rejection = sensor["first_dropout_rejection"]
    # The onset of a fault often looks like corrupt samples.
    if sensor["dropout_count"] and not (texts and rejection == SampleRejection.OUTLIER):
        cause = describe_rejection(rejection)
        texts.append(f"lost and withheld, first at {sensor['first_dropout_s']:.1f} s: {cause}")
    if texts:
        return [SensorNote(text, is_withheld=True) for text in texts]
    if np.isfinite(first_s := sensor["first_outlier_s"]):
        return [SensorNote(f"corrupt samples are dropped, first at {first_s:.1f} s.")]
    if sensor["has_repetitions"]:
        return [SensorNote(_REPETITIONS)]
    if not sensor["clip_level"].any():
        return []
    quantity = "acceleration" if sensor["clip_level"][0] else "angular velocity"
    text = f"{quantity} clips briefly, which is normal at impact. Nothing is withheld."
    return [SensorNote(text)]
