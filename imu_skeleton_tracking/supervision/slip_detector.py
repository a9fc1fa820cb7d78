"""Detects creep and twist of a sensor on its segment, by a CUSUM test in walking.

A slip rotates one sensor's lever arms and its posture. A change of gait changes only the posture,
and also for its neighbours, or on both legs alike.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.motion_detection.walking_detector import (
    WALKING_DETECTOR,
    update_walking_detector,
)
from imu_skeleton_tracking.model.kinds import NO_INDEX, SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import Vec, as_quat, as_vec, norm, store, to_matrix
from imu_skeleton_tracking.supervision.integrity.creep import estimate_creep
from imu_skeleton_tracking.supervision.integrity.monitor import IntegrityMonitor
from imu_skeleton_tracking.supervision.posture_average import (
    AVERAGE,
    POSTURE,
    compute_joint_twist,
    compute_sensor_deviation,
    estimate_ripple,
    has_vertical,
    update_averages,
    update_baseline,
)


class SlipOptions(NamedTuple):
    """Chosen on slips that were injected into simulated and real walks."""

    min_baseline_s: float = 0.6
    drift_allowance_rad: float = math.radians(5.5)
    # Creep tends to go on, and the next baseline then holds a part of it.
    repeat_allowance_rad: float = math.radians(3.5)
    repeat_window_s: float = 40.0
    # A rotation counts as far as the lever arms and the posture both show it, times these gains.
    creep_gain: float = 1.25
    posture_gain: float = 1.5
    # Fractions of the posture's deviation that no other sensor shares.
    prior_fraction: float = 0.62  # where the lever arms show nothing
    min_fraction: float = 0.25  # where they contradict it
    min_tested_rad: float = math.radians(2)
    twist_weight: float = 0.52
    allowance_per_yaw_rate_s: float = math.radians(1.5)
    max_walking_ripple_rad: float = math.radians(2)  # the drift allowance covers this much
    allowance_per_other_deviation: float = 0.3
    cusum_threshold_rad_s: float = math.radians(1.5)
    # Of a twist, the part that shows in a joint. The filter absorbs the rest as a heading error.
    visible_twist_fraction: float = 0.6
    max_twist_rad: float = math.radians(45)
    response_delay_s: float = 1.5  # from a slip until the residual exceeds the allowance


OPTIONS = SlipOptions()
_ROLL, _PITCH, _TWIST = range(3)

_TEST = create_record_dtype(
    ("is_active", "i8"),
    ("deviation_rad", "f8", (3,)),
    ("residual_rad", "f8"),  # the part of the deviation that a change of gait does not explain
    ("cusum_rad_s", "f8"),
    ("last_normal_s", "f8"),
    ("has_alarm", "i8"),
)


class SlipAlarm(NamedTuple):
    segment: int
    angle_rad: float  # a lower bound
    onset_s: float  # the earliest possible


class SlipDetector:
    def __init__(self, state: FilterState, monitor: IntegrityMonitor) -> None:
        self._state, self._monitor, model = state, monitor, state.model
        dtype = create_record_dtype(
            ("sensors", AVERAGE, (model.segment_count,)),
            ("joints", AVERAGE, (model.joint_count,)),
            ("tests", _TEST, (model.segment_count,)),
            ("last_alarm_s", "f8", (model.segment_count,)),  # it outlasts `reset_sensor`
            ("joint_twists_rad", "f8", (model.joint_count,)),
            ("scratch", "f8", (4, 3)),
            ("time_s", "f8"),
            ("walking", WALKING_DETECTOR),
        )
        self._records = np.zeros(1, dtype)
        self._records["last_alarm_s"] = -np.inf
        self._tests = self._records["tests"][0]
        self._walking_s = self._records["walking"]["duration_s"]

    @property
    def is_walking(self) -> bool:
        return bool(self._walking_s[0] > 0)

    def detect_slips(self, frames: np.ndarray, start: int, stop: int) -> list[SlipAlarm]:
        """Process the filtered frame records `frames[start:stop]`."""
        records = self._records, self._state.records, self._monitor.records
        if not _process_frames(*records, frames, start, stop):
            return []
        angles_rad = np.linalg.norm(self._tests["deviation_rad"], axis=1)
        return [
            SlipAlarm(imu, angles_rad[imu], test["last_normal_s"] - OPTIONS.response_delay_s)
            for imu, test in enumerate(self._tests)
            if test["has_alarm"]
        ]

    def reset_sensor(self, imu: int) -> None:
        self._tests[imu] = self._records["sensors"][0, imu] = 0
        self._records["joints"][0, self._state.model.get_joints(imu)] = 0


@kernel
def _process_frames(
    detectors: np.ndarray,
    states: np.ndarray,
    monitors: np.ndarray,
    frames: np.ndarray,
    start: int,
    stop: int,
) -> bool:
    detector, state, has_alarm = detectors[0], states[0], False
    for index in range(start, stop):
        frame = frames[index]
        if not frame.is_corrected:
            continue
        dt_s, detector.time_s = frame.time_s - detector.time_s, frame.time_s
        if 0 < dt_s < 0.2 and update_walking_detector(detector.walking, state, frame, dt_s):
            update_averages(detector, state.model, frame, dt_s)
            if detector.walking.duration_s > POSTURE.settling_s:
                _compute_deviations(detector, state)
                for imu in range(len(state.imus)):
                    _update_residual(detector, state, monitors[0], imu)
                has_alarm = _update_cusum(detector, state.model, dt_s) or has_alarm
    return has_alarm


@kernel
def _get_lateral_axis(state: Record, imu: int) -> Vec:
    return to_matrix(as_quat(state.imus[imu].mounting_wxyz))[1]


@kernel
def _has_baseline(average: Record) -> bool:
    is_settled = average.duration_s > POSTURE.settling_s
    return bool(is_settled and average.baseline_duration_s > OPTIONS.min_baseline_s)


@kernel
def _minmod(first: float, second: float) -> float:
    """Return the value that is smaller in magnitude, or 0 if the signs differ."""
    return 0.0 if first * second <= 0 else math.copysign(min(abs(first), abs(second)), first)


@kernel
def _compute_deviations(detector: Record, state: Record) -> None:
    """Set each sensor's deviation. A twist counts as far as its swing axis and joints agree."""
    joints, twists_rad = state.model.joints, detector.joint_twists_rad
    for index in range(len(joints)):
        joint, twists_rad[index] = joints[index], math.nan
        if _has_baseline(detector.joints[index]) and state.imus[joint.child].has_mounting:
            up = as_vec(detector.sensors[joint.parent].baseline[3])
            lateral = _get_lateral_axis(state, joint.child)
            twists_rad[index] = compute_joint_twist(detector.joints[index], up, lateral)
    for imu in range(len(state.imus)):
        test, average = detector.tests[imu], detector.sensors[imu]
        is_averaged = _has_baseline(average) and has_vertical(average)
        test.is_active = state.imus[imu].has_mounting and is_averaged
        if not test.is_active:
            continue
        roll, pitch, twist = compute_sensor_deviation(average, _get_lateral_axis(state, imu))
        min_twist_rad = math.inf
        for index in range(len(joints)):
            joint = joints[index]
            is_active = state.imus[joint.parent].is_active and state.imus[joint.child].is_active
            if not (is_active and imu in (joint.parent, joint.child)):
                continue
            if math.isnan(twists_rad[index]):  # a lost leg changes the pelvis's swing axis
                twist = min_twist_rad = 0.0
            else:
                sign = 1 if imu == joint.child else -1
                twist = _minmod(twist, twists_rad[index] / OPTIONS.visible_twist_fraction * sign)
                min_twist_rad = min(min_twist_rad, abs(twists_rad[index]))
        if min_twist_rad > OPTIONS.max_twist_rad:  # a swing axis has no sign, and misses 180°
            twist = min_twist_rad
        store(test.deviation_rad, (roll, pitch, twist))


