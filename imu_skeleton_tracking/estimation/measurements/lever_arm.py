"""The published re-seed (T2): standard bones with a sensor in the middle of each.

It enters once, as a prior, so that better estimates are kept.
"""

import numpy as np

from imu_skeleton_tracking.estimation.update import add_jacobian_block, add_row
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.numerics.array_types import Floats, Record
from imu_skeleton_tracking.numerics.jit import kernel
from imu_skeleton_tracking.numerics.so3 import AXES
from imu_skeleton_tracking.numerics.so3_batch import inverse, rotate

_PRIOR_STD_M = 0.08  # a sensor is on the skin, not in the bone


def compute_standard_lever_arms(mounting_wxyz: Floats, dimensions: Dimensions) -> Floats:
    """Return (J, 2, 3) for sensors in the middle of their segments, from mountings (S, 4)."""
    model, offsets_m = dimensions.model, dimensions.joint_offsets_m
    centers_m = np.zeros((model.segment_count, 3))
    centers_m[model.parents] = offsets_m / 2
    centers_m[model.feet] = (dimensions.heel_m + dimensions.toe_m) / 2
    centers_m[~model.is_leg_segment] = 0
    joints_m = np.stack([offsets_m, np.zeros_like(offsets_m)], axis=1)
    pairs = model.joint_segments
    return rotate(inverse(mounting_wxyz)[pairs], joints_m - centers_m[pairs])


@kernel
def add_lever_arm_prior(state: Record) -> None:
    state.has_lever_arm_prior = 0
    for joint in range(len(state.links) if state.size > state.lever_arm_start else 0):
        for end in range(2 if state.lever_arm_offsets[joint, 0] != NO_INDEX else 0):
            prior_m, arm_m = state.lever_arm_prior_m[joint, end], state.lever_arms_m[joint, end]
            for axis in range(3):
                row = add_row(state, prior_m[axis] - arm_m[axis], _PRIOR_STD_M**2)
                add_jacobian_block(row, state.lever_arm_offsets[joint, end], AXES[axis])
