"""Fault isolation: whether the encoder or an IMU is wrong, where other evidence can tell.

A sensor that slips adds a constant to its joint's angle. So an encoder is at fault if its position
is impossible, if it jumps, or if it keeps failing to follow the joint's motion.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.encoders.layout import OFFSET, EncoderFault, EncoderHealth
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel


class EncoderIsolationOptions(NamedTuple):
    min_window_s: float = 0.5
    min_window_range_rad: float = math.radians(15)
    window_count: int = 3  # consecutive ones that decide; one slip cannot span as many
    settled_window_count: int = 8  # agreeing ones, by which a wrong zero would have shown
    slope_range: tuple[float, float] = (0.7, 1.4)
    max_unrelated_slope: float = 0.25
    max_stuck_slope: float = 0.05
    min_determination: float = 0.8  # R², for a slope that is a scale error
    max_noise_mean_rad: float = math.radians(3)
    max_zero_std_count: float = 2.5
    max_secondary_rad: float = math.radians(90)  # adduction and rotation
    neighbor_delay_s: float = 0.4  # after which another encoder has seen the same slip
    max_neighbor_fraction: float = 0.3  # of the innovation, at a joint that has not seen it
    imu_fault_s: float = 3.0  # the integrity monitor has decided by then


ISOLATION = EncoderIsolationOptions()
# Beyond what any wearer reaches, with a margin for the encoder's zero.
_FLEXION_RANGE_RAD = np.radians(
    tabulate_by_kind({JointKind.HIP: (-60, 170), JointKind.KNEE: (-30, 175)}, default=(-90, 90))
)


@kernel
def is_possible_angle(joint_kind: int, axis: int, angle_rad: float) -> bool:
    if axis > 0:
        return abs(angle_rad) < ISOLATION.max_secondary_rad
    return bool(_FLEXION_RANGE_RAD[joint_kind, 0] < angle_rad < _FLEXION_RANGE_RAD[joint_kind, 1])


@kernel
def exclude_encoder(encoder: Record, fault: int, value: float) -> None:
    if encoder.health != EncoderHealth.FAULTY:
        encoder.fault, encoder.fault_s, encoder.fault_value = fault, encoder.compared_s, value
    encoder.health, encoder.agreeing_count = EncoderHealth.FAULTY.value, 0


@kernel
def clear_window(window: Record) -> None:
    window.duration_s = window.agreeing_s = window.disputed_s = 0.0
    window.x = window.y = window.xx = window.xy = window.yy = 0.0
    window.innovation_rad_s = window.innovation_rad2_s = 0.0
    window.min_rad, window.max_rad = math.inf, -math.inf


@kernel
def update_window(encoder: Record, is_imu_plausible: bool, dt_s: float) -> None:
    """Regress the encoder on the IMUs' angle, over each window in which the joint has moved."""
    window, x, y = encoder.window, encoder.imu_angle_rad, encoder.position_rad
    window.duration_s += dt_s
    window.agreeing_s += dt_s * (encoder.statistic <= 1)
    window.disputed_s += dt_s * (encoder.health == EncoderHealth.DISPUTED)
    window.x, window.y = window.x + x * dt_s, window.y + y * dt_s
    window.xx, window.yy = window.xx + x * x * dt_s, window.yy + y * y * dt_s
    window.xy += x * y * dt_s
    window.innovation_rad_s += encoder.models[0].innovation_rad * dt_s
    window.innovation_rad2_s += encoder.models[0].innovation_rad ** 2 * dt_s
    window.min_rad, window.max_rad = min(window.min_rad, x), max(window.max_rad, x)
    has_moved = window.max_rad - window.min_rad > ISOLATION.min_window_range_rad
    if has_moved and window.duration_s > ISOLATION.min_window_s:
        _evaluate_window(encoder, is_imu_plausible)
        clear_window(window)


@kernel
def _evaluate_window(encoder: Record, is_imu_plausible: bool) -> None:
    window, (min_slope, max_slope) = encoder.window, ISOLATION.slope_range
    covariance = window.xy - window.x * window.y / window.duration_s
    slope = covariance / (window.xx - window.x**2 / window.duration_s)
    y_variance = window.yy - window.y**2 / window.duration_s
    is_linear = slope * covariance > ISOLATION.min_determination * y_variance
    follows = min_slope < slope < max_slope
    # A loose sensor adds motion to x, which lowers both the slope and R².
    is_unrelated = (
        not (min_slope if is_linear else ISOLATION.max_unrelated_slope) < slope < max_slope
    )
    agrees = follows and window.agreeing_s == window.duration_s and window.disputed_s == 0
    has_offset = follows and window.disputed_s == window.duration_s
    encoder.unrelated_count = (encoder.unrelated_count + 1) * (is_unrelated and is_imu_plausible)
    encoder.agreeing_count = (encoder.agreeing_count + 1) * agrees
    encoder.offset_count = (encoder.offset_count + 1) * has_offset
    if encoder.unrelated_count >= ISOLATION.window_count:
        exclude_encoder(encoder, _classify_slope(slope), slope)
    elif encoder.health == EncoderHealth.FAULTY:
        if encoder.agreeing_count >= ISOLATION.window_count:
            encoder.health = EncoderHealth.AGREEING.value
    elif agrees:
        encoder.is_verified = True
        encoder.recalibration_count *= encoder.agreeing_count < ISOLATION.settled_window_count
    elif has_offset and not encoder.is_rigid:
        _evaluate_offset(encoder)


