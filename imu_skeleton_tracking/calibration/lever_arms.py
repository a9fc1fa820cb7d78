"""The lever arms' uncertainty in a chain state."""

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.numerics.array_types import Floats


def get_lever_arm_marginals(state: ChainState) -> Floats:
    """Return each lever arm's covariance (J, 2, 3, 3)."""
    blocks_m2 = state.joint_covariance_m2.reshape(state.joint_position_m.shape * 2)
    return np.asarray(np.einsum("jeajeb->jeab", blocks_m2))
