"""`imu-skeleton check`: print the sensor report of a recording or of live topics."""

import sys

import click

from imu_skeleton_tracking.cli.options import InputOptions, sensor_options

FAULT_EXIT_STATUS = 1


def _load_configured_topics() -> tuple[str, ...]:
    """Return the parameter `topics` of --params-file, which `InputOptions` does not hold."""
    from imu_skeleton_tracking.io.config.parameter_file import load_node_value
    from imu_skeleton_tracking.ros.parameters import NodeParameters

    path = click.get_current_context().params["parameter_path"]
    return NodeParameters(topics=(path and load_node_value(path, "topics")) or ()).topics


@click.command("check")
@click.argument("inputs", nargs=-1, metavar="[INPUT]...")
@click.option("--topics", is_flag=True, help="Listen to the live IMU topics (needs ROS 2).")
@click.option(
    "--seconds",
    type=click.FloatRange(1, 600),
    default=10.0,
    show_default=True,
    help="How long to listen to the topics. Walk meanwhile.",
)
@click.option("--namespace", default="", help="The topics' namespace.")
@click.option(
    "--topic",
    "topic_names",
    multiple=True,
    metavar="NAME",
    help="Once per segment, in their order: topics other than those of --params-file.",
)
@sensor_options
def command(
    inputs: tuple[str, ...],
    topics: bool,
    seconds: float,
    namespace: str,
    topic_names: tuple[str, ...],
    options: InputOptions,
) -> None:
    """Check each sensor's rate, gaps, lag, units and placement, and say what to do.

    INPUT is one recording: a file, a bag, or one file per sensor. The exit status is 1 if
    tracking would give no angle, or withhold a sensor for a fault or a loss, and 2 if INPUT
    cannot be read.
    """
    from imu_skeleton_tracking.validation.sensor_report import create_sensor_report

    if bool(topics or topic_names) == bool(inputs):
        raise click.UsageError("give either INPUT or --topics")
    topic_count, sensor_count = len(topic_names), len(options.parameters.segments)
    if topic_count not in (0, sensor_count):
        raise click.UsageError(f"--topic is given {topic_count} times, expected {sensor_count}")
    if not inputs:
        from imu_skeleton_tracking.ros.parameters import map_imu_topics
        from imu_skeleton_tracking.ros.record import record_topics

        topic_names = topic_names or _load_configured_topics()
        segment_topics = map_imu_topics(options.parameters.segments, topic_names)
        click.echo(f"Listening for {seconds:g} s. Walk now.", err=True)
        recording = record_topics(seconds, namespace, segment_topics)
    else:
        recording = options.read_recording(inputs)
    report = create_sensor_report(recording, options.parameters)
    rows = [report.header, *report.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    click.echo("\n" + ("\n".join(report.findings) or "Nothing is wrong with these sensors."))
    if not report.sound:
        sys.exit(FAULT_EXIT_STATUS)
