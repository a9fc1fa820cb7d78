"""The pelvis's pose over time: its waypoints, plus the periodic motion of each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.simulation.curves import (
    GRID_RATE_HZ,
    SumOfSinesNoise,
    compute_minimum_jerk,
    smooth_with_hann,
)
from imu_skeleton_tracking.simulation.footstep_plan import PelvisWaypoint
from imu_skeleton_tracking.simulation.person import LEG_SIDES, Person

_WAYPOINT_SMOOTHING_RADIUS_S = 0.3


class _PelvisChannels(NamedTuple):
    """The interpolated signals, in the order of `_flatten_waypoint`."""

    x_m: Floats
    y_m: Floats
    floor_height_m: Floats
    heading_rad: Floats
    phase_rad: Floats
    stepping_weight: Floats
    length_ratio: Floats
    sway_m: Floats
    sitting_weight: Floats
    belt_x_m_s: Floats
    belt_y_m_s: Floats
    crouch_rad: Floats
    extra_tilt_rad: Floats
    style_gain: Floats
    right_knee_laxity: Floats
    left_knee_laxity: Floats


def _flatten_waypoint(waypoint: PelvisWaypoint, person: Person) -> list[float]:
    style = waypoint.style
    return [
        waypoint.position_m.real,
        waypoint.position_m.imag,
        waypoint.floor_height_m,
        waypoint.heading_rad,
        waypoint.phase_rad,
        waypoint.stepping_weight,
        waypoint.length_ratio,
        waypoint.sway_m,
        waypoint.sitting_weight,
        waypoint.belt_velocity_m_s.real,
        waypoint.belt_velocity_m_s.imag,
        style.crouch_deg * np.pi / 180,
        style.extra_tilt_deg * np.pi / 180,
        style.pelvis_gain,
        *(style.get_leg(side == person.affected_side).knee_laxity for side in LEG_SIDES),
    ]


@dataclass(frozen=True)
class PelvisPose:
    """T frames. Inverse kinematics gives the height, which is at most `max_height_m`."""

    position_m: Floats  # (T, 2) horizontal, midway between the hips
    max_height_m: Floats
    heading_rad: Floats  # without the rotation of each step
    yaw_rad: Floats
    tilt_rad: Floats
    roll_rad: Floats  # positive with the left side up
    standing_weight: Floats  # 1 in quiet standing, 0 when stepping or seated
    standing_knee_flexion_rad: Floats  # including the style's crouch
    knee_laxity: Floats  # (T, 2)
    belt_acceleration_m_s2: Floats  # (T, 3) of a treadmill


class PelvisTrajectory:
    def __init__(
        self, person: Person, waypoints: Sequence[PelvisWaypoint], rng: np.random.Generator
    ) -> None:
        self._person = person
        self._waypoint_time_s = np.array([waypoint.time_s for waypoint in waypoints])
        self._waypoints = np.array([_flatten_waypoint(waypoint, person) for waypoint in waypoints])
        self._postural_noise = SumOfSinesNoise(rng, 5, 0.04, 0.4)
        # The seat's height is over the leg's length, and its offset over the thigh's.
        self._seat_height_ratio, self._seat_offset_ratio, self._seated_tilt_rad = rng.uniform(
            [0.52, 0.75, 0.1], [0.64, 0.95, 0.4]
        )

    def _interpolate_waypoints(self, time_s: Floats) -> _PelvisChannels:
        columns = [np.interp(time_s, self._waypoint_time_s, values) for values in self._waypoints.T]
        smoothed = smooth_with_hann(np.stack(columns, axis=1), _WAYPOINT_SMOOTHING_RADIUS_S)
        return _PelvisChannels(*smoothed.T)

    def compute_pose(self, time_s: Floats) -> PelvisPose:
        person, channels = self._person, self._interpolate_waypoints(time_s)
        sway_gain, obliquity_gain, rotation_gain, tilt_gain = person.pelvis_gains
        phase, length_ratio = channels.phase_rad, channels.length_ratio
        stepping, sitting = channels.stepping_weight, compute_minimum_jerk(channels.sitting_weight)
        amplitude = 0.35 * stepping + 0.65 * np.minimum(np.abs(length_ratio), 1.2)
        amplitude *= channels.style_gain
        noise = self._postural_noise(time_s).T * (1 - 0.85 * sitting) * (1 + 1.5 * stepping)
        forward_noise, leftward_noise, yaw_noise, tilt_noise, roll_noise = noise

        # Forward speed peaks just after heel strike, and lateral displacement in mid-stance.
        forward_m = 0.013 * length_ratio * np.sin(2 * phase - 0.25) + 0.003 * forward_noise
        forward_m += 0.025 * (1 - stepping) + 0.024 * length_ratio**2
        forward_m -= sitting * self._seat_offset_ratio * person.thigh_length_m
        leftward_m = -sway_gain * channels.sway_m * np.sin(phase - 0.5) + 0.002 * leftward_noise
        offset_m = (forward_m + 1j * leftward_m) * np.exp(1j * channels.heading_rad)
        # The swing side drops during the other leg's loading response.
        obliquity_deg = 3.6 * np.sin(phase + 0.35) + 1.7 * np.sin(3 * phase - 1.25)
        roll_deg = -obliquity_gain * amplitude * obliquity_deg
        yaw_deg = rotation_gain * channels.style_gain * 4.0 * length_ratio * np.cos(phase - 0.45)
        tilt_deg = amplitude * (2.0 + 0.8 * tilt_gain * np.cos(2 * phase + 0.2))
        sitting_tilt_rad = 0.45 * np.sin(np.pi * sitting) ** 2 - self._seated_tilt_rad * sitting**3
        mean_tilt_rad = person.pelvic_tilt_rad + channels.extra_tilt_rad + sitting_tilt_rad

        belt_m_s = np.stack([channels.belt_x_m_s, channels.belt_y_m_s, np.zeros_like(time_s)], 1)
        height_ratio = 1.01 - sitting * (1.01 - self._seat_height_ratio)
        hip_height_m = person.leg_length_m * height_ratio - person.heel_m[2]
        return PelvisPose(
            position_m=np.stack([channels.x_m + offset_m.real, channels.y_m + offset_m.imag], 1),
            max_height_m=channels.floor_height_m + hip_height_m,
            heading_rad=channels.heading_rad,
            yaw_rad=channels.heading_rad + np.radians(yaw_deg + 0.4 * yaw_noise),
            tilt_rad=mean_tilt_rad + np.radians(tilt_deg + 0.3 * tilt_noise),
            roll_rad=np.radians(roll_deg + 0.2 * roll_noise),
            standing_weight=(1 - stepping) * (1 - sitting),
            standing_knee_flexion_rad=person.standing_knee_flexion_rad + channels.crouch_rad,
            knee_laxity=np.stack([channels.right_knee_laxity, channels.left_knee_laxity], axis=1),
            belt_acceleration_m_s2=-np.gradient(belt_m_s, axis=0) * GRID_RATE_HZ,
        )
