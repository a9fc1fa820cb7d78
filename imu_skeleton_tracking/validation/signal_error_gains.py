"""The likelihood ratios of signal errors, from the joint fit of velocities.

An error's *gain* is the decrease of the joints' summed log residuals when it is inverted.
"""

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import LeveledWindow, integrate_terms, level_window
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.constants import GRAVITY_M_S2
from imu_skeleton_tracking.validation.mapped_motion import (
    MappedMotion,
    compute_acceleration_rms,
    compute_log_residuals,
)
from imu_skeleton_tracking.validation.signal_errors import (
    invert_signal_errors,
)
from imu_skeleton_tracking.validation.task import Task

_GRAVITY_TOLERANCE = 0.04  # the log ratio that vertical motion causes in a window
# Relative to a joint's RMS terms. A fit on a body stays above it. Below it, as on a rigid frame,
# the fit's ridge favours any hypothesis that shortens the lever arms.
_MIN_RELATIVE_RESIDUAL = 0.035


def compute_error_gains(motion: MappedMotion, errors: Ints, is_tested: Flags) -> Task[Floats]:
    """Return (S + 1, E): the gains on each tested segment alone, then on all of them alike."""
    pairs = motion.model.joint_segments[motion.joints]
    pairs = pairs[is_tested[pairs].any(axis=1)]
    gains = np.zeros((len(is_tested) + 1, len(errors)))
    for window, leveled in zip(motion.windows, motion.leveled_windows, strict=True):
        original, corrected = compute_velocity_terms(leveled), {}
        baselines = compute_log_residuals(original[pairs[:, 0]], original[pairs[:, 1]])
        floors = np.log(_MIN_RELATIVE_RESIDUAL * compute_acceleration_rms(original)[pairs].mean(1))
        for (parent, child), baseline, floor in zip(
            pairs.tolist(), np.maximum(baselines, floors), floors, strict=True
        ):
            for segment, other in ((parent, child), (child, parent)):
                if not is_tested[segment]:
                    continue
                if segment not in corrected:
                    signals = invert_signal_errors(
                        window.time_s, window.samples[:, segment], errors
                    )
                    corrected[segment] = compute_velocity_terms(
                        level_window(window.time_s, signals)
                    )
                others = original[np.full(len(errors), other)]
                residuals = compute_log_residuals(corrected[segment], others)
                gains[segment] += baseline - np.maximum(residuals, floor)
            if is_tested[parent] and is_tested[child]:
                residuals = compute_log_residuals(corrected[parent], corrected[child])
                gains[-1] += baseline - np.maximum(residuals, floor)
            yield
    return gains / len(motion.windows)


def compute_velocity_terms(window: LeveledWindow) -> Floats:
    """Integrate the terms, and scale accelerations to gravity, or a gyroscope would be blamed."""
    terms, deviations = (
        integrate_terms(window.terms),
        np.log(window.gravity_m_s2 / GRAVITY_M_S2 + 1e-3),
    )
    tolerance = _GRAVITY_TOLERANCE
    terms[..., 3] *= np.exp(deviations.clip(-tolerance, tolerance) - deviations)[:, None, None]
    return terms
