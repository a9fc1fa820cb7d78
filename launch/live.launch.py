"""Track live IMU topics: both nodes, each respawned if it crashes, and RViz on request."""

import re
import tempfile
from pathlib import Path

import yaml
from ament_index_python.packages import get_packages_with_prefixes
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.logging import launch_config
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.model.parameters import ModelParameters

PACKAGE = "imu_skeleton_tracking"
CONFIG_DIRECTORY = Path(__file__).parent.parent / "config"
INPUT_ERROR_EXIT_STATUS = 2
ARGUMENTS = {
    "namespace": ("", "Of topics and services: one per wearer."),
    "frame_prefix": ("", "Goes before each TF frame's name. Empty leaves it to params_file."),
    "segments": ("", "Those with a sensor, separated by commas. Empty leaves it to params_file."),
    "encoder_topic": ("", "The robot's joint states. Empty leaves it to params_file."),
    "params_file": (str(CONFIG_DIRECTORY / "parameters.yaml"), "The parameters of both nodes."),
    "rviz": ("false", "Show the skeleton in RViz, which needs the rviz2 package."),
    "use_sim_time": ("false", "Take the time from /clock."),
}


def abort_on_input_error(event, context):
    """A respawned node would fail again. Unlike `Shutdown`, raising makes launch exit with 1."""
    if event.returncode == INPUT_ERROR_EXIT_STATUS and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} refused its configuration: see its error above")


def collect_node_parameters(section, node_name, pattern=""):
    """Return a fully qualified node's parameters from a parameter file, matched as in rclpy."""
    parameters = {}
    for key, value in section.items() if isinstance(section, dict) else ():
        if key != "ros__parameters":
            child_pattern = f"{pattern}/{str(key).strip('/')}"
            parameters |= collect_node_parameters(value, node_name, child_pattern)
        elif isinstance(value, dict) and re.fullmatch(pattern.replace("/*", r"(/\w+)"), node_name):
            parameters |= value
    return parameters


def read_tracker_parameters(params_file, namespace):
    """Return the tracker's parameters in `params_file`, or else their defaults."""
    node_name = Path("/", namespace, "tracker_node").as_posix()
    parameters = {}
    for path in (CONFIG_DIRECTORY / "parameters.yaml", Path(params_file)):
        parameters |= collect_node_parameters(yaml.safe_load(path.read_bytes()), node_name)
    return parameters


def write_rviz_config(parameters):
    """RViz has no option for the camera's target frame, so it gets a copy with both frames set."""
    sensor_set = ModelParameters(parameters["segments"])
    tree = TfTree(sensor_set.model, sensor_set.is_active, parameters["frame_prefix"])
    root_frames = (tree.segment_frames[root] for root in tree.roots)
    config = yaml.safe_load((CONFIG_DIRECTORY / "skeleton.rviz").read_bytes())
    manager = config["Visualization Manager"]
    manager["Global Options"]["Fixed Frame"] = tree.odom_frame
    manager["Views"]["Current"]["Target Frame"] = next(root_frames, tree.odom_frame)
    with tempfile.NamedTemporaryFile(
        "w", prefix="skeleton_", suffix=".rviz", dir=launch_config.log_dir, delete=False
    ) as file:
        yaml.safe_dump(config, file, sort_keys=False)
    return file.name


def create_rviz_node(arguments, overrides, clock_parameters):
    if "rviz2" not in get_packages_with_prefixes():
        raise RuntimeError("rviz:=true needs rviz2: run `sudo apt install ros-$ROS_DISTRO-rviz2`")
    parameters = read_tracker_parameters(arguments["params_file"], arguments["namespace"])
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"],
        arguments=["-d", write_rviz_config(parameters | overrides)],
        parameters=[clock_parameters] if clock_parameters else None,
    )


def create_nodes(context):
    arguments = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    if not Path(arguments["params_file"]).is_file():  # launch_ros would continue with the defaults
        raise FileNotFoundError(f"params_file: there is no {arguments['params_file']}")
    clock_parameters = (
        {"use_sim_time": True} if arguments["use_sim_time"].lower() in ("true", "1") else {}
    )
    segments = arguments["segments"].replace(",", " ").split()
    overrides = {name: arguments[name] for name in ("frame_prefix", "encoder_topic")}
    overrides["segments"] = segments
    overrides = {name: value for name, value in overrides.items() if value}
    nodes = [
        Node(
            package=PACKAGE,
            executable=executable,
            namespace=arguments["namespace"],
            parameters=[arguments["params_file"], *filter(None, [clock_parameters | overrides])],
            output="screen",
            respawn=True,
            respawn_delay=1.0,
            on_exit=abort_on_input_error,
        )
        for executable in ("tracker_node", "calibration_node")
    ]
    if IfCondition(arguments["rviz"]).evaluate(context):
        nodes.append(create_rviz_node(arguments, overrides, clock_parameters))
    return nodes


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_nodes)])
