"""Only training imports torch."""

import subprocess
import sys
from pathlib import Path

import pytest
from command_line import imu_skeleton

import imu_skeleton_tracking

PACKAGE_DIRECTORY = Path(imu_skeleton_tracking.__file__).parent


def assert_torch_is_not_imported(script):
    script += "\nimport sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PACKAGE_DIRECTORY.parent)


def test_tracking_does_not_import_torch():
    assert_torch_is_not_imported("""
import numpy as np
import imu_skeleton_tracking as ist
from imu_skeleton_tracking.cli.main import COMMANDS, cli

for name in ist.__all__:
    getattr(ist, name)
for name in COMMANDS:
    cli.get_command(None, name)
frames = ist.simulate(10.0, seed=1).frames
streams = {
    segment: ist.Stream(frames.time_s, frames.samples[:, index])
    for index, segment in enumerate(ist.SEGMENTS)
}
for method in ("fused", "baseline"):
    result = ist.track(ist.Recording(streams), ist.Parameters(method=method))
    assert np.isfinite(result.motion.angles_rad).any()
""")


def test_calibration_node_does_not_import_torch():
    pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")
    assert_torch_is_not_imported("""
from imu_skeleton_tracking.ros.process import isolate_ros_graph, create_ros_context
from imu_skeleton_tracking.ros.nodes.calibration import CalibrationNode

isolate_ros_graph()
with create_ros_context([]):
    CalibrationNode().destroy_node()
""")


def test_train_without_torch_names_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = imu_skeleton("train", tmp_path, "-o", tmp_path / "weights.safetensors")
    assert run.status == 2
    (message,) = run.stderr.splitlines()
    assert message.endswith("python -m pip install '.[train]'")
