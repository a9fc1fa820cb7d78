"""Each epoch's final mounting, from the forward pass, the smoothed motion or a stored file."""

from collections.abc import Sequence

import numpy as np

from imu_skeleton_tracking.batch.forward_pass import Epoch, ForwardPass
from imu_skeleton_tracking.batch.smoothing_pass import SmoothedBlock
from imu_skeleton_tracking.calibration.calibrator import Calibrator
from imu_skeleton_tracking.calibration.mountings import TOLERANCES
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import compute_angle_between, inverse, log, multiply
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.supervision.state_machine import MountingState, Phase, is_valid_mounting

_CHI_SQUARE_90 = 6.25  # three degrees of freedom

type Mounting = tuple[Floats, Floats]  # a rotation and its covariance
type MountingStates = dict[tuple[int, int], MountingState]  # by segment and epoch index


def collect_forward_mountings(parameters: Parameters, forward: ForwardPass) -> MountingStates:
    states: MountingStates = {}
    for segment, epochs in enumerate(forward.epochs):
        for index, epoch in enumerate(epochs):
            if not parameters.is_active[segment]:
                states[segment, index] = MountingState(index, Phase.ABSENT)
            elif epoch.calibration is None:
                states[segment, index] = MountingState(index, epoch.phase)
            elif epoch.calibration.is_fixed[segment] or epoch.has_stored_mounting:
                stored = epoch.calibration.get_mounting(segment)
                states[segment, index] = MountingState(index, epoch.phase, *stored)
            elif is_valid_mounting(*(live := epoch.calibration.get_mounting(segment))):
                states[segment, index] = MountingState(index, Phase.CALIBRATED, *live)
            else:
                states[segment, index] = MountingState(index)
    return states


def refine_mountings(
    states: MountingStates,
    blocks: Sequence[SmoothedBlock],
    parameters: Parameters,
    forward: ForwardPass,
    frame_count: int,
) -> None:
    """Calibrate again on `blocks`, which are the first of a recording with `frame_count` frames.

    An epoch that outlasts them keeps the forward pass's estimate, which rests on more motion.
    """
    stop = sum(len(block.frames) for block in blocks)
    refined_keys = {
        key
        for key, state in states.items()
        if parameters.is_active[key[0]]
        and not state.is_fixed
        and forward.epochs[key[0]][key[1]].start < stop
        and (min(forward.get_epoch_end(*key), frame_count) <= stop or not state.is_confirmed)
    }
    if not refined_keys:
        return
    calibrator, model, estimated = Calibrator(parameters), parameters.model, set()
    for block in blocks:
        indices = forward.get_epoch_indices(block.start)
        for chain_state in block.chain_states:
            calibrator.update(chain_state)
        calibrator.refresh()
        if (mountings := calibrator.mountings) is None:
            continue
        is_calibrated = np.array([states[key].is_in_use for key in enumerate(indices)])
        lacks_joint = parameters.is_joint_active & ~is_calibrated[model.joint_segments].all(axis=1)
        for segment, index in enumerate(mountings.epoch.tolist()):
            if (segment, index) not in refined_keys:
                continue
            # An estimate without one of its joint centres must not replace one that had them.
            if (segment, index) in estimated and lacks_joint[model.get_joints(segment)].any():
                continue
            estimate = mountings.wxyz[segment], mountings.covariance_rad2[segment]
            if is_valid_mounting(*estimate) and (
                mounting := _select_mounting(estimate, forward.epochs[segment], index, segment)
            ):
                states[segment, index] = MountingState(index, Phase.CALIBRATED, *mounting)
                estimated.add((segment, index))


def _select_mounting(
    estimate: Mounting, epochs: list[Epoch], index: int, segment: int
) -> Mounting | None:
    """Only the forward pass tests for divergence, so `estimate` must stay close to its mounting."""
    epoch = epochs[index]
    if epoch.calibration is None:
        return None
    tested = epoch.calibration.get_mounting(segment)
    if epoch.has_stored_mounting or not is_valid_mounting(*tested):
        return None if any(other.calibration is None for other in epochs[:index]) else estimate
    has_diverged = compute_angle_between(estimate[0], tested[0]) > TOLERANCES.divergence_rad
    return tested if has_diverged else estimate


def adopt_confirmed_mountings(states: MountingStates, stored: Calibration) -> list[str]:
    """Use each stored mounting that the recording confirms. Returns a note for each other one."""
    notes = []
    for segment, name in enumerate(stored.model.segment_names):
        state, mounting = states[segment, 0], stored.get_mounting(segment)
        if state.is_fixed or not (state.is_in_use and is_valid_mounting(*mounting)):
            continue
        angle_rad = compute_angle_between(state.wxyz, mounting[0])
        error_rad = log(multiply(state.wxyz, inverse(mounting[0])))
        is_explained = (
            error_rad @ np.linalg.solve(state.covariance_rad2, error_rad) < _CHI_SQUARE_90
        )
        if angle_rad <= TOLERANCES.recording_rad or is_explained:
            is_verified = state.is_confirmed and angle_rad < TOLERANCES.contradiction_rad
            phase = Phase.VERIFIED if is_verified else Phase.UNVERIFIED
            states[segment, 0] = MountingState(0, phase, *mounting)
        else:
            notes.append(
                f"{name}: the stored mounting is {np.degrees(angle_rad):.0f}° from what the "
                "motion shows, and was replaced."
            )
    return notes
