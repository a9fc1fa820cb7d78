"""The walking detector on sensor sets that lack a common heading for two thighs."""

import numpy as np
import pytest
from known_mountings import SENSOR_SETS

from imu_skeleton_tracking import Parameters, simulate
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.layout import create_frame_dtype
from imu_skeleton_tracking.estimation.motion_detection.walking_detector import (
    WALKING_DETECTOR,
    update_walking_detector,
)
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import to_wxyz
from imu_skeleton_tracking.simulation import Sit, Stand, Walk
from imu_skeleton_tracking.supervision.posture_average import POSTURE


@pytest.mark.parametrize(("sensor_set", "has_mountings"), [("leg", False), ("no pelvis", True)])
def test_standing_up_is_not_walking(sensor_set, has_mountings):
    simulation = simulate([Stand(1), Sit(12), Stand(1), Walk(8)], seed=2, rate_hz=25)
    parameters = Parameters(segments=SENSOR_SETS[sensor_set])
    state = FilterState(LOWER_BODY, parameters, is_joint_active=parameters.is_joint_active)
    if has_mountings:
        state.set_mountings(simulation.mounting_wxyz, simulation.dimensions)
    frames = np.zeros(len(simulation.time_s), create_frame_dtype(LOWER_BODY))
    frames["wxyz"] = to_wxyz(simulation.R_world_imu)
    frames["rate_rad_s"] = simulation.frames.samples[..., 3:]
    frames["group"] = np.where(parameters.is_active, LOWER_BODY.segment_sides, -1)
    detector, record = np.zeros(1, WALKING_DETECTOR)[0], state.records.copy()[0]
    is_walking = np.array([update_walking_detector(detector, record, f, 0.04) for f in frames])
    rising_s = is_walking[(simulation.time_s > 7) & (simulation.time_s < 14)].sum() * 0.04
    assert rising_s < POSTURE.settling_s  # after which the slip detector would take a baseline
    assert is_walking[(simulation.time_s > 17) & (simulation.time_s < 20)].all()
