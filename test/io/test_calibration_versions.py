"""Calibration files of other sensor sets, and format version 2."""

import dataclasses
import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from imu_skeleton_tracking import InputError, load_calibration, save_calibration
from imu_skeleton_tracking.io.config.calibration_file import check_replaceable
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK, SEGMENTS

VERSION_1 = Path(__file__).with_name("calibration_version_1.yaml")
HANDWRITTEN_SEGMENTS = """
  thigh_l: {rotation_wxyz: [0.7071, 0.7071, 0, 0], fixed: true}
  shank_l:
    rotation_wxyz: [1, 0, 0, 0]
    note: on the cuff
    joints: {knee_l: {position_m: [0, 0, 0.2]}}
"""


def write_version_2(directory, segments):
    path = directory / "mountings.yaml"
    path.write_text(f"format_version: 2\nsegments: {segments}\n")
    return path


@pytest.fixture
def trunk_calibration():
    calibration = load_calibration(VERSION_1).convert_model(LOWER_BODY_WITH_TRUNK)
    for values in vars(calibration).values():
        if isinstance(values, np.ndarray):
            values[-1] = values[0]
    return dataclasses.replace(calibration, fixed_segments=frozenset({"shank_r"}))


def test_handwritten_file_gets_default_covariances(tmp_path):
    calibration = load_calibration(write_version_2(tmp_path, HANDWRITTEN_SEGMENTS))
    thigh, shank = SEGMENTS.index("thigh_l"), SEGMENTS.index("shank_l")
    assert calibration.model == LOWER_BODY
    assert np.flatnonzero(calibration.is_fixed).tolist() == [thigh]
    assert np.flatnonzero(np.isfinite(calibration.mounting_wxyz[:, 0])).tolist() == [thigh, shank]
    np.testing.assert_allclose(calibration.mounting_wxyz[thigh], [0.5**0.5, 0.5**0.5, 0, 0])
    std_deg = np.degrees(np.sqrt(calibration.mounting_covariance_rad2[[thigh, shank]]))
    np.testing.assert_allclose(std_deg, [np.eye(3), 5 * np.eye(3)])
    is_known = np.isfinite(calibration.joint_position_m).all(axis=2)
    assert calibration.joint_position_m[is_known].tolist() == [[0, 0, 0.2]]


def test_trunk_and_fixed_round_trip_as_version_2(trunk_calibration, tmp_path):
    save_calibration(trunk_calibration, path := tmp_path / "c.yaml")
    assert yaml.safe_load(path.read_text())["format_version"] == 2
    actual, expected = vars(load_calibration(path)), vars(trunk_calibration)
    np.testing.assert_equal(
        actual | vars(actual["dimensions"]) | {"dimensions": None},
        expected | vars(expected["dimensions"]) | {"dimensions": None},
    )


def test_truncated_version_2_file_is_refused(trunk_calibration, tmp_path):
    save_calibration(trunk_calibration, path := tmp_path / "c.yaml")
    text = path.read_text().rstrip()
    for length in [text.index("  shank_r:"), text.index("lengths_m"), len(text) - 1]:
        path.write_text(text[:length])
        with pytest.raises(InputError, match="format_version"):
            load_calibration(path)


@pytest.mark.parametrize(
    "model", [LOWER_BODY_WITH_TRUNK, LOWER_BODY.select_segments(["thigh_l", "shank_l"])], ids=repr
)
def test_calibration_without_trunk_or_fixed_mounting_stays_version_1(model, tmp_path):
    expected = load_calibration(VERSION_1).convert_model(model)
    save_calibration(expected, path := tmp_path / "c.yaml")
    document = yaml.safe_load(path.read_text())
    assert document["format_version"] == 1 and tuple(document["segments"]) == SEGMENTS
    actual = load_calibration(path).convert_model(model)
    np.testing.assert_array_equal(actual.mounting_wxyz, expected.mounting_wxyz)
    np.testing.assert_array_equal(actual.joint_position_m, expected.joint_position_m)


@pytest.mark.parametrize(
    ("segments", "cause"),
    [
        ("{}", "segments has no segment"),
        ("", "segments is null"),
        ("{thigh: {rotation_wxyz: [1, 0, 0, 0]}}", "segments has thigh, expected any of pelvis"),
        ("{trunk: }", "segments.trunk is null"),
        ("{trunk: {rotation_xyzw: [0, 0, 0, 1]}}", "segments.trunk.rotation_wxyz is missing"),
        ("{trunk: {rotation_wxyz: null, fixed: true}}", "since rotation_wxyz is null"),
        ("{trunk: {rotation_wxyz: [1, 0, 0, 0], fixed: 1}}", "fixed is 1, expected true or false"),
        ("{trunk: {rotation_wxyz: [1, 0, 0, 0], Fixd: true}}", "the key fixed, not Fixd"),
    ],
)
def test_version_2_error_names_the_cause(tmp_path, segments, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        load_calibration(write_version_2(tmp_path, segments))


def test_file_is_not_replaceable_by_calibration_without_its_fixed_mountings(tmp_path):
    path = write_version_2(tmp_path, HANDWRITTEN_SEGMENTS)
    check_replaceable(path, load_calibration(path))
    with pytest.raises(InputError, match="would lose the fixed mounting of thigh_l"):
        check_replaceable(path, load_calibration(VERSION_1))
