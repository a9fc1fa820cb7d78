"""The examples of the manual, and those of release 0.1.0, run."""

import re
from pathlib import Path

import pytest
from documents import run_page
from sample_files import write_xsens_trial

from imu_skeleton_tracking import SEGMENTS, simulate
from imu_skeleton_tracking.evaluation.scores import score_files
from imu_skeleton_tracking.io.imu_csv import write_imu_csv


@pytest.fixture(scope="module")
def trials():
    """Two walks with the same mountings."""
    return [simulate(9.0, seed=2, trial=trial).frames for trial in range(2)]


@pytest.fixture(autouse=True)
def working_directory(trials, tmp_path, monkeypatch):
    """Create the input files that the examples assume."""
    monkeypatch.chdir(tmp_path)
    write_imu_csv(trials[0], "walk.csv")
    write_xsens_trial(Path("xsens"), trials[0].samples)
    for number, frames in enumerate(trials, 1):
        write_xsens_trial(Path(f"session/walk{number}"), frames.samples)


@pytest.mark.parametrize(
    "page",
    ["README.md"]
    + [
        f"docs/{name}.md"
        for name in ("python", "formats", "gait-lab", "gait", "report", "troubleshooting")
    ],
)
def test_page_examples_run(page):
    assert run_page(page) > 0


def test_simulation_page_examples_run(capsys):
    assert run_page("docs/simulation.md") == 5
    assert 0 < float(capsys.readouterr().out) < 8
    assert score_files("walk/result.csv", "walk/reference.csv").coverage > 0.995


def test_released_python_examples_run_unchanged(capsys):
    assert run_page("test/docs/release_0_1_0/python.md") == 5
    output = capsys.readouterr().out
    assert 50 < float(re.search(r"right knee: up to (\d+)°", output)[1]) < 75
    assert 1.1 < float(re.search(r"speed: ([\d.]+) m/s", output)[1]) < 1.4
    assert re.findall(r"(\w+) CALIBRATED", output) == list(SEGMENTS)
    assert Path("walk.mot").is_file() and Path("strapping.yaml").is_file()


def test_released_simulation_example_runs_unchanged(capsys):
    assert run_page("test/docs/release_0_1_0/simulation.md") == 1
    assert 0 < float(capsys.readouterr().out) < 8
