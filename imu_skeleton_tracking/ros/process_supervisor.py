"""Runs the two node executables as child processes, and respawns one that exits."""

import subprocess
import sys
import time
from collections.abc import Sequence
from typing import NamedTuple

from imu_skeleton_tracking.ros.process import INPUT_ERROR_EXIT_STATUS, install_stop_handlers

NODE_NAMES = ("tracker_node", "calibration_node")


class RespawnOptions(NamedTuple):
    # A node that exits more often than this is in a crash loop.
    max_respawn_count: int = 5
    respawn_window_s: float = 60.0
    poll_period_s: float = 0.2
    termination_timeout_s: float = 5.0  # from SIGTERM to SIGKILL


RESPAWN = RespawnOptions()


def create_node_command(name: str, ros_arguments: Sequence[str] = ()) -> list[str]:
    return [sys.executable, "-m", f"{__package__}.{name}", "--ros-args", *ros_arguments]


def terminate_processes(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(RESPAWN.termination_timeout_s)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def supervise_nodes(ros_arguments: Sequence[str]) -> int:
    """Keep both nodes running until SIGINT or SIGTERM. Return the exit status."""
    stop_signals = install_stop_handlers()
    commands = {name: create_node_command(name, ros_arguments) for name in NODE_NAMES}
    children = {name: subprocess.Popen(command) for name, command in commands.items()}
    respawn_times_s: list[float] = []
    try:
        while True:
            exit_statuses = {name: child.poll() for name, child in children.items()}
            # Ctrl+C signals the whole process group, and a child may receive it first.
            time.sleep(RESPAWN.poll_period_s)
            if stop_signals:
                return 0
            for name, status in exit_statuses.items():
                if status is None:
                    continue
                if status == INPUT_ERROR_EXIT_STATUS:
                    return status  # the node has printed the error, and a respawn would repeat it
                window_start_s = time.monotonic() - RESPAWN.respawn_window_s
                respawn_times_s = [time_s for time_s in respawn_times_s if time_s > window_start_s]
                if len(respawn_times_s) == RESPAWN.max_respawn_count:
                    print(f"error: {name} keeps exiting, with status {status}", file=sys.stderr)
                    return 1
                print(f"{name} exited with status {status}: respawning it", file=sys.stderr)
                respawn_times_s.append(time.monotonic())
                children[name] = subprocess.Popen(commands[name])
    finally:
        terminate_processes(list(children.values()))
