"""Detects hips that are pure hinges, as in an exoskeleton or on pedals.

The device and the wearer's support then set the pelvis's pitch. Neither walking nor standing shows
it: a wearer on crutches leans by 20° in both.
"""

from typing import NamedTuple, override

import numpy as np

from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.principal_axis import ScatterAccumulator
from imu_skeleton_tracking.numerics.array_types import Floats


class HingedHipOptions(NamedTuple):
    # The RMS relative rate off the principal axis, over that along it. Real walks have 0.55 or
    # more, real chair rises 0.2 to 0.35, and a vibrating rigid frame up to 0.13.
    max_off_axis_ratio: float = 0.18


HINGED_HIPS = HingedHipOptions()


class HingedHipDetector(ScatterAccumulator):
    @override
    def _compute_vectors(self, samples: GaitSamples) -> tuple[Floats, Floats]:
        pelvises, thighs = self._model.joint_segments[self._model.hips].T
        return samples.compute_relative_rates(thighs, pelvises)

    def are_hips_hinged(self) -> bool:
        minor, middle, major = np.linalg.eigvalsh(self._scatter).sum(axis=0)
        return bool(minor + middle < HINGED_HIPS.max_off_axis_ratio**2 * major)
