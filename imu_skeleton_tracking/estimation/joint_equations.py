"""Normal equations of each joint's two lever arms, from one window of raw samples.

Both sensors must agree on the joint centre's acceleration. In slow motion the sensors' own errors
are as large as that signal, so they are estimated as nuisance parameters and marginalised.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import JOINT_FIT, LeveledWindow, fit_joints
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, skew, to_matrix


class JointEquationOptions(NamedTuple):
    # Differentiated gyroscope noise shrinks the lever arms, so only about 1.5 Hz is passed.
    smoothing_std_s: float = 0.08
    decimation: int = 5  # of the joint fit's steps
    correlation_time_s: float = 0.3  # of the residual
    min_residual_m_s2: float = 0.002  # per axis
    # The heading search's ridge suits walking. This factor on the terms weakens it by its square.
    search_gain: float = 10.0
    min_residual_ratio: float = 1.2  # of the second-best heading over the best
    iteration_count: int = 3
    # Standard deviations of the priors, for consumer MEMS sensors.
    lever_arm_m: float = 0.3
    accelerometer_bias_m_s2: float = 0.1
    gyroscope_bias_rad_s: float = 0.02  # without rest at the start, it is unknown
    scale_error: float = 0.01
    tilt_rad: float = 0.02
    heading_rad: float = 0.2
    lag_s: float = 0.005


JOINT_EQUATIONS = JointEquationOptions()
_ARM_COUNT = 6  # the coordinates of two lever arms; also the index of the constant column
_SENSOR_STDS = (
    *[JOINT_EQUATIONS.accelerometer_bias_m_s2] * 3,
    *[JOINT_EQUATIONS.gyroscope_bias_rad_s] * 3,
    *[JOINT_EQUATIONS.scale_error] * 2,
)
_NUISANCE_STDS = np.array(
    [
        *_SENSOR_STDS * 2,
        *[JOINT_EQUATIONS.tilt_rad] * 2,
        JOINT_EQUATIONS.heading_rad,
        *[JOINT_EQUATIONS.gyroscope_bias_rad_s] * 3,  # the drift of those three
        JOINT_EQUATIONS.lag_s,
    ]
)
_GRAVITY_CROSS_M_S2 = skew(np.array([0.0, 0.0, GRAVITY_M_S2]))
_LEVER_ARM_PRIOR = np.eye(_ARM_COUNT) / JOINT_EQUATIONS.lever_arm_m**2


@dataclass(frozen=True)
class JointEquations:
    """P pairs of sensors (i, k) in one window."""

    information: Floats  # (P, 7, 7) whose quadratic form in (r_i, r_k, 1) is χ²
    sample_count: float  # of independent residuals, the expected minimum of χ²
    residual_m_s2: Floats  # (P,) RMS per axis
    acceleration_m_s2: Floats  # (P,) of the joint centre, RMS
    R_parent_child: Floats  # (P, 3, 3) the mean, between the IMU frames
    has_heading: Flags  # (P,) whether the relative heading in `R_parent_child` is unambiguous
    # (P, 2, 3, 3) in the IMU frames: the covariance of the relative angular velocity or, without
    # a heading, of each sensor's own.
    rate_covariance: Floats


def compute_joint_equations(window: LeveledWindow, pairs: Ints) -> JointEquations:
    """Linearise about the best relative heading of each of `pairs` (P, 2)."""
    options = JOINT_EQUATIONS
    fit = fit_joints(*(options.search_gain * window.terms[sensors] for sensors in pairs.T))
    R_yaw = to_matrix(from_axis_angle(2, fit.heading_rad))[:, None]
    columns = _compute_sensor_columns(window)
    parent, child = columns[pairs[:, 0]], R_yaw @ columns[pairs[:, 1]]
    step_s, length = options.decimation * JOINT_FIT.step_s, parent.shape[1]
    sample_count = 3 * length * step_s / options.correlation_time_s
    arms_m, variance = fit.lever_arms_m, np.square(fit.residual_m_s2 / options.search_gain) / 3
    centers = [
        each[..., :3] @ arms_m[:, end, None, :, None] + each[..., 3:4]
        for end, each in enumerate((parent, child))
    ]
    center_m_s2 = (centers[0] + centers[1])[..., 0] / 2
    design = np.concatenate(
        [
            parent[..., :3],
            -child[..., :3],
            parent[..., 3:4] - child[..., 3:4],
            parent[..., 4:],
            child[..., 4:],
            skew(center_m_s2),
            skew(center_m_s2) * (np.arange(length)[:, None, None] - length / 2) * step_s,
            np.gradient(center_m_s2, step_s, axis=1)[..., None],
        ],
        axis=-1,
    ).reshape(len(pairs), 3 * length, -1)
    moments = design.swapaxes(1, 2) @ design / (3 * length)
    for _ in range(options.iteration_count):
        variance = variance + options.min_residual_m_s2**2
        information = _marginalize_nuisance(moments * sample_count / variance[:, None, None])
        variance *= solve_lever_arms(information)[2] / sample_count
    has_heading = fit.second_best_residual_m_s2 > options.min_residual_ratio * fit.residual_m_s2
    rows = slice(None, None, options.decimation)
    R_parent, R_child = window.R_level_imu[pairs.T, rows]
    R_parent_child = R_parent.swapaxes(-1, -2) @ R_yaw @ R_child
    rates_rad_s = window.angular_velocity_rad_s[:, rows, None] @ window.R_level_imu[:, rows]
    return JointEquations(
        information,
        sample_count,
        np.sqrt(variance),
        fit.acceleration_m_s2 / options.search_gain,
        R_parent_child.mean(axis=1),
        has_heading,
        _compute_rate_covariance(
            rates_rad_s[pairs.T], R_parent_child * has_heading[:, None, None, None]
        ),
    )


def solve_lever_arms(information: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the lever arms (P, 2, 3), their covariances (P, 2, 3, 3) and χ² (P,)."""
    gradient = information[:, :_ARM_COUNT, _ARM_COUNT]
    covariance_m2 = np.linalg.inv(information[:, :_ARM_COUNT, :_ARM_COUNT] + _LEVER_ARM_PRIOR)
    arms_m = -(covariance_m2 @ gradient[..., None])[..., 0]
    chi_square = information[:, _ARM_COUNT, _ARM_COUNT] + (gradient * arms_m).sum(axis=1)
    marginals_m2 = np.einsum("peaeb->peab", covariance_m2.reshape(-1, 2, 3, 2, 3))
    return arms_m.reshape(-1, 2, 3), marginals_m2, np.maximum(chi_square, 0.0)


