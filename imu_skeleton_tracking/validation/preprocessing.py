"""Synchronisation and validation of a recording, which give the tracker's frames."""

from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK, SEGMENTS
from imu_skeleton_tracking.timing.batch_synchronizer import (
    SynchronizedRecording,
    select_configured_streams,
    synchronize_recording,
)
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition, Frames
from imu_skeleton_tracking.timing.input_streams import InputStreams
from imu_skeleton_tracking.timing.parameters import SensorParameters
from imu_skeleton_tracking.timing.recording import Recording
from imu_skeleton_tracking.timing.replay import replay_recording
from imu_skeleton_tracking.validation import messages
from imu_skeleton_tracking.validation.batch_validation import validate_recording
from imu_skeleton_tracking.validation.sensor_selection import select_sensors


def prepare_frames(
    recording: Recording, parameters: SensorParameters, live: bool
) -> SynchronizedRecording:
    """Return validated frames or, with `live`, the unvalidated frames of a node's `Synchroniser`.

    The recording is not modified. Raise `InputError` if it has no usable sensor.
    """
    recording, parameters = adapt_inputs(recording, parameters)
    inputs = InputStreams.from_recording(recording, parameters)
    frames: Frames
    if live:
        result = replay_recording(inputs, parameters)
        pairs = zip(inputs.names, parameters.model.segment_names, strict=True)
        frames = result.frames
        notes = [f"{name}: read as the input {other}." for name, other in pairs if name != other]
    else:
        inputs = select_configured_streams(inputs, parameters.is_configured)
        result = synchronize_recording(inputs, parameters.max_latency_s)
        frames, notes = _validate_inputs(result.frames, inputs, parameters)
    return replace(result, frames=frames, notes=(*recording.notes, *result.notes, *notes))


def adapt_inputs[Group: SensorParameters](
    recording: Recording, parameters: Group
) -> tuple[Recording, Group]:
    """Return the recording without its surplus sensors, and the parameters for the others."""
    recording, parameters = select_sensors(recording, parameters)
    return recording, adapt_parameters(parameters, recording)


def adapt_parameters[Group: SensorParameters](parameters: Group, recording: Recording) -> Group:
    """Return the parameters for the sensors that the recording holds.

    `segments` is limited to its streams. If one is not named after a segment, `assignment` is auto.
    """
    known_names = LOWER_BODY_WITH_TRUNK.segment_names
    if any(name not in known_names and len(s.time_s) > 1 for name, s in recording.streams.items()):
        return replace(parameters, assignment="auto")
    allowed_names = known_names if parameters.segments == SEGMENTS else parameters.segments
    segments = tuple(name for name in allowed_names if name in recording.streams)
    if recording.streams and not segments:
        raise InputError(
            f"segments is {list(parameters.segments)}, but the recording has only "
            f"{', '.join(recording.streams)}"
        )
    return replace(parameters, segments=segments or parameters.segments)


def _validate_inputs(
    frames: Frames, inputs: InputStreams, parameters: SensorParameters
) -> tuple[CheckedFrames, list[str]]:
    """Return the validated frames and their notes."""
    checked, validator = validate_recording(frames, parameters, inputs.names)
    notes, faults = [], []
    for index in inputs.streams:
        for note in validator.get_notes(index):
            notes.append(f"{inputs.names[index]}: {note.text}")
            if note.is_withheld:
                faults.append(notes[-1])
    fault = validator.consistency_monitor.notes.common_fault or next(iter(faults), "")
    cause = f" {fault}".rstrip()
    if not validator.consistency_monitor.is_assigned:
        raise InputError(f"{messages.UNASSIGNED} Or assign them with --map FILE.{cause}")
    # A drift is no error of the input, so it gives a result in which every angle is withheld.
    if np.all(checked.condition >= Condition.LOST) and not validator.common_drift_note:
        raise InputError(f"no sensor can be used.{cause}")
    configured = np.flatnonzero(parameters.is_configured).tolist()
    if empty := [inputs.names[index] for index in configured if index not in inputs.streams]:
        notes.append(f"{', '.join(empty)}: {messages.NO_SAMPLES}")
    return checked, [*notes, *validator.general_notes]
