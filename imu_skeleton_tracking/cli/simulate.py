"""`imu-skeleton simulate`: IMU data and its true motion, from the gait generator or a clip."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.suffixes import validate_suffix

if TYPE_CHECKING:
    from imu_skeleton_tracking.simulation import Activity

_PATH_TYPE = click.Path(path_type=Path)
_WALK_OPTIONS = ("turn", "direction", "treadmill", "standing")
# Per option, the others that it would override.
_INCOMPATIBLE_OPTIONS = {
    "clip": ("script", "mixed", "duration", "style", "speed", "height", "trial", *_WALK_OPTIONS),
    "rigid": ("clip", "script", "mixed", "style", "speed", "height", "trial", *_WALK_OPTIONS),
    "script": ("mixed", "duration", *_WALK_OPTIONS),
    "mixed": _WALK_OPTIONS,
    "ideal": ("soft_tissue",),
}


@click.command(context_settings={"show_default": True})
@click.option(
    "-o",
    "--output",
    type=_PATH_TYPE,
    default="simulated",
    metavar="OUTPUT",
    help="A directory for imu.csv and reference.csv, or NAME.csv, which adds NAME_reference.csv.",
)
@click.option("--reference", type=_PATH_TYPE, metavar="FILE", help="Write the truth here instead.")
@click.option("--duration", default=30.0, metavar="SECONDS", help="Of the whole recording.")
@click.option("--rate", default=100.0, metavar="HZ", help="Of the sensors, 10 to 2000.")
@click.option("--seed", default=0, help="Of the person, the sensors and their mountings.")
@click.option("--trial", default=0, help="Another walk with the same person and mountings.")
@click.option("--height", type=float, metavar="METRES", help="Default: sampled from the seed.")
@click.option(
    "--style",
    default="normal",
    metavar="NAME",
    help="normal, slow, shuffling, crouched, stiff_kneed, toe_in, toe_out, asymmetric, elderly "
    "or prosthetic.",
)
@click.option("--speed", type=float, metavar="M/S", help="Up to 2.2. Default: the style's own.")
@click.option("--standing", default=2.0, metavar="SECONDS", help="Before the walk starts.")
@click.option("--turn", default=0.0, metavar="DEG/S", help="Walk in a circle; positive is left.")
@click.option("--direction", default=0.0, metavar="DEG", help="90 is sideways, 180 backwards.")
@click.option("--treadmill", is_flag=True, help="Walk on a belt.")
@click.option("--mixed", is_flag=True, help="Walk, turn, stand, sit, run and climb at random.")
@click.option("--script", metavar="TEXT", help='Such as "stand 2, walk 10 1.2, turn 180, sit 30".')
@click.option("--clip", type=_PATH_TYPE, metavar="FILE", help="Take the motion from an .npz clip.")
@click.option(
    "--rigid",
    metavar="MOTION",
    help="Pure hinges, as in an exoskeleton: slow_steps, chair_rises, leg_swings or pedaling.",
)
@click.option("--soft-tissue", default=1.0, metavar="GAIN", help="0 fixes sensors to the bones.")
@click.option("--ideal", is_flag=True, help="No bias, noise, scale error or soft tissue.")
@click.option(
    "--slip",
    "slips",
    type=(str, float, float),
    multiple=True,
    metavar="SEGMENT SECONDS DEG",
    help="Rotate a sensor about its segment's Z axis. May be repeated.",
)
def command(output: Path, reference: Path | None, **options: Any) -> None:
    """Write simulated IMU data and its true motion.

    The first is an input for `track`, the second a reference for `evaluate`.
    """
    from imu_skeleton_tracking import simulation
    from imu_skeleton_tracking.io.imu_csv import write_imu_csv
    from imu_skeleton_tracking.io.motion_table import write_motion_table
    from imu_skeleton_tracking.io.writers.destinations import check_writable

    _check_option_conflicts(options)
    imu_path, reference_path = _resolve_output_paths(output, reference)
    check_writable([imu_path, reference_path], [options["clip"]] if options["clip"] else [])
    imperfections = simulation.Imperfections(soft_tissue=options["soft_tissue"])
    sensor_arguments = {
        "seed": options["seed"],
        "rate_hz": options["rate"],
        "imperfections": simulation.IDEAL if options["ideal"] else imperfections,
        "slips": [simulation.Slip(*slip) for slip in options["slips"]],
    }
    if options["clip"]:
        simulated = simulation.simulate_clip(
            simulation.load_clip(options["clip"]), **sensor_arguments
        )
    elif options["rigid"]:
        clip = simulation.generate_rigid_motion(
            options["rigid"], options["duration"], options["seed"]
        )
        simulated = simulation.simulate_clip(clip, **sensor_arguments)
    else:
        simulated = simulation.simulate(
            _create_script(options),
            style=options["style"],
            speed_m_s=options["speed"],
            height_m=options["height"],
            trial=options["trial"],
            **sensor_arguments,
        )
    write_imu_csv(simulated.frames, imu_path)
    del simulated.frames  # hours of them take a gigabyte
    write_motion_table(simulated.truth, reference_path)
    click.echo(
        f"{len(simulated.time_s)} frames at {simulated.rate_hz:g} Hz: {imu_path}, {reference_path}"
    )


def _check_option_conflicts(options: dict[str, Any]) -> None:
    get_source = click.get_current_context().get_parameter_source
    for name, others in _INCOMPATIBLE_OPTIONS.items():
        for other in others:
            if options[name] and get_source(other) is ParameterSource.COMMANDLINE:
                raise InputError(f"--{name} cannot be combined with --{other.replace('_', '-')}")


def _resolve_output_paths(output: Path, reference: Path | None) -> tuple[Path, Path]:
    if reference:
        validate_suffix(reference, (".csv", ".parquet"))
    if output.is_dir() or not output.suffix:
        return output / "imu.csv", reference or output / "reference.csv"
    validate_suffix(output, (".csv",))
    return output, reference or output.with_name(f"{output.stem}_reference.csv")


def _create_script(options: dict[str, Any]) -> "list[Activity]":
    from imu_skeleton_tracking.simulation import script

    if options["script"] is not None:
        return script.parse_script(options["script"])
    if options["mixed"]:
        return script.mixed_activity(options["duration"], options["seed"])
    script.check_duration("script", options["duration"])
    standing_s = min(options["standing"], options["duration"])
    activities: list[Activity] = [script.Stand(standing_s)] if standing_s else []
    if walking_s := options["duration"] - standing_s:
        direction, turn, treadmill = options["direction"], options["turn"], options["treadmill"]
        activities.append(script.Walk(walking_s, None, direction, turn, treadmill=treadmill))
    return activities
