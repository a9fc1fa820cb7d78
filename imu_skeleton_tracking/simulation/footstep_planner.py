"""Footstep planning: from a script to footsteps, and to the pelvis's waypoints between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.simulation.footstep_plan import Footstep, PelvisWaypoint
from imu_skeleton_tracking.simulation.person import LEG_SIDES, MEDIAL_SIGNS, Person
from imu_skeleton_tracking.simulation.script import Activity, Run, Sit, Stairs, Stand, Turn, Walk
from imu_skeleton_tracking.simulation.styles import Style, get_style


class FootstepOptions(NamedTuple):
    # An average adult at a self-selected speed. Other walks are scaled from these three.
    nominal_leg_length_m: float = 0.835
    nominal_step_length_m: float = 0.63
    nominal_step_time_s: float = 0.545
    max_speed_change_m_s: float = 0.65  # between consecutive steps
    min_running_speed_m_s: float = 1.95  # a `Run` walks while it is slower
    settling_time_s: float = 0.4  # from the last heel strike to quiet standing
    sit_transition_s: float = 2.2  # of sitting down, and of standing up
    stair_tread_m: float = 0.29
    padding_s: float = 5.0  # a script that starts or ends in motion is extended by this


FOOTSTEPS = FootstepOptions()


@dataclass(frozen=True)
class _GaitCommand:
    """The set points of a stepping activity. The velocity is forward + i leftward."""

    velocity_m_s: complex
    style: Style
    turn_rad: float = 0.0
    rise_m: float = 0.0
    is_running: bool = False
    is_on_treadmill: bool = False


def plan_footsteps(
    script: Sequence[Activity],
    person: Person,
    style: Style,
    speed_m_s: float | None,
    rng: np.random.Generator,
) -> tuple[list[Footstep], list[PelvisWaypoint]]:
    """Footsteps alternate between the sides. The first two are the feet's initial positions."""
    return _FootstepPlanner(person, rng).plan_script(script, style, speed_m_s)


def _create_command(
    activity: Walk | Turn | Run | Stairs, style: Style, speed_m_s: float | None
) -> _GaitCommand:
    if isinstance(activity, Turn):
        return _GaitCommand(0, style, turn_rad=math.radians(activity.angle_deg))
    if isinstance(activity, Run):
        return _GaitCommand(activity.speed_m_s, style, is_running=True)
    if isinstance(activity, Stairs):
        return _GaitCommand(0.45, style, rise_m=activity.rise_m)
    style = get_style(activity.style or style)
    direction = np.exp(1j * math.radians(activity.direction_deg))
    # The default speed is lower backwards, and much lower sideways.
    gain = (1.0 if direction.real > 0 else 0.6) * direction.real**2 + 0.3 * direction.imag**2
    speeds_m_s = activity.speed_m_s, speed_m_s, style.speed_m_s * gain
    velocity_m_s = next(speed for speed in speeds_m_s if speed is not None) * direction
    turn_rad = math.radians(activity.turn_deg_s) * activity.duration_s
    return _GaitCommand(complex(velocity_m_s), style, turn_rad, is_on_treadmill=activity.treadmill)


