"""The stride table and the offline phase."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.gait_truth import (
    compare_with_markers,
    compute_length_errors,
    match_events,
    read_checked_frames,
    read_reference_events,
)
from imu_skeleton_tracking.gait.analysis import analyze_gait
from imu_skeleton_tracking.gait.detector import GaitDetector
from imu_skeleton_tracking.gait.result_analysis import find_strides
from imu_skeleton_tracking.model.lower_body import LOWER_BODY
from imu_skeleton_tracking.simulation import Run, Stand, Walk, simulate
from imu_skeleton_tracking.timing.frames import Condition


@pytest.fixture(scope="module")
def walk():
    return simulate([Stand(2), Walk(16, 1.1, style="asymmetric"), Stand(2)], seed=1)


@pytest.mark.parametrize(("name", "count"), [("feet_only", 50), ("neura", 5)])
def test_real_stride_lengths_match_heel_markers(shared, name, count):
    directory = shared / "recordings" / name
    comparison = compare_with_markers(
        find_strides(read_checked_frames(directory / "imu.csv")), directory
    )
    assert comparison.count >= count and (
        comparison.missed_count,
        comparison.false_positive_count,
    ) == (0, 0)
    assert comparison.rms < 0.03


def test_real_events_match_markers(shared):
    directory = shared / "recordings/feet_only"
    phases = GaitDetector().update(read_checked_frames(directory / "imu.csv"))
    for column, detected_s in ("ic", phases.heel_strike_s), ("tc", phases.toe_off_s):
        comparison = match_events(list(detected_s.T), read_reference_events(directory, column))
        assert comparison.missed_count == 0 and comparison.rms < 0.025


@pytest.mark.parametrize("name", ["imu_a", "imu_b", "imu_c"])
def test_parkinsonian_strides_alternate_and_cover_recording(shared, name):
    frames = read_checked_frames(shared / f"recordings/parkinson/{name}.csv")
    strides = find_strides(frames)
    assert (np.diff(strides.foot) != 0).mean() > 0.95
    assert strides.stride_time_s.sum() / 2 > 0.9 * np.ptp(frames.time_s)
    assert np.nanmax(strides.stride_length_m) < 1.5 and np.median(strides.stance_share) > 0.6


def test_stride_table_matches_ground_truth(walk):
    strides = find_strides(walk.checked_frames)
    assert len(strides) == sum(len(times_s) - 1 for times_s in walk.heel_strikes_s)
    assert (np.diff(strides.heel_strike_s) > 0).all() and not strides.steady[-1]
    assert np.abs(compute_length_errors(strides, walk.time_s, walk.heel_m)).max() < 0.04

    def get_steady_median(values):
        return np.nanmedian(values[strides.steady])

    stride_s = np.median(np.diff(walk.heel_strikes_s[0]))
    contact = walk.contact[(walk.time_s > 6) & (walk.time_s < 6 + 6 * stride_s)]
    assert get_steady_median(strides.speed_m_s) == pytest.approx(1.1, abs=0.05)
    assert get_steady_median(strides.cadence_steps_min) == pytest.approx(120 / stride_s, rel=0.02)
    for foot in range(2):
        stance = np.median(strides.stance_share[strides.foot == foot])
        assert stance == pytest.approx(contact[:, foot].mean(), abs=0.08)
    double_support = 2 * strides.stance_share[strides.steady].mean() - 1
    assert get_steady_median(strides.double_support_share) == pytest.approx(
        double_support, abs=0.015
    )

    right_s, left_s = walk.heel_strikes_s
    left_strikes_s = left_s[3:-3]
    step_s = np.median(left_strikes_s - right_s[np.searchsorted(right_s, left_strikes_s) - 1])
    assert abs(step_s / (stride_s - step_s) - 1) > 0.1
    assert get_steady_median(strides.step_time_symmetry) == pytest.approx(
        step_s / (stride_s - step_s), 0.06
    )


def test_swapping_feet_inverts_symmetry(walk):
    frames = walk.checked_frames
    strides = find_strides(frames)
    swapped = find_strides(
        replace(frames, samples=frames.samples[:, LOWER_BODY.mirror_segments].copy())
    )
    np.testing.assert_array_equal(swapped.foot, 1 - strides.foot)
    np.testing.assert_allclose(swapped.step_time_symmetry, 1 / strides.step_time_symmetry)
    np.testing.assert_allclose(swapped.swing_time_symmetry, 1 / strides.swing_time_symmetry)


def test_single_foot_gives_all_unilateral_columns(walk):
    frames = walk.checked_frames
    both_feet = find_strides(frames)
    frames.condition[:, LOWER_BODY.feet[0]] = Condition.LOST
    left = find_strides(frames)
    assert set(left.columns()["side"]) == {"l"}
    np.testing.assert_array_equal(
        left.stride_length_m, both_feet.stride_length_m[both_feet.foot == 1]
    )
    assert np.isnan([left.double_support_share, left.step_time_s, left.swing_time_symmetry]).all()


def test_no_stride_spans_dropout(walk):
    frames = walk.checked_frames
    frames.condition[900:950, LOWER_BODY.feet[0]] = Condition.LOST
    strides = find_strides(frames)
    is_right = strides.foot == 0
    assert not (is_right & (strides.heel_strike_s < 9.5) & (strides.next_heel_strike_s > 9)).any()
    is_overlapping = ~is_right & (strides.heel_strike_s < 9.5) & (strides.toe_off_s > 9)
    assert is_overlapping.any() and np.isnan(strides.double_support_share[is_overlapping]).all()


def test_pause_is_not_a_stride():
    walk = simulate([Stand(1), Walk(7), Stand(1.5), Walk(7)], seed=1)
    gait = analyze_gait(walk.checked_frames)
    assert len(gait.strides) > 14
    assert np.isnan(gait.phases(np.array([8.7])).phase).all()


def test_turns_are_measured_and_not_steady():
    walk = simulate([Stand(1), Walk(12, turn_deg_s=40)], seed=1)
    strides = find_strides(walk.checked_frames)
    assert np.median(strides.turn_deg / strides.stride_time_s) == pytest.approx(40, abs=3)
    assert strides.steady.mean() < 0.2


def test_running_has_no_double_support():
    strides = find_strides(simulate([Stand(1), Run(10, 3.5)], seed=1).checked_frames)
    assert np.nanmedian(strides.double_support_share) == 0
    assert np.nanmedian(strides.speed_m_s) == pytest.approx(3.5, abs=0.15)


@pytest.mark.parametrize("live", [False, True])
def test_columns_mark_each_event_once_despite_nan_times(walk, live):
    time_s = walk.time_s.copy()
    time_s[50] = time_s[1905] = np.nan
    columns = analyze_gait(walk.checked_frames).phases(time_s, live).columns()
    assert np.nansum(columns["heel_strike_r"]) == len(walk.heel_strikes_s[0])
    assert np.nansum(columns["toe_off_l"]) == len(walk.toe_offs_s[1])
    assert (columns["contact_r"][columns["heel_strike_r"] == 1] == 1).all()
    assert (columns["contact_l"][columns["toe_off_l"] == 1] == 0).all()
    assert all(np.isnan(column[[50, 1905]]).all() for column in columns.values())


def test_live_phases_match_detector_and_offline_phases_cover_all_strides(walk):
    gait = analyze_gait(walk.checked_frames)
    live = GaitDetector().update(walk.checked_frames)
    np.testing.assert_array_equal(gait.phases(walk.time_s, live=True).values, live.values)
    strides = gait.strides
    phases = gait.phases(strides.heel_strike_s + 0.25 * strides.stride_time_s)
    np.testing.assert_allclose(phases.phase[np.arange(len(strides)), strides.foot], 0.25)
    assert np.isnan(gait.phases(np.array([-1.0, 99.0])).contact).all()


def test_strides_are_invariant_to_chunk_length(walk, monkeypatch):
    expected = find_strides(walk.checked_frames).columns()
    monkeypatch.setattr("imu_skeleton_tracking.numerics.mapped_array.CHUNK_LENGTH", 7)
    np.testing.assert_equal(find_strides(walk.checked_frames).columns(), expected)


@pytest.mark.parametrize("count", [0, 1, 150, 330])
@pytest.mark.parametrize("live", [False, True])
def test_short_recording_gives_empty_table(walk, count, live):
    frames = walk.checked_frames
    gait = analyze_gait(frames[:count])
    assert all(len(column) == 0 for column in gait.strides.columns().values())
    assert np.isnan(gait.phases(walk.time_s, live).phase).all()
