"""A motion clip with its subject and its sampling weight."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from imu_skeleton_tracking.calibration.network.windows import STEP_S, WINDOW_S
from imu_skeleton_tracking.simulation.clip import Clip


@dataclass(frozen=True)
class LabeledClip:
    """Of the joint positions, training uses only the bone lengths and the mid-hip's path."""

    motion: Clip
    subject: str
    source: str = ""  # the data set, by which the validation split is stratified
    sampling_weight: float = 1.0  # of each of its windows

    @property
    def duration_s(self) -> float:
        return len(self.motion) / self.motion.rate_hz

    @property
    def has_full_window(self) -> bool:
        return self.duration_s >= WINDOW_S


def mix_clips(
    clips: Sequence[LabeledClip], added_clips: Sequence[LabeledClip], added_fraction: float
) -> list[LabeledClip]:
    """Concatenate, and reweight `added_clips` to supply `added_fraction` of the sampled windows."""
    weight, added_weight = _compute_total_weight(clips), _compute_total_weight(added_clips)
    if not (weight and added_weight):
        return [*clips, *added_clips]
    scale = added_fraction / (1 - added_fraction) * weight / added_weight
    reweighted_clips = (
        dataclasses.replace(clip, sampling_weight=scale * clip.sampling_weight)
        for clip in added_clips
    )
    return [*clips, *reweighted_clips]


def _compute_total_weight(clips: Sequence[LabeledClip]) -> float:
    return sum(
        clip.sampling_weight * (clip.duration_s - WINDOW_S + STEP_S)
        for clip in clips
        if clip.has_full_window
    )