def _compute_rate_covariance(rates_rad_s: Floats, R_parent_child: Floats) -> Floats:
    """Return (P, 2, 3, 3) from the parents' and children's rates as row vectors (2, P, N, 1, 3)."""
    parent, child = rates_rad_s
    relative = [parent - child @ R_parent_child.swapaxes(-1, -2), child - parent @ R_parent_child]
    centered = np.stack(relative, axis=1)[..., 0, :]
    centered -= centered.mean(axis=2, keepdims=True)
    return np.asarray(centered.swapaxes(2, 3) @ centered / centered.shape[2])


def _compute_sensor_columns(window: LeveledWindow) -> Floats:
    """Return (S, N, 3, 12): `terms`, and their derivatives in the order of `_SENSOR_STDS`."""
    R, terms = window.R_level_imu, window.terms
    rates = np.concatenate([R, window.angular_velocity_rad_s[..., None]], axis=-1)
    tilts_rad = (rates.cumsum(axis=1) - rates / 2) * JOINT_FIT.step_s
    columns = np.concatenate([terms, R, _GRAVITY_CROSS_M_S2 @ tilts_rad, terms[..., 3:]], axis=-1)
    filtered = _create_filter_matrix(R.shape[1]) @ columns.reshape(*R.shape[:2], -1)
    return np.asarray(filtered.reshape(len(R), -1, *columns.shape[2:]))


@functools.lru_cache(maxsize=4)
def _create_filter_matrix(length: int) -> Floats:
    """Return the matrix that low-pass filters, decimates and detrends `length` steps."""
    time_s = np.arange(length) * JOINT_FIT.step_s
    offsets_s = time_s[:: JOINT_EQUATIONS.decimation, None] - time_s
    taps = np.exp(-0.5 * (offsets_s / JOINT_EQUATIONS.smoothing_std_s) ** 2)
    taps /= taps.sum(axis=1, keepdims=True)
    basis = np.linalg.qr(taps @ np.vander(time_s, 2))[0]
    return np.asarray(taps - basis @ (basis.T @ taps))


def _marginalize_nuisance(information: Floats) -> Floats:
    """Return the Schur complement (P, 7, 7) of the nuisance parameters with their priors."""
    size = _ARM_COUNT + 1
    nuisance = information[:, size:, size:] + np.diag(_NUISANCE_STDS**-2)
    cross = information[:, size:, :size]
    correction = cross.swapaxes(1, 2) @ np.linalg.solve(nuisance, cross)
    return np.asarray(information[:, :size, :size] - correction)
