"""What counts as a stride, the stride columns that need the skeleton, and the cycles."""

import numpy as np
import pytest

from benchmarks.gait_truth import (
    compute_clearance_errors,
    compute_step_errors,
    read_checked_frames,
    read_markers,
    true_result,
)
from imu_skeleton_tracking import ANGLE_NAMES, find_cycles, find_strides, read_recording, track
from imu_skeleton_tracking.simulation import Stairs, Stand, Walk, simulate, simulate_clip
from imu_skeleton_tracking.simulation.clip import load_clip


@pytest.fixture
def walk():
    return simulate([Stand(1), Walk(10, style="asymmetric", turn_deg_s=5), Stand(1)], seed=1)


@pytest.mark.parametrize("name", ["01/01_01", "14/14_07", "14/14_08", "14/14_20_p3"])
def test_two_footed_jumps_are_not_steady_strides(shared, name):
    jumps = simulate_clip(load_clip(shared / f"motion/cmu/{name}.npz"))
    strides = find_strides(jumps.checked_frames)
    assert not (strides.steady & (strides.double_support_share > 0.5)).any()
    assert not (np.abs(np.log(strides.step_time_symmetry[strides.steady])) > 0.7).any()


def test_real_chair_rises_have_no_strides(shared):
    paths = list(shared.glob("recordings/kiel/*/chairrise_fast/imu.csv"))
    assert [len(find_strides(read_checked_frames(path))) for path in paths] == [0] * 5


def test_strides_on_stairs_are_not_steady():
    strides = find_strides(simulate([Stand(1), Stairs(10)], seed=1).checked_frames)
    assert len(strides) > 10 and not strides.steady.any()


def test_real_stance_share_at_preferred_speed(shared):
    paths = shared.glob("recordings/kiel/*/walk_preferred/imu.csv")
    tables = [find_strides(read_checked_frames(path)) for path in paths]
    assert 0.6 < np.median(np.concatenate([s.stance_share[s.steady] for s in tables])) < 0.64


def test_steps_match_true_heels(walk):
    errors_m = compute_step_errors(
        find_strides(true_result(walk)), walk.time_s, walk.heel_m[..., :2]
    )
    assert len(errors_m) > 6 and np.abs(errors_m).max() < 0.01


def test_real_steps_and_clearance_match_markers(shared):
    directory = shared / "recordings"
    strides = find_strides(track(read_recording(directory / "neura/imu.csv")))
    errors_m = compute_step_errors(strides, *read_markers(directory / "neura", 0, "xy"))
    assert len(errors_m) >= 4 and (np.sqrt(np.mean(errors_m**2, axis=0)) < 0.06).all()
    strides = find_strides(read_checked_frames(directory / "feet_only/imu.csv"))
    errors_m = compute_clearance_errors(strides, directory / "feet_only")
    assert len(errors_m) > 45 and np.sqrt(np.mean(errors_m**2)) < 0.015


def test_extremes_and_cycles_are_those_of_the_stride(walk):
    result = true_result(walk)
    cycles = find_cycles(result)
    columns = cycles.strides.columns()
    for index, side in enumerate(columns["side"]):
        knee = ANGLE_NAMES.index(f"knee_angle_{side}")
        start_s, end_s = columns["heel_strike_s"][index], columns["next_heel_strike_s"][index]
        knee_deg = np.degrees(walk.truth.angles_rad[:, knee])
        expected_deg = np.interp(np.linspace(start_s, end_s, 101), walk.time_s, knee_deg)
        np.testing.assert_allclose(cycles.angles_deg[index, :, knee], expected_deg)
        stride_deg = knee_deg[(walk.time_s >= start_s) & (walk.time_s <= end_s)]
        assert columns["knee_angle_max_deg"][index] == pytest.approx(stride_deg.max(), abs=0.3)
        assert columns["knee_angle_range_deg"][index] == pytest.approx(np.ptp(stride_deg), abs=0.6)


def test_withheld_segment_gives_no_extreme_and_no_step(walk):
    result = true_result(walk)
    result.motion.wxyz[:, walk.model.thighs[0]] = np.nan
    result.motion.angles_rad[500, ANGLE_NAMES.index("knee_angle_r")] = np.nan
    strides = find_strides(result)
    is_affected = (
        (strides.foot == 0) & (strides.heel_strike_s < 5) & (strides.next_heel_strike_s > 5)
    )
    np.testing.assert_array_equal(np.isnan(strides.columns()["knee_angle_max_deg"]), is_affected)
    assert np.isnan([strides.step_length_m, strides.step_width_m]).all()
