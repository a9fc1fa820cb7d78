"""In the foot-flat phase of stance, the foot's Z axis is vertical."""

import math
from typing import NamedTuple, override

import numpy as np

from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.principal_axis import (
    PrincipalAxisAccumulator,
    PrincipalAxisOptions,
)
from imu_skeleton_tracking.calibration.factors.types import Z, tabulate_std_rad
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.numerics.array_types import Floats


class FlatSoleOptions(NamedTuple):
    half_weight_rate_rad_s: float = 0.3  # detected contact extends beyond the foot-flat phase
    # The loaded arch flattens and pitches a sensor on the instep. Fitted to optical references.
    loaded_pitch_rad: float = math.radians(1.5)


FLAT_SOLE = FlatSoleOptions()


class FlatSoleAccumulator(PrincipalAxisAccumulator):
    axis = Z
    model_std_rad = tabulate_std_rad({SegmentKind.FOOT: (2.0, 1.2, 0)})
    options = PrincipalAxisOptions(min_duration_s=0.05, systematic_fraction=1.0)
    pitch_bias_rad = FLAT_SOLE.loaded_pitch_rad

    @override
    def _compute_vectors(self, samples: GaitSamples) -> tuple[Floats, Floats]:
        squared_rate = np.square(samples.angular_velocity_rad_s).sum(axis=-1)
        weights = 1 / (1 + squared_rate / FLAT_SOLE.half_weight_rate_rad_s**2)
        return samples.vertical, samples.duration_s * samples.has_contact * weights
