"""The causal gait detector: its invariants, and NaN where the state is unknown."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.gait_truth import match_events, select_sensors
from imu_skeleton_tracking.gait.detector import GaitDetector
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK
from imu_skeleton_tracking.simulation import Run, Sit, Stairs, Stand, Walk, simulate
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition


@pytest.fixture(scope="module")
def walk():
    return simulate([Stand(2), Walk(14), Stand(4)], seed=1)


@pytest.fixture
def frames(walk):
    return replace(walk.checked_frames, samples=walk.frames.samples.copy())


def detect_gait(frames):
    return GaitDetector().update(frames)


def select_interval(phases, start_s, end_s):
    return (phases.time_s >= start_s) & (phases.time_s < end_s)


def assert_events_match(phases, walk):
    for detected_s, expected_s in (
        (phases.heel_strike_s, walk.heel_strikes_s),
        (phases.toe_off_s, walk.toe_offs_s),
    ):
        # The closing step of a walk can be too small to detect.
        end_s = max(times_s[-1] for times_s in expected_s) - 0.2
        detected_s, expected_s = (
            [times_s[times_s < end_s] for times_s in feet] for feet in (detected_s.T, expected_s)
        )
        comparison = match_events(detected_s, expected_s)
        assert comparison.count > 6 and (
            comparison.missed_count,
            comparison.false_positive_count,
        ) == (0, 0)
        assert comparison.rms < 0.1


@pytest.mark.parametrize(
    "activity",
    [
        Walk(12),
        Walk(16, 0.2),
        Walk(12, style="shuffling"),
        Walk(12, style="prosthetic"),
        Walk(12, 0.6, direction_deg=180),
        Walk(12, 0.3, direction_deg=90),
        Walk(12, turn_deg_s=30),
        Stairs(12),
        Stairs(12, -0.17),
        Run(12),
    ],
    ids=str,
)
def test_all_events_are_detected_in_any_gait(activity):
    walk = simulate([Stand(2), activity, Stand(2)], seed=3)
    phases = detect_gait(walk.checked_frames)
    assert_events_match(phases, walk)
    assert (phases.contact == walk.contact).mean() > 0.9


@pytest.mark.parametrize("rate_hz", [40, 200, 1000])
def test_events_are_detected_at_any_sample_rate(rate_hz):
    walk = simulate([Stand(1), Walk(7), Stand(1)], seed=2, rate_hz=rate_hz)
    assert_events_match(detect_gait(walk.checked_frames), walk)


@pytest.mark.parametrize("seed", range(3))
def test_output_is_invariant_to_mounting(frames, seed):
    rotations = Rotation.random(LOWER_BODY.segment_count, random_state=seed).as_matrix()
    rotated = np.einsum(
        "sij,tskj->tski", rotations, frames.samples.reshape(*frames.condition.shape, 2, 3)
    )
    actual = detect_gait(replace(frames, samples=rotated.reshape(frames.samples.shape).copy()))
    np.testing.assert_allclose(actual.values, detect_gait(frames).values, atol=1e-6)


def test_output_is_invariant_to_chunking(frames):
    detector = GaitDetector()
    boundaries = np.sort(np.random.default_rng(0).integers(0, len(frames.time_s), 900)).tolist()
    chunks = map(slice, [0, *boundaries], [*boundaries, None])
    values = np.concatenate([detector.update(frames[rows]).values for rows in chunks])
    np.testing.assert_array_equal(values, detect_gait(frames).values)


def test_feet_are_taken_from_model(frames):
    expected = detect_gait(frames)
    with_trunk = CheckedFrames(
        frames.time_s, *(np.insert(a, a.shape[1], 0, 1) for a in (frames.samples, frames.condition))
    )
    actual = GaitDetector(LOWER_BODY_WITH_TRUNK).update(with_trunk)
    np.testing.assert_array_equal(actual.values, expected.values)

    left_leg = LOWER_BODY.select_segments(["shank_l", "foot_l"])
    indices = [LOWER_BODY.segment_names.index(name) for name in left_leg.segment_names]
    actual = GaitDetector(left_leg).update(
        CheckedFrames(
            frames.time_s, frames.samples.take(indices, 1), frames.condition.take(indices, 1)
        )
    )
    assert np.isnan(actual.values[:, 0]).all()
    np.testing.assert_array_equal(actual.heel_strike_s[:, 1], expected.heel_strike_s[:, 1])


def test_phase_is_continuous_between_heel_strikes(walk, frames):
    phases = detect_gait(frames)
    is_steady = select_interval(phases, 7, 13)
    for foot, strikes_s in enumerate(walk.heel_strikes_s):
        phase = phases.phase[is_steady, foot]
        true_phase = np.interp(walk.time_s[is_steady], strikes_s, np.arange(len(strikes_s)))
        assert np.abs((phase - true_phase + 0.5) % 1 - 0.5).max() < 0.08
        assert phase.min() >= 0 and phase.max() < 1
        is_heel_strike = np.diff(phases.heel_strike_s[is_steady, foot]) > 0
        assert (np.diff(phase)[is_heel_strike] < -0.9).all()
        assert np.diff(phase)[~is_heel_strike].min() >= 0 and np.diff(phase).max() < 0.015


def test_phase_is_nan_before_second_step_and_after_stopping(walk, frames):
    phases = detect_gait(frames)
    last_s = max(strikes_s[-1] for strikes_s in walk.heel_strikes_s)
    second_step_s = max(strikes_s[0] for strikes_s in walk.heel_strikes_s)
    assert np.isnan(phases.phase[select_interval(phases, 0, second_step_s - 0.1)]).all()
    assert np.isfinite(phases.phase[select_interval(phases, second_step_s + 0.1, last_s)]).all()
    assert np.isnan(phases.phase[select_interval(phases, last_s + 0.45, 99)]).all()
    assert (phases.contact[select_interval(phases, last_s + 0.1, 99)] == 1).all()
    np.testing.assert_array_equal(np.isnan(phases.phase), np.isnan(phases.stride_time_s))


@pytest.mark.parametrize(
    ("feet", "limit_cycles"), [(LOWER_BODY.feet, 0.4), (LOWER_BODY.feet[:1], 0.9)]
)
def test_freezing_of_gait_invalidates_phase_within_one_cycle(walk, frames, feet, limit_cycles):
    """Each foot is stationary from its next mid-stance on, apart from a tremor."""
    frames.condition[:] = Condition.LOST
    frames.condition[:, feet] = Condition.GOOD
    strikes_s = [next(iter(times_s[times_s > 9])) for times_s in walk.heel_strikes_s]
    for foot, strike_s in zip(LOWER_BODY.feet, strikes_s, strict=True):
        first_row = np.searchsorted(walk.time_s, strike_s + 0.25)
        frames.samples[first_row:, foot] = frames.samples[first_row, foot] * [1, 1, 1, 0, 0, 0]
        frames.samples[first_row:, foot, 3] += 0.5 * np.cos(2 * np.pi * 5 * walk.time_s[first_row:])
    phases, last_s = detect_gait(frames), max(strikes_s[: len(feet)])
    stride_s = np.median(np.diff(walk.heel_strikes_s[0]))
    assert np.isfinite(phases.phase[select_interval(phases, 8, 9), 0]).all()
    assert np.isnan(
        phases.phase[select_interval(phases, last_s + limit_cycles * stride_s, 99)]
    ).all()
    assert np.nanmax(phases.heel_strike_s) < last_s + 0.1


def test_standing_and_sitting_give_no_events():
    phases = detect_gait(simulate([Stand(20), Sit(30), Stand(5)], seed=4).checked_frames)
    assert np.isnan(phases.phase).all() and np.isnan(phases.heel_strike_s).all()
    assert (phases.contact[10:] == 1).all()


@pytest.mark.parametrize("fault", [Condition.LOST, Condition.FAULTY, "silent"])
def test_failed_sensor_recovers_and_other_foot_is_unaffected(frames, fault):
    frames = select_sensors(frames, ["foot_r", "foot_l"])
    reference = detect_gait(frames)
    is_outage = select_interval(reference, 7, 8)
    if fault == "silent":
        frames.samples[is_outage, LOWER_BODY.feet[0]] = np.nan
    else:
        frames.condition[is_outage, LOWER_BODY.feet[0]] = fault
    phases, is_outage, is_recovered = (
        detect_gait(frames),
        select_interval(reference, 7.11, 8),
        select_interval(reference, 12, 14),
    )
    assert (
        np.isnan(phases.contact[is_outage, 0]).all() and np.isnan(phases.phase[is_outage, 0]).all()
    )
    np.testing.assert_allclose(
        phases.phase[is_recovered, 0], reference.phase[is_recovered, 0], atol=0.02
    )
    np.testing.assert_array_equal(phases.phase[is_outage, 1], reference.phase[is_outage, 1])
    assert np.isfinite(phases.phase[is_outage, 1]).all()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e300])
def test_invalid_samples_are_skipped(walk, frames, value):
    frames.samples[np.random.default_rng(0).random(frames.condition.shape) < 0.1, 4] = value
    frames.condition[:] = Condition.UNCONFIRMED
    assert_events_match(detect_gait(frames), walk)


def test_large_gyroscope_bias_is_estimated_while_walking():
    walk = simulate([Walk(25, 0.3), Stand(2)], seed=1)
    biased = replace(walk.checked_frames, samples=walk.frames.samples + [0, 0, 0, 0.07, -0.07, 0])
    detected_s = [times_s[times_s > 4.8] for times_s in detect_gait(biased).heel_strike_s.T]
    comparison = match_events(
        detected_s, [times_s[times_s > 4.8] for times_s in walk.heel_strikes_s]
    )
    assert comparison.count > 10 and (comparison.missed_count, comparison.false_positive_count) == (
        0,
        0,
    )


def test_detector_initializes_during_running():
    run = simulate([Run(12)], seed=1)
    phases = detect_gait(run.checked_frames)
    is_known = np.isfinite(phases.contact)
    assert np.isfinite(phases.phase[select_interval(phases, 7, 10)]).any(axis=1).all()
    assert (phases.contact == run.contact)[is_known].mean() > 0.88


def test_treadmill_walking_is_detected_at_steady_speed():
    walk = simulate([Stand(2), Walk(16, treadmill=True)], seed=1)
    phases = detect_gait(walk.checked_frames)
    is_steady = select_interval(phases, 10, 15)
    assert np.isfinite(phases.phase[is_steady]).all()
    assert (phases.contact == walk.contact)[is_steady].mean() > 0.9


def test_acceleration_in_g_gives_nan(frames):
    frames.samples[:, :, :3] /= 9.81
    assert np.isnan(detect_gait(frames).values).all()


def test_backward_time_step_resets_state(frames):
    detector = GaitDetector()
    detector.update(frames[:1000])
    np.testing.assert_allclose(
        detector.update(frames).values, detect_gait(frames).values, atol=1e-9
    )


def test_detector_imports_no_heavy_library():
    code = "import sys, imu_skeleton_tracking.gait.detector; print(*sys.modules)"
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "polars", "matplotlib", "scipy.signal"} & set(process.stdout.split())
