"""Selection by motion of the sensors to track, from any number of unnamed ones in a recording."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.joint_fit import level_window
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Flags
from imu_skeleton_tracking.timing.batch_synchronizer import synchronize_recording
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.input_streams import InputStreams
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.recording import Recording, Stream
from imu_skeleton_tracking.validation.assignment import (
    AssignmentCosts,
    compute_assignment_costs,
    search_assignments,
)
from imu_skeleton_tracking.validation.batch_diagnosis import BATCH_DIAGNOSIS, select_windows
from imu_skeleton_tracking.validation.fault_isolation import isolate_faults
from imu_skeleton_tracking.validation.input_mapping import InputMapping
from imu_skeleton_tracking.validation.placement_checks import (
    PLACEMENT,
    compute_relative_rate_ratios,
)
from imu_skeleton_tracking.validation.task import run_task
from imu_skeleton_tracking.validation.units import compute_norms, detect_scales


class SensorSelectionOptions(NamedTuple):
    max_sensor_count: int = 32  # a full-body suit has 17
    rigid_pair_cost: float = 2.0  # two sensors on one segment would fit a joint best of all


SENSOR_SELECTION = SensorSelectionOptions()

# The sets whose left and right the motion shows, largest first.
_SENSOR_SETS = [
    tuple(segment.name for segment in LOWER_BODY.segments if segment.kind not in absent_kinds)
    for absent_kinds in ((), (SegmentKind.FOOT,))
]


def select_sensors[Group: SensorParameters](
    recording: Recording, parameters: Group
) -> tuple[Recording, Group]:
    """Return the recording without its surplus unnamed streams, and parameters for the others.

    A named stream keeps its segment. Raise `InputError` if no sensor set fits.
    """
    is_default, known_names = parameters.segments == SEGMENTS, LOWER_BODY_WITH_TRUNK.segment_names
    streams = {
        name: stream
        for name, stream in recording.streams.items()
        if len(stream.time_s) > 1
        and (is_default or name in parameters.segments or name not in known_names)
    }
    named = tuple(name for name in known_names if name in streams)
    if not (unnamed := [name for name in streams if name not in named]):
        return recording, parameters
    candidates = [
        replace(parameters, segments=(*segments, *(n for n in named if n not in segments)))
        for segments in (_SENSOR_SETS if is_default else [parameters.segments])
    ]
    if len(candidates[0].segments) == len(streams):
        return recording, candidates[0]
    if len(streams) > (max_count := SENSOR_SELECTION.max_sensor_count):
        raise InputError(
            f"the recording has {len(streams)} sensors, and automatic assignment takes at most "
            f"{max_count}. Assign them with --map FILE"
        )
    candidates = [c for c in candidates if len(named) < len(c.segments) <= len(streams)]
    if candidates and (selection := _search_sensor_sets(recording, streams, candidates)):
        parameters, selected = selection
    elif named and replace(parameters, segments=named).is_active.any():
        selected = list(named)
    else:
        expected = (
            "a pelvis with both thighs and shanks" if is_default else ", ".join(parameters.segments)
        )
        raise InputError(
            f"{', '.join(unnamed)}: no segment is known by name, and the motion does not show "
            f"{expected}. Assign them with --map FILE or, for one leg, list its --segments"
        )
    surplus = [name for name in unnamed if name not in selected]
    note = f"{', '.join(surplus)}: left out: other sensors fit the segments better."
    kept = {name: stream for name, stream in recording.streams.items() if name not in surplus}
    return replace(
        recording, streams=kept, notes=(*recording.notes, *[note] * bool(surplus))
    ), parameters


def _search_sensor_sets[Group: SensorParameters](
    recording: Recording, streams: dict[str, Stream], candidates: Sequence[Group]
) -> tuple[Group, list[str]] | None:
    """Return the first of `candidates` whose best assignment is a good one, and its streams."""
    names, largest = tuple(streams), candidates[0]
    inputs = InputStreams.from_streams(names, dict(enumerate(streams.values())), recording)
    frames = synchronize_recording(inputs, largest.max_latency_s).frames
    scales = detect_scales([compute_norms(signal) for signal in frames.samples.swapaxes(0, 1)])
    if not (selected := select_windows(largest, frames, scales)):
        return None
    windows, is_usable = [window.frames for window in selected], selected[0].is_usable
    costs = _compute_costs(windows, is_usable)
    for candidate in candidates:
        model, is_configured = candidate.model, candidate.is_configured
        is_named = np.equal.outer(model.segment_names, names)
        is_free = np.outer(is_configured & ~is_named.any(axis=1), is_usable & ~is_named.any(axis=0))
        sources, _ = search_assignments(model, costs, is_named | is_free)
        if not len(sources):
            continue
        mapped = [Frames(window.time_s, window.samples[:, sources[0]]) for window in windows]
        identity = InputMapping.create_identity(model.segment_count)
        is_present, min_lag_s = is_configured & is_usable[sources[0]], BATCH_DIAGNOSIS.min_lag_s
        task = isolate_faults(candidate, mapped, identity, is_present, min_lag_s, prior=None)
        if run_task(task).is_complete(candidate):
            return candidate, [names[index] for index in sources[0, is_configured]]
    return None


def _compute_costs(windows: Sequence[Frames], is_usable: Flags) -> AssignmentCosts:
    leveled = [level_window(window.time_s, window.samples) for window in windows]
    costs = compute_assignment_costs(leveled, np.flatnonzero(is_usable))
    pairs = np.array(list(itertools.product(range(len(is_usable)), repeat=2)))
    ratios = compute_relative_rate_ratios(windows, pairs).reshape(costs.log_residuals.shape)
    penalties = SENSOR_SELECTION.rigid_pair_cost * (ratios < PLACEMENT.max_rigid_ankle_rate_ratio)
    return costs._replace(log_residuals=costs.log_residuals + penalties)
