"""The entry point. A subcommand's module is imported only when it runs, so help is quick."""

import atexit
import gc
import importlib
import sys
from typing import override

import click

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.numerics.threads import use_one_thread

COMMANDS = {
    "track": "Turn recordings into joint angles and segment poses.",
    "check": "Check each sensor's rate, gaps, lag, units and placement.",
    "report": "Write an HTML page on a recording.",
    "demo": "Track a simulated walk and show the result.",
    "live": "Run the tracker and calibration nodes (needs ROS 2).",
    "play": "Play a recording onto the IMU topics (needs ROS 2).",
    "simulate": "Write simulated IMU data and its true motion.",
    "evaluate": "Score a result against a reference.",
    "train": "Train or fine-tune the calibration networks.",
}
EXIT_INPUT_ERROR = 2
_GC_THRESHOLD = 100_000  # allocations between collections


class _LazyCommandGroup(click.Group):
    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        return command

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="imu_skeleton_tracking")
def cli() -> None:
    """Lower-body motion from body-worn IMUs, with no magnetometer, pose or tape measure."""


def main() -> None:
    use_one_thread()
    # Traversing numba's objects, while they load and at exit, takes a quarter of a short run.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        cli(prog_name="imu-skeleton")
    except InputError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(EXIT_INPUT_ERROR)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        click.echo(f"error: {cause}", err=True)
        sys.exit(EXIT_INPUT_ERROR)
