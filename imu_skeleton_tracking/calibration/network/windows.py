"""The last second of the tracked chain, resampled to the networks' ten steps (C2)."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.calibration.network.slots import SlotMapping
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import normalize, rotate, to_matrix

STEP_COUNT = 10
STEP_S = 0.1
WINDOW_S = STEP_COUNT * STEP_S
_MAX_GAP_S = 0.15  # a leg's swing cannot be interpolated over more


@dataclass(frozen=True)
class Window:
    """The motion of sensors that share a heading and an origin, by network slot. Unknown is NaN."""

    time_s: float  # of the last step
    R_world_imu: Floats  # (10, 7, 3, 3)
    joint_position_m: Floats  # (10, 6, 3) in the world; known where both sensors are present
    is_present: Flags  # (7,)


class WindowBuffer:
    """Buffers chain states. A window spans no gap and no change of epoch or group."""

    def __init__(self, model: KinematicModel) -> None:
        self._joint_segments, self._slots = model.joint_segments, SlotMapping(model)
        self._state: ChainState | None = None
        self._time_s: Floats = np.empty(0)
        self._poses: Floats = np.empty((0, model.segment_count, 4 + 3))  # wxyz, then position
        self._continuous_since_s = np.full(model.segment_count, np.inf)

    def add_state(self, state: ChainState) -> None:
        if not len(state.time_s):
            return
        if self._state is not None:
            has_changed = (state.epoch != self._state.epoch) | (state.group != self._state.group)
            self._continuous_since_s[has_changed] = state.time_s[0]
        time_s = np.concatenate([self._time_s, state.time_s])
        poses = np.concatenate([state.imu_wxyz, state.imu_position_m], axis=-1)
        intervals_s = np.diff(time_s, prepend=-np.inf)
        start_index = np.flatnonzero((intervals_s <= 0) | (intervals_s > _MAX_GAP_S))[-1]
        if start_index >= len(self._time_s):
            self._continuous_since_s[:] = time_s[start_index]
        start_index += np.searchsorted(time_s[start_index:], time_s[-1] - WINDOW_S - _MAX_GAP_S)
        self._time_s, self._poses = (
            time_s[start_index:],
            np.concatenate([self._poses, poses])[start_index:],
        )
        self._state = state

    def get_latest_windows(self) -> list[Window]:
        """One window for each group with two or more sensors that were tracked all through it."""
        if self._state is None:
            return []
        step_times_s = self._time_s[-1] - STEP_S * np.arange(STEP_COUNT)[::-1]
        group = self._state.group
        is_usable = (group != UNTRACKED) & (self._continuous_since_s <= step_times_s[0] + 1e-6)
        if not is_usable.any():
            return []
        wxyz, position_m = _interpolate_poses(self._time_s, self._poses, step_times_s)
        is_usable &= np.isfinite(wxyz).all(axis=(0, 2))
        # From the newest lever arms at every step, since their estimates only improve (C1, step 1).
        lever_arms_m = rotate(wxyz[:, self._joint_segments], self._state.joint_position_m)
        joints_m = (position_m[:, self._joint_segments] + lever_arms_m).mean(axis=2)
        joints_m = self._slots.map_joints_to_slots(joints_m, axis=1)
        R_world_imu = to_matrix(self._slots.map_segments_to_slots(wxyz, axis=1))
        group_masks = (
            self._slots.map_segments_to_slots(is_usable & (group == group_id))
            for group_id in np.unique(group[is_usable])
        )
        return [
            create_masked_window(float(step_times_s[-1]), R_world_imu, joints_m, is_present)
            for is_present in group_masks
            if is_present.sum() >= 2
        ]


def get_joint_mask(is_present: Flags) -> Flags:
    """Map a sensor mask (..., 7) to the mask (..., 6) of joints with both sensors present."""
    return np.asarray(is_present[..., LOWER_BODY.joint_segments].all(axis=-1))


def create_masked_window(
    time_s: float, R_world_imu: Floats, joints_m: Floats, is_present: Flags
) -> Window:
    """Return a window with NaN for the sensors not in `is_present`, and for their joints."""
    return Window(
        time_s,
        np.where(is_present[:, None, None], R_world_imu, np.nan),
        np.where(get_joint_mask(is_present)[:, None], joints_m, np.nan),
        is_present,
    )


def _interpolate_poses(
    time_s: Floats, poses: Floats, query_time_s: Floats
) -> tuple[Floats, Floats]:
    index = np.interp(query_time_s, time_s, np.arange(len(time_s)))
    lower_index = np.minimum(index.astype(int), len(time_s) - 2)
    before, after = poses[lower_index], poses[lower_index + 1]
    after[(before[..., :4] * after[..., :4]).sum(axis=-1) < 0, :4] *= -1
    interpolated = before + (index - lower_index)[:, None, None] * (after - before)
    with np.errstate(invalid="ignore", divide="ignore"):  # an untracked sensor may be all zeros
        return normalize(interpolated[..., :4]), interpolated[..., 4:]
