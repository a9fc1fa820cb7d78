"""In quiet standing, the Z axes of pelvis, trunk and feet are vertical: that defines their frames.

Thighs and shanks get nothing from it, since their frames come from the joint centres.
"""

import math
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.flat_sole import FLAT_SOLE
from imu_skeleton_tracking.calibration.factors.types import AxisFactor, Y, Z, tabulate_std_rad
from imu_skeleton_tracking.calibration.pitch import compute_pitch_rad
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize, rotate, to_matrix


class StandingOptions(NamedTuple):
    capacity: int = 64  # samples
    sample_period_s: float = 0.5
    # A wearer who waits to walk sways more than the filter's rest detector admits. A step exceeds
    # this rate.
    max_sway_rate_rad_s: float = 0.35
    min_sway_duration_s: float = 0.5
    min_upright_cosine: float = math.cos(math.radians(35))  # excludes sitting, lying and leaning
    # The pelvis tilts when the knees are flexed, so its pitch is downweighted above this flexion.
    knee_flexion_scale_rad: float = math.radians(8)


STANDING = StandingOptions()
_MODEL_STD_RAD = tabulate_std_rad(
    {
        SegmentKind.PELVIS: (1.5, 6, 0),  # a wearer who waits to start may lean
        SegmentKind.FOOT: (2, 1.5, 0),
        SegmentKind.TRUNK: (1.5, 2, 0),
    }
)


class StandingAccumulator:
    """A ring buffer of the vertical in each IMU's frame, sampled when still in any posture."""

    def __init__(self, model: KinematicModel, is_active: Flags) -> None:
        self._model, self._is_active = model, is_active
        self._verticals = np.full((STANDING.capacity, model.segment_count, 3), np.nan)
        self._sample_count = 0
        self._last_sample_time_s = -np.inf
        self._last_motion_time_s = np.inf

    def add_state(self, state: ChainState) -> None:
        time_s = state.time_s
        rates_rad_s = np.linalg.norm(state.angular_velocity_rad_s, axis=-1)
        # The tilt of an untracked sensor is known only at rest.
        is_swaying = (rates_rad_s < STANDING.max_sway_rate_rad_s) & (state.group != UNTRACKED)
        is_moving = ~(is_swaying | state.rest)[:, self._is_active].all(axis=1)
        if is_moving.all():
            self._last_motion_time_s = time_s[-1]
            return
        earlier_s = min(self._last_motion_time_s, time_s[0])  # the tracker may roll back
        last_motion_s = np.maximum.accumulate(np.where(is_moving, time_s, earlier_s))
        self._last_motion_time_s = last_motion_s[-1]
        is_still = time_s - last_motion_s >= STANDING.min_sway_duration_s
        for row in np.flatnonzero(is_still | state.rest[:, self._is_active].all(axis=1)).tolist():
            if abs(time_s[row] - self._last_sample_time_s) >= STANDING.sample_period_s:
                vertical = to_matrix(state.imu_wxyz[row])[:, Z]
                vertical[~self._is_active] = np.nan
                self._verticals[self._sample_count % STANDING.capacity] = vertical
                self._sample_count += 1
                self._last_sample_time_s = time_s[row]

    def reset_segment(self, segment: int) -> None:
        self._verticals[:, segment] = np.nan

    def compute_factor(self, mounting_wxyz: Floats) -> AxisFactor:
        """Average the samples that are upright according to `mounting_wxyz` (S, 4)."""
        model, verticals = self._model, self._verticals[: self._sample_count]
        is_tilted = rotate(mounting_wxyz, verticals)[..., 2] < STANDING.min_upright_cosine
        with np.errstate(invalid="ignore"):
            direction = normalize(np.nansum(verticals[~is_tilted.any(axis=1)], axis=0))
        pitch_rad = compute_pitch_rad(to_matrix(mounting_wxyz), direction)
        flexions_rad = np.diff(pitch_rad[model.joint_segments[model.knees]])
        mean_flexion_rad = np.nansum(flexions_rad) / max(len(flexions_rad), 1)
        pelvis_scale = np.hypot(1, (mean_flexion_rad / STANDING.knee_flexion_scale_rad) ** 2)
        model_std_rad = _MODEL_STD_RAD[model.segment_kinds]
        model_std_rad[model.segment_kinds == SegmentKind.PELVIS, Y] *= pelvis_scale
        covariance = np.zeros((model.segment_count, 3, 3))
        bias_rad = FLAT_SOLE.loaded_pitch_rad * (model.segment_kinds == SegmentKind.FOOT)
        return AxisFactor(Z, direction, np.minimum(model_std_rad, np.pi), covariance, bias_rad)
