"""Track the recordings of `report` one at a time, and write their pages."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.batch.session import TrialEstimate, run_session
from imu_skeleton_tracking.cli.options import InputOptions
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.readers.sources import RecordingSource
from imu_skeleton_tracking.kinematics.calibration import Calibration
from imu_skeleton_tracking.pipeline import estimate_trial, track
from imu_skeleton_tracking.report.comparison import write_comparison
from imu_skeleton_tracking.report.heading import Heading, create_path_title, get_modification_time
from imu_skeleton_tracking.report.page import write_report
from imu_skeleton_tracking.report.trial import TrialSummary, analyze_trial
from imu_skeleton_tracking.timing.recording import Recording
from imu_skeleton_tracking.validation.sensor_report import create_sensor_report

type TrialCallback = Callable[[str, Recording, Result, Heading], None]


@dataclass(frozen=True)
class ReportRunner:
    """Each `write_` method prints notes and errors, and returns whether no input was refused."""

    sources: Mapping[str, RecordingSource]  # by unique name
    options: InputOptions
    live: bool
    same_session: bool

    def write_reports(self, paths: Sequence[Path], title: str | None) -> bool:
        paths_by_name = dict(zip(self.sources, paths, strict=True))

        def write_trial(name: str, recording: Recording, result: Result, heading: Heading) -> None:
            if title:
                heading = replace(heading, title=f"{title}: {name}" if len(paths) > 1 else title)
            sensor_report = create_sensor_report(recording, self.options.parameters)
            write_report(result, paths_by_name[name], heading, sensor_report)
            click.echo(paths_by_name[name])

        return self._process_trials(write_trial)

    def write_comparison(self, path: Path, title: str | None) -> bool:
        """Write nothing if an input is refused, since another trial could become the baseline."""
        trials: list[TrialSummary] = []

        def add_trial(_name: str, _recording: Recording, result: Result, heading: Heading) -> None:
            trials.append(analyze_trial(result, heading).summary)

        if not self._process_trials(add_trial):
            return False
        write_comparison(trials, path, title or " vs. ".join(self.sources))
        click.echo(path)
        return True

    def _process_trials(self, callback: TrialCallback) -> bool:
        if not self.same_session:
            return self._track_trials(self.options.calibration, callback)
        has_succeeded, _ = run_session(
            self._calibrate_trials(), lambda pooled: self._track_trials(pooled, callback)
        )
        return has_succeeded

    def _calibrate_trials(self) -> Iterator[TrialEstimate]:
        for source in self.sources.values():
            with contextlib.suppress(InputError):  # `_track_trials` prints the same error
                recording = self.options.read_recording(source)
                yield estimate_trial(recording, self.options.parameters)

    def _track_trials(self, calibration: Calibration | None, callback: TrialCallback) -> bool:
        has_succeeded, parameters = True, self.options.parameters
        for name, source in self.sources.items():
            prefix = f"{name}: " if len(self.sources) > 1 else ""
            try:
                recording = self.options.read_recording(source)
                result = track(recording, parameters, live=self.live, calibration=calibration)
                for note in result.notes:
                    click.echo(prefix + note, err=True)
                callback(name, recording, result, self._create_heading(source))
            except InputError as error:
                click.echo(f"{prefix}error: {error}", err=True)
                has_succeeded = False
        return has_succeeded

    def _create_heading(self, source: RecordingSource) -> Heading:
        remarks = {
            "as published live": self.live,
            "calibrated with its session": self.same_session,
            "from a stored calibration": self.options.calibration is not None,
        }
        return Heading(
            create_path_title(source.label),
            get_modification_time(source.paths),
            tuple(remark for remark, applies in remarks.items() if applies),
        )
