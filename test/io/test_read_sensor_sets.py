"""The readers return whichever sensors the files hold."""

import click
import numpy as np
import pytest
from sample_files import AXES, write_text

from imu_skeleton_tracking import SEGMENTS, InputError, read_recording
from imu_skeleton_tracking.cli.options import reading_options
from imu_skeleton_tracking.io.readers.sources import find_sources


def write_sensor_table(path, names):
    """Every sample of a sensor is its index in `names`."""
    header = ["time", *(f"{name}_{axis}" for name in names for axis in AXES)]
    rows = [[row / 100, *np.repeat(np.arange(len(names)), 6)] for row in range(5)]
    return write_text(path, [], [header, *rows])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([*SEGMENTS, "sternum"], [*SEGMENTS, "trunk"]),
        ([*SEGMENTS, "sternum", "chest", "spare"], SEGMENTS),
        (["pelvis", "a", "b", "left_wrist"], ["pelvis", "a", "b"]),
        (list("abcdefghi"), list("abcdefghi")),
        (["thigh_1", "thigh_2", "shank_1"], ["shank_1", "thigh_1", "thigh_2"]),
    ],
)
def test_table_gives_its_sensors(tmp_path, names, expected):
    recording = read_recording(write_sensor_table(tmp_path / "walk.csv", names))
    assert list(recording.streams) == list(expected)


def test_table_of_one_sensor_extends_table_with_same_stem(tmp_path):
    for trial in "walk", "walk_2":
        write_sensor_table(tmp_path / f"{trial}.csv", SEGMENTS)
        write_sensor_table(tmp_path / f"{trial}_trunk.csv", ["trunk"])
    for argument in tmp_path, tmp_path / "*.csv":
        sources = find_sources([argument])
        assert [[path.stem for path in source.paths] for source in sources] == [
            ["walk", "walk_trunk"],
            ["walk_2", "walk_2_trunk"],
        ]
    recording = read_recording(sources[0])
    assert tuple(recording.streams) == (*SEGMENTS, "trunk") and len(recording.row_time_s) == 5


def test_tables_of_the_same_sensor_are_separate_recordings(tmp_path):
    for trial in "a", "b":
        write_sensor_table(tmp_path / f"{trial}.csv", ["foot_r"])
    assert [source.name for source in find_sources([tmp_path])] == ["a", "b"]


def test_names_without_side_need_side(shared):
    directory = shared / "recordings/knee_pair/xsens"
    with pytest.raises(InputError, match="upperLeg.*--side right or --side left"):
        read_recording(directory)
    with pytest.raises(InputError, match="side is 'both'"):
        read_recording(directory, side="both")
    streams = read_recording(directory, side="left").streams
    assert {name: s.samples[0, 0] for name, s in streams.items()} == {
        "thigh_l": -9.617241,
        "shank_l": -9.404340,
    }


def test_map_assigns_trunk(tmp_path):
    path = write_sensor_table(tmp_path / "walk.csv", "abc")
    streams = read_recording(path, mapping={"torso": "a", "pelvis": "c"}).streams
    assert {name: s.samples[0, 0] for name, s in streams.items()} == {"pelvis": 2, "trunk": 0}


def test_segments_option_selects_streams_and_sets_parameter(tmp_path):
    path = write_sensor_table(tmp_path / "walk.csv", ["pelvis", "thigh", "shank", "chest"])
    command = click.command()(reading_options(lambda options: options))
    arguments = ["--side", "right", "--segments", "pelvis,thigh_r", "--segments", "shank_r"]
    options = command.main(arguments, standalone_mode=False)
    assert options.parameters.segments == ("pelvis", "thigh_r", "shank_r")
    assert tuple(options.read_recording(path).streams) == options.parameters.segments
