"""One calibration from several trials with the same strapping."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.mountings import TOLERANCES
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.kinematics.rest_poses import RestPose
from imu_skeleton_tracking.kinematics.standing_zero import compute_standing_offsets
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    compute_angle_between,
    exp,
    inverse,
    log,
    multiply,
)

_LEVER_ARM_TOLERANCE_M = 0.06


class TrialEstimate(NamedTuple):
    """What one trial contributes. A static trial has poses, but no mountings."""

    calibration: Calibration
    rest_poses: Sequence[RestPose]


def run_session[Output](
    estimates: Iterable[TrialEstimate | None], track_all: Callable[[Calibration | None], Output]
) -> tuple[Output, Calibration | None]:
    """Pool the trials' estimates (None for a refused one), then track all trials with that."""
    if not (trials := [estimate for estimate in estimates if estimate is not None]):
        return track_all(None), None
    model = max((trial.calibration.model for trial in trials), key=lambda m: m.segment_count)
    pooled = pool_calibrations([trial.calibration.convert_model(model) for trial in trials])
    pooled = replace(pooled, standing_wxyz=_pool_standing_poses(trials, pooled))
    return track_all(pooled), pooled


def _pool_standing_poses(trials: Sequence[TrialEstimate], pooled: Calibration) -> Floats:
    """Return the standing mountings (S, 4) from the session's longest quiet standing."""
    poses = []
    for calibration, rest_poses in trials:
        if calibration.model == pooled.model:
            # Where a sensor has moved, the trial's own mounting applies to its poses.
            own_wxyz = calibration.mounting_wxyz
            has_moved = compute_angle_between(own_wxyz, pooled.mounting_wxyz) > TOLERANCES.trial_rad
            wxyz = np.where(has_moved[:, None], own_wxyz, pooled.mounting_wxyz)
            poses += [(pose, wxyz) for pose in rest_poses]
    poses.sort(key=lambda item: -item[0].duration_s)
    return multiply(compute_standing_offsets(pooled.model, poses), pooled.mounting_wxyz)


def pool_calibrations(trials: Sequence[Calibration]) -> Calibration:
    """Average around each sensor's medoid trial, so that one with a moved sensor is left out.

    Trials are weighted by their information, in the medoid too. The covariances are averaged,
    not divided: most of the error is the wearer's, in every trial.
    """
    model = trials[0].model
    wxyz = np.array([trial.mounting_wxyz for trial in trials])
    covariance = np.array([trial.mounting_covariance_rad2 for trial in trials])
    # Squared, since a vague trial's error is systematic: several sidesteps do not make up a walk.
    weights = np.nan_to_num(np.trace(covariance, axis1=-2, axis2=-1) ** -2.0)
    distances_rad = np.nan_to_num(compute_angle_between(wxyz[:, None], wxyz), nan=np.pi)
    medoid_indices = (distances_rad * weights).sum(axis=1).argmin(axis=0)
    medoid = wxyz[medoid_indices, np.arange(model.segment_count)]
    weights *= compute_angle_between(wxyz, medoid) < TOLERANCES.trial_rad
    arms_m = np.array([trial.joint_position_m for trial in trials])
    arm_weights = _reject_shifted_lever_arms(arms_m, weights[:, model.joint_segments])
    bones_m = np.array([trial.dimensions.bones_m for trial in trials])
    return Calibration(
        multiply(exp(_compute_mean(log(multiply(wxyz, inverse(medoid))), weights)), medoid),
        _compute_mean(covariance, weights),
        _compute_mean(arms_m, arm_weights),
        _compute_mean(np.array([trial.joint_covariance_m2 for trial in trials]), arm_weights),
        _compute_mean(np.array([trial.gyroscope_bias_rad_s for trial in trials]), weights),
        Dimensions(_compute_mean(bones_m, weights.sum(axis=1) + 1e-9), model),
    )


def _compute_mean(values: Floats, weights: Floats) -> Floats:
    """Return the weighted mean over the first axis, ignoring NaN; NaN where all values are."""
    weights = weights.reshape(*weights.shape, *[1] * (values.ndim - weights.ndim))
    weights = np.isfinite(values) * weights
    with np.errstate(invalid="ignore"):
        return np.asarray((np.nan_to_num(values) * weights).sum(axis=0) / weights.sum(axis=0))


def _reject_shifted_lever_arms(arms_m: Floats, weights: Floats) -> Floats:
    """Zero the weights (N, J, 2) of lever arms far from their medoid: that sensor was shifted."""
    distances_m = np.nan_to_num(np.linalg.norm(arms_m[:, None] - arms_m, axis=-1), nan=1.0)
    costs = np.where(weights > 0, (distances_m * weights).sum(axis=1), np.inf)
    to_medoid_m = np.take_along_axis(distances_m, costs.argmin(axis=0)[None, None], axis=0)[0]
    return np.asarray(weights * (to_medoid_m < _LEVER_ARM_TOLERANCE_M))
