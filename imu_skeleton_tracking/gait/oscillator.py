"""A phase-locked oscillator for both legs: a Kalman filter on the steps that any sensor detects.

It gives the phase where the feet's periodic model does not: without feet, from the second step,
and through turns. A step's *marker* is its heel strike, or the centroid of the thigh's swing. The
phase of that centroid differs between people, so it is a state, which the pelvis makes observable.
"""

import math
from typing import NamedTuple

from imu_skeleton_tracking.gait.phase_estimation import CYCLE, MAX_PHASE
from imu_skeleton_tracking.gait.phases import SIDES
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype

NO_SOURCE, THIGH_SOURCE, SHANK_SOURCE, FOOT_SOURCE = range(4)
# The right leg's phase at `epoch_s`, its frequency in Hz, the left leg's lag, and each thigh's lead
# from its marker to heel strike. All but the frequency are in cycles.
_PHASE, _FREQUENCY, _LEFT_LAG, _THIGH_LEAD = range(4)
_STATE_SIZE = _THIGH_LEAD + len(SIDES)


class OscillatorOptions(NamedTuple):
    """Phases and deviations are in cycles. `benchmarks/gait_results.py` measures their effect."""

    # The leads and the load's peak are means over real walks, and for running over simulated ones.
    thigh_lead: float = 0.315
    max_thigh_lead_swings: float = 1.25  # with pauses, the lead follows the swing's duration
    running_thigh_lead: float = 0.42
    first_thigh_step_ratio: float = 0.82  # from rest, the first swing is early and slow
    marker_std: tuple[float, ...] = (math.nan, 0.025, 0.012, 0.004)  # by source

    # The pelvis's specific force peaks once a step, just after heel strike in any direction.
    # A runner's peaks at mid-stance, and is not used.
    load_peak_phase: float = 0.065
    load_std: float = 0.012
    load_noise_m_s2: float = 0.3  # at this amplitude the variance doubles
    min_load_m_s2: float = 0.12
    max_load_m_s2: float = 3.0
    # A larger innovation means that the lead is wrong, as in walking backward.
    max_load_innovation: float = 0.12

    initial_frequency_std: float = 0.15  # relative
    initial_lag_std: float = 0.015
    initial_lead_std: float = 0.02
    # Random walks, per square root of a cycle.
    phase_noise: float = 0.008
    frequency_noise: float = 0.045  # relative
    offset_noise: float = 0.004
    max_marker_innovation: float = 0.18  # beyond this, the filter restarts from the last step

    max_stride_cycles: float = 1.5
    max_stride_swings: float = 7.0  # a longer interval contains a stop
    min_step_swings: tuple[float, ...] = (math.nan, 0.7, 0.5, 0.35)  # or both legs move together
    step_timeout_cycles: float = 0.45  # after the next step was due
    lock_time_constant_cycles: float = 0.04
    rate_ratios: tuple[float, float] = (0.25, 2.0)  # bound the output's rate, so it is continuous


OSCILLATOR = OscillatorOptions()

_LEG_DTYPE = create_record_dtype(
    ("source", "i8"),  # the leg's most distal working sensor
    ("marker_source", "i8"),
    ("marker_s", "f8"),  # of the last step
    ("heel_strike_s", "f8"),  # of the last step; from a thigh, it is a prediction
    ("phase", "f8"),  # the output
)
OSCILLATOR_DTYPE = create_record_dtype(
    ("legs", _LEG_DTYPE, (len(SIDES),)),
    ("is_locked", "i1"),
    ("is_running", "i1"),  # an input
    ("lock_s", "f8"),  # when the filter was initialized
    ("epoch_s", "f8"),  # when the last step was detected
    ("deadline_s", "f8"),  # for the next step
    ("x", "f8", (_STATE_SIZE,)),
    ("covariance", "f8", (_STATE_SIZE, _STATE_SIZE)),
    ("jacobian", "f8", (_STATE_SIZE,)),  # workspace
    ("gain", "f8", (_STATE_SIZE,)),  # workspace
    ("load_m_s", "f8", (2,)),  # the pelvis's demodulated specific force, integrated since `epoch_s`
)


