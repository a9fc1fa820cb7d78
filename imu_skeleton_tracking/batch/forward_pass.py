"""The first pass: track causally, and record where joints can start and when epochs change."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.calibration.calibrator import Calibrator
from imu_skeleton_tracking.estimation.history import create_frame_records
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import CHUNK_LENGTH, iterate_chunks
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.event_log import EpochEnd, EventLog, JointInitialization
from imu_skeleton_tracking.supervision.state_machine import MountingState, Phase
from imu_skeleton_tracking.timing.frames import CheckedFrames
from imu_skeleton_tracking.tracker import Tracker

_MAX_FALSE_ALERT_S = 0.5  # a suspicion that is cleared this soon withholds nothing offline


@dataclass(frozen=True)
class JointStart:
    """A joint's two sensors, at the first frame from which they can be tracked."""

    wxyz: Floats  # (2, 4)
    gyroscope_bias_rad_s: Floats  # (2, 3)
    link: Link


type JointStarts = dict[int, dict[int, JointStart]]  # by frame, then by joint


@dataclass(frozen=True)
class Epoch:
    """One epoch of one sensor, from frame `start` until that sensor's next epoch."""

    start: int
    calibration: Calibration | None  # as at its end; None while the sensor may have been slipping
    phase: Phase = Phase.SLIPPED  # at its end
    has_failed: bool = False  # the sensor itself, so that it must stay out of the filter

    @property
    def has_stored_mounting(self) -> bool:
        return MountingState(0, self.phase).is_stored


@dataclass(frozen=True)
class ForwardPass:
    joint_starts: JointStarts
    epochs: list[list[Epoch]]  # by segment
    calibration: Calibration  # at the end
    notes: tuple[str, ...]
    suspicions: list[tuple[int, float, float]]  # as in the event log

    def get_epoch_indices(self, frame: int) -> list[int]:
        """Return, per segment, the index of its epoch at `frame`."""
        return [sum(epoch.start <= frame for epoch in epochs) - 1 for epochs in self.epochs]

    def get_epoch_end(self, segment: int, index: int) -> float:
        """Return the frame at which an epoch ends; infinite for the last."""
        return next((epoch.start for epoch in self.epochs[segment][index + 1 :]), np.inf)

    @property
    def has_measured_heading(self) -> bool:
        starts = (start for joints in self.joint_starts.values() for start in joints.values())
        return any(start.link == Link.MEASURED for start in starts)

    @property
    def epoch_starts(self) -> set[int]:
        return {epoch.start for epochs in self.epochs for epoch in epochs}


def run_forward_pass(
    frames: CheckedFrames,
    parameters: Parameters,
    stored: Calibration | None = None,
    encoder_samples: np.ndarray | None = None,
) -> ForwardPass:
    event_log = EventLog()
    tracker = Tracker(
        parameters,
        calibrator=Calibrator(parameters),
        event_log=event_log,
        encoder_samples=encoder_samples,
    )
    if stored is not None:
        tracker.load(stored)
    starts: JointStarts = {}
    for chunk in iterate_chunks(len(frames.time_s)):
        tracker.update(frames[chunk])
        while len(event_log.initializations) > 1:  # the last may still be converging
            _extend_backward(event_log.initializations.pop(0), frames, starts)
    for initialization in event_log.initializations:
        _extend_backward(initialization, frames, starts)
    ends = event_log.epoch_ends + tracker.describe_open_epochs()
    epochs = [
        _index_epochs([end for end in ends if end.segment == segment], frames.time_s)
        for segment in range(parameters.model.segment_count)
    ]
    suspicions = [each for each in event_log.suspicions if each[2] - each[1] > _MAX_FALSE_ALERT_S]
    return ForwardPass(starts, epochs, tracker.calibration(), tuple(event_log.notes), suspicions)


def _extend_backward(
    initialization: JointInitialization, frames: CheckedFrames, starts: JointStarts
) -> None:
    """Run the filter back in time, from where it knew the headings to where the samples begin."""
    state = initialization.state
    index = int(np.searchsorted(frames.time_s, state.time_s))
    state.reverse_time()
    start_indices = np.minimum(np.searchsorted(frames.time_s, initialization.usable_since_s), index)
    for start in np.unique(start_indices)[::-1].tolist():
        while index > start:
            chunk = frames[max(index - CHUNK_LENGTH, start) : index]
            records = create_frame_records(state.model, chunk[::-1])
            records["time_s"] *= -1
            records["samples"][..., 3:] *= -1
            index -= state.filter_frames(records, 0, len(records))
        for joint in initialization.joints[start_indices == start].tolist():
            pair = state.imus[state.model.joint_segments[joint]]
            joint_start = JointStart(pair["wxyz"], -pair["gyroscope_bias"], initialization.link)
            starts.setdefault(start, {})[joint] = joint_start


def _index_epochs(ends: list[EpochEnd], time_s: Floats) -> list[Epoch]:
    epochs, start = [], 0
    for end in ends:
        suspect, stop = np.searchsorted(time_s, [end.suspect_since_s, end.time_s]).tolist()
        epochs.append(Epoch(start, end.calibration, end.phase))
        if suspect < stop:
            phase = Phase.LATCHED if end.phase == Phase.LATCHED else Phase.SLIPPED
            epochs.append(Epoch(max(suspect, start), None, phase, not end.has_diverged))
        start = stop
    return epochs
