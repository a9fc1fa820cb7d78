"""One sensor's jitter buffer in the causal synchroniser, and its transport statistics."""

import bisect
import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imu_skeleton_tracking.timing.clock import CLOCK, SensorClock
from imu_skeleton_tracking.timing.frames import StreamFault, create_missing_sample
from imu_skeleton_tracking.timing.publisher_detection import DUPLICATES_PROBLEM, PublisherMonitor
from imu_skeleton_tracking.timing.sampling_statistics import SAMPLING

type Sample = Sequence[float]
type QueueEntry = tuple[float, float, Sample]  # its time, the deadline of its frame, the sample

_MISSING_SAMPLE = create_missing_sample()
_LATE_SAMPLE = create_missing_sample(StreamFault.LATE)
_INTERLEAVED_SAMPLE = create_missing_sample(StreamFault.MULTIPLE_PUBLISHERS)


class SampleQueueOptions(NamedTuple):
    max_length: int = 4000  # 4 s at 1000 Hz
    max_loss: float = 0.1  # a larger fraction of missed frames is reported as packet loss
    max_late_loss: float = 0.2  # or as latency, if the sensor is also late
    min_burst_periods: float = 1.5  # a longer interval between arrivals separates two bursts
    min_burst_fraction: float = 0.5  # of the time in such intervals; packet loss gives less
    max_burst_interval_s: float = 0.1  # a longer one is not waited for


SAMPLE_QUEUE = SampleQueueOptions()


@dataclass(frozen=True)
class StreamTiming:
    """One sensor's transport statistics over about the last second."""

    rate_hz: float = 0.0
    loss: float = 1.0  # the fraction of frames that were released without its sample
    latency_s: float = math.nan  # the minimum, from a sample's time to its arrival
    lag_s: float = 0.0  # its latency minus that of the other sensors
    clock: str = "none"  # shared, own, or arrival if the timestamps are unusable
    problem: str = "no samples. Is the driver running, and on this topic?"  # or empty


class SampleQueue:
    def __init__(self, sensor: int) -> None:
        self.mask = 1 << sensor
        self.publishers = PublisherMonitor()
        self.clock: SensorClock | None = None
        self.entries: deque[QueueEntry] = deque(maxlen=SAMPLE_QUEUE.max_length)
        self.previous_entry: QueueEntry = (-math.inf, math.inf, _MISSING_SAMPLE)
        self.newest_time_s = -math.inf
        self.last_arrival_s = -math.inf
        self.first_unstamped_arrival_s = math.inf
        self.timeout_s = 0.0  # how long its sample waits for those of the other sensors
        self.timing = StreamTiming()
        self.arrival_gaps_s: list[float] = []  # the long intervals since `pop_burst_interval_s`
        self._missed_frame_count = 0
        self._is_late = False

    def insert_entry(self, time_s: float, deadline_s: float, sample: Sample) -> None:
        """Insert a sample that arrived out of order."""
        times_s = [entry[0] for entry in self.entries]
        if time_s not in times_s and len(times_s) < SAMPLE_QUEUE.max_length:
            self.entries.insert(bisect.bisect(times_s, time_s), (time_s, deadline_s, sample))

    def find_entry(self, time_s: float) -> QueueEntry:
        """Return the first entry at or after `time_s`, with infinite times if there is none."""
        for entry in self.entries:
            if entry[0] >= time_s:
                return entry
        return math.inf, math.inf, _MISSING_SAMPLE

    def pop_sample(self, time_s: float, tolerance_s: float) -> Sample:
        """Remove the entries up to `time_s`, and interpolate there unless a sample was lost."""
        entries = self.entries
        while entries and entries[0][0] <= time_s + tolerance_s:
            self.previous_entry = entries.popleft()
        if self.publishers.is_interleaved:
            return _INTERLEAVED_SAMPLE
        before_s, _, before = self.previous_entry
        if time_s - before_s <= tolerance_s:
            return before
        if entries and self.clock:
            after_s, _, after = entries[0]
            if after_s - before_s < SAMPLING.min_loss_periods * self.clock.sampling.period_s:
                weight = (time_s - before_s) / (after_s - before_s)
                return [a + weight * (b - a) for a, b in zip(before, after, strict=True)]
        self._missed_frame_count += 1
        is_late = self._is_late and time_s - self.newest_time_s < CLOCK.max_lag_s
        return _LATE_SAMPLE if is_late else _MISSING_SAMPLE

    def pop_burst_interval_s(self, elapsed_s: float) -> float:
        """Return the interval between arrivals if they were in bursts for `elapsed_s`, or 0."""
        gaps_s, self.arrival_gaps_s = sorted(self.arrival_gaps_s), []
        if len(gaps_s) < 2 or sum(gaps_s[:-1]) < SAMPLE_QUEUE.min_burst_fraction * (
            elapsed_s - gaps_s[-1]  # the longest gap may be a dropout or a stall
        ):
            return 0.0
        return gaps_s[3 * (len(gaps_s) - 1) // 4]

    def update_timing(
        self,
        frame_count: int,
        lag_s: float,
        burst_s: float,
        output_offset_s: float,
        timeout_s: float,
    ) -> None:
        """Set `timing` from the `frame_count` frames since the last call.

        `output_offset_s` is what the synchroniser adds to the common clock.
        """
        assert self.clock is not None
        clock, options = self.clock, SAMPLE_QUEUE
        loss, self._missed_frame_count = self._missed_frame_count / max(frame_count, 1), 0
        max_lag_s = lag_s + max(clock.sampling.jitter_s, burst_s)
        self._is_late = loss > options.max_late_loss and max_lag_s > timeout_s / 2
        if self._is_late:
            problem = (
                f"arrives up to {1000 * max_lag_s:.0f} ms after the other sensors, too late for "
                f"{loss:.0%} of frames. Fix the link, or raise max_latency_s"
            )
        elif self.publishers.is_interleaved:
            problem = ""  # the validator names it
        elif loss > options.max_loss:
            problem = f"{loss:.0%} of samples are lost. Check the link and the QoS depth"
        elif clock.uses_arrival_time:
            problem = (
                "timestamps are zero, stuck or erratic, so arrival times are used. Set them in the "
                "driver"
            )
        else:
            problem = DUPLICATES_PROBLEM if self.publishers.has_duplicates else ""
        has_offset = clock.offset_s or output_offset_s
        kind = "arrival" if clock.uses_arrival_time else "own" if has_offset else "shared"
        latency_s = clock.delay_s - clock.offset_s - output_offset_s
        rate_hz = 1 / clock.sampling.period_s
        self.timing = StreamTiming(rate_hz, loss, latency_s, lag_s, kind, problem)
