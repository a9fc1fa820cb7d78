"""The page's data and tables, and the `report` command."""

import base64
import zlib
from dataclasses import replace

import numpy as np
import pytest
from command_line import imu_skeleton
from report_results import withhold_segments

from benchmarks.gait_truth import true_result
from imu_skeleton_tracking.gait.events import MobilityEvents
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.kinds import Side
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask
from imu_skeleton_tracking.numerics.so3_batch import from_axis_angle
from imu_skeleton_tracking.report import series
from imu_skeleton_tracking.report.events import create_event_rows
from imu_skeleton_tracking.report.heading import Heading, create_path_title
from imu_skeleton_tracking.report.note_times import split_note
from imu_skeleton_tracking.report.sensor_table import SENSOR_HEADER, format_sensor_rows
from imu_skeleton_tracking.report.statistics import Statistic, create_statistics_rows
from imu_skeleton_tracking.report.stride_columns import ColumnFormat
from imu_skeleton_tracking.report.trial import analyze_trial
from imu_skeleton_tracking.simulation import Stand, simulate


@pytest.fixture(scope="module")
def walk():
    return simulate(9.0, seed=2)


def decode_channels(encoded):
    byte_planes = np.frombuffer(zlib.decompress(base64.b64decode(encoded["base64"])), np.uint8)
    zigzag = byte_planes.reshape(4, -1).T.copy().view("<u4").astype(np.int64)
    codes = ((zigzag >> 1) ^ -(zigzag & 1)).reshape(encoded["channelCount"], -1).cumsum(axis=1)
    return np.where(codes == encoded["nanCode"], np.nan, codes * encoded["step"]).T


def test_encoding_round_trip_is_within_half_a_step_and_keeps_nan():
    values = np.random.default_rng(0).normal(0, 1e5, (200, 3))
    values[::7, 1] = np.nan
    np.testing.assert_allclose(
        decode_channels(series.encode_channels(values, 0.001)), values, rtol=0, atol=0.00051
    )
    assert np.isnan(decode_channels(series.encode_channels(np.array([np.inf, 1e30]), 0.1))).all()


def test_decimation_keeps_withheld_frames(walk, monkeypatch):
    monkeypatch.setattr(series, "DISPLAY_RATE", series.DisplayRateOptions(target_frame_count=10))
    monkeypatch.setattr(series, "CHUNK_LENGTH", 37)
    motion = Motion(LOWER_BODY, walk.time_s, walk.truth.poses.copy())
    motion.angles_rad[403, 3] = np.nan
    encoded = series.create_display_series(motion, compute_monotonic_mask(motion.time_s)).encoded
    np.testing.assert_allclose(decode_channels(encoded["time"])[:, 0], walk.time_s[::5], atol=1e-3)
    assert np.argwhere(np.isnan(decode_channels(encoded["angles"]))).tolist() == [[80, 3]]


def summarize(result):
    return analyze_trial(result, Heading("walk")).summary


def test_mean_cycle_excludes_strides_with_gaps(result):
    complete = summarize(result).cycles
    cycles = summarize(
        withhold_segments(result, ["foot_l"], SegmentState.LOST, slice(700, 703))
    ).cycles
    for index, (cycle, expected) in enumerate(zip(cycles, complete, strict=True)):
        is_left_ankle = index >= LOWER_BODY.angle_names.index("ankle_angle_l")
        assert cycle.stride_count == expected.stride_count - is_left_ankle
        np.testing.assert_allclose(cycle.mean_deg, expected.mean_deg, atol=2)


@pytest.mark.parametrize(
    ("state", "notes", "expected_causes"),
    [
        (SegmentState.LOST, ["foot_r: a", "pelvis, foot_l: b"], ["pelvis, foot_l: b"]),
        (SegmentState.FAULTY, ["foot_r: a", "00B4: b"], ["00B4: b", "foot_l: the"]),
        (SegmentState.CALIBRATING, ["foot_l: a"], ["foot_l: not calibrated."]),
    ],
)
def test_missing_angles_get_causes_of_their_sensors(result, state, notes, expected_causes):
    result = replace(withhold_segments(result, ["foot_l"], state), notes=tuple(notes))
    availability = summarize(result).availability
    assert availability.effects == [("Left ankle", "no angles.")]
    for cause, expected in zip(availability.causes, expected_causes, strict=True):
        assert cause.startswith(expected)


def test_unverified_angles_and_unknown_contact_are_reported(result):
    motion = replace(result.motion, poses=result.motion.poses.copy())
    motion.state[:, LOWER_BODY.pelvis] = SegmentState.UNVERIFIED
    frames = replace(result.frames, samples=result.frames.samples.copy())
    frames.samples[700:, LOWER_BODY.feet[Side.LEFT]] = np.nan
    hips, foot = summarize(replace(result, motion=motion, frames=frames)).availability.effects
    assert hips == ("Right hip, left hip", "angles are unverified.")
    assert foot[0] == "Left foot" and "strides are missing" in foot[1]


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("steps by +102.00 s at 103.50 s.", "steps by +102.00 s at 3.46 s."),
        ("withheld at 100.0 s for 101.0 s", "withheld at 0.0 s for 101.0 s"),
        ("from 101.0 s to 102.0 s", "from 1.0 s to 2.0 s"),
        ("at 5.0 s, at 105.0 samples", "at 5.0 s, at 105.0 samples"),
    ],
)
def test_only_times_within_recording_are_converted(note, expected):
    assert "".join(part.text for part in split_note(note, 100.04, 10.0)) == expected


