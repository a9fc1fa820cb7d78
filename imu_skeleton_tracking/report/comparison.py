"""Several trials side by side. Changes are relative to the first."""

from collections.abc import Sequence
from pathlib import Path

from imu_skeleton_tracking.report.page_data import serialize_cycles
from imu_skeleton_tracking.report.statistics import create_statistics_rows
from imu_skeleton_tracking.report.template import render_template, write_page
from imu_skeleton_tracking.report.trial import TrialSummary

_SCRIPT_NAMES = ("common", "axes", "cycles", "comparison")


def write_comparison(trials: Sequence[TrialSummary], path: str | Path, title: str) -> None:
    page = render_template(
        "comparison.html",
        _SCRIPT_NAMES,
        title=title,
        trials=trials,
        stride_rows=create_statistics_rows([trial.stride_statistics for trial in trials]),
        range_rows=create_statistics_rows([trial.angle_ranges for trial in trials]),
        event_rows=create_statistics_rows([trial.event_statistics for trial in trials]),
        data=[serialize_cycles(trial.cycles) for trial in trials],
    )
    write_page(page, path)
