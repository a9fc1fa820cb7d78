"""Joint angle errors over many people and trials, against their reference angles."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.evaluation.scores import find_nearest_rows
from imu_skeleton_tracking.io.readers.table_parser import read_columns
from imu_skeleton_tracking.io.readers.text_table import TextSource, find_table, normalize_key
from imu_skeleton_tracking.io.readers.units import get_time_scale
from imu_skeleton_tracking.model.kinds import NO_INDEX
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.array_types import Floats


class CohortOptions(NamedTuple):
    min_sample_count: int = 50  # of one angle in one trial: about a stride at 50 Hz
    standing_trial: str = "standing"


COHORT = CohortOptions()
METRICS = ("absolute", "bias", "zeroed", "waveform", "repeat", "within_2_std", "coverage")
_ANGLE_NAMES = LOWER_BODY_WITH_TRUNK.angle_names

type CohortScores = dict[str, dict[str, float]]  # by angle, then by metric


def score_cohort(results_directory: Path, cohort_directory: Path) -> CohortScores:
    """Compare each `<person>/<trial>.csv` with the cohort's `<person>/<trial>/angles.csv`.

    Metrics are in degrees or fractions, averaged over trials, then sides, then people. The row
    `flexion` is the mean of hip, knee and ankle.
    """
    rows = [
        row
        for path in sorted(results_directory.glob("*/*.csv"))
        for row in _score_trial(path, cohort_directory / path.parent.name)
    ]
    if not rows:
        raise InputError(
            f"{results_directory}: no PERSON/TRIAL.csv has an angle that "
            f"{cohort_directory / 'PERSON' / 'TRIAL' / 'angles.csv'} has too"
        )
    trials, keys = pl.DataFrame(rows).fill_nan(None), ["angle", "person", "name"]
    is_standing = pl.col("trial") == COHORT.standing_trial
    offset, waveform = pl.col("offset"), pl.col("waveform")
    bias = pl.when("has_anatomical_zero").then(offset)
    standing_offset = offset.filter(is_standing).mean().over(keys)
    table = (
        trials.with_columns(
            bias=bias,
            absolute=(bias**2 + waveform**2).sqrt(),
            zeroed=((offset - standing_offset) ** 2 + waveform**2).sqrt(),
            within_2_std=pl.when("has_anatomical_zero").then("within_2_std"),
        )
        .filter(~is_standing)
        .group_by(keys)
        .agg(pl.col(set(METRICS) - {"repeat"}).mean(), repeat=offset.std())
        .group_by("angle", "person")
        .agg(pl.col(METRICS).mean())
        .group_by("angle")
        .agg(pl.col(METRICS).mean())
        .sort("angle")
    )
    flexion_names = [_remove_side(name) for name in LOWER_BODY.angle_names[::3]]
    flexion = table.filter(pl.col("angle").is_in(flexion_names)).select(
        pl.lit("flexion").alias("angle"), pl.col(METRICS).mean()
    )
    return {
        row.pop("angle"): row for row in pl.concat([table, flexion]).fill_null(np.nan).to_dicts()
    }


def _remove_side(angle_name: str) -> str:
    return angle_name.removesuffix("_r").removesuffix("_l")


def _score_trial(result_path: Path, person_directory: Path) -> Iterator[dict[str, object]]:
    """Yield one row per angle that both tables have."""
    reference_path = person_directory / result_path.stem / "angles.csv"
    if not reference_path.is_file():
        return
    has_anatomical_zero = _read_anatomical_zero(person_directory / "facts.json")
    reference_s, reference = _read_named_columns(reference_path, _ANGLE_NAMES)
    result_s, result = _read_named_columns(
        result_path, [*reference, *(f"{n}_std" for n in reference)]
    )
    result_rows = find_nearest_rows(result_s, reference_s)
    for name in filter(result.__contains__, reference):
        is_known = np.isfinite(reference[name])
        if is_known.sum() < COHORT.min_sample_count:
            continue
        rows = result_rows[is_known]
        columns = np.full((2, len(rows)), np.nan)
        for column, key in zip(columns, (name, f"{name}_std"), strict=True):
            if key in result:
                column[rows != NO_INDEX] = result[key][rows[rows != NO_INDEX]]
        columns[0] -= reference[name][is_known]
        errors_deg, std_deg = columns[:, np.isfinite(columns[0])]
        coverage = len(errors_deg) / len(rows)
        if len(errors_deg) < COHORT.min_sample_count:
            errors_deg = std_deg = np.array([np.nan])
        yield {
            "person": person_directory.name,
            "trial": result_path.stem,
            "name": name,
            "angle": _remove_side(name),
            "has_anatomical_zero": has_anatomical_zero,
            "offset": errors_deg.mean(),
            "waveform": errors_deg.std(),
            "within_2_std": np.heaviside(2 * std_deg - np.abs(errors_deg), 1).mean(),
            "coverage": coverage,
        }


def _read_anatomical_zero(path: Path) -> bool:
    """Return whether the person's reference has an anatomical zero, which is the default."""
    if not path.is_file():
        return True
    try:
        facts = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON: {error}") from error
    value = facts.get("anatomical_zero", True) if isinstance(facts, dict) else None
    if not isinstance(value, bool):
        raise InputError(f'{path}: expected {{"anatomical_zero": true}} or false')
    return value


def _read_named_columns(path: Path, names: Sequence[str]) -> tuple[Floats, dict[str, Floats]]:
    """Return the time in seconds, and those of the columns `names` that the table has."""
    table = find_table(TextSource(path), lambda cells: "time" in map(normalize_key, cells))
    if table is None:
        raise InputError(f"{path}: there is no header with the column time")
    names = [name for name in names if table.find_column(name) is not None]
    time_column = table.get_column("time")
    ticks, values, _ = read_columns(table, time_column, [table.get_column(name) for name in names])
    return ticks * get_time_scale(table, time_column), dict(zip(names, values.T, strict=True))
