"""True activities and events, from a simulation or an optical reference. The tests use this too."""

import itertools

import numpy as np

from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES, ActivityClass
from imu_skeleton_tracking.numerics.array_types import Codes, Flags, Floats
from imu_skeleton_tracking.simulation import Run, Sit, Stairs, Stand, Turn, Walk
from imu_skeleton_tracking.simulation.script import Activity
from imu_skeleton_tracking.simulation.simulator import GaitSimulation

ALL_ACTIVITIES: list[Activity] = [
    *(Stand(2), Walk(8), Stand(3), Sit(10), Walk(6), Stairs(7), Walk(5, 0.6), Stairs(7, -0.17)),
    *(Walk(4), Run(8), Walk(5), Turn(180), Walk(6, 0.8, direction_deg=180), Stand(3)),
]
UP_AND_GO_SEQUENCE = ["sitting", "sit_to_stand", "walking", "stand_to_sit", "sitting"]


def find_runs(mask: Flags) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges]


def compute_true_activity(walk: GaitSimulation) -> Codes:
    """Label each frame from the true contacts and heights.

    Gait lasts from the first toe-off to the last heel strike. Running lasts from a flight to the
    next double support, stairs from a landing on another level to the next landing, and a transfer
    from 5 to 95 % of the pelvis's change in height.
    """
    time_s, contact_count = walk.time_s, walk.contact.sum(axis=1)
    activity = np.full(len(time_s), ActivityClass.WALKING, np.int8)
    steps = sorted((t, foot) for foot, times in enumerate(walk.heel_strikes_s) for t in times)
    rows = np.searchsorted(time_s, [t for t, _ in steps])
    heights_m = [
        walk.heel_m[row : row + 30, foot, 2].min()
        for row, (_, foot) in zip(rows, steps, strict=True)
    ]
    for index, rise_m in enumerate(np.diff(heights_m)[:-1], 1):
        if abs(rise_m) > 0.11:
            stairs = ActivityClass.STAIRS_UP if rise_m > 0 else ActivityClass.STAIRS_DOWN
            activity[rows[index] : rows[index + 1]] = stairs
    for run in find_runs(contact_count < 2):
        if len(flight := np.flatnonzero(contact_count[run] == 0)):
            activity[run][flight[0] :] = ActivityClass.RUNNING
    for run in find_runs(contact_count == 2):
        if time_s[run][-1] - time_s[run][0] > 0.6:
            activity[run] = _label_postures(walk.truth.position_m[run, walk.model.pelvis, 2])
    return activity


def _label_postures(height_m: Floats) -> Codes:
    activity = np.full(len(height_m), ActivityClass.STANDING, np.int8)
    if np.ptp(height_m) > 0.2:
        depth = (height_m.max() - height_m) / np.ptp(height_m)
        for run in find_runs((depth > 0.05) & (depth < 0.95)):
            is_descent = depth[run][-1] > depth[run][0]
            activity[run] = ActivityClass.STAND_TO_SIT if is_descent else ActivityClass.SIT_TO_STAND
        activity[depth >= 0.95] = ActivityClass.SITTING
    return activity


def compute_delays_s(time_s: Floats, expected: Codes, actual: Codes) -> Floats:
    """Return, for each true change, the time to the nearest change into the same activity."""
    changes = np.flatnonzero(np.diff(actual)) + 1
    delays_s = []
    for row in np.flatnonzero(np.diff(expected)) + 1:
        offsets_s = time_s[changes[actual[changes] == expected[row]]] - time_s[row]
        delays_s.append(min(offsets_s, key=abs, default=np.inf))
    return np.array(delays_s)


def get_sequence(activity: Codes) -> list[str]:
    """Return the activities in order. Standing between a transfer and a walk is optional."""
    names = (ACTIVITY_NAMES[code] for code in activity[activity != ActivityClass.STANDING])
    return [name for name, _ in itertools.groupby(names)]
