"""The table of turns, transfers and timed up-and-go (TUG) phases."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.events import MobilityEvents
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.report.statistics import Statistics, compute_mean
from imu_skeleton_tracking.report.stride_columns import ColumnFormat

_DURATION_DIGITS = 2


class EventRow(NamedTuple):
    label: str
    start_s: float
    duration_s: float
    angle_deg: float  # to the left; NaN except for a turn
    peak_rate_deg_s: float


def create_event_rows(events: MobilityEvents) -> list[EventRow]:
    """A turn or transfer that is a phase of a test is listed once, as that phase."""
    values = events.start_s, events.duration_s, events.angle_deg, events.peak_rate_deg_s
    rows: dict[tuple[float, float], EventRow] = {}
    for name, row in zip(events.event.tolist(), np.transpose(values).tolist(), strict=True):
        if (interval := (row[0], row[1])) not in rows or name.startswith("tug_"):
            rows[interval] = EventRow(_format_event_name(name), *row)
    return list(rows.values())


def compute_event_statistics(rows: Sequence[EventRow]) -> Statistics:
    """Return the mean duration of each kind of event."""
    durations_s = defaultdict(list)
    for row in rows:
        durations_s[row.label].append(row.duration_s)
    return {
        ColumnFormat(label, "s", _DURATION_DIGITS): {
            Side.CENTER: compute_mean(np.array(values), _DURATION_DIGITS)
        }
        for label, values in durations_s.items()
    }


def _format_event_name(name: str) -> str:
    if name == "tug":
        return "Timed up-and-go (TUG)"
    text = name.replace("_", " ")
    return text.replace("tug", "TUG:", 1) if name.startswith("tug_") else text.capitalize()
