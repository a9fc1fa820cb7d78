"""The stride parameters that need the tracked skeleton: steps, and each joint's extremes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.gait.cycles import compute_cycles
from imu_skeleton_tracking.gait.motion_sampler import MotionSampler
from imu_skeleton_tracking.gait.strides import STRIDES, Strides
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import JointKind, Side
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import rotate


class StepOptions(NamedTuple):
    # After a heel strike, as a fraction of the stride: the whole sole is on the floor.
    foot_flat_cycles: float = 0.2
    running_foot_flat_stances: float = 0.4  # of the stance, if that is earlier
    batch_size: int = 512  # strides whose cycles are in memory at a time


STEPS = StepOptions()


def add_kinematics(strides: Strides, sampler: MotionSampler, dimensions: Dimensions) -> Strides:
    """Return `strides` with the values that the motion gives."""
    step_m = _compute_steps_m(strides, sampler, dimensions)
    strides = replace(
        strides,
        step_length_m=step_m.real,
        step_width_m=step_m.imag,
        angle_extremes_deg=_compute_angle_extremes_deg(strides, sampler),
    )
    if np.isfinite(strides.toe_off_s).any():
        return strides
    # Without feet, the body's heading shows the turn.
    start_rad = sampler.interpolate_heading_rad(strides.heel_strike_s)
    end_rad = sampler.interpolate_heading_rad(strides.next_heel_strike_s)
    turn_deg = np.angle(np.exp(1j * (end_rad - start_rad)), deg=True)
    is_turning = np.abs(turn_deg) >= STRIDES.max_steady_turn_deg
    return replace(strides, turn_deg=turn_deg, steady=strides.steady & ~is_turning)


def _compute_steps_m(
    strides: Strides, sampler: MotionSampler, dimensions: Dimensions
) -> np.ndarray:
    """Return length + i width of the step that ends each stride, from three heel footprints."""
    model = sampler.model

    def compute_heels_m(motion: Motion) -> Floats:
        """Positions below a segment without a sensor are nominal, and must not be measured."""
        heels_m = motion.position_m[:, model.feet] + rotate(
            motion.wxyz[:, model.feet], dimensions.heel_m
        )
        is_linked = np.isfinite(motion.wxyz[:, model.is_leg_segment | (model.depths == 0)]).all(
            axis=(1, 2)
        )
        return np.where(is_linked[:, None, None], heels_m, np.nan)

    delay_s = np.minimum(
        STEPS.foot_flat_cycles * strides.stride_time_s,
        STEPS.running_foot_flat_stances * (strides.toe_off_s - strides.heel_strike_s),
    )
    end_s = strides.next_heel_strike_s
    time_s = np.stack([strides.heel_strike_s, end_s - strides.step_time_s, end_s]) + delay_s
    heels = sampler.interpolate(compute_heels_m, time_s)[..., :2] @ np.array([1, 1j])
    rows, foot = np.arange(len(strides)), strides.foot
    start, other, end = heels[0, rows, foot], heels[1, rows, 1 - foot], heels[2, rows, foot]
    step = (end - other) * np.exp(-1j * np.angle(end - start))
    return np.asarray(np.where(foot == Side.LEFT, step, step.conj()))


def _compute_angle_extremes_deg(strides: Strides, sampler: MotionSampler) -> dict[str, Floats]:
    """Return (N, 2) the minimum and maximum of each joint's sagittal angle on the stride's side."""
    model = sampler.model
    extremes_deg = np.empty((len(strides), len(model.angle_names), 2))
    for start in range(0, len(strides), STEPS.batch_size):
        rows = slice(start, start + STEPS.batch_size)
        angles_deg = compute_cycles(sampler, strides[rows]).angles_deg
        extremes_deg[rows] = np.stack([angles_deg.min(axis=1), angles_deg.max(axis=1)], axis=-1)

    columns = {}
    for kind in JointKind:
        if len(joints := np.flatnonzero(model.joint_kinds == kind)):
            angles = 3 * joints[np.minimum(strides.foot, len(joints) - 1)]
            name = model.angle_names[3 * joints[0]].removesuffix("_r")
            columns[name] = extremes_deg[np.arange(len(strides)), angles]
    return columns
