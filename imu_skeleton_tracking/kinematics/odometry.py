"""One continuous world frame (REP 105), although the filter's changes at each initialisation.

The world's X is where the wearer first faced, and its origin is on the floor below the pelvis.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.strapdown import accumulate
from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    LEFT,
    ZERO,
    Vec,
    add,
    as_quat,
    as_vec,
    clip_norm,
    cross,
    from_yaw,
    inverse,
    rotate,
    scale,
    store,
    sub,
)


class OdometryOptions(NamedTuple):
    yaw_time_constant_s: float = 8.0
    max_correction_speed_m_s: float = 0.5
    chain_leak_s: float = 1.5  # longer than a stride


OPTIONS = OdometryOptions()
# How well each segment's Y axis shows the body's heading.
_HEADING_WEIGHT = tabulate_by_kind(
    {SegmentKind.THIGH: 1.0, SegmentKind.SHANK: 1.0, SegmentKind.FOOT: 0.1}, default=0.3
)


@kernel
def _compute_group_heading(state: Record, frame: Record, group: int) -> tuple[float, float]:
    """Return the heading of a group's valid segments in the filter's frame, and their weight."""
    x, y, total_weight = 0.0, 0.0, 0.0
    for segment in range(len(frame.group)):
        if frame.group[segment] == group and state.is_valid[segment]:
            left = rotate(as_quat(state.wxyz[segment]), LEFT)
            weight = _HEADING_WEIGHT[state.model.segments[segment].kind]
            x, y, total_weight = x + weight * left[1], y - weight * left[0], total_weight + weight
    return math.atan2(y, x), total_weight


@kernel
def _has_current_yaw(state: Record, frame: Record, segment: int) -> bool:
    return bool(state.yaw_initialization[segment] == frame.initialization_count[segment])


@kernel
def update_yaws(state: Record, frame: Record, dt_s: float) -> None:
    """Set each segment's yaw from its filter frame to the world.

    Where the chain is split, each smaller group slowly follows the heading of the largest.
    """
    main_group, max_weight = UNTRACKED, 0.0
    for group in range(len(frame.group)):
        if frame.group[group] == group:
            weight = _compute_group_heading(state, frame, group)[1]
            if weight > max_weight:
                main_group, max_weight = group, weight
    if main_group == UNTRACKED:
        return
    _update_group_yaw(state, frame, main_group, main_group, dt_s)
    for group in range(len(frame.group)):
        if group != main_group and frame.group[group] == group:
            _update_group_yaw(state, frame, group, main_group, dt_s)


@kernel
def _update_group_yaw(state: Record, frame: Record, group: int, main: int, dt_s: float) -> None:
    heading_rad, weight = _compute_group_heading(state, frame, group)
    if weight == 0:
        return
    yaw_rad, age_s = state.heading_rad - heading_rad, 0.0
    for segment in range(len(frame.group) - 1, -1, -1):
        if frame.group[segment] == group and _has_current_yaw(state, frame, segment):
            yaw_rad, age_s = state.yaw_rad[segment], state.yaw_age_s[segment]
    if group == main:
        state.heading_rad, age_s = heading_rad + yaw_rad, OPTIONS.yaw_time_constant_s
    else:
        error_rad = (state.heading_rad - heading_rad - yaw_rad + math.pi) % (2 * math.pi) - math.pi
        age_s = min(age_s + dt_s, OPTIONS.yaw_time_constant_s)
        yaw_rad += error_rad * dt_s / (age_s + 0.1)
    for segment in range(len(frame.group)):
        if frame.group[segment] == group:
            state.yaw_rad[segment], state.yaw_age_s[segment] = yaw_rad, age_s
            state.yaw_initialization[segment] = frame.initialization_count[segment]


@kernel
def compute_origin_in_imu(state: Record, segment: int) -> Vec:
    """Return a segment's origin in its IMU's frame, from the lever arms of its active joints."""
    total_m, count = ZERO, 0
    to_imu = inverse(as_quat(state.mounting_wxyz[segment]))
    for index in range(len(state.model.joints)):
        joint = state.model.joints[index]
        if not (state.is_active[joint.parent] and state.is_active[joint.child]):
            continue
        if joint.child == segment:
            return as_vec(state.lever_arms_m[index, 1])
        # The lumbar joint is no ball joint, so its centre counts only if no hip precedes it.
        if joint.parent == segment and not (count and joint.kind == JointKind.LUMBAR):
            offset_m = rotate(to_imu, as_vec(state.offsets_m[joint.child]))
            total_m = add(total_m, sub(as_vec(state.lever_arms_m[index, 0]), offset_m))
            count += 1
    return scale(total_m, 1 / max(count, 1))


@kernel
def compute_point_velocity(frame: Record, imu: int, point_m: Vec) -> Vec:
    """Return the velocity, in the filter's frame, of a point that is fixed in an IMU's frame."""
    in_imu = cross(as_vec(frame.rate_rad_s[imu]), point_m)
    return add(as_vec(frame.velocity_m_s[imu]), rotate(as_quat(frame.wxyz[imu]), in_imu))


@kernel
def _has_world_pose(state: Record, frame: Record, imu: int) -> bool:
    return bool(frame.group[imu] != UNTRACKED and _has_current_yaw(state, frame, imu))


@kernel
def update_origin(state: Record, frame: Record, dt_s: float) -> None:
    """Move the origin as the first tracked segment's moves: the pelvis's, or else a hip or knee.

    A ZUPT corrects the filter's position by centimetres at once. That is applied at a bounded rate.
    """
    for imu in range(len(frame.group)):
        if not _has_world_pose(state, frame, imu):
            continue
        point_m, to_world = compute_origin_in_imu(state, imu), from_yaw(state.yaw_rad[imu])
        velocity_m_s = rotate(to_world, compute_point_velocity(frame, imu, point_m))
        initialization = frame.initialization_count[imu]
        if state.reference_imu == imu and state.reference_initialization == initialization:
            # Both poses take the present `point_m`, so that a new lever arm moves nothing.
            before_m = rotate(as_quat(state.reference_wxyz), point_m)
            after_m = add(as_vec(frame.position_m[imu]), rotate(as_quat(frame.wxyz[imu]), point_m))
            actual_m = sub(after_m, add(as_vec(state.reference_position_m), before_m))
            predicted_m = scale(velocity_m_s, dt_s)
            correction_m = sub(rotate(to_world, actual_m), predicted_m)
            pending_m = add(as_vec(state.pending_correction_m), correction_m)
            applied_m = clip_norm(pending_m, OPTIONS.max_correction_speed_m_s * dt_s)
            store(state.pending_correction_m, sub(pending_m, applied_m))
            store(state.origin_m, add(as_vec(state.origin_m), add(predicted_m, applied_m)))
            state.reference_age_s += dt_s
        else:
            state.reference_age_s = 0.0
        state.reference_imu, state.reference_initialization = imu, initialization
        store(state.reference_position_m, as_vec(frame.position_m[imu]))
        store(state.reference_wxyz, as_quat(frame.wxyz[imu]))
        _update_chain_displacements(state, frame, velocity_m_s, dt_s)
        return


@kernel
def _update_chain_displacements(
    state: Record, frame: Record, origin_velocity_m_s: Vec, dt_s: float
) -> None:
    """Let each further chain's root swing about its nominal position, in the sagittal plane.

    Nothing measures where one chain is from another, so the relative velocity is integrated with a
    leak. Its lateral part is mostly heading error.
    """
    for index in range(len(state.model.joints)):
        root = state.model.joints[index].child
        if state.is_active[state.model.joints[index].parent] or not state.is_active[root]:
            continue
        x, _, z = scale(as_vec(state.chain_displacement_m[root]), -1 / OPTIONS.chain_leak_s)
        if _has_world_pose(state, frame, root):
            velocity_m_s = compute_point_velocity(frame, root, compute_origin_in_imu(state, root))
            velocity_m_s = rotate(from_yaw(state.yaw_rad[root]), velocity_m_s)
            relative = rotate(from_yaw(-state.heading_rad), sub(velocity_m_s, origin_velocity_m_s))
            x, z = x + relative[0], z + relative[2]
        accumulate(state.chain_displacement_m[root], (x, 0.0, z), dt_s)
