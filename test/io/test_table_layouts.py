"""Tables in the vocabulary of column names and units, and tables declared with `--columns`."""

import re
import shutil

import numpy as np
import pytest
from command_line import imu_skeleton
from sample_files import AXES, write_text

from imu_skeleton_tracking import SEGMENTS, InputError, read_recording
from imu_skeleton_tracking.io.readers.sources import find_sources

TIME_S = np.arange(20) / 100
SAMPLES = np.random.default_rng(2).normal(size=(20, 6)).round(5)
IN_G_AND_DEG = SAMPLES / np.repeat([9.81, np.pi / 180], 3)
RAW_COUNTS = {
    "time": {"column": 43, "unit": "us"},
    "acceleration": {"unit": "g", "counts_per_unit": 2048},
    "angular_velocity": {"unit": "deg/s", "counts_per_unit": 16.4},
    "sensors": {name: list(range(6 * i + 1, 6 * i + 7)) for i, name in enumerate(SEGMENTS)},
}
DECLARATION = """
time: {column: 1, unit: ms, wraps_at: 65536}
acceleration: {unit: g}
angular_velocity: {unit: deg/s, scale: 0.5}
sensors: [2, '3', 4, 5, 6, 7]
"""


def expand_axes(*templates):
    return [template.format(axis) for template in templates for axis in "XYZ"]


def assert_matches_samples(stream, time_s=TIME_S):
    np.testing.assert_allclose(stream.time_s, time_s, atol=1e-6)
    np.testing.assert_allclose(stream.samples, SAMPLES, atol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        "apdm_hdf5",
        "blue_trident",
        "dot_garbled_packet",
        "dot_increments",
        "file_per_quantity",
        "iso_stamps",
        "raw_counts",
        "row_per_sensor",
        "short_names",
        "spelled_out",
        "witmotion",
        "workbook",
    ],
)
def test_form_gives_the_clean_samples(shared, form):
    clean = read_recording(shared / "recordings/kuopio/imu.csv").streams
    columns = RAW_COUNTS if form == "raw_counts" else None
    directory, mapping = shared / "formats/forms" / form, None
    if form == "witmotion":  # its unnamed devices are in the order of the segments
        lines = (directory / "walk.txt").read_text(encoding="utf-8").splitlines()[1:8]
        mapping = dict(zip(SEGMENTS, (line.split()[1] for line in lines), strict=True))
    recording = read_recording(directory, mapping=mapping, columns=columns)
    assert recording.notes == ()
    assert tuple(recording.streams) == SEGMENTS
    for stream, expected in zip(recording.streams.values(), clean.values(), strict=True):
        assert stream.time_s[[0, -1]] == pytest.approx(expected.time_s[[0, -1]], abs=0.002)
        resampled = [np.interp(stream.time_s, expected.time_s, x) for x in expected.samples.T]
        errors = np.abs(stream.samples - np.transpose(resampled)).max(axis=1)
        assert (errors > 0.03).sum() <= (form == "dot_garbled_packet")


HEADERS = {
    "unit suffixes": [["time_s", *expand_axes("acc_{}_g", "gyro_{}_dps")]],
    "one unit per quantity": [["t", "ax (g)", "ay", "az", "wx (°/s)", "wy", "wz"]],
    "axes in brackets": [["Time", *expand_axes("Acceleration ({}) [g]", "Gyro ({}) [deg/s]")]],
    "Shimmer": [
        ['"sep=,"'],
        [
            "S_RFoot_Timestamp_Unix_CAL",
            *expand_axes("S_RFoot_Accel_WR_{}_CAL", "S_RFoot_Gyro_{}_CAL"),
        ],
        ["s", *["g"] * 3, *["deg/s"] * 3],
    ],
    "Noraxon": [
        [
            "time",
            *expand_axes(
                "Foot Accel Sensor {} RT (g)",
                "Noraxon MyoMotion-Segments-Foot RT-Gyroscope-{} (deg/s)",
            ),
        ]
    ],
}


@pytest.mark.parametrize("name", HEADERS)
def test_header_is_in_vocabulary(tmp_path, name):
    file_name = "walk.csv" if name[0].isupper() else "foot_r.csv"
    path = write_text(tmp_path / file_name, [], [*HEADERS[name], *np.c_[TIME_S, IN_G_AND_DEG]])
    assert_matches_samples(read_recording(path).streams["foot_r"])


def test_columns_that_resemble_signals_are_ignored(tmp_path):
    extra_names = expand_axes("FreeAcc_{}", "acc_{}_std", "g_{}", "Accel_LN_{}", "dv_{}")
    rows = np.c_[np.ones((20, 15)), TIME_S, SAMPLES]
    path = write_text(tmp_path / "pelvis.csv", [], [[*extra_names, "time", *AXES], *rows])
    assert_matches_samples(read_recording(path).streams["pelvis"])


