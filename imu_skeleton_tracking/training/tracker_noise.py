"""A noise model of the tracker's output, from initialization to convergence."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.calibration.network.windows import get_joint_mask
from imu_skeleton_tracking.model.kinds import JointKind, SegmentKind, tabulate_by_kind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import exp, log, multiply, to_matrix
from imu_skeleton_tracking.training.window_dataset import PoseWindows


class TrackerNoiseOptions(NamedTuple):
    """A window's noise level is uniform from 0 (converged) to 1 (just initialized)."""

    orientation_std_deg: tuple[float, float, float] = (1.0, 1.0, 4.5)  # about the world's axes
    min_orientation_scale: float = 0.15
    joint_std_range_m: tuple[float, float] = (0.004, 0.03)  # log-linear in the noise level
    joint_axis_log_std: float = 0.25
    joint_degrees_of_freedom: int = 6  # of Student's t
    lever_arm_relative_std: float = 0.4  # the independent error of a joint's two lever arms
    max_joint_jitter_std_m: float = 0.005
    correlation: float = 0.6  # of adjacent segments' headings, and of the two hip centres
    max_soft_tissue_scale: float = 1.4
    subset_probability: float = 0.55
    # Relative to a subset with the pelvis. Without it, each leg is a chain of its own.
    single_leg_subset_weight: float = 2.5


TRACKER_NOISE = TrackerNoiseOptions()

# Soft tissue artefact about X, Y and Z, in radians per radian of pitch or of knee flexion.
_SOFT_TISSUE_GAIN_STD = tabulate_by_kind(
    {
        SegmentKind.THIGH: (0.025, 0.03, 0.08),
        SegmentKind.SHANK: (0.015, 0.015, 0.04),
        SegmentKind.FOOT: (0.015, 0.04, 0.015),
    },
    default=(0.01, 0.01, 0.01),
)[LOWER_BODY.segment_kinds]
_VIBRATION_STD_DEG = tabulate_by_kind(
    {SegmentKind.PELVIS: 0.6, SegmentKind.THIGH: 1.0}, default=0.5
)[LOWER_BODY.segment_kinds, None]
# Along X, Y and Z. A hinge's centre is unobservable along its axis, and the pelvis rotates too
# little to observe the hips well.
_JOINT_RELATIVE_STD = tabulate_by_kind(
    {
        JointKind.HIP: (2.2, 2.0, 1.1),
        JointKind.KNEE: (0.8, 3.2, 0.9),
        JointKind.ANKLE: (0.7, 1.8, 0.8),
    },
    default=(1.0, 1.0, 1.0),
)[LOWER_BODY.joint_kinds]


@dataclass(frozen=True)
class NoisyWindows:
    """B windows from sensors whose mounting is the identity."""

    imu_wxyz: Floats  # (B, 10, 7, 4)
    joint_position_m: Floats  # (B, 10, 6, 3), NaN where unknown
    is_present: Flags  # (B, 7)


def add_tracker_noise(
    poses: PoseWindows, rng: np.random.Generator, *, drop_sensors: bool
) -> NoisyWindows:
    """The heading of `poses` must be along X. With `drop_sensors`, some windows lack sensors."""
    count = len(poses.wxyz)
    noise_level = rng.random((count, 1, 1))
    wxyz = multiply(poses.wxyz, exp(_sample_soft_tissue_artifact(poses.wxyz, rng)))
    wxyz = multiply(exp(_sample_orientation_errors(noise_level, rng))[:, None], wxyz)
    # Lever arms are fixed in the IMU frames, so the joint centres inherit the orientation errors.
    R = to_matrix(wxyz)
    joints_m = poses.compute_joint_positions(R) + _sample_joint_errors(R, noise_level, rng)
    is_present = np.ones((count, LOWER_BODY.segment_count), bool)
    if drop_sensors:
        is_present = _sample_connected_sensors(rng, count)
    joints_m = np.where(get_joint_mask(is_present)[:, None, :, None], joints_m, np.nan)
    return NoisyWindows(wxyz, joints_m, is_present)


def _correlate_errors(reference: Floats, independent: Floats) -> Floats:
    """Return errors with the variance of the inputs, correlated with `reference`."""
    correlation = TRACKER_NOISE.correlation
    return np.asarray(correlation * reference + np.sqrt(1 - correlation**2) * independent)


