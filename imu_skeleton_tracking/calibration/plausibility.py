"""Anatomical checks of one window's prediction, in the layout of the network's slots.

For motion unlike its training data, the network can be confident and wrong. The joint centres and
the knee's range of motion do not depend on it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.factors.types import X, Z
from imu_skeleton_tracking.estimation.chain_state import ChainState
from imu_skeleton_tracking.estimation.motion_detection.walking import is_swing_sagittal
from imu_skeleton_tracking.model.kinds import SegmentKind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats, Ints


class PlausibilityOptions(NamedTuple):
    std_count: float = 2.0  # of the lever arms, added to the next two limits
    max_sensor_overhang_m: float = 0.03  # beyond a joint centre, along the bone
    max_bone_pitch_error_rad: float = math.radians(15)  # real walks reach 8°
    # A reversed heading negates knee flexion. A window with straight knees confirms neither sign.
    min_knee_midrange_rad: float = math.radians(3)
    min_knee_flexion_rad: float = math.radians(-30)  # beyond severe genu recurvatum
    min_thigh_rate_ratio: float = 0.15  # over the shanks', RMS; walking has about 0.6


PLAUSIBILITY = PlausibilityOptions()
_IS_LONG_BONE = np.isin(LOWER_BODY.segment_kinds, (SegmentKind.THIGH, SegmentKind.SHANK))


def is_prediction_plausible(
    R_segment_imu: Floats, R_world_imu: Floats, lever_arms_m: Floats, covariance_m2: Floats
) -> bool:
    """Test mountings (7, 3, 3) against a window (10, 7, 3, 3). An absent sensor is NaN.

    `lever_arms_m` (6, 2, 3) and their `covariance_m2` (6, 2, 3, 3) are in the IMU frames.
    """
    R_world_segment = R_world_imu @ R_segment_imu.swapaxes(1, 2)
    R_ends = R_segment_imu[LOWER_BODY.joint_segments]
    arms_m = (R_ends @ lever_arms_m[..., None])[..., 0]
    arms_m[np.isnan(arms_m).any(axis=(1, 2))] = np.nan
    std_m = np.sqrt(np.abs(((R_ends @ covariance_m2) * R_ends).sum(axis=-1)))
    return (
        is_swing_sagittal(R_world_segment[:, LOWER_BODY.is_leg_segment])
        and _are_sensors_between_joints(arms_m, std_m)
        and _are_bones_along_z(arms_m, std_m)
        and do_knees_bend_backward(R_world_segment)
    )


def are_only_shanks_swinging(knee_pairs: Ints, states: Sequence[ChainState]) -> bool:
    """Test for seated leg swings, which the network takes for walking with a reversed shank.

    `knee_pairs` (K, 2) are the segments of the active knees.
    """
    rates_rad_s = np.concatenate([state.angular_velocity_rad_s[:, knee_pairs] for state in states])
    is_sending = np.ptp(rates_rad_s, axis=0).any(axis=2).all(axis=1)  # a lost sensor's rate is held
    thigh_sum, shank_sum = np.square(rates_rad_s[:, is_sending]).sum(axis=(0, 1, 3))
    return bool(thigh_sum < PLAUSIBILITY.min_thigh_rate_ratio**2 * shank_sum)


def _are_sensors_between_joints(arms_m: Floats, std_m: Floats) -> bool:
    """A thigh's or shank's distal joint is below its sensor, and the proximal joint above."""
    overhang_m = arms_m[..., Z] * [1, -1] - PLAUSIBILITY.std_count * std_m[..., Z]
    is_violated = overhang_m > PLAUSIBILITY.max_sensor_overhang_m
    return not is_violated[_IS_LONG_BONE[LOWER_BODY.joint_segments]].any()


def _are_bones_along_z(arms_m: Floats, std_m: Floats) -> bool:
    """Test in the sagittal plane only: a hinge's centre is unobservable along its axis."""
    ends = tuple(LOWER_BODY.bone_lever_arms[_IS_LONG_BONE[LOWER_BODY.bone_segments]].T)
    x_m, _, z_m = np.subtract(*arms_m[ends]).T
    std_rad = np.hypot(*std_m[ends][..., X]) / np.maximum(np.hypot(x_m, z_m), 1e-9)
    error_rad = np.abs(np.arctan2(x_m, z_m)) - PLAUSIBILITY.std_count * std_rad
    return not (error_rad > PLAUSIBILITY.max_bone_pitch_error_rad).any()


def do_knees_bend_backward(R_world_segment: Floats) -> bool:
    """Test orientations (T, 7, 3, 3), of which NaN ones are ignored."""
    R_thigh, R_shank = (R_world_segment[:, each] for each in (LOWER_BODY.thighs, LOWER_BODY.shanks))
    shank_z = (R_thigh * R_shank[..., Z, None]).sum(axis=-2)  # in the thigh's frame
    flexion_rad = np.arctan2(shank_z[..., X], shank_z[..., Z])
    flexion_rad = flexion_rad[np.isfinite(flexion_rad)]
    return not flexion_rad.size or bool(
        flexion_rad.min() > PLAUSIBILITY.min_knee_flexion_rad
        and (flexion_rad.min() + flexion_rad.max()) / 2 > PLAUSIBILITY.min_knee_midrange_rad
    )
