"""Each output format, read back by a third-party program."""

import copy
import dataclasses

import numpy as np
import pandas as pd
import pybvh
import pytest
import yourdfpy
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from imu_skeleton_tracking import (
    ANGLE_NAMES,
    SEGMENTS,
    InputError,
    SegmentState,
    simulate,
    track,
    write_result,
)
from imu_skeleton_tracking.io.motion_table import read_motion_table
from imu_skeleton_tracking.io.suffixes import RESULT_SUFFIXES
from imu_skeleton_tracking.io.writers.opensim import BODIES
from imu_skeleton_tracking.numerics import mapped_array
from imu_skeleton_tracking.simulation import Stand, Walk

SAMPLED_ROWS = range(0, 900, 60)
GAP_ROWS = slice(200, 250)
R_OPENSIM_WORLD = Rotation.from_euler("x", -90, degrees=True)
R_BVH_WORLD = Rotation.from_matrix([[0, 1, 0], [0, 0, 1], [1, 0, 0]])


@pytest.fixture(scope="module")
def result():
    """A walk with more than a full turn."""
    return track(simulate([Stand(1), Walk(9, turn_deg_s=50)], seed=4).recording)


@pytest.fixture
def result_with_gap(result):
    """The same walk, with the right shank withheld for half a second."""
    modified = copy.deepcopy(result)
    motion = modified.motion
    shank = SEGMENTS.index("shank_r")
    subtree = motion.model.get_subtree(shank)
    angles = [3 * joint + axis for joint in motion.model.get_joints(shank) for axis in range(3)]
    motion.wxyz[GAP_ROWS, shank] = np.nan
    motion.position_m[GAP_ROWS, subtree] = motion.in_parent[GAP_ROWS, subtree] = np.nan
    motion.angles_rad[GAP_ROWS, angles] = motion.angle_rates_rad_s[GAP_ROWS, angles] = np.nan
    motion.state[GAP_ROWS, shank] = SegmentState.LOST
    return modified


def select_rows(result, rows):
    return dataclasses.replace(result, motion=result.motion[rows])


def create_rotation(wxyz):
    return Rotation.from_quat(np.roll(wxyz, -1, axis=-1))


def compute_distance_deg(a, b):
    return np.degrees((a.inv() * b).magnitude())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_table_round_trip_keeps_rows_and_nan_values(result_with_gap, tmp_path, suffix):
    path, motion = tmp_path / f"walk [1].{suffix}", result_with_gap.motion
    assert write_result(result_with_gap, path) == ()
    loaded = read_motion_table(path)
    np.testing.assert_array_equal(loaded.time_s, motion.time_s)
    np.testing.assert_allclose(loaded.wxyz, motion.wxyz, atol=1e-6)
    np.testing.assert_allclose(loaded.position_m, motion.position_m, atol=1e-5)
    np.testing.assert_allclose(loaded.angles_rad, motion.angles_rad, atol=1e-5)
    assert [file.name for file in tmp_path.iterdir()] == [path.name]


@pytest.mark.parametrize(
    ("suffix", "live"),
    [("csv", False), ("csv", True), ("mot", False), ("sto", False), ("bvh", False)],
)
def test_output_is_independent_of_chunk_length(
    result_with_gap, tmp_path, monkeypatch, suffix, live
):
    expected, actual = tmp_path / f"whole.{suffix}", tmp_path / f"chunked.{suffix}"
    write_result(result_with_gap, expected, live=live)
    monkeypatch.setattr(mapped_array, "CHUNK_LENGTH", 130)
    write_result(result_with_gap, actual, live=live)
    assert actual.read_bytes() == expected.read_bytes()


