"""Track a simulated walk and compare it with the truth. Takes live.launch.py's arguments too."""

from pathlib import Path

from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    Shutdown,
)
from launch.substitutions import LaunchConfiguration
from launch_ros.substitutions import ExecutableInPackage


def generate_launch_description():
    command = [ExecutableInPackage("demo_node", "imu_skeleton_tracking"), "--nodes-running"]
    options = [[f"--{name}=", LaunchConfiguration(name)] for name in ("namespace", "output")]
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "output", default_value="out", description="The output directory."
            ),
            IncludeLaunchDescription(str(Path(__file__).with_name("live.launch.py"))),
            ExecuteProcess(cmd=[*command, *options], output="screen", on_exit=Shutdown()),
        ]
    )
