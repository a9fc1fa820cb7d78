"""The generator of an exoskeleton's motion."""

import numpy as np
import pytest

from imu_skeleton_tracking import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.simulation import generate_rigid_motion
from imu_skeleton_tracking.simulation.clip import JOINT_ROWS


@pytest.mark.parametrize("kind", ["slow_steps", "chair_rises"])
def test_lowest_ankle_is_stationary_on_a_level_floor(kind):
    ankles_m = generate_rigid_motion(kind, 12, seed=1).joints_m[:, JOINT_ROWS[LOWER_BODY.ankles]]
    assert np.linalg.norm(np.diff(ankles_m, axis=0), axis=2).min(axis=1).max() < 1e-9
    assert np.ptp(ankles_m[..., 2].min(axis=1)) < 0.002


def test_unknown_motion_is_refused_with_the_choices():
    with pytest.raises(InputError, match="'rowing' is unknown, expected one of slow_steps"):
        generate_rigid_motion("rowing", 10)
