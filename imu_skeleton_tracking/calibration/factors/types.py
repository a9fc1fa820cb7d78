"""The two types of unary factor on the mountings of S segments."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from imu_skeleton_tracking.model.kinds import SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.numerics.array_types import Floats

X, Y, Z = range(3)
_UNINFORMATIVE_STD_DEG = (90.0, 90.0, 90.0)


def tabulate_std_rad(std_deg: Mapping[SegmentKind, ArrayLike]) -> Floats:
    """Tabulate standard deviations about X, Y and Z. An omitted kind gets uninformative ones."""
    return np.radians(tabulate_by_kind(std_deg, default=_UNINFORMATIVE_STD_DEG))


@dataclass(frozen=True)
class RotationFactor:
    """A Gaussian on each `R_segment_imu`. A segment without a measurement is NaN."""

    wxyz: Floats  # (S, 4)
    covariance_rad2: Floats  # (S, 3, 3) in the segment's frame


@dataclass(frozen=True)
class AxisFactor:
    """The direction of one segment axis in each IMU's frame."""

    axis: int  # X, Y or Z
    direction: Floats  # (S, 3) unit vectors of either sign; NaN without a measurement
    model_std_rad: Floats  # (S, 3) between-subject error of the model, about the segment's axes
    measurement_covariance: Floats  # (S, 3, 3) of `direction`, in the IMU's frame
    pitch_bias_rad: Floats | float = 0.0  # (S,) the mean rotation about Y from the axis to it

    def split_components(self) -> list[Self]:
        """Return one factor per residual component, so that each gets its own robust weight."""
        axes = np.array([X, Y, Z])
        return [
            replace(self, model_std_rad=np.where(axes == component, self.model_std_rad, np.pi))
            for component in axes[axes != self.axis]
        ]
