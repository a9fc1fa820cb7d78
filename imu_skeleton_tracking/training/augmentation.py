"""Data augmentation: time scaling, mirroring, amplitude scaling, posture and rigid frames."""

from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.model.kinds import SegmentKind, Side, tabulate_by_kind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Flags, Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    exp,
    from_axis_angle,
    log,
    multiply,
    rotate,
    to_matrix,
)
from imu_skeleton_tracking.training.frame_conventions import MIRROR_ROTATION_SIGNS
from imu_skeleton_tracking.training.window_dataset import PoseWindows, WindowDataset


class AugmentationOptions(NamedTuple):
    """Per window. The ranges cover slow, asymmetric and crouched gait, which the corpus lacks."""

    time_scaling_probability: float = 0.35
    playback_rate_range: tuple[float, float] = (0.5, 1.25)
    time_reversal_probability: float = 0.08  # reversed walking approximates walking backwards
    mirror_probability: float = 0.5
    amplitude_probability: float = 0.15
    amplitude_range: tuple[float, float] = (0.3, 1.0)
    asymmetry_probability: float = 0.1
    leg_amplitude_range: tuple[float, float] = (0.6, 1.1)
    crouch_probability: float = 0.2
    crouch_range_deg: tuple[float, float] = (-18.0, 35.0)  # negative is knee hyperextension
    leg_crouch_scale_range: tuple[float, float] = (0.4, 1.2)
    # A rigid frame with sagittal hinges, whose wearer leans on crutches.
    rigid_frame_probability: float = 0.08
    frame_lean_range_deg: tuple[float, float] = (-10.0, 30.0)
    max_frame_roll_gain: float = 2.5  # the whole frame's roll over the pelvis's obliquity
    locked_ankle_probability: float = 0.5  # given a rigid frame
    ankle_stiffness_range: tuple[float, float] = (0.5, 1.0)
    toe_out_mean_std_deg: tuple[float, float] = (0.0, 4.0)
    extra_toe_out_probability: float = 0.2
    extra_toe_out_mean_std_deg: tuple[float, float] = (4.0, 10.0)


AUGMENTATION = AugmentationOptions()

_MIRROR_WXYZ_SIGNS = np.array([1.0, *MIRROR_ROTATION_SIGNS])
_MIRROR_POINT_SIGNS = np.array([1.0, -1.0, 1.0])
# Between-subject variation of the segment frames about X, Y and Z, for the same motion.
_POSTURE_STD_DEG = tabulate_by_kind(
    {
        SegmentKind.PELVIS: (1.5, 4, 2),
        SegmentKind.THIGH: (1.5, 2.5, 2.5),
        SegmentKind.SHANK: (1.5, 2.5, 3),
        SegmentKind.FOOT: (1, 1, 3),
    },
    default=(0, 0, 0),
)[LOWER_BODY.segment_kinds]
_PITCH_PER_CROUCH = tabulate_by_kind(
    {SegmentKind.PELVIS: 0.15, SegmentKind.THIGH: -0.55, SegmentKind.SHANK: 0.45}, default=0.0
)[LOWER_BODY.segment_kinds]
_YAW_PER_TOE_OUT = tabulate_by_kind(
    {SegmentKind.THIGH: 0.2, SegmentKind.SHANK: 0.5, SegmentKind.FOOT: 1.0}, default=0.0
)[LOWER_BODY.segment_kinds] * np.where(LOWER_BODY.segment_sides == Side.RIGHT, -1.0, 1.0)
# Each segment's column in a per-leg sample (B, 2). The pelvis uses the right leg's.
_LEG_COLUMNS = np.where(LOWER_BODY.is_leg_segment, LOWER_BODY.segment_sides, Side.RIGHT)


def sample_augmented_windows(
    dataset: WindowDataset, count: int, rng: np.random.Generator
) -> PoseWindows:
    """Return `count` random augmented windows, with their headings along X."""
    options, indices = AUGMENTATION, dataset.sample_indices(rng, count)
    rates = rng.uniform(*options.playback_rate_range, count)
    rates = _select_random_rows(rng, options.time_scaling_probability, rates, default=1.0)
    rates *= _select_random_rows(rng, options.time_reversal_probability, -np.ones(count), 1.0)
    is_mirrored = rng.random(count) < options.mirror_probability
    poses = align_heading(_mirror_windows(dataset.extract_windows(indices, rates), is_mirrored))
    wxyz = exp(log(poses.wxyz) * _sample_amplitude_scales(rng, count)[:, None, :, None])
    wxyz = multiply(wxyz, exp(_sample_posture_offsets(rng, count))[:, None])
    is_rigid = rng.random(count) < options.rigid_frame_probability
    wxyz[is_rigid] = _constrain_to_rigid_frame(wxyz[is_rigid], rng)
    return PoseWindows(wxyz, poses.mid_hip_m, poses.joint_offsets_m)


