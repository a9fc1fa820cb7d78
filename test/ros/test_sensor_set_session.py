"""Two ankles, as two chains, through `imu-skeleton live`."""

import io
import re
import subprocess
import time
from types import SimpleNamespace

import numpy as np
import pytest
import yourdfpy

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from diagnostic_msgs.msg import DiagnosticStatus
from imu_skeleton_msgs.msg import SegmentStatus, SkeletonStatus
from imu_skeleton_msgs.srv import CalibrationFile
from ros_harness import TIMEOUT_S, RosHarness
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.io.config.calibration_file import load_calibration
from imu_skeleton_tracking.io.wire import ImuPacker
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.ros.parameters import get_imu_topics
from imu_skeleton_tracking.ros.topics import LATCHED_QOS
from imu_skeleton_tracking.simulation import simulate

SENSOR_SET = ("foot_l", "shank_l", "pelvis", "shank_r", "foot_r")  # not in the model's order
PARENTS = {"shank_r": "odom", "foot_r": "shank_r", "shank_l": "odom", "foot_l": "shank_l"}
MAX_ERROR_DEG = 8.0


@pytest.fixture(scope="module")
def session(ros_context):
    walk = simulate(200.0, seed=3)
    with RosHarness(sensor_set=SENSOR_SET) as harness:
        harness.start_live(
            *("-p", f"segments:=[{', '.join(SENSOR_SET)}]", "-p", "publish_sensor_tf:=true"),
            *("-p", f"topics:=[{', '.join(get_imu_topics(SENSOR_SET))}]"),
        )
        harness.start_playback(walk)
        yield harness


def create_second_publisher(wearer):
    return wearer.node.create_publisher(Imu, "imu_foot_l/data_raw", 10)


def test_absent_segments_are_no_fault(wearer):
    assert wearer.has_state(SegmentStatus.ABSENT, ["pelvis", "thigh_r", "thigh_l"])
    assert wearer.client.status.calibrated and tuple(wearer.segments) == SEGMENTS
    subscribed = {s for s, p in wearer.player.publishers.items() if p.get_subscription_count()}
    assert subscribed == set(SENSOR_SET) == {s.segment for s in wearer.segments.values() if s.topic}
    assert wearer.measure_flexion_error_deg(100) < MAX_ERROR_DEG

    def get_levels():
        return {getattr(wearer.get_diagnostic(name), "level", None) for name in SENSOR_SET}

    wearer.wait_until(lambda: get_levels() == {DiagnosticStatus.OK})
    assert wearer.get_diagnostic("thigh_r") is None
    assert "no neighbouring" in wearer.get_diagnostic("pelvis").message
    assert not wearer.node.count_publishers("skeleton/odom")


def test_each_given_angle_has_a_deviation(wearer):
    uncertainty = wearer.record_topic(JointState, "skeleton/joint_uncertainty")
    wearer.wait_until(lambda: len(uncertainty) and np.isfinite(uncertainty[-1].position).sum() >= 6)
    deviations_deg = dict(
        zip(uncertainty[-1].name, np.degrees(uncertainty[-1].position), strict=True)
    )
    for name, deviation_deg in deviations_deg.items():
        assert 0.5 < deviation_deg < 30 if name.startswith("ankle") else np.isnan(deviation_deg)


def test_tf_has_two_roots_and_sensor_frames(wearer):
    prefix, first_index = wearer.frame_prefix, len(wearer.tf)
    wearer.measure_flexion_error_deg(20)
    latest = {t.child_frame_id.removeprefix(prefix): t for t in wearer.get_transforms(first_index)}
    parents = {name: item.header.frame_id.removeprefix(prefix) for name, item in latest.items()}
    assert parents == PARENTS | {f"imu_{segment}": segment for segment in PARENTS}
    for segment in PARENTS:
        q, p = (getattr(latest[f"imu_{segment}"].transform, n) for n in ("rotation", "translation"))
        expected_xyzw = np.roll(wearer.walk.mounting_wxyz[SEGMENTS.index(segment)], -1)
        error = Rotation.from_quat([q.x, q.y, q.z, q.w]).inv() * Rotation.from_quat(expected_xyzw)
        assert np.degrees(error.magnitude()) < 25
        assert np.hypot(p.x, p.y) < 0.2 and -0.5 < p.z < 0.1


