import os
from pathlib import Path
from unittest import mock

import pytest

from imu_skeleton_tracking.numerics.threads import use_one_thread

use_one_thread()


def pytest_itemcollected(item):
    # A file's tests share cached results. The ROS tests run in real time, so one file at a time.
    group = "ros" if item.path.parent.name == "ros" else item.path.stem
    item.add_marker(pytest.mark.xdist_group(group))
    if "opensim" in item.fixturenames and not item.get_closest_marker("opensim"):
        raise pytest.UsageError(f"{item.nodeid} needs @pytest.mark.opensim, or CI will skip it")


@pytest.fixture(scope="session")
def shared():
    """The directory of public recordings, motion and format samples."""
    default = Path(__file__).parents[2] / "shared"
    directory = Path(os.environ.get("IMU_SKELETON_DATA", default))
    if not (directory / "recordings").is_dir():
        missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        missing(f"no test data in {directory}: set IMU_SKELETON_DATA")
    return directory


@pytest.fixture(scope="session")
def opensim(tmp_path_factory):
    # Importing it opens a log file, and overwrites the library path that ROS's processes need.
    with pytest.MonkeyPatch.context() as patch, mock.patch.dict(os.environ):
        patch.chdir(tmp_path_factory.mktemp("opensim"))
        reason = "needs Python 3.12 or 3.13, and `pip install '.[opensim]'`"
        module = pytest.importorskip("opensim", reason=reason)
        module.Logger.removeFileSink()
        module.Logger.setLevelString("error")
    return module
