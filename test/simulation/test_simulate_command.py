import numpy as np
import pytest
from click.testing import CliRunner

from imu_skeleton_tracking.cli.simulate import command
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.readers.read import read_recording
from imu_skeleton_tracking.simulation import STYLES, generate, simulate


def run_command(*arguments):
    return CliRunner().invoke(
        command, [str(argument) for argument in arguments], catch_exceptions=False
    )


def test_output_files_match_simulation(tmp_path):
    run_command(
        "-o", tmp_path / "walk", "--duration", 5, "--seed", 3, "--rate", 60, "--style", "elderly"
    )
    simulation = simulate(5.0, 3, 60, "elderly")
    samples = read_recording(tmp_path / "walk" / "imu.csv").streams["foot_l"].samples
    assert np.allclose(
        samples,
        simulation.frames.samples[:, simulation.model.segment_names.index("foot_l")],
        atol=1e-5,
    )
    reference = read_motion_table(tmp_path / "walk" / "reference.csv")
    assert np.allclose(reference.angles_rad, simulation.truth.angles_rad, atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "frame_count"),
    [
        (["--script", "stand 1, walk 3 0.5 180", "--slip", "foot_r", 2, 20], 400),
        (["--mixed", "--duration", 25, "--ideal"], 2500),
        (["--duration", 3, "--standing", 0, "--treadmill", "--height", 1.5], 300),
        (["--duration", 1], 100),
    ],
)
def test_reference_is_written_beside_named_output(tmp_path, arguments, frame_count):
    run_command("-o", tmp_path / "a.csv", *arguments)
    assert len(read_motion_table(tmp_path / "a_reference.csv")) == frame_count
    assert len(read_recording(tmp_path / "a.csv").row_time_s) == frame_count


def test_clip_option_simulates_file(tmp_path):
    clip = generate(4.0)
    np.savez(tmp_path / "clip.npz", rate=60, quat=clip.wxyz, pos=clip.joints_m)
    run_command("-o", tmp_path, "--clip", tmp_path / "clip.npz", "--rate", 60)
    reference = read_motion_table(tmp_path / "reference.csv")
    assert np.allclose(reference.position_m, clip.origins_m[: len(reference)], atol=0.005)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--script", "walk 5", "--duration", 9], "--script cannot be combined with --duration"),
        (["--slip", "knee", 2, 20], "one of pelvis"),
        (["--slip", "foot_r", 99, 20], "slip: time_s=99"),
        (["--duration", 80000, "--rate", 1000], "frame_count"),
        (["--reference", "truth.mot"], "unknown format"),
    ],
)
def test_invalid_options_write_no_file(tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        run_command("-o", tmp_path, *arguments)
    assert not list(tmp_path.iterdir())


def test_help_lists_every_style():
    text = run_command("--help").output
    assert all(style in text for style in STYLES)
