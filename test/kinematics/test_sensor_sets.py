"""The core on sensor sets other than the seven, with the true mountings."""

import numpy as np
import pytest
from walks import simulate_cached_walk

from imu_skeleton_tracking import Parameters, Tracker
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY

SENSOR_SETS = {
    "leg": ("thigh_l", "shank_l", "foot_l"),
    "hips": ("pelvis", "thigh_r", "thigh_l"),
    "no thighs": ("pelvis", "shank_r", "foot_r", "shank_l", "foot_l"),
}


@pytest.mark.parametrize("name", SENSOR_SETS)
def test_active_joints_are_given_and_each_chain_has_a_root(name):
    simulation, parameters = simulate_cached_walk(), Parameters(segments=SENSOR_SETS[name])
    frames, tracker, is_active = (
        simulation.checked_frames,
        Tracker(parameters),
        parameters.is_active,
    )
    tracker.update(frames[:900])
    covariance = np.tile(0.05**2 * np.eye(3), (7, 1, 1))
    tracker.set_mountings(
        Mountings(simulation.mounting_wxyz, covariance, np.ones((7, 6)), tracker.epochs)
    )
    motion = tracker.update(frames[900:])
    assert motion.calibrated.all() and (motion.is_active == is_active).all()
    flexion_error = (motion.angles_rad - simulation.truth.angles_rad[900:])[:, ::3]
    assert (np.isfinite(flexion_error) == parameters.is_joint_active).all()
    assert np.degrees(np.sqrt(np.nanmean(flexion_error**2))) < 4
    assert (np.isfinite(motion.in_parent).all(axis=2) == is_active).all()
    roots = LOWER_BODY.get_chain_roots(is_active)
    np.testing.assert_array_equal(motion.in_parent[:, roots, :3], motion.position_m[:, roots])
    assert [s.state == SegmentState.ABSENT for s in tracker.status()] == (~is_active).tolist()
