"""Special files, symbolic links and special characters in paths."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from sample_files import write_bag

from imu_skeleton_tracking import InputError, load_calibration, read_recording
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.config.calibration_file import check_replaceable
from imu_skeleton_tracking.io.config.map_file import load_map
from imu_skeleton_tracking.io.config.parameter_file import load_parameters
from imu_skeleton_tracking.io.readers.sources import find_sources

CALIBRATION = Path(__file__).with_name("calibration_version_1.yaml")


def check_replaceable_by_calibration(path):
    check_replaceable(path, load_calibration(CALIBRATION))


def write_text_atomically(path):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")


@pytest.mark.parametrize(
    "function",
    [
        load_calibration,
        load_parameters,
        load_map,
        read_recording,
        check_replaceable_by_calibration,
        write_text_atomically,
    ],
)
def test_named_pipe_is_refused(tmp_path, function):
    os.mkfifo(tmp_path / "pipe.yaml")
    (tmp_path / "link.yaml").symlink_to("pipe.yaml")
    for name in ("pipe.yaml", "link.yaml"):
        with pytest.raises(InputError, match=f"{name}.*regular file"):
            function(tmp_path / name)
    assert (tmp_path / "pipe.yaml").is_fifo()


def test_directory_and_oversized_calibration_are_refused(tmp_path):
    with pytest.raises(InputError, match="regular file"):
        load_calibration(tmp_path)
    (tmp_path / "large.yaml").write_text("- 1\n" * 30_000)
    with pytest.raises(InputError, match="too large"):
        load_calibration(tmp_path / "large.yaml")


def test_only_calibration_files_are_replaceable(tmp_path):
    shutil.copy(CALIBRATION, tmp_path / "wearer.yaml")
    (tmp_path / "robot.yaml").write_text("format_version: 1\nsegments: {arm: 1}")
    (tmp_path / "notes.txt").write_text("notes")
    (tmp_path / "loop.yaml").symlink_to("loop.yaml")
    for name in ("wearer.yaml", "new.yaml", "robot.yaml", "notes.txt", "new.txt"):
        (tmp_path / f"to_{name}.yaml").symlink_to(name)
    for name in ("wearer.yaml", "new.yaml", "to_wearer.yaml.yaml", "to_new.yaml.yaml"):
        check_replaceable_by_calibration(tmp_path / name)
    for name in ("robot", "loop", "to_robot.yaml", "to_notes.txt", "to_new.txt"):
        with pytest.raises(InputError, match=f"{name}.yaml: not saved"):
            check_replaceable_by_calibration(tmp_path / f"{name}.yaml")


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
@pytest.mark.parametrize("name", ["run #1", "run?a=1", "100%25", "[a]* ü"])
def test_bag_is_read_from_path_with_special_characters(tmp_path, storage, name):
    samples = np.random.default_rng(0).normal(size=(20, 7, 6))
    bag = write_bag(tmp_path / "original", np.arange(20) / 100, samples, storage)
    (file,) = bag.glob("original*")
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace(file.name, f'"{name}{file.suffix}"'))
    file.rename(bag / f"{name}{file.suffix}")
    bag = bag.rename(tmp_path / name)
    for path in (bag, bag / f"{name}{file.suffix}"):
        np.testing.assert_array_equal(read_recording(path).streams["pelvis"].samples, samples[:, 0])


def test_wildcard_expands_below_directory_with_special_characters(tmp_path):
    path = tmp_path / "day [1]" / "walk.csv"
    path.parent.mkdir()
    path.touch()
    assert [source.paths for source in find_sources([path.with_name("*.csv")])] == [(path,)]
