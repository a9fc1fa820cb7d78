"""The table of turns and transfers, with the phases of each timed up-and-go (TUG) test."""

import bisect
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.gait.transfers import detect_transfers
from imu_skeleton_tracking.gait.turns import BodyTurn, detect_turns
from imu_skeleton_tracking.numerics.array_types import Codes, Floats


class UpAndGoOptions(NamedTuple):
    """A test is a rise, a walk, a half turn, a walk, a turn in place, and sitting down."""

    turn_angles_deg: tuple[float, float] = (120.0, 270.0)  # the range of the first turn
    min_final_turn_deg: float = 90.0
    max_other_turn_deg: float = 100.0  # as in a wide approach to the mark
    min_walk_s: float = 0.3
    max_walk_ratio: float = 3.0  # between the two walks' durations
    max_duration_s: float = 300.0


UP_AND_GO = UpAndGoOptions()


class MobilityEvent(NamedTuple):
    event: str
    start_s: float
    end_s: float
    angle_deg: float = math.nan
    peak_rate_deg_s: float = math.nan


@dataclass(frozen=True)
class MobilityEvents:
    """N events in the order of their starts. They may overlap."""

    event: np.ndarray  # of str
    start_s: Floats
    end_s: Floats
    duration_s: Floats
    angle_deg: Floats  # of a turn, to the left; otherwise NaN
    peak_rate_deg_s: Floats

    def __len__(self) -> int:
        return len(self.event)

    def columns(self) -> dict[str, np.ndarray]:
        return dict(vars(self))


def compute_events(sampler: MotionSampler, activity: Codes) -> MobilityEvents:
    """`activity` (T,) of ActivityClass is at `sampler.time_s`."""
    transfers = [MobilityEvent(*transfer) for transfer in detect_transfers(sampler, activity)]
    turns = detect_turns(sampler)
    events = [*transfers, *(MobilityEvent("turn", *turn) for turn in turns)]
    turn_starts_s = [turn.start_s for turn in turns]
    for rise, descent in itertools.pairwise(transfers):
        if (rise.event, descent.event) == ("sit_to_stand", "stand_to_sit"):
            first, last = (bisect.bisect(turn_starts_s, t) for t in (rise.start_s, descent.end_s))
            events += _find_up_and_go_phases(rise, turns[first:last], descent)
    events.sort(key=lambda event: (event.start_s, -event.end_s))
    start_s, end_s, angle_deg, rate_deg_s = np.reshape([e[1:] for e in events], (-1, 4)).T
    names = np.array([event.event for event in events], str)
    return MobilityEvents(names, start_s, end_s, end_s - start_s, angle_deg, rate_deg_s)


def _find_up_and_go_phases(
    rise: MobilityEvent, turns: Sequence[BodyTurn], descent: MobilityEvent
) -> list[MobilityEvent]:
    """Return the test and its phases between the two transfers, or nothing if it is no test."""
    if not turns:
        return []
    *earlier_turns, final_turn = turns
    half_turns = [t for t in earlier_turns if abs(t.angle_deg) > UP_AND_GO.max_other_turn_deg]
    if len(half_turns) != 1 or abs(final_turn.angle_deg) < UP_AND_GO.min_final_turn_deg:
        return []
    (turn,) = half_turns
    shorter_s, longer_s = sorted([turn.start_s - rise.end_s, final_turn.start_s - turn.end_s])
    is_test = (
        UP_AND_GO.turn_angles_deg[0] <= abs(turn.angle_deg) <= UP_AND_GO.turn_angles_deg[1]
        and shorter_s > max(UP_AND_GO.min_walk_s, longer_s / UP_AND_GO.max_walk_ratio)
        and descent.end_s - rise.start_s < UP_AND_GO.max_duration_s
    )
    phases = [
        MobilityEvent("tug", rise.start_s, descent.end_s),
        rise._replace(event="tug_sit_to_stand"),
        MobilityEvent("tug_walk_out", rise.end_s, turn.start_s),
        MobilityEvent("tug_turn", *turn),
        MobilityEvent("tug_walk_back", turn.end_s, final_turn.start_s),
        MobilityEvent("tug_final_turn", *final_turn),
        descent._replace(event="tug_stand_to_sit"),
    ]
    return phases if is_test else []