@kernel
def _compute_shared_deviation(tests: np.ndarray, model: Record, imu: int, axis: int) -> float:
    """Return the part of a deviation that the other leg or a neighbour has too."""
    deviation_rad, shared_rad = tests[imu].deviation_rad[axis], 0.0
    if model.segments[imu].side == Side.CENTER:
        for kind in (SegmentKind.THIGH.value, SegmentKind.SHANK.value):  # leaning bends the legs
            right, left = (
                model.indices[kind, Side.RIGHT.value],
                model.indices[kind, Side.LEFT.value],
            )
            if axis == _PITCH and min(right, left) != NO_INDEX:
                both_rad = _minmod(
                    tests[right].deviation_rad[axis], tests[left].deviation_rad[axis]
                )
                shared_rad = max(shared_rad, min(abs(both_rad), abs(deviation_rad)))
        return shared_rad
    mirror = model.segments[imu].mirror
    if mirror != imu and tests[mirror].is_active:
        mirror_rad = tests[mirror].deviation_rad[axis]
        mirror_rad = mirror_rad if axis == _PITCH else math.copysign(mirror_rad, deviation_rad)
        shared_rad = abs(_minmod(deviation_rad, mirror_rad))
    for index in range(len(model.joints) if axis != _TWIST else 0):
        joint = model.joints[index]
        neighbor = tests[joint.child if joint.parent == imu else joint.parent]
        if imu in (joint.parent, joint.child) and neighbor.is_active:
            shared_rad = max(shared_rad, abs(_minmod(deviation_rad, neighbor.deviation_rad[axis])))
    return shared_rad


