"""Causal synchronisation: samples that arrive one by one, on any clocks, become frames."""

import math
from statistics import median_low
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.timing.clock import CLOCK, SensorClock, find_majority_delay, limit_slew_s
from imu_skeleton_tracking.timing.frames import BREAK_S, LOST_AFTER_S, Frames
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.sample_queue import (
    SAMPLE_QUEUE,
    Sample,
    SampleQueue,
    StreamTiming,
)
from imu_skeleton_tracking.timing.sampling_statistics import SAMPLING
from imu_skeleton_tracking.timing.stamp_decoding import StampDecoder

type SampleMessage = tuple[int, float, float, Sample]  # the arguments of `Synchroniser.add`


class SynchronizerOptions(NamedTuple):
    min_timeout_s: float = 0.002  # the samples of one frame never arrive at once
    min_update_interval_s: float = 0.12  # of the clock estimates; it doubles up to the maximum
    max_update_interval_s: float = 1.0
    inactivity_timeout_s: float = 0.5  # after it, a sensor has no part in the common clock
    max_backlog_s: float = 2.0  # older frames are skipped
    time_tolerance_s: float = 0.0002  # a sample this close to a frame is not interpolated
    max_reference_loss: float = 0.5


SYNCHRONIZER = SynchronizerOptions()


