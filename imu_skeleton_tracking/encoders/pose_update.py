"""The frame loop: it tests the encoders, and then corrects or withholds each pose."""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.encoders.cross_check import (
    CROSS_CHECK,
    compare_sample,
    get_misalignment_rad,
)
from imu_skeleton_tracking.encoders.isolation import isolate_dispute
from imu_skeleton_tracking.encoders.layout import (
    GAIN,
    HISTORY_LENGTH,
    HISTORY_PERIOD_S,
    EncoderHealth,
)
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinds import ROOT
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    AXES,
    add,
    as_quat,
    as_vec,
    exp,
    inverse,
    multiply,
    rotate,
    scale,
    store,
    sub,
)


class EncoderWeightOptions(NamedTuple):
    time_constant_s: float = 0.15  # so that the angle has no step when an encoder comes or goes
    # The IMUs' errors explain a residual's gain and mean up to these. The rest is misalignment.
    max_imu_gain: float = 0.04
    joint_range_rad: float = 1.5
    max_mean_std_count: float = 1.7
    excess_mean_factor: float = 4.0  # on its square
    max_correction_std_count: float = 2.0  # of the IMUs' standard deviation
    alarm_delay_s: float = 0.3  # offline, the frames before an alarm are withheld too


WEIGHT = EncoderWeightOptions()
_EULER_AXES = AXES[1], AXES[0], AXES[2]


@kernel
def fuse_encoders(
    fusions: np.ndarray, time_s: Floats, poses: np.ndarray, samples: np.ndarray
) -> int:
    """Change `poses` in place. Returns how many of `samples`, in order of time, were due."""
    fusion, sample_count = fusions[0], 0
    for index in range(len(time_s)):
        pose, dt_s = poses[index], time_s[index] - fusion.time_s
        if not dt_s > 0:
            _restart_clock(fusion)
        fusion.time_s, dt_s = time_s[index], min(max(dt_s, 0.0), CROSS_CHECK.timeout_s)
        _append_history(fusion, pose)
        while sample_count < len(samples) and samples[sample_count].time_s <= fusion.time_s:
            sample = samples[sample_count]
            fusion.encoders[sample.angle].is_present = True
            compare_sample(fusion, sample, _get_imu_std_rad(fusion, sample.angle, pose))
            sample_count += 1
        for angle in range(len(fusion.encoders)):
            if fusion.encoders[angle].is_present:
                _apply_measurement(fusion, angle, pose, dt_s)
        if _select_withheld_segments(fusion, pose, dt_s):
            first = index
            if fusion.is_offline:
                while first > 0 and time_s[first - 1] > fusion.time_s - WEIGHT.alarm_delay_s:
                    first -= 1
            for earlier in range(first, index + 1):
                _withhold_segments(fusion, poses[earlier])
    return sample_count


