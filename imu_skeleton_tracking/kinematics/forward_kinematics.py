"""Segment poses and joint angles from IMU poses and mountings (T2)."""

import math

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.kinematics.floor_tracking import compute_sole_point, update_floor
from imu_skeleton_tracking.kinematics.odometry import (
    compute_origin_in_imu,
    compute_point_velocity,
    update_origin,
    update_yaws,
)
from imu_skeleton_tracking.kinematics.segment_state import SegmentState, Tracking
from imu_skeleton_tracking.kinematics.skin_twist import remove_skin_twist
from imu_skeleton_tracking.kinematics.uncertainty import write_angle_stds
from imu_skeleton_tracking.model.angles import compute_clinical_angles, compute_clinical_rates
from imu_skeleton_tracking.model.kinds import NO_INDEX, ROOT, JointKind, SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Codes, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    UP,
    Quat,
    Vec,
    add,
    as_quat,
    as_vec,
    clip_norm,
    exp,
    from_yaw,
    inverse,
    log,
    multiply,
    norm,
    normalize,
    rotate,
    scale,
    store,
    sub,
    to_matrix,
)

_MAX_LENGTH_RATE_M_S = 0.02
_NAN_VEC = (math.nan, math.nan, math.nan)
_NAN_QUAT = (math.nan, math.nan, math.nan, math.nan)


@kernel
def compute_poses(
    states: np.ndarray, frames: np.ndarray, start: int, stop: int, poses: np.ndarray, offset: int
) -> None:
    """From the frame records `frames[start:stop]` into `poses[offset:]`."""
    state = states[0]
    for index in range(start, stop):
        frame, pose = frames[index], poses[offset + index - start]
        dt_s = min(max(frame.time_s - state.time_s, 0.0), 0.1)
        state.time_s = frame.time_s
        _blend_toward_targets(state, dt_s)
        _orient_segments(state, frame, pose)
        update_yaws(state, frame, dt_s)
        update_origin(state, frame, dt_s)
        for segment in range(len(state.is_valid)):
            q = multiply(from_yaw(state.yaw_rad[segment]), as_quat(state.wxyz[segment]))
            store(pose.wxyz[segment], q if state.is_valid[segment] else _NAN_QUAT)
        if not state.is_grounded and (
            state.is_valid[ROOT] or (not state.is_active[ROOT] and state.is_valid.any())
        ):
            _set_origin_on_floor(state, frame, pose)
        _write_chain(state, frame, pose)
        _write_root_twist(state, frame, pose)
        if state.is_grounded:
            update_floor(state, frame, pose, dt_s)


@kernel
def get_segment_states(states: np.ndarray, frames: np.ndarray, index: int, out: Codes) -> None:
    for segment in range(len(out)):
        out[segment] = _get_segment_state(states[0], frames[index], segment)


@kernel
def _has_measured_joint(state: Record, frame: Record, segment: int) -> bool:
    for index in range(len(frame.links)):
        joint = state.model.joints[index]
        if frame.links[index] == Link.MEASURED and segment in (joint.parent, joint.child):
            return True
    return False


@kernel
def _get_segment_state(state: Record, frame: Record, segment: int) -> int:
    tracking = Tracking.NONE.value if frame.group[segment] == UNTRACKED else Tracking.MEASURED.value
    for index in range(len(frame.links)):
        joint = state.model.joints[index]
        if frame.links[index] == Link.ASSUMED and segment in (joint.parent, joint.child):
            # One side carries the assumption: the one without a measured joint, else the child.
            is_carrier = not _has_measured_joint(state, frame, segment) or (
                segment == joint.child and _has_measured_joint(state, frame, joint.parent)
            )
            tracking = min(tracking, Tracking.ASSUMED.value) if is_carrier else tracking
    if frame.health_state[segment] and tracking != Tracking.NONE.value:
        tracking = Tracking.SUSPECT.value
    return int(state.state_table[segment, frame.condition[segment], tracking])


@kernel
def _orient_segments(state: Record, frame: Record, pose: Record) -> None:
    """Set the segments' states, and their orientations and rates in the filter's frames."""
    for segment in range(len(state.is_valid)):
        code = pose.state[segment] = _get_segment_state(state, frame, segment)
        state.is_valid[segment] = state.min_valid_state <= code <= SegmentState.CALIBRATED.value
        mounting = as_quat(state.mounting_wxyz[segment])
        store(state.wxyz[segment], multiply(as_quat(frame.wxyz[segment]), inverse(mounting)))
        store(state.rate_rad_s[segment], rotate(mounting, as_vec(frame.rate_rad_s[segment])))
    for index in range(len(frame.links)):
        joint = state.model.joints[index]
        has_mountings = state.has_mounting[joint.parent] and state.has_mounting[joint.child]
        is_knee = joint.kind == JointKind.KNEE and frame.links[index] != Link.NONE
        is_rigid = state.is_rigid[joint.parent] and state.is_rigid[joint.child]
        if is_knee and has_mountings and not is_rigid:
            remove_skin_twist(state, joint.parent, joint.child)


@kernel
def _blend_toward_targets(state: Record, dt_s: float) -> None:
    for segment in range(len(state.is_valid)):
        mounting = as_quat(state.mounting_wxyz[segment])
        error = log(multiply(as_quat(state.target_mounting_wxyz[segment]), inverse(mounting)))
        if norm(error) > 1e-8:
            step = exp(clip_norm(error, state.blend_rate_rad_s * dt_s))
            store(state.mounting_wxyz[segment], normalize(multiply(step, mounting)))
        offset_m = as_vec(state.offsets_m[segment])
        error = sub(as_vec(state.target_offsets_m[segment]), offset_m)
        store(
            state.offsets_m[segment], add(offset_m, clip_norm(error, _MAX_LENGTH_RATE_M_S * dt_s))
        )


