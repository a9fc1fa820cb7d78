"""Keyframes of one foot: through each swing phase, and the stance phases before and after it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.simulation.curves import compute_squareplus
from imu_skeleton_tracking.simulation.footstep_plan import Footstep, PelvisWaypoint
from imu_skeleton_tracking.simulation.person import MEDIAL_SIGNS, Person

KEYFRAME_SMOOTHING_RADIUS_S = 0.02

# Keyframe times: fractions of the swing, and of the stance before toe-off and after heel strike.
_SWING_PHASES = np.array([0, 0.12, 0.28, 0.45, 0.61, 0.8, 0.92, 1])
_PRE_SWING_PHASES = np.array([-0.52, -0.34, -0.16])
_POST_SWING_PHASES = np.array([0.17, 0.21, 0.42])
_STANCE_PADDING = [(0, 0), (len(_PRE_SWING_PHASES), len(_POST_SWING_PHASES))]
# The keyframes at which foot flat starts and ends.
FLAT_START_INDEX, FLAT_END_INDEX = -len(_POST_SWING_PHASES), 0

# Tables with three rows are for walking, running and any other step.
_STRIDE_FRACTIONS = np.array(
    [
        [0, 0.045, 0.22, 0.465, 0.695, 0.905, 0.985, 1],
        [0, 0.035, 0.16, 0.37, 0.61, 0.87, 0.98, 1],
        [0, 0.015, 0.17, 0.42, 0.68, 0.92, 0.992, 1],
    ]
)
_PEAK_KNEE_FLEXION_FRACTIONS = np.array(
    [
        [0.54, 0.79, 1, 0.9, 0.58, 0.14, 0.025, 0.06],
        [0.2, 0.3, 0.68, 0.98, 0.9, 0.36, 0.1, 0.14],
        [0.35, 0.58, 0.92, 1, 0.85, 0.48, 0.25, 0.18],
    ]
)
_DORSIFLEXION_DEG = np.array(
    [[-2, -12, -4, 5, 6, 4, 2, 1], [-6, -10, -8, -2, 3, 6, 5, 5], [4, 3, 5, 7, 7, 6, 4, 3]]
)
_CLEARANCE_FRACTIONS = np.array([0, 0.3, 0.85, 1, 1, 0.55, 0.12, 0])
_ASCENT_FRACTIONS = np.array([0, 0.12, 0.55, 0.9, 1, 1, 1, 1])
# The foot rolls off over the toes, so its ball rises by this times the squared pitch at toe-off.
_BALL_RISE_M_RAD2 = np.array([0.025, 0.045, 0.04, 0.015, 0, 0, 0, 0])
# Before the swing, as fractions of the pitch at toe-off.
_HEEL_RISE_FRACTIONS = np.array([[0, 0.05, 0.3], [0, 0.14, 0.45], [0, 0, 0.15]])
# Over all keyframes: before, during and after the swing.
_SWING_WEIGHTS = np.array([0, 0, 0, 0, 0.5, 1, 1, 1, 0.9, 0.35, 0, 0, 0, 0])
_UNLOADING_WEIGHTS = np.array([0, 0, 0.1, 0.85, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0])
_HEIGHT_SLACK_M = np.array([0, 0, 0, 0.04, 0.1, 0.3, 0.3, 0.2, 0.04, 0.006, 0, 0, 0, 0])


class FootChannels(NamedTuple):
    """The keyframed signals. The anchor is the ankle's position if the foot were flat."""

    anchor_x_m: Floats
    anchor_y_m: Floats
    anchor_z_m: Floats
    heading_rad: Floats
    toe_out_rad: Floats
    pitch_rad: Floats  # positive with the heel up
    clearance_m: Floats
    min_knee_flexion_rad: Floats  # in addition to the standing flexion
    swing_weight: Floats  # 0 in stance, 1 in mid-swing
    height_slack_m: Floats  # by how much the pelvis may exceed the height that this flexion gives
    hip_hike_rad: Floats


def _shift_to_next_step(values: Floats) -> Floats:
    """Return each step's previous value. The first step keeps its own."""
    return np.vstack([values[:1], values[:-1]])


def _hold_through_stance(swing_values: Floats) -> Floats:
    """Extend a swing's keyframes with their first and last value."""
    return np.pad(swing_values, _STANCE_PADDING, mode="edge")


