"""Synchronous samples of all sensors."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Codes, Floats

LOST_AFTER_S = 0.1  # the sample timeout; shorter gaps are interpolated
LONG_ABSENCE_S = 3.0  # long enough to remove a sensor and to mount it differently
BREAK_S = 0.5  # the time gap that marks a discontinuity of the motion


class Condition(enum.IntEnum):
    """The validity of a sensor's samples, in order of severity."""

    GOOD = 0
    UNCONFIRMED = 1  # no fault is known, but the motion has not yet confirmed placement and timing
    LOST = 2  # no sample for LOST_AFTER_S
    FAULTY = 3  # its recent samples are suspect too


class StreamFault(enum.IntEnum):
    """Why a synchroniser gives no sample, although messages arrive."""

    LATE = 1
    MULTIPLE_PUBLISHERS = 2


def create_missing_sample(fault: StreamFault | None = None) -> tuple[float, ...]:
    """Return six NaN, of which the last is replaced by the `fault`, for the validator to name."""
    return (*(math.nan,) * 5, math.nan if fault is None else float(fault))


@dataclass(frozen=True)
class Frames:
    """T frames of S sensors, one per segment of the model. A missing sample starts with NaN."""

    time_s: Floats  # (T,)
    samples: Floats  # (T, S, 6) acceleration in m/s², then angular velocity in rad/s

    def __getitem__(self, index: slice) -> Self:
        return type(self)(*(array[index] for array in vars(self).values()))

    @classmethod
    def join(cls, chunks: Sequence[Self]) -> Self:
        """Concatenate one or more chunks in time."""
        if len(chunks) == 1:
            return chunks[0]
        return cls(
            *map(np.concatenate, zip(*(vars(chunk).values() for chunk in chunks), strict=True))
        )


@dataclass(frozen=True)
class CheckedFrames(Frames):
    """Frames in segment order and SI units. A lost or faulty sensor's samples are NaN."""

    condition: Codes  # (T, S) of Condition
