"""Vendors' exports and bags, and the placement of their sensors."""

import numpy as np
import pytest
from sample_files import (
    AXES,
    DEVICES,
    TOPICS,
    write_bag,
    write_dot,
    write_text,
    write_xsens,
    write_xsens_trial,
)

from imu_skeleton_tracking import SEGMENTS, InputError, read_recording
from imu_skeleton_tracking.io.readers.segment_names import parse_segment_name
from imu_skeleton_tracking.io.readers.sources import find_sources

TIME_S = np.arange(30) / 100
SAMPLES = np.random.default_rng(1).normal(size=(30, len(SEGMENTS), 6)).round(5)
MAP = dict(zip(SEGMENTS, DEVICES, strict=True))


def assert_matches_samples(recording, names=SEGMENTS, time_s=TIME_S):
    assert set(recording.streams) == set(names)
    for index, name in enumerate(names):
        np.testing.assert_allclose(recording.streams[name].time_s, time_s, rtol=0, atol=1e-6)
        np.testing.assert_allclose(recording.streams[name].samples, SAMPLES[:, index], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "rate_hz", "sensor_count", "expected_peak_rad_s"),
    [
        ("apdm/apdm_format7.csv", 128, 6, 3.7),
        ("apdm/imuData01.csv", 128, 4, 8.8),
        ("movella_dot/bei_D4CA6EF17860_20210830_170505.csv", 120, 1, 0.06),
        ("ximu3", 50, 7, 10.5),
        ("xsens/MT46*", 100, 2, 0.024),
        ("ros1_bag/phidgets_imu_upside_down.bag", 250, 1, 0.61),
    ],
)
def test_real_exports_are_converted_to_si_units(
    shared, name, rate_hz, sensor_count, expected_peak_rad_s
):
    streams = read_recording(shared / "formats" / name).streams.values()
    assert len(streams) == sensor_count
    for stream in streams:
        assert 1 / np.median(np.diff(stream.time_s)) == pytest.approx(rate_hz, rel=0.01)
        assert 9 < np.median(np.linalg.norm(stream.samples[:, :3], axis=1)) < 10.5
    peak_rad_s = max(np.abs(stream.samples[:, 3:]).max() for stream in streams)
    assert peak_rad_s == pytest.approx(expected_peak_rad_s, rel=0.1)