@kernel
def reset_oscillator(state: Record) -> None:
    state.is_locked = state.is_running = False
    for side in range(len(SIDES)):
        state.legs[side].marker_s = state.legs[side].heel_strike_s = math.nan


@kernel
def get_stride_time_s(state: Record) -> float:
    return float(1.0 / state.x[_FREQUENCY]) if state.is_locked else math.nan


@kernel
def _predict_phase(state: Record, side: int, time_s: float) -> float:
    x = state.x
    return float(x[_PHASE] + (time_s - state.epoch_s) * x[_FREQUENCY] - side * x[_LEFT_LAG])


@kernel
def _get_thigh_lead(state: Record, side: int) -> float:
    return OSCILLATOR.running_thigh_lead if state.is_running else float(state.x[_THIGH_LEAD + side])


@kernel
def _wrap_phase(cycles: float) -> float:
    return (cycles + 0.5) % 1.0 - 0.5


@kernel
def observe_step(state: Record, side: int, time_s: float, marker_s: float, swing_s: float) -> None:
    """Process a step that the leg's source detected at `time_s`, after a swing of `swing_s`."""
    leg, other = state.legs[side], state.legs[1 - side]
    is_thigh = leg.source == THIGH_SOURCE
    stride_s, step_s = marker_s - leg.marker_s, marker_s - other.marker_s
    if stride_s < CYCLE.min_stride_time_s:
        return  # the same step, from a second sensor
    if is_thigh != (other.marker_source == THIGH_SOURCE):
        step_s = math.nan
    if abs(step_s) < OSCILLATOR.min_step_swings[leg.source] * swing_s:
        reset_oscillator(state)
        return

    # The innovation wraps, so it would not show a lock at a multiple of the frequency.
    if (
        stride_s * state.x[_FREQUENCY] > OSCILLATOR.max_stride_cycles
        and leg.marker_s >= state.lock_s
    ):
        state.is_locked = False
    if state.is_locked:
        _update_filter(state, side, time_s, marker_s)
    if not state.is_locked:
        if other.source != NO_SOURCE and not other.marker_s > marker_s - stride_s:
            stride_s = math.nan  # one leg swings, and the other does not step
        if other.marker_s > leg.marker_s or math.isnan(leg.marker_s):
            stride_s = stride_s if math.isnan(step_s) else 2 * step_s
        max_stride_s = min(CYCLE.max_stride_time_s, OSCILLATOR.max_stride_swings * swing_s)
        if CYCLE.min_stride_time_s < stride_s < max_stride_s:
            is_first = is_thigh and not marker_s - leg.marker_s < max_stride_s
            stride_s *= OSCILLATOR.first_thigh_step_ratio if is_first else 1.0
            _initialize_oscillator(state, side, marker_s, stride_s, swing_s)
            _propagate_phase(state, time_s)

    lead_s = OSCILLATOR.max_thigh_lead_swings * swing_s
    if state.is_locked:
        lead_s = _get_thigh_lead(state, side) / state.x[_FREQUENCY]
        cycles = (1.0 if other.source == NO_SOURCE else 0.5) + OSCILLATOR.step_timeout_cycles
        state.deadline_s = time_s + cycles / state.x[_FREQUENCY]
    leg.marker_s, leg.marker_source = marker_s, leg.source
    leg.heel_strike_s = marker_s + lead_s * is_thigh
    state.load_m_s[:] = 0.0


