"""The analysis of one result, which the report and the comparison both display."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.gait.analysis import Gait
from imu_skeleton_tracking.gait.result_analysis import analyze_result, find_cycles, find_events
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.report.availability import Availability, describe_availability
from imu_skeleton_tracking.report.cycles import (
    MeanCycle,
    compute_mean_cycles,
    select_typical_strides,
)
from imu_skeleton_tracking.report.events import (
    EventRow,
    compute_event_statistics,
    create_event_rows,
)
from imu_skeleton_tracking.report.heading import Heading
from imu_skeleton_tracking.report.series import DisplaySeries, create_display_series
from imu_skeleton_tracking.report.statistics import (
    Statistics,
    compute_angle_ranges,
    compute_stride_statistics,
)
from imu_skeleton_tracking.report.stride_columns import StrideColumn, create_stride_columns
from imu_skeleton_tracking.timing.frames import Condition


@dataclass(frozen=True)
class TrialSummary:
    """What is displayed about a trial, without its frames."""

    heading: Heading
    start_s: float
    duration_s: float
    sensor_names: tuple[str, ...]  # the segments that have samples
    stride_count: int
    typical_stride_counts: dict[Side, int]  # of the strides in the statistics and the cycles
    has_steady_strides: bool  # whether those are the steady strides, or else all
    stride_statistics: Statistics
    angle_ranges: Statistics
    cycles: list[MeanCycle]
    events: list[EventRow]
    event_statistics: Statistics
    availability: Availability
    notes: tuple[str, ...]


@dataclass(frozen=True)
class TrialAnalysis:
    summary: TrialSummary
    series: DisplaySeries
    gait: Gait
    stride_columns: list[StrideColumn]
    has_sensor: Flags  # (S,) whether each segment has samples


def analyze_trial(result: Result, heading: Heading) -> TrialAnalysis:
    # The strides are on the frames' clock, not the input's.
    model = result.motion.model
    motion = Motion(model, result.frame_time_s, result.motion.poses)
    is_increasing = compute_monotonic_mask(motion.time_s)
    if not is_increasing.any():
        raise InputError(f"{heading.title}: there are no frames to report on")
    series, gait = create_display_series(motion, is_increasing), analyze_result(result)
    is_typical, columns = select_typical_strides(gait.strides), create_stride_columns(gait.strides)
    has_sensor = (result.frames.condition != Condition.LOST).any(axis=0)
    events = create_event_rows(find_events(result, gait))
    summary = TrialSummary(
        heading=heading,
        start_s=float(series.time_s[0]),
        duration_s=float(series.time_s[-1] - series.time_s[0]),
        sensor_names=tuple(np.array(model.segment_names)[has_sensor].tolist()),
        stride_count=len(gait.strides),
        typical_stride_counts=Counter(map(Side, np.sort(gait.strides.foot[is_typical]).tolist())),
        has_steady_strides=bool(gait.strides.steady[is_typical].all()),
        stride_statistics=compute_stride_statistics(columns, gait.strides, is_typical),
        angle_ranges=compute_angle_ranges(model, series.angles_rad),
        cycles=compute_mean_cycles(
            model, find_cycles(result, gait), is_typical, series.mean_angle_std_rad
        ),
        events=events,
        event_statistics=compute_event_statistics(events),
        availability=describe_availability(series, gait, has_sensor, result.notes),
        notes=result.notes,
    )
    return TrialAnalysis(summary, series, gait, columns, has_sensor)
