"""An invalid configuration gives one error line and exit status 2."""

import subprocess

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from imu_skeleton_msgs.msg import SegmentStatus
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros_harness import ROOT, TIMEOUT_S

from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.ros.parameters import NodeParameters
from imu_skeleton_tracking.ros.process_supervisor import create_node_command


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("height_m:=172", "height_m is 172.0, expected 0.8 to 2.4"),
        ("encoder_topic:=skeleton/joint_states", "not our own"),
        ("topics:=[a, b, c, d, e, f, 7up]", "'7up' is not a valid topic name"),
        (f"calibration_file:={ROOT / 'config/skeleton.rviz'}", "skeleton.rviz"),
    ],
)
def test_invalid_parameter_is_rejected_with_its_name(override, cause):
    command = create_node_command("tracker_node", ["--log-level", "error", "-p", override])
    process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2 and line.startswith("error: ") and cause in line


def test_live_does_not_respawn_after_input_error(harness):
    live = harness.start_cli("live", "-p", "method:=magic", stderr=subprocess.PIPE, text=True)
    stderr = live.communicate(timeout=TIMEOUT_S)[1]
    assert live.returncode == 2
    assert "expected one of fused, baseline" in stderr and "Traceback" not in stderr


def test_shipped_file_has_defaults_and_misspelled_parameter_warns(harness, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "/**: {ros__parameters: {acceleration_in_g: [], heigth_m: 2}}"
    )
    arguments = ["--params-file", str(ROOT / "config/parameters.yaml")]
    arguments += ["--params-file", str(tmp_path / "own.yaml")]
    command = create_node_command("tracker_node", [*arguments, "-r", f"__ns:=/{harness.namespace}"])
    node = harness.start_process(command, stderr=subprocess.PIPE, text=True)
    harness.wait_until(lambda: harness.has_state(SegmentStatus.WAITING))

    defaults = vars(Parameters()) | vars(NodeParameters())
    del defaults["acceleration_in_g"]
    response = harness.client.call_service(
        GetParameters, "tracker_node/get_parameters", names=list(defaults)
    )
    for (name, default), value in zip(defaults.items(), response.values, strict=True):
        expected = (list(default) or [""]) if isinstance(default, tuple) else default
        assert parameter_value_to_python(value) == expected, name

    node.terminate()
    warnings = [line for line in node.communicate()[1].splitlines() if "no parameter" in line]
    assert len(warnings) == 1 and "Is it height_m?" in warnings[0]
    assert node.returncode == 0
