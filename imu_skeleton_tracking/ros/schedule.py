"""A recording as the sequence of messages that its drivers would publish. Needs no ROS."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.timing.recording import EncoderStream, Recording


@dataclass(frozen=True)
class JointStateSchedule:
    """N joint states of J encoders, in the order of publication."""

    names: tuple[str, ...]
    publish_time_s: Floats  # (N,)
    stamp_s: Floats  # (N,)
    positions_rad: Floats  # (N, J) NaN for a joint that the message lacks


@dataclass(frozen=True)
class MessageSchedule:
    """M messages, in the order of publication."""

    segments: tuple[str, ...]  # of the topics that have a stream
    publish_time_s: Floats  # (M,) on the recording's clock
    topic_index: Ints  # (M,) into `segments`
    stamp_s: Floats  # (M,) NaN for a message that had no stamp
    samples: Floats  # (M, 6)
    notes: tuple[str, ...] = ()
    joint_states: JointStateSchedule | None = None


def create_schedule(recording: Recording, sensor_set: Sequence[str]) -> MessageSchedule:
    """Omit lost samples. A stream without a segment's name gets an unused one of `sensor_set`."""
    streams = recording.streams
    unassigned_names = [name for name in streams if name not in LOWER_BODY_WITH_TRUNK.segment_names]
    unused_segments = [segment for segment in sensor_set if segment not in streams]
    if len(unassigned_names) > len(unused_segments):
        raise InputError(
            f"there are {len(unassigned_names)} sensors for {len(unused_segments)} unused topics "
            f"({', '.join(unassigned_names)}): choose with --map"
        )
    assignment = dict(zip(unassigned_names, unused_segments, strict=False))
    segments = tuple(assignment.get(name, name) for name in streams)
    tables = []
    for index, stream in enumerate(streams.values()):
        time_s = stream.time_s if stream.arrival_s is None else stream.arrival_s
        is_valid = np.isfinite(time_s) & ~np.isnan(stream.samples).all(axis=1)
        # A sensor's samples keep their order even if their stamps are not monotonic.
        time_s = np.maximum.accumulate(time_s[is_valid])
        tables.append(
            (time_s, np.full(len(time_s), index), stream.time_s[is_valid], stream.samples[is_valid])
        )
    if not any(len(table[0]) for table in tables):
        raise InputError("there is no sample to play")
    time_s, indices, stamp_s, samples = (np.concatenate(c) for c in zip(*tables, strict=True))
    order = np.argsort(time_s, kind="stable")
    note = f"{', '.join(unassigned_names)}: the segment is unknown. Run with `-p assignment:=auto`."
    notes = (note,) if unassigned_names else ()
    joint_states = _schedule_joint_states(recording.encoders) if recording.encoders else None
    return MessageSchedule(
        segments, time_s[order], indices[order], stamp_s[order], samples[order], notes, joint_states
    )


def _schedule_joint_states(encoders: Mapping[str, EncoderStream]) -> JointStateSchedule:
    """Positions with the same times share a message."""
    tables = []
    for index, stream in enumerate(encoders.values()):
        time_s = stream.time_s if stream.arrival_s is None else stream.arrival_s
        columns = time_s, stream.time_s, stream.position_rad, np.full(len(time_s), index)
        tables.append(np.column_stack(columns)[np.isfinite(time_s + stream.position_rad)])
    table = np.concatenate(tables)
    times_s, rows = np.unique(table[:, :2], axis=0, return_inverse=True)
    positions_rad = np.full((len(times_s), len(encoders)), np.nan)
    positions_rad[rows.ravel(), table[:, 3].astype(int)] = table[:, 2]
    return JointStateSchedule(tuple(encoders), times_s[:, 0], times_s[:, 1], positions_rad)
