"""An ensemble's prediction for one window."""

from dataclasses import dataclass

from imu_skeleton_tracking.numerics.array_types import Floats


@dataclass(frozen=True)
class Prediction:
    """Each sensor's mounting, by network slot or by segment. An absent sensor is NaN."""

    R_segment_imu: Floats  # (S, 3, 3)
    covariance_rad2: Floats  # (S, 3, 3) of a small rotation in the segment's frame
    variances: Floats  # (S, 6) of the 6D `R_ego_segment`, at the most confident step
