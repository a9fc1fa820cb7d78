"""Predicts each sensor's tilt from the other sensors, by nearest-neighbour regression.

The memory holds recent postures: every sensor's vertical and angular velocity, in its own frame.
Where the other sensors repeat an earlier posture, so should this one. That needs no mounting, gait
phase or activity, and its errors are independent of the joint residual's.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from imu_skeleton_tracking.estimation.layout import UNIFORM_ANGLE_VARIANCE_RAD2
from imu_skeleton_tracking.model.kinds import SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.records import create_record_dtype
from imu_skeleton_tracking.numerics.so3 import (
    ZERO,
    as_quat,
    cross,
    store,
    to_matrix,
)


class MemoryOptions(NamedTuple):
    capacity: int = 192  # 8 s of walking
    min_novelty_rad: float = math.radians(3)  # a posture that is closer to the last is not stored
    min_age_s: float = 1.0  # of a posture that is matched, so that it predates the fault
    min_motion_s: float = 2.5  # before which the lever arms cannot contradict a deviation
    own_tilt_weight: float = 0.5  # among similar postures, prefer one in which the sensor agrees
    suspect_tilt_weight: float = 0.1
    unknown_distance_rad: float = math.radians(10)  # where a stored posture lacks a sensor
    std_per_distance: float = 0.4  # of the predicted tilt


MEMORY = MemoryOptions()
# The time that converts angular velocity into a distance between postures.
_RATE_WEIGHT_S = tabulate_by_kind({SegmentKind.SHANK: 0.07, SegmentKind.FOOT: 0.05}, default=0.1)
_KNOWN, _FEATURE_COUNT = 6, 7  # after the vertical and the weighted angular velocity
_EXCLUDED = 1e6

PREDICTION = create_record_dtype(
    ("is_used", "?"),  # the sensor is tracked and trusted
    ("features", "f4", (_FEATURE_COUNT,)),
    ("is_valid", "?"),  # a posture matched; if not, the deviation is zero
    ("deviation_rad", "f8", (3,)),  # the rotation from the predicted tilt, in the sensor's frame
    ("distance_rad", "f8"),  # of the other sensors from the matched posture, RMS
)


def get_memory_fields(model: KinematicModel) -> list[tuple[Any, ...]]:
    return [
        ("predictions", PREDICTION, (model.segment_count,)),
        ("postures", "f4", (model.segment_count, _FEATURE_COUNT, MEMORY.capacity)),
        ("posture_time_s", "f8", (MEMORY.capacity,)),
        ("posture_count", "i8"),
        ("distances", "f4", (model.segment_count, 2, MEMORY.capacity)),  # tilt only, and all
        ("total_distances", "f4", (MEMORY.capacity,)),
    ]


@kernel
def set_features(prediction: Record, frame: Record, imu: int, kind: int, is_tracked: bool) -> None:
    prediction.features[_KNOWN] = is_tracked
    if not is_tracked:
        return
    up = to_matrix(as_quat(frame.wxyz[imu]))[2]
    for axis in range(3):
        prediction.features[axis] = up[axis]
        prediction.features[3 + axis] = _RATE_WEIGHT_S[kind] * frame.rate_rad_s[imu, axis]


@kernel
def store_posture(monitor: Record) -> None:
    latest, distance = (monitor.posture_count - 1) % MEMORY.capacity, 0.0
    for imu in range(len(monitor.predictions)):
        features = monitor.predictions[imu].features
        for row in range(0 if features[_KNOWN] else _KNOWN, _FEATURE_COUNT):
            distance += (monitor.postures[imu, row, latest] - features[row]) ** 2
    if distance > MEMORY.min_novelty_rad**2:
        index = monitor.posture_count % MEMORY.capacity
        monitor.posture_count += 1
        monitor.posture_time_s[index] = monitor.time_s
        for imu in range(len(monitor.predictions)):
            for row in range(_FEATURE_COUNT):
                monitor.postures[imu, row, index] = monitor.predictions[imu].features[row]


@kernel
def match_postures(monitor: Record, before_s: float) -> None:
    """Compute the distances to the postures that were stored before `before_s`."""
    total, time_s = monitor.total_distances, monitor.posture_time_s
    for i in range(MEMORY.capacity):
        total[i] = 0.0 if time_s[i] < before_s else _EXCLUDED
    unknown = np.float32(MEMORY.unknown_distance_rad**2)
    for imu in range(len(monitor.predictions)):
        now, old = monitor.predictions[imu].features, monitor.postures[imu]
        if not now[_KNOWN]:
            continue
        tilts, distances = monitor.distances[imu, 0], monitor.distances[imu, 1]
        x, y, z, u, v, w = now[0], now[1], now[2], now[3], now[4], now[5]
        weight = np.float32(monitor.predictions[imu].is_used)
        for i in range(MEMORY.capacity):
            tilts[i] = (old[0, i] - x) ** 2 + (old[1, i] - y) ** 2 + (old[2, i] - z) ** 2
            rate = (old[3, i] - u) ** 2 + (old[4, i] - v) ** 2 + (old[5, i] - w) ** 2
            distances[i] = weight * (tilts[i] + rate if old[_KNOWN, i] else unknown)
            total[i] += distances[i]


@kernel
def predict_tilt(monitor: Record, imu: int) -> None:
    """Set one sensor's deviation and distance, after `match_postures`."""
    prediction, old = monitor.predictions[imu], monitor.postures[imu]
    tilts, distances = monitor.distances[imu, 0], monitor.distances[imu, 1]
    own_weight = MEMORY.own_tilt_weight if prediction.is_used else MEMORY.suspect_tilt_weight
    total, best, best_cost, other_count = monitor.total_distances, -1, _EXCLUDED / 2, 0
    for i in range(MEMORY.capacity):
        cost = total[i] - distances[i] + own_weight * tilts[i]
        if cost < best_cost and old[_KNOWN, i]:
            best, best_cost = i, cost
    for other in range(len(monitor.predictions)):
        other_count += other != imu and monitor.predictions[other].is_used
    if best < 0 or other_count == 0:
        clear_prediction(prediction)
        return
    prediction.is_valid = True
    prediction.distance_rad = math.sqrt(max(total[best] - distances[best], 0.0) / other_count)
    expected = float(old[0, best]), float(old[1, best]), float(old[2, best])
    now = prediction.features
    store(prediction.deviation_rad, cross((float(now[0]), float(now[1]), float(now[2])), expected))


@kernel
def clear_prediction(prediction: Record) -> None:
    store(prediction.deviation_rad, ZERO)
    prediction.is_valid = False


@kernel
def compute_tilt_variance(prediction: Record, floor_rad: float) -> float:
    """Return the predicted tilt's variance, which grows with the matched posture's distance."""
    if not prediction.is_valid:
        return UNIFORM_ANGLE_VARIANCE_RAD2
    return float(floor_rad**2 + (MEMORY.std_per_distance * prediction.distance_rad) ** 2)
