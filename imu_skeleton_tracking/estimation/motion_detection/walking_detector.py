"""The causal walking detector on the filter's output. `walking` has its thresholds."""

import math
from typing import NamedTuple

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED
from imu_skeleton_tracking.estimation.motion_detection.walking import WALKING
from imu_skeleton_tracking.estimation.strapdown import accumulate
from imu_skeleton_tracking.model.kinds import NO_INDEX, SegmentKind, Side
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    Vec,
    as_quat,
    as_vec,
    dot,
    norm,
    rotate,
    sub,
    to_matrix,
)
from imu_skeleton_tracking.timing.frames import Condition


class StandingUpOptions(NamedTuple):
    """One thigh shows standing up or sitting down as a lasting change of its tilt."""

    time_constants_s: tuple[float, float] = (0.4, 2.0)  # of two low-pass filters
    min_cosine: float = math.cos(math.radians(22))  # between their outputs; gait gives under 15°


OPTIONS = StandingUpOptions()

WALKING_DETECTOR = create_record_dtype(
    ("swing_rate_rad_s", "f8"),
    ("thigh_correlation", "f8"),
    ("yaw_rate_rad_s", "f8"),
    ("thigh_up", "f8", (2, 3)),  # the vertical in a single thigh's IMU frame, low-pass filtered
    ("duration_s", "f8"),  # of the present walk; 0 if there is none
)


@kernel
def compute_level_rate(frame: Record, imu: int) -> Vec:
    """Return the horizontal part of a sensor's angular velocity, in the world frame."""
    x, y, _ = rotate(as_quat(frame.wxyz[imu]), as_vec(frame.rate_rad_s[imu]))
    return x, y, 0.0


@kernel
def _compute_swing_rate(state: Record, frame: Record, imu: int) -> Vec:
    """Return a segment's angular velocity in its own frame, without that about the bone."""
    x, y, _ = rotate(as_quat(state.imus[imu].mounting_wxyz), as_vec(frame.rate_rad_s[imu]))
    return x, y, 0.0


@kernel
def _compute_thigh_correlation(state: Record, frame: Record) -> float:
    thighs = state.model.indices[SegmentKind.THIGH.value]
    right, left = thighs[Side.RIGHT.value], thighs[Side.LEFT.value]
    if min(right, left) == NO_INDEX or UNTRACKED in (frame.group[right], frame.group[left]):
        return 0.0
    if frame.group[right] == frame.group[left]:
        right_rate, left_rate = compute_level_rate(frame, right), compute_level_rate(frame, left)
    elif state.imus[right].has_mounting and state.imus[left].has_mounting:  # no common heading
        right_rate = _compute_swing_rate(state, frame, right)
        left_rate = _compute_swing_rate(state, frame, left)
    else:
        return 0.0
    floor = WALKING.min_swing_rate_rad_s**2
    return dot(right_rate, left_rate) / (norm(right_rate) * norm(left_rate) + floor)


@kernel
def _update_transfer_test(detector: Record, state: Record, frame: Record, dt_s: float) -> bool:
    """Return whether the only thigh with a sensor is rising or sinking. It needs no mounting."""
    thigh, count = NO_INDEX, 0
    for index in range(len(state.imus)):
        if state.model.segments[index].kind == SegmentKind.THIGH and state.imus[index].is_active:
            thigh, count = index, count + 1
    if count != 1 or frame.condition[thigh] >= Condition.LOST.value:
        return False
    up = to_matrix(as_quat(frame.wxyz[thigh]))[2]
    for index in range(2):
        filtered = as_vec(detector.thigh_up[index])
        gain = dt_s / OPTIONS.time_constants_s[index] if norm(filtered) > 0 else 1.0
        accumulate(detector.thigh_up[index], sub(up, filtered), gain)
    fast, slow = as_vec(detector.thigh_up[0]), as_vec(detector.thigh_up[1])
    return dot(fast, slow) < OPTIONS.min_cosine * norm(fast) * norm(slow)


@kernel
def update_walking_detector(detector: Record, state: Record, frame: Record, dt_s: float) -> bool:
    """Return whether the legs swing against each other, with a thigh upright."""
    swing_sum, yaw_sum, count, thigh_count, level_thigh_count = 0.0, 0.0, 1e-9, 0, 0
    for index in range(len(state.imus)):
        segment, imu, q = state.model.segments[index], state.imus[index], as_quat(frame.wxyz[index])
        if segment.side != Side.CENTER and frame.group[index] != UNTRACKED:
            swing_sum, count = swing_sum + norm(compute_level_rate(frame, index)) ** 2, count + 1
            yaw_sum += rotate(q, as_vec(frame.rate_rad_s[index]))[2]
        if segment.kind == SegmentKind.THIGH and imu.has_mounting:
            bone = rotate(q, to_matrix(as_quat(imu.mounting_wxyz))[2])
            thigh_count += 1
            level_thigh_count += bone[2] < WALKING.min_upright_cosine
    gain = dt_s / WALKING.time_constant_s
    correlation = _compute_thigh_correlation(state, frame)
    swing_rad_s = min(math.sqrt(swing_sum / count), 3 * WALKING.min_swing_rate_rad_s)
    detector.thigh_correlation += (correlation - detector.thigh_correlation) * gain
    detector.swing_rate_rad_s += (swing_rad_s - detector.swing_rate_rad_s) * gain
    detector.yaw_rate_rad_s += (yaw_sum / count - detector.yaw_rate_rad_s) * gain / 2
    is_seated = level_thigh_count == thigh_count > 0
    is_transferring = _update_transfer_test(detector, state, frame, dt_s)
    is_walking = (
        detector.swing_rate_rad_s > WALKING.min_swing_rate_rad_s
        and detector.thigh_correlation < WALKING.max_thigh_correlation
        and not is_seated
        and not is_transferring
    )
    detector.duration_s = detector.duration_s + dt_s if is_walking else 0.0
    return bool(is_walking)
