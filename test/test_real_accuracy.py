"""Two people against optical capture: a guard against regressions, not a validation."""

import numpy as np
import pytest
from walks import create_recording

from imu_skeleton_tracking import SEGMENTS, Parameters, read_recording, track
from imu_skeleton_tracking.evaluation.scores import score_motion
from imu_skeleton_tracking.io.motion_table import read_motion_table

FIRST_STEP_S = {"kuopio": 1.94, "neura": 11.47}  # from the start of the recording


def compute_errors_deg(directory, method, angle_zero, has_standing):
    """The references are zeroed in standing."""
    streams = read_recording(directory / "imu.csv").streams
    time_s = streams["pelvis"].time_s
    samples = np.stack([streams[name].samples for name in SEGMENTS], axis=1)
    first_step = np.searchsorted(time_s - time_s[0], FIRST_STEP_S[directory.name])
    start = 0 if has_standing else first_step
    parameters = Parameters(method=method, angle_zero=angle_zero)
    result = track(create_recording(time_s[start:], samples[start:]), parameters)
    motion, reference = result.motion, read_motion_table(directory / "reference.csv")
    assert motion.calibrated.all() and not result.notes
    return vars(score_motion(motion, reference.time_s, reference.wxyz, time_s[start]))


@pytest.mark.parametrize(
    ("method", "angle_zero", "has_standing", "limits_deg"),
    [
        ("fused", "standing", True, {"flexion": 3.7, "adduction": 4.0, "segment": 9.0}),
        ("fused", "anatomical", True, {"segment": 9.0}),
        ("fused", "anatomical", False, {"waveform": 3.0, "segment": 10.0}),
        ("baseline", "anatomical", True, {"waveform": 3.2, "flexion": 7.0, "segment": 16.0}),
    ],
)
def test_mean_error_of_real_walks(shared, method, angle_zero, has_standing, limits_deg):
    walks = [
        compute_errors_deg(shared / "recordings" / name, method, angle_zero, has_standing)
        for name in FIRST_STEP_S
    ]
    for metric, limit_deg in limits_deg.items():
        assert np.mean([errors[metric] for errors in walks]) <= limit_deg, metric
