"""The report on one recording."""

from pathlib import Path

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.report.cycles import select_typical_strides
from imu_skeleton_tracking.report.heading import Heading
from imu_skeleton_tracking.report.page_data import create_page_data
from imu_skeleton_tracking.report.sensor_table import SENSOR_HEADER, format_sensor_rows
from imu_skeleton_tracking.report.statistics import compute_mean, create_statistics_rows
from imu_skeleton_tracking.report.template import render_template, write_page
from imu_skeleton_tracking.report.trial import analyze_trial
from imu_skeleton_tracking.validation.sensor_report import SensorReport

_SCRIPT_NAMES = (
    *("common", "axes", "cycles", "data", "chart", "geometry"),
    *("skeleton", "timeline", "strides", "player"),
)
_HEADLINE_COLUMNS = (
    *("speed_m_s", "stride_length_m", "cadence_steps_min"),
    *("stance_share", "double_support_share", "step_time_symmetry"),
)


def write_report(
    result: Result,
    path: str | Path,
    heading: Heading | str,
    sensor_report: SensorReport | None = None,
) -> None:
    """`sensor_report`, from `create_sensor_report`, adds the section on the input checks."""
    write_page(render_report(result, heading, sensor_report), path)


def render_report(
    result: Result, heading: Heading | str, sensor_report: SensorReport | None = None
) -> str:
    """A string `heading` is the title."""
    trial = analyze_trial(result, Heading(heading) if isinstance(heading, str) else heading)
    summary, is_typical = trial.summary, select_typical_strides(trial.gait.strides)
    return render_template(
        "report.html",
        _SCRIPT_NAMES,
        title=summary.heading.title,
        trial=summary,
        has_poses=trial.series.has_positions,
        headlines=[
            (column.format, compute_mean(column.values[is_typical], column.format.digits))
            for column in trial.stride_columns
            if column.name in _HEADLINE_COLUMNS
        ],
        stride_rows=create_statistics_rows([summary.stride_statistics]),
        range_rows=create_statistics_rows([summary.angle_ranges]),
        sensor_header=SENSOR_HEADER,
        sensor_rows=format_sensor_rows(result, trial.series.valid_fractions),
        sensor_report=sensor_report,
        data=create_page_data(result.calibration, trial),
    )
