"""A training and validation split by subject, since one subject's strides are correlated."""

import dataclasses
import zlib
from collections.abc import Sequence

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.training.labeled_clip import LabeledClip

_VALIDATION_DIVISOR = 5


def split_clips(clips: Sequence[LabeledClip]) -> tuple[list[LabeledClip], list[LabeledClip]]:
    """Return training and validation clips. A fifth of each source's subjects is held out.

    The split depends on no seed. With one subject, the last fifth of the motion is held out.
    """
    clips = [clip for clip in clips if clip.has_full_window]
    sources = {clip.subject: clip.source for clip in clips}
    subjects = sorted(sources, key=lambda subject: zlib.crc32(subject.encode()))
    if len(subjects) < 2:
        return _split_by_time(clips)
    validation_subjects = set()
    for source in set(sources.values()):
        source_subjects = [subject for subject in subjects if sources[subject] == source]
        validation_subjects.update(source_subjects[: len(source_subjects) // _VALIDATION_DIVISOR])
    validation_subjects = validation_subjects or {subjects[0]}
    return (
        [clip for clip in clips if clip.subject not in validation_subjects],
        [clip for clip in clips if clip.subject in validation_subjects],
    )


def _split_by_time(clips: list[LabeledClip]) -> tuple[list[LabeledClip], list[LabeledClip]]:
    if len(clips) > 1:
        validation_count = max(1, len(clips) // _VALIDATION_DIVISOR)
        return clips[:-validation_count], clips[-validation_count:]
    for clip in clips:
        frame_count, rate_hz = len(clip.motion), clip.motion.rate_hz
        index = frame_count - max(frame_count // _VALIDATION_DIVISOR, int(rate_hz) + 1)
        if index >= rate_hz:
            return [_slice_clip(clip, slice(index))], [_slice_clip(clip, slice(index, None))]
    raise InputError("too little motion: expected clips of at least 1 s, and over 2 s in total")


def _slice_clip(clip: LabeledClip, frames: slice) -> LabeledClip:
    motion = clip.motion
    motion = dataclasses.replace(motion, wxyz=motion.wxyz[frames], joints_m=motion.joints_m[frames])
    return dataclasses.replace(clip, motion=motion)
