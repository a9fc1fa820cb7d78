"""Time and memory of each reader, writer and command: `python benchmarks/commands.py [FILTER...]`.

Each runs in a fresh process, on 10 s of walking and on 10 minutes, ten times a usual trial.
`train` runs 20 steps on 10 minutes of motion and on 10 hours, ten times the public corpus.
Only rows whose name contains one of the filters are run. Needs Linux or macOS.
"""

import contextlib
import functools
import io
import pickle
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from processes import MB, in_new_process

# The package is imported in the child processes only: they inherit this one's peak memory.
DURATIONS_S = (10, 600)
Task = Callable[[], object]


def _create_read_task(name: str, directory: Path) -> Task:
    from imu_skeleton_tracking.io.readers.read import read_recording

    columns = directory / "columns.yaml" if name == _INPUT_PATHS["raw counts"] else None
    return lambda: read_recording(directory / name, columns=columns)


def _create_write_task(suffix: str, directory: Path) -> Task:
    from imu_skeleton_tracking.io.writers.write import write_result

    with (directory / "result.pickle").open("rb") as file:
        result = pickle.load(file)
    return lambda: write_result(result, directory / f"written{suffix}")


def _create_command_task(line: str, directory: Path) -> Task:
    from imu_skeleton_tracking.cli.main import cli

    arguments = [
        token.format(directory=directory, seconds=directory.name) for token in line.split()
    ]
    return lambda: cli.main(arguments, standalone_mode=False)


_INPUT_PATHS = {
    "CSV": "imu.csv",
    "Xsens": "xsens",
    "Movella DOT": "dot",
    "x-IMU3": "ximu3",
    "APDM": "apdm.csv",
    "APDM HDF5": "apdm.h5",
    "DOT increments": "increments",
    "ISO timestamps": "iso.csv",
    "row per sensor": "rows.csv",
    "file per quantity": "quantities",
    "raw counts": "counts.txt",
    "workbook": "imu.xlsx",
    "ROS 2 bag, MCAP": "mcap",
    "ROS 2 bag, truncated MCAP": "truncated.mcap",
    "ROS 2 bag, sqlite3": "sqlite3",
    "ROS 1 bag": "imu.bag",
}
_OUTPUT_SUFFIXES = (".csv", ".parquet", ".mot", ".sto", ".bvh", ".mcap", ".db3", ".urdf")
_COMMAND_LINES = (
    "simulate --duration {seconds} -o {directory}/simulated",
    "evaluate {directory}/result.csv {directory}/result.csv",
    "check {directory}/imu.csv",
    "report {directory}/imu.csv -o {directory}/report.html",
    "train {directory}/motion -o {directory}/trained.safetensors --steps 20 --generated 0",
)
CASES: dict[str, Callable[[Path], Task]] = {
    **{
        f"read {name}": functools.partial(_create_read_task, path)
        for name, path in _INPUT_PATHS.items()
    },
    **{
        f"write `{suffix}`": functools.partial(_create_write_task, suffix)
        for suffix in _OUTPUT_SUFFIXES
    },
    **{
        f"`{line.split()[0]}`": functools.partial(_create_command_task, line)
        for line in _COMMAND_LINES
    },
}


def _prepare_inputs(directories: list[Path], names: list[str]) -> None:
    from commands_inputs import write_inputs

    for directory in directories:
        write_inputs(directory, float(directory.name), names)
    # Warm up the JIT cache, so that no row includes compilation.
    for name in ("write `.csv`", "`evaluate`", "`check`", "`report`"):
        if not all(selected.startswith("read") for selected in names):
            _measure_case(name, directories[0])


def _measure_case(name: str, directory: Path) -> tuple[float, float]:
    """Return the CPU time in s, and the process's peak memory in MB."""
    task = CASES[name](directory)
    start_s = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        task()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start_s, peak / MB


def main(filters: list[str]) -> None:
    names = [name for name in CASES if not filters or any(text in name for text in filters)]
    with tempfile.TemporaryDirectory() as root:
        directories = [Path(root) / str(duration_s) for duration_s in DURATIONS_S]
        in_new_process(_prepare_inputs, directories, names)
        print("\n### Readers, writers and commands\n")
        print("CPU time. Commands include their imports, and `report` its tracking.\n")
        print("| What | 10 s, s | 10 min, s | Per extra frame, µs | 10 s, MB | 10 min, MB |")
        print("|---|---|---|---|---|---|")
        for name in names:
            (small_s, small_mb), (large_s, large_mb) = (
                in_new_process(_measure_case, name, directory) for directory in directories
            )
            frame_count = (DURATIONS_S[1] - DURATIONS_S[0]) * (3600 if name == "`train`" else 100)
            per_frame_us = max(large_s - small_s, 0) / frame_count * 1e6
            label = f"{name}, on 10 min and 10 h" if name == "`train`" else name
            times = f"{small_s:.2f} | {large_s:.2f} | {per_frame_us:.1f}"
            print(f"| {label} | {times} | {small_mb:.0f} | {large_mb:.0f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
