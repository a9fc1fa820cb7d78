"""Synthetic clips of the gait types that motion capture of healthy subjects lacks."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from imu_skeleton_tracking.simulation import (
    FIRST_TRAINING_SEED,
    STYLES,
    Activity,
    Run,
    Sit,
    Stairs,
    Stand,
    Style,
    Turn,
    Walk,
    generate,
)
from imu_skeleton_tracking.simulation.pedaling import generate_pedaling
from imu_skeleton_tracking.training.labeled_clip import LabeledClip, mix_clips


class GeneratedClipOptions(NamedTuple):
    window_fraction: float = 0.45  # a minority, since generated subjects vary less than real ones
    subjects_per_validation_subject: int = 10
    initial_standing_s: float = 0.6
    activity_duration_s: float = 6.0
    pedaling_probability: float = 0.25
    pedaling_duration_s: float = 3.5


GENERATED_CLIPS = GeneratedClipOptions()
_SEEDS_PER_RUN = 100_000


def add_generated_clips(
    training_clips: Sequence[LabeledClip],
    validation_clips: Sequence[LabeledClip],
    subject_count: int,
    seed: int,
) -> tuple[list[LabeledClip], list[LabeledClip]]:
    """Return both sets, mixed with disjoint sets of generated subjects."""
    first_seed = FIRST_TRAINING_SEED + seed * _SEEDS_PER_RUN
    clips = [_generate_clip(first_seed + index) for index in range(subject_count)]
    validation_count = subject_count // GENERATED_CLIPS.subjects_per_validation_subject
    return (
        mix_clips(training_clips, clips[validation_count:], GENERATED_CLIPS.window_fraction),
        mix_clips(validation_clips, clips[:validation_count], GENERATED_CLIPS.window_fraction),
    )


def _generate_clip(seed: int) -> LabeledClip:
    options, rng = GENERATED_CLIPS, np.random.default_rng(seed)
    if rng.random() < options.pedaling_probability:
        motion = generate_pedaling(options.pedaling_duration_s, int(rng.integers(2**31)))
    else:
        style = _sample_style(rng)
        activities = [Stand(options.initial_standing_s), _sample_activity(rng, style)]
        motion = generate(activities, seed=seed, style=style)
    return LabeledClip(motion, f"generated/{seed}", "generated")


def _sample_style(rng: np.random.Generator) -> Style:
    style = STYLES["normal" if rng.random() < 0.15 else str(rng.choice(list(STYLES)))]
    toe_out_deg = style.toe_out_deg and style.toe_out_deg * rng.uniform(0.4, 1.2)
    crouch_deg = style.crouch_deg * rng.uniform(0.4, 1.6)
    return dataclasses.replace(style, crouch_deg=crouch_deg, toe_out_deg=toe_out_deg)


def _sample_activity(rng: np.random.Generator, style: Style) -> Activity:
    duration_s, sign = GENERATED_CLIPS.activity_duration_s, int(rng.choice([-1.0, 1.0]))
    speed_m_s = float(np.clip(style.speed_m_s * rng.uniform(0.45, 1.35), 0.15, 2.0))
    turn_deg_s = rng.normal(0, 25) if rng.random() < 0.2 else 0.0
    distribution: list[tuple[float, Activity]] = [
        (0.47, Walk(duration_s, speed_m_s, turn_deg_s=float(np.clip(turn_deg_s, -60, 60)))),
        (0.08, Walk(duration_s, rng.uniform(0.15, 0.35))),
        (0.11, Walk(duration_s, rng.uniform(0.2, 0.9), direction_deg=180)),
        (0.14, Walk(duration_s, rng.uniform(0.15, 0.5), direction_deg=sign * 90)),
        (0.06, Walk(duration_s, rng.uniform(0.2, 0.6), direction_deg=rng.uniform(-180, 180))),
        (0.03, Turn(sign * 280)),
        (0.03, Stairs(duration_s, sign * rng.uniform(0.1, 0.19))),
        (0.03, Run(duration_s, rng.uniform(2.0, 3.8))),
        (0.05, Sit(duration_s)),
    ]
    probabilities, activities = zip(*distribution, strict=True)
    activity: Activity = activities[rng.choice(len(activities), p=probabilities)]
    return activity
