"""The freeze state across tracker processes. Needs no ROS."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from imu_skeleton_tracking import Tracker, load_calibration
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.numerics.so3_batch import multiply
from imu_skeleton_tracking.ros.nodes.freeze_store import FreezeStore, get_state_path

CALIBRATION = load_calibration(Path(__file__).parents[1] / "io/calibration_version_1.yaml")


def start_tracker(path):
    tracker = Tracker()
    store = FreezeStore(tracker, path)
    store.restore_state()
    return tracker, store


def run_update(store):
    if update := store.create_update():
        update()


@pytest.fixture
def state_path(tmp_path):
    """The state file of a tracker that was frozen with `CALIBRATION`."""
    tracker, store = start_tracker(tmp_path / "state.yaml")
    tracker.load(CALIBRATION)
    tracker.frozen = True
    run_update(store)
    return tmp_path / "state.yaml"


def test_frozen_calibration_is_restored_until_release(state_path):
    tracker, store = start_tracker(state_path)
    assert tracker.frozen
    np.testing.assert_allclose(tracker.calibration().mounting_wxyz, CALIBRATION.mounting_wxyz)
    np.testing.assert_array_equal(tracker.dimensions.bones_m, CALIBRATION.dimensions.bones_m)
    tracker.frozen = False
    run_update(store)
    tracker, _ = start_tracker(state_path)
    assert not tracker.frozen and np.isnan(tracker.calibration().mounting_wxyz).all()


def test_withheld_segment_accepts_no_mounting_after_respawns(state_path):
    tracker, store = start_tracker(state_path)
    tracker.reset("shank_r")
    for _ in range(2):
        run_update(store)
        tracker, store = start_tracker(state_path)
    shank = SEGMENTS.index("shank_r")
    wxyz = np.full_like(CALIBRATION.mounting_wxyz, np.nan)
    wxyz[shank] = CALIBRATION.mounting_wxyz[shank]
    estimate = Mountings(
        wxyz, CALIBRATION.mounting_covariance_rad2, np.ones((len(SEGMENTS), 6)), tracker.epochs
    )
    tracker.set_mountings(estimate)
    assert np.flatnonzero(np.isnan(tracker.calibration().mounting_wxyz[:, 0])).tolist() == [shank]


def test_displaced_fixed_mounting_stays_withheld_after_respawn(tmp_path):
    tracker, store = start_tracker(tmp_path / "state.yaml")
    tracker.load(dataclasses.replace(CALIBRATION, fixed_segments=frozenset(SEGMENTS)))
    tracker.frozen = True
    wxyz = CALIBRATION.mounting_wxyz.copy()
    wxyz[0] = multiply(np.array([0.0, 1.0, 0.0, 0.0]), wxyz[0])  # half a turn
    variances = np.ones((len(SEGMENTS), 6))
    tracker.set_mountings(
        Mountings(wxyz, CALIBRATION.mounting_covariance_rad2, variances, tracker.epochs)
    )
    run_update(store)
    restored = start_tracker(tmp_path / "state.yaml")[0].calibration()
    assert restored.fixed_segments == set(SEGMENTS[1:]) and np.isnan(restored.mounting_wxyz[0, 0])


def test_state_path_is_shared_only_by_respawns_of_one_node():
    program = (
        "from imu_skeleton_tracking.ros.nodes.freeze_store import get_state_path;"
        "import pathlib; print(get_state_path(pathlib.Path(), '/tracker_node'))"
    )

    def get_child_path(**options):
        return subprocess.check_output(
            [sys.executable, "-c", program], text=True, **options
        ).strip()

    path = get_child_path()
    assert get_child_path() == path
    assert get_child_path(process_group=0) != path, "a new job of an interactive shell"
    own_path = get_state_path(Path(), "/tracker_node")
    assert str(own_path) != path, "another parent"
    assert get_state_path(Path(), "/left/tracker_node") != own_path
