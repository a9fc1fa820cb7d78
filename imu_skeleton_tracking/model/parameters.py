"""The sensor set: the base of every parameter group whose consumer needs the kinematic model."""

from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.declaration import Declared, declare_parameter
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK, SEGMENTS
from imu_skeleton_tracking.numerics.array_types import Flags


@dataclass(frozen=True)
class ModelParameters(Declared):
    segments: tuple[str, ...] = declare_parameter(
        SEGMENTS,
        "The segments that carry a sensor. A joint is tracked if both its segments do. From a "
        "file, the set is limited to what the file holds.",
        choices=LOWER_BODY_WITH_TRUNK.segment_names,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.segments or len(set(self.segments)) < len(self.segments):
            raise InputError(f"segments is {list(self.segments)}, expected distinct segment names")

    @property
    def model(self) -> KinematicModel:
        """The layout of all arrays. It does not shrink with the sensor set."""
        return LOWER_BODY if set(self.segments) <= set(SEGMENTS) else LOWER_BODY_WITH_TRUNK

    @property
    def is_configured(self) -> Flags:
        """(S,) whether each of the model's segments carries a sensor."""
        return np.array([name in self.segments for name in self.model.segment_names])

    @property
    def is_joint_active(self) -> Flags:
        """(J,) whether each joint has a sensor on both sides."""
        return np.asarray(self.is_configured[self.model.joint_segments].all(axis=1))

    @property
    def is_active(self) -> Flags:
        """(S,) whether each segment is part of an active joint. The others are ABSENT."""
        segments = self.model.joint_segments[self.is_joint_active]
        return np.isin(np.arange(self.model.segment_count), segments)
