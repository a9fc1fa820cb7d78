"""Time delay estimation per sensor, by greedy coordinate descent on the joint residuals."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import JOINT_FIT
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.validation.input_mapping import MappingCandidate
from imu_skeleton_tracking.validation.mapped_motion import HAS_SOFT_TISSUE_ARTIFACT, MappedMotion
from imu_skeleton_tracking.validation.task import Task


class LagEstimationOptions(NamedTuple):
    max_lag_s: float = 1.12
    grid_stride: int = 2  # steps of the joint fit between grid points
    min_grid_radius: int = 5
    min_overlap_s: float = 1.4  # of two shifted signals
    shifts_per_slice: int = 16
    # With more distinct lags than this, a small one is unlikely to be soft tissue artefact.
    max_distinct_lag_count: int = 3
    resolution_s: float = 0.008
    # Soft tissue gives the pelvis an apparent lag, and a lag matters least there.
    soft_tissue_allowance_s: float = 0.015
    # Gait is periodic, so a lag that is one stride longer fits nearly as well.
    penalty: float = 0.15
    penalty_per_s: float = 0.2
    soft_tissue_penalty_per_s: float = 0.3
    min_vertex_ratio: float = 0.3  # it bounds the gain from parabolic interpolation


LAG_ESTIMATION = LagEstimationOptions()
_GRID_STEP_S = LAG_ESTIMATION.grid_stride * JOINT_FIT.step_s


def estimate_lags(motion: MappedMotion, min_lag_s: float) -> Task[MappingCandidate]:
    """Lags below `min_lag_s` are ignored."""
    model, mapping = motion.model, motion.mapping
    curves = yield from _compute_residual_curves(motion)
    lag_s, total_gain = np.zeros(model.segment_count), 0.0
    for _ in range(2 * model.segment_count):
        distinct_count = len(np.unique(lag_s + mapping.lag_s[mapping.source]))
        if distinct_count > LAG_ESTIMATION.max_distinct_lag_count:
            min_lag_s = LAG_ESTIMATION.resolution_s
        groups = _list_groups(model) * motion.is_present
        gain, shift_s = max(
            (_search_group_shift(model, curves, lag_s, group, min_lag_s) for group in groups),
            key=lambda candidate: candidate[0],
        )
        if gain <= 0.0:
            break
        lag_s, total_gain = lag_s + shift_s, total_gain + gain
    input_lag_s = mapping.lag_s + lag_s[mapping.segments]
    is_usable = motion.is_present[mapping.segments]
    # Only differences are observable, so the median lag is defined as zero.
    usable_s = input_lag_s[is_usable]
    input_lag_s -= min(usable_s, key=lambda s: (np.abs(usable_s - s).sum().round(3), abs(s)))
    input_lag_s[~is_usable | (np.abs(input_lag_s) < min_lag_s / 2)] = 0.0
    return MappingCandidate(total_gain, replace(mapping, lag_s=input_lag_s))


def _compute_residual_curves(motion: MappedMotion) -> Task[Floats]:
    """Return each joint's normalised residual (J, G) over a symmetric grid of its child's lag."""
    options = LAG_ESTIMATION
    duration_s = min(window.terms.shape[1] for window in motion.leveled_windows) * JOINT_FIT.step_s
    max_lag_s = min(duration_s - options.min_overlap_s, options.max_lag_s)
    radius = max(int(max_lag_s / _GRID_STEP_S), options.min_grid_radius)
    curves = np.ones((motion.model.joint_count, 2 * radius + 1))
    for index in range(2 * radius + 1):
        shift = (index - radius) * options.grid_stride
        curves[motion.joints, index] = motion.compute_normalized_residuals(motion.joints, shift)
        if (index + 1) % options.shifts_per_slice == 0:
            yield
    return curves


@functools.cache
def _list_groups(model: KinematicModel) -> Ints:
    """Return 0/1 masks (K, S) of the sensors that may lag together: each one, and each subtree."""
    segments = np.arange(model.segment_count)
    subtrees = sorted(map(model.get_subtree, model.children.tolist()), key=len)
    groups = [*segments[:, None], *(subtree for subtree in subtrees if len(subtree) > 1)]
    return np.array([np.isin(segments, group) for group in groups], int)


def _search_group_shift(
    model: KinematicModel, curves: Floats, lag_s: Floats, group: Ints, min_lag_s: float
) -> tuple[float, Floats]:
    """Return the gain from the best shift of one group, and that shift per segment."""
    options, radius = LAG_ESTIMATION, curves.shape[1] // 2
    grid_s = np.arange(-radius, radius + 1) * _GRID_STEP_S
    signs = group[model.children] - group[model.parents]
    joints = [joint for joint in np.flatnonzero(signs) if np.ptp(curves[joint]) > 0]
    if not joints:
        return 0.0, lag_s
    joint_lag_s = lag_s[model.children] - lag_s[model.parents]
    residuals = np.array(
        [np.interp(joint_lag_s[j] + signs[j] * grid_s, grid_s, curves[j]) for j in joints]
    )
    # Parabolic interpolation of the squared residual locates a minimum between grid points.
    center = residuals[:, 1:-1]
    before, after = (
        ((neighbor / center) ** 2).mean(axis=0)
        for neighbor in (residuals[:, :-2], residuals[:, 2:])
    )
    vertex_offsets = np.where(
        np.minimum(before, after) > 1,
        (before - after) / (2 * np.maximum(before + after - 2, 1e-9)),
        0.0,
    )
    vertex_ratios = np.maximum(1 - (before - after) * vertex_offsets / 4, options.min_vertex_ratio)
    shifts_s = grid_s[1:-1] + vertex_offsets * _GRID_STEP_S
    has_artifact = HAS_SOFT_TISSUE_ARTIFACT[model.joint_kinds[joints]].all()
    penalty_per_s = options.penalty_per_s + has_artifact * options.soft_tissue_penalty_per_s
    gains = np.log(residuals[:, [radius]] / center).sum(axis=0)
    gains -= len(joints) / 2 * np.log(vertex_ratios)
    gains -= options.penalty + penalty_per_s * np.abs(shifts_s)
    best = int(np.argmax(gains))
    if abs(shifts_s[best]) < min_lag_s + has_artifact * options.soft_tissue_allowance_s:
        return 0.0, lag_s
    return float(gains[best]), shifts_s[best] * group