def test_description_is_latched_and_markers_show_both_chains(wearer):
    description = wearer.record_topic(String, "skeleton/robot_description", LATCHED_QOS)
    markers = wearer.record_topic(MarkerArray, "skeleton/markers")
    wearer.wait_until(lambda: len(description) and len(markers) and len(markers[-1].markers) > 11)
    robot = yourdfpy.URDF.load(io.StringIO(description[-1].data))
    frames = {wearer.frame_prefix + segment for segment in PARENTS}
    assert robot.base_link == f"{wearer.frame_prefix}odom" and frames < robot.link_map.keys()
    assert {marker.header.frame_id for marker in markers[-1].markers[1:]} == frames


def test_saved_file_has_the_set_and_file_of_another_set_is_refused(wearer, tmp_path):
    def call_service(name):
        return wearer.client.call_service(CalibrationFile, f"skeleton/{name}", path=str(path))

    path = tmp_path / "wearer.yaml"
    assert call_service("save_calibration").success
    is_saved = np.isfinite(load_calibration(path).mounting_wxyz).all(axis=1)
    assert set(np.array(SEGMENTS)[is_saved]) == set(PARENTS)
    path.write_text("{format_version: 2, segments: {trunk: {rotation_wxyz: [1, 0, 0, 0]}}}")
    response = call_service("load_calibration")
    assert not response.success and "none of shank_r, foot_r" in response.message


def test_relay_of_the_same_messages_is_no_fault(wearer):
    publisher, relay = wearer.player.publishers["foot_l"], create_second_publisher(wearer)
    wearer.player.publishers["foot_l"] = SimpleNamespace(
        publish=lambda data: [publisher.publish(data), relay.publish(data)]
    )
    statuses = wearer.record_topic(SkeletonStatus, "skeleton/status")
    try:
        wearer.wait_until(lambda: "arrives twice" in wearer.get_diagnostic("foot_l").message)
        assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG
    finally:
        wearer.player.publishers["foot_l"] = publisher
        wearer.node.destroy_publisher(relay)
    assert not any("2 publishers" in s.reason for status in statuses[:] for s in status.segments)


def test_second_publisher_is_named_only_while_it_sends(wearer):
    publisher = create_second_publisher(wearer)
    pack_imu = ImuPacker("other")
    wearer.spin_for(0.5)
    assert "publishers" not in wearer.segments["foot_l"].reason

    def publish_until_reported():
        publisher.publish(pack_imu(pack_stamp(time.time_ns()), [0.0, 0.0, 9.81, 0.0, 0.0, 0.0]))
        is_withheld = np.isnan(wearer.joint_states[-1].position[-1])
        return is_withheld and "2 publishers" in wearer.get_diagnostic("foot_l").message

    try:
        wearer.wait_until(publish_until_reported)
        status, diagnostic = wearer.segments["foot_l"], wearer.get_diagnostic("foot_l")
    finally:
        wearer.node.destroy_publisher(publisher)
    assert status.state == SegmentStatus.FAULTY and diagnostic.level == DiagnosticStatus.ERROR
    assert f"{status.topic} has 2 publishers (/{wearer.namespace}/probe, " in status.reason
    wearer.wait_until(wearer.is_calibrated)
    assert wearer.measure_flexion_error_deg(50) < MAX_ERROR_DEG


def test_check_listens_to_topics_of_parameter_file(wearer, tmp_path):
    path = tmp_path / "knee.yaml"
    topics = "imu_thigh_l/data_raw, silent"
    path.write_text(
        f"/**: {{ros__parameters: {{segments: [thigh_r, shank_r], topics: [{topics}]}}}}"
    )
    arguments = ["--topics", "--seconds", "1", "--params-file", path]
    check = wearer.start_cli("check", *arguments, stdout=subprocess.PIPE, text=True)
    wearer.client.wait_until(lambda: check.poll() is not None, TIMEOUT_S)
    assert re.findall(r"^(\w+) +[\d.]+ Hz", check.communicate()[0], re.MULTILINE) == ["thigh_r"]
