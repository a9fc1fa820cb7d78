"""The footstep planner's output. Horizontal vectors are complex numbers, x + iy."""

from typing import NamedTuple

from imu_skeleton_tracking.simulation.styles import Leg, Style


class Footstep(NamedTuple):
    """One swing phase of one foot."""

    side: int
    toe_off_s: float
    heel_strike_s: float
    step_time_s: float  # since the other foot's heel strike
    position_m: complex  # of the ankle at foot flat
    floor_height_m: float
    heading_rad: float
    toe_out_rad: float
    length_ratio: float  # the forward step length over the nominal one; negative backwards
    is_running: bool
    crouch_rad: float
    leg: Leg
    knee_noise: float  # a standard normal sample


class PelvisWaypoint(NamedTuple):
    """The pelvis at a heel strike or at rest, without its periodic motion."""

    time_s: float
    position_m: complex
    floor_height_m: float
    heading_rad: float
    phase_rad: float  # a multiple of 2π at a right heel strike
    stepping_weight: float  # 0 at rest, 1 while stepping
    length_ratio: float  # scales the forward oscillation and the rotation of each step
    sway_m: float
    sitting_weight: float  # 0 upright, 1 seated
    belt_velocity_m_s: complex
    style: Style
