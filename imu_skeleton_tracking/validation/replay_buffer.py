"""The latest frames of sensors that are not yet assigned to segments."""

from collections import deque
from dataclasses import replace

from imu_skeleton_tracking.timing.frames import CheckedFrames


class ReplayBuffer:
    def __init__(self, duration_s: float) -> None:
        self._duration_s = duration_s
        self._chunks: deque[CheckedFrames] = deque()

    def append_frames(self, frames: CheckedFrames) -> None:
        if not len(frames.time_s):
            return
        chunks, now_s = self._chunks, frames.time_s[-1]
        chunks.append(replace(frames, time_s=frames.time_s.copy()))  # the caller owns the times
        while not now_s - self._duration_s < chunks[0].time_s[-1] <= now_s:
            chunks.popleft()

    def pop_frames(self) -> CheckedFrames | None:
        """Empty the buffer, and return its last `duration_s`, or None if it was empty."""
        if not self._chunks:
            return None
        frames = CheckedFrames.join(list(self._chunks))
        self._chunks.clear()
        return frames[int((frames.time_s > frames.time_s[-1] - self._duration_s).argmax()) :]
