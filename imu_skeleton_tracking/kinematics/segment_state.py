"""Whether a segment may be acted on, and if not, why."""

import enum
from dataclasses import dataclass


class SegmentState(enum.IntEnum):
    """A segment is given while CALIBRATED; offline or with `publish_unverified`, UNVERIFIED too."""

    WAITING = 0  # for samples, or for enough motion to find the sensor's heading
    CALIBRATING = 1
    UNVERIFIED = 2  # from a loaded calibration that motion has yet to confirm
    CALIBRATED = 3
    SLIPPING = 4
    FAULTY = 5
    LOST = 6
    ABSENT = 7  # no sensor is configured on it or on any neighbour; this is no fault


class Tracking(enum.IntEnum):
    """How a sensor's pose is known in one frame."""

    NONE = 0
    ASSUMED = 1  # the heading at one of its joints is assumed
    MEASURED = 2
    SUSPECT = 3  # tracked, but an integrity test has failed


@dataclass(frozen=True)
class SegmentStatus:
    segment: str
    state: SegmentState
    uncertainty_rad: float  # the mounting's largest standard deviation; NaN without a mounting
    cause: str  # what was seen and what to do; empty when calibrated
    epoch: int

    @property
    def reason(self) -> str:
        """`cause`, after the segment's name."""
        return self.cause and f"{self.segment}: {self.cause}"