@kernel
def _initialize_oscillator(
    state: Record, side: int, marker_s: float, stride_s: float, swing_s: float
) -> None:
    source, x, P = state.legs[side].source, state.x, state.covariance
    lead = min(OSCILLATOR.thigh_lead, OSCILLATOR.max_thigh_lead_swings * swing_s / stride_s)
    P[:] = 0.0
    x[_PHASE], x[_FREQUENCY], x[_LEFT_LAG] = 0.5 * side, 1.0 / stride_s, 0.5
    P[_PHASE, _PHASE] = OSCILLATOR.marker_std[source] ** 2
    P[_FREQUENCY, _FREQUENCY] = (OSCILLATOR.initial_frequency_std / stride_s) ** 2
    P[_LEFT_LAG, _LEFT_LAG] = OSCILLATOR.initial_lag_std**2
    for index in range(_THIGH_LEAD, _STATE_SIZE):
        x[index], P[index, index] = lead, OSCILLATOR.initial_lag_std**2
    if source == THIGH_SOURCE:
        x[_PHASE] -= _get_thigh_lead(state, side)
        _inflate_lead_variance(state, OSCILLATOR.initial_lead_std**2)
    state.epoch_s = state.lock_s = marker_s
    state.is_locked, state.load_m_s[:] = True, 0.0


@kernel
def _inflate_lead_variance(state: Record, variance: float) -> None:
    """Add variance in the direction that the thighs cannot observe: more lead, and less phase."""
    direction = state.gain
    direction[:] = 0.0
    direction[_PHASE], direction[_THIGH_LEAD:] = -1.0, 1.0
    for row in range(_STATE_SIZE):
        for column in range(_STATE_SIZE):
            state.covariance[row, column] += variance * direction[row] * direction[column]


@kernel
def _update_filter(state: Record, side: int, time_s: float, marker_s: float) -> None:
    """Apply a step's marker, and then the pelvis's loading since the previous step."""
    interval_s, loading_side = time_s - state.epoch_s, _get_loading_side(state)
    _propagate_phase(state, time_s)
    prior_phase = _predict_phase(state, loading_side, time_s - interval_s / 2)
    _update_with_marker(state, side, marker_s)
    correction = _predict_phase(state, loading_side, time_s - interval_s / 2) - prior_phase
    _update_with_load(state, interval_s, correction)


@kernel
def _propagate_phase(state: Record, time_s: float) -> None:
    """Move the epoch to `time_s`."""
    x, P, dt_s = state.x, state.covariance, time_s - state.epoch_s
    cycles = dt_s * x[_FREQUENCY]
    x[_PHASE], state.epoch_s = (x[_PHASE] + cycles) % 1.0, time_s
    for index in range(_STATE_SIZE):
        P[_PHASE, index] += dt_s * P[_FREQUENCY, index]
    for index in range(_STATE_SIZE):
        P[index, _PHASE] += dt_s * P[index, _FREQUENCY]
    variance_hz2 = (OSCILLATOR.frequency_noise * x[_FREQUENCY]) ** 2 * cycles
    P[_PHASE, _PHASE] += OSCILLATOR.phase_noise**2 * cycles + variance_hz2 * dt_s**2 / 3
    P[_PHASE, _FREQUENCY] = P[_FREQUENCY, _PHASE] = P[_PHASE, _FREQUENCY] + variance_hz2 * dt_s / 2
    P[_FREQUENCY, _FREQUENCY] += variance_hz2
    for index in range(_LEFT_LAG, _STATE_SIZE):
        P[index, index] += OSCILLATOR.offset_noise**2 * cycles


@kernel
def observe_load(state: Record, time_s: float, force_m_s2: float, dt_s: float) -> None:
    """Demodulate the norm of the pelvis's specific force at the step frequency."""
    cycles = _predict_phase(state, _get_loading_side(state), time_s) - OSCILLATOR.load_peak_phase
    state.load_m_s[0] += (force_m_s2 - GRAVITY_M_S2) * math.cos(4 * math.pi * cycles) * dt_s
    state.load_m_s[1] += (force_m_s2 - GRAVITY_M_S2) * math.sin(4 * math.pi * cycles) * dt_s


@kernel
def _get_loading_side(state: Record) -> int:
    """Return the side that stepped last."""
    return int(
        math.isnan(state.legs[0].marker_s) or state.legs[1].marker_s > state.legs[0].marker_s
    )