def test_mt_manager_separators_give_same_samples(shared):
    paths = sorted((shared / "formats/xsens").glob("MT2022_ACC_GYRO_ROT_MAT_*"))
    first, *others = [read_recording(path, 100).streams["00B42D4B"].samples for path in paths]
    assert first[0].tolist() == [0.074225, -0.040975, 9.922524, 0.003078, 0.00428, 0.002706]
    np.testing.assert_array_equal(others, [first, first])


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("formats/xsens/MT2022_ACC_00B42D4B.txt", "no gyroscope.*Rate of Turn"),
        ("formats/xsens/MT_01200312-002-000_00B474BA.txt", "no gyroscope"),
        ("formats/movella_dot/Pelvis_20210820_202113_836.csv", "free acceleration only.*DOT app"),
        ("formats/opensim/imuOrientations.sto", "orientations only"),
        ("formats/motion", "holds no IMU recording"),
        ("recordings/kuopio/xsens", "no sample rate.*--rate"),
        ("recordings/parkinson", "found 4.*imu_a.csv"),
    ],
)
def test_unusable_real_file_error_names_cause(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_recording(shared / name)


def test_real_names_and_opensense_map_assign_sensors(shared):
    assert tuple(read_recording(shared / "formats/ximu3").streams) == SEGMENTS
    apdm = read_recording(shared / "formats/apdm/apdm_format7.csv")
    assert tuple(apdm.streams) == ("pelvis", "shank_r", "foot_r", "shank_l", "foot_l", "trunk")
    assert apdm.streams["foot_l"].samples[0, 0] == -8.344632
    kuopio = shared / "recordings/kuopio"
    export = read_recording(kuopio / "xsens", 100, kuopio / "myIMUMappings.xml")
    for name, stream in read_recording(kuopio / "imu.csv").streams.items():
        np.testing.assert_allclose(export.streams[name].time_s, stream.time_s)
        np.testing.assert_allclose(export.streams[name].samples, stream.samples, atol=1e-5)


def test_packet_counter_wraparound_offset_and_gaps(tmp_path):
    write_xsens(tmp_path / "foot_l.txt", SAMPLES[:, 0], first_counter=3)
    early = write_xsens(tmp_path / "foot_r.txt", SAMPLES[:, 1], first_counter=65530)
    lines = early.read_text().splitlines()
    early.write_text("\n".join(lines[:7] + lines[10:]))
    streams = read_recording(tmp_path, 100).streams
    np.testing.assert_allclose(streams["foot_r"].time_s, np.delete(TIME_S, [5, 6, 7]))
    np.testing.assert_allclose(streams["foot_l"].time_s, TIME_S + 0.09)


def test_header_rate_is_used_and_conflicting_rate_is_refused(tmp_path):
    path = write_xsens(
        tmp_path / "pelvis.txt", SAMPLES[:, 0], preamble_line="// Update Rate: 50.0Hz"
    )
    assert_matches_samples(read_recording(path), ["pelvis"], 2 * TIME_S)
    with pytest.raises(InputError, match="states 50 Hz, but --rate is 100"):
        read_recording(path, 100)


def test_mt_clock_ticks_give_timestamps(tmp_path):
    rows = [[2**32 - 500 + 100 * i & 2**32 - 1, *row] for i, row in enumerate(SAMPLES[:, 0])]
    path = write_text(tmp_path / "pelvis.txt", [], [["SampleTimeFine", *AXES], *rows])
    assert_matches_samples(read_recording(path), ["pelvis"])


@pytest.mark.parametrize("has_preamble", [True, False])
def test_dot_clock_is_unwrapped_and_units_are_converted(tmp_path, has_preamble):
    for index, segment in enumerate(SEGMENTS):
        preamble = ["sep=,", f"DeviceTag:,{segment}"] * has_preamble
        name = f"D4CA{index}_20240101.csv" if has_preamble else f"{segment}_20240101.csv"
        write_dot(tmp_path / name, SAMPLES[:, index], 2**32 - 55_000, preamble)
    assert_matches_samples(read_recording(tmp_path))


def test_unsynchronized_dot_sensors_are_aligned_by_start_time(tmp_path):
    for name, tick, start in ("foot_r", 5_000_000, "13_100"), ("foot_l", 47_000_000, "13_350"):
        preamble = ["SyncStatus:,Un-synced", f"StartTime: ,2021-08-20_20:21:{start} GMT+8"]
        write_dot(tmp_path / f"{name}.csv", SAMPLES[:, 0], tick, preamble)
    recording = read_recording(tmp_path)
    assert [stream.time_s[0] for stream in recording.streams.values()] == [0, 0.25]
    assert "not synchronised" in recording.notes[0]


def test_single_sensor_tables_form_one_recording(tmp_path):
    header = ["time", *AXES]
    paths = [
        write_text(tmp_path / f"{name}.csv", [], [header, *np.c_[TIME_S, SAMPLES[:, index]]])
        for index, name in enumerate("abcdefg")
    ]
    assert_matches_samples(read_recording(paths[::-1]), "abcdefg")


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_bags_keep_stamps_and_arrival_times(tmp_path, storage):
    path = tmp_path / "walk"
    write_bag(path, 1.7e9 + TIME_S, SAMPLES, storage, big_endian=storage == "sqlite3")
    for input_path in [path, *path.glob("walk*")]:  # the directory, and its storage file alone
        recording = read_recording(input_path)
        assert_matches_samples(recording, time_s=1.7e9 + TIME_S)
        stream = recording.streams["pelvis"]
        np.testing.assert_allclose(stream.arrival_s - stream.time_s, 0.002, atol=1e-6)


def test_absent_bag_field_is_nan(tmp_path):
    recording = read_recording(
        write_bag(tmp_path / "b", TIME_S, SAMPLES, topics_without_gyroscope=TOPICS[1:2])
    )
    assert np.isnan(recording.streams["thigh_r"].samples[:, 3:]).all()
    assert "thigh_r" in recording.notes[0] and "angular velocity is absent" in recording.notes[0]


@pytest.mark.parametrize("storage", ["sqlite3", "ros1"])
def test_truncated_bag_is_refused(tmp_path, storage):
    path = write_bag(tmp_path / "walk", TIME_S, SAMPLES, storage)
    file = next(path.glob("walk*"), path)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match="the bag cannot be read"):
        read_recording(path)