@kernel
def _compute_root_position(state: Record) -> Vec:
    """`state.origin_m` is the first active segment's; the ABSENT ones above that are upright."""
    position_m = add(as_vec(state.origin_m), scale(UP, state.height_correction_m))
    segment = 0
    while segment < len(state.is_active) - 1 and not state.is_active[segment]:
        segment += 1
    for index in range(len(state.model.joints) - 1, -1, -1):
        if state.model.joints[index].child == segment:
            offset_m = rotate(from_yaw(state.heading_rad), as_vec(state.offsets_m[segment]))
            position_m, segment = sub(position_m, offset_m), state.model.joints[index].parent
    return position_m


@kernel
def _set_origin_on_floor(state: Record, frame: Record, pose: Record) -> None:
    """Put the lower sole on the floor; without a calibrated leg, that of a straight one."""
    _write_chain(state, frame, pose)
    root_m, sole_m = as_vec(state.nominal_position_m[ROOT]), math.inf
    for side in (Side.RIGHT.value, Side.LEFT.value):
        for kind in (SegmentKind.FOOT.value, SegmentKind.SHANK.value, SegmentKind.THIGH.value):
            segment = state.model.indices[kind, side]
            if segment != NO_INDEX and state.has_mounting[segment]:
                height_m = compute_sole_point(state, pose, segment)[2]
                if not math.isnan(height_m):
                    sole_m = min(sole_m, height_m)
                    break
    if math.isinf(sole_m):
        sole_m = root_m[2] - state.leg_length_m + state.heel_m[2]
    store(state.origin_m, sub(as_vec(state.origin_m), (root_m[0], root_m[1], sole_m)))
    state.is_grounded = True


@kernel
def _store_transform(row: np.ndarray, translation: Vec, q: Quat) -> None:
    store(row, (translation[0], translation[1], translation[2], q[1], q[2], q[3], q[0]))


@kernel
def _write_chain(state: Record, frame: Record, pose: Record) -> None:
    root_m = _compute_root_position(state)
    origin_m = root_m if state.is_valid[ROOT] else _NAN_VEC
    store(pose.position_m[ROOT], origin_m)
    _store_transform(pose.in_parent[ROOT], origin_m, as_quat(pose.wxyz[ROOT]))
    store(state.nominal_position_m[ROOT], root_m)
    for index in range(len(frame.links)):
        joint = state.model.joints[index]
        parent, child, signs = joint.parent, joint.child, as_vec(joint.angle_signs)
        is_linked = frame.links[index] != Link.NONE or state.publish_uncalibrated
        q, offset_m = _NAN_QUAT, _NAN_VEC
        if is_linked and state.is_valid[parent] and state.is_valid[child]:
            q = multiply(inverse(as_quat(pose.wxyz[parent])), as_quat(pose.wxyz[child]))
            offset_m = as_vec(state.offsets_m[child])
        _store_transform(pose.in_parent[child], offset_m, q)
        in_world_m = rotate(as_quat(pose.wxyz[parent]), offset_m)
        store(pose.position_m[child], add(as_vec(pose.position_m[parent]), in_world_m))
        rate = sub(rotate(q, as_vec(state.rate_rad_s[child])), as_vec(state.rate_rad_s[parent]))
        R = to_matrix(q)
        store(pose.angles_rad[3 * index :], compute_clinical_angles(signs, R))
        store(pose.angle_rates_rad_s[3 * index :], compute_clinical_rates(signs, R, rate))
        write_angle_stds(state, frame, index, R, pose.angle_std_rad[3 * index :])
        if not (state.is_active[parent] and state.is_active[child]):
            _place_chain_root(state, pose, parent, child)


@kernel
def _place_chain_root(state: Record, pose: Record, parent: int, child: int) -> None:
    """Give a segment below an ABSENT one a world pose, as if the ABSENT ones were upright."""
    q, parent_m = from_yaw(state.heading_rad), as_vec(state.nominal_position_m[parent])
    if not math.isnan(pose.position_m[parent, 0]):
        q, parent_m = as_quat(pose.wxyz[parent]), as_vec(pose.position_m[parent])
    position_m = add(parent_m, rotate(q, as_vec(state.offsets_m[child])))
    store(state.nominal_position_m[child], position_m)
    if state.is_valid[child]:
        displacement_m = as_vec(state.chain_displacement_m[child])
        position_m = add(position_m, rotate(from_yaw(state.heading_rad), displacement_m))
        store(pose.position_m[child], position_m)
        _store_transform(pose.in_parent[child], position_m, as_quat(pose.wxyz[child]))


@kernel
def _write_root_twist(state: Record, frame: Record, pose: Record) -> None:
    linear = angular = _NAN_VEC
    if state.is_valid[ROOT]:
        velocity_m_s = compute_point_velocity(frame, ROOT, compute_origin_in_imu(state, ROOT))
        in_imu = rotate(inverse(as_quat(frame.wxyz[ROOT])), velocity_m_s)
        linear = rotate(as_quat(state.mounting_wxyz[ROOT]), in_imu)
        angular = as_vec(state.rate_rad_s[ROOT])
    store(pose.pelvis_twist[:], linear)
    store(pose.pelvis_twist[3:], angular)
