"""`imu-skeleton demo`: track a simulated walk as the nodes would, without ROS."""

from pathlib import Path

import click

from imu_skeleton_tracking.calibration.parameters import METHODS
from imu_skeleton_tracking.parameters import Parameters

output_option = click.option(
    "-o",
    "--output",
    "output_directory",
    type=click.Path(path_type=Path),
    default="out",
    show_default=True,
    metavar="DIRECTORY",
    help="For demo.png and demo.html.",
)


@click.command()
@output_option
@click.option("--seed", default=0, show_default=True, help="Of the person and the mountings.")
@click.option("--style", default="normal", show_default=True, help="A gait style of `simulate`.")
@click.option("--method", type=click.Choice(METHODS), default=METHODS[0], show_default=True)
def command(output_directory: Path, seed: int, style: str, method: str) -> None:
    """Track a simulated walk and show the result.

    Prints the time to calibration and the error against the truth, and writes a plot of the
    skeleton and its angles, and the report page.
    """
    from imu_skeleton_tracking.evaluation.demo import (
        PLOT_FILE_NAME,
        REPORT_FILE_NAME,
        simulate_demo_walk,
        write_demo_summary,
    )
    from imu_skeleton_tracking.io.writers.destinations import check_writable
    from imu_skeleton_tracking.pipeline import track

    check_writable([output_directory / PLOT_FILE_NAME, output_directory / REPORT_FILE_NAME], [])
    simulation = simulate_demo_walk(seed, style)
    click.echo("Tracking a simulated 20 s walk, with seven sensors strapped on at random.")
    result = track(simulation.recording, Parameters(method=method), live=True)
    write_demo_summary(simulation, result, output_directory)