def _compute_step_time_s(person: Person, velocity_m_s: complex, command: _GaitCommand) -> float:
    """Cadence and step length each grow with about the square root of the speed."""
    leg_length_m, speed_m_s = person.leg_length_m, max(abs(velocity_m_s), 0.01)
    if command.is_running and speed_m_s > FOOTSTEPS.min_running_speed_m_s:
        return (0.42 - 0.02 * speed_m_s) / person.cadence_gain
    if command.rise_m and speed_m_s < 0.5:
        return 0.64
    # Only steady slow walking has slow steps; initiation, termination and turning do not.
    is_steady = abs(velocity_m_s - command.velocity_m_s) < 1e-9 and velocity_m_s.real > 0.1
    nominal_speed_m_s = FOOTSTEPS.nominal_step_length_m / FOOTSTEPS.nominal_step_time_s
    step_time_s = FOOTSTEPS.nominal_step_time_s * (nominal_speed_m_s / speed_m_s) ** 0.45
    step_time_s *= math.sqrt(leg_length_m / FOOTSTEPS.nominal_leg_length_m)
    step_time_s = min(step_time_s, 1.0 if is_steady else 0.65)
    step_time_s /= person.cadence_gain * command.style.cadence_gain
    # The leg's length limits the step length, more so backwards and sideways.
    weighted_speed_m_s = math.hypot(
        velocity_m_s.real / (1 if velocity_m_s.real > 0 else 0.75), 3.5 * velocity_m_s.imag
    )
    return min(step_time_s, leg_length_m / max(weighted_speed_m_s, 0.01))


