"""From a recording to a result."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.batch.live_tracking import track_live
from imu_skeleton_tracking.batch.offline_tracking import track_offline
from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.batch.session import TrialEstimate, run_session
from imu_skeleton_tracking.encoders.recorded_samples import collect_encoder_samples
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.rest_poses import RestPose
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.kinematics.standing_zero import NO_STANDING
from imu_skeleton_tracking.numerics.array_types import Floats, Ints
from imu_skeleton_tracking.numerics.mapped_array import (
    allocate_array,
    iterate_chunks,
    release_pages,
)
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import CheckedFrames
from imu_skeleton_tracking.timing.recording import Recording
from imu_skeleton_tracking.validation.preprocessing import adapt_inputs, prepare_frames

_STANDING_REMEDY = (
    "It takes 1 s of standing still, in the recording, in another trial of --same-session, or in "
    "the recording that made the --calibration file."
)


def track(
    recording: Recording,
    parameters: Parameters | None = None,
    *,
    live: bool = False,
    calibration: Calibration | None = None,
) -> Result:
    """Return the best result for every frame or, with `live`, what the nodes would have published.

    A `calibration` is checked against the motion. Raises `InputError` for input that is refused.
    """
    recording, parameters = adapt_inputs(recording, parameters or Parameters())
    prepared = prepare_frames(recording, parameters, live)
    frames = prepared.frames
    encoder_samples, encoder_notes = collect_encoder_samples(recording, prepared, parameters)
    rest_poses: list[RestPose] = []
    if isinstance(frames, CheckedFrames) and not live:
        motion, final, notes, rest_poses = track_offline(
            frames, parameters, calibration, encoder_samples
        )
    else:
        frames, motion, final, notes = track_live(frames, parameters, calibration, encoder_samples)
    lacks_pose = np.isnan(final.select_mountings(parameters.angle_zero)[:, 0])
    lacks_pose &= np.isfinite(final.mounting_wxyz[:, 0])
    if lacks_pose.any() and np.isnan(motion.angles_rad).all():
        raise InputError(f"{NO_STANDING}. {_STANDING_REMEDY}")
    notes += [
        f"{motion.model.segment_names[segment]}: withheld: {NO_STANDING} with this sensor working."
        for segment in np.flatnonzero(lacks_pose)
    ]
    indices = _map_rows_to_frames(prepared.row_frame, prepared.frames.time_s, motion.time_s)
    frame_time_s = np.append(motion.time_s, np.nan)[indices]
    motion = _select_rows(motion, prepared.row_time_s, indices)
    notes = [*prepared.notes, *encoder_notes, *notes, *_describe_withheld_segments(motion, live)]
    return Result(motion, frame_time_s, frames, final, tuple(notes), tuple(rest_poses))


def estimate_trial(recording: Recording, parameters: Parameters | None = None) -> TrialEstimate:
    """Return a trial's contribution to its session, whose standing pose may be in another trial."""
    result = track(recording, replace(parameters or Parameters(), angle_zero="anatomical"))
    return TrialEstimate(result.calibration, result.rest_poses)


def track_session(
    recordings: Sequence[Recording], parameters: Parameters | None = None
) -> list[Result]:
    """Track trials of one strapping with one calibration. A trial without walking gets it too."""
    results, _ = run_session(
        (estimate_trial(recording, parameters) for recording in recordings),
        lambda pooled: [
            track(recording, parameters, calibration=pooled) for recording in recordings
        ],
    )
    return results


def _map_rows_to_frames(row_frame: Ints, input_s: Floats, tracked_s: Floats) -> Ints:
    """Return each row's index among the tracked frames, or -1: a lag correction delays frames."""
    if len(input_s) == len(tracked_s):
        return row_frame
    if not len(tracked_s):
        return np.full_like(row_frame, -1)
    row_s = input_s[row_frame]
    indices = np.rint(np.interp(row_s, tracked_s, np.arange(len(tracked_s)))).astype(np.int64)
    is_near = np.abs(tracked_s[indices] - row_s) <= 0.501 * np.median(np.diff(input_s))
    return np.where(is_near & (row_frame >= 0), indices, -1)


def _select_rows(motion: Motion, row_time_s: Floats, indices: Ints) -> Motion:
    if np.array_equal(indices, np.arange(len(motion))):
        return Motion(motion.model, row_time_s, motion.poses)
    poses = allocate_array(len(indices), motion.poses.dtype)
    lost = Motion.create_unknown(motion.model, np.zeros(1))
    lost.state[:] = np.where(motion.is_active, SegmentState.LOST, SegmentState.ABSENT)
    for chunk in iterate_chunks(len(indices)):
        sources, rows = indices[chunk], poses[chunk]
        rows[sources < 0], rows[sources >= 0] = lost.poses, motion.poses[sources[sources >= 0]]
        release_pages(poses)
        release_pages(motion.poses)
    return Motion(motion.model, row_time_s, poses)


def _describe_withheld_segments(motion: Motion, live: bool) -> list[str]:
    """Return a note on each segment that is withheld for a cause that no other note gives."""
    model = motion.model
    counts = np.zeros((len(SegmentState), model.segment_count), int)
    for piece in motion.pieces():
        counts += [(piece.state == state).sum(axis=0) for state in SegmentState]
    is_present = motion.is_active & (counts[SegmentState.LOST] < max(len(motion), 1))
    if not is_present[model.joint_segments].all(axis=1).any():
        return ["there are no joint angles: no joint has a sensor on both sides."]
    notes, unverified_names = [], []
    for segment in np.flatnonzero(is_present & (counts[SegmentState.FAULTY] == 0)):
        name, count = model.segment_names[segment], counts[:, segment]
        pending_count = count[SegmentState.WAITING] + count[SegmentState.CALIBRATING]
        if count[SegmentState.UNVERIFIED] and not count[SegmentState.CALIBRATED]:
            unverified_names.append(name)
        elif pending_count and not count[SegmentState.CALIBRATED]:
            notes.append(
                f"{name}: withheld: it never calibrated. That takes a few steps of walking, with "
                "its neighbours' sensors working."
            )
        elif pending_count and not live:
            notes.append(
                f"{name}: withheld in {pending_count} frames, with too little walking around "
                "them to find its heading or mounting."
            )
    if unverified_names:
        notes.append(f"{', '.join(unverified_names)}: unverified: no motion confirms the mounting.")
    return notes
