"""Least-squares fit of a ball joint between two sensors, without mountings or a common heading.

The joint centre has one acceleration, expressed from either sensor:
`R_i a_i + R̈_i r_i = Rz(δ) (R_k a_k + R̈_k r_k)`. For a given relative heading δ this is a ridge
regression in the lever arms r; δ is found by grid search and bisection. The residual shows whether
the two sensors are on adjacent segments, and δ initialises the filter.
"""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import (
    ZERO,
    add,
    align_with_up,
    as_quat,
    as_vec,
    integrate_rate,
    matvec,
    multiply,
    norm,
    rotate,
    scale,
    store,
    to_matrix,
)
from imu_skeleton_tracking.timing.frames import LOST_AFTER_S


class JointFitOptions(NamedTuple):
    step_s: float = 0.02  # the period to which a window is decimated
    smoothing_std_s: float = 0.04  # of the Gaussian low-pass filter, which passes about 4 Hz
    filter_radius: int = 6  # the steps that the filter removes at each end of a window
    ridge_per_s4: float = 0.2  # a lever arm of 0.3 m costs as much as a residual of 0.13 m/s²
    heading_count: int = 36  # of the grid search
    min_heading_separation: int = 6  # grid steps (60°) from the best to the second-best heading
    bisection_count: int = 12
    min_valid_fraction: float = 0.7  # of a window's duration, for a sensor to count as present
    velocity_scale_per_s: float = 20.0  # it sets the ridge's weight in a fit of velocities
    trend_degree_per_s: float = 1.3  # of the polynomial that is removed from velocities


JOINT_FIT = JointFitOptions()

_TAP_TIMES_S = np.arange(1 - JOINT_FIT.filter_radius, JOINT_FIT.filter_radius) * JOINT_FIT.step_s
_GAUSSIAN_TAPS = np.exp(-0.5 * (_TAP_TIMES_S / JOINT_FIT.smoothing_std_s) ** 2)
_GAUSSIAN_TAPS /= _GAUSSIAN_TAPS.sum()
_UNKNOWN_COUNT = 6  # two lever arms; also the index of the normal equations' constant column


@dataclass(frozen=True)
class LeveledWindow:
    """S sensors over N steps, each in its own *level frame*: Z up, and an arbitrary heading."""

    # (S, N, 3, 4) [R̈ | R a], low-pass filtered and detrended. Its product with (r, 1) is the
    # acceleration of the point r of the IMU frame.
    terms: Floats
    R_level_imu: Floats  # (S, N, 3, 3) low-pass filtered
    angular_velocity_rad_s: Floats  # (S, N, 3) in the level frame, low-pass filtered
    first_wxyz: Floats  # (S, 4) from the IMU frame to the level frame, at the first frame
    last_wxyz: Floats  # (S, 4) the same at the last frame
    gravity_m_s2: Floats  # (S,) the norm of the mean acceleration in the level frame
    is_present: Flags  # (S,) whether the sensor has enough samples; if not, its values are zero


@dataclass(frozen=True)
class JointFit:
    """P pairs of sensors (i, k)."""

    heading_rad: Floats  # (P,) δ, the rotation from k's level frame to i's
    lever_arms_m: Floats  # (P, 2, 3) the joint centre in the IMU frames of i and of k
    residual_m_s2: Floats  # (P,) RMS, including the ridge penalty
    second_best_residual_m_s2: Floats  # (P,) the minimum over the well-separated headings
    acceleration_m_s2: Floats  # (P,) RMS acceleration of the fitted joint centre


