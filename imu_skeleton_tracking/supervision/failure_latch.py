"""A fault is not a slip: a sensor that fails again is latched, and retried at growing intervals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.supervision.integrity.health import DRIFT, SLIP, UNSTEADY


class LatchOptions(NamedTuple):
    repeat_window_s: float = 10.0  # after its probation, in which a failure counts as repeated
    # While it waits, a sensor stays out of the filter, where it would disturb its neighbours.
    first_retry_s: float = 4.0
    max_retry_s: float = 32.0


OPTIONS = LatchOptions()
_CAUSES = {
    SLIP: "the sensor slipped by about {angle_deg:.0f}°. Tighten its strap.",
    DRIFT: "its gyroscope shows a rotation that its accelerometer and its neighbours do not. If "
    "that lasts, restart or replace the sensor.",
    UNSTEADY: "the sensor keeps moving on its segment. Tighten its strap.",
}


@dataclass
class FailureLatch:
    """One sensor's recent integrity failures."""

    count: int = 0
    fault: int = SLIP
    cause: str = ""
    first_failure_s: float = np.nan
    last_suspect_s: float = -np.inf

    @property
    def is_latched(self) -> bool:
        return self.count > 1

    @property
    def retry_delay_s(self) -> float:
        if not self.is_latched:
            return 0.0
        return float(
            min(OPTIONS.first_retry_s * 2.0 ** min(self.count - 2, 8), OPTIONS.max_retry_s)
        )

    def has_expired(self, now_s: float) -> bool:
        return abs(now_s - self.last_suspect_s) > OPTIONS.repeat_window_s

    def add_failure(self, fault: int, angle_rad: float, now_s: float) -> None:
        """A lasting fault keeps its first diagnosis. Only a slip that repeats gets a new one."""
        if not self.count:
            self.fault, self.first_failure_s = fault, now_s
        elif self.fault == SLIP:
            self.fault = DRIFT if fault == DRIFT else UNSTEADY
        self.count = max(self.count + 1, 2 if self.fault == UNSTEADY else 1)
        self.cause = _CAUSES[self.fault].format(angle_deg=np.degrees(angle_rad))