def test_csv_has_state_names_degrees_and_empty_cells(result_with_gap, tmp_path):
    write_result(result_with_gap, tmp_path / "walk.csv")
    table = pd.read_csv(tmp_path / "walk.csv", dtype=str, keep_default_na=False)
    columns = ["calibrated", "shank_r_state", "shank_r_qw", "knee_angle_r"]
    assert table.loc[GAP_ROWS.start, columns].tolist() == ["0", "lost", "", ""]
    assert table.loc[GAP_ROWS.stop, columns[:2]].tolist() == ["1", "calibrated"]
    assert 50 < table["knee_angle_l"].astype(float).max() < 80
    assert 6 <= (table["heel_strike_l"] == "1").sum() <= 10


def test_zero_quaternion_in_reference_is_refused(tmp_path):
    (tmp_path / "r.csv").write_text("time,pelvis_qw,pelvis_qx,pelvis_qy,pelvis_qz\n0.5,0,0,0,0\n")
    with pytest.raises(InputError, match="at time 0.5 the quaternion of pelvis has norm 0"):
        read_motion_table(tmp_path / "r.csv")


@pytest.mark.opensim
def test_mot_kinematics_match_motion_in_opensim(opensim, shared, result_with_gap, tmp_path):
    write_result(result_with_gap, tmp_path / "walk.mot")
    model = opensim.Model(str(shared / "formats/rajagopal/Rajagopal2015_opensense.osim"))
    state = model.initSystem()
    table = opensim.TimeSeriesTable(str(tmp_path / "walk.mot"))
    model.getSimbodyEngine().convertDegreesToRadians(table)
    assert opensim.Storage(str(tmp_path / "walk.mot")).getSize() == len(result_with_gap.motion)
    values = pd.DataFrame(table.getMatrix().to_numpy(), columns=table.getColumnLabels())
    assert values["knee_angle_r"][GAP_ROWS].isna().all() and values["knee_angle_l"].notna().all()
    np.testing.assert_allclose(values["knee_angle_l_beta"], values["knee_angle_l"], atol=1e-5)
    assert (
        np.ptp(values["pelvis_rotation"]) > 2 * np.pi > 50 * values["pelvis_rotation"].diff().max()
    )

    chain = result_with_gap.motion.model
    parents, children = chain.joint_segments[[*chain.knees, *chain.ankles]].T
    for row in set(SAMPLED_ROWS) - set(range(GAP_ROWS.start, GAP_ROWS.stop)):
        for name, value in values.iloc[row].items():
            model.getCoordinateSet().get(name).setClamped(state, False)
            model.getCoordinateSet().get(name).setValue(state, value, False)
        model.realizePosition(state)
        poses = [model.getBodySet().get(body).getTransformInGround(state) for body in BODIES]
        matrices = [[[p.R().get(i, j) for j in range(3)] for i in range(3)] for p in poses]
        actual = R_OPENSIM_WORLD.inv() * Rotation.from_matrix(matrices) * R_OPENSIM_WORLD
        expected = create_rotation(result_with_gap.motion.wxyz[row])
        assert compute_distance_deg(actual, expected)[[chain.pelvis, *chain.thighs]].max() < 0.01
        flexions = [
            (rotations[parents].inv() * rotations[children]).as_euler("YXZ", degrees=True)[:, 0]
            for rotations in (actual, expected)
        ]
        np.testing.assert_allclose(*flexions, atol=1)
        mid_hip_m = R_OPENSIM_WORLD.inv().apply(
            np.mean([poses[thigh].p().to_numpy() for thigh in chain.thighs], axis=0)
        )
        np.testing.assert_allclose(
            mid_hip_m, result_with_gap.motion.position_m[row, chain.pelvis], atol=1e-3
        )