def level_window(time_s: Floats, samples: Floats) -> LeveledWindow:
    """Level frames (T,), (T, S, 6) that span at least 0.5 s. NaN is interpolated."""
    step_count = int((time_s[-1] - time_s[0]) / JOINT_FIT.step_s)
    sensor_count, length = samples.shape[1], step_count - 2 * JOINT_FIT.filter_radius
    window = LeveledWindow(
        np.zeros((sensor_count, length, 3, 4)),
        np.zeros((sensor_count, length, 3, 3)),
        np.zeros((sensor_count, length, 3)),
        np.zeros((sensor_count, 4)),
        np.zeros((sensor_count, 4)),
        np.zeros(sensor_count),
        np.ones(sensor_count, bool),
    )
    elapsed_s, signals = time_s - time_s[0], np.array(samples.swapaxes(0, 1), float, order="C")
    if not math.isfinite(signals.sum()):
        is_valid = np.isfinite(signals.sum(axis=2))
        window.is_present[:] = (
            _compute_coverage(elapsed_s, is_valid.T) >= JOINT_FIT.min_valid_fraction
        )
        for sensor in np.flatnonzero(window.is_present & ~is_valid.all(axis=1)):
            has_sample = is_valid[sensor]
            for column in signals[sensor].T:
                column[:] = np.interp(elapsed_s, elapsed_s[has_sample], column[has_sample])
    _level_sensors(elapsed_s, signals, *vars(window).values())
    return window


def _compute_coverage(time_s: Floats, is_valid: Flags) -> Floats:
    """Return (S,) the fraction of the window outside dropouts, whatever each sensor's rate is."""
    coverage = is_valid.mean(axis=0)
    for sensor in np.flatnonzero((coverage > 0) & (coverage < 1)):
        intervals_s = np.diff(time_s[is_valid[:, sensor]])
        coverage[sensor] = intervals_s[intervals_s < LOST_AFTER_S].sum() / time_s[-1]
    return np.asarray(coverage)


def integrate_terms(terms: Floats) -> Floats:
    """Return `LeveledWindow.terms` of velocity, scaled to m/s², for a fit at lower frequencies.

    Errors of orientation dominate there, and soft tissue artefact does not.
    """
    integrals = terms.reshape(*terms.shape[:2], -1).cumsum(axis=1)
    basis = _create_trend_basis(terms.shape[1])
    integrals -= basis @ (basis.T @ integrals)
    integrals *= JOINT_FIT.step_s * JOINT_FIT.velocity_scale_per_s
    return integrals.reshape(terms.shape)


@functools.lru_cache(maxsize=8)
def _create_trend_basis(length: int) -> Floats:
    """Return orthonormal polynomials. They span the drift that gyroscope bias causes in turns."""
    degree = max(round(length * JOINT_FIT.step_s * JOINT_FIT.trend_degree_per_s), 2)
    return np.asarray(np.linalg.qr(np.vander(np.linspace(-1, 1, length), degree + 1))[0])


def fit_joints(first_terms: Floats, second_terms: Floats) -> JointFit:
    """Fit P pairs from their `LeveledWindow.terms`, each (P, N, 3, 4). Slice them to test a lag."""
    lever_arms_m, values = np.empty((len(first_terms), 2, 3)), np.empty((4, len(first_terms)))
    _fit_pairs(
        np.ascontiguousarray(first_terms), np.ascontiguousarray(second_terms), lever_arms_m, values
    )
    return JointFit(values[0], lever_arms_m, values[1], values[2], values[3])


@kernel
def _level_sensors(
    time_s: Floats,
    signals: Floats,
    terms: Floats,
    R: Floats,
    rate: Floats,
    first_wxyz: Floats,
    last_wxyz: Floats,
    gravity_m_s2: Floats,
    is_present: Flags,
) -> None:
    """Write the fields of `LeveledWindow` from `signals` (S, T, 6)."""
    wxyz, step_count = np.empty((len(time_s), 4)), terms.shape[1] + 2 * JOINT_FIT.filter_radius
    # An unweighted mean would include the velocity difference between the window's ends.
    weights = np.zeros(len(time_s))
    for t in range(1, len(time_s)):
        weights[t] = math.sin(math.pi * time_s[t] / time_s[-1]) ** 2 * (time_s[t] - time_s[t - 1])
    for sensor in range(len(signals)):
        if is_present[sensor]:
            velocity_m_s = _integrate_orientations(time_s, signals[sensor], weights, wxyz)
            gravity_m_s2[sensor] = velocity_m_s / weights.sum()
            store(first_wxyz[sensor], as_quat(wxyz[0]))
            store(last_wxyz[sensor], as_quat(wxyz[-1]))
            means = _decimate_signal(time_s, signals[sensor], wxyz, step_count)
            _filter_terms(means, terms[sensor], R[sensor], rate[sensor])