@kernel
def _update_residual(detector: Record, state: Record, monitor: Record, imu: int) -> None:
    test, sum_rad2 = detector.tests[imu], 0.0
    for axis in range(3 if test.is_active else 0):
        deviation_rad = test.deviation_rad[axis]
        if abs(deviation_rad) < OPTIONS.min_tested_rad:
            continue
        shared_rad = _compute_shared_deviation(detector.tests[:], state.model, imu, axis)
        own_rad = deviation_rad - math.copysign(shared_rad, deviation_rad)
        direction = to_matrix(as_quat(state.imus[imu].mounting_wxyz))[axis]
        prior_rad = OPTIONS.prior_fraction * own_rad
        creep_rad = estimate_creep(monitor, state.model, imu, direction, prior_rad)
        # Walking moves the lever arms in the sagittal plane, so it shows little but their pitch.
        posture_rad = OPTIONS.posture_gain * deviation_rad if axis == _PITCH else own_rad
        weight = OPTIONS.twist_weight if axis == _TWIST else 1.0
        residual_rad = _minmod(weight * posture_rad, OPTIONS.creep_gain * creep_rad)
        sum_rad2 += max(abs(residual_rad), OPTIONS.min_fraction * abs(own_rad)) ** 2
    test.residual_rad = math.sqrt(sum_rad2)


@kernel
def _update_cusum(detector: Record, model: Record, dt_s: float) -> bool:
    """One-sided CUSUM test per sensor. Baselines adapt only while the residual is normal."""
    tests, has_alarm, total_rad, active_count = detector.tests, False, 0.0, 0
    for imu in range(len(tests)):
        if tests[imu].is_active:
            total_rad += norm(as_vec(tests[imu].deviation_rad))
            active_count += 1
    for imu in range(len(tests)):
        test = tests[imu]
        own_rad = norm(as_vec(test.deviation_rad)) * test.is_active
        others_rad = (total_rad - own_rad) / max(active_count - 1, 1)
        is_repeat = 0 < detector.time_s - detector.last_alarm_s[imu] < OPTIONS.repeat_window_s
        allowance_rad = (
            (OPTIONS.repeat_allowance_rad if is_repeat else OPTIONS.drift_allowance_rad)
            + OPTIONS.allowance_per_other_deviation * others_rad
            + OPTIONS.allowance_per_yaw_rate_s * abs(detector.walking.yaw_rate_rad_s)
        )
        kind = model.segments[imu].kind
        if test.is_active and kind in (SegmentKind.THIGH.value, SegmentKind.SHANK.value):
            # A slow cycle leaves its ripple in both the average and a short baseline.
            ripple_rad = estimate_ripple(detector.sensors[imu])
            allowance_rad += 2 * max(ripple_rad - OPTIONS.max_walking_ripple_rad, 0.0)
        test.cusum_rad_s = max(test.cusum_rad_s + (test.residual_rad - allowance_rad) * dt_s, 0.0)
        test.has_alarm = test.cusum_rad_s > OPTIONS.cusum_threshold_rad_s
        if test.has_alarm:
            has_alarm, detector.last_alarm_s[imu] = True, detector.time_s
        if test.residual_rad < OPTIONS.drift_allowance_rad:
            test.last_normal_s = detector.time_s
            if has_vertical(detector.sensors[imu]):
                update_baseline(detector.sensors[imu], dt_s)
    for index in range(len(model.joints)):
        joint = model.joints[index]
        if tests[joint.parent].last_normal_s == tests[joint.child].last_normal_s == detector.time_s:
            update_baseline(detector.joints[index], dt_s)
    return has_alarm