def test_delsys_sensors_have_their_own_names_and_times(tmp_path):
    signals = expand_axes("ACC {} (G)", "GYRO {} (deg/s)")
    names = [text for s in signals for text in (f"{s.split(' (')[0]} Time Series (s)", s)]
    header = [
        ["Application:", "Trigno Discover"],
        ["Vastus (11)", "", "Right Thigh (75657)", *[""] * 11, "Right Tibia (75758)"],
        ["sensor mode: 40", "", "sensor mode: 609", *[""] * 11, "sensor mode: 609"],
        ["EMG 1 Time Series (s)", "EMG 1 (mV)", *names, *names],
        ["", "200 Hz", *["", "100 Hz"] * 12],
        ["", "0.005 s", *["", "0.01 s"] * 12],
    ]
    block = np.stack([np.tile(TIME_S, (6, 1)).T, IN_G_AND_DEG], axis=2).reshape(20, 12)
    rows = [[i / 200, 0.1, *([*block[i]] * 2 if i < 20 else [""] * 24)] for i in range(40)]
    streams = read_recording(write_text(tmp_path / "a.csv", [], header + rows, ", ")).streams
    assert tuple(streams) == ("thigh_r", "shank_r")
    for stream in streams.values():
        assert_matches_samples(stream)


@pytest.mark.parametrize(
    "format_time",
    [
        lambda i: (
            f"2025-03-30T01:59:59.9{i}+01:00" if i < 10 else f"2025-03-30T03:00:00.0{i - 10}+02:00"
        ),
        lambda i: f"2025/03/04 10:00:00.{i:02}0",
        lambda i: f"23:59:59.9{i}" if i < 10 else f"00:00:00.0{i - 10}",
        lambda i: 1741082400000 + 10 * i,
        lambda i: (1741082400000 + 10 * i) * 10**6,
    ],
)
def test_timestamps_count_from_the_first_sample(tmp_path, format_time):
    rows = [[format_time(index), *row] for index, row in enumerate(SAMPLES)]
    path = write_text(tmp_path / "pelvis.csv", [], [["timestamp", *AXES], *rows])
    assert_matches_samples(read_recording(path).streams["pelvis"])


def test_tables_with_sensors_in_blocks_of_rows_are_separate_recordings(tmp_path):
    block = np.tile(np.c_[TIME_S, SAMPLES], (12, 1))
    rows = [[name, *row] for name in ("thigh_r", "shank_r") for row in block]
    for trial in "ab":
        write_text(tmp_path / f"{trial}.csv", [], [["sensor", "time", *AXES], *rows])
    first, _ = find_sources([tmp_path])
    np.testing.assert_array_equal(read_recording(first).streams["shank_r"].samples, block[:, 1:])


def test_files_per_quantity_are_joined_at_gyroscope_times(tmp_path):
    header = ["time", "x", "y", "z"]
    ramp = np.delete(np.tile(TIME_S + 0.004, (4, 1)).T, [10, 11, 12], axis=0)
    gyroscope = write_text(
        tmp_path / "pelvis_gyro.csv", [], [header, *np.c_[TIME_S, SAMPLES[:, 3:]]]
    )
    with pytest.raises(InputError, match="pelvis has 0 accelerometer and 1 gyroscope"):
        read_recording(gyroscope)
    write_text(tmp_path / "pelvis_acc.csv", [], [header, *ramp])
    samples = read_recording(tmp_path).streams["pelvis"].samples
    expected = np.where(np.isin(np.arange(20), [0, 10, 11, 12, 13]), np.nan, TIME_S)
    np.testing.assert_allclose(samples[:, 0], expected)
    np.testing.assert_array_equal(samples[:, 3:], SAMPLES[:, 3:])


def test_xsens_increments_become_rates_except_after_a_gap(tmp_path):
    half_angle = np.linalg.norm(SAMPLES[:, 3:], axis=1, keepdims=True) / 200
    wxyz = np.c_[np.cos(half_angle), SAMPLES[:, 3:] / 200 * np.sin(half_angle) / half_angle]
    wxyz[::2] *= -1
    counter = np.arange(20) + (np.arange(20) >= 15)
    header = ["PacketCounter", *expand_axes("VelInc_{}"), *(f"OriInc_q{i}" for i in range(4))]
    rows = np.c_[counter, SAMPLES[:, :3] / 100, wxyz]
    path = write_text(tmp_path / "pelvis.txt", [], [header, *rows])
    expected = np.where(np.arange(20)[:, None] == 15, np.nan, SAMPLES)
    np.testing.assert_allclose(read_recording(path, 100).streams["pelvis"].samples, expected)


