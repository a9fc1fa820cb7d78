"""The Fast DDS port of a node that follows a killed one."""

import os
import re
import subprocess
import sys

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from ros_harness import TIMEOUT_S

PROGRAM = """
import os, pathlib, signal, rclpy
from imu_skeleton_tracking.ros.nodes.base_node import BaseNode
rclpy.init()
node = BaseNode("killed")
print(pathlib.Path("/proc/self/maps").read_text(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def run_killed_node():
    """Return its user data ports. It is alone in its domain, since a peer may clean a port up."""
    domain_id = 1 + os.getpid() % 19  # `isolate_ros_graph` starts at 20
    process = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=os.environ | {"ROS_DOMAIN_ID": str(domain_id)},
        stdout=subprocess.PIPE,
        text=True,
        timeout=TIMEOUT_S,
    )
    assert process.stdout
    ports = map(int, re.findall(r"/dev/shm/fast\w+_port(\d+)$", process.stdout, re.MULTILINE))
    return {port for port in ports if port > 7400}


def test_node_does_not_reuse_port_of_killed_node():
    if not (killed_ports := run_killed_node()):
        pytest.skip("needs Fast DDS with shared memory")
    assert run_killed_node().isdisjoint(killed_ports)
