"""The last seconds of frame records, which the filter works in and the initialiser replays."""

import bisect

import numpy as np

from imu_skeleton_tracking.estimation.layout import create_frame_dtype
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Codes, Floats
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.timing.frames import CheckedFrames

TICK_PERIOD_S = 0.2
_RETAINED_S = 6.0
_CAPACITY = 16384


@kernel
def _copy_frames(
    records: np.ndarray, count: int, time_s: Floats, samples: Floats, condition: Codes, start: int,
    earliest_s: float, latest_s: float,
) -> int:  # fmt: skip
    """Append from `start` on, up to and including the first frame outside the two times."""
    limit = min(len(time_s) - start, len(records) - count)
    for offset in range(limit):
        record, source = records[count + offset], start + offset
        record.time_s = time_s[source]
        for imu in range(len(record.condition)):
            record.condition[imu] = condition[source, imu]
            for axis in range(6):
                record.samples[imu, axis] = samples[source, imu, axis]
        if not earliest_s < record.time_s < latest_s:
            return offset + 1
        earliest_s = record.time_s
    return limit


def create_frame_records(model: KinematicModel, frames: CheckedFrames) -> np.ndarray:
    records = np.zeros(len(frames.time_s), create_frame_dtype(model))
    records["time_s"], records["samples"] = frames.time_s, frames.samples
    records["condition"] = frames.condition
    return records


class FrameHistory:
    """`frames[:count]` are in order of time. Appending stops at each tick of the supervisor."""

    def __init__(self, model: KinematicModel) -> None:
        self.frames = np.zeros(_CAPACITY, create_frame_dtype(model))
        self.count = 0
        self.now_s = -np.inf
        self.is_tick_due = False
        self.has_time_jumped_back = False
        self._time_s = self.frames["time_s"]
        self._next_tick_s = -np.inf

    def append_frames(self, frames: CheckedFrames, start: int) -> int:
        """Append from `start` on, until the frames end or a tick is due. Returns their number."""
        count = _copy_frames(
            self.frames, self.count, frames.time_s, frames.samples, frames.condition, start,
            self.now_s, self._next_tick_s,
        )  # fmt: skip
        self.count += count
        previous_s = self._time_s.item(self.count - 2) if count > 1 else self.now_s
        self.now_s = self._time_s.item(self.count - 1)
        self.has_time_jumped_back = self.now_s <= previous_s
        self.is_tick_due = (
            self.has_time_jumped_back or self.now_s >= self._next_tick_s or self.count == _CAPACITY
        )
        return count

    def begin_tick(self) -> None:
        """Call once the appended frames are filtered and read. This may change their indices."""
        # Slightly early, so that rounding cannot move a tick from one frame to the next.
        self._next_tick_s = self.now_s + TICK_PERIOD_S - 1e-4
        if self.has_time_jumped_back:
            self._discard_before(self.count - 1)
        elif self.count == _CAPACITY or self.now_s - self._time_s[0] > 3 * _RETAINED_S:
            start = self.find_index_after(self.now_s - _RETAINED_S)
            self._discard_before(max(start, self.count - _CAPACITY // 2))

    def find_index_after(self, time_s: float) -> int:
        return bisect.bisect_right(self._time_s, time_s, 0, self.count)

    def _discard_before(self, start: int) -> None:
        raw = self.frames.view(np.uint8).reshape(_CAPACITY, -1)  # fields would copy one by one
        raw[: self.count - start] = raw[start : self.count]
        self.count -= start