@kernel
def _integrate_orientations(time_s: Floats, signal: Floats, weights: Floats, wxyz: Floats) -> float:
    """Write `wxyz`, so that the weighted sum of accelerations points up, and return its norm."""
    q, up = (1.0, 0.0, 0.0, 0.0), ZERO
    store(wxyz[0], q)
    for t in range(1, len(time_s)):
        dt_s = time_s[t] - time_s[t - 1]
        q = integrate_rate(q, as_vec(signal[t - 1, 3:]), as_vec(signal[t, 3:]), dt_s)
        store(wxyz[t], q)
        up = add(up, scale(rotate(q, as_vec(signal[t])), weights[t]))
    tilt = align_with_up(up)
    for t in range(len(time_s)):
        store(wxyz[t], multiply(tilt, as_quat(wxyz[t])))
    return norm(up)


@kernel
def _decimate_signal(time_s: Floats, signal: Floats, wxyz: Floats, step_count: int) -> Floats:
    """Return (step_count, 3, 5): each step's mean of linearly interpolated [R | R a | R ω]."""
    means, knots = np.zeros((step_count, 3, 5)), np.zeros((2, 3, 5))
    for t in range(len(time_s)):
        R = to_matrix(as_quat(wxyz[t]))
        acceleration, rate = matvec(R, as_vec(signal[t])), matvec(R, as_vec(signal[t, 3:]))
        after, before = knots[t % 2], knots[1 - t % 2]
        for row in range(3):
            store(after[row], (R[row][0], R[row][1], R[row][2], acceleration[row], rate[row]))
        start, end = time_s[max(t - 1, 0)] / JOINT_FIT.step_s, time_s[t] / JOINT_FIT.step_s
        for step in range(int(start), min(int(end) + 1, step_count) if end > start else 0):
            low, high = max(start, step), min(end, step + 1)
            weight = ((low + high) / 2 - start) / (end - start)
            for row in range(3):
                for column in range(5):
                    value = before[row, column] * (1 - weight) + after[row, column] * weight
                    means[step, row, column] += (high - low) * value
    return means


@kernel
def _filter_terms(means: Floats, terms: Floats, R: Floats, rate: Floats) -> None:
    """Write the filtered `means` to `terms`, `R` and `rate`, and detrend `terms`."""
    length, flat = len(terms), means.reshape(-1)
    smoothed, stride = np.zeros((length + 2, 3, 5)), means[0].size
    output = smoothed.reshape(-1)
    for tap in range(len(_GAUSSIAN_TAPS)):
        weight, shifted = _GAUSSIAN_TAPS[tap], flat[tap * stride :]
        for index in range(len(output)):  # contiguous, so that it is vectorised
            output[index] += weight * shifted[index]
    for n in range(length):
        for row in range(3):
            for column in range(3):
                value = R[n, row, column] = smoothed[n + 1, row, column]
                difference = smoothed[n, row, column] - 2 * value + smoothed[n + 2, row, column]
                terms[n, row, column] = difference * JOINT_FIT.step_s**-2
            terms[n, row, 3], rate[n, row] = smoothed[n + 1, row, 3], smoothed[n + 1, row, 4]
    # Gravity is a constant, and gyroscope bias adds a linear trend to it.
    center, sum_of_squares = (length - 1) / 2, length * (length * length - 1) / 12
    for row in range(3):
        for column in range(4):
            mean, slope = 0.0, 0.0
            for n in range(length):
                mean += terms[n, row, column]
                slope += terms[n, row, column] * (n - center)
            mean, slope = mean / length, slope / sum_of_squares
            for n in range(length):
                terms[n, row, column] -= mean + slope * (n - center)


