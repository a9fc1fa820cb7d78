import dataclasses
import json
import runpy

import numpy as np
import pytest
from click.testing import CliRunner

from imu_skeleton_tracking.cli.evaluate import command
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.evaluation.scores import score, score_files, score_motion
from imu_skeleton_tracking.io.motion_table import read_motion_table, write_motion_table
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.numerics.so3_batch import exp, from_axis_angle, multiply
from imu_skeleton_tracking.simulation import simulate


@pytest.fixture(scope="module")
def truth():
    return simulate(6.0, 0).truth


def create_motion(time_s, wxyz):
    motion = Motion.create_unknown(LOWER_BODY, time_s)
    motion.wxyz[:] = wxyz
    return motion


def test_scores_ignore_heading_and_quaternion_sign(truth):
    heading = from_axis_angle(2, np.random.default_rng(0).uniform(-4, 4, (len(truth), 1)))
    scores = score(-multiply(heading, truth.wxyz), truth.wxyz)
    assert dataclasses.astuple(scores)[:6] == pytest.approx([0, 0, 0, 0, 0, 1], abs=1e-4)


def test_offset_affects_flexion_but_not_waveform():
    upright = np.tile([1.0, 0, 0, 0], (10, LOWER_BODY.segment_count, 1))
    flexed = upright.copy()
    flexed[:, LOWER_BODY.shanks[0]] = from_axis_angle(1, np.radians(6))
    scores = score(flexed, upright)
    assert list(scores.per_joint_flexion.values()) == pytest.approx([0, 6, 6, 0, 0, 0])
    assert (scores.segment, scores.flexion, scores.waveform) == pytest.approx(
        (6 / 7, 2, 0), abs=1e-5
    )


def test_segments_and_joints_come_from_motion_model():
    model, time_s = LOWER_BODY_WITH_TRUNK, np.arange(10.0)
    upright = np.tile([1.0, 0, 0, 0], (10, model.segment_count, 1))
    motion = Motion.create_unknown(model, time_s)
    motion.wxyz[:] = upright
    motion.wxyz[:, model.segment_names.index("trunk")] = from_axis_angle(1, np.radians(6))
    scores = score_motion(motion, time_s, upright)
    assert (scores.per_segment["trunk"], scores.per_joint_flexion["lumbar"]) == pytest.approx(
        (6, 6)
    )


def test_always_withheld_segment_gives_nan(truth):
    without_foot = truth.wxyz.copy()
    without_foot[:, LOWER_BODY.feet[0]] = np.nan
    withheld, unreferenced = score(without_foot, truth.wxyz), score(truth.wxyz, without_foot)
    assert np.isnan(withheld.segment) and np.isnan(withheld.flexion) and withheld.coverage == 0
    assert unreferenced.flexion == 0 and unreferenced.coverage == 1


def test_frames_are_matched_by_time_in_any_order(truth):
    reversed_motion = create_motion(truth.time_s[299::-1] + 0.004, truth.wxyz[299::-1])
    scores = score_motion(reversed_motion, truth.time_s, truth.wxyz, start_s=2.0)
    assert (scores.flexion, scores.coverage) == pytest.approx((0, 0.25))


@pytest.mark.parametrize("name", ["kuopio/reference.csv", "neura/reference_anatomical.csv"])
def test_scores_match_independent_implementation(shared, tmp_path, name):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("scipy", minversion="1.14")
    path = shared / "recordings" / name
    reference, rng = read_motion_table(path), np.random.default_rng(1)
    segment_count = reference.model.segment_count
    errors_rad = rng.normal(0, 0.15, (segment_count, 3)) + rng.normal(
        0, 0.03, (len(reference), segment_count, 3)
    )
    wxyz = multiply(from_axis_angle(2, 2.0), multiply(reference.wxyz, exp(errors_rad)))
    wxyz[rng.random(wxyz.shape[:2]) < 0.03] = np.nan
    write_motion_table(
        create_motion(reference.time_s[20:] + 0.003, wxyz[20:]), tmp_path / "result.csv"
    )

    expected = runpy.run_path(str(shared / "score.py"))["score"](
        pandas.read_csv(tmp_path / "result.csv"), pandas.read_csv(path)
    )
    for metric, value in dataclasses.asdict(score_files(tmp_path / "result.csv", path)).items():
        assert value == pytest.approx(expected[metric], abs=0.006 if "per_" in metric else 1e-4)


@pytest.fixture
def paths(truth, tmp_path):
    wxyz = truth.wxyz.copy()
    wxyz[:300] = np.nan
    write_motion_table(create_motion(truth.time_s, wxyz), tmp_path / "result.csv")
    write_motion_table(truth, tmp_path / "reference.parquet")
    return [str(tmp_path / "result.csv"), str(tmp_path / "reference.parquet")]


def test_command_prints_text_or_json(paths):
    def run_command(*options):
        return CliRunner().invoke(command, [*paths, *options], catch_exceptions=False).output

    assert "coverage           0.50" in run_command()
    assert json.loads(run_command("--json", "--start", "3"))["coverage"] == 1
    assert json.loads(run_command("--json", "--end", "2"))["segment"] is None


def test_disjoint_time_ranges_are_rejected(paths, truth):
    with pytest.raises(InputError, match="covers 0 to 5.99 s, and nothing from 7"):
        score_files(*paths, start_s=7)
    write_motion_table(create_motion(truth.time_s + 100, truth.wxyz), paths[0])
    with pytest.raises(InputError, match="one clock"):
        score_files(*paths)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_absent_segments_are_left_out_and_each_chain_has_its_own_heading(truth, tmp_path, suffix):
    result = create_motion(truth.time_s, truth.wxyz)
    result.wxyz[:, 4:] = multiply(from_axis_angle(2, 1.0), result.wxyz[:, 4:])
    result.wxyz[:, LOWER_BODY.pelvis] = np.nan
    result.state[:, LOWER_BODY.pelvis] = SegmentState.ABSENT
    write_motion_table(result, tmp_path / f"result{suffix}")
    write_motion_table(truth, tmp_path / "reference.csv")
    scores = score_files(tmp_path / f"result{suffix}", tmp_path / "reference.csv")
    assert (scores.segment, scores.flexion, scores.coverage) == pytest.approx((0, 0, 1), abs=1e-3)


def test_trunk_columns_are_scored(tmp_path):
    motion = Motion.create_unknown(LOWER_BODY_WITH_TRUNK, np.arange(10.0))
    motion.wxyz[:] = [1, 0, 0, 0]
    write_motion_table(motion, tmp_path / "reference.csv")
    motion.wxyz[:, -1] = from_axis_angle(1, np.radians(6))
    write_motion_table(motion, tmp_path / "result.csv")
    scores = score_files(tmp_path / "result.csv", tmp_path / "reference.csv")
    assert scores.per_joint_flexion["lumbar"] == pytest.approx(6, abs=1e-3)
