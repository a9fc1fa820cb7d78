"""The command-line options for reading and tracking a recording, shared by the commands."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.parameters import Parameters

if TYPE_CHECKING:
    from imu_skeleton_tracking.io.config.columns_schema import ColumnDeclaration
    from imu_skeleton_tracking.io.readers.sources import RecordingSource
    from imu_skeleton_tracking.kinematics.calibration import Calibration
    from imu_skeleton_tracking.timing.recording import Recording

type CommandCallback = Callable[..., Any]
type OptionDecorator = Callable[[CommandCallback], CommandCallback]

_PARAMETER_FIELDS = {field.name: field for field in dataclasses.fields(Parameters)}
_SEGMENT_CHOICES = _PARAMETER_FIELDS["segments"].metadata["choices"]


@dataclass(frozen=True)
class InputOptions:
    rate_hz: float | None
    mapping: dict[str, str] | None
    side: str | None
    columns: "ColumnDeclaration | None"
    excluded_segments: frozenset[str]  # those that are not among `--segments`, if that is given
    parameters: Parameters
    calibration: "Calibration | None"
    settings_paths: tuple[Path, ...]  # the files that the options name, which no output may replace

    def find_sources(self, arguments: Sequence[str]) -> "list[RecordingSource]":
        from imu_skeleton_tracking.io.readers.sources import find_sources

        return find_sources(arguments, self.columns)

    def read_recording(
        self, path: "str | Path | Sequence[str | Path] | RecordingSource"
    ) -> "Recording":
        from imu_skeleton_tracking.io.readers.read import read_recording

        recording = read_recording(
            path,
            self.rate_hz,
            self.mapping,
            side=self.side,
            columns=self.columns,
            encoder_topic=self.parameters.encoder_topic,
        )
        streams = {n: s for n, s in recording.streams.items() if n not in self.excluded_segments}
        if not streams:
            names = ", ".join(recording.streams)
            raise InputError(f"the recording has none of --segments: it has {names}")
        return dataclasses.replace(recording, streams=streams)

    def check_session(self, live: bool) -> None:
        """Raise `InputError` for the options that contradict `--same-session`."""
        if live or self.calibration:
            raise InputError("--same-session cannot be combined with --live or --calibration")

    def get_input_paths(self, sources: "Sequence[RecordingSource]") -> list[Path]:
        """Return the paths that no output may replace."""
        return [*self.settings_paths, *(path for source in sources for path in source.paths)]


def _create_parameter_option(flag: str, name: str, metavar: str | None = None) -> OptionDecorator:
    """Return an option with the type, choices and help text of the parameter's declaration."""
    field = _PARAMETER_FIELDS[name]
    choices, is_list = field.metadata["choices"], isinstance(field.default, tuple)
    item_type = str if is_list else type(field.default)
    value_type = click.Choice(choices, case_sensitive=False) if choices else item_type
    text = field.metadata["description"].replace("`", "")
    text += " May be given more than once." * is_list
    text += f" Default: {field.default}." * bool(field.default)
    return click.option(flag, name, type=value_type, multiple=is_list, metavar=metavar, help=text)


def _create_file_option(flag: str, name: str, text: str) -> OptionDecorator:
    return click.option(flag, name, type=click.Path(path_type=Path), metavar="FILE", help=text)


def _split_names(_: click.Context, __: click.Parameter, values: Sequence[str]) -> tuple[str, ...]:
    return tuple(" ".join(values).replace(",", " ").lower().split())