@kernel
def _compute_moments(first: Floats, second: Floats) -> Floats:
    """Return (5, 4, 4) means: both Gram matrices, and the cos δ, sin δ and constant cross terms."""
    moments = np.zeros((5, 4, 4))
    for n in range(len(first)):
        for a in range(4):
            x, y, z = first[n, 0, a], first[n, 1, a], first[n, 2, a]
            u, v, w = second[n, 0, a], second[n, 1, a], second[n, 2, a]
            for b in range(4):
                p, q, r = second[n, 0, b], second[n, 1, b], second[n, 2, b]
                moments[0, a, b] += x * first[n, 0, b] + y * first[n, 1, b] + z * first[n, 2, b]
                moments[1, a, b] += u * p + v * q + w * r
                moments[2, a, b] += x * p + y * q
                moments[3, a, b] += y * p - x * q
                moments[4, a, b] += z * r
    moments /= len(first)
    return moments


@kernel
def _eliminate_lever_arms(moments: Floats, heading_rad: float, system: Floats) -> float:
    """Return the mean squared residual, by Gaussian elimination in the workspace `system`."""
    cosine, sine, last = math.cos(heading_rad), math.sin(heading_rad), _UNKNOWN_COUNT
    for a in range(last + 1):
        for b in range(last + 1):
            system[a, b] = JOINT_FIT.ridge_per_s4 if a == b < last else 0.0
    for a in range(4):
        for b in range(4):
            cross_term = cosine * moments[2, a, b] + sine * moments[3, a, b] + moments[4, a, b]
            first_a, first_b = (a if a < 3 else last), (b if b < 3 else last)
            system[first_a, first_b] += moments[0, a, b]
            system[a + 3, b + 3] += moments[1, a, b]
            system[first_a, b + 3] -= cross_term
            system[b + 3, first_a] -= cross_term
    for pivot in range(last):
        reciprocal = 1 / system[pivot, pivot]
        for row in range(pivot + 1, last + 1):
            factor = system[pivot, row] * reciprocal
            for column in range(row, last + 1):
                system[row, column] -= factor * system[pivot, column]
    return max(system[last, last], 0.0)


@kernel
def _substitute_lever_arms(system: Floats, lever_arms_m: Floats) -> None:
    """Write (2, 3) by back substitution in the triangle that `_eliminate_lever_arms` leaves."""
    for row in range(_UNKNOWN_COUNT - 1, -1, -1):
        total = system[row, _UNKNOWN_COUNT]
        for column in range(row + 1, _UNKNOWN_COUNT):
            total += system[row, column] * lever_arms_m[column // 3, column % 3]
        lever_arms_m[row // 3, row % 3] = -total / system[row, row]


@kernel
def _fit_pairs(first: Floats, second: Floats, lever_arms_m: Floats, values: Floats) -> None:
    """Write `lever_arms_m` (P, 2, 3), and the other fields of `JointFit` to `values` (4, P)."""
    heading_count, separation = JOINT_FIT.heading_count, JOINT_FIT.min_heading_separation
    system, costs = np.empty((_UNKNOWN_COUNT + 1, _UNKNOWN_COUNT + 1)), np.empty(heading_count)
    for pair in range(len(first)):
        moments = _compute_moments(first[pair], second[pair])
        step_rad, best = 2 * math.pi / heading_count, 0
        for index in range(heading_count):
            costs[index] = _eliminate_lever_arms(moments, index * step_rad, system)
            best = index if costs[index] < costs[best] else best
        second_best_cost = math.inf
        for offset in range(separation, heading_count - separation + 1):
            second_best_cost = min(second_best_cost, costs[(best + offset) % heading_count])
        heading_rad = best * step_rad
        for _ in range(JOINT_FIT.bisection_count):
            step_rad /= 2
            left = _eliminate_lever_arms(moments, heading_rad - step_rad / 4, system)
            right = _eliminate_lever_arms(moments, heading_rad + step_rad / 4, system)
            heading_rad += step_rad if right < left else -step_rad
        cost = _eliminate_lever_arms(moments, heading_rad, system)
        _substitute_lever_arms(system, lever_arms_m[pair])
        x, y, z = as_vec(lever_arms_m[pair, 0])
        point, sum_of_squares = (x, y, z, 1.0), 0.0
        for a in range(4):
            for b in range(4):
                sum_of_squares += point[a] * moments[0, a, b] * point[b]
        values[0, pair], values[1, pair] = heading_rad, math.sqrt(cost)
        values[2, pair] = math.sqrt(second_best_cost)
        values[3, pair] = math.sqrt(max(sum_of_squares, 0.0))
