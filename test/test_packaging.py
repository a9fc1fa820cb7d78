"""The choice of interpreter by `make`, and the dependencies declared to rosdep."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest


@pytest.fixture
def run_setup(pytestconfig, tmp_path):
    """Runs scripts/setup-python in a copy, with only the stub interpreters on PATH."""
    if sys.platform != "linux":
        pytest.skip("the ROS 2 wheels need Linux")
    checkout, bin_directory = tmp_path / "checkout", tmp_path / "bin"
    shutil.copytree(pytestconfig.rootpath / "scripts", checkout / "scripts")
    shutil.copy(pytestconfig.rootpath / ".python-version", checkout)
    bin_directory.mkdir()
    for tool in ("bash", "dirname", "uname"):
        (bin_directory / tool).symlink_to(shutil.which(tool))

    def run(interpreters, ros_version=None, **environment):
        for name, version in interpreters.items():
            write_stub_interpreter(bin_directory / name, version)
        if ros_version:
            environment["AMENT_PREFIX_PATH"] = create_ros_prefix(tmp_path / "ros", ros_version)
        environment["PATH"] = bin_directory
        command = [checkout / "scripts/setup-python"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    return run


def write_stub_interpreter(path, version):
    """It evaluates `-c` as Python `version`, and stops the setup at `-m venv` with its name."""
    path.write_text(
        f"#!{sys.executable} -IS\n"
        "import sys\n"
        f"if sys.argv[1] == '-m': sys.exit('venv from {path.name}')\n"
        f"sys.version_info, sys.executable = ({version.replace('.', ', ')}), {str(path)!r}\n"
        "exec(sys.argv[2].replace('rclpy.node', 'os'))\n"
    )
    path.chmod(0o755)


def create_ros_prefix(prefix, version):
    module = f"_rclpy_pybind11.cpython-{version.replace('.', '')}-x86_64-linux-gnu.so"
    for path in (
        prefix / "share/ament_index/resource_index/packages/rclpy",
        prefix / f"lib/python{version}/site-packages/rclpy" / module,
    ):
        path.parent.mkdir(parents=True)
        path.touch()
    return os.fspath(prefix)


ALL_INTERPRETERS = {"python3": "3.15", "python3.14": "3.14", "python3.12": "3.12"}


@pytest.mark.parametrize(
    ("interpreters", "options", "expected_name"),
    [
        (ALL_INTERPRETERS, {}, "python3.14"),
        ({"python3": "3.14"}, {}, "python3"),
        (ALL_INTERPRETERS, {"PYTHON": "python3.12"}, "python3.12"),
        (ALL_INTERPRETERS, {"ros_version": "3.12"}, "python3.12"),
    ],
)
def test_setup_selects_the_interpreter(run_setup, interpreters, options, expected_name):
    assert run_setup(interpreters, **options).stderr == f"venv from {expected_name}\n"


@pytest.mark.parametrize(
    ("interpreters", "options", "expected_message"),
    [
        ({"python3": "3.15"}, {}, "uv python install 3.14"),
        (ALL_INTERPRETERS, {"PYTHON": "python3"}, "wheels need 3.12 to 3.14"),
        ({"python3": "3.11"}, {"PYTHON": "python3"}, "expected 3.12 or newer"),
        ({}, {"PYTHON": "python9"}, "python9 does not run"),
        ({"python3": "3.14"}, {"ros_version": "3.12"}, "the sourced ROS needs Python 3.12"),
        (ALL_INTERPRETERS, {"ros_version": "3.12", "PYTHON": "python3.14"}, "built for 3.12"),
        ({"python3": "3.10"}, {"ros_version": "3.10"}, "Jazzy or Lyrical"),
    ],
)
def test_setup_stops_without_a_usable_interpreter(
    run_setup, interpreters, options, expected_message
):
    result = run_setup(interpreters, **options)
    assert result.returncode == 2
    assert expected_message in result.stderr


def test_rosdep_installs_no_pip_package_and_no_rviz(pytestconfig):
    manifest = ElementTree.parse(pytestconfig.rootpath / "package.xml").getroot()
    keys = {element.text for element in manifest if element.tag.endswith("depend")}
    assert "rclpy" in keys
    assert not [key for key in keys if key.endswith("-pip") or "rviz" in key]
