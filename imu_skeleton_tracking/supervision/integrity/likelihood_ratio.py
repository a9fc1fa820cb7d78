"""Generalised likelihood ratio (GLR) tests on the joint residuals, after Willsky and Jones.

A *hypothesis* is that one sensor's fault began at one time. There are two fault modes:

- **Slip.** The sensor rotates on its segment by θ. Its lever arms swing with no acceleration to
  match, which leaves H{R (θ × r)} in the residual of each of its joints.
- **Tilt drift.** Its orientation drifts, as after a step in gyroscope bias. Gravity then leaks
  into the acceleration of all its joints alike.
"""

import math
from typing import Any, NamedTuple

from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.linear_algebra import solve_symmetric
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    FORWARD,
    LEFT,
    UP,
    ZERO,
    Vec,
    add,
    as_mat,
    as_vec,
    cross,
    dot,
    matvec,
    norm,
    scale,
    store,
    store_mat,
)
from imu_skeleton_tracking.supervision.integrity.high_pass import (
    INPUT,
    OUTPUT,
    ROW_COUNT,
    IntervalTimes,
    clear_bank,
    update_high_pass,
)


class LikelihoodRatioOptions(NamedTuple):
    slip_duration_s: float = 0.2  # of the assumed ramp
    slip_prior_std_rad: float = 0.1  # against residuals that are taken as independent
    min_drift_age_s: float = 0.35  # before which a drift has displaced nothing


LIKELIHOOD_RATIO = LikelihoodRatioOptions()
# A hypothesis's channels: the rows of R times the ramp, then the tilt drift's displacement.
_CHANNEL_COUNT = 10

HYPOTHESIS = create_record_dtype(
    ("age_s", "f8"),
    ("slip_information", "f8", (3, 3)),
    ("slip_score", "f8", (3,)),
    ("drift_information", "f8"),
    ("drift_score", "f8", (2,)),
    # The estimates, and twice their log-likelihood ratios.
    ("slip_rad", "f8"),
    ("slip_rotation_rad", "f8", (3,)),
    ("slip_statistic", "f8"),
    ("tilt_rad", "f8"),
    ("tilt_statistic", "f8"),
)


def get_hypothesis_fields(model: KinematicModel, slot_count: int) -> list[tuple[Any, ...]]:
    """Each *slot* holds one hypothesis per sensor."""
    return [
        ("hypotheses", HYPOTHESIS, (slot_count, model.segment_count)),
        ("signature_banks", "f8", (slot_count, model.segment_count, ROW_COUNT, _CHANNEL_COUNT)),
    ]


@kernel
def get_pinned_slot(monitor: Record) -> int:
    """Return the slot of the hypotheses that raised an alarm."""
    return len(monitor.hypotheses) - 1


@kernel
def get_statistic(hypothesis: Record) -> float:
    return float(max(hypothesis.slip_statistic, hypothesis.tilt_statistic))


@kernel
def start_hypothesis(monitor: Record, slot: int, imu: int) -> None:
    hypothesis = monitor.hypotheses[slot, imu]
    clear_bank(monitor.signature_banks[slot, imu])
    store_mat(hypothesis.slip_information, (ZERO, ZERO, ZERO))
    store(hypothesis.slip_score, ZERO)
    store(hypothesis.drift_score, (0.0, 0.0))
    hypothesis.age_s = hypothesis.drift_information = 0.0
    hypothesis.slip_rad = hypothesis.slip_statistic = 0.0
    hypothesis.tilt_rad = hypothesis.tilt_statistic = 0.0


@kernel
def copy_hypothesis(monitor: Record, source: int, target: int, imu: int) -> None:
    monitor.hypotheses[target, imu] = monitor.hypotheses[source, imu]
    banks = monitor.signature_banks
    for row in range(ROW_COUNT):
        for channel in range(_CHANNEL_COUNT):
            banks[target, imu, row, channel] = banks[source, imu, row, channel]


@kernel
def update_hypothesis(
    monitor: Record, model: Record, slot: int, imu: int, times: IntervalTimes
) -> None:
    """Add the latest residuals of a sensor's joints to one of its hypotheses."""
    bank, hypothesis = monitor.signature_banks[slot, imu], monitor.hypotheses[slot, imu]
    age_s = hypothesis.age_s + times[1]
    ramp = min(age_s / LIKELIHOOD_RATIO.slip_duration_s, 1.0)
    for channel in range(9):
        bank[INPUT, channel] = ramp * monitor.signals[imu].mean_R[channel]
    bank[INPUT, 9] = GRAVITY_M_S2 * age_s**3 / 6  # at 1 rad/s
    hypothesis.age_s += times[0]
    update_high_pass(bank, times)
    for index in range(len(model.joints)):
        joint, residual = model.joints[index], monitor.joints[index]
        if imu in (joint.parent, joint.child) and residual.is_valid and residual.is_evidence:
            _add_residual(hypothesis, bank[OUTPUT], residual, int(imu == joint.child))
    _estimate_fault(hypothesis)


