"""Faults of one sensor, and for how long the result then misleads."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import signal

from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import exp, rotate
from imu_skeleton_tracking.timing.frames import Frames

ALERT_LIMIT_RAD = math.radians(10)

# From the time since the onset (T,), one sensor's samples (T, 6) and a unit axis in its frame.
type Corruption = Callable[[Floats, Floats, Floats], Floats]


class Fault(NamedTuple):
    corrupt_samples: Corruption
    time_to_alert_s: float  # the longest acceptable misleading duration


def _rotate_sensor(angle_rad: Floats, elapsed_s: Floats, samples: Floats, axis: Floats) -> Floats:
    wxyz = exp(-angle_rad[:, None] * axis)[:, None]
    samples = rotate(wxyz, samples.reshape(-1, 2, 3)).reshape(-1, 6)
    samples[:, 3:] += np.gradient(angle_rad, elapsed_s)[:, None] * axis
    return samples


def _add_slip(
    angle_deg: float, duration_s: float, elapsed_s: Floats, samples: Floats, axis: Floats
) -> Floats:
    angle_rad = math.radians(angle_deg) * np.clip(elapsed_s / duration_s, 0.0, 1.0)
    return _rotate_sensor(angle_rad, elapsed_s, samples, axis)


def _add_oscillation(
    amplitude_deg: float, frequency_hz: float, elapsed_s: Floats, samples: Floats, axis: Floats
) -> Floats:
    phase_rad = 2 * np.pi * frequency_hz * np.maximum(elapsed_s, 0.0)
    return _rotate_sensor(math.radians(amplitude_deg) * np.sin(phase_rad), elapsed_s, samples, axis)


def _add_rate_offset(
    rate_rad_s: float, duration_s: float, elapsed_s: Floats, samples: Floats, axis: Floats
) -> Floats:
    samples[(elapsed_s >= 0) & (elapsed_s < duration_s), 3:] += rate_rad_s * axis
    return samples


def _hold_rate_axis(rate_rad_s: float, elapsed_s: Floats, samples: Floats, axis: Floats) -> Floats:
    samples[elapsed_s >= 0, 3 + np.abs(axis).argmax()] = rate_rad_s
    return samples


def _scale_samples(
    acceleration_factor: float, rate_factor: float, elapsed_s: Floats, samples: Floats, _: Floats
) -> Floats:
    samples[elapsed_s >= 0] *= np.repeat([acceleration_factor, rate_factor], 3)
    return samples


def _exchange_rate_axes(elapsed_s: Floats, samples: Floats, _: Floats) -> Floats:
    return np.where(elapsed_s[:, None] >= 0, samples[:, [0, 1, 2, 4, 3, 5]], samples)


def _filter_rates(cutoff_hz: float, elapsed_s: Floats, samples: Floats, _: Floats) -> Floats:
    sections = signal.butter(2, cutoff_hz, fs=1 / np.median(np.diff(elapsed_s)), output="sos")
    samples[elapsed_s >= 0, 3:] = signal.sosfilt(sections, samples[:, 3:], axis=0)[elapsed_s >= 0]
    return samples


FAULTS = {
    "knock, 45° in 0.1 s": Fault(partial(_add_slip, 45, 0.1), 0.3),
    "slip, 25° in 0.3 s": Fault(partial(_add_slip, 25, 0.3), 0.3),
    "slip, 15° in 0.3 s": Fault(partial(_add_slip, 15, 0.3), 1.0),
    "loose strap, ±30° at 1.3 Hz": Fault(partial(_add_oscillation, 30, 1.3), 1.0),
    "gyroscope bias, 20°/s": Fault(partial(_add_rate_offset, math.radians(20), np.inf), 1.0),
    "creep, 25° in 30 s": Fault(partial(_add_slip, 25, 30), 2.0),
}
SIGNAL_FAULTS = {
    "gyroscope burst, 30 rad/s for 0.1 s": Fault(partial(_add_rate_offset, 30, 0.1), 0.3),
    "gyroscope burst, 3 rad/s for 0.1 s": Fault(partial(_add_rate_offset, 3, 0.1), 0.3),
    "gyroscope axis stuck at 0": Fault(partial(_hold_rate_axis, 0.0), 1.0),
}
# A wrong setting or driver is present from the first sample.
CONFIGURATION_FAULTS = {
    "gyroscope scale, 2": Fault(partial(_scale_samples, 1, 2), 1.0),
    "gyroscope scale, 1.2": Fault(partial(_scale_samples, 1, 1.2), 1.0),
    "gyroscope scale, 0.5": Fault(partial(_scale_samples, 1, 0.5), 1.0),
    "accelerometer scale, 2": Fault(partial(_scale_samples, 2, 1), 1.0),
    "gyroscope x and y exchanged": Fault(_exchange_rate_axes, 1.0),
    "gyroscope low-pass filter, 5 Hz": Fault(partial(_filter_rates, 5), 1.0),
}


def inject_fault(
    frames: Frames, fault: Fault, segment: int, axis: Floats, onset_s: float
) -> Frames:
    """`axis` is a unit vector in the sensor's frame, through its origin."""
    samples = np.array(frames.samples)
    samples[:, segment] = fault.corrupt_samples(frames.time_s - onset_s, samples[:, segment], axis)
    return Frames(frames.time_s, samples)


def compute_misleading_duration(motion: Motion, clean: Motion) -> float:
    """Return the seconds for which a flexion angle is given and is beyond the alert limit."""
    error_rad = (motion.angles_rad - clean.angles_rad)[:, ::3]
    is_misleading = (np.cos(error_rad) < math.cos(ALERT_LIMIT_RAD)).any(axis=1)
    return float(is_misleading.sum() * np.median(np.diff(clean.time_s)))
