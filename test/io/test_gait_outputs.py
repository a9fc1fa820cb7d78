"""The gait tables of `track`, and OpenSim files for each model and sensor set."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from command_line import imu_skeleton
from scipy.spatial.transform import Rotation

from benchmarks.gait_truth import true_result
from imu_skeleton_tracking import (
    ANGLE_NAMES,
    InputError,
    SegmentState,
    find_strides,
    simulate,
    write_result,
)
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.model.angles import compute_joint_angles
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.so3_batch import exp, multiply, to_matrix
from imu_skeleton_tracking.simulation import Stand, Turn, Walk


@pytest.fixture
def result():
    return true_result(simulate(9.0, seed=2))


@pytest.fixture
def result_with_trunk(result):
    model, source = LOWER_BODY_WITH_TRUNK, result.motion
    motion = Motion.create_unknown(model, source.time_s)
    trunk_wxyz = multiply(source.wxyz[:, :1], exp(np.array([0.2, 0.3, -0.4])))
    motion.wxyz[:] = np.concatenate([source.wxyz, trunk_wxyz], axis=1)
    motion.position_m[:, :-1], motion.state[:] = source.position_m, SegmentState.CALIBRATED
    motion.angles_rad[:] = compute_joint_angles(model, to_matrix(motion.wxyz))
    return replace(result, motion=motion)


def read_storage_file(path):
    return pd.read_csv(
        path, sep="\t", skiprows=path.read_text().splitlines().index("endheader") + 1
    )


def test_track_writes_strides_cycles_events_and_activity(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_imu_csv(simulate([Stand(1), Walk(7), Turn(120), Stand(1)], seed=2).frames, "walk.csv")
    tables = ("--strides", "s.csv", "--cycles", "c.parquet", "--events", "e.csv")
    run = imu_skeleton("track", "walk.csv", "-o", "out.csv", *tables)
    assert run.status == 0, run.stderr
    strides, events = pd.read_csv("s.csv"), pd.read_csv("e.csv")
    cycles = pd.DataFrame(pl.read_parquet("c.parquet").to_dict(as_series=False))
    assert list(cycles) == ["stride", "side", "steady", "percent", "time", *ANGLE_NAMES]
    assert cycles["percent"].tolist() == [*range(101)] * len(strides)
    peaks_deg = cycles[cycles["side"] == "l"].groupby("stride")["knee_angle_l"].max()
    np.testing.assert_allclose(peaks_deg, strides["knee_angle_max_deg"][peaks_deg.index], atol=1e-5)
    assert events["event"].tolist() == ["turn"]
    assert events["angle_deg"][0] == pytest.approx(120, abs=10)
    assert pd.read_csv("out.csv")["activity"][[50, 400]].tolist() == ["standing", "walking"]


def test_empty_tables_have_headers_and_notes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_imu_csv(simulate([Stand(3)], seed=2).frames, "stand.csv")
    run = imu_skeleton("track", "stand.csv", "--cycles", "c.csv", "--events", "e.csv")
    assert run.status == 0 and "no complete stride" in run.stderr and "no turn" in run.stderr
    assert pd.read_csv("c.csv").empty and "duration_s" in pd.read_csv("e.csv")
    assert imu_skeleton("track", "stand.csv", "--events", "stand.csv").status == 2


def test_gait2392_has_negative_knee_and_no_patella(result, tmp_path):
    tables = {}
    for name in ("opensense", "gait2392"):
        assert write_result(result, tmp_path / "walk.mot", opensim_model=name) == ()
        tables[name] = read_storage_file(tmp_path / "walk.mot")
    assert tables["gait2392"]["knee_angle_r"].min() < -50
    np.testing.assert_array_equal(
        tables["gait2392"]["knee_angle_l"], -tables["opensense"]["knee_angle_l"]
    )
    assert {*tables["opensense"]} - {*tables["gait2392"]} == {
        "knee_angle_r_beta",
        "knee_angle_l_beta",
    }
    with pytest.raises(InputError, match="opensim_model='arm26', expected one of opensense"):
        write_result(result, tmp_path / "walk.mot", opensim_model="arm26")


def test_rajagopal_note_names_clamped_pelvis_coordinates(result, tmp_path):
    (note,) = write_result(result, tmp_path / "walk.mot", opensim_model="rajagopal")
    assert "ranges of pelvis_tx: unclamp them in Rajagopal2016.osim" in note


def test_opensim_files_leave_out_segments_without_sensors(result, tmp_path):
    motion = result.motion
    is_absent = ~np.isin(motion.model.segment_names, ["thigh_l", "shank_l"])
    motion.state[:, is_absent], motion.wxyz[:, is_absent] = SegmentState.ABSENT, np.nan
    (note,) = write_result(result, tmp_path / "knee.mot")
    table = read_storage_file(tmp_path / "knee.mot")
    assert list(table) == ["time", "knee_angle_l", "knee_angle_l_beta"] and table.notna().all(
        axis=None
    )
    assert "pelvis_tilt" in note and "ankle_angle_l" in note and "knee_angle_l" not in note
    (note,) = write_result(result, tmp_path / "knee.sto")
    assert list(read_storage_file(tmp_path / "knee.sto")) == ["time", "femur_l_imu", "tibia_l_imu"]
    assert "pelvis_imu" in note


def test_trunk_is_in_every_table(result_with_trunk, tmp_path):
    (note,) = write_result(result_with_trunk, tmp_path / "walk.mot")
    assert "locks the lumbar" in note and "lumbar_bending" in read_storage_file(
        tmp_path / "walk.mot"
    )
    write_result(result_with_trunk, tmp_path / "walk.sto")
    assert "torso_imu" in read_storage_file(tmp_path / "walk.sto")
    write_result(result_with_trunk, tmp_path / "walk.csv")
    assert {"lumbar_rotation", "lumbar_rotation_std", "trunk_qw", "trunk_state"} < {
        *pd.read_csv(tmp_path / "walk.csv")
    }
    strides = find_strides(result_with_trunk)
    assert np.isfinite(strides.columns()["lumbar_extension_range_deg"]).all()


@pytest.mark.opensim
def test_lumbar_coordinates_orient_torso_in_opensim(opensim, shared, result_with_trunk, tmp_path):
    write_result(result_with_trunk, tmp_path / "walk.mot")
    model = opensim.Model(str(shared / "formats/rajagopal/Rajagopal2015_opensense.osim"))
    state = model.initSystem()
    for name, value_deg in read_storage_file(tmp_path / "walk.mot").iloc[400, 1:].items():
        model.getCoordinateSet().get(name).setLocked(state, False)
        model.getCoordinateSet().get(name).setValue(state, np.radians(value_deg), False)
    model.realizePosition(state)
    R = model.getBodySet().get("torso").getTransformInGround(state).R()
    R_opensim_world = Rotation.from_euler("x", -90, degrees=True).as_matrix()
    actual = (
        R_opensim_world.T @ [[R.get(i, j) for j in range(3)] for i in range(3)] @ R_opensim_world
    )
    np.testing.assert_allclose(actual, to_matrix(result_with_trunk.motion.wxyz[400, -1]), atol=1e-5)


def test_table_has_standard_deviations_in_degrees(result, tmp_path):
    result.motion.angle_std_rad[:] = np.radians(np.arange(len(ANGLE_NAMES)))
    write_result(result, tmp_path / "walk.csv")
    row = pd.read_csv(tmp_path / "walk.csv").iloc[0]
    assert [row[f"{name}_std"] for name in ANGLE_NAMES] == list(range(len(ANGLE_NAMES)))
