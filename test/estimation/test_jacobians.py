"""Each measurement model and the transition, against finite differences."""

import numpy as np
import pytest

from imu_skeleton_tracking import Parameters
from imu_skeleton_tracking.estimation.filter_state import INITIAL_STD, FilterState
from imu_skeleton_tracking.estimation.layout import (
    CORRECTION_PERIOD_S,
    IMU_SIZE,
    POSITION,
    VELOCITY,
    Link,
    compute_row_capacity,
)
from imu_skeleton_tracking.estimation.measurements.bone_length import add_bone_length_prior
from imu_skeleton_tracking.estimation.measurements.floor_height import add_floor_constraint
from imu_skeleton_tracking.estimation.measurements.joint_center import add_joint_constraint
from imu_skeleton_tracking.estimation.measurements.lever_arm import add_lever_arm_prior
from imu_skeleton_tracking.estimation.measurements.parallel_axes import add_parallel_axes
from imu_skeleton_tracking.estimation.measurements.zero_rate import add_zero_rate_update
from imu_skeleton_tracking.estimation.measurements.zero_velocity import add_zupt
from imu_skeleton_tracking.estimation.propagation import apply_transition
from imu_skeleton_tracking.estimation.smoother import apply_transposed_transition
from imu_skeleton_tracking.estimation.strapdown import (
    close_interval,
    integrate_sample,
    open_interval,
)
from imu_skeleton_tracking.estimation.update import apply_update
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics import so3_batch
from imu_skeleton_tracking.numerics.records import copy_records

STEP = 1e-6
SIZE = IMU_SIZE * LOWER_BODY.segment_count + 6 * LOWER_BODY.joint_count
LEVER_ARM_M = (0.1, -0.02, 0.05)
MEASUREMENTS = {
    "joint position": lambda state: add_joint_constraint(state, 1, POSITION, 1.0),
    "joint velocity": lambda state: add_joint_constraint(state, 3, VELOCITY, 1.0),
    "zero velocity": lambda state: add_zupt(state, 3, LEVER_ARM_M, 1.0),
    "floor height": lambda state: add_floor_constraint(state, 6, LEVER_ARM_M),
    "zero rate": lambda state: add_zero_rate_update(state, 2),
    "knee axis": lambda state: add_parallel_axes(state, 4, 1.0, True),
    "bone length": lambda state: add_bone_length_prior(state, 1.0),
    "lever arm": add_lever_arm_prior,
}


def create_random_state():
    rng = np.random.default_rng(0)
    states = copy_records(FilterState(LOWER_BODY, Parameters(height_m=1.7)).records)
    state, imus, intervals = states[0], states[0]["imus"], states[0]["intervals"]
    state["interval_s"], state["links"] = 0.04, Link.MEASURED
    state["lever_arms_m"] = rng.normal(0, 0.2, (6, 2, 3))
    imus["group"], imus["has_mounting"], imus["rate_mean_square"] = 0, True, 2.0
    imus["mounting_wxyz"], imus["wxyz"] = so3_batch.normalize(rng.normal(size=(2, 7, 4)))
    intervals["R"] = so3_batch.to_matrix(imus["wxyz"])
    intervals["R_dot"] = intervals["R"] @ so3_batch.skew(rng.normal(size=(7, 3)))
    for name in ("position_m", "velocity_m_s", "specific_force_m_s2"):
        intervals[name] = rng.normal(size=(7, 3))
    return states


def perturb_state(states, error):
    """Return the interval's means for a state that is off by `error` throughout it.

    A gyroscope bias error is left out of `R_dot`, as it is of the point-velocity Jacobian.
    """
    states = copy_records(states)
    start, intervals = states[0]["lever_arm_start"], states[0]["intervals"]
    blocks = error[:start].reshape(7, 5, 3)
    rotation = so3_batch.to_matrix(so3_batch.exp(blocks[:, 2]))
    intervals["position_m"] += blocks[:, 0]
    intervals["velocity_m_s"] += blocks[:, 1]
    intervals["R"], intervals["R_dot"] = rotation @ intervals["R"], rotation @ intervals["R_dot"]
    intervals["rate_rad_s"] -= blocks[:, 3]
    states[0]["lever_arms_m"] += error[start:].reshape(6, 2, 3)
    return states


