"""From motion to a weights file: what `imu-skeleton train` does."""

import dataclasses
import json
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from imu_skeleton_tracking.calibration.network.architectures import (
    ARCHITECTURES,
    Ensemble,
    EnsembleSize,
)
from imu_skeleton_tracking.calibration.network.predictor import create_predictor
from imu_skeleton_tracking.calibration.network.weights_file import load_weights, save_weights
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.training.baseline_examples import BaselineExampleSource
from imu_skeleton_tracking.training.config import TrainingConfig
from imu_skeleton_tracking.training.evaluation import evaluate_predictor
from imu_skeleton_tracking.training.examples import ExampleSource
from imu_skeleton_tracking.training.fused_examples import FusedExampleSource
from imu_skeleton_tracking.training.generated_clips import add_generated_clips
from imu_skeleton_tracking.training.labeled_clip import LabeledClip
from imu_skeleton_tracking.training.loop import Trainer
from imu_skeleton_tracking.training.parameters import initialize_ensemble
from imu_skeleton_tracking.training.split import split_clips
from imu_skeleton_tracking.training.window_dataset import WindowDataset

SIZES = {
    "baseline": EnsembleSize(members=5, width=32, blocks=2, heads=2, head_width=32),
    "fused": EnsembleSize(members=5, width=48, blocks=2, heads=2, head_width=256),
}
_EXAMPLES: dict[str, Callable[[WindowDataset, np.random.Generator], ExampleSource]] = {
    "baseline": BaselineExampleSource,
    "fused": FusedExampleSource,
}


def train_ensemble(
    clips: Sequence[LabeledClip],
    output_path: Path,
    config: TrainingConfig,
    *,
    initial_weights: Path | None = None,
    resume: bool = False,
    thread_count: int = 1,
    log: Callable[[str], None] = print,
) -> None:
    """Train, or fine-tune `initial_weights`. The checkpoint is saved beside `output_path`."""
    checkpoint_path = output_path.with_name(f"{output_path.name}.checkpoint")
    if checkpoint_path.exists() and not resume:
        raise InputError(f"{checkpoint_path}: an unfinished run. Add --resume, or delete the file.")
    if resume and not checkpoint_path.exists():
        raise InputError(f"{checkpoint_path}: no such file, so there is nothing to resume")
    torch.set_num_threads(thread_count)
    ensemble = (
        load_weights(initial_weights, config.method)
        if initial_weights
        else _create_untrained_ensemble(config)
    )
    training_clips, validation_clips = split_clips(clips)
    log(
        f"Training on {_describe_clips(training_clips)}; "
        f"holding out {_describe_clips(validation_clips)}."
    )
    if training_clips[0].subject == validation_clips[0].subject:
        log("With one person, the held-out error says nothing about other people.")
    validation_dataset = WindowDataset(validation_clips)
    if initial_weights:
        log(f"Before: {_summarize_errors(ensemble, validation_dataset)}")

    rng = np.random.default_rng(config.seed)
    splits = add_generated_clips(
        training_clips, validation_clips, config.generated_people, config.seed
    )
    trainer = Trainer(
        config, ensemble, *(_EXAMPLES[config.method](WindowDataset(split), rng) for split in splits)
    )
    record = dataclasses.asdict(config) | {
        "fine_tuned": bool(initial_weights),
        "motion": _compute_digest(clips),
    }
    run_id = json.dumps(record)
    if resume:
        trainer.load_checkpoint(checkpoint_path, run_id)
    _run_remaining_epochs(trainer, config, lambda: trainer.save_checkpoint(checkpoint_path, run_id))

    ensemble = trainer.get_best_ensemble()
    summary = _summarize_errors(ensemble, validation_dataset)
    save_weights(ensemble, output_path, record | {"held_out": summary})
    checkpoint_path.unlink(missing_ok=True)
    log(f"Held out: {summary}")


def _run_remaining_epochs(
    trainer: Trainer, config: TrainingConfig, save_checkpoint: Callable[[], None]
) -> None:
    with tqdm(total=config.steps, initial=trainer.step, unit="step", disable=None) as progress_bar:
        while trainer.step < config.steps:
            loss, validation_loss = trainer.run_epoch(progress_bar.update)
            save_checkpoint()
            progress_bar.write(
                f"step {trainer.step}: loss {loss:.3f}, held out {validation_loss:.3f}"
            )


def _create_untrained_ensemble(config: TrainingConfig) -> Ensemble:
    return initialize_ensemble(ARCHITECTURES[config.method](SIZES[config.method]), config.seed)


def _describe_clips(clips: Sequence[LabeledClip]) -> str:
    subject_count = len({clip.subject for clip in clips})
    duration_s = sum(clip.duration_s for clip in clips)
    return f"{duration_s:.0f} s of {subject_count} {'person' if subject_count == 1 else 'people'}"


def _compute_digest(clips: Sequence[LabeledClip]) -> str:
    """Identifies a set of motion, so that a run is not resumed on different data."""
    listing = ";".join(f"{clip.subject},{len(clip.motion)}" for clip in clips)
    return f"{_describe_clips(clips)}, {zlib.crc32(listing.encode()):08x}"


def _summarize_errors(ensemble: Ensemble, dataset: WindowDataset) -> str:
    errors = evaluate_predictor(create_predictor(ensemble), dataset)
    if not len(errors.errors_rad):
        return "no window contains enough motion"
    pairs = zip(LOWER_BODY.segment_names, errors.median_deg, strict=True)
    medians = ", ".join(f"{segment} {error:.1f}" for segment, error in pairs)
    return (
        f"median mounting error from one window, in degrees: {medians}; "
        f"{errors.coverage_95:.0%} inside the stated 95% region"
    )