@kernel
def _classify_slope(slope: float) -> int:
    if abs(slope) < ISOLATION.max_stuck_slope:
        return EncoderFault.STUCK.value
    is_reversed = ISOLATION.slope_range[0] < -slope < ISOLATION.slope_range[1]
    return EncoderFault.SIGN.value if is_reversed else EncoderFault.SCALE.value


@kernel
def _evaluate_offset(encoder: Record) -> None:
    """On the wearer, soft tissue and a misaligned hinge raise alarms too, but with no mean."""
    window, model = encoder.window, encoder.models[0]
    mean_rad = window.innovation_rad_s / window.duration_s
    residual_rad = (window.y - window.x) / window.duration_s
    max_zero_rad = ISOLATION.max_zero_std_count * math.sqrt(encoder.prior_variance_rad2)
    is_zero_plausible = abs(residual_rad) < max_zero_rad
    is_lasting = encoder.offset_count >= ISOLATION.window_count
    if abs(mean_rad) < ISOLATION.max_noise_mean_rad if encoder.is_verified else is_zero_plausible:
        encoder.health = EncoderHealth.AGREEING.value
        model.coefficients[OFFSET] += mean_rad * (not encoder.is_verified)
        model.motion_variance_rad2 += window.innovation_rad2_s / window.duration_s - mean_rad**2
    elif is_lasting and encoder.recalibration_count > 0 and not is_zero_plausible:
        # Two calibrations of the IMUs contradict its zero.
        exclude_encoder(encoder, EncoderFault.OFFSET.value, residual_rad)


@kernel
def _get_residual(encoder: Record) -> float:
    return float(encoder.position_rad - encoder.imu_angle_rad)


@kernel
def isolate_dispute(fusion: Record, angle: int, pose: Record, dt_s: float) -> None:
    """Clear a sensor of suspicion if the IMUs' own tests or the other encoders allow it."""
    encoder, joint = fusion.encoders[angle], fusion.model.joints[angle // 3]
    segments = joint.parent, joint.child
    for end in range(2):
        has_failed = (
            SegmentState.SLIPPING.value <= pose.state[segments[end]] < SegmentState.LOST.value
        )
        encoder.imu_fault_s[end] = (encoder.imu_fault_s[end] + dt_s) * has_failed
        if encoder.imu_fault_s[end] > ISOLATION.imu_fault_s:
            encoder.is_suspect[end] = True
            encoder.is_suspect[1 - end] = encoder.imu_fault_s[1 - end] > 0
    if encoder.is_isolated or fusion.time_s < encoder.onset_s + ISOLATION.neighbor_delay_s:
        return
    encoder.is_isolated = True
    # Flexion encoders are comparable, since their axes are parallel.
    if angle % 3 == 0 and encoder.is_verified and encoder.axis_statistic > 1:
        parent = _consult_neighbors(fusion, angle, joint.parent)
        child = _consult_neighbors(fusion, angle, joint.child)
        if parent < 0 and child < 0:
            exclude_encoder(encoder, EncoderFault.OFFSET.value, _get_residual(encoder))
        encoder.is_suspect[0], encoder.is_suspect[1] = parent >= child, child >= parent


@kernel
def _consult_neighbors(fusion: Record, angle: int, segment: int) -> int:
    """Return 1 if another joint of `segment` shows the slip too, -1 if one does not, else 0."""
    encoder, decision = fusion.encoders[angle], 0
    limit_rad = ISOLATION.max_neighbor_fraction * abs(encoder.models[0].innovation_rad)
    for index in range(len(fusion.model.joints)):
        joint, other = fusion.model.joints[index], fusion.encoders[3 * index]
        is_neighbor = 3 * index != angle and segment in (joint.parent, joint.child)
        if is_neighbor and other.is_verified and other.compared_s > encoder.onset_s:
            is_simultaneous = abs(other.onset_s - encoder.onset_s) < ISOLATION.neighbor_delay_s
            if other.health == EncoderHealth.DISPUTED and is_simultaneous:
                return 1
            is_agreeing = other.health == EncoderHealth.AGREEING
            if is_agreeing and abs(other.models[0].innovation_rad) < limit_rad:
                decision = -1
    return decision
