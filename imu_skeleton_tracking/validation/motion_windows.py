"""Selection of windows with enough excitation for the joint fit."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.motion_detection.walking import (
    WALKING,
    detect_motion,
    is_stepping,
)
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.resampling import resample_frames
from imu_skeleton_tracking.validation.signal_monitor import SignalMonitor


class MotionWindowOptions(NamedTuple):
    min_duration_s: float = 2.0
    max_duration_s: float = 5.4
    duration_tolerance_s: float = 0.05  # for the history's bin width
    margin_s: float = 0.2  # kept before and after the motion
    # Of the two sensors whose rates vary most: above 0.93 in chair rises, rarely so in walking.
    max_leading_correlation: float = 0.92


MOTION_WINDOWS = MotionWindowOptions()


class MotionWindow(NamedTuple):
    frames: Frames  # in input order
    is_usable: Flags  # (S,) the inputs that were healthy throughout
    motion_duration_s: float


def has_steps(sensor_set: ModelParameters, frames: Frames, is_usable: Flags) -> bool:
    """Test for stepping. Two stationary feet fit a joint, so any sensor order can then fit best."""
    # The placement is unknown, so only the number of sensors shows that both legs have one.
    model, is_configured = sensor_set.model, sensor_set.is_configured
    is_paired = model.is_leg_segment & is_configured & is_configured[model.mirror_segments]
    has_both_legs = bool(
        is_paired.any() and is_usable.sum() >= max(is_paired.sum(), is_configured.sum() - 1)
    )
    samples = frames.samples[:, is_usable]
    return is_stepping(samples, has_both_legs) and not (has_both_legs and _is_symmetric(samples))


def _is_symmetric(samples: Floats) -> bool:
    """Test whether both legs move together. The pelvis can then alternate with the thighs."""
    rates_rad_s = np.nan_to_num(np.linalg.norm(samples[..., 3:], axis=2)).T
    leading = rates_rad_s[np.argsort(rates_rad_s.var(axis=1))[-2:]]
    return bool(np.asarray(np.corrcoef(leading))[0, 1] > MOTION_WINDOWS.max_leading_correlation)


def find_motion_window(monitor: SignalMonitor, duration_s: float) -> MotionWindow | None:
    """Return the motion in the last `duration_s`, or None if there is too little."""
    options, healthy_s = MOTION_WINDOWS, monitor.sensors["healthy_s"]
    is_usable = healthy_s > options.min_duration_s
    if is_usable.sum() < 2:
        return None
    history = monitor.get_history(min(duration_s, healthy_s[is_usable].min()))
    time_s, samples = history.time_s, history.samples
    moving_s = time_s[detect_motion(samples[:, is_usable])]
    if len(moving_s) < 2:
        return None
    motion_duration_s = len(moving_s) * float(time_s[-1] - time_s[0]) / len(time_s)
    start_s, end_s = moving_s[0] - options.margin_s, moving_s[-1] + options.margin_s
    is_kept = (time_s >= start_s) & (time_s <= end_s)
    time_s, samples = time_s[is_kept], samples[is_kept]
    is_short = time_s[-1] - time_s[0] < options.min_duration_s - options.duration_tolerance_s
    if is_short or motion_duration_s < WALKING.min_motion_duration_s:
        return None
    if not np.isfinite(samples).all():  # a sensor with a lower rate leaves empty bins
        samples = resample_frames(time_s, samples, np.zeros(samples.shape[1]), time_s)
    return MotionWindow(Frames(time_s, samples), is_usable, motion_duration_s)
