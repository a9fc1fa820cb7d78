"""Trials of one strapping give one calibration."""

from dataclasses import replace

import numpy as np
import pytest
from walks import track_cached_walk

from imu_skeleton_tracking import read_recording, track_session
from imu_skeleton_tracking.batch.session import pool_calibrations
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    from_axis_angle,
    multiply,
)


@pytest.mark.parametrize("vague_count", [1, 5])
@pytest.mark.parametrize("error_deg", [8, 20])
def test_vague_trials_do_not_outvote_a_walk(vague_count, error_deg):
    walk = track_cached_walk().calibration
    vague = replace(
        walk,
        mounting_wxyz=multiply(from_axis_angle(2, np.radians(error_deg)), walk.mounting_wxyz),
        mounting_covariance_rad2=6 * walk.mounting_covariance_rad2,
    )
    pooled = pool_calibrations([vague] * vague_count + [walk])
    assert np.degrees(compute_angle_between(pooled.mounting_wxyz, walk.mounting_wxyz)).max() < 1.1


@pytest.mark.parametrize(
    ("person", "trial"),
    [("pp004", "chairrise_fast"), ("pp006", "chairrise_fast"), ("pp007", "sideways")],
)
def test_real_trial_without_walking_keeps_the_mountings_of_a_walk(shared, person, trial):
    directory = shared / "recordings" / "kiel" / person
    other, walk = track_session(
        [read_recording(directory / name / "imu.csv") for name in (trial, "walk_preferred")]
    )
    assert np.isfinite(other.motion.angles_rad).mean() >= 0.95
    angles_rad = compute_angle_between(
        other.calibration.mounting_wxyz, walk.calibration.mounting_wxyz
    )
    assert np.degrees(angles_rad).max() < 1
