"""`imu-skeleton track`, end to end."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import imu_skeleton
from sample_files import DEVICES, write_bag, write_text

from imu_skeleton_tracking import (
    ANGLE_NAMES,
    SEGMENTS,
    Frames,
    load_calibration,
    read_recording,
    simulate,
)
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.io.readers.sources import find_sources
from imu_skeleton_tracking.io.writers.destinations import create_unique_names
from imu_skeleton_tracking.simulation import Stand


@pytest.fixture(scope="module")
def frames():
    return simulate(9.0, seed=2).frames


@pytest.fixture(autouse=True)
def working_directory(frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_imu_csv(frames, "walk.csv")


def track_angles(*arguments):
    run = imu_skeleton("track", *arguments, "-o", "out.csv")
    assert run.status == 0, run.stderr
    return pd.read_csv("out.csv")[list(ANGLE_NAMES)].to_numpy()


def test_output_has_one_row_per_input_row(frames):
    run = imu_skeleton(
        "track", "walk.csv", "-o", "a/walk.csv", "-o", "walk.MOT", "--strides", "s.csv"
    )
    table = pd.read_csv("a/walk.csv")
    assert run.status == 0 and run.stdout == "" and Path("walk.MOT").is_file()
    np.testing.assert_allclose(table["time"], frames.time_s)
    assert table["calibrated"].all() and len(pd.read_csv("s.csv")) >= 8


@pytest.mark.parametrize("mode", [(), ("--live",)], ids=["offline", "live"])
def test_gait_event_rows_are_invariant_to_clock_step(frames, mode):
    stepped = Frames(frames.time_s - 30.0 * (frames.time_s > 1), frames.samples)
    write_imu_csv(stepped, "stepped.csv")
    contacts = []
    for name in ("walk.csv", "stepped.csv"):
        assert imu_skeleton("track", name, "-o", "out.csv", *mode).status == 0
        contacts.append(pd.read_csv("out.csv")["contact_r"][300:])
    assert 0.4 < contacts[0].mean() < 0.8 and (contacts[0] == contacts[1]).mean() > 0.98


def test_live_mode_withholds_initial_rows_without_calibration():
    offline = track_angles("walk.csv", "--save-calibration", "c.yaml")
    assert np.isnan(track_angles("walk.csv", "--live")[150]).all()
    assert np.isnan(track_angles("walk.csv", "--live", "--calibration", "c.yaml")[150]).all()
    Path("p.yaml").write_text("publish_unverified: true")
    loaded = track_angles("walk.csv", "--live", "--calibration", "c.yaml", "--params-file=p.yaml")
    np.testing.assert_allclose(loaded[150, ::3], offline[150, ::3], atol=3)


def test_options_override_parameter_file():
    Path("p.yaml").write_text("method: baseline")
    fused = track_angles("walk.csv")
    np.testing.assert_array_equal(
        track_angles("walk.csv", "--params-file=p.yaml", "--method=fused"), fused
    )
    assert np.abs(track_angles("walk.csv", "--params-file", "p.yaml") - fused).max() > 1


def test_declared_units_are_converted(frames):
    table = pd.read_csv("walk.csv")
    table[table.filter(like="_acc_").columns] /= 9.81
    table[table.filter(like="foot_l_gyr_").columns] *= 180 / np.pi
    table.to_csv("units.csv", index=False)
    converted = track_angles("units.csv", "--in-g", "all", "--in-deg-s", "foot_l")
    np.testing.assert_allclose(converted, track_angles("walk.csv"), atol=0.01)


def test_xsens_directory_without_map_matches_csv(shared):
    kuopio = shared / "recordings/kuopio"
    np.testing.assert_allclose(
        track_angles(kuopio / "xsens", "--rate", 100), track_angles(kuopio / "imu.csv"), atol=0.5
    )


@pytest.mark.parametrize("input_format", ["xsens", "mcap", "sqlite3"])
def test_result_is_independent_of_input_format(shared, input_format):
    neura = shared / "recordings/neura"
    if input_format == "xsens":
        ids = ["00B40B91", *DEVICES[1:]]
        write_text(Path("map.yaml"), [], zip(SEGMENTS, ids, strict=True), ": ")
        arguments = [neura / "xsens", "--map", "map.yaml"]
    else:
        recording = read_recording(neura / "imu.csv")
        samples = np.stack([stream.samples for stream in recording.streams.values()], axis=1)
        arguments = [write_bag(Path("bag"), 1.7e9 + recording.row_time_s, samples, input_format)]
    np.testing.assert_allclose(track_angles(*arguments), track_angles(neura / "imu.csv"), atol=0.5)


def test_foot_sensors_give_events_and_strides_without_angles():
    pd.read_csv("walk.csv").filter(regex="time|foot").to_csv("feet.csv", index=False)
    run = imu_skeleton("track", "feet.csv", "-o", "out.csv", "--strides", "s.csv")
    table = pd.read_csv("out.csv")
    assert run.status == 0 and "no joint angles" in run.stderr
    assert table[list(ANGLE_NAMES)].isna().all(axis=None) and table["heel_strike_r"].sum() >= 5
    run = imu_skeleton("track", "feet.csv", "-o", "out.mot", "--strides", "again.csv")
    assert run.status == 2 and not Path("out.mot").exists()
    assert Path("again.csv").read_text() == Path("s.csv").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("absent.csv -o out.csv", "absent.csv: No such file"),
        ("*.bag -o out", "*.bag: No such file"),
        ("walk.csv", "nothing to write"),
        ("walk.csv -o out.xlsx", "expected a name ending in .csv, .parquet"),
        ("walk.csv -o ./walk.csv", "this is an input"),
        ("walk.csv -o .", "this is an input"),
        ("walk.csv -o out.csv --strides walk.csv", "this is an input"),
        ("walk.csv -o out.csv --strides out.csv", "two outputs"),
        ("walk.csv -o walk.csv/out.csv", "not a writable directory"),
        ("walk.csv -o out.csv --format mot", "needs an output directory"),
        ("walk.csv other.csv -o out.csv", "2 recordings, so give a directory"),
        ("walk.csv -o out.csv --height 172", "height_m is 172"),
        ("walk.csv -o out.csv --rate 0", "sample rate is 0"),
        ("walk.csv -o out.csv --calibration walk.csv", "calibration file"),
        ("walk.csv -o out.csv --same-session --live", "cannot be combined with --live"),
    ],
)
def test_invalid_arguments_give_one_line_error_and_write_nothing(arguments, cause):
    before = Path("walk.csv").read_bytes()
    run = imu_skeleton("track", *arguments.split())
    assert run.status == 2 and cause in run.stderr and run.stderr.count("\n") == 1
    assert list(Path().iterdir()) == [Path("walk.csv")] and Path("walk.csv").read_bytes() == before


def test_failed_job_does_not_abort_parallel_jobs():
    for name in "=ann/walk.csv", "böb/walk.csv":
        Path(name).parent.mkdir()
        shutil.copy("walk.csv", name)
    Path("=ann/bad.csv").write_text("")
    run = imu_skeleton("track", "*/*.csv", "-o", "results", "--strides", "s.csv", "-j", 2)
    assert run.status == 2 and "bad.csv: the file is empty" in run.stderr
    assert "1 of 3 refused: bad" in run.stderr
    assert sorted(path.name for path in Path("results").iterdir()) == [
        "=ann_walk.csv",
        "böb_walk.csv",
    ]
    table = pd.read_csv("results/böb_walk.csv")
    np.testing.assert_allclose(table[list(ANGLE_NAMES)], track_angles("walk.csv"), atol=0.01)
    assert set(pd.read_csv("s.csv")["recording"]) == {"'=ann_walk", "böb_walk"}


def test_output_names_are_unique():
    names = ["a/x/walk.csv", "b/x/Walk.csv", "a/x/walk.bag", "a/y/run.csv", "a/y/a_x_walk.csv"]
    actual = create_unique_names(find_sources(names))
    assert len({name.casefold() for name in actual}) == 5 and actual[1::2] == ["b_x_Walk", "run"]


def test_session_calibration_applies_to_trial_without_walking():
    write_imu_csv(simulate([Stand(3)], seed=2, trial=1).frames, "stand.csv")
    assert np.isnan(track_angles("stand.csv")).all()
    Path("bad.csv").write_text("time")
    inputs = ["stand.csv", "bad.csv", "walk.csv"]
    run = imu_skeleton(
        "track", *inputs, "-oa", "--same-session", "-j1", "--save-calibration=c.yaml"
    )
    assert run.status == 2 and run.stderr.count("bad.csv") == 1
    last = pd.read_csv("a/stand.csv").iloc[-1]
    assert abs(last["knee_angle_r"]) < 15 and last["shank_r_state"] == "unverified"
    assert np.isfinite(load_calibration("c.yaml").mounting_wxyz).all()