@pytest.mark.parametrize("period", [864_000_000, 2**32])
def test_xsens_clock_wraps_within_and_between_files(tmp_path, period):
    for name, start in ("foot_r", -500), ("foot_l", 200):
        rows = [[(start + 100 * index) % period, *row] for index, row in enumerate(SAMPLES)]
        write_text(tmp_path / f"{name}.txt", [], [["SampleTimeFine", *AXES], *rows])
    streams = read_recording(tmp_path).streams
    assert_matches_samples(streams["foot_r"])
    assert_matches_samples(streams["foot_l"], TIME_S + 0.07)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"MATLAB 7.3 MAT-file\0", "MATLAB MAT-file"),
        (b"\x02\x50\x10\x00", "C3D"),
        (b'<?xml version="1.0"?>\n<mvnx version="4">', "MVNX"),
        (b"\x89HDF\r\n\x1a\n\0", "HDF5 file cannot be read"),
        ("time,acc_x,acc_y,acc_z".encode("utf-16-le"), "UTF-16"),
        (f"time (µs),{','.join(AXES)}\n0,1,2,3,4,5,6".encode("cp1252"), "not UTF-8"),
    ],
)
def test_unsupported_file_is_named_alone_and_in_its_directory(tmp_path, content, cause):
    (tmp_path / "walk.dat").write_bytes(content)
    for path in tmp_path / "walk.dat", tmp_path:
        with pytest.raises(InputError, match=f"walk.dat: .*{cause}"):
            read_recording(path)


def test_refusal_has_columns_and_a_template_that_needs_its_units(tmp_path):
    rows = [["Zeit", *"abcdef"], *np.c_[TIME_S, IN_G_AND_DEG]]
    path = write_text(tmp_path / "pelvis.csv", [], rows)
    with pytest.raises(
        InputError, match="pelvis.csv: no header.*\n.* 1: Zeit = 0.0, 2: a"
    ) as error:
        read_recording(path)
    template = str(error.value).partition("\n\n")[2]
    columns = write_text(tmp_path / "columns.yaml", [template], [])
    with pytest.raises(InputError, match="acceleration.unit is null, expected m/s², g or mg"):
        read_recording(path, columns=columns)
    units = iter(["s", "g", "deg/s"])
    columns.write_text(re.sub(" unit:", lambda _: f" unit: {next(units)}", template))
    assert_matches_samples(read_recording(path, columns=columns).streams["pelvis"])


@pytest.fixture
def declared_directory(tmp_path):
    """Two files without a header, in columns that are aligned with spaces."""
    rows = np.c_[(65500 + 10 * np.arange(20)) % 65536, IN_G_AND_DEG * [1, 1, 1, 2, 2, 2]]
    (tmp_path / "walk").mkdir()
    np.savetxt(tmp_path / "walk/foot_r.txt", rows, "%18.9f")
    shutil.copy(tmp_path / "walk/foot_r.txt", tmp_path / "walk/foot_l.txt")
    (tmp_path / "columns.yaml").write_text(DECLARATION)
    return tmp_path / "walk"


def test_declaration_applies_to_each_sensors_file(declared_directory):
    columns = declared_directory.with_name("columns.yaml")
    streams = read_recording(declared_directory, columns=columns).streams
    assert_matches_samples(streams["foot_r"])
    assert_matches_samples(streams["foot_l"])


def test_track_groups_declared_files_and_protects_the_declaration(declared_directory):
    columns = declared_directory.with_name("columns.yaml")
    run = imu_skeleton(
        "track", declared_directory, "--columns", columns, "--save-calibration", columns
    )
    assert run.status == 2 and "columns.yaml" in run.stderr and "no header" not in run.stderr
    assert columns.read_text() == DECLARATION


def test_declaration_selects_columns_by_name(tmp_path):
    rows = [[name, *row] for row in SAMPLES for name in ("thigh_l", "shank_l")]
    rows[3][0] = "Shank L"
    path = write_text(tmp_path / "walk.csv", ["Versuch 3"], [["Ort", *"abcdef"], *rows], ";")
    columns = {
        "acceleration": {"unit": "m/s2"},
        "angular_velocity": {"unit": "rad/s"},
        "sensor_column": "ort",
        "sensors": list("ABCDEF"),
    }
    assert_matches_samples(read_recording(path, 100, columns=columns).streams["shank_l"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("scale", "scales", "angular_velocity.scales is 0.5, expected no such key"),
        ("0.5", "0", "angular_velocity.scale is 0, expected a number above 0"),
        ("0.5", "0,5", "angular_velocity.* is "),
        ("unit: ms, ", "", "needs time.unit"),
        ("[2, ", "[", "sensors is .* expected six column"),
        ("[2,", "[0,", "sensors is .* numbers from 1"),
        ("[2,", "[8,", "declares column 8, but there are 7"),
        ("[2,", "[3,", "declares column 3 twice"),
        ("[2,", "[ax,", "no header has the columns that --columns names: ax"),
    ],
)
def test_invalid_declaration_is_refused(declared_directory, old, new, cause):
    columns = declared_directory.with_name("columns.yaml")
    columns.write_text(DECLARATION.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_recording(declared_directory, columns=columns)


@pytest.mark.parametrize("cell", ["1,981", "1.981"])
def test_counts_with_thousands_separators_are_refused(tmp_path, cell):
    rows = [["time", *AXES], *([index, cell, -204, 520, 0, 10, -6] for index in range(5))]
    with pytest.raises(InputError, match=f"'{cell}' .* thousands separator"):
        read_recording(write_text(tmp_path / "pelvis.csv", [], rows, ";"))
