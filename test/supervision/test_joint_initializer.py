import numpy as np
import pytest
from filter_harness import FilterHarness, compute_relative_error_deg
from known_mountings import create_tracker
from walks import select_interval, simulate_cached_walk

from imu_skeleton_tracking import simulate
from imu_skeleton_tracking.estimation.initial_posture import is_posture_plausible
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, to_wxyz
from imu_skeleton_tracking.simulation import IDEAL, Imperfections, Stand


def create_harness(mounting_wxyz=None):
    harness = FilterHarness(LOWER_BODY)
    if mounting_wxyz is not None:
        harness.state.set_mountings(mounting_wxyz, Dimensions.from_height())
    return harness


def test_rest_without_mountings_initializes_no_joint():
    harness = create_harness()
    harness.process_frames(simulate([Stand(4)], seed=1).frames)
    assert (harness.state.links == Link.NONE).all() and not harness.event_log.initializations


def test_walking_initializes_all_joints_with_the_true_headings():
    simulation, harness = simulate_cached_walk(8.0, imperfections=IDEAL), create_harness()
    harness.process_frames(simulation.frames)
    (initialization,) = harness.event_log.initializations
    assert initialization.link == Link.MEASURED and len(initialization.joints) == 6
    true_wxyz = to_wxyz(simulation.R_world_imu[-1])
    assert compute_relative_error_deg(LOWER_BODY, harness.state.imus["wxyz"], true_wxyz).max() < 3


def test_known_mountings_initialize_at_rest_unless_the_pose_is_implausible():
    simulation = simulate([Stand(2)], seed=1)
    wxyz = simulation.mounting_wxyz.copy()
    wxyz[3] = multiply(from_axis_angle(0, np.pi / 2), wxyz[3])
    harness = create_harness(wxyz)
    harness.process_frames(simulation.frames)
    assert harness.state.links.tolist() == [Link.ASSUMED] * 2 + [Link.NONE] + [Link.ASSUMED] * 3


def test_rollback_does_not_undo_a_change_to_the_state():
    frames, harness = simulate_cached_walk().frames, create_harness()
    change_s = simulate_cached_walk().first_step_s + 1.0
    harness.process_frames(select_interval(frames, 0, change_s))
    assert (harness.state.links == Link.NONE).all()
    harness.state.fix_lever_arms()
    harness.state.reset_lever_arm((0, 0))
    harness.state.set_gyroscope_biases(np.array([2]), np.zeros(3), averaging_s=19.0)
    harness.process_frames(select_interval(frames, change_s))
    assert (harness.state.links == Link.MEASURED).all()
    assert harness.state.imus["bias_averaging_s"][2] >= 19.0


def test_restarted_sensor_is_initialized_from_later_samples_only():
    frames, harness = simulate_cached_walk().frames, create_harness()
    harness.process_frames(select_interval(frames, 0, 8))
    harness.initializer.restart_sensor(2)
    assert np.flatnonzero(harness.state.links == Link.NONE).tolist() == [1, 2]
    harness.process_frames(select_interval(frames, 8))
    latest = harness.event_log.initializations[-1]
    assert latest.joints.tolist() == [1, 2] and (latest.usable_since_s > 7.9).all()


@pytest.mark.parametrize("start_s", [5.0, 5.3, 5.6])
def test_known_mountings_initialize_within_a_second_while_walking(start_s):
    simulation = simulate_cached_walk(10.0, imperfections=Imperfections(soft_tissue=0))
    start, tracker = round(100 * start_s), create_tracker(simulation.mounting_wxyz)
    motion = tracker.update(simulation.checked_frames[start:])
    error_deg = np.degrees(motion.angles_rad - simulation.truth.angles_rad[start:])[105:, ::3]
    assert np.abs(error_deg).max() < 8 and np.sqrt(np.mean(error_deg**2, axis=0)).max() < 2


@pytest.mark.parametrize(
    ("pitches_deg", "expected"),
    [
        ((0, -90, 0, 0), [True] * 3),
        ((-35, -125, -60, -55), [True] * 3),
        ((0, 0, -40, -40), [True, False, True]),
        ((0, 0, 0, -60), [True, True, False]),
    ],
    ids=["seated", "recumbent", "hyperextended knee", "overextended ankle"],
)
def test_posture_is_plausible_within_the_joints_ranges(pitches_deg, expected):
    pitches_rad = np.radians([*pitches_deg, *pitches_deg[1:]])
    wxyz = multiply(from_axis_angle(2, np.arange(7.0)), from_axis_angle(1, pitches_rad))
    mounting_wxyz = simulate_cached_walk().mounting_wxyz
    is_plausible = is_posture_plausible(LOWER_BODY, multiply(wxyz, mounting_wxyz), mounting_wxyz)
    assert is_plausible.tolist() == 2 * expected
