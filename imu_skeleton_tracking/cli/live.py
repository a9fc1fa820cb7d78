"""`imu-skeleton live`."""

import sys

import click

from imu_skeleton_tracking.ros.process import require_ros
from imu_skeleton_tracking.ros.process_supervisor import supervise_nodes


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--params-file",
    type=click.Path(exists=True, dir_okay=False),
    help="A ROS parameter file, such as config/parameters.yaml.",
)
@click.option(
    "--namespace", default="", help="The namespace of topics and services: one per wearer."
)
@click.option(
    "-p", "--param", "overrides", multiple=True, metavar="NAME:=VALUE", help="Set one parameter."
)
@click.argument("ros_arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--ros-args ...]")
def command(
    params_file: str | None,
    namespace: str,
    overrides: tuple[str, ...],
    ros_arguments: tuple[str, ...],
) -> None:
    """Run the tracker and calibration nodes until Ctrl+C. A node that exits is respawned."""
    require_ros()
    arguments = ["--params-file", params_file] if params_file else []
    if namespace:
        arguments += ["-r", f"__ns:=/{namespace.strip('/')}"]
    for override in overrides:
        arguments += ["-p", override]
    arguments += [argument for argument in ros_arguments if argument != "--ros-args"]
    sys.exit(supervise_nodes(arguments))
