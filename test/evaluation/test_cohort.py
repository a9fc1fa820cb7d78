"""`imu-skeleton evaluate` on directories."""

import json
import runpy

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from imu_skeleton_tracking.cli.evaluate import command
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.evaluation.cohort import score_cohort

TIME_S = np.arange(100) / 50


def write_table(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pl.DataFrame(columns).write_csv(path)


@pytest.fixture
def directories(tmp_path):
    for trial, offset_deg in {"standing": 1.0, "slow": 2.0, "fast": 4.0}.items():
        knee_deg = 30 * np.sin(TIME_S)
        write_table(tmp_path / f"cohort/p1/{trial}/angles.csv", time=TIME_S, knee_angle_r=knee_deg)
        write_table(
            tmp_path / f"results/p1/{trial}.csv",
            time=TIME_S,
            knee_angle_r=np.where(TIME_S < 0.4, np.nan, knee_deg + offset_deg),
            knee_angle_r_std=np.full(len(TIME_S), 1.5),
        )
    return tmp_path / "results", tmp_path / "cohort"


def test_command_prints_each_metric(directories):
    arguments = list(map(str, directories))
    scores = json.loads(CliRunner().invoke(command, [*arguments, "--json"]).output)
    expected = {"absolute": 3, "bias": 3, "zeroed": 2, "waveform": 0, "repeat": 2**0.5}
    expected |= {"within_2_std": 0.5, "coverage": 0.8}
    assert scores["knee_angle"] == scores["flexion"] == pytest.approx(expected, abs=1e-6)
    assert CliRunner().invoke(command, arguments).output.splitlines()[1].split()[:2] == [
        "knee_angle",
        "3.00",
    ]


def test_reference_without_anatomical_zero_has_no_absolute_error(directories):
    (directories[1] / "p1/facts.json").write_text('{"anatomical_zero": false}')
    scores = score_cohort(*directories)["flexion"]
    assert np.isnan(scores["absolute"]) and scores["zeroed"] == pytest.approx(2)


def test_bad_facts_and_unmatched_directories_are_rejected(directories):
    with pytest.raises(InputError, match="no PERSON/TRIAL.csv"):
        score_cohort(*directories[::-1])
    (directories[1] / "p1/facts.json").write_text("[]")
    with pytest.raises(InputError, match="facts.json"):
        score_cohort(*directories)


def test_scores_match_independent_implementation(shared, tmp_path):
    pytest.importorskip("pandas")
    cohort_directory, rng = shared / "recordings/kiel", np.random.default_rng(0)
    for path in sorted(cohort_directory.glob("pp00[12]/*/angles.csv")):
        table = pl.read_csv(path, infer_schema=False).cast(pl.Float64)
        columns = {
            name: table[name] + rng.normal(rng.normal(0, 3), 1, len(table))
            for name in table.columns[1:]
        }
        result_path = tmp_path / path.parts[-3] / f"{path.parent.name}.csv"
        write_table(result_path, time=table["time"], **columns)
    expected = runpy.run_path(str(shared / "score_cohort.py"))["score_cohort"](
        tmp_path, cohort_directory
    )
    actual = score_cohort(tmp_path, cohort_directory)
    for angle, row in expected.iterrows():
        assert [actual[angle][metric] for metric in row.index] == pytest.approx(list(row))
