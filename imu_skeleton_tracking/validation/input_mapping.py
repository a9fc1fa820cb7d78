"""A hypothesis of how the inputs relate to the segments: a permutation and lags."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.resampling import resample_frames


@dataclass(frozen=True)
class InputMapping:
    source: Ints  # (S,) each segment's input
    lag_s: Floats  # (S,) per input

    @classmethod
    def from_source(cls, source: Ints) -> Self:
        """Return the permutation alone, without lags."""
        return cls(source, np.zeros(len(source)))

    @classmethod
    def create_identity(cls, sensor_count: int) -> Self:
        return cls.from_source(np.arange(sensor_count))

    @property
    def segments(self) -> Ints:
        """(S,) each input's segment."""
        return np.argsort(self.source)

    def map_frames(self, frames: Frames, is_usable: Flags) -> Frames:
        """Return the frames in segment order, with lags corrected and NaN if unusable."""
        time_s, samples = frames.time_s, frames.samples
        if self.lag_s.any():
            start_s, end_s = time_s[0] - self.lag_s.min(), time_s[-1] - self.lag_s.max()
            time_s = time_s[(time_s >= start_s) & (time_s <= end_s)]
            samples = resample_frames(frames.time_s, samples, self.lag_s, time_s)
        factors = np.where(is_usable[:, None], 1.0, np.nan)
        return Frames(time_s, (samples * factors)[:, self.source])


class MappingCandidate(NamedTuple):
    gain: float  # the decrease of the sum of the joints' log residuals, minus a penalty
    mapping: InputMapping
