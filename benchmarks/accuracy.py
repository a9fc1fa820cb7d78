"""Accuracy tables in Markdown: `python benchmarks/accuracy.py [SECTION...]`.

Errors are RMS degrees, as `imu-skeleton evaluate` gives them. Real recordings come from
`IMU_SKELETON_DATA`, by default `../shared`.
"""

import sys
import time
from pathlib import Path

import single_thread  # noqa: F401

# isort: split
import accuracy_cohort as cohort
import accuracy_offsets as offsets
import accuracy_real as real
import accuracy_safety as safety
import accuracy_simulated as simulated
import click
from accuracy_common import AccuracySettings, get_data_directory

SECTIONS = {
    "cohort": cohort.print_cohort_errors,
    "sets": cohort.print_sensor_set_errors,
    "trunk": cohort.print_trunk_errors,
    "real": real.print_walk_errors,
    "gaits": simulated.print_gait_errors,
    "clips": simulated.print_clip_errors,
    "pitch": offsets.print_pitch_errors,
    "crouch": offsets.print_crouch_errors,
    "deviations": offsets.print_angle_deviations,
    "invariance": real.print_mounting_invariance,
    "repeat": simulated.print_repeatability,
    "repeat-real": real.print_repeatability,
    "first": simulated.print_first_calibration,
    "first-real": real.print_first_calibration,
    "rest": simulated.print_rest_drift,
    "rest-real": real.print_rest_drift,
    "plausible": real.print_plausibility,
    "covariance": simulated.print_covariance_consistency,
    "covariance-real": real.print_covariance_consistency,
    "faults": safety.print_misleading_durations,
    "hour": safety.print_false_alarms,
}


@click.command(context_settings={"show_default": True}, epilog=f"Sections: {', '.join(SECTIONS)}")
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)), metavar="[SECTION]...")
@click.option(
    "--people",
    "person_count",
    default=3,
    help="Simulated people per gait; normal gait has three times as many.",
)
@click.option("--first-seed", default=1000, help="Of the simulated people.")
@click.option("--gait", "gaits", multiple=True, type=click.Choice(list(simulated.GAITS)))
@click.option("--no-baseline", is_flag=True, help="Only the default method.")
@click.option(
    "--plots",
    "plot_directory",
    type=click.Path(path_type=Path),
    help="A directory for `plausible`'s plots.",
)
def main(
    sections: tuple[str, ...],
    person_count: int,
    first_seed: int,
    gaits: tuple[str, ...],
    no_baseline: bool,
    plot_directory: Path | None,
) -> None:
    """Print accuracy tables: all of them, or the sections named."""
    methods = ("fused",) if no_baseline else ("fused", "baseline")
    settings = AccuracySettings(
        methods, person_count, first_seed, gaits or tuple(simulated.GAITS), plot_directory
    )
    for name in sections or SECTIONS:
        section, start_s = SECTIONS[name], time.process_time()
        needs_data = section.__module__ in (real.__name__, cohort.__name__)
        needs_data |= name in ("clips", "pitch", "faults")
        if needs_data and not (get_data_directory() / "recordings").is_dir():
            print(f"{name}: skipped, no data in {get_data_directory()}", file=sys.stderr)
            continue
        section(settings)
        print(f"[{name}: {time.process_time() - start_s:.0f} s of CPU]", file=sys.stderr)


if __name__ == "__main__":
    main()
