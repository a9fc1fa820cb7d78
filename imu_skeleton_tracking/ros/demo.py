"""`make demo`: plays a simulated walk in real time through both nodes, as separate processes."""

import subprocess
import tempfile
from pathlib import Path

import click
from imu_skeleton_msgs.srv import CalibrationFile

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.cli.demo import output_option
from imu_skeleton_tracking.evaluation.demo import simulate_demo_walk, write_demo_summary
from imu_skeleton_tracking.io.config.calibration_file import load_calibration
from imu_skeleton_tracking.ros import process
from imu_skeleton_tracking.ros.motion_recorder import MotionRecorder
from imu_skeleton_tracking.ros.player import Player
from imu_skeleton_tracking.ros.process_supervisor import (
    NODE_NAMES,
    create_node_command,
    terminate_processes,
)
from imu_skeleton_tracking.ros.schedule import create_schedule
from imu_skeleton_tracking.ros.tracker_client import TrackerClient
from imu_skeleton_tracking.simulation import GaitSimulation

_STARTUP_TIMEOUT_S = 300.0  # the tracker may have to compile its kernels
_DISCOVERY_TIMEOUT_S = 10.0
_DRAIN_TIME_S = 0.05  # for the last frames to arrive


def _track_through_nodes(
    walk: GaitSimulation, namespace: str, children: list[subprocess.Popen[bytes]]
) -> Result:
    node, model = process.create_tool_node("demo", namespace), walk.truth.model
    with process.create_executor(node) as executor, tempfile.TemporaryDirectory() as directory:
        schedule = create_schedule(walk.recording, model.segment_names)
        player = Player(node, schedule.segments, executor.spin_once)
        client, recorder = TrackerClient(node, executor.spin_once), MotionRecorder(node, model)
        client.wait_until(
            lambda: client.are_nodes_running() or any(child.poll() for child in children),
            _STARTUP_TIMEOUT_S,
        )
        if not (client.are_nodes_running() and player.wait_for_subscribers(_DISCOVERY_TIMEOUT_S)):
            raise click.ClickException("the nodes did not start")

        duration_s = schedule.publish_time_s[-1]
        click.echo(f"Playing a simulated walk of {duration_s:.0f} s through the nodes.")
        playback = player.start_playback(schedule)
        for _ in playback.progress_s:
            pass
        path = Path(directory) / "calibration.yaml"
        response = client.call_service(CalibrationFile, "skeleton/save_calibration", path=str(path))
        if not response.success:
            raise click.ClickException(response.message)
        client.wait_until(lambda: False, _DRAIN_TIME_S)
        motion = recorder.create_motion(
            walk.frames.time_s, playback.stamp_offset_ns, client.get_frame_prefix()
        )
        return Result(motion, motion.time_s, walk.checked_frames, load_calibration(path), ())


@click.command()
@output_option
@click.option("--nodes-running", is_flag=True, help="Use nodes that a launch file has started.")
@click.option("--namespace", default="", help="The namespace of the running nodes.")
def main(output_directory: Path, nodes_running: bool, namespace: str) -> None:
    """Play a simulated walk through the two nodes, and compare /tf with the ground truth."""
    children = []
    if not nodes_running:
        process.isolate_ros_graph()
        arguments = ["--log-level", "error"]
        children = [subprocess.Popen(create_node_command(name, arguments)) for name in NODE_NAMES]
    try:
        walk = simulate_demo_walk()
        with process.create_ros_context([]):
            result = _track_through_nodes(walk, namespace, children)
    finally:
        terminate_processes(children)
    write_demo_summary(walk, result, output_directory)


if __name__ == "__main__":
    main()