@kernel
def _add_residual(hypothesis: Record, signature: Floats, residual: Record, end: int) -> None:
    arm_m, weight = as_vec(residual.nominal_lever_arms_m[3 * end :]), residual.weight
    error_m = scale(as_vec(residual.residual_m), 1.0 - 2 * end)
    for axis in range(3):
        jacobian = cross(arm_m, as_vec(signature[3 * axis :]))
        for a in range(3):
            hypothesis.slip_score[a] += weight * jacobian[a] * error_m[axis]
            for b in range(3):
                hypothesis.slip_information[a, b] += weight * jacobian[a] * jacobian[b]
    hypothesis.drift_information += weight * signature[9] ** 2
    for axis in range(2):
        hypothesis.drift_score[axis] += weight * signature[9] * error_m[axis]


@kernel
def _estimate_fault(hypothesis: Record) -> None:
    A, prior = as_mat(hypothesis.slip_information), LIKELIHOOD_RATIO.slip_prior_std_rad**-2
    A = add(A[0], scale(FORWARD, prior)), add(A[1], scale(LEFT, prior)), add(A[2], scale(UP, prior))
    slip_rad = solve_symmetric(A, as_vec(hypothesis.slip_score))
    hypothesis.slip_rad = norm(slip_rad)
    store(hypothesis.slip_rotation_rad, slip_rad)
    hypothesis.slip_statistic = dot(slip_rad, as_vec(hypothesis.slip_score))
    score = math.hypot(hypothesis.drift_score[0], hypothesis.drift_score[1])
    rate_rad_s = score / (hypothesis.drift_information + 1e-9)
    hypothesis.tilt_rad, hypothesis.tilt_statistic = (
        rate_rad_s * hypothesis.age_s,
        rate_rad_s * score,
    )


@kernel
def _project_modes(
    monitor: Record, slot: int, imu: int, rotation_rad: Vec
) -> tuple[float, float, float]:
    """Return the slip's score and information, and the drift's score, along `rotation_rad`."""
    hypothesis, rows = monitor.hypotheses[slot, imu], monitor.signals[imu].mean_R
    leak = cross(matvec((as_vec(rows), as_vec(rows[3:]), as_vec(rows[6:])), rotation_rad), UP)
    return (
        dot(rotation_rad, as_vec(hypothesis.slip_score)),
        dot(rotation_rad, matvec(as_mat(hypothesis.slip_information), rotation_rad)),
        leak[0] * hypothesis.drift_score[0] + leak[1] * hypothesis.drift_score[1],
    )


@kernel
def compute_rotation_statistic(monitor: Record, slot: int, imu: int, rotation_rad: Vec) -> float:
    """Return the likelier mode's statistic for a given rotation, in the sensor's frame.

    It is negative if the residual contradicts that rotation, and near 0 if it cannot show it.
    """
    hypothesis = monitor.hypotheses[slot, imu]
    score, information, drift_score = _project_modes(monitor, slot, imu, rotation_rad)
    statistic, age_s = 2 * score - information, hypothesis.age_s
    if age_s > LIKELIHOOD_RATIO.min_drift_age_s:
        drift_information = hypothesis.drift_information * (norm(rotation_rad) / age_s) ** 2
        statistic = max(statistic, 2 * drift_score / age_s - drift_information)
    return statistic


@kernel
def project_hypothesis(monitor: Record, slot: int, imu: int, axis: Vec) -> tuple[float, float]:
    """Return the statistic and angle of the likelier mode, for a rotation about `axis`.

    `axis` is in the sensor's frame, of any length. The test is one-sided: evidence for the
    opposite rotation gives zero.
    """
    hypothesis, direction = monitor.hypotheses[slot, imu], scale(axis, 1 / (norm(axis) + 1e-12))
    score, information, drift_score = _project_modes(monitor, slot, imu, direction)
    slip_rad = max(score, 0.0) / (information + LIKELIHOOD_RATIO.slip_prior_std_rad**-2)
    rate_rad_s = max(drift_score, 0.0) / (hypothesis.drift_information + 1e-9)
    if rate_rad_s * drift_score > slip_rad * score:
        return rate_rad_s * drift_score, rate_rad_s * hypothesis.age_s
    return slip_rad * score, slip_rad