@pytest.mark.opensim
def test_sto_orientations_match_motion_in_opensim(opensim, result_with_gap, tmp_path):
    write_result(result_with_gap, tmp_path / "walk.sto")
    table = opensim.TimeSeriesTableQuaternion(str(tmp_path / "walk.sto"))
    assert table.getColumnLabels()[2] == "tibia_r_imu"

    def read_wxyz(row):
        cells = table.getRowAtIndex(row)
        return np.array(
            [[cells.getElt(0, body).get(i) for i in range(4)] for body in range(len(BODIES))]
        )

    actual = R_OPENSIM_WORLD.inv() * create_rotation(read_wxyz(500)) * R_OPENSIM_WORLD
    assert (
        compute_distance_deg(actual, create_rotation(result_with_gap.motion.wxyz[500])).max()
        < 0.001
    )
    assert np.isnan(read_wxyz(GAP_ROWS.start)).any(axis=1).tolist() == [
        s == "shank_r" for s in SEGMENTS
    ]


def test_mot_keeps_out_of_range_angles_and_drops_non_monotonic_rows(result_with_gap, tmp_path):
    result_with_gap.motion.angles_rad[0, ANGLE_NAMES.index("knee_angle_l")] = np.radians(-12)
    (note,) = write_result(select_rows(result_with_gap, [0, 1, 1, 3, 2, 4]), tmp_path / "walk.mot")
    table = pd.read_csv(tmp_path / "walk.mot", sep="\t", skiprows=6)
    assert "2 rows were dropped" in note and "nRows=4" in (tmp_path / "walk.mot").read_text()
    assert table["time"].tolist() == [0, 0.01, 0.03, 0.04] and table["knee_angle_l"][0] == -12


def assert_bvh_matches(path, motion, first_row, tolerance_m, tolerance_deg):
    bvh = pybvh.read_bvh_file(path)
    assert tuple(bvh.joint_names) == SEGMENTS and bvh.frame_time == pytest.approx(0.01)
    expected_m = R_BVH_WORLD.apply(motion.position_m[first_row:].reshape(-1, 3))
    np.testing.assert_allclose(
        bvh.joint_positions().reshape(-1, 3) / 100, expected_m, atol=tolerance_m
    )
    world = bvh.to_rotmat()[1].copy()
    for parent, child in motion.model.joint_segments:
        world[:, child] = world[:, parent] @ world[:, child]
    actual = R_BVH_WORLD.inv() * Rotation.from_matrix(world.reshape(-1, 3, 3)) * R_BVH_WORLD
    assert (
        compute_distance_deg(actual, create_rotation(motion.wxyz[first_row:].reshape(-1, 4))).max()
        < tolerance_deg
    )


def test_bvh_kinematics_match_motion(result, tmp_path):
    assert write_result(result, tmp_path / "walk.bvh") == ()
    assert_bvh_matches(
        tmp_path / "walk.bvh", result.motion, 0, tolerance_m=1e-4, tolerance_deg=0.01
    )


def test_bvh_contains_longest_tracked_interval(result_with_gap, tmp_path):
    (note,) = write_result(result_with_gap, tmp_path / "walk.bvh")
    assert "holds 2.500 to" in note
    assert_bvh_matches(
        tmp_path / "walk.bvh",
        result_with_gap.motion,
        GAP_ROWS.stop,
        tolerance_m=1e-4,
        tolerance_deg=0.01,
    )


def test_bvh_interpolates_missing_rows(result, tmp_path):
    rows = np.delete(np.arange(len(result.motion)), [122, 300, 301, 305, 610])
    write_result(select_rows(result, rows), tmp_path / "walk.bvh")
    assert_bvh_matches(tmp_path / "walk.bvh", result.motion, 0, tolerance_m=5e-3, tolerance_deg=1)


def test_urdf_kinematics_match_motion(result, tmp_path):
    write_result(result, tmp_path / "wearer.urdf")
    robot, motion = yourdfpy.URDF.load(str(tmp_path / "wearer.urdf")), result.motion
    assert robot.validate() and robot.base_link == "human_pelvis"
    assert tuple(robot.actuated_joint_names) == ANGLE_NAMES
    for row in SAMPLED_ROWS:
        robot.update_cfg(motion.angles_rad[row])
        poses = np.array([robot.get_transform(f"human_{segment}") for segment in SEGMENTS])
        pelvis = create_rotation(motion.wxyz[row, 0])
        positions_m = motion.position_m[row, 0] + pelvis.apply(poses[:, :3, 3])
        np.testing.assert_allclose(positions_m, motion.position_m[row], atol=1e-5)
        actual = pelvis * Rotation.from_matrix(poses[:, :3, :3])
        assert compute_distance_deg(actual, create_rotation(motion.wxyz[row])).max() < 0.001


