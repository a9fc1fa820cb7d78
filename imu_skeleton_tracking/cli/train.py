"""`imu-skeleton train`."""

import importlib.util
from pathlib import Path

import click

from imu_skeleton_tracking.calibration.parameters import METHODS
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.suffixes import validate_suffix
from imu_skeleton_tracking.training.config import (
    DEFAULT_GENERATED_PEOPLE,
    DEFAULT_LEARNING_RATE,
    DEFAULT_STEPS,
    FINE_TUNING_LEARNING_RATE,
    FINE_TUNING_STEPS,
    TrainingConfig,
)


def _format_defaults(defaults: dict[str, int]) -> str:
    return ", ".join(f"{value} for {method}" for method, value in defaults.items())


@click.command("train")
@click.argument("motion", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The weights file to write (.safetensors).",
)
@click.option("--method", type=click.Choice(METHODS), default=METHODS[0], show_default=True)
@click.option(
    "--fine-tune",
    metavar="WEIGHTS",
    help="Start from this weights file, or from `shipped`, instead of from scratch.",
)
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    help=f"[default: {_format_defaults(DEFAULT_STEPS)}, {FINE_TUNING_STEPS} to fine-tune]",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help=f"The peak of the schedule. [default: {DEFAULT_LEARNING_RATE}, "
    f"{FINE_TUNING_LEARNING_RATE} to fine-tune]",
)
@click.option(
    "--generated",
    type=click.IntRange(0, 20_000),
    metavar="PEOPLE",
    help=f"Mix in generated gait. [default: {_format_defaults(DEFAULT_GENERATED_PEOPLE)}]",
)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--resume", is_flag=True, help="Resume an interrupted run of the same command.")
@click.option("--threads", type=click.IntRange(1, 256), default=1, show_default=True)
def command(
    motion: tuple[Path, ...],
    output: Path,
    method: str,
    fine_tune: str | None,
    steps: int | None,
    learning_rate: float | None,
    generated: int | None,
    seed: int,
    resume: bool,
    threads: int,
) -> None:
    """Train or fine-tune the calibration networks on MOTION. No IMU data is needed.

    MOTION is BVH, OpenSim .mot beside its .osim, .npz clips, or directories of those with one
    subdirectory per person. A fifth of the people are held out to measure the error.
    """
    validate_suffix(output, (".safetensors",))
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            "training needs torch, which is not installed. In a clone of the repository, run: "
            "python -m pip install '.[train]'"
        )

    from imu_skeleton_tracking.calibration.network.weights_file import get_shipped_weights_path
    from imu_skeleton_tracking.io.writers.destinations import check_writable
    from imu_skeleton_tracking.training.clip_loader import load_labeled_clips
    from imu_skeleton_tracking.training.train import train_ensemble

    check_writable([output], inputs=())
    initial_weights = None
    if fine_tune:
        initial_weights = (
            get_shipped_weights_path(method) if fine_tune == "shipped" else Path(fine_tune)
        )
    config = TrainingConfig(
        method,
        steps or (FINE_TUNING_STEPS if initial_weights else DEFAULT_STEPS[method]),
        learning_rate or (FINE_TUNING_LEARNING_RATE if initial_weights else DEFAULT_LEARNING_RATE),
        seed,
        DEFAULT_GENERATED_PEOPLE[method] if generated is None else generated,
    )
    clips = load_labeled_clips(motion, click.echo)
    train_ensemble(
        clips,
        output,
        config,
        initial_weights=initial_weights,
        resume=resume,
        thread_count=threads,
        log=click.echo,
    )
    click.echo(f"Wrote {output}")