def _sample_soft_tissue_artifact(wxyz: Floats, rng: np.random.Generator) -> Floats:
    """Return rotation vectors (B, 10, 7, 3) in the segment's frame."""
    model, count = LOWER_BODY, len(wxyz)
    pitch_rad = log(wxyz)[..., 1]
    pitch_rad -= pitch_rad.mean(axis=1, keepdims=True)
    knee_rad = pitch_rad[..., model.shanks] - pitch_rad[..., model.thighs]
    flexion_rad = pitch_rad.copy()
    flexion_rad[..., model.is_leg_segment] = knee_rad[
        ..., model.segment_sides[model.is_leg_segment]
    ]
    gains = rng.normal(size=(2, count, 1, model.segment_count, 3)) * _SOFT_TISSUE_GAIN_STD
    vibration_rad = rng.normal(size=(*pitch_rad.shape, 3)) * np.radians(_VIBRATION_STD_DEG)
    artifact_rad = pitch_rad[..., None] * gains[0] + flexion_rad[..., None] * gains[1]
    scale = rng.uniform(0, TRACKER_NOISE.max_soft_tissue_scale, (count, 1, 1, 1))
    return np.asarray((artifact_rad + vibration_rad) * scale)


def _sample_orientation_errors(noise_level: Floats, rng: np.random.Generator) -> Floats:
    """Return rotation vectors (B, 7, 3) in the world. Headings correlate from parent to child."""
    options = TRACKER_NOISE
    errors_rad = rng.normal(size=(len(noise_level), LOWER_BODY.segment_count, 3))
    errors_rad *= np.radians(options.orientation_std_deg)
    errors_rad *= options.min_orientation_scale + (noise_level + rng.random(noise_level.shape)) / 2
    for parent, child in LOWER_BODY.joint_segments:
        errors_rad[:, child, 2] = _correlate_errors(
            errors_rad[:, parent, 2], errors_rad[:, child, 2]
        )
    return errors_rad


def _sample_joint_errors(
    R_world_imu: Floats, noise_level: Floats, rng: np.random.Generator
) -> Floats:
    """Return joint centre errors (B, 10, 6, 3) in the world."""
    options, count, joint_count = TRACKER_NOISE, len(noise_level), LOWER_BODY.joint_count
    min_std_m, max_std_m = options.joint_std_range_m
    std_m = min_std_m * (max_std_m / min_std_m) ** noise_level * _JOINT_RELATIVE_STD
    std_m = std_m * np.exp(rng.normal(0, options.joint_axis_log_std, (count, 1, 3)))
    common = rng.standard_t(options.joint_degrees_of_freedom, (count, joint_count, 1, 3))
    # The hips' errors are correlated in mirror image, which includes an error of the hip width.
    right_hip, left_hip = LOWER_BODY.hips
    common[:, left_hip] = _correlate_errors(common[:, right_hip] * [1, -1, 1], common[:, left_hip])
    independent = options.lever_arm_relative_std * rng.normal(size=(count, joint_count, 2, 3))
    lever_arm_errors_m = (common + independent) * std_m[:, :, None]
    R_world_end = R_world_imu[:, :, LOWER_BODY.joint_segments]
    errors_m = (R_world_end * lever_arm_errors_m[:, None, :, :, None]).sum(axis=(3, 5)) / 2
    jitter = rng.normal(size=errors_m.shape)
    jitter_std_m = rng.uniform(0, options.max_joint_jitter_std_m, noise_level.shape)[..., None]
    return np.asarray(errors_m + jitter * jitter_std_m)


def _sample_connected_sensors(rng: np.random.Generator, count: int) -> Flags:
    """Return masks (B, 7) of all sensors, or of a connected subset with at least one joint."""
    masks = np.array(list(itertools.product((False, True), repeat=LOWER_BODY.segment_count)))
    sizes = masks.sum(axis=1)
    is_connected = get_joint_mask(masks).sum(axis=1) == sizes - 1
    subsets = masks[is_connected & (sizes > 1) & (sizes < LOWER_BODY.segment_count)]
    weights = np.where(subsets[:, LOWER_BODY.pelvis], 1.0, TRACKER_NOISE.single_leg_subset_weight)
    is_present = rng.choice(subsets, count, p=weights / weights.sum())
    return np.asarray(is_present | (rng.random((count, 1)) >= TRACKER_NOISE.subset_probability))
