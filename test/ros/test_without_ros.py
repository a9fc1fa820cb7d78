"""The parts of ros/ and the packaging that need no ROS."""

import importlib.util
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.config.parameter_file import load_parameters
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.ros.parameters import NodeParameters, map_imu_topics
from imu_skeleton_tracking.ros.schedule import create_schedule
from imu_skeleton_tracking.timing.recording import Recording, Stream

ROOT = Path(__file__).parents[2]


def create_stream(time_s, arrival_s=None):
    return Stream(np.array(time_s, float), np.ones((len(time_s), 6)), arrival_s)


@pytest.mark.skipif(os.environ.get("CI") != "true", reason="only CI must have ROS")
def test_ci_does_not_skip_ros_tests():
    assert importlib.util.find_spec("rclpy"), "run them with `make test`"


def test_generated_files_are_current():
    for path, text in runpy.run_path(ROOT / "scripts/write_parameters.py")[
        "generate_files"
    ]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make generated`"


def test_node_parameter_file_loads_as_defaults():
    assert load_parameters(ROOT / "config/parameters.yaml") == Parameters()


def test_absolute_frame_prefix_is_rejected():
    with pytest.raises(InputError, match="frame_prefix"):
        NodeParameters(frame_prefix="/a")


def test_no_parameter_is_declared_twice():
    assert not vars(NodeParameters()).keys() & vars(Parameters()).keys()


def test_topics_follow_segments():
    knee = ("shank_l", "thigh_l")
    assert map_imu_topics(knee, ("a", "b")) == {"shank_l": "a", "thigh_l": "b"}
    assert map_imu_topics(knee)["thigh_l"] == "imu_thigh_l/data_raw"
    for topics in (("a", "a"), ("a", "b", "c")):
        with pytest.raises(InputError, match="expected 2 different topics"):
            map_imu_topics(knee, topics)


def test_schedule_is_in_arrival_order_and_omits_lost_samples():
    late, lossy = (
        create_stream([0, 1, 0.5], np.array([10.2, 11.2, 11.3])),
        create_stream([10, 11, 12]),
    )
    lossy.samples[1] = np.nan
    schedule = create_schedule(Recording({"foot_l": late, "pelvis": lossy}), SEGMENTS)
    assert schedule.segments == ("foot_l", "pelvis")
    assert schedule.topic_index.tolist() == [1, 0, 0, 0, 1]
    assert schedule.stamp_s.tolist() == [10, 0, 1, 0.5, 12]
    assert not schedule.notes


def test_trunk_stream_is_played_without_configuration():
    recording = Recording({name: create_stream([0]) for name in (*SEGMENTS, "trunk")})
    assert create_schedule(recording, SEGMENTS).segments == (*SEGMENTS, "trunk")


def test_each_segment_in_shipped_sensor_sets_has_a_joint():
    sensor_sets = [load_parameters(path) for path in (ROOT / "config").glob("*.yaml")]
    assert len({parameters.segments for parameters in sensor_sets}) == len(sensor_sets) > 6
    for parameters in sensor_sets:
        np.testing.assert_array_equal(parameters.is_active, parameters.is_configured)


def test_unassigned_streams_get_unused_topics():
    schedule = create_schedule(
        Recording({"00B4": create_stream([0]), "pelvis": create_stream([1])}), SEGMENTS
    )
    assert schedule.segments == ("thigh_r", "pelvis")
    assert "assignment:=auto" in schedule.notes[0]
    with pytest.raises(InputError, match="--map"):
        create_schedule(
            Recording({name: create_stream([0]) for name in (*SEGMENTS, "spare")}), SEGMENTS
        )


@pytest.mark.parametrize("arguments", [["live"], ["play", "walk.csv"]])
def test_command_without_ros_prints_install_hint(arguments):
    block_import = "import sys; sys.modules['rclpy'] = None"
    program = f"{block_import}; from imu_skeleton_tracking.cli.main import main; main()"
    command = [sys.executable, "-c", program, *arguments]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    (line,) = process.stderr.splitlines()
    assert process.returncode == 2 and "make setup" in line


@pytest.mark.skipif(not shutil.which("colcon"), reason="needs colcon: run with `make test`")
def test_plain_colcon_build_fails_with_remedy(tmp_path):
    copy = tmp_path / "src" / "checkout"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "install", "log"))
    marker = "share/ament_index/resource_index/packages/imu_skeleton_msgs"
    prefixes = os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
    underlay = os.pathsep.join(prefix for prefix in prefixes if not Path(prefix, marker).exists())
    environment = os.environ | {"AMENT_PREFIX_PATH": underlay}
    process = subprocess.run(
        ["colcon", "build"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert process.returncode != 0
    assert f"ln -s '{copy / 'imu_skeleton_msgs'}' src/" in process.stdout + process.stderr