@kernel
def _get_imu_std_rad(fusion: Record, angle: int, pose: Record) -> float:
    """Return NaN for a withheld angle, and for one that only `publish_uncalibrated` gives."""
    joint = fusion.model.joints[angle // 3]
    state = min(pose.state[joint.parent], pose.state[joint.child])
    return float(pose.angle_std_rad[angle]) if state >= SegmentState.UNVERIFIED.value else math.nan


@kernel
def _restart_clock(fusion: Record) -> None:
    fusion.history_count = 0
    for angle in range(len(fusion.encoders)):
        fusion.encoders[angle].compared_s = fusion.encoders[angle].received_s = -math.inf


@kernel
def _append_history(fusion: Record, pose: Record) -> None:
    """The newest entry is replaced until it is HISTORY_PERIOD_S from its predecessor."""
    count, times_s = fusion.history_count, fusion.history_time_s
    spacing_s = times_s[(count - 1) % HISTORY_LENGTH] - times_s[(count - 2) % HISTORY_LENGTH]
    if count < 2 or spacing_s > HISTORY_PERIOD_S:
        fusion.history_count += 1
    slot = (fusion.history_count - 1) % HISTORY_LENGTH
    times_s[slot] = fusion.time_s
    for angle in range(len(fusion.encoders)):
        fusion.history_angles_rad[slot, angle] = pose.angles_rad[angle]
        fusion.history_rates_rad_s[slot, angle] = pose.angle_rates_rad_s[angle]


@kernel
def _apply_measurement(fusion: Record, angle: int, pose: Record, dt_s: float) -> None:
    """Weigh the encoder and the IMUs by their inverse variances."""
    encoder, imu_variance_rad2 = fusion.encoders[angle], _get_imu_std_rad(fusion, angle, pose) ** 2
    if math.isnan(imu_variance_rad2):
        encoder.weight = 0.0
        return
    variance_rad2 = get_misalignment_rad(fusion, encoder) ** 2
    mean_rad2, prior_rad2 = encoder.mean_residual_rad**2, imu_variance_rad2 + variance_rad2
    excess_gain = max(abs(encoder.models[0].coefficients[GAIN]) - WEIGHT.max_imu_gain, 0.0)
    variance_rad2 += (excess_gain * WEIGHT.joint_range_rad) ** 2
    excess_rad2 = max(mean_rad2 - WEIGHT.max_mean_std_count**2 * prior_rad2, 0.0)
    variance_rad2 += WEIGHT.excess_mean_factor * excess_rad2
    is_fresh = fusion.time_s - encoder.compared_s < CROSS_CHECK.timeout_s
    is_agreeing = is_fresh and encoder.health == EncoderHealth.AGREEING
    target = imu_variance_rad2 / (imu_variance_rad2 + variance_rad2)
    target *= is_agreeing and encoder.is_verified
    encoder.weight += (target - encoder.weight) * dt_s / (WEIGHT.time_constant_s + dt_s)
    # Either side may be the cause of a difference that the deviations do not explain.
    conflict_rad2 = is_agreeing * max(max(mean_rad2, encoder.estimate_rad**2) - prior_rad2, 0.0) / 2
    pose.angle_std_rad[angle] = math.sqrt((1 - encoder.weight) * imu_variance_rad2 + conflict_rad2)
    if encoder.weight > 1e-6:
        limit_rad = WEIGHT.max_correction_std_count * math.sqrt(imu_variance_rad2)
        correction_rad = min(max(encoder.estimate_rad, -limit_rad), limit_rad)
        _add_to_angle(fusion, angle, pose, encoder.weight * correction_rad)


@kernel
def _add_to_angle(fusion: Record, angle: int, pose: Record, change_rad: float) -> None:
    """Turn the joint's subtree, so that the transforms match and no other angle changes."""
    index, joints = angle // 3, fusion.model.joints
    joint, q = joints[index], (1.0, 0.0, 0.0, 0.0)
    pose.angles_rad[angle] += change_rad
    for axis in range(3):
        angle_rad = joint.angle_signs[axis] * pose.angles_rad[3 * index + axis]
        q = multiply(q, exp(scale(_EULER_AXES[axis], angle_rad)))
    store(pose.in_parent[joint.child, 3:], (q[1], q[2], q[3], q[0]))
    child_wxyz = multiply(as_quat(pose.wxyz[joint.parent]), q)
    rotation = multiply(child_wxyz, inverse(as_quat(pose.wxyz[joint.child])))
    center_m = as_vec(pose.position_m[joint.child])
    fusion.is_in_subtree[:] = False
    for other in range(index, len(joints)):
        segment = joints[other].child
        if other == index or fusion.is_in_subtree[joints[other].parent]:
            fusion.is_in_subtree[segment] = not math.isnan(pose.wxyz[segment, 0])
            store(pose.wxyz[segment], multiply(rotation, as_quat(pose.wxyz[segment])))
            offset_m = rotate(rotation, sub(as_vec(pose.position_m[segment]), center_m))
            store(pose.position_m[segment], add(center_m, offset_m))


@kernel
def _select_withheld_segments(fusion: Record, pose: Record, dt_s: float) -> bool:
    """Set `fusion.is_withheld`. Returns whether any segment is."""
    fusion.is_withheld[:] = has_dispute = False
    for angle in range(len(fusion.encoders)):
        encoder, joint = fusion.encoders[angle], fusion.model.joints[angle // 3]
        if encoder.health == EncoderHealth.DISPUTED:
            isolate_dispute(fusion, angle, pose, dt_s)
        if encoder.health == EncoderHealth.DISPUTED:
            fusion.is_withheld[joint.parent] |= encoder.is_suspect[0]
            fusion.is_withheld[joint.child] |= encoder.is_suspect[1]
            encoder.withheld_s, has_dispute = encoder.withheld_s + dt_s, True
    return has_dispute


@kernel
def _withhold_segments(fusion: Record, pose: Record) -> None:
    """Remove what the forward kinematics would not have given for a SLIPPING segment."""
    for segment in range(len(pose.state)):
        if fusion.is_withheld[segment] and not math.isnan(pose.wxyz[segment, 0]):
            pose.state[segment] = SegmentState.SLIPPING.value
            pose.wxyz[segment, :] = math.nan
            pose.position_m[segment, :] = math.nan
            pose.in_parent[segment, :] = math.nan
    if fusion.is_withheld[ROOT]:
        pose.pelvis_twist[:] = math.nan
    for index in range(len(fusion.model.joints)):
        parent, child = fusion.model.joints[index].parent, fusion.model.joints[index].child
        if math.isnan(pose.position_m[parent, 0]) and pose.state[parent] != SegmentState.ABSENT:
            pose.position_m[child, :] = math.nan
        if fusion.is_withheld[parent] or fusion.is_withheld[child]:
            pose.in_parent[child, :] = math.nan
            for angle in range(3 * index, 3 * index + 3):
                pose.angles_rad[angle] = pose.angle_std_rad[angle] = math.nan
                pose.angle_rates_rad_s[angle] = math.nan
