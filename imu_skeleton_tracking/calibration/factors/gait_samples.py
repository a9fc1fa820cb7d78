"""Consecutive chain states of walking, as the input of the principal-axis factors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.estimation.layout import CORRECTION_PERIOD_S
from imu_skeleton_tracking.numerics.array_types import Flags, Floats, Ints
from imu_skeleton_tracking.numerics.so3_batch import to_matrix


@dataclass(frozen=True)
class GaitSamples:
    R_world_imu: Floats  # (N, S, 3, 3)
    angular_velocity_rad_s: Floats  # (N, S, 3) in the IMU's frame
    has_contact: Flags  # (N, S)
    group: Ints  # (S,)
    duration_s: Floats  # (N, S) each sample's weight; 0 for an excluded sensor

    @classmethod
    def from_states(cls, states: Sequence[ChainState], is_included: Flags) -> Self:
        has_contact = np.concatenate([state.contact for state in states])
        return cls(
            to_matrix(np.concatenate([state.imu_wxyz for state in states])),
            np.concatenate([state.angular_velocity_rad_s for state in states]),
            has_contact,
            states[-1].group,
            np.broadcast_to(CORRECTION_PERIOD_S * is_included, has_contact.shape),
        )

    @property
    def vertical(self) -> Floats:
        """(N, S, 3) the world's Z axis in the IMU's frame."""
        return self.R_world_imu[:, :, 2]

    def compute_relative_rates(self, segments: Ints, neighbors: Ints) -> tuple[Floats, Floats]:
        """Return the rates (N, S, 3) of `segments` relative to `neighbors`, and weights (N, S).

        Each rate is in its own IMU's frame. Any other segment has the weight 0.
        """
        world_rad_s = (self.R_world_imu @ self.angular_velocity_rad_s[..., None])[..., 0]
        relative_rad_s, duration_s = np.zeros_like(world_rad_s), np.zeros(self.duration_s.shape)
        relative_rad_s[:, segments] = world_rad_s[:, segments] - world_rad_s[:, neighbors]
        has_common_heading = self.group[segments] == self.group[neighbors]
        duration_s[:, segments] = has_common_heading * np.minimum(
            self.duration_s[:, segments], self.duration_s[:, neighbors]
        )
        return (relative_rad_s[..., None, :] @ self.R_world_imu)[..., 0, :], duration_s
