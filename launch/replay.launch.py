"""Track a bag, or any other recording, in simulated time. Takes live.launch.py's arguments too."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage


def handle_player_exit(event, context):
    """Unlike `Shutdown`, raising makes launch exit with 1."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"the player exited with status {event.returncode}: see its error above")
    return [Shutdown()]


def create_player(context):
    command = [ExecutableInPackage("imu-skeleton", "imu_skeleton_tracking"), "play", "--clock"]
    for name in ("namespace", "segments", "speed", "map", "rate", "side", "encoder_topic"):
        if value := LaunchConfiguration(name).perform(context):
            command.append(f"--{name.replace('_', '-')}={value}")
    if IfCondition(LaunchConfiguration("loop")).evaluate(context):
        command.append("--loop")
    command += ["--", LaunchConfiguration("bag")]
    return [ExecuteProcess(cmd=command, output="screen", on_exit=handle_player_exit)]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="Anything that `imu-skeleton play` reads."),
            DeclareLaunchArgument("loop", default_value="false", description="Play until Ctrl+C."),
            DeclareLaunchArgument("speed", default_value="1", description="The playback rate."),
            DeclareLaunchArgument("map", default_value="", description="The sensor map file."),
            DeclareLaunchArgument("rate", default_value="", description="The sample rate in Hz."),
            DeclareLaunchArgument("side", default_value="", description="For names without one."),
            IncludeLaunchDescription(
                str(Path(__file__).with_name("live.launch.py")),
                launch_arguments=[("use_sim_time", "true")],
            ),
            OpaqueFunction(function=create_player),
        ]
    )
