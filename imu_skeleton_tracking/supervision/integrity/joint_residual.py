"""Each joint's parity residual: do its two sensors agree on how its centre moves?

    e = H{ (∬ aᵢ + Rᵢ rᵢ) − (∬ aₖ + Rₖ rₖ) }

a is a sensor's acceleration in the world, r its lever arm and H the high-pass filter. The residual
uses only the Kalman filter's orientations, and has lever arms of its own that adapt slowly, so
the filter cannot absorb a fault before a test sees it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.linear_algebra import solve_in_place
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    ZERO,
    as_quat,
    as_vec,
    cross,
    dot,
    matvec,
    scale,
    store,
    sub,
    to_matrix,
)
from imu_skeleton_tracking.supervision.integrity.high_pass import (
    INPUT,
    LOOP_POSITION,
    LOOP_VELOCITY,
    OUTPUT,
    ROW_COUNT,
    IntervalTimes,
    clear_bank,
    update_high_pass,
)


class ResidualOptions(NamedTuple):
    """The noise model is a fit to walking, turns, chair rises and running of ten people."""

    # The residual's variance per axis, in m², is this floor plus the two activity terms.
    floor_m2: float = 0.0004**2
    impact_gain_s2: float = 1e-4  # per squared velocity error of gaps and at the start
    impact_fraction: float = 0.003  # of the squared velocity step that an impact's sampling leaves
    # A turn on the spot has little acceleration, but swings the lever arms' errors along the
    # hinges. Its term saturates, and has half its size at that yaw rate.
    turn_variance_m2: float = 5e-6
    half_variance_yaw_rad_s: float = 0.4
    activity_time_constant_s: float = 0.4
    impact_time_constant_s: float = 0.35
    initial_velocity_error_m_s: float = 1.0
    replay_velocity_error_m_s: float = 0.5
    settled_velocity_error_m_s: float = 0.35
    min_motion_m2_s4: float = 0.25  # of both sensors' mean square acceleration
    # Each joint's ratio to that model is learned, within limits that a loose sensor exceeds.
    initial_variance_ratio: float = 1.5
    min_usual_variance_ratio: float = 0.7
    recent_time_constant_s: float = 0.7
    min_variance_ratio: float = 0.3
    max_variance_ratio: float = 6.0
    variance_time_constant_s: float = 8.0
    lever_arm_time_constant_s: float = 15.0
    # A hinge hides both lever arms' shift along its axis, until a pivot or a sidestep shows it.
    unobserved_std_m: float = 0.06
    correlation_count: float = 10.0  # of residuals that are worth one independent one
    creep_time_constant_s: float = 2.0
    lever_arm_prior_std_m: float = 0.004  # against residuals that are taken as independent
    lever_arm_period_s: float = 0.6  # a solution comes into use one period late


RESIDUAL = ResidualOptions()
# Soft tissue: the residual's variance per mean square acceleration, in s⁴.
_ACCELERATION_GAIN_S4 = tabulate_by_kind(
    {JointKind.KNEE: 8e-8, JointKind.ANKLE: 3e-8}, default=1.8e-7
)
# A sensor's channels: its open-loop position, then the rows of its rotation matrix.
_CHANNEL_COUNT = 12

SENSOR_SIGNALS = create_record_dtype(
    ("initialization_count", "i8"),  # of the filter, or -1 while untracked
    ("acceleration_m_s2", "f8", (3,)),  # the latest, in the world
    ("hold_s", "f8"),
    # Integrals of the acceleration since the interval's start, and sums over its samples.
    ("velocity_m_s", "f8", (3,)),
    ("position_m", "f8", (3,)),
    ("sums", "f8", (_CHANNEL_COUNT,)),
    ("mean_R", "f8", (9,)),  # of the last interval
    ("acceleration_mean_square", "f8"),
    ("velocity_variance", "f8"),
)
JOINT_RESIDUAL = create_record_dtype(
    ("is_valid", "?"),
    ("residual_m", "f8", (3,)),
    ("weight", "f8"),  # the inverse variance
    ("variance_ratio", "f8"),
    ("recent_variance_ratio", "f8"),
    ("excess_ratio", "f8"),  # of the recent variance to the usual one
    ("is_evidence", "?"),  # neither of its sensors is known to have failed
    ("is_moving", "?"),
    ("is_settled", "?"),  # the filters' transients have decayed
    ("variance_duration_s", "f8"),
    ("lever_arms_m", "f8", (6,)),
    ("next_lever_arms_m", "f8", (6,)),
    ("nominal_lever_arms_m", "f8", (6,)),  # the filter's, as of the last solution
    ("solution_age_s", "f8"),
    ("normal_equations", "f8", (6, 7)),
    ("lever_arm_covariance_m2", "f8", (6, 6)),
    # For the test of creep.
    ("recent_equations", "f8", (6, 7)),
    ("reference_lever_arms_m", "f8", (6,)),
    ("motion_duration_s", "f8"),
)


def get_residual_fields(model: KinematicModel) -> list[tuple[Any, ...]]:
    return [
        ("signals", SENSOR_SIGNALS, (model.segment_count,)),
        ("signal_banks", "f8", (model.segment_count, ROW_COUNT, _CHANNEL_COUNT)),
        ("joints", JOINT_RESIDUAL, (model.joint_count,)),
        ("system", "f8", (6, 7)),
        ("inversion", "f8", (6, 12)),
    ]


@kernel
def reset_signals(monitor: Record, frame: Record, imu: int) -> None:
    """Start a sensor's filters at its present motion, so that they have no transient."""
    signals, bank = monitor.signals[imu], monitor.signal_banks[imu]
    signals.initialization_count, signals.hold_s = frame.initialization_count[imu], 0.0
    signals.velocity_variance = RESIDUAL.initial_velocity_error_m_s**2
    store(signals.acceleration_m_s2, ZERO)
    _clear_interval(signals)
    clear_bank(bank)
    store(bank[LOOP_VELOCITY], scale(as_vec(frame.velocity_m_s[imu]), -1.0))
    R = to_matrix(as_quat(frame.wxyz[imu]))
    for row in range(3):
        channel = 3 + 3 * row
        store(bank[LOOP_POSITION, channel:], R[row])
        store(bank[LOOP_VELOCITY, channel:], cross(R[row], as_vec(frame.rate_rad_s[imu])))


