"""The knee's relative angular velocity is mainly along the Y axes of thigh and shank."""

from typing import override

from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.principal_axis import (
    PrincipalAxisAccumulator,
    PrincipalAxisOptions,
)
from imu_skeleton_tracking.calibration.factors.types import Y, tabulate_std_rad
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.numerics.array_types import Floats


class KneeAxisAccumulator(PrincipalAxisAccumulator):
    axis = Y
    # The knee's coupled rotation and soft tissue artefact both tilt the functional axis.
    model_std_rad = tabulate_std_rad(
        {SegmentKind.THIGH: (10, 0, 15), SegmentKind.SHANK: (10, 0, 8)}
    )
    options = PrincipalAxisOptions(min_duration_s=0.8, systematic_fraction=0.1)

    @override
    def _compute_vectors(self, samples: GaitSamples) -> tuple[Floats, Floats]:
        pairs = self._model.joint_segments[self._model.knees]
        return samples.compute_relative_rates(pairs.ravel(), pairs[:, ::-1].ravel())
