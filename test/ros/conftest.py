import os
import sys
from pathlib import Path

import pytest

from imu_skeleton_tracking.ros import process

sys.path.insert(0, str(Path(__file__).parent))

# Before any ROS process starts. Without the check, an int in a float field is silently corrupted.
process.isolate_ros_graph()
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="module")
def ros_context():
    with process.create_ros_context([]):
        yield


@pytest.fixture
def harness(ros_context):
    from ros_harness import RosHarness

    with RosHarness() as harness:
        yield harness


@pytest.fixture
def wearer(session):
    """The test module's `session`, once it is calibrated."""
    session.spin_for(0.3)  # so that the status is not from the previous test
    session.wait_until(session.is_calibrated)
    return session
