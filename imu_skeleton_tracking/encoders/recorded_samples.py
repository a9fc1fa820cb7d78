"""A recording's encoder streams, as samples of the model's angles on the frames' clock."""

import numpy as np

from imu_skeleton_tracking.encoders.fusion import select_sources
from imu_skeleton_tracking.encoders.layout import ENCODER_SAMPLE
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.batch_synchronizer import SynchronizedRecording
from imu_skeleton_tracking.timing.encoder_clock import convert_recorded_stamps
from imu_skeleton_tracking.timing.recording import EncoderStream, Recording


def collect_encoder_samples(
    recording: Recording, prepared: SynchronizedRecording, parameters: Parameters
) -> tuple[np.ndarray | None, list[str]]:
    """Return the samples (of ENCODER_SAMPLE) in order of time, or None without any, and notes."""
    notes, tables, frame_time_s = [], [], prepared.frames.time_s
    if parameters.encoder_topic or recording.encoders:
        problem = parameters.describe_missing_encoders(tuple(recording.encoders))
        notes += [problem] * bool(problem)
    for angle, source in select_sources(parameters, recording.encoders).items():
        stream = recording.encoders[source.joint]
        samples = np.empty(len(stream.time_s), ENCODER_SAMPLE)
        samples["time_s"], samples["angle"] = _convert_times(stream, recording, prepared), angle
        samples["position_rad"] = source.sign * np.asarray(stream.position_rad) + source.offset_rad
        is_usable = (frame_time_s[0] <= samples["time_s"]) & (samples["time_s"] <= frame_time_s[-1])
        is_usable &= np.isfinite(samples["position_rad"])
        if is_usable.any():
            tables.append(samples[is_usable])
        else:
            notes.append(f"{source.joint}: not used, since it has no position in the IMUs' time.")
    if not tables:
        return None, notes
    samples = np.concatenate(tables)
    return samples[np.argsort(samples["time_s"], kind="stable")], notes


def _convert_times(
    stream: EncoderStream, recording: Recording, prepared: SynchronizedRecording
) -> Floats:
    frame_time_s = prepared.frames.time_s
    if np.array_equal(stream.time_s, prepared.row_time_s):  # the rows' times may be repaired
        return np.append(frame_time_s, np.nan)[prepared.row_frame]
    arrivals_s = [s.arrival_s for s in recording.streams.values() if s.arrival_s is not None]
    if stream.arrival_s is None or not arrivals_s:
        return stream.time_s
    first_arrival_s = min(arrival_s.min(initial=np.inf) for arrival_s in arrivals_s)
    return convert_recorded_stamps(
        stream.time_s, stream.arrival_s, first_arrival_s - frame_time_s[0]
    )
