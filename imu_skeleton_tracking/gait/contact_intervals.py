"""The run-length encoding of one foot's contact: intervals of stance, swing and unknown state."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.gait.phases import (
    CLEARANCE,
    CONTACT,
    FOOT_VALUES_SHAPE,
    HEEL_STRIKE,
    SIDES,
    STRIDE_LENGTH,
    STRIDE_TURN,
    TOE_OFF,
    GaitPhases,
)
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints


@dataclass(frozen=True)
class ContactIntervals:
    """N intervals in time order. The first and the last are unbounded, with unknown contact."""

    start_s: Floats
    contact: Floats  # 1, 0 or NaN
    heel_strike_s: Floats  # the latest event at or before `start_s`
    toe_off_s: Floats
    stride_length_m: Floats  # of a stance: the level distance from the previous footprint
    turn_rad: Floats  # of a stance: the left turn from the previous footprint
    clearance_m: Floats  # of a stance: the toe's height in the middle of the swing before it

    def find_indices(self, time_s: Floats) -> Ints:
        """Return the index of the interval that contains each time."""
        return np.searchsorted(self.start_s, time_s, side="right") - 1

    def compute_contact_time(self, start_s: Floats, end_s: Floats) -> Floats:
        """Return the stance time in s within each range, or NaN if any part of it is unknown."""
        edges_s = self.start_s[1:]
        if not len(edges_s):
            return np.full(len(start_s), np.nan)

        def sum_durations(is_selected: Flags) -> Floats:
            total_s = np.concatenate([[0.0], np.cumsum(np.diff(edges_s) * is_selected[1:-1])])
            return np.interp(end_s, edges_s, total_s) - np.interp(start_s, edges_s, total_s)

        is_unknown = np.isnan(self.contact)
        has_gap = sum_durations(is_unknown) > 0
        has_gap |= is_unknown[self.find_indices(start_s)] | is_unknown[self.find_indices(end_s)]
        return np.where(has_gap, np.nan, sum_durations(self.contact == 1))


def find_contact_intervals(
    chunks: Iterable[GaitPhases],
) -> tuple[ContactIntervals, ContactIntervals]:
    """Return the right and the left foot's intervals, from the detector's consecutive output."""
    unknown = np.full((1, *FOOT_VALUES_SHAPE), np.nan)
    time_chunks, before_chunks, after_chunks = [np.array([-np.inf])], [unknown], [unknown]
    last_values, last_time_s = unknown, np.zeros(0)
    for phases in chunks:
        values = np.concatenate([last_values, phases.values])
        transitions = np.flatnonzero(_detect_transitions(values[:-1], values[1:]).any(axis=1))
        time_chunks.append(phases.time_s[transitions])
        before_chunks.append(values[transitions])
        after_chunks.append(values[transitions + 1])
        last_values, last_time_s = values[-1:], phases.time_s[-1:]
    time_s = np.concatenate([*time_chunks, np.nextafter(last_time_s, np.inf)])
    before = np.concatenate([*before_chunks, last_values])[: len(time_s)]
    after = np.concatenate([*after_chunks, unknown])[: len(time_s)]
    right, left = (
        _create_intervals(time_s, before[:, foot], after[:, foot]) for foot in range(len(SIDES))
    )
    return right, left


def _detect_transitions(before: Floats, after: Floats) -> Flags:
    old, new = (np.nan_to_num(values[..., CONTACT], nan=-1.0) for values in (before, after))
    return np.asarray(old != new)


def _create_intervals(time_s: Floats, before: Floats, after: Floats) -> ContactIntervals:
    """`before` and `after` are one foot's values around each transition of either foot."""
    is_transition = _detect_transitions(before, after)
    is_transition[0] = True
    time_s, before, after = time_s[is_transition], before[is_transition], after[is_transition]
    contact = after[:, CONTACT]
    event_s = np.where(contact == 1, after[:, HEEL_STRIKE], after[:, TOE_OFF])
    # The displacement estimate is most accurate at the end of the stance, after all its ZUPTs.
    final_values = np.roll(before, -1, axis=0)
    return ContactIntervals(
        start_s=np.where(np.isfinite(before[:, CONTACT] + contact), event_s, time_s),
        contact=contact,
        heel_strike_s=after[:, HEEL_STRIKE],
        toe_off_s=after[:, TOE_OFF],
        stride_length_m=final_values[:, STRIDE_LENGTH],
        turn_rad=final_values[:, STRIDE_TURN],
        clearance_m=final_values[:, CLEARANCE],
    )
