"""In walking, a leg segment's angular velocity is mainly along its Y axis."""

from typing import override

from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.principal_axis import (
    PrincipalAxisAccumulator,
    PrincipalAxisOptions,
)
from imu_skeleton_tracking.calibration.factors.types import Y, tabulate_std_rad
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.numerics.array_types import Floats


class SwingAxisAccumulator(PrincipalAxisAccumulator):
    axis = Y
    # A foot rolls along the direction of travel at any toe-out angle, so Z is barely observed.
    model_std_rad = tabulate_std_rad(
        {SegmentKind.THIGH: (5, 0, 8), SegmentKind.SHANK: (6, 0, 8), SegmentKind.FOOT: (15, 0, 20)}
    )
    options = PrincipalAxisOptions(min_duration_s=0.8, systematic_fraction=0.05)

    @override
    def _compute_vectors(self, samples: GaitSamples) -> tuple[Floats, Floats]:
        # The vertical component is turning, or soft tissue rotating about the bone.
        rate_rad_s, vertical = samples.angular_velocity_rad_s, samples.vertical
        yaw_rate_rad_s = (rate_rad_s * vertical).sum(axis=-1, keepdims=True)
        duration_s = samples.duration_s * self._model.is_leg_segment
        return rate_rad_s - vertical * yaw_rate_rad_s, duration_s