class SwingKeyframes:
    """N swings of one foot. Arrays are (N, 1), or (N, K) over keyframes."""

    def __init__(
        self, steps: Sequence[Footstep], person: Person, waypoints: Sequence[PelvisWaypoint]
    ) -> None:
        self._steps, self._person, self._waypoints = steps, person, waypoints
        self._side = steps[0].side
        self.toe_off_s = self._get_step_column("toe_off_s")
        self.heel_strike_s = self._get_step_column("heel_strike_s")
        self._is_running = self._get_step_column("is_running")
        self._crouch_rad = self._get_step_column("crouch_rad")
        self._forward_axis = np.exp(1j * self._get_step_column("heading_rad"))
        # Amplitudes scale with the stride, not the step, so the first and last swings are small.
        position_m = self._get_step_column("position_m")
        stride_m = ((position_m - _shift_to_next_step(position_m)) / self._forward_axis).real
        self._stride_ratio = np.minimum(stride_m / (1.5 * person.leg_length_m), 1.4)
        walking_weight = np.clip(self._stride_ratio / 0.4, 0, 1) * (1 - self._is_running)
        other_weight = 1 - walking_weight - self._is_running
        self._blend_weights = np.hstack([walking_weight, self._is_running, other_weight])

    def _get_step_column(self, name: str) -> Floats:
        return np.array([getattr(step, name) for step in self._steps])[:, None] * 1.0

    def _get_leg_column(self, name: str) -> Floats:
        return np.array([getattr(step.leg, name) for step in self._steps])[:, None]

    def _compute_swing_times(self) -> Floats:
        return self.toe_off_s + _SWING_PHASES * (self.heel_strike_s - self.toe_off_s)

    def compute_times(self) -> Floats:
        stance_s = self.toe_off_s[1:] - self.heel_strike_s[:-1]
        max_stance_s = 1.35 * self._get_step_column("step_time_s")
        previous_stance_s = np.minimum(np.vstack([[np.inf], stance_s]), max_stance_s)
        next_stance_s = np.minimum(np.vstack([stance_s, [np.inf]]), max_stance_s)
        swing_s = self._compute_swing_times()
        swing_s[:, [0, -1]] += [KEYFRAME_SMOOTHING_RADIUS_S / 2, -KEYFRAME_SMOOTHING_RADIUS_S / 2]
        pre_swing_s = self.toe_off_s + _PRE_SWING_PHASES * previous_stance_s
        post_swing_s = self.heel_strike_s + _POST_SWING_PHASES * next_stance_s
        return np.hstack([pre_swing_s, swing_s, post_swing_s])

    def compute_values(self) -> FootChannels:
        stride_fraction = self._blend_weights @ _STRIDE_FRACTIONS
        lateral_axis = -1j * MEDIAL_SIGNS[self._side] * self._forward_axis
        mid_swing_weight = np.sin(np.pi * stride_fraction) ** 2
        circumduction_m = lateral_axis * self._get_leg_column("circumduction_m") * mid_swing_weight
        anchor_m = self._interpolate_steps("position_m", stride_fraction)
        anchor_m += _hold_through_stance(circumduction_m)
        floor_height_m = self._get_step_column("floor_height_m")
        rise_m = floor_height_m - _shift_to_next_step(floor_height_m)
        rise_fraction = np.where(
            rise_m > 0, (_ASCENT_FRACTIONS + stride_fraction) / 2, stride_fraction**1.5
        )
        knee_rad = self._compute_swing_knee_flexion()
        swing_anchor_m = anchor_m[:, len(_PRE_SWING_PHASES) : -len(_POST_SWING_PHASES)]
        pitch_rad = self._compute_swing_pitch(swing_anchor_m, knee_rad, rise_m)
        toe_off_pitch_rad = pitch_rad[:, :1]
        peak_clearance_m = self._get_leg_column("clearance_m") + 0.15 * np.abs(rise_m)
        clearance_m = peak_clearance_m * _CLEARANCE_FRACTIONS
        clearance_m += np.maximum(toe_off_pitch_rad, 0) ** 2 * _BALL_RISE_M_RAD2
        pre_swing_pitch_rad = toe_off_pitch_rad * (self._blend_weights @ _HEEL_RISE_FRACTIONS)
        post_swing_pitch_rad = pitch_rad[:, -1:] * np.zeros(len(_POST_SWING_PHASES))
        hip_hike_rad = np.radians(self._get_leg_column("hike_deg")) * mid_swing_weight
        sole_height_m = self._interpolate_steps("floor_height_m", rise_fraction)
        return FootChannels(
            anchor_x_m=anchor_m.real,
            anchor_y_m=anchor_m.imag,
            anchor_z_m=sole_height_m - self._person.heel_m[2],
            heading_rad=self._interpolate_steps("heading_rad", stride_fraction),
            toe_out_rad=self._interpolate_steps("toe_out_rad", stride_fraction),
            pitch_rad=np.hstack([pre_swing_pitch_rad, pitch_rad, post_swing_pitch_rad]),
            clearance_m=np.pad(clearance_m, _STANCE_PADDING),
            min_knee_flexion_rad=self._add_stance_knee_flexion(knee_rad),
            swing_weight=_SWING_WEIGHTS + _UNLOADING_WEIGHTS * np.clip(toe_off_pitch_rad, 0, 1),
            height_slack_m=np.ones_like(rise_m) * _HEIGHT_SLACK_M,
            hip_hike_rad=_hold_through_stance(hip_hike_rad),
        )

    def _interpolate_steps(self, name: str, fraction: Floats) -> Floats:
        """Interpolate a field of `Footstep` linearly, from the previous step's value."""
        end = self._get_step_column(name)
        start = _shift_to_next_step(end)
        return _hold_through_stance(start + fraction * (end - start))

    def _compute_swing_knee_flexion(self) -> Floats:
        person, stride_ratio = self._person, self._stride_ratio
        walking_weight, running_weight, other_weight = self._blend_weights.T[..., None]
        gain = walking_weight * np.minimum(0.5 + 0.5 * stride_ratio, 0.94 + 0.06 * stride_ratio)
        gain = gain + 1.45 * running_weight + 0.55 * other_weight
        gain *= 1 + 0.02 * self._get_step_column("knee_noise")
        peak_rad = np.radians(self._get_leg_column("swing_knee_deg")) * gain
        peak_rad *= person.swing_gain[self._side]
        amplitude_rad = peak_rad - person.standing_knee_flexion_rad - 0.7 * self._crouch_rad
        fractions = self._blend_weights @ _PEAK_KNEE_FLEXION_FRACTIONS
        return np.asarray(np.maximum(amplitude_rad, 0.1) * fractions)

    def _add_stance_knee_flexion(self, swing_rad: Floats) -> Floats:
        """The knee flexes in loading response, extends in mid-stance, and flexes in pre-swing."""
        gain = self._get_leg_column("load_gain") * self._person.loading_gain[self._side]
        loading_rad = np.radians(14) * gain * np.abs(self._stride_ratio) ** 1.3
        loading_rad *= 1 + 0.1 * self._get_step_column("knee_noise")
        stride_time_s = np.diff(self.toe_off_s, axis=0, append=np.inf)
        is_last_step = stride_time_s > 4 * self._get_step_column("step_time_s")
        previous_loading_rad = _shift_to_next_step(loading_rad * ~is_last_step)
        toe_off_rad = swing_rad[:, :1]
        pre_swing_rad = np.hstack(
            [previous_loading_rad * [0.35, 0.1] + toe_off_rad * [0, 0.02], 0.28 * toe_off_rad]
        )
        post_swing_rad = loading_rad * np.where(is_last_step, [0.6, 0.55, 0], [0.95, 1, 0.5])
        was_running = _shift_to_next_step(self._is_running)
        pre_swing_rad = np.where(was_running, np.radians([42, 36, 24]), pre_swing_rad)
        post_swing_rad = np.where(self._is_running, np.radians([30, 33, 42]), post_swing_rad)
        return np.hstack([pre_swing_rad, swing_rad, post_swing_rad])

    def _compute_swing_pitch(self, anchor_m: Floats, knee_rad: Floats, rise_m: Floats) -> Floats:
        """The foot follows the shank, which is inclined by the leg's angle and the knee's."""
        person = self._person
        pelvis_m = np.interp(
            self._compute_swing_times(),
            [waypoint.time_s for waypoint in self._waypoints],
            [waypoint.position_m for waypoint in self._waypoints],
        )
        posterior_m = ((pelvis_m - anchor_m) / self._forward_axis).real
        posterior_m -= 0.23 * compute_squareplus(posterior_m, 0.05)  # heel rise advances the ankle
        knee_rad = knee_rad + person.standing_knee_flexion_rad + self._crouch_rad
        hip_to_ankle_m = person.leg_length_m * np.cos(knee_rad / 2)
        leg_rad = np.arcsin(np.clip(posterior_m / hip_to_ankle_m, -0.8, 0.8))
        gain = self._get_leg_column("ankle_gain") * person.push_off_gain[self._side]
        ankle_rad = np.radians(self._blend_weights @ _DORSIFLEXION_DEG)
        ankle_rad *= np.where(ankle_rad < 0, gain * np.abs(self._stride_ratio), 0.4 + 0.6 * gain)
        pitch_rad = leg_rad + knee_rad / 2 - ankle_rad - 0.4 * self._crouch_rad
        pitch_rad *= np.where(pitch_rad < 0, 1 - self._get_leg_column("flat_footed"), 1)
        # On stairs the forefoot lands first: level in ascent, plantarflexed in descent.
        stairs_weight = (rise_m != 0) * _SWING_PHASES**2
        stairs_pitch_rad = np.where(rise_m > 0, 0.03, 0.35)
        return np.asarray(pitch_rad + stairs_weight * (stairs_pitch_rad - pitch_rad))
