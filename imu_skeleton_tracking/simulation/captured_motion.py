"""A motion-capture clip as a `MotionSource`."""

from typing import NamedTuple

import numpy as np
from scipy import signal
from scipy.interpolate import CubicSpline

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS, Clip
from imu_skeleton_tracking.simulation.curves import GRID_RATE_HZ, QuaternionSpline


class CaptureFilterOptions(NamedTuple):
    """A zero-phase Butterworth low-pass filter."""

    cutoff_hz: float = 10.0  # above it, marker noise dominates the second derivative of positions
    order: int = 4
    padding_length: int = 40  # in grid samples
    min_duration_s: float = 0.5  # longer than the padding


CAPTURE_FILTER = CaptureFilterOptions()


def _apply_low_pass_filter(values: Floats) -> Floats:
    options = CAPTURE_FILTER
    sections = signal.butter(options.order, options.cutoff_hz, fs=GRID_RATE_HZ, output="sos")
    return np.asarray(signal.sosfiltfilt(sections, values, axis=0, padlen=options.padding_length))


class CapturedMotion:
    """A clip, resampled to the grid and low-pass filtered."""

    def __init__(self, clip: Clip) -> None:
        self.duration_s = (len(clip) - 1) / clip.rate_hz
        if self.duration_s < CAPTURE_FILTER.min_duration_s:
            raise InputError(
                f"clip: duration_s={self.duration_s:.2f} is below {CAPTURE_FILTER.min_duration_s}"
            )
        self._time_s = np.arange(int(self.duration_s * GRID_RATE_HZ) + 1) / GRID_RATE_HZ
        wxyz = QuaternionSpline(clip.time_s, clip.wxyz)(self._time_s)
        joints_m = CubicSpline(clip.time_s, clip.joints_m)(self._time_s)
        self._wxyz = normalize(_apply_low_pass_filter(wxyz))
        self._joints_m = _apply_low_pass_filter(joints_m)
        bone_ends_m = clip.joints_m[:, JOINT_ROWS[LOWER_BODY.bone_joints]]
        lengths_m = np.linalg.norm(bone_ends_m[:, :, 0] - bone_ends_m[:, :, 1], axis=-1)
        self.dimensions = Dimensions(lengths_m.mean(axis=0), LOWER_BODY)

    def sample_window(self, start_s: float, end_s: float) -> tuple[Floats, Clip, Floats]:
        window = slice(max(0, int(start_s * GRID_RATE_HZ)), int(end_s * GRID_RATE_HZ) + 2)
        time_s = self._time_s[window]
        clip = Clip(GRID_RATE_HZ, self._wxyz[window], self._joints_m[window])
        return time_s, clip, np.zeros((len(time_s), 3))
