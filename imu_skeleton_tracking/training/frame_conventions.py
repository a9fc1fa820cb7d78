"""Conversion of a corpus's segment frames to the anatomical convention.

An animation skeleton's knee is a manually placed hinge, which adds 6 to 11° of apparent flexion.
Uncorrected, that bias would be in the training labels.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from imu_skeleton_tracking.model.kinds import SegmentKind, Side, tabulate_by_kind
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.array_types import Floats
from imu_skeleton_tracking.numerics.so3_batch import (
    exp,
    from_axis_angle,
    inverse,
    log,
    multiply,
    to_matrix,
)
from imu_skeleton_tracking.training.labeled_clip import LabeledClip

# Reflects a rotation vector in the sagittal plane.
MIRROR_ROTATION_SIGNS = np.array([-1.0, 1.0, -1.0])
# From the public corpus's frames to ours, about X, Y and Z of a right-side segment. Its reference
# walks have a pelvic tilt of -3° and a toe-out angle of 0.5°. Optical references whose pelvis is
# level in standing have +2° and 7 to 9°.
_NORMALIZED_TO_STANDING_DEG = tabulate_by_kind(
    {
        SegmentKind.PELVIS: (0, 4.5, 0),
        SegmentKind.THIGH: (0, 0, -2),
        SegmentKind.SHANK: (0, 0, -4),
        SegmentKind.FOOT: (0, 0, -6),
    },
    default=(0, 0, 0),
)


@dataclass(frozen=True)
class ClipConvention:
    is_anatomical: bool
    is_reference_walk: bool  # healthy, straight, at a self-selected speed


def convert_to_anatomical(
    clips: Sequence[LabeledClip], conventions: Sequence[ClipConvention]
) -> list[LabeledClip]:
    """Give each animation skeleton the mean walking posture of the anatomical ones.

    A subject without a reference walk gets the median correction. Unless both conventions have
    reference walks, the clips are returned unchanged.
    """
    anatomical_walks: dict[str, list[Floats]] = defaultdict(list)
    animation_walks: dict[str, list[Floats]] = defaultdict(list)
    for clip, convention in zip(clips, conventions, strict=True):
        if convention.is_reference_walk:
            walks = anatomical_walks if convention.is_anatomical else animation_walks
            walks[clip.subject].append(clip.motion.wxyz)
    if not (anatomical_walks and animation_walks):
        return list(clips)
    target_rad = np.mean([_compute_mean_posture(w) for w in anatomical_walks.values()], axis=0)
    target_rad = (target_rad + target_rad[LOWER_BODY.mirror_segments] * MIRROR_ROTATION_SIGNS) / 2
    corrections_rad = {
        subject: _compute_correction(_compute_mean_posture(walks), target_rad)
        for subject, walks in animation_walks.items()
    }
    median_rad = np.median(list(corrections_rad.values()), axis=0)
    return [
        clip
        if convention.is_anatomical
        else _apply_correction(clip, corrections_rad.get(clip.subject, median_rad))
        for clip, convention in zip(clips, conventions, strict=True)
    ]


def convert_normalized_frames(clip: LabeledClip) -> LabeledClip:
    """Correct a clip whose neutral pose is from motion, not from a standing trial."""
    correction_rad = np.radians(_NORMALIZED_TO_STANDING_DEG[LOWER_BODY.segment_kinds])
    correction_rad[LOWER_BODY.segment_sides == Side.LEFT] *= MIRROR_ROTATION_SIGNS
    return _apply_correction(clip, correction_rad)


def _compute_mean_posture(walks_wxyz: list[Floats]) -> Floats:
    """Return each segment's mean rotation vector (7, 3) in the pelvis's heading frame."""
    wxyz, thighs, shanks = np.concatenate(walks_wxyz), LOWER_BODY.thighs, LOWER_BODY.shanks
    y_axis = to_matrix(wxyz[:, LOWER_BODY.pelvis])[..., 1]
    heading_rad = np.arctan2(-y_axis[:, 0], y_axis[:, 1])
    rotations_rad = log(multiply(from_axis_angle(2, -heading_rad)[:, None], wxyz))
    posture_rad = rotations_rad.mean(axis=0)
    # The midrange of knee flexion varies less between subjects than its mean.
    flexion_rad = rotations_rad[:, shanks, 1] - rotations_rad[:, thighs, 1]
    midrange_rad = np.percentile(flexion_rad, [10, 95], axis=0).mean(axis=0)
    offset_rad = midrange_rad - flexion_rad.mean(axis=0)
    posture_rad[thighs, 1] -= offset_rad / 2
    posture_rad[shanks, 1] += offset_rad / 2
    return np.asarray(posture_rad)


def _compute_correction(posture_rad: Floats, target_rad: Floats) -> Floats:
    correction_rad = log(multiply(inverse(exp(posture_rad)), exp(target_rad)))
    # On any skeleton, the hips define the pelvis's frame and the floor defines the sole's tilt.
    correction_rad[LOWER_BODY.pelvis] = correction_rad[LOWER_BODY.feet, :2] = 0.0
    return correction_rad


def _apply_correction(clip: LabeledClip, correction_rad: Floats) -> LabeledClip:
    wxyz = multiply(clip.motion.wxyz, exp(correction_rad))
    return dataclasses.replace(clip, motion=dataclasses.replace(clip.motion, wxyz=wxyz))
