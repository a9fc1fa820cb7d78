"""Calibrate on the smoothed recording, and apply each epoch's final mounting from its start."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from imu_skeleton_tracking.batch.epoch_calibration import (
    MountingStates,
    adopt_confirmed_mountings,
    collect_forward_mountings,
    refine_mountings,
)
from imu_skeleton_tracking.batch.forward_pass import run_forward_pass
from imu_skeleton_tracking.batch.smoothing_pass import SmoothedBlock, run_smoothing_pass
from imu_skeleton_tracking.encoders.fusion import EncoderFusion
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.kinematics.rest_poses import RestPose, RestPoseRecorder
from imu_skeleton_tracking.kinematics.standing_zero import compute_standing_offsets, remove_twists
from imu_skeleton_tracking.kinematics.state import KinematicsState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.mapped_array import allocate_array, release_pages
from imu_skeleton_tracking.numerics.so3_batch import multiply
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.state_machine import (
    apply_mounting_states,
    stack_mountings_in_use,
)
from imu_skeleton_tracking.timing.frames import CheckedFrames

# Smoothed frames wait for the second calibration. This bounds their memory.
_MAX_CACHED_DURATION_S, _MAX_CACHED_FRAME_COUNT = 90.0, 50_000


def track_offline(
    frames: CheckedFrames,
    parameters: Parameters,
    stored: Calibration | None,
    encoder_samples: np.ndarray | None = None,
) -> tuple[Motion, Calibration, list[str], list[RestPose]]:
    """Return the motion, the final calibration, notes, and the rest poses for that calibration."""
    model, frame_count = parameters.model, len(frames.time_s)
    stored = stored and stored.convert_model(model)
    fixed = stored if stored is not None and stored.fixed_segments else None
    forward = run_forward_pass(frames, parameters, fixed, encoder_samples)
    # Where the recording suffices, an estimated calibration must not influence the tracking.
    is_complete = np.isfinite(forward.calibration.mounting_wxyz[parameters.is_active]).all()
    if stored is not None and fixed is None and not is_complete:
        forward = run_forward_pass(frames, parameters, stored, encoder_samples)
    later_blocks = run_smoothing_pass(frames, parameters, forward)
    first_blocks = _take_first_blocks(later_blocks, frames.time_s)
    states = collect_forward_mountings(parameters, forward)
    refine_mountings(states, first_blocks, parameters, forward, frame_count)
    recorder = RestPoseRecorder(parameters.is_active, parameters.is_joint_active)
    for block in first_blocks:
        recorder.add_frames(block.frames, np.array(forward.get_epoch_indices(block.start)))
    stale_notes = [] if stored is None else adopt_confirmed_mountings(states, stored)
    dimensions = (forward.calibration if stale_notes or stored is None else stored).dimensions
    offset_wxyz = _select_standing_offsets(model, states, recorder.poses, stored, bool(stale_notes))
    if np.isnan(offset_wxyz).all():  # the wearer may stand after the first blocks
        offset_wxyz = forward.calibration.standing_offset_wxyz
    final_indices = forward.get_epoch_indices(frame_count)
    final = [states[key] for key in enumerate(final_indices)]
    final_wxyz = np.array([state.wxyz for state in final])
    calibration = replace(
        forward.calibration,
        mounting_wxyz=final_wxyz,
        mounting_covariance_rad2=np.array([state.covariance_rad2 for state in final]),
        dimensions=dimensions,
        standing_wxyz=multiply(offset_wxyz, final_wxyz),
    )
    poses = allocate_array(frame_count, create_pose_dtype(model))
    encoders = None
    if encoder_samples is not None:
        encoders = EncoderFusion(parameters, encoder_samples, is_offline=True)
    kinematics = KinematicsState(parameters, dimensions)
    kinematics.standing_zero.set_offsets(
        offset_wxyz if forward.has_measured_heading else remove_twists(offset_wxyz)
    )
    for block in itertools.chain(first_blocks, later_blocks):
        indices = forward.get_epoch_indices(block.start)
        if (root := forward.epochs[model.root][indices[model.root]].calibration) is not None:
            kinematics.set_body(dimensions, root.joint_position_m)
        apply_mounting_states(kinematics, [states[key] for key in enumerate(indices)], blend=False)
        kinematics.compute_poses(block.frames, 0, len(block.frames), poses, block.start)
        if encoders is not None:
            is_fixed = [states[key].is_fixed for key in enumerate(indices)]
            rows = slice(block.start, block.start + len(block.frames))
            encoders.set_mountings(np.array(indices), np.array(is_fixed))
            encoders.update_poses(frames.time_s[rows], poses[rows])
        release_pages(poses)
    encoder_notes = encoders.describe_events() if encoders else []
    rest_poses = [pose for pose in recorder.poses if (pose.epochs == final_indices).all()]
    motion = Motion(model, frames.time_s, poses)
    return motion, calibration, [*forward.notes, *stale_notes, *encoder_notes], rest_poses


def _take_first_blocks(blocks: Iterator[SmoothedBlock], time_s: Floats) -> list[SmoothedBlock]:
    limit = min(time_s.searchsorted(time_s[0] + _MAX_CACHED_DURATION_S), _MAX_CACHED_FRAME_COUNT)
    first_blocks = []
    for block in blocks:
        first_blocks.append(block)
        if block.start + len(block.frames) >= limit:
            break
    return first_blocks


def _select_standing_offsets(
    model: KinematicModel,
    states: MountingStates,
    poses: list[RestPose],
    stored: Calibration | None,
    is_stale: bool,
) -> Floats:
    """A stored pose has priority over the recording's, unless a stored mounting was stale."""

    def get_mountings(pose: RestPose) -> Floats:
        return stack_mountings_in_use([states[key] for key in enumerate(pose.epochs.tolist())])

    own_wxyz = compute_standing_offsets(model, ((pose, get_mountings(pose)) for pose in poses))
    stored_wxyz = own_wxyz if stored is None else stored.standing_offset_wxyz
    first, second = (own_wxyz, stored_wxyz) if is_stale else (stored_wxyz, own_wxyz)
    return np.where(np.isnan(first), second, first)
