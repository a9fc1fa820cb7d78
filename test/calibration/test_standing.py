"""Which samples the standing factor takes."""

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.factors.standing import StandingAccumulator
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import IDENTITY_WXYZ

SEGMENT_COUNT, JOINT_COUNT = LOWER_BODY.segment_count, LOWER_BODY.joint_count
UPRIGHT_WXYZ = np.tile(IDENTITY_WXYZ, (SEGMENT_COUNT, 1))


def create_upright_state(time_s, shank_rate_rad_s, group):
    """One sample in which no sensor is at rest."""
    rates_rad_s, is_set = np.zeros((1, SEGMENT_COUNT, 3)), np.zeros((1, SEGMENT_COUNT), bool)
    rates_rad_s[0, LOWER_BODY.shanks[0], 1] = shank_rate_rad_s
    return ChainState(
        time_s=np.array([time_s]),
        imu_wxyz=UPRIGHT_WXYZ[None],
        imu_position_m=np.zeros((1, SEGMENT_COUNT, 3)),
        angular_velocity_rad_s=rates_rad_s,
        contact=is_set,
        rest=is_set,
        joint_position_m=np.zeros((JOINT_COUNT, 2, 3)),
        joint_covariance_m2=np.eye(6 * JOINT_COUNT),
        epoch=np.zeros(SEGMENT_COUNT, int),
        group=np.full(SEGMENT_COUNT, group),
    )


@pytest.mark.parametrize(
    ("rates_rad_s", "group", "is_expected"),
    [
        pytest.param([0.2] * 8, 0, True, id="sway"),
        pytest.param([0.2] * 4, 0, False, id="too brief"),
        pytest.param([0.2, 0.2, 0.2, 0.8] * 4, 0, False, id="slow steps"),
        pytest.param([0.2] * 8, UNTRACKED, False, id="unknown tilt"),
    ],
)
def test_lasting_sway_counts_as_standing(rates_rad_s, group, is_expected):
    accumulator = StandingAccumulator(LOWER_BODY, np.ones(SEGMENT_COUNT, bool))
    for index, rate_rad_s in enumerate(rates_rad_s):
        accumulator.add_state(create_upright_state(0.1 * index, rate_rad_s, group))
    assert np.isfinite(accumulator.compute_factor(UPRIGHT_WXYZ).direction).all() == is_expected
