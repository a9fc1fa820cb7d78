"""Calibration and parameter files."""

import dataclasses
import functools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from imu_skeleton_tracking import InputError, Parameters, load_calibration, save_calibration
from imu_skeleton_tracking.io.config.parameter_file import load_parameters

# Written by release 0.1.0. Do not regenerate it: it represents the files that users have.
VERSION_1 = Path(__file__).with_name("calibration_version_1.yaml")
ROOT = Path(__file__).parents[2]


def get_arrays(calibration):
    arrays = [value for value in vars(calibration).values() if isinstance(value, np.ndarray)]
    return [*arrays, calibration.dimensions.bones_m]


def test_version_1_file_loads():
    calibration, document = load_calibration(VERSION_1), yaml.safe_load(VERSION_1.read_text())
    shank = document["segments"]["shank_l"]
    assert calibration.mounting_wxyz[5].tolist() == shank["rotation_wxyz"]
    assert calibration.mounting_covariance_rad2[5].tolist() == shank["covariance_rad2"]
    assert calibration.gyroscope_bias_rad_s[5].tolist() == shank["gyroscope_bias_rad_s"]
    assert calibration.joint_position_m[4, 1].tolist() == shank["joints"]["knee_l"]["position_m"]
    assert calibration.joint_position_m[5, 0].tolist() == shank["joints"]["ankle_l"]["position_m"]
    assert calibration.dimensions.bones_m[4] == document["lengths_m"]["shank_l"]


def test_version_1_file_saves_unchanged(tmp_path):
    save_calibration(load_calibration(VERSION_1), tmp_path / "c.yaml")
    assert (tmp_path / "c.yaml").read_text() == VERSION_1.read_text()


def test_unknown_calibration_keys_are_ignored(tmp_path):
    values = {
        "wearer": "Ann",
        "segments.arm": 1,
        "segments.pelvis.joints.neck": [],
        "lengths_m.arm": 9,
    }
    actual = load_calibration(write_modified_calibration(tmp_path, values))
    np.testing.assert_equal(get_arrays(actual), get_arrays(load_calibration(VERSION_1)))


def test_error_on_nested_yaml_aliases_is_short(tmp_path):
    value = [0.0]
    for _ in range(40):
        value = [value] * 3
    with pytest.raises(InputError, match="covariance_rad2") as error:
        load_calibration(
            write_modified_calibration(tmp_path, {"segments.pelvis.covariance_rad2": value})
        )
    assert len(str(error.value)) < len(str(tmp_path)) + 300


def test_pydantic_is_imported_only_to_read_settings():
    script = (
        "import sys, imu_skeleton_tracking.io.readers.read\n"
        "from imu_skeleton_tracking.io.config import calibration_file, parameter_file\n"
        "assert 'pydantic' not in sys.modules\n"
        "calibration_file.load_calibration(sys.argv[1])\n"
        "assert 'pydantic' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, VERSION_1], cwd=ROOT, check=True)


def test_calibration_round_trip_keeps_values_and_nan(tmp_path):
    calibration = load_calibration(VERSION_1)
    for values in get_arrays(calibration)[:-1]:
        values[3] = np.nan
    save_calibration(calibration, tmp_path / "c.yaml")
    loaded = load_calibration(tmp_path / "c.yaml")
    for actual, expected in zip(get_arrays(loaded), get_arrays(calibration), strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_truncated_calibration_is_refused(tmp_path):
    text, path = VERSION_1.read_text().rstrip(), tmp_path / "truncated.yaml"
    for length in [*range(0, len(text), 499), *range(len(text) - 4, len(text))]:
        path.write_text(text[:length])
        with pytest.raises(InputError, match="truncated.yaml"):
            load_calibration(path)


@pytest.mark.parametrize(
    ("key_path", "value", "cause"),
    [
        ("format_version", 3, "format_version 3 is newer"),
        ("format_version", "one", "expected `format_version: 2`"),
        ("segments.foot_r", {}, "segments.foot_r.rotation_wxyz is missing"),
        ("segments.foot_r", [], "segments.foot_r is [], expected lines like"),
        ("segments.foot_r.joints", {}, "segments.foot_r.joints.ankle_r is missing"),
        (
            "segments.foot_r.rotation_wxyz",
            [0, 0, 0, 0],
            "is [0, 0, 0, 0], expected a quaternion of norm 1",
        ),
        ("segments.foot_r.rotation_wxyz", [1, 0, 0], "is [1, 0, 0], expected 4 numbers"),
        ("segments.foot_r.rotation_wxyz", [True, 0, 0, 0], "expected 4 numbers"),
        ("segments.foot_r.rotation_wxyz", [1, 0, "x", 0], "expected 4 numbers"),
        ("segments.foot_r.rotation_wxyz", [1, 0, float("nan"), 0], "expected 4 numbers"),
        ("segments.foot_r.covariance_rad2", None, "covariance_rad2 is null, expected a covariance"),
        ("segments.foot_r.covariance_rad2", (-np.eye(3)).tolist(), "positive semidefinite"),
        ("lengths_m.thigh_r", 42, "lengths_m.thigh_r is 42, expected 0.01 to 2 m"),
        ("lengths_m.thigh_r", 10**400, "expected 0.01 to 2 m"),
        ("lengths_m.thigh_r", 1e-300, "thigh_r is 1e-300"),
        ("lengths_m.thigh_r", float("inf"), "thigh_r is inf"),
        ("lengths_m.thigh_r", "nan", "thigh_r is 'nan'"),
        ("segments.foot_r.gyroscope_bias_rad_s", [0, None, 0], "expected 3 numbers"),
        ("segments.foot_r.covariance_rad2", (1e308 * np.eye(3)).tolist(), "3 by 3 numbers within"),
    ],
)
def test_calibration_error_names_key_value_and_expectation(tmp_path, key_path, value, cause):
    with pytest.raises(InputError, match=f"c.yaml.*{re.escape(cause)}"):
        load_calibration(write_modified_calibration(tmp_path, {key_path: value}))


def write_modified_calibration(directory, values):
    document = yaml.safe_load(VERSION_1.read_text())
    for dotted_key, value in values.items():
        *parents, last = dotted_key.split(".")
        functools.reduce(dict.get, parents, document)[last] = value
    (directory / "c.yaml").write_text(yaml.safe_dump(document))
    return directory / "c.yaml"


@pytest.mark.parametrize(
    ("lengths_m", "expected_m"),
    [
        ([None, 0.36, None, 0.36, 0.36], [0.15, 0.36, 0.36, 0.36, 0.36]),
        ([0.2, None, None, None, None], [0.2, 0.42, 0.42, 0.42, 0.42]),
    ],
)
def test_null_length_takes_standard_proportion(tmp_path, lengths_m, expected_m):
    names = ("hip_width", "thigh_r", "shank_r", "thigh_l", "shank_l")
    values = {"lengths_m": dict(zip(names, lengths_m, strict=True))}
    calibration = load_calibration(write_modified_calibration(tmp_path, values))
    np.testing.assert_allclose(calibration.dimensions.bones_m, expected_m)


def test_joint_position_without_covariance_is_unknown(tmp_path):
    values = {"segments.shank_l.joints.knee_l.covariance_m2": None}
    calibration = load_calibration(write_modified_calibration(tmp_path, values))
    assert np.argwhere(np.isnan(calibration.joint_position_m).any(axis=2)).tolist() == [[4, 1]]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 10**400], ids=range(4))
