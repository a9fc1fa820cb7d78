"""`imu-skeleton track`: track recordings and write their results."""

import sys

import click

from imu_skeleton_tracking.cli.main import EXIT_INPUT_ERROR
from imu_skeleton_tracking.cli.options import InputOptions, tracking_options
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.suffixes import (
    CALIBRATION_SUFFIXES,
    OPENSIM_MODEL_NAMES,
    RESULT_SUFFIXES,
    TABLE_SUFFIXES,
)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    metavar="OUTPUT",
    help=f"A file ({' '.join(RESULT_SUFFIXES)}) or a directory. May be given more than once.",
)
@click.option(
    "--format",
    "formats",
    multiple=True,
    type=click.Choice([suffix.lstrip(".") for suffix in RESULT_SUFFIXES], case_sensitive=False),
    help="The format for an output directory. Default: csv. May be given more than once.",
)
@click.option(
    "--strides",
    "strides_output",
    metavar="FILE",
    help="Also write a table with one row per stride.",
)
@click.option(
    "--cycles",
    "cycles_output",
    metavar="FILE",
    help="Also write each stride's angles at 101 points of the gait cycle.",
)
@click.option(
    "--events",
    "events_output",
    metavar="FILE",
    help="Also write a table of turns, transfers and timed up-and-go phases.",
)
@click.option(
    "--opensim-model",
    type=click.Choice(OPENSIM_MODEL_NAMES, case_sensitive=False),
    default=OPENSIM_MODEL_NAMES[0],
    show_default=True,
    help="The model whose coordinates a .mot holds.",
)
@click.option(
    "--save-calibration",
    "calibration_output",
    metavar="FILE",
    help="Also write the calibration, as YAML.",
)
@click.option("--live", is_flag=True, help="Give what the nodes would have published at the time.")
@click.option(
    "--same-session",
    is_flag=True,
    help="The sensors stayed on between the recordings: calibrate from all of them together.",
)
@click.option(
    "-j",
    "--jobs",
    "worker_count",
    type=click.IntRange(min=1),
    metavar="N",
    help="The number of recordings to track in parallel. Default: one per core.",
)
@tracking_options
def command(
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    formats: tuple[str, ...],
    strides_output: str | None,
    cycles_output: str | None,
    events_output: str | None,
    opensim_model: str,
    calibration_output: str | None,
    live: bool,
    same_session: bool,
    worker_count: int | None,
    options: InputOptions,
) -> None:
    """Turn recordings into joint angles and segment poses.

    INPUT is a CSV table, a ROS bag, or a directory with one file per sensor. Several inputs, a
    wildcard or a directory of recordings are tracked in parallel, into an output directory.

    Each sensor that was corrected or withheld is named on standard error. The exit status is 0
    when every result was written, and 2 when an input was refused.
    """
    from imu_skeleton_tracking.cli import track_jobs
    from imu_skeleton_tracking.io.writers.destinations import check_writable, resolve_output_paths
    from imu_skeleton_tracking.io.writers.gait_tables import write_gait_table

    table_outputs = {"strides": strides_output, "cycles": cycles_output, "events": events_output}
    table_paths = {
        name: resolve_output_paths(output, [name], TABLE_SUFFIXES)[0]
        for name, output in table_outputs.items()
        if output
    }
    if not (outputs or table_paths or calibration_output):
        raise InputError("there is nothing to write: give -o OUTPUT")
    if same_session:
        options.check_session(live)

    sources = options.find_sources(inputs)
    jobs = track_jobs.create_jobs(
        sources,
        options,
        outputs=outputs,
        formats=formats,
        calibration_output=None if same_session else calibration_output,
        live=live,
        opensim_model=opensim_model,
        table_names=tuple(table_paths),
    )
    session_path = None
    if same_session and calibration_output:
        (session_path,) = resolve_output_paths(
            calibration_output, ["calibration"], CALIBRATION_SUFFIXES
        )
    job_paths = [path for job in jobs for path in (*job.result_paths, job.calibration_path)]
    output_paths = [path for path in (*job_paths, *table_paths.values(), session_path) if path]
    check_writable(output_paths, options.get_input_paths(sources))

    if same_session:
        results, session_calibration = track_jobs.run_session_jobs(jobs, worker_count)
    else:
        results, session_calibration = track_jobs.run_jobs(jobs, worker_count), None

    for table_name, path in table_paths.items():
        if tables := {name: r.tables[table_name] for name, r in results.items() if r.tables}:
            write_gait_table(tables if len(jobs) > 1 else tables[jobs[0].name], path)
    if session_path:
        track_jobs.save_nonempty_calibration(session_calibration, session_path)
    if failed_names := [name for name, result in results.items() if result.error]:
        if len(jobs) > 1:
            summary = f"{len(failed_names)} of {len(jobs)} refused: {', '.join(failed_names)}"
            click.echo(summary, err=True)
        sys.exit(EXIT_INPUT_ERROR)
