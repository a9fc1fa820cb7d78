"""The timing of real drivers, through both nodes at their default parameters."""

import dataclasses
import struct

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from ros_harness import TIMEOUT_S

from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.ros.player import Player
from imu_skeleton_tracking.simulation import simulate
from imu_skeleton_tracking.timing.recording import Recording, Stream

BURST_INTERVAL_S = 0.045
MAX_ERROR_DEG = 8.0


@dataclasses.dataclass
class TruncatingPublisher:
    """Writes the epoch nanoseconds, truncated to 32 bits, into `nanosec`, as the BNO08x's does."""

    publisher: object

    def publish(self, data):
        seconds, nanoseconds = struct.unpack_from("<iI", data, 4)
        truncated = struct.pack("<I", (seconds * 10**9 + nanoseconds) % 2**32)
        self.publisher.publish(data[:8] + truncated + data[12:])

    def get_subscription_count(self):
        return self.publisher.get_subscription_count()


def test_truncated_nanoseconds_are_tracked_on_the_true_time(harness):
    harness.start_live()
    player = harness.player = Player(harness.node, SEGMENTS, harness.spin_once)
    player.publishers = {name: TruncatingPublisher(p) for name, p in player.publishers.items()}
    harness.start_playback(simulate(TIMEOUT_S, seed=3))
    harness.wait_until(harness.is_calibrated)
    assert harness.measure_flexion_error_deg(450) < MAX_ERROR_DEG  # over one overflow


def test_bursts_that_are_stamped_on_arrival_are_tracked(harness):
    walk, streams = simulate(TIMEOUT_S, seed=3), {}
    phases_s = np.random.default_rng(0).uniform(0, BURST_INTERVAL_S, len(SEGMENTS))
    for (name, stream), phase_s in zip(walk.recording.streams.items(), phases_s, strict=True):
        burst_index = np.ceil((stream.time_s - phase_s) / BURST_INTERVAL_S)
        delay_s = 1e-4 * (np.arange(len(burst_index)) - np.searchsorted(burst_index, burst_index))
        streams[name] = Stream(burst_index * BURST_INTERVAL_S + phase_s + delay_s, stream.samples)
    harness.start_live()
    harness.start_playback(walk, Recording(streams))
    harness.wait_until(harness.is_calibrated)
    assert harness.measure_flexion_error_deg(200) < MAX_ERROR_DEG
