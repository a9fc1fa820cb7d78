"""Outside ordinary walking, an angle is right or withheld, and the covariance follows the data."""

import dataclasses
import runpy

import numpy as np
import pytest
from walks import create_recording

from imu_skeleton_tracking import ANGLE_NAMES, read_recording, track

FRAME_COUNT = 2000


@pytest.fixture
def rigid(shared):
    pytest.importorskip("pandas")
    pytest.importorskip("scipy", minversion="1.15")
    return runpy.run_path(str(shared / "rigid_scenarios.py"))


def assert_right_or_withheld(rigid, scenario, seed, live):
    scenario = dataclasses.replace(scenario, poses=scenario.poses[:FRAME_COUNT])
    table, expected_deg, _ = rigid["simulate_scenario"](scenario, seed)
    samples = table.to_numpy()[:, 1:].reshape(len(table), -1, 6)
    motion = track(create_recording(table["time"].to_numpy(), samples), live=live).motion
    for name in expected_deg.columns[1:]:
        errors_deg = np.degrees(motion.angles_rad[:, ANGLE_NAMES.index(name)]) - expected_deg[name]
        assert (np.abs(errors_deg) > 10).sum() <= rigid["RATE_HZ"], name
        if name.startswith("knee") and not scenario.vibration_hz:
            assert np.sqrt(np.mean(errors_deg.to_numpy()[-500:] ** 2)) < 4, name


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    "name",
    ["recumbent_cycling", "upright_cycling", "crutch_lean", "sagittal_walk", "aliased_vibration"],
)
def test_rigid_scenario_is_right_or_withheld(rigid, name, live):
    assert_right_or_withheld(rigid, rigid["SCENARIOS"][name](), seed=1 + live, live=live)


@pytest.mark.parametrize("geometry", [(0.05, -0.64, 35, 0.5), (0.48, -0.4, -10, 1.4)])
def test_other_bicycle_is_right_or_withheld(rigid, geometry):
    scenario = rigid["Scenario"](rigid["create_cycling_poses"](*geometry), 0.6, roll_deg=3)
    assert_right_or_withheld(rigid, scenario, seed=3, live=True)


@pytest.mark.parametrize("trial", ["sideways", "chairrise_fast"])
def test_uninformative_trial_states_larger_covariance_or_none(shared, trial):
    def compute_variances(name):
        recording = read_recording(shared / "recordings/kiel/pp007" / name / "imu.csv")
        return np.trace(track(recording).calibration.mounting_covariance_rad2, axis1=1, axis2=2)

    walking_rad2 = compute_variances("walk_preferred")
    assert np.isfinite(walking_rad2).all()
    assert not (compute_variances(trial) < 1.5 * walking_rad2).any()