def test_non_finite_parameters_are_refused(value):
    for name, default in vars(Parameters()).items():
        if isinstance(default, float):
            with pytest.raises(InputError, match=f"{name} is .* expected a finite number"):
                Parameters(**{name: value})


def test_crash_during_save_keeps_previous_file(tmp_path):
    path = tmp_path / "c.yaml"
    path.write_bytes(VERSION_1.read_bytes())
    script = (
        "import os, sys, imu_skeleton_tracking as imu\n"
        "os.fsync = lambda _: os._exit(9)\n"
        "imu.save_calibration(imu.load_calibration(sys.argv[1]), sys.argv[2])"
    )
    other = tmp_path / "other.yaml"
    other.write_text(VERSION_1.read_text().replace("hip_width: 0.", "hip_width: 0.1"))
    assert subprocess.run([sys.executable, "-c", script, other, path], cwd=ROOT).returncode == 9
    assert path.read_bytes() == VERSION_1.read_bytes()


@pytest.mark.parametrize(
    "text",
    [
        "method: baseline\nmax_latency_s: 5e-2",
        "/**: {ros__parameters: {method: baseline, max_latency_s: 0.05, frame_prefix: a_}}",
        "/**: {ros__parameters: {method: baseline, max_latency_s: 0.01}}\n"
        "ann: {tracker_node: {ros__parameters: {max_latency_s: 0.05}}}\n"
        "planner: {ros__parameters: {method: astar}}",
    ],
)
def test_parameters_load_from_flat_and_ros_files(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    assert load_parameters(tmp_path / "p.yaml") == Parameters(method="baseline", max_latency_s=0.05)


def test_shipped_parameter_file_equals_defaults():
    loaded = dataclasses.asdict(load_parameters(ROOT / "config/parameters.yaml"))
    for name, default in dataclasses.asdict(Parameters()).items():
        assert loaded[name] in (default, ("",)), name


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("heigth_m: 1.7", "heigth_m is not a parameter, expected height_m"),
        ("/**: {ros__parameters: {heigth_m: 1.7}}", "expected height_m"),
        ("height_m: 1,72", "height_m is '1,72', expected a finite number"),
        ("height_m: true", "height_m is True, expected a finite number"),
        ("level_floor: 1", "level_floor is 1, expected true or false"),
        ("acceleration_in_g: [[all]]", "acceleration_in_g is .* expected a list"),
        ("height_m: 172", "height_m is 172"),
        ("method: fused\nmethod: baseline", "given twice"),
        ("planner: {ros__parameters: {}}", "no ros__parameters under"),
        ("method: [", "damaged parameter file: line"),
    ],
)
def test_parameter_error_names_cause(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=f"p.yaml.*{cause}"):
        load_parameters(tmp_path / "p.yaml")
