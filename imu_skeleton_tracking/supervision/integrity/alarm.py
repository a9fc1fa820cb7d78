"""The tests that make a sensor suspect.

Either source of evidence alone has heavy tails: the joint residual at impacts, the predicted tilt
at a change of gait. So the tilt proposes a rotation, the residual supports or contradicts it, and
both count logarithmically. Without the tilt, the residual must be certain.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    as_quat,
    as_vec,
    cross,
    dot,
    norm,
    rotate,
    scale,
    store,
)
from imu_skeleton_tracking.supervision.integrity.likelihood_ratio import (
    compute_rotation_statistic,
)
from imu_skeleton_tracking.supervision.integrity.posture_memory import compute_tilt_variance


class AlarmOptions(NamedTuple):
    """Statistics are twice a log-likelihood ratio, of residuals that are taken as independent.

    Chosen on slips that were injected into real and simulated walks, for five sensor sets.
    """

    # From both sources.
    min_proposed_rad: float = math.radians(8)
    min_tested_rad: float = math.radians(14)
    tested_fraction: float = 0.8  # of the deviation; the filter absorbs the rest
    residual_scale: float = 5.0  # the statistic from which it counts logarithmically
    posture_weight: float = 1.4
    posture_floor_rad: float = math.radians(1)
    max_posture_score: float = 6.7  # below the threshold, so that the tilt alone is no alarm
    min_score: float = 6.9
    # From the residual alone.
    certain_statistic: float = 900.0
    certain_angle_rad: float = math.radians(14)
    unsteady_ratio: float = 40.0  # of the residual's variance to its model, at all of its joints
    # A turn on the spot shows errors of lever arms and headings that walking hides. At this yaw
    # rate, those two thresholds double.
    turn_rate_rad_s: float = 0.5
    turn_time_constant_s: float = 1.0
    # From the tilt alone: a loose sensor deviates in changing directions.
    min_deviation_rad: float = math.radians(9)
    tilt_floor_rad: float = math.radians(2)
    min_tilt_statistic: float = 12.0
    max_tilt_statistic: float = 51.0
    familiar_ratio: float = 0.3  # of the matched posture's distance to the deviation
    scatter_time_constant_s: float = 0.6
    unsteady_scatter: float = 10.0
    reversal_time_constant_s: float = 2.0
    unsteady_reversal_count: float = 2.0


ALARM = AlarmOptions()
NO_ALARM = -1


@kernel
def update_yaw_rate(monitor: Record, frame: Record, dt_s: float) -> None:
    """Low-pass filter the tracked sensors' mean angular velocity about the vertical."""
    total_rad_s, count = 0.0, 0
    for imu in range(len(frame.group)):
        if frame.group[imu] != UNTRACKED:
            total_rad_s += rotate(as_quat(frame.wxyz[imu]), as_vec(frame.rate_rad_s[imu]))[2]
            count += 1
    error_rad_s = total_rad_s / max(count, 1) - monitor.yaw_rate_rad_s
    monitor.yaw_rate_rad_s += error_rad_s * dt_s / ALARM.turn_time_constant_s


@kernel
def _compute_turn_factor(monitor: Record) -> float:
    return float(1 + (monitor.yaw_rate_rad_s / ALARM.turn_rate_rad_s) ** 2)


@kernel
def compute_certainty(monitor: Record, slot: int, imu: int, deviation_rad: float) -> float:
    """Return the larger statistic of the fault modes that matter, and that the tilt allows."""
    hypothesis, prediction = monitor.hypotheses[slot, imu], monitor.predictions[imu]
    tilt_std_rad = math.sqrt(compute_tilt_variance(prediction, ALARM.tilt_floor_rad))
    max_tilt_rad = 2 * deviation_rad + 3 * tilt_std_rad
    up = float(prediction.features[0]), float(prediction.features[1]), float(prediction.features[2])
    is_slip = hypothesis.slip_rad > ALARM.certain_angle_rad
    is_slip = is_slip and norm(cross(as_vec(hypothesis.slip_rotation_rad), up)) < max_tilt_rad
    is_drift = ALARM.certain_angle_rad / 2 < hypothesis.tilt_rad < max_tilt_rad
    statistic = max(hypothesis.slip_statistic * is_slip, hypothesis.tilt_statistic * is_drift)
    return float(statistic / _compute_turn_factor(monitor))


@kernel
def find_alarm(monitor: Record, imu: int) -> int:
    """Return the slot of the best hypothesis that raises an alarm, or NO_ALARM."""
    prediction, slot_count = monitor.predictions[imu], len(monitor.hypotheses) - 1
    size_rad = norm(as_vec(prediction.deviation_rad))
    best_slot, best = NO_ALARM, ALARM.certain_statistic
    for slot in range(slot_count):
        statistic = compute_certainty(monitor, slot, imu, size_rad)
        if statistic > best:
            best_slot, best = slot, statistic
    if best_slot != NO_ALARM or size_rad < ALARM.min_proposed_rad:
        return best_slot
    ratio = size_rad**2 / compute_tilt_variance(prediction, ALARM.posture_floor_rad)
    score = min(ALARM.posture_weight * math.log1p(ratio), ALARM.max_posture_score)
    best = ALARM.residual_scale * math.expm1(ALARM.min_score - score)
    tested_rad = max(ALARM.tested_fraction * size_rad, ALARM.min_tested_rad)
    rotation_rad = scale(as_vec(prediction.deviation_rad), tested_rad / size_rad)
    for slot in range(slot_count):
        statistic = compute_rotation_statistic(monitor, slot, imu, rotation_rad)
        if statistic > best:
            best_slot, best = slot, statistic
    return best_slot


@kernel
def is_tilt_significant(deviation_rad: float, statistic: float) -> bool:
    return deviation_rad > ALARM.min_deviation_rad and statistic > ALARM.min_tilt_statistic


@kernel
def update_scatter(health: Record, prediction: Record, dt_s: float) -> bool:
    """Returns whether the tilt deviates significantly now."""
    deviation_rad = as_vec(prediction.deviation_rad)
    size_rad = norm(deviation_rad)
    statistic = size_rad**2 / compute_tilt_variance(prediction, ALARM.tilt_floor_rad)
    statistic = min(statistic, ALARM.max_tilt_statistic)
    health.scatter += (statistic - health.scatter) * dt_s / ALARM.scatter_time_constant_s
    health.reversal_count *= 1 - dt_s / ALARM.reversal_time_constant_s
    if not is_tilt_significant(size_rad, statistic):
        return False
    if prediction.distance_rad < ALARM.familiar_ratio * size_rad:
        health.reversal_count += dot(deviation_rad, as_vec(health.last_deviation_rad)) < 0
        store(health.last_deviation_rad, deviation_rad)
    return True


@kernel
def is_oscillating(health: Record, min_reversal_count: float) -> bool:
    is_scattered = health.scatter > ALARM.unsteady_scatter
    return bool(is_scattered and health.reversal_count > min_reversal_count)


@kernel
def is_unsteady(monitor: Record, imu: int) -> bool:
    health = monitor.health[imu]
    is_noisy = health.variance_ratio > ALARM.unsteady_ratio * _compute_turn_factor(monitor)
    return bool(is_noisy or is_oscillating(health, ALARM.unsteady_reversal_count))
