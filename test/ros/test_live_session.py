"""One long simulated walk through `imu-skeleton live`, with faults and service calls."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from diagnostic_msgs.msg import DiagnosticStatus
from imu_skeleton_msgs.msg import (
    FootState,
    GaitState,
    I2SOrientations,
    SegmentStatus,
    SkeletonStatus,
)
from imu_skeleton_msgs.srv import CalibrationFile, Reset
from nav_msgs.msg import Odometry
from ros_harness import ROOT, RosHarness, find_child_pid, infer_stamp_offset_ns
from sensor_msgs.msg import Imu
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from imu_skeleton_tracking.io.config.calibration_file import load_calibration
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, SEGMENTS
from imu_skeleton_tracking.ros.parameters import IMU_TOPICS
from imu_skeleton_tracking.ros.stamps import get_stamp_ns
from imu_skeleton_tracking.ros.topics import LATCHED_QOS, MOUNTINGS_TOPIC
from imu_skeleton_tracking.simulation import Stand, simulate

SEED = 3
ERROR = DiagnosticStatus.ERROR
MAX_ERROR_DEG = 8.0  # these are integration tests: a mismapped topic gives tens of degrees


@pytest.fixture(scope="module")
def session(ros_context):
    walk = simulate(400.0, seed=SEED)
    with RosHarness() as harness:
        harness.supervisor = harness.start_live()
        harness.start_playback(walk)
        yield harness


def request_save(harness, path):
    return harness.client.call_service(CalibrationFile, "skeleton/save_calibration", path=str(path))


def request_load(harness, path):
    return harness.client.call_service(CalibrationFile, "skeleton/load_calibration", path=str(path))


def test_all_topics_publish_valid_data(wearer):
    odom, gait = (
        wearer.record_topic(Odometry, "skeleton/odom"),
        wearer.record_topic(GaitState, "skeleton/gait"),
    )
    markers = wearer.record_topic(MarkerArray, "skeleton/markers")
    mountings = wearer.record_topic(I2SOrientations, MOUNTINGS_TOPIC, LATCHED_QOS)
    wearer.wait_until(lambda: min(len(odom), len(gait)) > 200 and len(markers) and len(mountings))

    assert wearer.measure_flexion_error_deg(100) < MAX_ERROR_DEG
    stamps_ns = np.array([get_stamp_ns(message.header.stamp) for message in odom[:]])
    assert (np.diff(stamps_ns) > 0).all()
    assert not ((stamps_ns - wearer.playback.stamp_offset_ns) % 10_000_000).any(), (
        "stamps were changed"
    )
    assert 0.6 < np.mean([message.twist.twist.linear.x for message in odom[-200:]]) < 2.0
    assert {message.right.contact for message in gait[:]} >= {FootState.STANCE, FootState.SWING}
    wearer.wait_until(lambda: {m.ns for m in markers[-1].markers} >= {"bones", "joints", "sensors"})
    assert [item.epoch for item in mountings[-1].orientations] == wearer.get_epochs().tolist()

    wearer.wait_until(
        lambda: getattr(wearer.get_diagnostic("foot_l"), "message", "") == "calibrated"
    )
    values = {pair.key: pair.value for pair in wearer.get_diagnostic("foot_l").values}
    assert float(values["rate_hz"]) == pytest.approx(100, rel=0.2)
    assert {"lag_s", "loss", "latency_s"} <= set(values)


def test_silent_topic_withholds_only_its_joint_and_recovers(wearer):
    foot_index = SEGMENTS.index("foot_l")
    publishers = wearer.player.publishers
    original_publisher, publishers["foot_l"] = (
        publishers["foot_l"],
        wearer.node.create_publisher(Imu, "unused", 1),
    )
    try:
        wearer.wait_until(
            lambda: (
                wearer.has_state(SegmentStatus.LOST, ["foot_l"])
                and wearer.has_state(SegmentStatus.CALIBRATED, SEGMENTS[:foot_index])
            )
        )
        wearer.wait_for_joint_states(10)
        first_index = len(wearer.tf)
        is_withheld = np.isnan([state.position for state in wearer.wait_for_joint_states(30)])
        child_frames = {item.child_frame_id for item in wearer.get_transforms(first_index)}
        wearer.wait_until(lambda: getattr(wearer.get_diagnostic("foot_l"), "level", None) == ERROR)
    finally:
        publishers["foot_l"] = original_publisher
    names = np.array(ANGLE_NAMES)
    assert set(names[is_withheld.all(axis=0)]) == {
        n for n in names if "ankle" in n and n[-1] == "l"
    }
    assert child_frames == {wearer.frame_prefix + segment for segment in SEGMENTS[:-1]}
    wearer.wait_until(wearer.is_calibrated)
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG


def test_reset_sensor_recalibrates_after_calibration_node_is_killed(wearer):
    epochs = wearer.get_epochs()
    os.kill(find_child_pid(wearer.supervisor, "calibration_node"), signal.SIGKILL)
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG

    assert wearer.client.call_service(Reset, "skeleton/reset", segment="shank_r").success
    wearer.wait_until(lambda: wearer.segments["shank_r"].epoch != epochs[2])
    wearer.wait_until(wearer.is_calibrated)
    assert np.flatnonzero(wearer.get_epochs() != epochs).tolist() == [2]
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG


def test_respawned_tracker_has_new_epochs(wearer):
    epochs = wearer.get_epochs()
    os.kill(find_child_pid(wearer.supervisor, "tracker_node"), signal.SIGKILL)
    wearer.wait_until(lambda: not set(wearer.get_epochs()) & set(epochs))
    assert not wearer.is_calibrated(), "it accepted the previous run's latched mountings"
    wearer.wait_until(wearer.is_calibrated)
    assert wearer.measure_flexion_error_deg(100) < MAX_ERROR_DEG


def test_stalled_tracker_catches_up_and_reports_overload(wearer):
    pid = find_child_pid(wearer.supervisor, "tracker_node")
    os.kill(pid, signal.SIGSTOP)
    try:
        wearer.spin_for(0.3)
    finally:
        os.kill(pid, signal.SIGCONT)
    wearer.wait_until(lambda: "stalled" in getattr(wearer.get_diagnostic("tracker"), "message", ""))
    wearer.wait_until(
        lambda: time.time_ns() - get_stamp_ns(wearer.joint_states[-1].header.stamp) < 1e8
    )
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG


def test_tracker_process_does_not_load_torch(wearer):
    pid = find_child_pid(wearer.supervisor, "tracker_node")
    assert os.getpgid(pid) == wearer.supervisor.pid
    assert "libtorch" not in Path(f"/proc/{pid}/maps").read_text()


def test_frozen_calibration_is_constant(wearer, tmp_path):
    assert wearer.client.call_service(SetBool, "skeleton/freeze", data=True).success
    wearer.wait_until(lambda: wearer.client.status.frozen)
    mountings = []
    for name in ("before.yaml", "after.yaml"):
        wearer.wait_for_joint_states(100)
        assert request_save(wearer, tmp_path / name).success
        mountings.append(load_calibration(tmp_path / name).mounting_wxyz)
    assert wearer.client.call_service(SetBool, "skeleton/freeze", data=False).success
    wearer.wait_until(lambda: not wearer.client.status.frozen)
    np.testing.assert_array_equal(*mountings)


def test_freeze_survives_respawn_and_controller_recovers(wearer, tmp_path):
    log = tmp_path / "controller.txt"

    def wait_for_torque(state):
        offset = len(log.read_text())
        wearer.wait_until(lambda: f"torque {state}" in log.read_text()[offset:])

    def get_mountings():
        assert request_save(wearer, tmp_path / "wearer.yaml").success
        return load_calibration(tmp_path / "wearer.yaml").mounting_wxyz

    with log.open("w") as output:
        command = [sys.executable, ROOT / "examples/controller.py", "--ros-args"]
        controller = wearer.start_process(
            [*command, "-r", f"__ns:=/{wearer.namespace}"], stdout=output
        )
    try:
        wait_for_torque("on")
        expected_wxyz, epochs = get_mountings(), wearer.get_epochs()
        statuses = wearer.record_topic(SkeletonStatus, "skeleton/status")
        os.kill(find_child_pid(wearer.supervisor, "tracker_node"), signal.SIGKILL)
        wait_for_torque("off")
        wearer.wait_until(lambda: not set(wearer.get_epochs()) & set(epochs))
        wait_for_torque("on")
        assert all(status.frozen for status in statuses[:])
        np.testing.assert_allclose(get_mountings(), expected_wxyz, atol=1e-9)

        assert wearer.client.call_service(Reset, "skeleton/reset", segment="shank_r").success
        wait_for_torque("off")
        wait_for_torque("on")
    finally:
        controller.kill()
        controller.wait()
        assert wearer.client.call_service(SetBool, "skeleton/freeze", data=False).success


def test_invalid_service_requests_fail_and_tracking_continues(wearer, tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("format_version: [")
    robot = tmp_path / "robot.yaml"
    robot.write_text("mass_kg: 12")
    os.mkfifo(tmp_path / "pipe.yaml")
    responses = {
        "only a valid calibration file": request_save(wearer, robot),
        "regular file": request_load(wearer, tmp_path / "pipe.yaml"),
        "thigh": wearer.client.call_service(Reset, "skeleton/reset", segment="thigh"),
        "notes.txt": request_load(wearer, notes),
        "absent.yaml": request_load(wearer, tmp_path / "absent.yaml"),
        "must end in .yaml": request_save(wearer, notes),
        "calibration_file": request_save(wearer, ""),
    }
    for cause, response in responses.items():
        assert not response.success and cause in response.message
    assert notes.read_text() == "format_version: ["
    assert robot.read_text() == "mass_kg: 12"
    wearer.wait_until(wearer.is_calibrated)


def test_saved_calibration_tracks_at_rest_under_base_link(wearer, tmp_path):
    """The same wearer after a restart, without calibration node, walking or odom frame."""
    path = tmp_path / "wearer.yaml"
    assert request_save(wearer, path).success
    with RosHarness("human_", background=wearer) as restarted:
        tf_static = restarted.record_topic(TFMessage, "/tf_static", LATCHED_QOS)
        restarted.start_process([sys.executable, ROOT / "examples/base_link.py"])
        restarted.start_node(
            "tracker_node", calibration_file=path, publish_odom_tf=False, publish_unverified=True
        )
        restarted.wait_until(lambda: restarted.has_state(SegmentStatus.WAITING) and len(tf_static))
        assert "imu_pelvis/data_raw" in restarted.segments["pelvis"].reason

        restarted.start_playback(simulate([Stand(130)], seed=SEED, trial=1))
        restarted.wait_until(lambda: restarted.has_state(SegmentStatus.UNVERIFIED))
        restarted.wait_for_joint_states(100)
        assert restarted.measure_flexion_error_deg(20) < MAX_ERROR_DEG
        tf_edges = {
            (item.header.frame_id, item.child_frame_id)
            for item in [*restarted.get_transforms(), *tf_static[-1].transforms]
        }
        assert sorted(child for _, child in tf_edges) == sorted(f"human_{s}" for s in SEGMENTS)
        assert ("base_link", "human_pelvis") in tf_edges

        restarted.stop_playback()
        restarted.wait_until(lambda: restarted.has_state(SegmentStatus.LOST))
        restarted.wait_until(lambda: np.isnan(restarted.joint_states[-1].position).all())


def test_second_wearer_is_tracked_with_permuted_topics(wearer, tmp_path):
    walk, order = simulate(120.0, seed=SEED + 1), [3, 6, 0, 2, 5, 1, 4]
    write_imu_csv(walk.frames, tmp_path / "walk.csv")
    with RosHarness(background=wearer) as second_wearer:
        pelvis = second_wearer.record_pelvis_imu()
        topics = [IMU_TOPICS[i] for i in order]
        second_wearer.start_live("-p", "assignment:=auto", "-p", f"topics:=[{', '.join(topics)}]")
        second_wearer.start_cli("play", tmp_path / "walk.csv")
        second_wearer.wait_until(second_wearer.is_calibrated)
        offset_ns = infer_stamp_offset_ns(pelvis[-1], walk.frames)
        assert second_wearer.measure_flexion_error_deg(100, walk, offset_ns) < MAX_ERROR_DEG
        assert [s.topic for s in second_wearer.segments.values()] == [
            f"/{second_wearer.namespace}/{topic}" for topic in IMU_TOPICS
        ]
        child_frames = {
            item.child_frame_id for message in second_wearer.tf[-50:] for item in message.transforms
        }
    assert child_frames == {
        harness.frame_prefix + s for harness in (wearer, second_wearer) for s in SEGMENTS
    }
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG
