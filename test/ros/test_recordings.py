"""Recordings through `imu-skeleton play` and both nodes."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from ros_harness import TIMEOUT_S, find_child_pid, infer_stamp_offset_ns, write_imu_bag

from imu_skeleton_tracking.io.motion_table import write_motion_table
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.ros.stamps import get_stamp_ns
from imu_skeleton_tracking.simulation import simulate
from imu_skeleton_tracking.timing.frames import Frames


def test_real_recording_is_tracked_in_real_time(harness, shared, tmp_path):
    directory = shared / "recordings/neura"
    streams = read_recording(directory / "imu.csv").streams
    time_s = streams["pelvis"].time_s
    frames = Frames(time_s, np.stack([stream.samples for stream in streams.values()], axis=1))
    first_step_s = time_s[
        np.argmax(np.abs(frames.samples[:, LOWER_BODY.feet, 3:]).max(axis=(1, 2)) > 2)
    ]

    pelvis = harness.record_pelvis_imu()
    live = harness.start_live()
    player = harness.start_cli("play", directory / "imu.csv")
    harness.wait_until(lambda: player.poll() is not None)
    assert player.returncode == 0

    offset_ns = infer_stamp_offset_ns(pelvis[-1], frames)
    write_motion_table(
        harness.recorder.create_motion(time_s, offset_ns, harness.frame_prefix), tmp_path / "tf.csv"
    )
    command = [
        sys.executable,
        shared / "score.py",
        tmp_path / "tf.csv",
        directory / "reference.csv",
    ]
    scores = json.loads(
        subprocess.check_output([*command, "--json", "--start", str(first_step_s + 5)])
    )
    assert scores["coverage"] >= 0.98
    assert scores["waveform"] <= 4.5

    child_pids = [find_child_pid(live, name) for name in ("tracker_node", "calibration_node")]
    live.send_signal(signal.SIGINT)
    assert live.wait(TIMEOUT_S) == 0
    assert not any(Path(f"/proc/{pid}").exists() for pid in child_pids)


def test_looping_bag_is_tracked_in_simulated_time(harness, tmp_path):
    walk, start_ns = simulate(10.0, seed=5), 1_500_000_000_123_456_000
    write_imu_bag(tmp_path / "walk", walk.frames, start_ns)
    harness.start_live("-p", "use_sim_time:=true")
    harness.start_cli("play", tmp_path / "walk", "--clock", "--loop", "--speed", "2")

    def get_latest_time_s():
        return (get_stamp_ns(harness.joint_states[-1].header.stamp) - start_ns) * 1e-9

    harness.wait_until(
        lambda: harness.is_calibrated() and len(harness.joint_states) and get_latest_time_s() > 5
    )
    harness.wait_until(lambda: get_latest_time_s() < 5)
    harness.wait_until(lambda: get_latest_time_s() > 8 and harness.is_calibrated())
    assert harness.measure_flexion_error_deg(50, walk, start_ns) < 8.0
    # Stamps decrease only where the bag loops.
    steps_s = (
        np.diff([get_stamp_ns(state.header.stamp) for state in harness.joint_states[:]]) * 1e-9
    )
    assert ((steps_s > 0) | (steps_s < -5)).all()
