"""The commands of docs/exoskeleton.md, in order."""

import re
import shlex
import sys

import numpy as np
import polars as pl
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from documents import blocks
from imu_skeleton_msgs import srv
from imu_skeleton_msgs.msg import SkeletonStatus
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from ros_harness import ROOT, RosHarness
from std_srvs.srv import SetBool, Trigger

from imu_skeleton_tracking.io.config.parameter_file import load_parameters
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, SEGMENTS
from imu_skeleton_tracking.ros.process_supervisor import terminate_processes

SERVICES = {
    "std_srvs/srv/SetBool": SetBool,
    "imu_skeleton_msgs/srv/Reset": srv.Reset,
    "imu_skeleton_msgs/srv/CalibrationFile": srv.CalibrationFile,
}
PROGRAMS = {
    "imu-skeleton": [sys.executable, "-m", "imu_skeleton_tracking"],
    "python": [sys.executable],
}


BLOCKS = list(blocks("docs/exoskeleton.md"))
SEATED_INDEX = [block.title for block in BLOCKS].index("device.yaml")  # that section's first block


def parse_commands(code_blocks):
    return [shlex.split(line) for block in code_blocks for line in block.text.splitlines()]


def run_command(harness, program, arguments, **options):
    """Return the process, which has exited with status 0 unless it runs in the background."""
    is_background = arguments[-1] == "&"
    command = [*PROGRAMS[program], *arguments[: -1 if is_background else None]]
    process = harness.start_process(command, **options)
    if not is_background:
        harness.wait_until(lambda: process.poll() is not None)
        assert process.returncode == 0, arguments
    return process


def call_service(harness, name, service_type, request):
    """`ros2 service call` is not among the wheels."""
    if "false" not in request:  # a reset sensor calibrates only after the release
        harness.wait_until(harness.is_calibrated)
    response = harness.client.call_service(SERVICES[service_type], name, **yaml.safe_load(request))
    assert response.success, response.message
    harness.spin_for(0.3)


@pytest.mark.parametrize("sensor_set", ["parameters", "right_leg"])
def test_documented_commands_run_in_order(ros_context, tmp_path, sensor_set):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    log, params_file = tmp_path / "output.txt", ROOT / f"config/{sensor_set}.yaml"
    segments = load_parameters(params_file).segments
    with (
        RosHarness("human_", namespace="", sensor_set=segments) as harness,
        log.open("a") as output,
    ):
        for program, *arguments in parse_commands(BLOCKS[:SEATED_INDEX]):
            if program == "ros2":
                call_service(harness, *arguments[2:])
                continue
            if segments != SEGMENTS and arguments[0] in ("check", "live", "track", "report"):
                arguments[1:1] = ["--params-file", params_file]
            process = run_command(harness, program, arguments, cwd=tmp_path, stdout=output)
            if arguments[0] == "live":
                live, live_arguments = process, arguments
            elif program == "python":
                harness.wait_until(
                    lambda: re.search(r"torque on: .* deg, phase 0\.", log.read_text())
                )

        # The next start has the saved mountings from its first status on.
        terminate_processes([live])
        epochs, offset = harness.get_epochs(), len(log.read_text())
        statuses = harness.record_topic(SkeletonStatus, "skeleton/status")
        run_command(harness, "imu-skeleton", live_arguments, cwd=tmp_path)
        harness.wait_until(lambda: len(statuses) and not set(harness.get_epochs()) & set(epochs))
        uncertainties = {item.segment: item.uncertainty for item in statuses[0].segments}
        assert {name for name, value in uncertainties.items() if value > 0} == set(segments)
        harness.wait_until(lambda: re.search("torque off\ntorque on", log.read_text()[offset:]))
    assert re.search(r"foot_r +100\.\d Hz", log.read_text()), "`check` printed no table"
    for name in ("wearer.yaml", "angles.csv", "strides.csv", "report.html"):
        assert (tmp_path / name).stat().st_size > 1000


def set_parameter(harness, name, value):
    parameters = [Parameter(name, value=value).to_parameter_msg()]
    service = "tracker_node/set_parameters"
    return harness.client.call_service(SetParameters, service, parameters=parameters).results[0]


def get_encoder_state(harness, angle):
    entry = harness.get_diagnostic(f"{angle}_encoder")
    return entry and {pair.key: pair.value for pair in entry.values}["state"]


def assert_parameters_change_at_run_time(harness):
    assert "read-only" in set_parameter(harness, "publish_unverified", True).reason
    assert "expected 0.001 to 1" in set_parameter(harness, "blend_rate_rad_s", 5.0).reason
    assert "expected ANGLE=JOINT" in set_parameter(harness, "encoder_joints", ["knee"]).reason
    assert set_parameter(harness, "publish_sensor_tf", True).successful
    harness.wait_until(
        lambda: "human_imu_shank_r" in {item.child_frame_id for item in harness.get_transforms(-9)}
    )


def test_seated_start_with_fixed_mountings_and_encoders(ros_context, tmp_path):
    """The playback loops, so a slow host may miss a phase and see it in the next pass."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "device.yaml").write_text(BLOCKS[SEATED_INDEX].text)
    log = tmp_path / "output.txt"
    *live_commands, (_, *track_arguments) = parse_commands(BLOCKS[SEATED_INDEX + 1 :])
    with RosHarness("human_", namespace="") as harness, log.open("a") as output:
        for program, *arguments in live_commands:
            run_command(harness, program, arguments, cwd=tmp_path, stdout=output)
        pattern = r"torque on: knee_angle_r (\S+) deg, phase nan, sitting"
        harness.wait_until(lambda: re.search(pattern, log.read_text()))
        table = pl.read_csv(tmp_path / "exoskeleton.csv")
        seated_deg = np.degrees(table["knee_angle_r_encoder"][150])
        assert float(re.search(pattern, log.read_text())[1]) == pytest.approx(seated_deg, abs=2)
        response = harness.client.call_service(Trigger, "skeleton/set_upright")
        assert not response.success and "cannot set the upright pose" in response.message
        assert_parameters_change_at_run_time(harness)
        harness.wait_until(lambda: get_encoder_state(harness, "knee_angle_r") == "used")

        entries = ["knee_angle_r=knee_angle_r_encoder+0.3"]
        assert set_parameter(harness, "encoder_joints", entries).successful
        harness.wait_until(lambda: "encoder of knee_angle_r" in harness.segments["shank_r"].reason)
        knee = ANGLE_NAMES.index("knee_angle_r")
        assert np.isnan(
            [state.position[knee] for state in harness.wait_for_joint_states(40)[20:]]
        ).all()
        harness.wait_until(lambda: log.read_text().endswith("torque off\n"))
        run_command(harness, "imu-skeleton", track_arguments, cwd=tmp_path)
    result_deg = pl.read_csv(tmp_path / "angles.csv")["knee_angle_r"]
    assert (result_deg - np.degrees(table["knee_angle_r_encoder"])).abs().max() < 1
