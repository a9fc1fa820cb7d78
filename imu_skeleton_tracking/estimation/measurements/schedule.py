"""Which measurements enter one correction, and in which order."""

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.layout import POSITION, SLOW_DECIMATION, VELOCITY, Link
from imu_skeleton_tracking.estimation.measurements.ankle_velocity import add_ankle_zupt
from imu_skeleton_tracking.estimation.measurements.bone_length import add_bone_length_prior
from imu_skeleton_tracking.estimation.measurements.joint_center import (
    add_joint_constraint,
    compute_noise_scale,
)
from imu_skeleton_tracking.estimation.measurements.lever_arm import add_lever_arm_prior
from imu_skeleton_tracking.estimation.measurements.parallel_axes import (
    add_parallel_axes,
)
from imu_skeleton_tracking.estimation.measurements.zero_rate import add_zero_rate_update
from imu_skeleton_tracking.estimation.measurements.zero_velocity import (
    add_foot_zupt,
    add_velocity_prior,
)
from imu_skeleton_tracking.estimation.motion_detection.rest import is_at_rest
from imu_skeleton_tracking.model.kinds import NO_INDEX, JointKind, SegmentKind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel

_MAX_HOLD_S = 0.026  # a sample that is held for longer would corrupt the neighbours


@kernel
def add_measurements(state: Record) -> None:
    _add_ground_contacts(state)
    state.correction_count += 1
    slow_period_s = SLOW_DECIMATION * state.interval_s
    _add_joint_constraints(state, slow_period_s)
    are_lever_arms_free = state.size > state.lever_arm_start
    if state.has_lever_arm_prior:
        add_lever_arm_prior(state)
    elif state.has_length_prior and are_lever_arms_free and _is_slow_phase(state, 0):
        add_bone_length_prior(state, slow_period_s)
    for index in range(len(state.imus)):
        imu = state.imus[index]
        if imu.group == index:
            add_velocity_prior(state, index)
        if imu.group != UNTRACKED and is_at_rest(imu):
            add_zero_rate_update(state, index)


@kernel
def _is_slow_phase(state: Record, phase: int) -> bool:
    """Decimate, with a `phase` that spreads the slow measurements over the corrections."""
    return bool((state.correction_count + phase) % SLOW_DECIMATION == 0)


@kernel
def _has_shank_in_group(state: Record, imu: int) -> bool:
    for index in range(len(state.imus)):
        is_shank = state.model.segments[index].kind == SegmentKind.SHANK
        if is_shank and state.imus[index].group == state.imus[imu].group:
            return True
    return False


@kernel
def _add_ground_contacts(state: Record) -> None:
    """At each foot; else at the ankle below a shank; else, with no shank at all, below a thigh."""
    model = state.model
    for index in range(len(state.imus)):
        state.imus[index].since_zupt_s += state.interval_s
        state.imus[index].is_in_stance = False
    for index in range(len(state.imus)):
        imu, is_foot = state.imus[index], model.segments[index].kind == SegmentKind.FOOT
        if is_foot and imu.group != UNTRACKED and add_foot_zupt(state, index):
            imu.since_zupt_s = state.imus[imu.group].since_zupt_s = 0.0
    for index in range(len(model.joints)):
        child, kind = model.joints[index].child, model.joints[index].kind
        if kind == JointKind.KNEE:
            foot = model.indices[SegmentKind.FOOT.value, model.segments[child].side]
            is_lowest = foot == NO_INDEX or state.imus[foot].group == UNTRACKED
        else:
            is_lowest = kind == JointKind.HIP and not _has_shank_in_group(state, child)
        if is_lowest and state.links[index] != Link.NONE and add_ankle_zupt(state, index):
            state.imus[state.imus[child].group].since_zupt_s = 0.0


@kernel
def _add_joint_constraints(state: Record, slow_period_s: float) -> None:
    joints, parameters = state.model.joints, state.parameters
    for index in range(len(joints)):
        joint = joints[index]
        hold_s = max(state.imus[joint.parent].hold_s, state.imus[joint.child].hold_s)
        if state.links[index] != Link.NONE and hold_s < _MAX_HOLD_S:
            noise_scale = compute_noise_scale(state, index)
            variance = noise_scale * parameters.joint_velocity_noise**2 / state.interval_s
            add_joint_constraint(state, index, VELOCITY, variance)
            if _is_slow_phase(state, index):
                variance = noise_scale * parameters.joint_position_noise**2 / slow_period_s
                add_joint_constraint(state, index, POSITION, variance)
    for index in range(len(joints)):
        if state.links[index] != Link.NONE and _is_slow_phase(state, index + 1):
            has_shank = _has_shank_in_group(state, joints[index].child)
            add_parallel_axes(state, index, slow_period_s, has_shank)
