"""Detection of two publishers on one input: duplicate messages, or two interleaved devices."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.mapped_array import iterate_chunks


class PublisherDetectionOptions(NamedTuple):
    # One device's timestamps are this regular, relative to the period. Such a stream is not
    # tested: that saves CPU, and vibration near the Nyquist frequency also alternates.
    period_tolerance: float = 0.05
    window_length: int = 32  # samples
    max_run_length: int = 11  # consecutive samples of one device, as in a Bluetooth burst
    rate_weight_m_s: float = 3.0  # converts angular velocity for the distance between samples
    min_distance_m_s2: float = 2.5  # between two devices' samples; above the noise
    max_distance_ratio: float = 0.2  # to the same device's last sample, over that to the other's
    min_switch_count: int = 3  # per window
    min_window_count: int = 2  # consecutive ones; the ringing after an impact fills one
    decisive_switch_count: int = 10  # live, one such window suffices
    min_duplicate_fraction: float = 0.25
    hold_length: int = 400  # samples after the last detection


PUBLISHER_DETECTION = PublisherDetectionOptions()
DUPLICATES_PROBLEM = (
    "every sample arrives twice, and one copy is dropped. Are two publishers on this topic?"
)


def detect_switches(samples: Floats) -> Flags:
    """Flag the samples (N, 6) that are much nearer to an earlier sample than to their predecessor.

    The first `max_run_length + 1` samples have no result.
    """
    options = PUBLISHER_DETECTION
    max_lag = options.max_run_length + 1
    points = samples * np.repeat([1.0, options.rate_weight_m_s], 3)
    earlier = np.arange(max_lag, len(points)) - np.arange(1, max_lag + 1)[:, None]
    with np.errstate(invalid="ignore", over="ignore"):
        differences = points[earlier] - points[max_lag:]
        squares = np.einsum("lni,lni->ln", differences, differences)
    is_return = squares[1:].min(axis=0) < options.max_distance_ratio**2 * squares[0]
    return np.asarray(is_return & (squares[0] > options.min_distance_m_s2**2))


def find_interleaved_rows(stamps_s: Floats, samples: Floats, period_s: float) -> slice | None:
    """Return the rows, in arrival order, from the first detection of two devices to the last."""
    rows = np.flatnonzero(~find_duplicate_rows(stamps_s, samples))
    options, detections = PUBLISHER_DETECTION, list[int]()
    length, max_lag = options.window_length, options.max_run_length + 1
    is_irregular = ~(
        np.abs(np.diff(stamps_s[rows]) - period_s) <= options.period_tolerance * period_s
    )
    for chunk in iterate_chunks(len(is_irregular)):
        if is_irregular[chunk].sum() < options.min_switch_count:
            continue
        is_switch = detect_switches(samples[rows[chunk]])
        counts = is_switch[: len(is_switch) // length * length].reshape(-1, length).sum(axis=1)
        if len(counts) >= options.min_window_count:
            box = np.ones(options.min_window_count)
            run_lengths = np.convolve(counts >= options.min_switch_count, box, "valid")
            starts = chunk.start + max_lag + length * np.flatnonzero(run_lengths == len(box))
            detections += rows[starts].tolist()
    if not detections:
        return None
    margin = options.hold_length
    return slice(max(detections[0] - margin, 0), min(detections[-1] + margin, len(stamps_s)))


def find_duplicate_rows(stamps_s: Floats, samples: Floats) -> Flags:
    """Flag each second copy of a timestamp and its sample, if such copies are frequent."""
    is_duplicate = np.zeros(len(stamps_s), bool)
    min_count = PUBLISHER_DETECTION.min_duplicate_fraction * len(stamps_s)
    if (np.diff(stamps_s) <= 0).sum() >= min_count:  # a looping bag steps back only once a loop
        order = np.argsort(stamps_s, kind="stable")
        for chunk in iterate_chunks(len(order) - 1):
            first, second = order[:-1][chunk], order[1:][chunk]
            is_same_sample = (samples[first] == samples[second]).all(axis=1)
            is_duplicate[second] = is_same_sample & (stamps_s[first] == stamps_s[second])
    return is_duplicate if is_duplicate.sum() >= min_count else np.zeros_like(is_duplicate)


class PublisherMonitor:
    """The causal form of both tests, for one input."""

    def __init__(self) -> None:
        options = PUBLISHER_DETECTION
        length = options.window_length + options.max_run_length + 1
        self.has_duplicates = self.is_interleaved = False
        self._messages: deque[tuple[float, Sequence[float]]] = deque(maxlen=length)
        self._stamp_s = self._max_stamp_s = -math.inf
        self._remaining_count = length  # until the next test
        self._irregular_count = self._duplicate_count = 0  # since the last test
        self._window_count = self._hold_count = 0

    def add_message(self, stamp_s: float, sample: Sequence[float], period_s: float) -> bool:
        """Return False for a duplicate. `period_s` is the sample period of most inputs."""
        if stamp_s > self._max_stamp_s:
            self._max_stamp_s = stamp_s
        elif any(s == stamp_s and not math.dist(sample, other) for s, other in self._messages):
            self._duplicate_count += 1
            return False
        tolerance_s = PUBLISHER_DETECTION.period_tolerance * period_s
        self._irregular_count += not abs(stamp_s - self._stamp_s - period_s) <= tolerance_s
        self._stamp_s = stamp_s
        self._messages.append((stamp_s, sample))
        self._remaining_count -= 1
        if not self._remaining_count:
            self._test_window()
        return True

    def _test_window(self) -> None:
        options, switch_count = PUBLISHER_DETECTION, 0
        if self._irregular_count >= options.min_switch_count:
            samples = np.array([sample for _, sample in self._messages], float)
            switch_count = int(detect_switches(samples).sum())
        self._window_count = (self._window_count + 1) * (switch_count >= options.min_switch_count)
        is_detected = self._window_count >= options.min_window_count
        is_detected |= switch_count >= options.decisive_switch_count
        self._hold_count -= options.window_length
        if is_detected:
            self._hold_count = options.hold_length
        self.is_interleaved = self._hold_count > 0
        message_count = options.window_length + self._duplicate_count
        self.has_duplicates = self._duplicate_count > options.min_duplicate_fraction * message_count
        self._remaining_count = options.window_length
        self._irregular_count = self._duplicate_count = 0
        self._max_stamp_s = max(stamp_s for stamp_s, _ in self._messages)