def test_raw_topics_are_preferred_and_two_wearers_need_a_map(tmp_path):
    topics = ["/a/foot_r/data_raw", "/a/foot_r/data", "/b/foot_r/data_raw"]
    one = read_recording(write_bag(tmp_path / "one", TIME_S, SAMPLES[:, :2], topics=topics[:2]))
    assert_matches_samples(one, ["foot_r"])
    two = write_bag(tmp_path / "two", TIME_S, SAMPLES[:, :3], topics=topics)
    with pytest.raises(InputError, match="each named as foot_r.*--map"):
        read_recording(two)
    assert_matches_samples(read_recording(two, mapping={"foot_r": topics[0]}), ["foot_r"])


@pytest.mark.parametrize(
    ("name", "segment"),
    [
        ("Left Upper Leg 64F61CC4 (UDP)", "thigh_l"),
        ("/exo/imu_shank_r/data_raw", "shank_r"),
        ("tibia_l_imu", "shank_l"),
        ("RightLowerLeg", "shank_r"),
        ("LFOOT", "foot_l"),
        ("l_walk_foot_r", "foot_r"),
        ("Lumbar", "pelvis"),
        ("Sternum", "trunk"),
        ("trunk_lean_foot_r", "foot_r"),
        ("foot", None),
        ("barefoot_l", None),
        ("Right Upper Arm", None),
        ("l_comf_01-000_00B42D48", None),
    ],
)
def test_segment_name_is_parsed(name, segment):
    assert parse_segment_name(name) == segment


@pytest.mark.parametrize("line", ["{segment}: {device}", "'{device}': {segment}"])
def test_map_loads_in_both_directions_and_notes_extra_sensors(tmp_path, line):
    write_xsens_trial(tmp_path, SAMPLES)
    (tmp_path / f"walk-000_{DEVICES[0]}.txt").rename(tmp_path / "walk-000_00123456.txt")
    write_xsens(tmp_path / "walk-000_00B40BA5.txt", SAMPLES[:, 0])
    devices = MAP | {"pelvis": "00123456"}  # which YAML would parse as an octal number
    lines = [line.format(segment=s, device=d.lower()) for s, d in devices.items()]
    recording = read_recording(tmp_path, 100, write_text(tmp_path / "map.yaml", lines, []))
    assert_matches_samples(recording)
    assert recording.notes == ("00B40BA5: ignored as not in the map",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pelvis: 00B40C99", f"00B40C99 is not in the recording, which has {DEVICES[1]}"),
        ("pelvis: walk", "matches"),
        (f"pelvis: {DEVICES[0]}\nfoot_r: {DEVICES[0]}", "to two segments"),
        (f"pelvis: {DEVICES[0]}\npelvis: {DEVICES[1]}", "line 2: pelvis is given twice"),
        (f"pelvis: {DEVICES[0]}\nthigh: {DEVICES[1]}", "'thigh' is not a segment"),
        ("pelvis:", "pelvis is '', expected one name"),
        ("pelvis: [a, b]", "pelvis is .* expected one name"),
    ],
)
def test_invalid_map_is_refused(tmp_path, text, cause):
    write_xsens_trial(tmp_path, SAMPLES)
    with pytest.raises(InputError, match=cause):
        read_recording(tmp_path, 100, write_text(tmp_path / "map.yaml", [text], []))


def test_directory_is_split_by_trial_and_trial_name_assigns_no_segment(tmp_path):
    for trial in "left_ankle_brace", "walk-001":
        write_xsens_trial(tmp_path, SAMPLES, trial)
    (tmp_path / "notes.txt").write_text("went well")
    brace, walk = find_sources([tmp_path])
    assert (brace.name, walk.name) == ("left_ankle_brace", "walk-001")
    assert_matches_samples(read_recording(brace, 100), DEVICES)
    assert "notes.txt: skipped" in read_recording(brace, 100).notes[0]
    assert_matches_samples(read_recording(walk.label, 100), DEVICES)