class _FootstepPlanner:
    """The state of one call of `plan_footsteps`."""

    def __init__(self, person: Person, rng: np.random.Generator) -> None:
        self._steps: list[Footstep] = []
        self._waypoints: list[PelvisWaypoint] = []
        self._person, self._rng = person, rng
        self._side = int(rng.integers(2))
        self._phase_rad = math.pi * (self._side - 1)
        self._time_s = -4 * FOOTSTEPS.padding_s
        self._position_m, self._velocity_m_s = 0j, 0j
        self._floor_height_m, self._heading_rad = 0.0, 0.0
        self._is_moving = False

    def plan_script(
        self, script: Sequence[Activity], style: Style, speed_m_s: float | None
    ) -> tuple[list[Footstep], list[PelvisWaypoint]]:
        for _ in LEG_SIDES:
            self._add_step(_GaitCommand(0, style), 0.0, is_closing=True)
        self._add_stop_waypoint()
        self._time_s = -FOOTSTEPS.padding_s

        end_s = 0.0
        for index, activity in enumerate(script):
            end_s += activity.duration_s
            next_activity = script[index + 1] if index + 1 < len(script) else None
            if isinstance(activity, Sit):
                self._plan_sitting(end_s - activity.duration_s, end_s)
            if isinstance(activity, Stand | Sit):
                self._time_s = max(self._time_s, end_s)
                continue
            command = _create_command(activity, style, speed_m_s)
            if isinstance(activity, Turn) and index == 0:
                self._time_s = 0.0
            must_stop = isinstance(next_activity, Stand | Sit) or isinstance(activity, Turn)
            self._plan_steps(command, end_s, must_stop)
            if next_activity is None and not must_stop:
                straight = replace(command, turn_rad=0.0)
                self._plan_steps(straight, end_s + FOOTSTEPS.padding_s, must_stop=True)
        return self._steps, self._waypoints

    def _plan_sitting(self, start_s: float, end_s: float) -> None:
        transition_s = FOOTSTEPS.sit_transition_s
        start_s = max(start_s, self._time_s + 0.1)
        end_s = max(end_s - 0.1, start_s + 2 * transition_s + 0.1)
        self._add_rest_waypoint(start_s)
        self._add_rest_waypoint(start_s + transition_s, sitting_weight=1.0)
        self._add_rest_waypoint(end_s - transition_s, sitting_weight=1.0)
        self._add_rest_waypoint(end_s)

    def _add_rest_waypoint(self, time_s: float, sitting_weight: float = 0.0) -> None:
        last = self._waypoints[-1]
        if time_s > last.time_s:
            self._waypoints.append(last._replace(time_s=time_s, sitting_weight=sitting_weight))
            self._time_s = time_s

    def _add_stop_waypoint(self) -> None:
        self._time_s += FOOTSTEPS.settling_time_s
        self._is_moving, self._velocity_m_s = False, 0j
        previous, last = self._steps[-2:]
        self._waypoints.append(
            self._waypoints[-1]._replace(
                time_s=self._time_s,
                position_m=(previous.position_m + last.position_m) / 2,
                heading_rad=(previous.heading_rad + last.heading_rad) / 2,
                phase_rad=self._phase_rad + 1.0,
                stepping_weight=0.0,
                length_ratio=0.0,
                sway_m=0.0,
                belt_velocity_m_s=0j,
            )
        )

    def _plan_steps(self, command: _GaitCommand, end_s: float, must_stop: bool) -> None:
        """Add steps so that `command.turn_rad`, and any stop, are complete at `end_s`."""
        if not self._is_moving:
            self._add_rest_waypoint(self._time_s)
            self._is_moving = True
        target_heading_rad = self._heading_rad + command.turn_rad
        while True:
            step_time_s = _compute_step_time_s(self._person, self._velocity_m_s, command)
            remaining_s = end_s - self._time_s - must_stop * self._compute_stopping_time_s(command)
            if remaining_s < step_time_s * (1.0 if must_stop else 0.5):
                break
            turn_fraction = min(1.0, step_time_s / (remaining_s + must_stop * step_time_s))
            self._add_step(command, (target_heading_rad - self._heading_rad) * turn_fraction)
        if must_stop:
            stop_command = _GaitCommand(0, command.style, is_on_treadmill=command.is_on_treadmill)
            while abs(self._velocity_m_s) > FOOTSTEPS.max_speed_change_m_s:
                self._add_step(stop_command, 0.0)
            self._add_step(stop_command, target_heading_rad - self._heading_rad, is_closing=True)
            if abs(self._steps[-1].heading_rad - self._steps[-2].heading_rad) > 0.1:
                self._add_step(stop_command, 0.0, is_closing=True)
            self._add_stop_waypoint()

    def _compute_stopping_time_s(self, command: _GaitCommand) -> float:
        step_count = max(1, math.ceil(abs(self._velocity_m_s) / FOOTSTEPS.max_speed_change_m_s))
        return (step_count + bool(command.turn_rad)) * 0.65 + FOOTSTEPS.settling_time_s

    def _add_step(self, command: _GaitCommand, turn_rad: float, is_closing: bool = False) -> None:
        """A closing step puts the foot beside the other one."""
        person, style, side = self._person, command.style, self._side
        leg, lateral_sign = style.get_leg(side == person.affected_side), -float(MEDIAL_SIGNS[side])
        noise = np.clip(self._rng.standard_normal(6), -2.5, 2.5).tolist()
        time_noise, length_noise, heading_noise, width_noise, toe_out_noise, knee_noise = noise
        error_m_s = command.velocity_m_s - self._velocity_m_s
        max_change_m_s = FOOTSTEPS.max_speed_change_m_s
        self._velocity_m_s += error_m_s * min(1.0, max_change_m_s / max(abs(error_m_s), 1e-9))
        velocity_m_s = 0j if is_closing else self._velocity_m_s
        is_running = command.is_running and abs(velocity_m_s) > FOOTSTEPS.min_running_speed_m_s
        mean_time_s = _compute_step_time_s(person, velocity_m_s, command)
        step_time_s = mean_time_s * leg.time_gain * (1 + style.variability * time_noise)

        forward_m = velocity_m_s.real * mean_time_s * leg.step_gain
        forward_m *= 1 + style.variability * length_noise
        rise_m = command.rise_m if abs(error_m_s) < max_change_m_s and not is_closing else 0.0
        forward_m = FOOTSTEPS.stair_tread_m if rise_m else forward_m
        # Sideways, only the leading foot advances the path, so that the legs never cross.
        leftward_m = 2 * velocity_m_s.imag * mean_time_s * (velocity_m_s.imag * lateral_sign > 0)
        if not is_closing:
            turn_rad *= 1 + 0.3 * math.copysign(1, turn_rad * lateral_sign)
            turn_rad += 0.004 * heading_noise * (not command.is_on_treadmill)
        self._heading_rad += float(np.clip(turn_rad, -0.9, 0.9))
        forward_axis = complex(math.cos(self._heading_rad), math.sin(self._heading_rad))
        self._position_m += complex(forward_m, leftward_m) * forward_axis
        self._floor_height_m += rise_m

        length_ratio = forward_m / (
            FOOTSTEPS.nominal_step_length_m * person.leg_length_m / FOOTSTEPS.nominal_leg_length_m
        )
        width_m = person.step_width_m + style.extra_width_m
        width_m = width_m + 0.07 * (1 - min(abs(length_ratio), 1.0)) - 0.04 * is_running
        lateral_m = width_m / 2 + 0.4 * style.variability * width_noise
        toe_out_rad = float(person.toe_out_rad[side])
        if style.toe_out_deg is not None:
            toe_out_rad = math.radians(style.toe_out_deg) + 0.4 * (toe_out_rad - math.radians(7))

        # Gait initiation starts with a weight shift onto the stance foot.
        is_from_rest = self._waypoints and not self._waypoints[-1].stepping_weight
        self._time_s += step_time_s + (0.15 if is_from_rest else 0)
        swing_time_s = max(
            min(0.6 + 0.22 * abs(length_ratio), 0.87) * step_time_s, min(0.36, 0.8 * step_time_s)
        )
        previous = self._steps[-1] if self._steps else None
        if previous and previous.is_running:  # toe-off precedes the other foot's heel strike
            swing_time_s = step_time_s + 0.36 * previous.step_time_s
        step = Footstep(
            side=side,
            toe_off_s=self._time_s - swing_time_s,
            heel_strike_s=self._time_s,
            step_time_s=step_time_s,
            position_m=self._position_m + 1j * lateral_sign * lateral_m * forward_axis,
            floor_height_m=self._floor_height_m,
            heading_rad=self._heading_rad,
            toe_out_rad=toe_out_rad + math.radians(1.2) * toe_out_noise,
            length_ratio=min(length_ratio, 1.4),
            is_running=is_running,
            crouch_rad=math.radians(style.crouch_deg),
            leg=leg,
            knee_noise=knee_noise,
        )
        self._steps.append(step)
        self._side, self._phase_rad = 1 - side, self._phase_rad + math.pi
        if previous:
            self._add_step_waypoint(previous, step, command, velocity_m_s * forward_axis, width_m)

    def _add_step_waypoint(
        self,
        trailing: Footstep,
        leading: Footstep,
        command: _GaitCommand,
        velocity_m_s: complex,
        width_m: float,
    ) -> None:
        position_m = (trailing.position_m + leading.position_m) / 2
        if leading.is_running:  # a runner's foot lands closer to the hips
            position_m += (
                (0.32 if trailing.is_running else 0.1) * velocity_m_s * leading.step_time_s
            )
        # Lateral sway grows with the step time.
        time_ratio = min(leading.step_time_s / FOOTSTEPS.nominal_step_time_s, 1.5)
        # On stairs the stance knee stays flexed for most of the step.
        floor_height_m = (trailing.floor_height_m + leading.floor_height_m) / 2
        floor_height_m -= 0.3 * abs(leading.floor_height_m - trailing.floor_height_m)
        self._waypoints.append(
            PelvisWaypoint(
                time_s=self._time_s,
                position_m=position_m,
                floor_height_m=floor_height_m + 0.015 * leading.is_running,
                heading_rad=(trailing.heading_rad + leading.heading_rad) / 2,
                phase_rad=self._phase_rad,
                stepping_weight=1.0,
                # Running inverts the forward oscillation and the rotation of each step.
                length_ratio=-0.8 if leading.is_running else leading.length_ratio,
                sway_m=(0.01 + 0.15 * width_m) * time_ratio**1.5,
                sitting_weight=0.0,
                belt_velocity_m_s=velocity_m_s * command.is_on_treadmill,
                style=command.style,
            )
        )
