"""Each sensor's health: withhold first, decide second, and release when the suspicion clears.

The hypothesis that raised an alarm is *pinned*: it runs on, until it is confirmed or refuted.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.health_state import FAILED, NORMAL, PROBATION, SUSPECT
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import ZERO, add, as_vec, norm, scale, store
from imu_skeleton_tracking.supervision.integrity.alarm import (
    ALARM,
    NO_ALARM,
    compute_certainty,
    find_alarm,
    is_oscillating,
    is_tilt_significant,
    is_unsteady,
    update_scatter,
)
from imu_skeleton_tracking.supervision.integrity.health import DRIFT, SLIP, UNSTEADY
from imu_skeleton_tracking.supervision.integrity.likelihood_ratio import (
    copy_hypothesis,
    get_pinned_slot,
    get_statistic,
    project_hypothesis,
)
from imu_skeleton_tracking.supervision.integrity.posture_memory import compute_tilt_variance
from imu_skeleton_tracking.supervision.integrity.probation import update_probation


class DecisionOptions(NamedTuple):
    hold_s: float = 0.2  # from the last alarm until a suspicion can clear
    return_hold_s: float = 0.4
    hold_reversal_count: float = 0.5
    refit_s: float = 0.5  # in which a better hypothesis replaces the pinned one
    min_agreement: float = 0.4  # the residual's estimate, as a fraction of the deviation
    clear_angle_rad: float = math.radians(6)
    max_untilted_s: float = 0.7  # for which the residual alone sustains a suspicion
    strong_statistic: float = 100.0
    overwhelming_statistic: float = 8000.0  # confirms without the tilt
    gross_angle_rad: float = math.radians(28)
    # From the alarm until a failure, by the grade of its evidence.
    gross_delay_s: float = 0.4
    strong_delay_s: float = 1.0
    timeout_s: float = 2.5


DECISION = DecisionOptions()
# Grades of evidence. INCONCLUSIVE sustains a suspicion, and each higher one confirms it sooner.
_REFUTED, _INCONCLUSIVE, _MODERATE, _STRONG, _GROSS = range(5)


@kernel
def note_absence(health: Record, time_s: float) -> None:
    """A sensor may slip while it is untracked, so only its tilt can clear it when it returns."""
    if health.state <= SUSPECT and health.was_tracked:
        _begin_suspicion(health, time_s if health.state == NORMAL else health.onset_s)
        health.is_returning = True


@kernel
def update_health(monitor: Record, imu: int, rival: float, dt_s: float) -> None:
    """`rival` is the largest strength among the sensor's neighbours."""
    health, prediction = monitor.health[imu], monitor.predictions[imu]
    health.was_tracked, is_deviating = True, update_scatter(health, prediction, dt_s)
    if health.state == PROBATION:
        update_probation(health, prediction.is_valid, dt_s)
    if health.state > SUSPECT:
        return
    slot, pinned_slot = find_alarm(monitor, imu), get_pinned_slot(monitor)
    pinned = monitor.hypotheses[pinned_slot, imu]
    has_alarm = (
        slot != NO_ALARM or is_unsteady(monitor, imu) or (health.is_returning and is_deviating)
    )
    if health.state == NORMAL:
        if not has_alarm:
            return
        copy_hypothesis(monitor, max(slot, 0), pinned_slot, imu)
        _begin_suspicion(health, monitor.time_s - pinned.age_s)
    is_refitted = slot != NO_ALARM and health.duration_s < DECISION.refit_s
    if is_refitted and get_statistic(monitor.hypotheses[slot, imu]) > get_statistic(pinned):
        copy_hypothesis(monitor, slot, pinned_slot, imu)
    health.quiet_s = 0.0 if has_alarm else health.quiet_s + dt_s
    _accumulate_evidence(health, prediction, pinned, dt_s)
    _decide_suspicion(monitor, imu, rival)


@kernel
def _begin_suspicion(health: Record, onset_s: float) -> None:
    health.state, health.onset_s = SUSPECT, onset_s
    health.duration_s = health.quiet_s = health.deviation_weight = 0.0
    store(health.deviation_sum_rad, ZERO)


