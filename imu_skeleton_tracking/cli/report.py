"""`imu-skeleton report`: write one HTML page per recording, or one that compares them."""

import sys

import click

from imu_skeleton_tracking.cli.main import EXIT_INPUT_ERROR
from imu_skeleton_tracking.cli.options import InputOptions, tracking_options
from imu_skeleton_tracking.errors import InputError

_HTML_SUFFIXES = (".html", ".htm")
_MAX_COMPARED_TRIAL_COUNT = 6  # the columns that fit on an A4 page


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    default=".",
    metavar="OUTPUT",
    help="An .html file, or a directory for one page per input. Default: the working directory.",
)
@click.option("--title", help="The title of the page. Default: the end of the input's path.")
@click.option("--live", is_flag=True, help="Show what the nodes would have published at the time.")
@click.option(
    "--same-session",
    is_flag=True,
    help="The sensors stayed on between the recordings: calibrate from all of them together.",
)
@click.option(
    "--compare",
    is_flag=True,
    help=f"Write one page with 2 to {_MAX_COMPARED_TRIAL_COUNT} recordings side by side, and "
    "their changes from the first.",
)
@tracking_options
def command(
    inputs: tuple[str, ...],
    output: str,
    title: str | None,
    live: bool,
    same_session: bool,
    compare: bool,
    options: InputOptions,
) -> None:
    """Write an HTML page on a recording: skeleton, joint angles, strides, mountings and checks.

    INPUT is any input of `track`. The page is one file and needs no network. The exit status is
    0 when every page was written, and 2 when an input was refused.
    """
    from imu_skeleton_tracking.cli.report_jobs import ReportRunner
    from imu_skeleton_tracking.io.writers.destinations import (
        check_writable,
        create_unique_names,
        resolve_output_paths,
    )

    if same_session:
        options.check_session(live)
    sources = options.find_sources(inputs)
    if compare and not 2 <= len(sources) <= _MAX_COMPARED_TRIAL_COUNT:
        raise InputError(
            f"--compare takes 2 to {_MAX_COMPARED_TRIAL_COUNT} recordings, not {len(sources)}"
        )
    names = create_unique_names(sources)
    if len(names) > 1 and not compare and output.lower().endswith(_HTML_SUFFIXES):
        raise InputError(
            f"{output}: there are {len(names)} recordings, so give a directory, or --compare"
        )
    page_paths = resolve_output_paths(output, ["comparison"] if compare else names, _HTML_SUFFIXES)
    check_writable(page_paths, options.get_input_paths(sources))

    runner = ReportRunner(dict(zip(names, sources, strict=True)), options, live, same_session)
    if compare:
        has_succeeded = runner.write_comparison(page_paths[0], title)
    else:
        has_succeeded = runner.write_reports(page_paths, title)
    if not has_succeeded:
        sys.exit(EXIT_INPUT_ERROR)
