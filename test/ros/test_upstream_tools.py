"""With `ros2 launch` and `tf2_ros`, which a ROS installation has and the wheels lack."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from ros_harness import ROOT, RosHarness, find_child_pid, write_imu_bag

from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.simulation import simulate

needs_launch = pytest.mark.skipif(
    not (shutil.which("ros2") and importlib.util.find_spec("ros2launch")),
    reason="needs `ros2 launch`: source a ROS installation",
)


def start_launch(harness, name, stdout=None, **arguments):
    arguments = {"namespace": harness.namespace, "frame_prefix": harness.frame_prefix, **arguments}
    assignments = [f"{key}:={value}" for key, value in arguments.items() if value]
    command = ["ros2", "launch", "imu_skeleton_tracking", f"{name}.launch.py", *assignments]
    return harness.start_process(command, stdout=stdout, text=True)


def get_published_segments(harness):
    return {
        item.child_frame_id.removeprefix(harness.frame_prefix)
        for item in harness.get_transforms(-20)
    }


@needs_launch
def test_tf2_example_reads_knee_from_live_launch(ros_context, tmp_path):
    pytest.importorskip("tf2_ros", reason="needs tf2_ros: source a ROS installation")
    log = tmp_path / "knee.txt"
    with RosHarness("human_") as harness, log.open("w") as output:
        start_launch(harness, "live")
        harness.start_process([sys.executable, ROOT / "examples/read_knee.py"], stdout=output)
        harness.wait_until(harness.client.are_nodes_running)
        harness.start_playback(simulate(120.0, seed=6))

        def read_angles_deg():
            return [
                float(line.split()[2]) for line in log.read_text().splitlines() if "deg" in line
            ]

        harness.wait_until(lambda: len(read_angles_deg()) > 20)
        assert -15 < min(read_angles_deg()) < 20 and 40 < max(read_angles_deg()) < 85
        harness.stop_playback()
        harness.wait_until(lambda: log.read_text().endswith("right knee: not known\n" * 3))


@needs_launch
def test_replay_launch_tracks_bag(harness, tmp_path):
    write_imu_bag(tmp_path / "walk", simulate(15.0, seed=6).frames, 1_500_000_000 * 10**9)
    process = start_launch(harness, "replay", bag=tmp_path / "walk")
    harness.wait_until(lambda: process.poll() is not None)
    assert process.returncode == 0
    assert get_published_segments(harness) == set(SEGMENTS)
    assert harness.get_transforms(-1)[0].header.stamp.sec in (1_500_000_014, 1_500_000_015)


@needs_launch
def test_replay_launch_fails_on_refused_file(harness):
    process = start_launch(harness, "replay", stdout=subprocess.PIPE, bag=ROOT / "LICENSE")
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 1 and "the player exited with status 2" in output


@needs_launch
def test_demo_launch_writes_report(harness, tmp_path):
    process = start_launch(harness, "demo", output=tmp_path)
    harness.wait_until(lambda: process.poll() is not None)
    assert process.returncode == 0
    assert get_published_segments(harness) == set(SEGMENTS)
    assert {path.suffix for path in tmp_path.iterdir()} >= {".html", ".png"}


@needs_launch
def test_invalid_configuration_terminates_launch(harness):
    process = start_launch(harness, "live", stdout=subprocess.PIPE, frame_prefix="/absolute_")
    output, _ = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "tf2 allows no leading /" in output and "refused its configuration" in output
    assert output.count("process started") == 2


@needs_launch
@pytest.mark.parametrize("node_name", ["tracker_node", "calibration_node"])
def test_crashed_node_is_respawned(harness, node_name):
    process = start_launch(harness, "live")
    harness.wait_until(harness.client.are_nodes_running)
    crashed_pid = find_child_pid(process, node_name)
    os.kill(crashed_pid, signal.SIGKILL)
    harness.wait_until(lambda: find_child_pid(process, node_name) not in (None, crashed_pid))
    assert process.poll() is None


@pytest.fixture
def rviz_config_path(tmp_path, monkeypatch):
    """Installs an rviz2 package whose executable only copies its `-d` file to this path."""
    prefix, config_path = tmp_path / "prefix", tmp_path / "received.rviz"
    executable = prefix / "lib/rviz2/rviz2"
    for path in (executable, prefix / "share/ament_index/resource_index/packages/rviz2"):
        path.parent.mkdir(parents=True)
        path.touch(0o755)
    executable.write_text(f'#!/bin/sh\ncp "$2" {tmp_path}/copy; mv {tmp_path}/copy {config_path}')
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(prefix), prepend=os.pathsep)
    return config_path


@needs_launch
@pytest.mark.parametrize(
    ("argument", "node_pattern", "expected_prefix"),
    [
        ("argument_", "/**", "argument_"),
        ("", "/**", "file_"),
        ("", "/*/tracker_node", "file_"),
        ("", "/other_wearer/tracker_node", "human_"),
    ],
)
def test_rviz_uses_tracker_frame_prefix(
    harness, tmp_path, rviz_config_path, argument, node_pattern, expected_prefix
):
    params_file = tmp_path / "parameters.yaml"
    params_file.write_text(f"{node_pattern}:\n  ros__parameters:\n    frame_prefix: file_\n")
    start_launch(harness, "live", rviz="true", frame_prefix=argument, params_file=params_file)
    harness.wait_until(lambda: rviz_config_path.exists() and harness.client.are_nodes_running())
    manager = yaml.safe_load(rviz_config_path.read_bytes())["Visualization Manager"]
    assert harness.client.get_frame_prefix() == expected_prefix
    assert manager["Global Options"]["Fixed Frame"] == f"{expected_prefix}odom"
    assert manager["Views"]["Current"]["Target Frame"] == f"{expected_prefix}pelvis"