@kernel
def integrate_signals(signals: Record, frame: Record, imu: int, dt_s: float) -> None:
    R, sample = to_matrix(as_quat(frame.wxyz[imu])), as_vec(frame.samples[imu])
    before = after = as_vec(signals.acceleration_m_s2)
    signals.hold_s += dt_s
    if abs(sample[0] + sample[1] + sample[2]) < math.inf:
        after = sub(matvec(R, sample), (0.0, 0.0, GRAVITY_M_S2))
        step = sub(after, before)
        fraction = 1.0 if signals.hold_s > 1.5 * dt_s else RESIDUAL.impact_fraction
        signals.velocity_variance += dot(step, step) * signals.hold_s**2 * fraction
        signals.hold_s = 0.0
    else:
        signals.velocity_variance += signals.acceleration_mean_square * signals.hold_s * dt_s
    signals.velocity_variance *= 1 - dt_s / RESIDUAL.impact_time_constant_s
    gain = dt_s / RESIDUAL.activity_time_constant_s
    signals.acceleration_mean_square += gain * (
        dot(after, after) - signals.acceleration_mean_square
    )
    store(signals.acceleration_m_s2, after)
    for axis in range(3):
        velocity_step = (before[axis] + after[axis]) * dt_s / 2
        signals.position_m[axis] += (signals.velocity_m_s[axis] + velocity_step / 2) * dt_s
        signals.velocity_m_s[axis] += velocity_step
        signals.sums[axis] += signals.position_m[axis]
        for column in range(3):
            signals.sums[3 + 3 * axis + column] += R[axis][column]


@kernel
def filter_signals(monitor: Record, imu: int, times: IntervalTimes, sample_count: int) -> None:
    """High-pass one interval of a sensor, and begin the next."""
    signals, bank = monitor.signals[imu], monitor.signal_banks[imu]
    for channel in range(_CHANNEL_COUNT):
        bank[INPUT, channel] = signals.sums[channel] / sample_count
    for channel in range(9):
        signals.mean_R[channel] = bank[INPUT, 3 + channel]
    update_high_pass(bank, times)
    for axis in range(3):  # the loop's frame follows the open-loop position, and stays bounded
        bank[LOOP_POSITION, axis] -= signals.position_m[axis]
        bank[LOOP_VELOCITY, axis] -= signals.velocity_m_s[axis]
    _clear_interval(signals)


@kernel
def _clear_interval(signals: Record) -> None:
    store(signals.position_m, ZERO)
    store(signals.velocity_m_s, ZERO)
    for channel in range(_CHANNEL_COUNT):
        signals.sums[channel] = 0.0


