"""Grid search for each joint's relative heading, which is too nonlinear for the filter to find."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.estimation.joint_fit import fit_joints, level_window
from imu_skeleton_tracking.estimation.motion_detection.walking import (
    WALKING,
    compute_motion_duration_s,
)
from imu_skeleton_tracking.model.kinds import JointKind, tabulate_by_kind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_heading_between,
    from_axis_angle,
    multiply,
)

_MIN_JOINT_ACCELERATION_M_S2 = 0.15
# The ratio test of the second-best heading's residual over the best's. The pelvis barely rotates,
# and skin motion at its joints is as large as the signal.
_MIN_RESIDUAL_RATIO = tabulate_by_kind({JointKind.KNEE: 1.4, JointKind.ANKLE: 1.4}, default=1.08)
HEADING_STD_RAD = tabulate_by_kind({JointKind.KNEE: 0.15, JointKind.ANKLE: 0.15}, default=0.3)


@dataclass(frozen=True)
class HeadingEstimate:
    """Per joint, its parent's and its child's orientation in one level frame."""

    model: KinematicModel
    first_wxyz: Floats  # (J, 2, 4) at the window's first frame
    last_wxyz: Floats  # (J, 2, 4) at its last
    lever_arms_m: Floats  # (J, 2, 3)
    is_unambiguous: Flags  # (J,)
    motion_duration_s: float

    def compute_disagreement_rad(self, wxyz: Floats) -> Floats:
        """Return (J,) the relative heading error of orientations (S, 4) at the last frame."""
        parent, child = compute_heading_between(wxyz[self.model.joint_segments], self.last_wxyz).T
        return np.asarray(np.abs((parent - child + np.pi) % (2 * np.pi) - np.pi))


def search_headings(
    model: KinematicModel, frames: np.ndarray, gyroscope_bias_rad_s: Floats
) -> HeadingEstimate | None:
    """From a window of frame records. Returns None if it holds too little motion."""
    time_s, samples = frames["time_s"].copy(), frames["samples"].copy()
    samples[..., 3:] -= gyroscope_bias_rad_s
    motion_duration_s = compute_motion_duration_s(time_s, samples)
    if motion_duration_s < WALKING.min_motion_duration_s:
        return None
    window, pairs = level_window(time_s, samples), model.joint_segments
    fit = fit_joints(window.terms[model.parents], window.terms[model.children])
    min_ratio = _MIN_RESIDUAL_RATIO[model.joint_kinds]
    is_unambiguous = (
        window.is_present[pairs].all(axis=1)
        & (fit.second_best_residual_m_s2 > min_ratio * fit.residual_m_s2)
        & (fit.acceleration_m_s2 > _MIN_JOINT_ACCELERATION_M_S2)
    )
    rotations = from_axis_angle(2, np.outer(fit.heading_rad, (0, 1)))
    return HeadingEstimate(
        model,
        multiply(rotations, window.first_wxyz[pairs]),
        multiply(rotations, window.last_wxyz[pairs]),
        fit.lever_arms_m,
        is_unambiguous,
        motion_duration_s,
    )