@pytest.mark.parametrize("suffix", ["mcap", "db3"])
def test_bag_omits_transforms_and_markers_of_withheld_segments(result_with_gap, tmp_path, suffix):
    path, motion = tmp_path / f"walk.{suffix}", result_with_gap.motion
    for _ in range(2):  # the second replaces the first
        write_result(
            select_rows(result_with_gap, slice(GAP_ROWS.start - 3, GAP_ROWS.stop + 3)), path
        )
    topics = {}
    with AnyReader([path]) as reader:
        for connection, time_ns, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, {})[round(time_ns / 1e7)] = message

    for row in GAP_ROWS.start - 1, GAP_ROWS.start:
        joints = topics["/skeleton/joint_states"][row]
        assert tuple(joints.name) == ANGLE_NAMES
        assert joints.header.stamp.sec * 100 + joints.header.stamp.nanosec / 1e7 == row
        np.testing.assert_array_equal(joints.position, motion.angles_rad[row])
    frames = {transform.child_frame_id for transform in topics["/tf"][GAP_ROWS.start].transforms}
    assert frames == {f"human_{name}" for name in SEGMENTS if name not in ("shank_r", "foot_r")}
    deleted_frames = {
        row: {marker.header.frame_id for marker in message.markers if marker.action == 2}
        for row, message in topics["/skeleton/markers"].items()
    }
    assert (
        deleted_frames[GAP_ROWS.start] == {"human_shank_r", "human_foot_r"}
        and not deleted_frames[GAP_ROWS.stop]
    )

    world = {"human_odom": (Rotation.identity(), np.zeros(3))}
    for index, transform in enumerate(topics["/tf"][GAP_ROWS.stop].transforms):
        rotation, origin_m = world[transform.header.frame_id]
        q, t = transform.transform.rotation, transform.transform.translation
        origin_m = origin_m + rotation.apply([t.x, t.y, t.z])
        rotation = rotation * Rotation.from_quat([q.x, q.y, q.z, q.w])
        world[transform.child_frame_id] = rotation, origin_m
        np.testing.assert_allclose(origin_m, motion.position_m[GAP_ROWS.stop, index], atol=1e-9)
        assert (
            compute_distance_deg(rotation, create_rotation(motion.wxyz[GAP_ROWS.stop, index]))
            < 0.001
        )


@pytest.mark.parametrize("suffix", ["bvh", "urdf"])
def test_formats_without_nan_refuse_missing_segment(result_with_gap, tmp_path, suffix):
    result_with_gap.calibration.mounting_wxyz[SEGMENTS.index("shank_r")] = np.nan
    with pytest.raises(InputError, match="not written"):
        write_result(select_rows(result_with_gap, GAP_ROWS), tmp_path / f"walk.{suffix}")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", RESULT_SUFFIXES)
def test_output_path_may_contain_special_characters(result, tmp_path, suffix):
    name, short_result = "out #1 ?a=%25 [b]*", select_rows(result, slice(300, 320))
    path = tmp_path / name / f"{name}{suffix}"
    write_result(short_result, path)
    assert list(tmp_path.iterdir()) == [path.parent]
    assert all(file.name.startswith(name) for file in path.parent.iterdir())
    if suffix in (".csv", ".parquet"):
        assert len(read_motion_table(path)) == 20
    elif suffix in (".db3", ".mcap"):
        with AnyReader([path.rename(tmp_path / f"plain{suffix}")]) as reader:
            assert reader.topics["/tf"].msgcount == 20
    else:
        assert path.stat().st_size > 1000
