"""Sensor-to-segment assignment: a beam search of the model's tree over pairwise joint costs.

N inputs take O(N²) joint fits, and the search takes O(segment count · beam width · N) steps.
"""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import JOINT_FIT, LeveledWindow, fit_joints
from imu_skeleton_tracking.model.kinds import NO_INDEX, JointKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.validation.input_mapping import MappingCandidate
from imu_skeleton_tracking.validation.mapped_motion import (
    JOINT_RESIDUALS,
    MappedMotion,
    compute_acceleration_rms,
    select_shifted_terms,
)

_IS_CHILD_ABOVE_PARENT = tabulate_by_kind({JointKind.LUMBAR: True}, False)


class AssignmentOptions(NamedTuple):
    cost_margin: float = 0.3  # assignments within it of the best cost are ambiguous
    rate_floor_rad_s: float = 0.05  # it bounds the stance score
    prior_weight: float = 0.5  # of the acceleration and stance scores
    inversion_cost: float = 0.5  # of a joint whose sensors are in the wrong vertical order
    full_inversion_m: float = 0.1  # the height difference from which that cost is complete
    beam_width: int = 256


ASSIGNMENT = AssignmentOptions()


class AssignmentCosts(NamedTuple):
    """The mean over some windows, for N inputs.

    A chain fits equally well in reverse. All fields but the first resolve that: a child is below
    its parent, distal segments accelerate most, and a foot is stationary in stance.
    """

    log_residuals: Floats  # (N, N) symmetric
    inversions: Floats  # (N, N) from 0 to 1, if the row's sensor is below the column's
    log_acceleration: Floats  # (N,)
    stance_scores: Floats  # (N,)


def estimate_assignment(
    motion: MappedMotion, max_lag_s: float = 0.0
) -> tuple[MappingCandidate, Flags]:
    """Return the best permutation up to a left-right swap, and its unambiguous segments (S,).

    Each pair of sensors may have a relative lag of up to `max_lag_s`.
    """
    model, is_present = motion.model, motion.is_present
    identity, inputs = np.arange(model.segment_count), np.flatnonzero(is_present)
    terms = compute_assignment_costs(motion.leveled_windows, inputs, max_lag_s)
    sources, costs = search_assignments(model, terms, np.outer(is_present, is_present))
    _, (identity_cost,) = search_assignments(model, terms, np.diag(is_present))
    permutations = np.where(is_present, sources, identity)
    best = _match_sides(motion, permutations[:1], identity)[0]
    is_close = costs < costs[0] + ASSIGNMENT.cost_margin
    is_unambiguous = (_match_sides(motion, permutations[is_close], best) == best).all(axis=0)
    gain = float(identity_cost - costs[0]) - ASSIGNMENT.cost_margin
    mapping = replace(motion.mapping, source=motion.mapping.source[best])
    return MappingCandidate(gain, mapping), np.asarray(is_unambiguous)


def compute_assignment_costs(
    windows: list[LeveledWindow], inputs: Ints, max_lag_s: float = 0.0
) -> AssignmentCosts:
    """Fit all pairs of `inputs`, each at its best relative lag of up to `max_lag_s`."""
    count, max_shift = len(windows[0].terms), round(max_lag_s / JOINT_FIT.step_s)
    first, second = (inputs[indices] for indices in _list_pairs(len(inputs)))
    log_residuals, heights_m = np.zeros((2, count, count))
    log_acceleration, stance_scores = np.zeros((2, count))
    for window in windows:
        length = window.terms.shape[1] - max_shift
        fits = [
            fit_joints(*select_shifted_terms(window.terms, first, second, shift, length))
            for shift in range(-max_shift, max_shift + 1, 2)
        ]
        residuals_m_s2 = np.array([fit.residual_m_s2 for fit in fits])
        best = residuals_m_s2.argmin(axis=0), np.arange(len(first))
        log_residuals[first, second] += np.log(
            residuals_m_s2[best] + JOINT_RESIDUALS.residual_floor_m_s2
        )
        arms_m = np.array([fit.lever_arms_m for fit in fits])[best]
        up = window.R_level_imu[:, :, 2].mean(axis=1)
        heights_m[first, second] += (arms_m[:, 1] * up[second] - arms_m[:, 0] * up[first]).sum(
            axis=1
        )
        log_acceleration += np.log(compute_acceleration_rms(window.terms))
        stance_scores += _compute_stance_scores(window.angular_velocity_rad_s)
    depths_m = (heights_m.T - heights_m) / len(windows)
    return AssignmentCosts(
        (log_residuals + log_residuals.T) / len(windows),
        np.clip(depths_m / ASSIGNMENT.full_inversion_m, 0, 1),
        log_acceleration / len(windows),
        stance_scores / len(windows),
    )


def search_assignments(
    model: KinematicModel, terms: AssignmentCosts, is_allowed: Flags
) -> tuple[Ints, Floats]:
    """Return each segment's input (K, S) and the costs (K,) of the best assignments, in order.

    `is_allowed` (S, N) gives each segment's candidates. One without any gets NO_INDEX.
    """
    options, has_input = ASSIGNMENT, is_allowed.any(axis=1)
    priors = np.outer(model.depths, terms.log_acceleration)
    priors[model.feet] += terms.stance_scores
    sources, costs = np.full((1, model.segment_count), NO_INDEX), np.zeros(1)
    is_free = np.ones((1, is_allowed.shape[1]), bool)
    for segment in np.flatnonzero(has_input).tolist():
        extended = costs[:, None] - options.prior_weight * priors[segment]
        joint = model.parent_joints[segment]
        if joint != NO_INDEX and has_input[parent := model.parents[joint]]:
            is_upward = _IS_CHILD_ABOVE_PARENT[model.joint_kinds[joint]]
            inversions = terms.inversions.T if is_upward else terms.inversions
            extended += (terms.log_residuals + options.inversion_cost * inversions)[
                sources[:, parent]
            ]
        rows, inputs = np.nonzero(is_free & is_allowed[segment])
        kept = np.argsort(extended[rows, inputs])[: options.beam_width]
        rows, inputs = rows[kept], inputs[kept]
        sources, costs, is_free = sources[rows], extended[rows, inputs], is_free[rows]
        sources[:, segment], is_free[np.arange(len(rows)), inputs] = inputs, False
    return sources, costs


def _compute_stance_scores(angular_velocity_rad_s: Floats) -> Floats:
    """Return (S,) the log ratio of the mean angular rate to its 20th percentile."""
    rates = np.sort(np.linalg.norm(angular_velocity_rad_s, axis=2)) + ASSIGNMENT.rate_floor_rad_s
    return np.asarray(np.log(rates.mean(axis=1) / rates[:, rates.shape[1] // 5]))


@functools.cache
def _list_pairs(sensor_count: int) -> tuple[Ints, ...]:
    return np.triu_indices(sensor_count, 1)


def _match_sides(motion: MappedMotion, permutations: Ints, reference: Ints) -> Ints:
    """Swap left and right in each permutation that is then closer to `reference`."""
    is_present, mirror_segments = motion.is_present, motion.model.mirror_segments
    if (is_present != is_present[mirror_segments]).any():
        return permutations
    swapped = np.where(is_present, permutations[:, mirror_segments], permutations)
    is_closer = (swapped == reference).sum(axis=1) > (permutations == reference).sum(axis=1)
    return np.where(is_closer[:, None], swapped, permutations)