def get_dense_rows(state):
    rows = state["rows"][: state["row_count"]]
    H = np.zeros((len(rows), SIZE))
    for dense, row in zip(H, rows, strict=True):
        offsets = row["block_offsets"][: row["block_count"]]
        for offset, block in zip(offsets, row["blocks"], strict=False):
            dense[offset : offset + 3] += block
    return rows["residual"].copy(), H, rows["variance"].copy()


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_measurement_jacobian(name):
    def compute_rows(error):
        state = perturb_state(nominal, error)[0]
        MEASUREMENTS[name](state)
        return get_dense_rows(state)

    nominal = create_random_state()
    residual, H, _ = compute_rows(np.zeros(SIZE))
    numeric = [(residual - compute_rows(STEP * unit)[0]) / STEP for unit in np.eye(SIZE)]
    assert np.abs(H).max() > 0.1
    np.testing.assert_allclose(H, np.transpose(numeric), atol=1e-5)


def test_omitted_bias_term_is_small_against_the_joint_velocity_noise():
    omitted_m_s = INITIAL_STD.gyroscope_bias_rad_s * 0.3
    assert omitted_m_s <= 0.051 * Parameters().joint_velocity_noise / CORRECTION_PERIOD_S**0.5


def compute_transition_matrix(interval, dt_s):
    F = np.eye(IMU_SIZE)
    apply_transition(F, 0, interval, dt_s, IMU_SIZE)
    return F


def test_transition_is_the_derivative_of_the_strapdown_integration():
    dt_s, sample = 1e-3, np.array([3.0, -2.0, 9.0, 1.0, 2.0, -0.5])

    def integrate_with_error(error):
        state = create_random_state()[0]
        imu, interval = state["imus"][0], state["intervals"][0]
        imu["position_m"], imu["velocity_m_s"], rotation, *biases = error.reshape(5, 3)
        imu["gyroscope_bias"], imu["accelerometer_bias"] = biases
        imu["wxyz"] = so3_batch.multiply(so3_batch.exp(rotation), imu["wxyz"])
        imu["sample"] = sample
        open_interval(interval)
        integrate_sample(imu, interval, sample, dt_s)
        close_interval(interval, dt_s)
        return imu, interval

    nominal, interval = integrate_with_error(np.zeros(IMU_SIZE))
    numeric = np.zeros((IMU_SIZE, IMU_SIZE))
    for column, unit in zip(numeric.T, np.eye(IMU_SIZE), strict=True):
        imu, _ = integrate_with_error(STEP * unit)
        rotation = so3_batch.log(
            so3_batch.multiply(imu["wxyz"], so3_batch.inverse(nominal["wxyz"]))
        )
        linear = [imu[name] - nominal[name] for name in ("position_m", "velocity_m_s")]
        column[:] = np.concatenate([*linear, rotation, STEP * unit[9:]]) / STEP
    np.testing.assert_allclose(compute_transition_matrix(interval, dt_s), numeric, atol=1e-5)


def test_smoother_applies_the_transposed_transition():
    interval = create_random_state()[0]["intervals"][0]
    adjoint = np.random.default_rng(1).normal(size=IMU_SIZE)
    expected = compute_transition_matrix(interval, 0.04).T @ adjoint
    apply_transposed_transition(adjoint, 0, interval["R"], interval["specific_force_m_s2"], 0.04)
    np.testing.assert_allclose(adjoint, expected, atol=1e-12)


@pytest.mark.parametrize("size", [SIZE, IMU_SIZE * LOWER_BODY.segment_count])
def test_sequential_update_equals_the_dense_kalman_update(size):
    state, root = create_random_state()[0], np.random.default_rng(2).normal(size=(size, size))
    state["size"] = size
    state["covariance"] = np.pad(root @ root.T / size, (0, len(state["covariance"]) - size))
    for joint in range(5):
        add_joint_constraint(state, joint, VELOCITY, 25.0)
    residual, H, variance = get_dense_rows(state)
    P, H = state["covariance"][:size, :size].copy(), H[:, :size]
    K = P @ H.T @ np.linalg.inv(H @ P @ H.T + np.diag(variance))
    apply_update(state)
    np.testing.assert_allclose(state["correction"][:size], K @ residual, atol=1e-10)
    np.testing.assert_allclose(state["covariance"][:size, :size], P - K @ H @ P, atol=1e-10)


def test_row_beyond_the_capacity_raises():
    state = create_random_state()[0]
    state["row_count"] = compute_row_capacity(LOWER_BODY) - 2
    with pytest.raises(IndexError, match="row_count"):
        add_zupt(state, 3, LEVER_ARM_M, 1.0)