@kernel
def _update_with_load(state: Record, interval_s: float, correction: float) -> None:
    """`correction` is the change of the phase estimate since the load was demodulated."""
    amplitude_m_s2 = math.hypot(state.load_m_s[0], state.load_m_s[1]) / interval_s
    if state.is_running or not OSCILLATOR.min_load_m_s2 < amplitude_m_s2 < OSCILLATOR.max_load_m_s2:
        return
    lag = math.atan2(state.load_m_s[1], state.load_m_s[0]) / (4 * math.pi)
    innovation = _wrap_phase(-2 * (lag + correction)) / 2
    variance = OSCILLATOR.load_std**2 * (1.0 + (OSCILLATOR.load_noise_m_s2 / amplitude_m_s2) ** 2)
    if abs(innovation) > OSCILLATOR.max_load_innovation:
        innovation %= 0.5  # no gait has a much longer lead than walking forward
        if innovation > state.x[_THIGH_LEAD] or amplitude_m_s2 < OSCILLATOR.load_noise_m_s2:
            return
        _inflate_lead_variance(state, (innovation / 2) ** 2)
    _set_phase_jacobian(state, _get_loading_side(state), interval_s / 2)
    _apply_innovation(state, innovation, variance)


@kernel
def _update_with_marker(state: Record, side: int, marker_s: float) -> None:
    source = state.legs[side].source
    is_thigh = source == THIGH_SOURCE
    lead = _get_thigh_lead(state, side) * is_thigh
    innovation = -_wrap_phase(_predict_phase(state, side, marker_s) + lead)
    _set_phase_jacobian(state, side, state.epoch_s - marker_s)
    state.jacobian[_THIGH_LEAD + side] = is_thigh and not state.is_running
    _apply_innovation(state, innovation, OSCILLATOR.marker_std[source] ** 2)
    is_in_range = CYCLE.min_stride_time_s < get_stride_time_s(state) < CYCLE.max_stride_time_s
    state.is_locked = is_in_range and abs(innovation) < OSCILLATOR.max_marker_innovation


@kernel
def _set_phase_jacobian(state: Record, side: int, age_s: float) -> None:
    """Set the Jacobian of a leg's phase at `age_s` before the epoch."""
    H = state.jacobian
    H[:] = 0.0
    H[_PHASE], H[_FREQUENCY], H[_LEFT_LAG] = 1.0, -age_s, -side


@kernel
def _apply_innovation(state: Record, innovation: float, variance: float) -> None:
    P, H, PHt = state.covariance, state.jacobian, state.gain
    for row in range(_STATE_SIZE):
        PHt[row] = 0.0
        for column in range(_STATE_SIZE):
            PHt[row] += P[row, column] * H[column]
        variance += H[row] * PHt[row]
    for row in range(_STATE_SIZE):
        state.x[row] += PHt[row] * innovation / variance
        for column in range(_STATE_SIZE):
            P[row, column] -= PHt[row] * PHt[column] / variance


@kernel
def advance_phase(state: Record, side: int, time_s: float, dt_s: float, is_in_swing: bool) -> None:
    """Move the leg's output toward the filter's phase. It does not wrap while `is_in_swing`."""
    leg = state.legs[side]
    if leg.source == NO_SOURCE or not state.is_locked:
        leg.phase = math.nan
    elif math.isnan(leg.phase):
        leg.phase = min(_predict_phase(state, side, time_s) % 1.0, MAX_PHASE)
    else:
        increment = dt_s * state.x[_FREQUENCY]
        error = _wrap_phase(_predict_phase(state, side, time_s) - leg.phase - increment)
        rate_ratio = 1.0 + error / (OSCILLATOR.lock_time_constant_cycles + increment)
        rate_ratio = min(max(rate_ratio, OSCILLATOR.rate_ratios[0]), OSCILLATOR.rate_ratios[1])
        phase = leg.phase + rate_ratio * increment
        leg.phase = min(phase, MAX_PHASE) if is_in_swing else phase % 1.0