_READING_OPTIONS: list[OptionDecorator] = [
    click.option(
        "--rate",
        "rate_hz",
        type=float,
        metavar="HZ",
        help="The sample rate, for files that have no timestamps and state no rate.",
    ),
    _create_file_option(
        "--map", "map_path", "Which sensor is on which segment: YAML, or OpenSense's mapping XML."
    ),
    _create_file_option(
        "--columns", "columns_path", "The columns, units and scales of a table, as YAML."
    ),
    click.option(
        "--side",
        type=click.Choice(["right", "left"], case_sensitive=False),
        help="The leg, for sensors whose names give a segment but no side.",
    ),
    _create_parameter_option("--encoder-topic", "encoder_topic", "TOPIC"),
    click.option(
        "--segments",
        multiple=True,
        metavar="NAMES",
        callback=_split_names,
        help=f"The segments to use, separated by commas: any of {', '.join(_SEGMENT_CHOICES)}. "
        "Default: those that INPUT holds.",
    ),
]
_SENSOR_OPTIONS = [
    *_READING_OPTIONS,
    _create_parameter_option("--assignment", "assignment"),
    _create_parameter_option("--in-g", "acceleration_in_g", "SEGMENT"),
    _create_parameter_option("--in-deg-s", "angular_velocity_in_deg_s", "SEGMENT"),
    _create_file_option(
        "--params-file",
        "parameter_path",
        "Parameters as YAML: name: value lines, or the nodes' file. Options override it.",
    ),
]
_TRACKING_OPTIONS = [
    *_SENSOR_OPTIONS,
    _create_parameter_option("--method", "method"),
    _create_parameter_option("--angle-zero", "angle_zero"),
    _create_parameter_option("--encoder-joint", "encoder_joints", "ANGLE=JOINT"),
    _create_parameter_option("--height", "height_m", "METRES"),
    _create_parameter_option("--weights", "weights", "FILE"),
    _create_file_option(
        "--calibration",
        "calibration_path",
        "Start from a saved calibration. It is checked against the motion.",
    ),
]


def _pop_input_options(arguments: dict[str, Any]) -> InputOptions:
    """Remove the shared options from a command's arguments, and load the files that they name."""
    from imu_skeleton_tracking.io.config.calibration_file import load_calibration
    from imu_skeleton_tracking.io.config.columns_file import load_columns
    from imu_skeleton_tracking.io.config.map_file import load_map
    from imu_skeleton_tracking.io.config.parameter_file import load_parameters

    map_path, parameter_path = arguments.pop("map_path"), arguments.pop("parameter_path", None)
    calibration_path = arguments.pop("calibration_path", None)
    columns_path = arguments.pop("columns_path")
    overrides = {name: arguments.pop(name, None) for name in _PARAMETER_FIELDS}
    parameters = dataclasses.replace(
        load_parameters(parameter_path) if parameter_path else Parameters(),
        **{name: value for name, value in overrides.items() if value not in (None, ())},
    )
    if parameters.weights and not Path(parameters.weights).is_file():
        raise InputError(f"{parameters.weights}: there is no such weights file")
    selected_segments = overrides["segments"] or _SEGMENT_CHOICES
    return InputOptions(
        rate_hz=arguments.pop("rate_hz"),
        mapping=load_map(map_path) if map_path else None,
        columns=load_columns(columns_path) if columns_path else None,
        side=arguments.pop("side"),
        excluded_segments=frozenset(_SEGMENT_CHOICES) - set(selected_segments),
        parameters=parameters,
        calibration=load_calibration(calibration_path) if calibration_path else None,
        settings_paths=tuple(path for path in (map_path, columns_path, parameter_path) if path),
    )


def _add_options(decorators: list[OptionDecorator], command: CommandCallback) -> CommandCallback:
    @functools.wraps(command)
    def invoke_command(**arguments: Any) -> Any:
        options = _pop_input_options(arguments)
        return command(options=options, **arguments)

    callback: CommandCallback = invoke_command
    for decorator in reversed(decorators):
        callback = decorator(callback)
    return callback


def reading_options(command: CommandCallback) -> CommandCallback:
    """Add the readers' options. The command gets them as one argument, `options: InputOptions`."""
    return _add_options(_READING_OPTIONS, command)


def sensor_options(command: CommandCallback) -> CommandCallback:
    """Add `reading_options`, and the options of input validation."""
    return _add_options(_SENSOR_OPTIONS, command)


def tracking_options(command: CommandCallback) -> CommandCallback:
    """Add `sensor_options`, and the options of calibration and tracking."""
    return _add_options(_TRACKING_OPTIONS, command)
