"""The demo's simulation and its summary, shared by the demos with and without ROS."""

from pathlib import Path

import click
import numpy as np

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.evaluation.demo_plot import write_demo_plot
from imu_skeleton_tracking.evaluation.scores import score_motion
from imu_skeleton_tracking.report.page import write_report
from imu_skeleton_tracking.simulation import GaitSimulation, Stand, Walk, simulate

PLOT_FILE_NAME, REPORT_FILE_NAME = "demo.png", "demo.html"


def simulate_demo_walk(seed: int = 0, style: str = "normal") -> GaitSimulation:
    """Simulate 20 s with random mountings: stand, walk, turn by 180° and walk back."""
    script = (Stand(2), Walk(8), Walk(4, turn_deg_s=45), Walk(6))
    return simulate(script, seed, style=style)


def write_demo_summary(simulation: GaitSimulation, result: Result, output_directory: Path) -> None:
    """Print a live result's errors against the truth, and write its plot and report."""
    motion, truth = result.motion, simulation.truth
    for note in result.notes:
        click.echo(note, err=True)
    if not motion.calibrated.any():
        raise click.ClickException("the walk ended before all sensors were calibrated")
    calibration_time_s = float(motion.time_s[np.argmax(motion.calibrated)])
    delay_s = calibration_time_s - simulation.first_step_s
    scores = score_motion(motion, truth.time_s, truth.wxyz, start_s=calibration_time_s)
    click.echo(
        f"Time to calibration: {delay_s:.1f} s after the first step\n"
        f"Frames with all seven segments from then on: {scores.coverage:.1%}\n"
        "RMS error against the simulated truth, in degrees:\n"
        f"  segment orientation      {scores.segment:4.1f}\n"
        f"  flexion                  {scores.flexion:4.1f}\n"
        f"  flexion, offset removed  {scores.waveform:4.1f}\n"
        f"  adduction                {scores.adduction:4.1f}\n"
        f"  rotation                 {scores.rotation:4.1f}"
    )
    write_demo_plot(result, simulation, output_directory / PLOT_FILE_NAME)
    click.echo(f"Picture: {output_directory / PLOT_FILE_NAME}")
    write_report(result, output_directory / REPORT_FILE_NAME, "Simulated walk")
    click.echo(f"Report:  {output_directory / REPORT_FILE_NAME}")
