"""The anthropometric prior: bones have human proportions, and left and right are equal.

Skin motion biases the joint centres, above all the hips, and a bias does not average out. The data
would outweigh a prior that is applied once within seconds, so this one is repeated during motion.
"""

from typing import NamedTuple

from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.estimation.update import add_jacobian_block, add_row
from imu_skeleton_tracking.model.dimensions import STANDARD_HEIGHT_M
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import Vec, as_vec, norm, scale, sub


class BoneLengthOptions(NamedTuple):
    """Noise densities are in m/√Hz, for legs that swing at `walking_rate_rad_s`."""

    hip_width_noise: float = 0.008
    symmetry_noise: float = 0.02
    ratio_noise: float = 0.04
    length_noise: float = 0.15
    known_length_noise: float = 0.03  # with `height_m`
    walking_rate_rad_s: float = 1.5
    max_length_m: float = 0.48  # of a thigh or shank, at a height of 2 m
    min_length_m: float = 0.03  # below this, a bone's direction is undefined


OPTIONS = BoneLengthOptions()


@kernel
def _compute_bone_vector(state: Record, bone: Record) -> Vec:
    first = as_vec(state.lever_arms_m[bone.joints[0], bone.ends[0]])
    return sub(first, as_vec(state.lever_arms_m[bone.joints[1], bone.ends[1]]))


@kernel
def _is_observed(state: Record, bone: Record) -> bool:
    is_linked = state.links[bone.joints[0]] == state.links[bone.joints[1]] == Link.MEASURED
    return bool(is_linked and norm(_compute_bone_vector(state, bone)) > OPTIONS.min_length_m)


@kernel
def _is_leg_bone(state: Record, bone: Record) -> bool:
    return bool(state.model.segments[bone.segment].side != Side.CENTER)


@kernel
def _add_length_term(state: Record, row: Record, bone: Record, factor: float) -> None:
    """Add `factor` times a bone's length to what the row predicts."""
    vector = _compute_bone_vector(state, bone)
    row.residual -= factor * norm(vector)
    for index in range(2):
        offset = state.lever_arm_offsets[bone.joints[index], bone.ends[index]]
        add_jacobian_block(row, offset, scale(vector, (1 - 2 * index) * factor / norm(vector)))


@kernel
def add_bone_length_prior(state: Record, period_s: float) -> None:
    bones, bone_count = state.model.bones, state.model.bone_count
    rate_sum, leg_bone_count, length_sum_m, ratio_sum = 0.0, 0, 0.0, 0.0
    for index in range(bone_count):
        bone = bones[index]
        leg_bone_count += _is_leg_bone(state, bone)
        if _is_leg_bone(state, bone) and _is_observed(state, bone):
            rate_sum += state.imus[bone.segment].rate_mean_square
            length_sum_m += norm(_compute_bone_vector(state, bone))
            ratio_sum += bone.height_ratio
    relative_rate = rate_sum / max(leg_bone_count, 1) / OPTIONS.walking_rate_rad_s**2
    if relative_rate < 0.01:
        return
    variance_scale = max(1 / relative_rate, 0.5) / period_s
    for index in range(bone_count):
        if _is_observed(state, bones[index]):
            _add_absolute_length(state, bones[index], length_sum_m / ratio_sum, variance_scale)
    _add_length_ratios(state, True, OPTIONS.symmetry_noise**2 * variance_scale)
    _add_length_ratios(state, False, OPTIONS.ratio_noise**2 * variance_scale)


@kernel
def _add_absolute_length(
    state: Record, bone: Record, estimated_height_m: float, variance_scale: float
) -> None:
    height_m = state.parameters.height_m
    if not _is_leg_bone(state, bone):
        height_m = height_m or (estimated_height_m + STANDARD_HEIGHT_M) / 2
        length_m, noise = bone.height_ratio * height_m, OPTIONS.hip_width_noise
    elif height_m:
        length_m, noise = bone.height_ratio * height_m, OPTIONS.known_length_noise
    elif norm(_compute_bone_vector(state, bone)) > OPTIONS.max_length_m:
        length_m, noise = OPTIONS.max_length_m, OPTIONS.known_length_noise / 2
    else:
        length_m, noise = bone.height_ratio * STANDARD_HEIGHT_M, OPTIONS.length_noise
    _add_length_term(state, add_row(state, length_m, noise**2 * variance_scale), bone, 1.0)


@kernel
def _add_length_ratios(state: Record, across_sides: bool, variance: float) -> None:
    """Relate each leg bone to its mirror image, or else to the next bone of its leg."""
    model = state.model
    for first_index in range(model.bone_count):
        for second_index in range(first_index + 1, model.bone_count):
            first, second = model.bones[first_index], model.bones[second_index]
            one, other = model.segments[first.segment], model.segments[second.segment]
            is_pair = one.mirror == second.segment if across_sides else one.side == other.side
            if is_pair and _is_observed(state, first) and _is_observed(state, second):
                row = add_row(state, 0.0, variance)
                _add_length_term(state, row, first, 1.0)
                _add_length_term(state, row, second, -first.height_ratio / second.height_ratio)