class Synchroniser:
    """Releases a frame when it is complete, or `max_latency_s` after its first sample arrived.

    If samples arrive in bursts, as over Bluetooth, the timeout is longer by one burst interval.
    Frame times are the timestamps of the *reference stream*, which has the median rate, and equal
    timestamps pass unchanged. Time strictly increases within a run. A new run starts when most
    sensors' clocks step together, or the arrival clock steps back, as when a bag loops or seeks.
    """

    def __init__(self, parameters: SensorParameters) -> None:
        self.earliest_stamp_s = -math.inf  # earlier timestamps are boot-relative, and are mapped
        self.skipped_frames = 0  # the number dropped to catch up
        self._sensor_count = parameters.model.segment_count
        self._sensors: list[int] = np.flatnonzero(parameters.is_configured).tolist()
        self._timeout_s = max(parameters.max_latency_s, SYNCHRONIZER.min_timeout_s)
        self._decoders = {sensor: StampDecoder() for sensor in self._sensors}  # they outlive a run
        self._now_s = self._last_output_s = -math.inf
        self._start_run()

    def _start_run(self) -> None:
        self._queue_by_sensor = {sensor: SampleQueue(sensor) for sensor in self._sensors}
        self._queues = list(self._queue_by_sensor.values())
        self._reference_stream = self._queues[0]
        self._period_s = SAMPLING.default_period_s
        # The first samples are buffered until the majority clock is known.
        self._startup_buffer: list[SampleMessage] | None = []
        self._output_offset_s = 0.0  # from the common clock to the output's
        self._released_time_s = self._next_time_s = -math.inf
        self._pending_mask = sum(queue.mask for queue in self._queues)  # what the next frame lacks
        self._deadline_s = self._next_update_s = math.inf
        self._last_update_s = self._now_s
        self._update_interval_s = SYNCHRONIZER.min_update_interval_s
        self._frame_count = 0  # since the last update

    @property
    def deadline_s(self) -> float | None:
        """When `take` must be called next if no sample arrives."""
        return self._deadline_s if self._deadline_s < math.inf else None

    def timing(self) -> tuple[StreamTiming, ...]:
        """Return transport statistics per segment of the model."""
        timings, active = [StreamTiming(problem="")] * self._sensor_count, self._get_active_queues()
        for sensor, queue in self._queue_by_sensor.items():
            timings[sensor] = queue.timing if queue in active else StreamTiming()
        return tuple(timings)

    def add(self, sensor: int, stamp_s: float, arrival_s: float, sample: Sample) -> None:
        """Queue six values. `arrival_s` is on the clock of `take`; `stamp_s` is NaN if unset.

        `sensor` indexes the model's segments. The sample is ignored if that one is not configured.
        """
        if (queue := self._queue_by_sensor.get(sensor)) is None:
            return
        if arrival_s < self._now_s - SYNCHRONIZER.inactivity_timeout_s:
            self._now_s = arrival_s
            self._start_run()
            queue = self._queue_by_sensor[sensor]
        if not queue.publishers.add_message(stamp_s, sample, self._period_s):
            return
        gap_s = arrival_s - queue.last_arrival_s
        if SAMPLE_QUEUE.min_burst_periods * self._period_s < gap_s < math.inf:
            queue.arrival_gaps_s.append(gap_s)
        stamp_s = self._decoders[sensor].decode_stamp(stamp_s, arrival_s)
        self._queue_sample(sensor, stamp_s, arrival_s, sample)

    def _queue_sample(self, sensor: int, stamp_s: float, arrival_s: float, sample: Sample) -> None:
        queue = self._queue_by_sensor[sensor]
        self._now_s = queue.last_arrival_s = arrival_s
        clock = queue.clock
        if clock is None:
            return self._add_first_sample(sensor, stamp_s, arrival_s, sample)
        time_s = clock.convert_stamp(stamp_s, arrival_s)
        if time_s > queue.newest_time_s:
            queue.newest_time_s = time_s
            deadline_s = arrival_s + queue.timeout_s
            queue.entries.append((time_s, deadline_s, sample))
            if time_s >= self._next_time_s:
                self._pending_mask &= ~queue.mask
                if deadline_s < self._deadline_s:
                    self._deadline_s = deadline_s
        elif clock.outlier_count:
            self._add_outlier(sensor, clock, stamp_s, sample)

    def take(self, now_s: float) -> Frames | None:
        """Return the frames that are complete or past their deadline."""
        if self._pending_mask and now_s < self._deadline_s:
            return None
        if self._startup_buffer is not None:
            self._initialize_clocks(self._startup_buffer)
        times_s: list[float] = []
        values: list[float] = []
        tolerance_s = SYNCHRONIZER.time_tolerance_s
        while (time_s := self._poll_next_frame(now_s)) is not None:
            for queue in self._queues:
                values.extend(queue.pop_sample(time_s, tolerance_s))
            self._released_time_s = time_s
            times_s.append(time_s + self._output_offset_s)
        self._frame_count += len(times_s)
        if now_s >= self._next_update_s:
            self._update_clocks(now_s)
        if not times_s:
            return None
        frames = Frames(np.array(times_s), self._create_samples(values))
        previous_s, self._last_output_s = self._last_output_s, times_s[-1]
        if times_s[-1] - times_s[0] > SYNCHRONIZER.max_backlog_s + self._timeout_s:
            return self._skip_backlog(frames, previous_s)
        return frames

    def _create_samples(self, values: list[float]) -> Floats:
        """Return (T, S, 6) in the model's layout, from the values of the configured sensors."""
        configured = np.array(values, float).reshape(-1, len(self._sensors), 6)
        if len(self._sensors) == self._sensor_count:
            return configured
        samples = np.full((len(configured), self._sensor_count, 6), np.nan)
        samples[:, self._sensors] = configured
        return samples

    def _skip_backlog(self, frames: Frames, previous_s: float) -> Frames:
        time_s = frames.time_s
        first = int(np.searchsorted(time_s, time_s[-1] - SYNCHRONIZER.max_backlog_s))
        self.skipped_frames += first
        if len(time_s) >= SAMPLE_QUEUE.max_length and previous_s > -math.inf:  # queues overflowed
            self.skipped_frames += max(round((time_s[0] - previous_s) / self._period_s) - 1, 0)
        return frames[first:]

    def _poll_next_frame(self, now_s: float) -> float | None:
        """Return the next frame's time if it is due. Update the pending mask and the deadline."""
        released_s, entries = self._released_time_s, self._reference_stream.entries
        while entries and entries[0][0] <= released_s:
            self._reference_stream.previous_entry = entries.popleft()
        time_s = entries[0][0] if entries else math.inf
        # Where the reference stream has a gap, another sensor's timestamp is used.
        if time_s > released_s + 1.5 * self._period_s > -math.inf or not entries:
            earliest_s = released_s + 0.75 * self._period_s
            for queue in self._queues:
                if queue.newest_time_s >= earliest_s:
                    time_s = min(time_s, queue.find_entry(earliest_s)[0])
        tolerance_s = SYNCHRONIZER.time_tolerance_s
        next_s = time_s - tolerance_s if time_s < math.inf else released_s + tolerance_s
        self._next_time_s, self._pending_mask, self._deadline_s = next_s, 0, math.inf
        for queue in self._queues:
            if released_s - LOST_AFTER_S <= queue.newest_time_s < next_s:
                self._pending_mask |= queue.mask
        if time_s == math.inf:
            return None
        if self._pending_mask:
            self._deadline_s = min(queue.find_entry(next_s)[1] for queue in self._queues)
        return None if self._pending_mask and now_s < self._deadline_s else time_s

    def _get_active_queues(self) -> list[SampleQueue]:
        timeout_s = SYNCHRONIZER.inactivity_timeout_s
        return [queue for queue in self._queues if self._now_s - queue.last_arrival_s < timeout_s]

    def _get_active_clocks(self) -> list[SensorClock]:
        return [queue.clock for queue in self._get_active_queues() if queue.clock]

    def _compute_common_delay_s(self) -> float:
        clocks = self._get_active_clocks() or [queue.clock for queue in self._queues if queue.clock]
        shared_clocks = [clock for clock in clocks if not clock.offset_s] or clocks
        return median_low(clock.delay_s - clock.offset_s for clock in shared_clocks)

    def _is_output_clock(self, delay_s: float, sensor_count: int) -> bool:
        """Test whether the output keeps the timestamps of a clock of `sensor_count` sensors."""
        is_boot_relative = self._now_s - delay_s < self.earliest_stamp_s
        return not is_boot_relative and (sensor_count > 1 or abs(delay_s) <= CLOCK.max_lag_s)

    def _add_first_sample(
        self, sensor: int, stamp_s: float, arrival_s: float, sample: Sample
    ) -> None:
        """Handle a sample of a sensor that has no clock in this run yet."""
        queue = self._queue_by_sensor[sensor]
        if math.isnan(stamp_s):  # a single zero timestamp may be an outlier, or a recording's first
            queue.first_unstamped_arrival_s = min(queue.first_unstamped_arrival_s, arrival_s)
            if arrival_s - queue.first_unstamped_arrival_s < CLOCK.min_step_s:
                return
        if self._startup_buffer is not None:
            if len(self._startup_buffer) < self._sensor_count * SAMPLE_QUEUE.max_length:
                self._startup_buffer.append((sensor, stamp_s, arrival_s, sample))
            self._pending_mask &= ~queue.mask
            self._deadline_s = min(self._deadline_s, arrival_s + self._timeout_s)
            return
        clock = SensorClock(stamp_s, arrival_s)
        clock.initialize_offset(self._compute_common_delay_s())
        clocks = [*self._get_active_clocks(), clock]
        delay_s, count = find_majority_delay([other.delay_s for other in clocks])
        is_new_majority = clock.offset_s and count > sum(not other.offset_s for other in clocks)
        can_switch = count > 1 and self._is_output_clock(delay_s, count)
        if can_switch and (is_new_majority or self._output_offset_s):
            self._start_run()
        else:
            self._set_clock(queue, clock)
        self._queue_sample(sensor, stamp_s, arrival_s, sample)

    def _initialize_clocks(self, messages: list[SampleMessage]) -> None:
        self._startup_buffer = None
        clocks = {
            sensor: SensorClock(stamp_s, arrival_s)
            for sensor, stamp_s, arrival_s, _ in reversed(messages)
        }
        delay_s, count = find_majority_delay([clock.delay_s for clock in clocks.values()])
        self._output_offset_s = 0.0 if self._is_output_clock(delay_s, count) else delay_s
        for sensor, clock in clocks.items():
            clock.initialize_offset(delay_s)
            self._set_clock(self._queue_by_sensor[sensor], clock)
        reference = min(clocks, key=lambda sensor: abs(clocks[sensor].delay_s - delay_s))
        self._reference_stream = self._queue_by_sensor[reference]
        # After a small backward step, output resumes BREAK_S after the last released frame.
        resume_s = self._last_output_s + BREAK_S - self._output_offset_s
        if 0.0 < resume_s - (self._now_s - delay_s) < CLOCK.max_lag_s:
            self._released_time_s = resume_s
        for message in messages:
            self._queue_sample(*message)

    def _set_clock(self, queue: SampleQueue, clock: SensorClock) -> None:
        queue.clock, queue.timeout_s = clock, self._timeout_s
        self._update_interval_s = SYNCHRONIZER.min_update_interval_s
        self._next_update_s = min(self._next_update_s, self._now_s + self._update_interval_s)

    def _add_outlier(self, sensor: int, clock: SensorClock, stamp_s: float, sample: Sample) -> None:
        """Handle a sample that is out of order, or that follows a clock step."""
        queue, arrival_s = self._queue_by_sensor[sensor], self._now_s
        new_clock = clock.detect_step(stamp_s, arrival_s)
        if new_clock is None:
            if self._released_time_s < (time_s := stamp_s + clock.offset_s) < queue.newest_time_s:
                queue.insert_entry(time_s, arrival_s + queue.timeout_s, sample)
            return
        clocks = self._get_active_clocks()
        if 2 * sum(other.outlier_count > 0 for other in clocks) > len(clocks):
            self._start_run()
            stamp_s = math.nan if new_clock.uses_arrival_time else stamp_s
        else:
            new_clock.initialize_offset(self._compute_common_delay_s())
            self._set_clock(queue, new_clock)
        self._queue_sample(sensor, stamp_s, arrival_s, sample)

    def _update_clocks(self, now_s: float) -> None:
        """Update each clock's estimate and statistics, and select the reference stream."""
        elapsed_s, self._last_update_s = now_s - self._last_update_s, now_s
        self._update_interval_s = min(
            2 * self._update_interval_s, SYNCHRONIZER.max_update_interval_s
        )
        self._next_update_s = now_s + self._update_interval_s
        clocks = {queue: queue.clock for queue in self._get_active_queues() if queue.clock}
        if not clocks:
            return
        for clock in clocks.values():
            clock.update_statistics()
        delay_s = self._compute_common_delay_s()
        elapsed_s = min(elapsed_s, now_s - min(clock.first_arrival_s for clock in clocks.values()))
        bursts_s = {queue: queue.pop_burst_interval_s(elapsed_s) for queue in clocks}
        max_burst_s = SAMPLE_QUEUE.max_burst_interval_s
        timeout_s = self._timeout_s + max(s * (s <= max_burst_s) for s in bursts_s.values())
        for queue, clock in clocks.items():
            others = (other for other in clocks.values() if other is not clock)
            shares_stamps = any(map(clock.shares_stamps_with, others))
            clock.update_offset(delay_s, shares_stamps, self._timeout_s, elapsed_s)
            lag_s = clock.delay_s - clock.offset_s - delay_s
            # An early sensor must not shorten the other sensors' timeout.
            queue.timeout_s = timeout_s + min(max(-lag_s, 0.0), CLOCK.max_lag_s)
            queue.update_timing(
                self._frame_count, lag_s, bursts_s[queue], self._output_offset_s, timeout_s
            )
        self._frame_count = 0
        if self._output_offset_s:
            error_s = delay_s - self._output_offset_s
            # The lower limit keeps the output time increasing.
            slew_s = max(limit_slew_s(error_s, elapsed_s), -self._period_s / 4)
            self._output_offset_s += error_s if error_s > CLOCK.max_lag_s else slew_s
        self._period_s = median_low(clock.sampling.period_s for clock in clocks.values())
        self._reference_stream = min(clocks, key=lambda q: self._rank_reference(q, clocks[q]))

    def _rank_reference(self, queue: SampleQueue, clock: SensorClock) -> tuple[bool, ...]:
        """Return a sort key that is smallest for the best reference stream."""
        return (
            queue.publishers.is_interleaved,
            not clock.sampling.has_period(self._period_s),
            queue.timing.loss > SYNCHRONIZER.max_reference_loss,
            clock.sampling.jitter_s > 0,
            clock.offset_s != 0,
            queue is not self._reference_stream,
        )
