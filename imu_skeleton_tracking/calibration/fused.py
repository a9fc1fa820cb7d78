"""The `fused` method: robust least squares over the network's prior and biomechanical factors."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple, override

import numpy as np

from imu_skeleton_tracking.calibration.estimator import MountingEstimator, ScheduledWindow
from imu_skeleton_tracking.calibration.factors.bone_axis import compute_bone_factors
from imu_skeleton_tracking.calibration.factors.flat_sole import FlatSoleAccumulator
from imu_skeleton_tracking.calibration.factors.gait_samples import GaitSamples
from imu_skeleton_tracking.calibration.factors.hinged_hips import HingedHipDetector
from imu_skeleton_tracking.calibration.factors.instep import compute_instep_factor
from imu_skeleton_tracking.calibration.factors.knee_axis import KneeAxisAccumulator
from imu_skeleton_tracking.calibration.factors.leg_balance import (
    LegBalanceAccumulator,
    find_unmeasured_shanks,
)
from imu_skeleton_tracking.calibration.factors.network_prior import NetworkPriorAccumulator
from imu_skeleton_tracking.calibration.factors.stairs import StairDetector
from imu_skeleton_tracking.calibration.factors.standing import StandingAccumulator
from imu_skeleton_tracking.calibration.factors.swing_axis import SwingAxisAccumulator
from imu_skeleton_tracking.calibration.factors.thigh_pitch import ThighPitchAccumulator
from imu_skeleton_tracking.calibration.factors.types import (
    AxisFactor,
    RotationFactor,
    X,
    Y,
    Z,
    tabulate_std_rad,
)
from imu_skeleton_tracking.calibration.factors.upright_trunk import add_trunk_prediction
from imu_skeleton_tracking.calibration.lever_arms import get_lever_arm_marginals
from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.calibration.network.prediction import Prediction
from imu_skeleton_tracking.calibration.network.slots import SlotMapping
from imu_skeleton_tracking.calibration.network.windows import Window
from imu_skeleton_tracking.calibration.plausibility import (
    do_knees_bend_backward,
    is_prediction_plausible,
)
from imu_skeleton_tracking.calibration.selection import BestPredictionStore
from imu_skeleton_tracking.calibration.solver import solve_mountings
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.kinematic_model import KinematicModel
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle, multiply, to_matrix


class FusedEstimatorOptions(NamedTuple):
    half_weight_lever_arm_std_m: float = 0.04  # the network's inputs derive from the lever arms
    # A first mounting is withheld while its pitch, which offsets flexion, is less certain.
    max_prior_pitch_std_rad: float = math.radians(10.5)
    max_measured_pitch_std_rad: float = math.radians(4.5)  # of a foot, or with both joint centres
    max_usual_pitch_std_rad: float = math.radians(7)  # of a thigh without a shank
    # In a leg without a bone axis, a shank is given the corpus's mean pitch in walking, which
    # exceeds that of optical references by this much.
    unmeasured_shank_pitch_bias_rad: float = math.radians(3)
    recent_window_count: int = 16  # against which a first mounting is checked
    # The common-mode error includes a fraction of the prior's covariance, which follows the gait's
    # quality: this constant, plus this duration over that of the walking so far.
    common_mode_prior_fraction: float = 0.1
    common_mode_duration_s: float = 1.0
    min_walking_duration_s: float = 0.25  # bounds that fraction after chair rises or sidesteps
    max_walking_thigh_correlation: float = -0.3  # of their pitch rates
    # In a chair rise the network and the joint centres both overstate knee flexion, by up to 12°.
    max_thigh_correlation: float = 0.8


FUSED = FusedEstimatorOptions()
# All factors observe one body through one filter. The solver treats them as independent, so its
# covariance omits their common-mode error.
_COMMON_MODE_STD_RAD = tabulate_std_rad(
    dict.fromkeys(SegmentKind, (1, 1.5, 1))
    | {SegmentKind.PELVIS: (1, 1, 3), SegmentKind.FOOT: (2, 2, 3)}
)


class FusedEstimator(MountingEstimator):
    def __init__(self, model: KinematicModel, is_active: Flags) -> None:
        self._model, self._slots = model, SlotMapping(model)
        self._prior = NetworkPriorAccumulator(model)
        self._standing = StandingAccumulator(model, is_active)
        self._gait_accumulators = (
            SwingAxisAccumulator(model),
            KneeAxisAccumulator(model),
            FlatSoleAccumulator(model),
        )
        self._hinged_hips = HingedHipDetector(model)
        self._stairs = StairDetector(model, is_active)
        self._leg_balance = LegBalanceAccumulator(model)
        self._thigh_pitch = ThighPitchAccumulator(model, is_active)
        self._posture_accumulators = self._leg_balance, self._thigh_pitch
        self._recent_orientations: deque[Floats] = deque(maxlen=FUSED.recent_window_count)
        self._store = BestPredictionStore(model.segment_count)
        self._is_initialized = np.zeros(model.segment_count, bool)  # latched within an epoch
        # Latched within an epoch too: the filter keeps a joint's lever arms through a dropout.
        self._is_joint_observed = np.zeros(model.joint_count, bool)
        self._walking_duration_s = np.zeros(model.segment_count)
        self._common_mode_rad2 = _COMMON_MODE_STD_RAD[model.segment_kinds, :, None] ** 2 * np.eye(3)

    @override
    def add_state(self, state: ChainState) -> None:
        self._standing.add_state(state)
        self._stairs.add_state(state)
        parent_groups, child_groups = state.group[self._model.joint_segments].T
        self._is_joint_observed |= (parent_groups == child_groups) & (child_groups != UNTRACKED)

    @override
    def add_window(self, scheduled: ScheduledWindow, prediction: Prediction) -> bool:
        state, window = scheduled.new_states[-1], scheduled.window
        if self._stairs.is_on_stairs() or not self._is_plausible(prediction, window, state):
            return False
        thigh_correlation = _compute_thigh_correlation(window, prediction)
        if thigh_correlation > FUSED.max_thigh_correlation:
            return False
        is_walking = not thigh_correlation > FUSED.max_walking_thigh_correlation
        self._recent_orientations.append(window.R_world_imu.copy())
        prediction = self._slots.map_prediction_to_segments(prediction)
        prediction = add_trunk_prediction(self._model, prediction, scheduled.new_states)
        is_present = np.isfinite(prediction.R_segment_imu[:, 0, 0])
        is_observed = is_present[self._model.joint_segments].all(axis=1)
        if not is_observed.any():  # the sensor between them has just begun an epoch
            return False
        weight = _compute_window_weight(self._model, state, is_observed)
        duration_s = scheduled.new_duration_s * weight
        is_confident = self._prior.add_prediction(prediction, duration_s)
        if is_walking:
            self._walking_duration_s += duration_s * is_confident
            R_world_imu = self._slots.map_slots_to_segments(window.R_world_imu, axis=1)
            weights_s = np.where(is_confident, duration_s, 0.0)
            for each in self._posture_accumulators:
                each.add_window(R_world_imu, prediction.R_segment_imu, weights_s)
        self._store.add_prediction(prediction, is_confident)
        samples = GaitSamples.from_states(scheduled.new_states, is_confident)
        for accumulator in (*self._gait_accumulators, self._hinged_hips):
            accumulator.add_samples(samples)
        return bool(is_confident.any())

    @override
    def reset_segment(self, segment: int) -> None:
        others = (self._prior, self._store, self._standing, self._hinged_hips)
        for accumulator in (*others, *self._posture_accumulators, *self._gait_accumulators):
            accumulator.reset_segment(segment)
        slot_mask = self._slots.map_segments_to_slots(
            np.arange(self._model.segment_count) == segment
        )
        for R_world_imu in self._recent_orientations:
            R_world_imu[:, slot_mask] = np.nan
        self._is_initialized[segment], self._walking_duration_s[segment] = False, 0.0
        self._is_joint_observed[self._model.get_joints(segment)] = False

    @override
    def estimate_mountings(self, state: ChainState) -> Mountings:
        prior, has_consensus = self._prior.compute_factor()
        long_bones, hip_axis = compute_bone_factors(self._model, state, self._is_joint_observed)
        has_bone = np.isfinite(long_bones.direction[:, 0])
        is_biased = find_unmeasured_shanks(self._model, has_bone)
        bias_rad = np.where(is_biased, FUSED.unmeasured_shank_pitch_bias_rad, 0.0)
        prior = replace(prior, wxyz=multiply(from_axis_angle(Y, bias_rad), prior.wxyz))
        factors = [*long_bones.split_components(), hip_axis, *self._compute_gait_factors(state)]
        if len(lone_thighs := self._thigh_pitch.thighs):
            factors.append(self._thigh_pitch.compute_factor())
        posterior = solve_mountings(prior, factors)
        # These two factors need mountings, hence a second solve.
        standing = self._standing.compute_factor(posterior.wxyz)
        balance = self._leg_balance.compute_factor(posterior, has_bone)
        if np.isfinite([standing.direction, balance.direction]).any():
            posterior = solve_mountings(prior, [*factors, standing, balance])
        covariance_rad2 = posterior.covariance_rad2 + self._common_mode_rad2
        prior_fraction = FUSED.common_mode_prior_fraction + FUSED.common_mode_duration_s / (
            self._walking_duration_s + FUSED.min_walking_duration_s
        )
        covariance_rad2 += prior_fraction[:, None, None] * prior.covariance_rad2
        # The usual pitch is wrong in a crouch, so it must not lower the stated deviation.
        covariance_rad2[lone_thighs, Y, Y] = np.maximum(
            covariance_rad2[lone_thighs, Y, Y], prior.covariance_rad2[lone_thighs, Y, Y]
        )
        is_ready = has_consensus & ~self._is_initialized
        if is_ready.any():
            is_ready &= self._is_pitch_observable(prior, posterior, has_bone)
        if is_ready.any() and self._is_posterior_plausible(posterior.wxyz):
            self._is_initialized |= is_ready
        fields = posterior.wxyz, covariance_rad2, self._store.get_prediction().variances
        for values in fields:
            values[~self._is_initialized] = np.nan
        return Mountings(*fields, state.epoch)

    def _is_pitch_observable(
        self, prior: RotationFactor, posterior: RotationFactor, has_bone: Flags
    ) -> Flags:
        is_observable = prior.covariance_rad2[:, Y, Y] < FUSED.max_prior_pitch_std_rad**2
        thighs = self._thigh_pitch.thighs
        is_observable[thighs] |= (
            posterior.covariance_rad2[thighs, Y, Y] < FUSED.max_usual_pitch_std_rad**2
        )
        is_precise = posterior.covariance_rad2[:, Y, Y] < FUSED.max_measured_pitch_std_rad**2
        is_observable &= is_precise | ~(has_bone | (self._model.segment_kinds == SegmentKind.FOOT))
        # A rigid frame is outside the network's domain, and left to the planar calibration.
        return np.asarray(is_observable & (not self._hinged_hips.are_hips_hinged()))

    def _is_plausible(self, prediction: Prediction, window: Window, state: ChainState) -> bool:
        lever_arms = (state.joint_position_m, get_lever_arm_marginals(state))
        return is_prediction_plausible(
            prediction.R_segment_imu,
            window.R_world_imu,
            *map(self._slots.map_joints_to_slots, lever_arms),
        )

    def _is_posterior_plausible(self, wxyz: Floats) -> bool:
        """A reversed heading can pass with a wrong pitch, which the bone axes then correct."""
        R_imu_segment = self._slots.map_segments_to_slots(to_matrix(wxyz)).swapaxes(1, 2)
        return do_knees_bend_backward(np.concatenate(self._recent_orientations) @ R_imu_segment)

    def _compute_gait_factors(self, state: ChainState) -> list[AxisFactor]:
        swing, knee, sole = (each.compute_factor() for each in self._gait_accumulators)
        instep = compute_instep_factor(self._model, state, sole.direction)
        return [*knee.split_components(), swing, sole, instep]


def _compute_thigh_correlation(window: Window, prediction: Prediction) -> float:
    """Return the correlation of the thighs' pitch rates: -1 in antiphase, NaN without both."""
    thighs = LOWER_BODY.thighs
    R_world_thigh = window.R_world_imu[:, thighs] @ prediction.R_segment_imu[thighs].swapaxes(1, 2)
    right, left = np.diff(R_world_thigh[..., Z, X], axis=0).T
    return float(right @ left / (np.linalg.norm(right) * np.linalg.norm(left) + 1e-12))


def _compute_window_weight(model: KinematicModel, state: ChainState, is_observed: Flags) -> float:
    """Return a weight in (0, 1] from the median lever arm variance of the observed joints (J,)."""
    is_long_bone = model.is_leg_segment[model.bone_segments]
    if not is_observed[model.bone_joints[is_long_bone]].all(axis=1).any():
        return 1.0  # no pitch derives from the lever arms
    variances_m2 = np.diagonal(state.joint_covariance_m2).reshape(len(is_observed), -1)
    median_variance_m2 = np.median(variances_m2[is_observed])
    return float(1 / (1 + median_variance_m2 / FUSED.half_weight_lever_arm_std_m**2))
