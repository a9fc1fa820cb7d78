import numpy as np
import pytest
from filter_harness import FilterHarness
from walks import select_interval, simulate_cached_walk

from imu_skeleton_tracking import track
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply
from imu_skeleton_tracking.supervision.divergence_detector import DivergenceDetector

ALL_CONFIRMED = np.ones(LOWER_BODY.segment_count, bool)


@pytest.fixture
def harness():
    harness = FilterHarness(LOWER_BODY)
    harness.process_frames(select_interval(simulate_cached_walk().frames, 0, 9))
    return harness


def set_mountings(harness, foot_twist_rad):
    rotations = from_axis_angle(2, foot_twist_rad * (np.arange(7) == 3))
    wxyz = multiply(rotations, simulate_cached_walk().mounting_wxyz)
    harness.state.set_mountings(wxyz, Dimensions.from_height())


def test_healthy_filter_passes_both_tests(harness):
    set_mountings(harness, 0.0)
    detector = DivergenceDetector(harness.state, harness.history)
    assert detector.check_joint_limits(ALL_CONFIRMED, has_new_mountings=True) == []
    assert detector.check_headings() == []


def test_joint_beyond_its_limit_is_reported_at_the_third_failure(harness):
    set_mountings(harness, np.pi / 2)
    detector = DivergenceDetector(harness.state, harness.history)
    assert [detector.check_joint_limits(ALL_CONFIRMED) for _ in range(3)] == [[], [], [2]]
    assert detector.check_joint_limits(np.arange(7) != 3) == []


def test_heading_error_is_reported_at_the_third_search(harness):
    wxyz = harness.state.imus["wxyz"][[2, 3]]
    wxyz[1] = multiply(from_axis_angle(2, np.pi), wxyz[1])
    harness.state.link_joint(2, wxyz, 1e-3, Link.MEASURED)
    detector, reports = DivergenceDetector(harness.state, harness.history), []
    for _ in range(3):
        reports.append(detector.check_headings())
        detector._next_search_s = -np.inf
    assert reports == [[], [], [2]]


def test_offline_tracking_resumes_after_a_divergence(monkeypatch):
    reported_s = []

    def report_hip_once(detector):
        if reported_s or detector._history.now_s < 10:
            return []
        reported_s.append(detector._history.now_s)
        return [0]

    monkeypatch.setattr(DivergenceDetector, "check_headings", report_hip_once)
    result = track(simulate_cached_walk(18.0).recording)
    assert "diverged at hip_r" in result.notes[0]
    is_after = result.motion.time_s > reported_s[0] + 0.1
    assert np.isfinite(result.motion.angles_rad[is_after]).all()
