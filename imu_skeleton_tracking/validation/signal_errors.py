"""The hypotheses of the signal error test: systematic errors of one sensor, and their inverses."""

import enum
import itertools
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints

_UNCHANGED_AXES = (0, 1, 2)


class SignalErrorKind(enum.IntEnum):
    NONE = 0
    GYROSCOPE_SCALE = 1  # on all sensors, it is equivalent to a wrong sample rate
    GYROSCOPE_DELAY = 2  # relative to the accelerometer, as from a low-pass filter
    EXCHANGED_AXES = 3
    MIRRORED_AXES = 4


class SignalError(NamedTuple):
    kind: SignalErrorKind
    acceleration_factor: float = 1.0
    rate_factors: tuple[float, ...] = (1.0, 1.0, 1.0)  # measured over true
    rate_axes: tuple[int, ...] = _UNCHANGED_AXES  # the measured axis that holds each true one
    rate_delay_s: float = 0.0
    is_probe: bool = True  # the others are tested only if a probe improves the fit


def _list_signal_errors() -> list[SignalError]:
    kinds = SignalErrorKind
    errors = [SignalError(kinds.NONE)]
    # The smallest factor gains from an error of 12 % on. Real gyroscopes are off by up to 10 %.
    for factor, sign in itertools.product((1.25, 1.45, 1.67, 2.0, 2.8, 4.0), (-1, 1)):
        factors, is_probe = (factor**sign,) * 3, factor in (1.25, 2.0)
        errors.append(SignalError(kinds.GYROSCOPE_SCALE, 1.0, factors, is_probe=is_probe))
    for delay_s in (-0.08, -0.04, 0.04, 0.08):
        is_probe = abs(delay_s) == 0.04
        errors.append(SignalError(kinds.GYROSCOPE_DELAY, rate_delay_s=delay_s, is_probe=is_probe))
    for axes in list(itertools.permutations(_UNCHANGED_AXES))[1:]:
        is_pair = any(axis == index for index, axis in enumerate(axes))
        errors.append(SignalError(kinds.EXCHANGED_AXES, rate_axes=axes, is_probe=is_pair))
    # Negating two axes of both quantities is a rotation, so these are all signs up to a mounting.
    for first, *others in list(itertools.product((1.0, -1.0), repeat=4))[1:]:
        errors.append(SignalError(kinds.MIRRORED_AXES, first, tuple(others)))
    return errors


SIGNAL_ERRORS = tuple(_list_signal_errors())
NO_ERROR = 0  # an index into SIGNAL_ERRORS
ERROR_KINDS: Ints = np.array([error.kind for error in SIGNAL_ERRORS])
IS_PROBE: Flags = np.array([error.is_probe for error in SIGNAL_ERRORS])
IS_EXCESS_SCALE: Flags = np.array([min(error.rate_factors) > 1 for error in SIGNAL_ERRORS])

_FACTORS = np.array([(*[e.acceleration_factor] * 3, *e.rate_factors) for e in SIGNAL_ERRORS])
_COLUMNS = np.array([(*_UNCHANGED_AXES, *np.add(e.rate_axes, 3)) for e in SIGNAL_ERRORS])


def invert_signal_errors(time_s: Floats, signal: Floats, errors: Ints) -> Floats:
    """Return (T, E, 6): one sensor's `signal` (T, 6), corrected for each of `errors`."""
    samples = signal[:, _COLUMNS[errors]] / _FACTORS[errors]
    for index in np.flatnonzero(ERROR_KINDS[errors] == SignalErrorKind.GYROSCOPE_DELAY):
        delay_s = SIGNAL_ERRORS[errors[index]].rate_delay_s
        for column in samples[:, index, 3:].T:
            column[:] = np.interp(time_s + delay_s, time_s, column)
    return np.asarray(samples)
