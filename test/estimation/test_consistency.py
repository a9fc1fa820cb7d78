"""The filter's covariance against its true error (NEES), and its innovations (NIS).

The noise parameters include real soft tissue, so the filter is conservative on rigid segments.
"""

import functools

import numpy as np
import pytest
from filter_harness import FilterHarness
from walks import simulate_cached_walk

from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.so3_batch import inverse, log, multiply, to_wxyz
from imu_skeleton_tracking.simulation import Imperfections


def compute_nees(error, covariance):
    """Return it per degree of freedom, so that 1 is consistent."""
    return np.einsum("...a,...ab,...b", error, np.linalg.inv(covariance), error) / 3


@functools.cache
def compute_statistics(soft_tissue):
    """Return the NEES of the joints' rotations (J,), that of the lever arms (J,), and the NIS."""
    rotation_nees, lever_arm_nees, nis = [], [], []
    for seed in range(3):
        simulation = simulate_cached_walk(
            20.0, seed, imperfections=Imperfections(soft_tissue=soft_tissue)
        )
        harness, true_wxyz = FilterHarness(LOWER_BODY), to_wxyz(simulation.R_world_imu)
        harness.process_frames(simulation.frames[:600])
        for stop in range(610, 2000, 10):
            harness.process_frames(simulation.frames[stop - 10 : stop])
            frame, record = (
                harness.history.frames[harness.history.count - 1],
                harness.state.records[0],
            )
            error = multiply(true_wxyz[stop - 1], inverse(frame["wxyz"]))
            relative = log(multiply(inverse(error[LOWER_BODY.parents]), error[LOWER_BODY.children]))
            rotation_nees.append(compute_nees(relative, frame["joint_covariance_rad2"]))
            nis.extend(record["rows"]["normalized_innovation"][: record["row_count"]] ** 2)
        error_m = harness.state.lever_arms_m - simulation.joint_position_m
        lever_arm_nees.extend(compute_nees(error_m, harness.state.get_lever_arm_marginals()).T)
    return np.mean(rotation_nees, axis=0), np.mean(lever_arm_nees, axis=0), np.mean(nis)


@pytest.mark.parametrize("soft_tissue", [0, 1])
def test_innovations_are_within_their_covariance(soft_tissue):
    assert 0.003 < compute_statistics(soft_tissue)[2] < 1


def test_rotation_covariance_covers_the_error_of_rigid_segments():
    nees = compute_statistics(0)[0]
    assert nees.max() < 1.5 and nees.mean() > 0.1


def test_soft_tissue_at_most_doubles_the_rotation_error_over_its_deviation():
    assert compute_statistics(1)[0].mean() < 2**2


def test_lever_arm_covariance_covers_soft_tissue_and_the_repeated_length_prior():
    nees = compute_statistics(1)[1]
    assert nees.max() < 3 and nees.mean() > 0.2