def align_heading(poses: PoseWindows) -> PoseWindows:
    """Rotate each window about Z so that the subject faces along X."""
    y_axis = to_matrix(poses.wxyz[:, ::3])[..., 1].sum(axis=(1, 2))  # every third step suffices
    yaw_wxyz = from_axis_angle(2, np.arctan2(y_axis[:, 0], y_axis[:, 1]))[:, None]
    wxyz = multiply(yaw_wxyz[:, None], poses.wxyz)
    return PoseWindows(wxyz, rotate(yaw_wxyz, poses.mid_hip_m), poses.joint_offsets_m)


def _select_random_rows(
    rng: np.random.Generator, probability: float, values: Floats, default: float
) -> Floats:
    """Keep each row of `values` (B, ...) with `probability`, and set the others to `default`."""
    is_selected = rng.random((len(values),) + (1,) * (values.ndim - 1)) < probability
    return np.where(is_selected, values, default)


def _mirror_windows(poses: PoseWindows, mask: Flags) -> PoseWindows:
    wxyz, offsets_m = poses.wxyz.copy(), poses.joint_offsets_m.copy()
    wxyz[mask] = wxyz[mask][:, :, LOWER_BODY.mirror_segments] * _MIRROR_WXYZ_SIGNS
    offsets_m[mask] = offsets_m[mask][:, LOWER_BODY.mirror_joints] * _MIRROR_POINT_SIGNS
    mid_hip_m = np.where(mask[:, None, None], _MIRROR_POINT_SIGNS, 1.0) * poses.mid_hip_m
    return PoseWindows(wxyz, mid_hip_m, offsets_m)


def _constrain_to_rigid_frame(wxyz: Floats, rng: np.random.Generator) -> Floats:
    """Keep only the pitch of orientations (B, 10, 7, 4), and one roll for all segments."""
    options, model, shape = AUGMENTATION, LOWER_BODY, (len(wxyz), 1, 1)
    roll_rad, pitch_rad, _ = np.moveaxis(log(wxyz), -1, 0)
    roll_rad = roll_rad[..., [model.pelvis]] * rng.uniform(-1, 1, shape)
    lean_rad = np.radians(rng.uniform(*options.frame_lean_range_deg, shape))
    pitch_rad[..., [model.pelvis]] = pitch_rad[..., [model.pelvis]] * rng.random(shape) + lean_rad
    stiffness = rng.uniform(*options.ankle_stiffness_range, shape)
    is_locked = rng.random(shape) < options.locked_ankle_probability
    pitch_rad[..., model.feet] = np.where(
        is_locked, stiffness * pitch_rad[..., model.shanks], pitch_rad[..., model.feet]
    )
    roll_wxyz = from_axis_angle(0, options.max_frame_roll_gain * roll_rad)
    return multiply(roll_wxyz, from_axis_angle(1, pitch_rad))


def _sample_amplitude_scales(rng: np.random.Generator, count: int) -> Floats:
    """Return scales (B, 7) of each segment's rotation from upright, which keep a flat foot flat."""
    options = AUGMENTATION
    common_scales = rng.uniform(*options.amplitude_range, (count, 1))
    common_scales = _select_random_rows(rng, options.amplitude_probability, common_scales, 1.0)
    leg_scales = rng.uniform(*options.leg_amplitude_range, (count, 2))
    leg_scales = _select_random_rows(rng, options.asymmetry_probability, leg_scales, 1.0)
    return common_scales * leg_scales[:, _LEG_COLUMNS]


def _sample_posture_offsets(rng: np.random.Generator, count: int) -> Floats:
    """Return constant rotation vectors (B, 7, 3) of the segment frames.

    They are unobservable from rotation alone. So the network must infer a crouch from the joint
    centres, and predict a large variance for the toe-out angle.
    """
    options = AUGMENTATION
    offsets_rad = rng.normal(size=(count, *_POSTURE_STD_DEG.shape)) * np.radians(_POSTURE_STD_DEG)
    crouch_deg = rng.uniform(*options.crouch_range_deg, (count, 1))
    crouch_deg = crouch_deg * rng.uniform(*options.leg_crouch_scale_range, (count, 2))
    crouch_deg = _select_random_rows(rng, options.crouch_probability, crouch_deg, 0.0)
    offsets_rad[..., 1] += np.radians(crouch_deg)[:, _LEG_COLUMNS] * _PITCH_PER_CROUCH
    toe_out_deg = rng.normal(*options.toe_out_mean_std_deg, (count, 1))
    extra_deg = rng.normal(*options.extra_toe_out_mean_std_deg, (count, 1))
    toe_out_deg += _select_random_rows(rng, options.extra_toe_out_probability, extra_deg, 0.0)
    offsets_rad[..., 2] += np.radians(toe_out_deg) * _YAW_PER_TOE_OUT
    return offsets_rad
