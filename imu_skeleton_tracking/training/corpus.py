"""Read a motion corpus: `.npz` clips listed in an `index.csv`."""

import csv
import dataclasses
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.simulation.clip import load_clip
from imu_skeleton_tracking.training.frame_conventions import (
    ClipConvention,
    convert_normalized_frames,
    convert_to_anatomical,
)
from imu_skeleton_tracking.training.labeled_clip import LabeledClip


class CorpusSamplingOptions(NamedTuple):
    """Sampling weights. Wearers calibrate by walking, which is a quarter of the public corpus."""

    anatomical_walk_weight: float = 2.0
    category_weights: tuple[tuple[str, float], ...] = (("walk", 1.0), ("steps", 0.5), ("run", 0.25))
    default_weight: float = 0.12
    # Above this duration of one subject and category, its total weight grows as the square root.
    saturation_duration_s: float = 30.0


CORPUS_SAMPLING = CorpusSamplingOptions()
_REQUIRED_COLUMNS = ("path", "source", "subject", "activity", "category", "skeleton")
_STANDING = "standing trial"  # a value of the optional column `pelvis_neutral`
_REFERENCE_ACTIVITIES = ("walk", "walk self-selected speed")


def read_corpus(index_path: Path) -> list[LabeledClip]:
    """Return all clips in the anatomical convention, with their sampling weights."""
    rows = _read_index(index_path)
    clips = [
        LabeledClip(
            load_clip(index_path.parent / row["path"]),
            f"{row['source']}/{row['subject']}",
            row["source"],
        )
        for row in rows
    ]
    conventions = [
        ClipConvention(row["skeleton"] != "animation", row["activity"] in _REFERENCE_ACTIVITIES)
        for row in rows
    ]
    clips = [
        clip
        if row.get("pelvis_neutral", _STANDING) == _STANDING
        else convert_normalized_frames(clip)
        for clip, row in zip(convert_to_anatomical(clips, conventions), rows, strict=True)
    ]
    durations_s: Counter[tuple[str, str]] = Counter()
    for clip, row in zip(clips, rows, strict=True):
        durations_s[clip.subject, row["category"]] += round(clip.duration_s)
    weighted_clips = []
    for clip, row, convention in zip(clips, rows, conventions, strict=True):
        weight = _get_category_weight(row["category"], convention.is_anatomical)
        duration_s = durations_s[clip.subject, row["category"]]
        weight /= (1 + duration_s / CORPUS_SAMPLING.saturation_duration_s) ** 0.5
        weighted_clips.append(dataclasses.replace(clip, sampling_weight=weight))
    return weighted_clips


def _read_index(index_path: Path) -> list[dict[str, str]]:
    with index_path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        reader = csv.DictReader(file, restval="")
        for column in _REQUIRED_COLUMNS:
            if column not in (reader.fieldnames or ()):
                raise InputError(f"{index_path}: no column {column!r}")
        return list(reader)


def _get_category_weight(category: str, is_anatomical: bool) -> float:
    if category == "walk" and is_anatomical:
        return CORPUS_SAMPLING.anatomical_walk_weight
    return dict(CORPUS_SAMPLING.category_weights).get(category, CORPUS_SAMPLING.default_weight)