@kernel
def _compute_mean_deviation(health: Record) -> float:
    return float(norm(as_vec(health.deviation_sum_rad)) / health.deviation_weight)


@kernel
def _accumulate_evidence(health: Record, prediction: Record, pinned: Record, dt_s: float) -> None:
    weight = dt_s / compute_tilt_variance(prediction, ALARM.tilt_floor_rad)
    weighted_rad = scale(as_vec(prediction.deviation_rad), weight)
    store(health.deviation_sum_rad, add(as_vec(health.deviation_sum_rad), weighted_rad))
    health.deviation_weight += weight
    health.duration_s += dt_s
    scatter_rad = math.sqrt(health.scatter) * ALARM.tilt_floor_rad
    size_rad = max(_compute_mean_deviation(health), scatter_rad)
    health.strength = get_statistic(pinned) * (ALARM.tilt_floor_rad + size_rad) ** 2


@kernel
def _grade_evidence(monitor: Record, imu: int) -> int:
    """Compare the pinned hypothesis with the tilt's mean deviation over the suspicion."""
    health, slot = monitor.health[imu], get_pinned_slot(monitor)
    pinned, deviation_rad = monitor.hypotheses[slot, imu], _compute_mean_deviation(health)
    statistic, angle_rad = project_hypothesis(monitor, slot, imu, as_vec(health.deviation_sum_rad))
    tilt_statistic = deviation_rad**2 * health.deviation_weight / health.duration_s
    is_large = deviation_rad > ALARM.min_deviation_rad
    is_tilted = is_tilt_significant(deviation_rad, tilt_statistic)
    if compute_certainty(monitor, slot, imu, deviation_rad) > ALARM.certain_statistic:
        if is_tilted or get_statistic(pinned) > DECISION.overwhelming_statistic:
            return _GROSS if min(deviation_rad, angle_rad) > DECISION.gross_angle_rad else _STRONG
        if is_large or health.duration_s < DECISION.max_untilted_s:
            return _INCONCLUSIVE
    min_angle_rad = max(DECISION.clear_angle_rad, DECISION.min_agreement * deviation_rad)
    if not (is_tilted if health.is_returning else is_large and angle_rad > min_angle_rad):
        return _REFUTED
    if not is_tilted:
        return _INCONCLUSIVE
    statistic += min(tilt_statistic, ALARM.max_tilt_statistic)
    return _STRONG if statistic > DECISION.strong_statistic else _MODERATE


@kernel
def _decide_suspicion(monitor: Record, imu: int, rival: float) -> None:
    health, pinned = monitor.health[imu], monitor.hypotheses[get_pinned_slot(monitor), imu]
    grade = _grade_evidence(monitor, imu)
    delays_s = (
        math.inf,
        math.inf,
        DECISION.timeout_s,
        DECISION.strong_delay_s,
        DECISION.gross_delay_s,
    )
    has_timed_out = health.duration_s > DECISION.timeout_s
    if health.duration_s > delays_s[grade]:
        is_drift = pinned.tilt_statistic > pinned.slip_statistic and not health.is_returning
        _fail_if_isolated(health, pinned, DRIFT if is_drift else SLIP, rival)
    elif has_timed_out and is_unsteady(monitor, imu):
        _fail_if_isolated(health, pinned, UNSTEADY, rival)
    elif health.quiet_s > (DECISION.return_hold_s if health.is_returning else DECISION.hold_s):
        is_sustained = grade > _REFUTED or is_oscillating(health, DECISION.hold_reversal_count)
        if has_timed_out or not is_sustained:
            health.state, health.strength, health.is_returning = NORMAL, 0.0, False


@kernel
def _fail_if_isolated(health: Record, pinned: Record, fault: int, rival: float) -> None:
    if health.strength >= rival or health.is_returning:
        deviation_rad = _compute_mean_deviation(health)
        is_large = deviation_rad > ALARM.min_deviation_rad
        health.angle_rad = deviation_rad if is_large else pinned.slip_rad
        health.state, health.fault, health.is_returning = FAILED, fault, False
