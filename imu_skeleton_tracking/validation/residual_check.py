"""Fault detection from the joint residuals: the cheap test that triggers fault isolation."""

import enum
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.validation.mapped_motion import MappedMotion
from imu_skeleton_tracking.validation.placement_checks import find_misplacements
from imu_skeleton_tracking.validation.signal_error_detection import (
    SIGNAL_ERROR_DETECTION,
    compute_gain_thresholds,
)
from imu_skeleton_tracking.validation.signal_error_gains import compute_error_gains
from imu_skeleton_tracking.validation.signal_errors import ERROR_KINDS, IS_PROBE, SignalErrorKind
from imu_skeleton_tracking.validation.task import Task


class ResidualCheckOptions(NamedTuple):
    # By joint kind, below the limits of fault isolation. The pelvis's joints have the default.
    max_normalized_residuals: Floats = tabulate_by_kind(
        {JointKind.KNEE: 0.5, JointKind.ANKLE: 0.3}, default=0.9
    )
    shift: int = 3  # steps of the joint fit, for the lag test
    max_shifted_ratio: float = 1.1  # of the residual to the residual with a shift
    lag_test_interval: int = 5  # calls between lag tests of all joints
    max_baseline_ratio: float = 1.25  # a joint whose residual rises more is tested at once


RESIDUAL_CHECK = ResidualCheckOptions()

# A mirrored axis raises the residual enough by itself.
_PROBES = np.flatnonzero(
    IS_PROBE & ~np.isin(ERROR_KINDS, [SignalErrorKind.NONE, SignalErrorKind.MIRRORED_AXES])
)


class Alarm(enum.Enum):
    NONE = enum.auto()
    RESIDUAL = enum.auto()  # a joint's residual is high, or is lower with a time shift
    SIGNAL_ERROR = enum.auto()


class ResidualCheck:
    def __init__(self, joint_count: int) -> None:
        self._baseline = np.zeros(joint_count)  # each joint's residual at its last lag test
        self._call_count = 0

    def detect_fault(self, motion: MappedMotion) -> Task[Alarm]:
        options, joints = RESIDUAL_CHECK, motion.joints
        if not len(joints):
            return Alarm.NONE
        residuals, baseline = motion.normalized_residuals, self._baseline[joints]
        has_risen = residuals > options.max_baseline_ratio * baseline
        if (
            has_risen.any()
            and baseline.all()
            and (yield from _probe_sensor(motion, residuals / baseline))
        ):
            return Alarm.SIGNAL_ERROR
        if (residuals > options.max_normalized_residuals[motion.model.joint_kinds[joints]]).any():
            return Alarm.RESIDUAL
        self._call_count += 1
        if self._call_count % options.lag_test_interval:
            joints, residuals = joints[has_risen], residuals[has_risen]
        for shift in (-options.shift, options.shift) if len(joints) else ():
            shifted_residuals = motion.compute_normalized_residuals(joints, shift)
            if (residuals > options.max_shifted_ratio * shifted_residuals).any():
                return Alarm.RESIDUAL
        self._baseline[joints] = residuals
        return Alarm.NONE


def _probe_sensor(motion: MappedMotion, rise_ratios: Floats) -> Task[bool]:
    """Test for a signal error of the one sensor whose joints' residuals have risen most."""
    model = motion.model
    segments = model.joint_segments[motion.joints].ravel()
    rises = np.bincount(segments, np.log(rise_ratios).repeat(2), model.segment_count)
    segment = np.argmax(rises / np.sqrt(np.bincount(segments, minlength=len(rises)) + 1e-9))
    yield
    is_tested = np.arange(len(rises)) == segment
    return (yield from _probe_errors(motion, is_tested, SIGNAL_ERROR_DETECTION.retest_factor))


def screen_long_window(motion: MappedMotion) -> Task[bool]:
    """Test for a signal error or a misplacement that the first, short window may have missed."""
    if find_misplacements(motion, is_long_window=True).any():
        return True
    yield
    return (yield from _probe_errors(motion, motion.is_present, threshold_factor=1.0))


def _probe_errors(motion: MappedMotion, is_tested: Flags, threshold_factor: float) -> Task[bool]:
    gains = yield from compute_error_gains(motion, _PROBES, is_tested)
    return bool((gains > threshold_factor * compute_gain_thresholds(motion)[:, _PROBES]).any())
