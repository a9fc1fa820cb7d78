"""One foot's pose over time, interpolated from its keyframes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator

from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, to_matrix
from imu_skeleton_tracking.simulation.curves import smooth_with_hann, smooth_with_twicing
from imu_skeleton_tracking.simulation.footstep_plan import Footstep, PelvisWaypoint
from imu_skeleton_tracking.simulation.person import MEDIAL_SIGNS, Person
from imu_skeleton_tracking.simulation.swing_keyframes import (
    FLAT_END_INDEX,
    FLAT_START_INDEX,
    KEYFRAME_SMOOTHING_RADIUS_S,
    FootChannels,
    SwingKeyframes,
)


@dataclass(frozen=True)
class FootPose:
    """T frames of one foot."""

    wxyz: Floats  # (T, 4) foot to world
    ankle_m: Floats  # (T, 3) in the world
    channels: FootChannels  # each (T,)


class FootTrajectory:
    def __init__(
        self,
        side: int,
        person: Person,
        steps: Sequence[Footstep],
        waypoints: Sequence[PelvisWaypoint],
    ) -> None:
        self._side, self._person = side, person
        keyframes = SwingKeyframes([step for step in steps if step.side == side], person, waypoints)
        self.toe_off_s = keyframes.toe_off_s[:, 0]
        self.heel_strike_s = keyframes.heel_strike_s[:, 0]
        time_s = keyframes.compute_times()
        self._flat_start_s = time_s[:, FLAT_START_INDEX] + KEYFRAME_SMOOTHING_RADIUS_S
        self._flat_end_s = time_s[:, FLAT_END_INDEX] - KEYFRAME_SMOOTHING_RADIUS_S
        self._keyframe_time_s = time_s.ravel()
        self._keyframes = np.stack(keyframes.compute_values(), axis=-1).reshape(time_s.size, -1)

    def is_in_contact(self, time_s: Floats) -> Flags:
        """Return whether any part of the sole is on the ground."""
        return _is_between_swings(time_s, self.heel_strike_s, self.toe_off_s)

    def is_flat(self, time_s: Floats) -> Flags:
        """Return whether the whole sole is on the ground."""
        return _is_between_swings(time_s, self._flat_start_s, self._flat_end_s)

    def _interpolate_keyframes(self, time_s: Floats) -> FootChannels:
        """PCHIP never overshoots a keyframe, and depends on adjacent keyframes only."""
        keyframe_time_s = self._keyframe_time_s
        first, last = np.searchsorted(keyframe_time_s, time_s[[0, -1]])
        window = slice(max(first - 3, 0), last + 3)
        interpolator = PchipInterpolator(keyframe_time_s[window], self._keyframes[window])
        values = interpolator(np.clip(time_s, keyframe_time_s[0], keyframe_time_s[-1]))
        return FootChannels(*smooth_with_hann(values, KEYFRAME_SMOOTHING_RADIUS_S).T)

    def compute_pose(self, time_s: Floats) -> FootPose:
        person, medial_sign = self._person, MEDIAL_SIGNS[self._side]
        channels = self._interpolate_keyframes(time_s)
        heading_rad, pitch_rad = channels.heading_rad, channels.pitch_rad

        yaw_rad = -medial_sign * channels.toe_out_rad
        rocker_yaw_rad = person.rocker_axis_weight * yaw_rad
        inversion_rad, toe_in_rad = np.outer(medial_sign * person.foot_coupling, pitch_rad)
        rocker_to_world = multiply(
            from_axis_angle(2, heading_rad + rocker_yaw_rad), from_axis_angle(1, pitch_rad)
        )
        foot_to_rocker = multiply(
            from_axis_angle(2, yaw_rad - rocker_yaw_rad + toe_in_rad),
            from_axis_angle(0, inversion_rad),
        )
        wxyz = multiply(rocker_to_world, foot_to_rocker)

        # The foot pivots about its heel or its ball. In swing, the pivot blends between them.
        toe_weight = 0.5 + 0.5 * pitch_rad / np.hypot(pitch_rad, 0.3 * channels.swing_weight + 1e-9)
        pivot_m = person.heel_m + toe_weight[:, None] * (person.toe_m - person.heel_m)
        R_world_flat = to_matrix(from_axis_angle(2, heading_rad + yaw_rad))
        ankle_m = np.stack([channels.anchor_x_m, channels.anchor_y_m, channels.anchor_z_m], axis=-1)
        ankle_m += ((R_world_flat - to_matrix(wxyz)) @ pivot_m[..., None])[..., 0]
        ankle_m[:, 2] += channels.clearance_m
        ankle_m += channels.swing_weight[:, None] * (smooth_with_twicing(ankle_m, 0.09) - ankle_m)
        return FootPose(wxyz, ankle_m, channels)


def _is_between_swings(time_s: Floats, start_s: Floats, end_s: Floats) -> Flags:
    """Return whether each time is between one swing's `start_s` and the next swing's `end_s`."""
    return np.asarray(np.searchsorted(start_s, time_s, "right") == np.searchsorted(end_s, time_s))
