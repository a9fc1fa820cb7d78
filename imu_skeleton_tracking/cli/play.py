"""`imu-skeleton play`."""

import itertools
import time
from pathlib import Path

import click

from imu_skeleton_tracking.cli.options import InputOptions, reading_options
from imu_skeleton_tracking.ros.process import create_ros_context, create_tool_node, require_ros

# Long enough for the tracker to mark every sensor as lost, so that it treats the discontinuity
# from the last pose to the first as a restart and not as motion.
_LOOP_PAUSE_S = 1.0
_FLUSH_TIME_S = 0.2  # for the middleware to deliver the last messages
_WAIT_NOTICE_DELAY_S = 2.0


@click.command()
@click.argument("path", metavar="INPUT", type=click.Path(path_type=Path))
@reading_options
@click.option("--namespace", default="", help="The namespace of the topics.")
@click.option("--loop", is_flag=True, help="Repeat until Ctrl+C.")
@click.option(
    "--clock", is_flag=True, help="Keep the recorded stamps and publish /clock, for use_sim_time."
)
@click.option(
    "--speed",
    type=click.FloatRange(0.01, 100),
    default=1.0,
    help="The playback rate. A value other than 1 needs --clock.",
)
@click.option(
    "--wait",
    "timeout_s",
    type=click.FloatRange(0, 3600),
    default=60.0,
    metavar="SECONDS",
    help="The timeout for a subscriber, after which playback starts anyway. Default: 60.",
)
def command(
    path: Path,
    options: InputOptions,
    namespace: str,
    loop: bool,
    clock: bool,
    speed: float,
    timeout_s: float,
) -> None:
    """Play INPUT onto imu_<segment>/data_raw. It can be anything that `track` reads.

    The stamps are shifted so that the recording starts now, unless --clock is given. Its
    encoders go to --encoder-topic, by default encoders/joint_states.
    """
    require_ros()
    if not (speed == 1 or (clock and speed > 0)):
        raise click.UsageError("--speed needs --clock, and use_sim_time in the nodes")
    from tqdm import tqdm

    from imu_skeleton_tracking.ros.parameters import DEFAULT_ENCODER_TOPIC
    from imu_skeleton_tracking.ros.player import Player
    from imu_skeleton_tracking.ros.schedule import create_schedule

    recording = options.read_recording(path)
    schedule = create_schedule(recording, options.parameters.segments)
    for note in (*recording.notes, *schedule.notes):
        click.echo(note, err=True)
    duration_s = float(schedule.publish_time_s[-1] - schedule.publish_time_s[0])

    with create_ros_context([]):
        encoder_topic = options.parameters.encoder_topic or DEFAULT_ENCODER_TOPIC
        player = Player(
            create_tool_node("play", namespace),
            schedule.segments,
            publish_clock=clock,
            encoder_topic=encoder_topic if recording.encoders else "",
        )
        has_subscribers = player.wait_for_subscribers(min(timeout_s, _WAIT_NOTICE_DELAY_S))
        if not has_subscribers and timeout_s > _WAIT_NOTICE_DELAY_S:
            click.echo("Waiting for a subscriber, such as `imu-skeleton live`.", err=True)
            player.wait_for_subscribers(timeout_s - _WAIT_NOTICE_DELAY_S)
        for _ in itertools.count() if loop else range(1):
            with tqdm(
                total=duration_s, bar_format="{bar} {n:.0f}/{total:.0f} s", disable=None
            ) as progress_bar:
                for progress_s in player.start_playback(schedule, speed).progress_s:
                    progress_bar.update(progress_s - progress_bar.n)
            time.sleep(_LOOP_PAUSE_S if loop else _FLUSH_TIME_S)
