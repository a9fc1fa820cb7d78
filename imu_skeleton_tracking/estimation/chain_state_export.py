"""Filtered frame records as the chain states that the calibrator reads."""

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.estimation.filter_state import FilterState
from imu_skeleton_tracking.estimation.health_state import find_suspects
from imu_skeleton_tracking.estimation.layout import Link
from imu_skeleton_tracking.numerics.array_types import Ints


def export_chain_states(frames: np.ndarray, state: FilterState, epochs: Ints) -> list[ChainState]:
    """Return the corrected frames, as one chain state per run in which no link changes."""
    # A slipping sensor disturbs its neighbours' poses too, so the whole frame is left out.
    indices = (frames["is_corrected"] & ~find_suspects(frames).any(axis=1)).nonzero()[0]
    if not len(indices):
        return []
    structure = np.concatenate([frames["group"][indices], frames["links"][indices]], axis=1)
    changes = (structure[1:] != structure[:-1]).any(axis=1).nonzero()[0] + 1
    runs = np.split(indices, changes) if len(changes) else [indices]
    return [_create_chain_state(frames, run, state, epochs) for run in runs]


def _create_chain_state(
    frames: np.ndarray, indices: Ints, state: FilterState, epochs: Ints
) -> ChainState:
    group, links = frames["group"][indices[0]].astype(np.int64), frames["links"][indices[0]]
    # A heading that was taken from a loaded mounting must not return as evidence for it.
    if Link.ASSUMED in links.tolist():
        assumed = state.model.joint_segments[links == Link.ASSUMED]
        group[np.isin(group, group[assumed])] = UNTRACKED
    return ChainState(
        time_s=frames["time_s"][indices],
        imu_wxyz=frames["wxyz"][indices],
        imu_position_m=frames["position_m"][indices],
        angular_velocity_rad_s=frames["rate_rad_s"][indices],
        contact=frames["has_contact"][indices].view(bool),
        rest=frames["is_at_rest"][indices].view(bool),
        joint_position_m=state.lever_arms_m.copy(),
        joint_covariance_m2=state.get_lever_arm_covariance(),
        epoch=epochs.copy(),
        group=group,
    )