def test_event_that_is_test_phase_is_listed_once():
    names = np.array(["tug", "sit_to_stand", "tug_sit_to_stand", "turn"])
    start_s, end_s = np.array([1.0, 1, 1, 12]), np.array([9.0, 2, 2, 13])
    rows = create_event_rows(
        MobilityEvents(names, start_s, end_s, end_s - start_s, *np.zeros((2, 4)))
    )
    assert [row.label for row in rows] == ["Timed up-and-go (TUG)", "TUG: sit to stand", "Turn"]


def test_changes_are_relative_to_first_trial():
    speed = ColumnFormat("Speed", "m/s", 2)
    trials = [{speed: {Side.LEFT: Statistic(value)}} for value in (1.004, 1.256, 0.9, np.nan)]
    (row,) = create_statistics_rows([*trials, {}])
    assert list(row.cells) == [Side.LEFT]
    assert [cell.change for cell in row.cells[Side.LEFT]] == ["", "+0.26", "−0.10", "", ""]


def test_default_title_is_end_of_path_without_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert create_path_title("study/pp001/tug/imu.csv") == "pp001/tug/imu.csv"
    assert create_path_title("walk.csv") == "walk.csv"


def test_sensor_table_shows_axes_and_uncertainty(walk):
    result = true_result(walk)
    segment_count = walk.model.segment_count
    # Each sensor's x axis points 10° from the left.
    wxyz = np.tile(from_axis_angle(2, np.radians(80)), (segment_count, 1))
    wxyz[1] = np.nan
    covariance = np.tile(np.diag(np.radians([1, 2, 3]) ** 2), (segment_count, 1, 1))
    calibration = replace(
        result.calibration, mounting_wxyz=wxyz, mounting_covariance_rad2=covariance
    )
    valid_fractions = np.ones(segment_count)
    valid_fractions[:2] = 0.9999, 0
    rows = format_sensor_rows(replace(result, calibration=calibration), valid_fractions)
    pelvis, thigh = (dict(zip(SENSOR_HEADER, row, strict=True)) for row in rows[:2])
    assert (pelvis["Forward"], pelvis["Up"]) == ("−y, 10° off", "+z, 0° off")
    assert pelvis["Uncertainty about X, Y, Z"].split() == ["1.0°", "2.0°", "3.0°"]
    assert pelvis["Valid frames"] == "99.9 %"
    assert pelvis["Length"] == thigh["Forward"] == thigh["Length"] == "–"


def test_command_writes_one_page_per_valid_input(walk, tmp_path):
    write_imu_csv(walk.frames, tmp_path / "R&D walk.csv")
    (tmp_path / "broken.csv").write_text("time,pelvis_acc_x\n0,1\n", encoding="utf-8")
    run = imu_skeleton("report", tmp_path / "*.csv", "-o", tmp_path / "pages", "--height", 1.7)
    assert run.status == 2 and run.stderr.startswith("broken: error: ")
    (page,) = (tmp_path / "pages").iterdir()
    text = page.read_text(encoding="utf-8")
    assert "/R&amp;D walk.csv</h1>" in text and "File last modified" in text
    assert all(f'id="{part}"' in text for part in ("skeleton", "cycles", "sensors", "checks"))


def test_command_accepts_foot_sensors_only(shared, tmp_path):
    run = imu_skeleton("report", shared / "recordings/feet_only/imu.csv", "-o", tmp_path / "a.html")
    assert run.status == 0 and "no joint angles" in run.stderr
    assert 'id="strides"' in (tmp_path / "a.html").read_text(encoding="utf-8")


def test_command_does_not_overwrite_input(walk, tmp_path):
    write_imu_csv(walk.frames, path := tmp_path / "walk.csv")
    before = path.read_bytes()
    run = imu_skeleton("report", path, "-o", path)
    assert run.status == 2 and ".html" in run.stderr and path.read_bytes() == before


def test_same_session_gives_angles_to_trial_without_walking(walk, tmp_path):
    write_imu_csv(walk.frames, tmp_path / "walk.csv")
    write_imu_csv(simulate([Stand(4)], seed=2, trial=1).frames, tmp_path / "standing.csv")
    inputs = tmp_path / "walk.csv", tmp_path / "standing.csv"
    run = imu_skeleton("report", *inputs, "--same-session", "--title", "P7", "-o", tmp_path)
    text = (tmp_path / "standing.html").read_text(encoding="utf-8")
    assert run.status == 0 and "<h1>P7: standing</h1>" in text
    assert 'id="ranges"' in text and "calibrated with its session" in text

    run = imu_skeleton("report", *inputs, "--compare", "-o", tmp_path)
    text = (tmp_path / "comparison.html").read_text(encoding="utf-8")
    assert run.status == 0 and "<h1>walk vs. standing</h1>" in text and "no angles." in text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("a.csv --compare", "2 to 6 recordings, not 1"),
        ("a.csv b.csv -o page.html", "or --compare"),
        ("a.csv b.csv --same-session --live", "cannot be combined"),
        ("a.csv b.csv --same-session --compare", "b: error: "),
    ],
)
def test_command_refuses_invalid_arguments(arguments, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = imu_skeleton("report", *arguments.split())
    assert run.status == 2 and expected in run.stderr and not any(tmp_path.iterdir())
