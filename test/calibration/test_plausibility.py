"""The anatomical checks of a prediction, on exact motion."""

import numpy as np
import pytest

from imu_skeleton_tracking.calibration.plausibility import is_prediction_plausible
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, to_matrix
from imu_skeleton_tracking.simulation import Stand, Walk, generate
from imu_skeleton_tracking.simulation.pedaling import generate_pedaling

OFFSETS_M = Dimensions.from_height().joint_offsets_m
# Each sensor is 0.2 m below its segment's origin.
LEVER_ARMS_M = np.stack([OFFSETS_M, 0 * OFFSETS_M], axis=1) + [0, 0, 0.2]


def check_prediction(clip, error_wxyz=(1.0, 0, 0, 0), segments=slice(None), std_m=0.01):
    window = to_matrix(clip.wxyz[-round(clip.rate_hz) :: round(clip.rate_hz / 10)])
    mountings = np.tile(np.eye(3), (LOWER_BODY.segment_count, 1, 1))
    mountings[segments] = to_matrix(np.array(error_wxyz))
    covariance_m2 = np.broadcast_to(std_m**2 * np.eye(3), (*LEVER_ARMS_M.shape, 3))
    return is_prediction_plausible(mountings, window, LEVER_ARMS_M, covariance_m2)


@pytest.fixture(scope="module", params=["walking", "pedaling"])
def clip(request):
    if request.param == "pedaling":
        return generate_pedaling(2.0, seed=1)
    return generate([Stand(1), Walk(4)], seed=1)


def test_true_mountings_are_plausible(clip):
    assert check_prediction(clip)


@pytest.mark.parametrize("axis", range(3))
def test_half_turn_is_rejected(clip, axis):
    assert not check_prediction(clip, from_axis_angle(axis, np.pi))


def test_thigh_pitch_is_rejected_only_if_joint_centers_are_known(clip):
    error_wxyz = from_axis_angle(1, np.radians(22))
    assert not check_prediction(clip, error_wxyz, LOWER_BODY.thighs)
    assert check_prediction(clip, error_wxyz, LOWER_BODY.thighs, std_m=0.1)
