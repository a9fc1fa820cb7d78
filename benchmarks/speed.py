"""Speed and memory in Python and on the command line, beside the peers in the same run.

    python benchmarks/speed.py [frames] [start] [trials] [memory]

The input is a simulated person outside the training set, at 100 Hz. Needs Linux or macOS.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click
from processes import MB, in_new_process

# The package is imported in child processes only, since they inherit this one's peak memory.
TRACK_COMMAND = (sys.executable, "-m", "imu_skeleton_tracking", "track")
SHORT_MINUTES, LONG_MINUTES, REPEAT_COUNT = 1, 30, 3
TRIAL_COUNT, TRIAL_DURATION_S = 100, 10.0
PEER_IMPORTS = "import numba, polars, scipy.signal"
Row = tuple[str, str, str, str]


class ResourceUsage(NamedTuple):
    wall_s: float
    cpu_s: float  # of all threads
    peak_mb: float


def measure_command(*arguments: object) -> ResourceUsage:
    start_s = time.perf_counter()
    child = subprocess.Popen([str(argument) for argument in arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise click.ClickException(f"{' '.join(child.args)} failed")
    cpu_s = usage.ru_utime + usage.ru_stime
    return ResourceUsage(time.perf_counter() - start_s, cpu_s, usage.ru_maxrss / MB)


def measure_best_run(*arguments: object) -> ResourceUsage:
    return ResourceUsage(
        *map(min, zip(*(measure_command(*arguments) for _ in range(REPEAT_COUNT)), strict=True))
    )


def _call_function(module: str, name: str, *arguments: object) -> Any:
    return getattr(importlib.import_module(module), name)(*arguments)


def run_task(name: str, *arguments: object, module: str = "speed_tasks") -> Any:
    """Call the function `name` of `module` in a new process."""
    return in_new_process(_call_function, module, name, *arguments)


def measure_frame_times(directory: Path, hours: float) -> Iterator[Row]:
    times_us = run_task("measure_frame_times_us", directory, REPEAT_COUNT)
    vqf, opensense = times_us.pop("vqf"), times_us.pop("opensense")

    def format_row(name: str, target: str, cost_us: float) -> Row:
        ratios = f"{cost_us / vqf:.1f} × VQF"
        if opensense:
            ratios += f", {opensense / cost_us:.0f} times OpenSense's speed"
        return name, target, f"{cost_us:.0f} µs", ratios

    yield "Peer: seven VQF filters, called per sample", "", f"{vqf:.1f} µs", ""
    measured = f"{opensense:.0f} µs" if opensense else "no OpenSim or no model"
    yield "Peer: OpenSense's inverse kinematics", "", measured, ""
    yield format_row("`Tracker.step`: checks, filter and poses", "", times_us["step"])
    yield format_row("The same, with a `Calibrator` in the process", "", times_us["calibrating"])
    yield format_row("`track(live=True)`", "", times_us["live"])
    yield format_row("`track()`", "", times_us["offline"])
    seven_us, three_us = run_task("measure_filter_times_us", REPEAT_COUNT)
    ratio = f"{three_us / seven_us:.2f} × the {seven_us:.0f} µs for seven"
    yield "The filter for three sensors", "≤ 0.5 ×", f"{three_us:.0f} µs", ratio

    inputs = [directory / f"{minutes}.csv" for minutes in (SHORT_MINUTES, LONG_MINUTES)]
    for path in inputs:
        run_task("write_walk", path, 60.0 * int(path.stem))
    extra_frame_count, extra_us = (LONG_MINUTES - SHORT_MINUTES) * 6000, []
    for mode in (["--live"], []):
        short, long = (
            measure_best_run(*TRACK_COMMAND, path, "-o", directory / "out.csv", *mode)
            for path in inputs
        )
        extra_us.append((long.cpu_s - short.cpu_s) / extra_frame_count * 1e6)
    yield format_row("`track --live`, CSV to CSV, per extra frame", "≤ 4.7 × VQF", extra_us[0])
    yield format_row("`track`, the same", "≤ 6 × VQF", extra_us[1])


def measure_start_up(directory: Path, hours: float) -> Iterator[Row]:
    run_task("write_walk", directory / "25.csv", 25.0)
    resources = measure_best_run(*TRACK_COMMAND, directory / "25.csv", "-o", directory / "out.csv")
    peer = measure_best_run(sys.executable, "-c", PEER_IMPORTS)
    yield f"Peer: `{PEER_IMPORTS}`", "", f"{peer.wall_s:.1f} s, {peer.peak_mb:.0f} MB", ""
    measured = f"{resources.wall_s:.1f} s, {resources.peak_mb:.0f} MB"
    ratio = f"{resources.wall_s / peer.wall_s:.2f} ×"
    yield "`track` on 25 s, whole process", "≤ 1.5 ×; 350 MB", measured, ratio
    help_s = measure_best_run(*TRACK_COMMAND, "--help").wall_s
    yield "`track --help`", "≤ 0.3 s", f"{help_s:.2f} s", ""


def measure_trials(directory: Path, hours: float) -> Iterator[Row]:
    trial_directory, joined_path = directory / "trials", directory / "joined.csv"
    run_task("write_trials", trial_directory, joined_path, TRIAL_COUNT, TRIAL_DURATION_S)
    joined = measure_best_run(*TRACK_COMMAND, joined_path, "-o", directory / "out.csv")
    trials = measure_best_run(*TRACK_COMMAND, trial_directory, "-o", f"{directory}/results/")
    yield "Peer: the trials as one recording", "", f"{joined.wall_s:.1f} s", ""
    name = f"{TRIAL_COUNT} trials of {TRIAL_DURATION_S:g} s in one command"
    yield name, "≤ 1.5 ×", f"{trials.wall_s:.1f} s", f"{trials.wall_s / joined.wall_s:.2f} ×"


def measure_memory(directory: Path, hours: float) -> Iterator[Row]:
    run_task("save_loop", directory)
    first_mb, last_mb = run_task("measure_peak_memory", directory, hours, module="speed_memory")
    peaks = f"{first_mb / MB:.0f} MB, then {last_mb / MB:.0f} MB"
    yield f"`Tracker`, peak after 10 min and {hours:g} h", "≤ 250 MB, flat", peaks, ""
    for duration_h in (hours / 8, hours):
        run_task("write_walk", directory / "long.csv", 3600.0 * duration_h)
        resources = measure_command(
            *TRACK_COMMAND, directory / "long.csv", "-o", directory / "out.csv"
        )
        measured = f"{resources.wall_s:.0f} s, {resources.peak_mb:.0f} MB"
        yield f"`track` on {duration_h:g} h", "≤ 2 GB, linear time", measured, ""


SECTIONS: dict[str, Callable[[Path, float], Iterator[Row]]] = {
    "frames": measure_frame_times,
    "start": measure_start_up,
    "trials": measure_trials,
    "memory": measure_memory,
}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@click.option("--hours", default=8.0, help="Of the longest recording, in `memory`.")
def main(sections: tuple[str, ...], hours: float) -> None:
    print("| What | Target | Measured | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        # An installed package has its bytecode, and so has the peer.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = f"{directory}/bytecode"
        for name in sections or SECTIONS:
            for row in SECTIONS[name](Path(directory), hours):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