@kernel
def update_residual(
    monitor: Record, state: Record, index: int, dt_s: float, fits_arms: bool, fits_variance: bool
) -> None:
    """Set one joint's residual and weight, and learn its lever arms and its variance if told to."""
    joint, residual = state.model.joints[index], monitor.joints[index]
    if not residual.is_valid:
        residual.is_valid, residual.recent_variance_ratio = True, residual.variance_ratio
        _solve_lever_arms(monitor, state, index)
        _solve_lever_arms(monitor, state, index)
    banks, arms_m = monitor.signal_banks, residual.lever_arms_m
    outputs = banks[joint.parent, OUTPUT], banks[joint.child, OUTPUT]
    parent, child = monitor.signals[joint.parent], monitor.signals[joint.child]
    variance_m2 = (
        RESIDUAL.floor_m2
        + _ACCELERATION_GAIN_S4[joint.kind]
        * (parent.acceleration_mean_square + child.acceleration_mean_square)
        + RESIDUAL.impact_gain_s2 * (parent.velocity_variance + child.velocity_variance)
    )
    if joint.kind != JointKind.ANKLE:
        yaw_ratio = (monitor.yaw_rate_rad_s / RESIDUAL.half_variance_yaw_rad_s) ** 2
        variance_m2 += RESIDUAL.turn_variance_m2 * yaw_ratio / (1 + yaw_ratio)
    for end in range(2 if state.size > state.lever_arm_start else 0):  # while they are unfixed
        offset, swing = state.lever_arm_offsets[index, end], 0.0
        for channel in range(3, _CHANNEL_COUNT):
            swing += outputs[end][channel] ** 2
        for axis in range(offset, offset + 3):
            variance_m2 += state.covariance[axis, axis] * swing / 9
    ratio = min(
        max(residual.variance_ratio, RESIDUAL.min_variance_ratio), RESIDUAL.max_variance_ratio
    )
    lever_arm_variance_m2 = 0.0
    normal, decay = (
        residual.normal_equations,
        1 - residual.is_moving * dt_s / RESIDUAL.lever_arm_time_constant_s / 3,
    )
    recent, recent_decay = residual.recent_equations, 1 - dt_s / RESIDUAL.creep_time_constant_s / 3
    for axis in range(3):
        parent_row = as_vec(outputs[0][3 + 3 * axis :])
        child_row = scale(as_vec(outputs[1][3 + 3 * axis :]), -1.0)
        gap_m = outputs[0][axis] - outputs[1][axis]
        residual.residual_m[axis] = (
            gap_m + dot(parent_row, as_vec(arms_m)) + dot(child_row, as_vec(arms_m[3:]))
        )
        row = parent_row + child_row + (-gap_m,)
        for a in range(6):
            for b in range(6):
                lever_arm_variance_m2 += (
                    row[a] * residual.lever_arm_covariance_m2[a, b] * row[b] / 3
                )
        for a in range(6 if fits_arms else 0):
            for b in range(7):
                product = row[a] * row[b] / variance_m2
                normal[a, b] = decay * normal[a, b] + product
                recent[a, b] = recent_decay * recent[a, b] + product
    error = as_vec(residual.residual_m)
    residual.weight = 1 / (variance_m2 * ratio + lever_arm_variance_m2)
    observed = dot(error, error) / (3 * variance_m2)
    gain = dt_s / RESIDUAL.recent_time_constant_s
    residual.recent_variance_ratio += gain * (observed - residual.recent_variance_ratio)
    usual_ratio = max(residual.variance_ratio, RESIDUAL.min_usual_variance_ratio)
    residual.excess_ratio = residual.recent_variance_ratio / usual_ratio
    velocity_variance = parent.velocity_variance + child.velocity_variance
    residual.is_settled = velocity_variance < RESIDUAL.settled_velocity_error_m_s**2
    if fits_variance:
        residual.variance_duration_s = min(
            residual.variance_duration_s + dt_s, RESIDUAL.variance_time_constant_s
        )
        gain = dt_s / (residual.variance_duration_s + 1.0)
        observed = min(observed, 2 * RESIDUAL.max_variance_ratio)
        residual.variance_ratio += gain * (observed - residual.variance_ratio)
    if fits_arms:
        residual.solution_age_s += dt_s
        if residual.solution_age_s >= RESIDUAL.lever_arm_period_s:
            _solve_lever_arms(monitor, state, index)


@kernel
def _solve_lever_arms(monitor: Record, state: Record, index: int) -> None:
    """Ridge regression toward the filter's lever arms."""
    residual, system, inversion = monitor.joints[index], monitor.system, monitor.inversion
    residual.solution_age_s = 0.0
    for a in range(6):
        nominal_m = residual.nominal_lever_arms_m[a] = state.lever_arms_m[index, a // 3, a % 3]
        for b in range(7):
            system[a, b] = residual.normal_equations[a, b]
        system[a, a] += RESIDUAL.lever_arm_prior_std_m**-2
        system[a, 6] += RESIDUAL.lever_arm_prior_std_m**-2 * nominal_m
        for b in range(6):
            inversion[a, b] = residual.normal_equations[a, b] / RESIDUAL.correlation_count
            inversion[a, 6 + b] = a == b
        inversion[a, a] += RESIDUAL.unobserved_std_m**-2
    solve_in_place(system)
    solve_in_place(inversion)
    for a in range(6):
        for b in range(6):
            residual.lever_arm_covariance_m2[a, b] = inversion[a, 6 + b]
        residual.lever_arms_m[a] = residual.next_lever_arms_m[a]
        residual.next_lever_arms_m[a] = system[a, 6]


@kernel
def remove_common_excess(joints: np.ndarray) -> None:
    """A change of activity raises the variance at most joints, and a fault only at its own."""
    valid_count, common_ratio = 0, 1.0
    for index in range(len(joints)):
        valid_count += joints[index].is_valid
    for index in range(len(joints)):
        if not joints[index].is_valid:
            continue
        rank, ratio = 0, joints[index].excess_ratio
        for other in range(len(joints)):
            rank += joints[other].is_valid and joints[other].excess_ratio > ratio
        if rank == max(valid_count // 2, 2):
            common_ratio = max(ratio, 1.0)
    for index in range(len(joints)):
        joints[index].weight /= common_ratio
        joints[index].excess_ratio /= common_ratio
