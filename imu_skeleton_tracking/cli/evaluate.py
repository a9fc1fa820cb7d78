"""`imu-skeleton evaluate`: a result's errors against a reference."""

import dataclasses
import json
import math
from pathlib import Path

import click

from imu_skeleton_tracking.errors import InputError

type Metric = float | dict[str, float]


@click.command()
@click.argument("result", type=click.Path(path_type=Path))
@click.argument("reference", type=click.Path(path_type=Path))
@click.option("--start", default=-math.inf, metavar="SECONDS", help="Ignore earlier frames.")
@click.option("--end", default=math.inf, metavar="SECONDS", help="Ignore later frames.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object; unknown is null.")
def command(result: Path, reference: Path, start: float, end: float, as_json: bool) -> None:
    """Score a result against a reference, or a cohort's results against theirs.

    Both are CSV or Parquet tables with `time` and `<segment>_qw` to `_qz`, on one clock.
    Errors are RMS in degrees:

    \b
      segment    rotation angle, without the heading common to all segments
      flexion, adduction, rotation
                 of hips, knees and ankles, constant offsets included
      waveform   flexion, without each joint's mean offset

    `coverage` is the fraction of reference frames in which the result has every segment
    of its sensor set.

    For a cohort, both are directories: RESULT holds PERSON/TRIAL.csv, and REFERENCE holds
    PERSON/TRIAL/angles.csv, with `time` and joint angles in degrees.
    """
    if result.is_dir() or reference.is_dir():
        if not (result.is_dir() and reference.is_dir()):
            raise InputError(f"{result} and {reference}: expected two files or two directories")
        if math.isfinite(start) or math.isfinite(end):
            raise InputError("--start and --end apply to one result, not to a cohort")
        _print_cohort_scores(result, reference, as_json)
        return
    from imu_skeleton_tracking.evaluation.scores import score_files

    metrics = dataclasses.asdict(score_files(result, reference, start, end))
    if as_json:
        click.echo(json.dumps({name: _convert_to_json(metric) for name, metric in metrics.items()}))
        return
    for name, metric in metrics.items():
        click.echo(f"{name:18} {_format_metric(metric)}")


def _print_cohort_scores(results_directory: Path, cohort_directory: Path, as_json: bool) -> None:
    from imu_skeleton_tracking.evaluation.cohort import METRICS, score_cohort

    scores = score_cohort(results_directory, cohort_directory)
    if as_json:
        click.echo(json.dumps({angle: _convert_to_json(row) for angle, row in scores.items()}))
        return
    rows = {angle: [_format_metric(row[name]) for name in METRICS] for angle, row in scores.items()}
    for label, cells in {"angle": METRICS, **rows}.items():
        click.echo(f"{label:16}" + "".join(f"{cell:>13}" for cell in cells))


def _convert_to_json(metric: Metric) -> object:
    if isinstance(metric, dict):
        return {name: _convert_to_json(value) for name, value in metric.items()}
    return None if math.isnan(metric) else metric


def _format_metric(metric: Metric) -> str:
    if isinstance(metric, dict):
        return ", ".join(f"{name} {_format_metric(value)}" for name, value in metric.items())
    return "unknown" if math.isnan(metric) else f"{metric:.2f}"
