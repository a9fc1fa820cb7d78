"""The second pass: filter from the first frame with the final joint centres, and smooth."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.batch.forward_pass import ForwardPass, JointStart
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.estimation.chain_state_export import export_chain_states
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.health_state import SUSPECT
from imu_skeleton_tracking.estimation.history import create_frame_records
from imu_skeleton_tracking.estimation.layout import CORRECTION_PERIOD_S
from imu_skeleton_tracking.estimation.smoother import Smoother
from imu_skeleton_tracking.numerics.array_types import Record
from imu_skeleton_tracking.numerics.so3_batch import exp, inverse, log, multiply
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition


class SmoothingOptions(NamedTuple):
    block_length: int = 1000  # corrections, about 40 s; this bounds the memory
    lookahead_length: int = 100
    crossfade_s: float = 2.0
    initial_heading_std_rad: float = 0.1
    bias_averaging_s: float = 1.0  # the rest that the forward pass's bias is worth
    alarm_delay_s: float = 0.15  # of the integrity monitor
    min_frame_count: int = 4000  # offered to a block, since gaps thin out the corrections


OPTIONS = SmoothingOptions()


@dataclass(frozen=True)
class SmoothedBlock:
    start: int
    frames: np.ndarray  # frame records, all in one epoch of each sensor
    chain_states: list[ChainState]


def run_smoothing_pass(
    frames: CheckedFrames, parameters: Parameters, forward: ForwardPass
) -> Iterator[SmoothedBlock]:
    model, frame_count = parameters.model, len(frames.time_s)
    state = FilterState(model, parameters, is_joint_active=parameters.is_joint_active)
    smoother = Smoother(model, OPTIONS.block_length, OPTIONS.lookahead_length)
    rate_hz = frame_count / max(frames.time_s[-1] - frames.time_s[0], 1.0)
    span = int(smoother.step_capacity * (CORRECTION_PERIOD_S * rate_hz + 0.6))
    span = max(span, OPTIONS.min_frame_count)
    epochs = [-1] * model.segment_count
    events = sorted({*forward.joint_starts, *forward.epoch_starts, frame_count})
    for start, stop in itertools.pairwise(events):
        boundary = None
        while start < stop:
            records = create_frame_records(model, frames[start : min(start + span, stop)])
            previous_epochs, epochs = epochs, forward.get_epoch_indices(start)
            # A sensor that has failed stays out of the filter, where it would disturb the others.
            has_failed = [
                each[index].has_failed for each, index in zip(forward.epochs, epochs, strict=True)
            ]
            condition = records["condition"].copy()
            records["condition"][:, has_failed] = Condition.LOST
            state.filter_frames(records, 0, 1)
            if epochs != previous_epochs:
                _enter_epochs(state, forward, previous_epochs, epochs)
            for joint, joint_start in sorted(forward.joint_starts.get(start, {}).items()):
                _start_joint(state, joint, joint_start)
            state.write_output(records, 0)
            count = smoother.smooth_block(state, records)
            records["condition"] = condition
            _mark_suspicions(records, forward)
            if boundary is not None:
                _crossfade_from(boundary, records[:count])
            records, boundary = records[:count], records[count] if count < len(records) else None
            yield SmoothedBlock(
                start, records, export_chain_states(records, state, np.array(epochs))
            )
            start += count


def _mark_suspicions(records: np.ndarray, forward: ForwardPass) -> None:
    time_s = records["time_s"]
    for segment, first_s, last_s in forward.suspicions:
        if first_s - OPTIONS.alarm_delay_s <= time_s[-1] and last_s >= time_s[0]:
            start, stop = time_s.searchsorted([first_s - OPTIONS.alarm_delay_s, last_s])
            records["health_state"][start : stop + 1, segment] = SUSPECT


def _crossfade_from(boundary: Record, records: np.ndarray) -> None:
    """Remove the step between the previous block's estimate of the first frame and this one's."""
    head = records[: records["time_s"].searchsorted(boundary["time_s"] + OPTIONS.crossfade_s)]
    weights = (1 - (head["time_s"] - boundary["time_s"]) / OPTIONS.crossfade_s)[:, None, None]
    weights = weights * (head["group"] != UNTRACKED)[..., None]
    step_rad = log(multiply(boundary["wxyz"], inverse(head["wxyz"][0])))
    head["wxyz"] = multiply(exp(weights * np.nan_to_num(step_rad)), head["wxyz"])
    head["position_m"] += weights * (boundary["position_m"] - head["position_m"][0])


def _enter_epochs(state: FilterState, forward: ForwardPass, old: list[int], new: list[int]) -> None:
    calibrations = [epochs[i].calibration for epochs, i in zip(forward.epochs, new, strict=True)]
    mounting_wxyz = np.full((len(new), 4), np.nan)
    for segment, calibration in enumerate(calibrations):
        if calibration is not None:
            mounting_wxyz[segment] = calibration.mounting_wxyz[segment]
    ends = [forward.get_epoch_end(segment, index) for segment, index in enumerate(new)]
    for joint, pair in enumerate(state.model.joint_segments.tolist()):
        if all(new[segment] == old[segment] for segment in pair):
            continue
        # A sensor that fails later disturbs its neighbour's lever arm too, so take the earlier fit.
        calibration = calibrations[min(pair, key=ends.__getitem__)]
        for arm in ((joint, 0), (joint, 1)):
            if calibration is not None and np.isfinite(calibration.joint_position_m[arm]).all():
                covariance_m2 = calibration.joint_covariance_m2[arm]
                state.set_lever_arm(arm, calibration.joint_position_m[arm], covariance_m2)
            elif new[pair[arm[1]]] != old[pair[arm[1]]]:
                state.reset_lever_arm(arm)
    state.set_mountings(mounting_wxyz, forward.calibration.dimensions)
    state.set_rigid_segments(
        [each is not None and each.is_fixed[index] for index, each in enumerate(calibrations)]
    )
    if all(calibration is not None for calibration in calibrations):
        state.fix_lever_arms()


def _start_joint(state: FilterState, joint: int, start: JointStart) -> None:
    pair = state.model.joint_segments[joint]
    is_new = state.imus["group"][pair] == UNTRACKED
    bias_rad_s = start.gyroscope_bias_rad_s[is_new]
    state.set_gyroscope_biases(pair[is_new], bias_rad_s, OPTIONS.bias_averaging_s)
    if np.isfinite(state.imus["usable_since_s"][pair]).all():
        state.link_joint(joint, start.wxyz, OPTIONS.initial_heading_std_rad, start.link)
