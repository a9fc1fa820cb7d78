import math

import numpy as np
import pytest

from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Frames
from imu_skeleton_tracking.timing.synchronizer import Synchroniser

START_S = 100.0
SENSOR_COUNT = Parameters().model.segment_count


def create_messages(
    duration_s=4.0,
    rate_hz=100,
    sensors=range(SENSOR_COUNT),
    phase_s=0.0,
    stamp=None,
    delay=None,
    seed=0,
):
    """Return rows (arrival, sensor, stamp, true time). Each sample's values are its true time."""
    rng, rows = np.random.default_rng(seed), []
    for sensor in sensors:
        for time_s in (
            START_S + phase_s + np.arange(round(duration_s * rate_hz)) / rate_hz
        ).tolist():
            latency_s = delay(sensor, time_s) if delay else 0.0
            arrival_s = time_s + latency_s + rng.uniform(0.001, 0.0015)
            rows.append((arrival_s, sensor, stamp(sensor, time_s) if stamp else time_s, time_s))
    return rows


def play_messages(rows, synchronizer=None, is_ordered=False):
    """Return the frames' times, their release times, and their samples' true times (T, S)."""
    synchronizer, released = synchronizer or Synchroniser(Parameters()), []

    def take_frames(now_s):
        if (frames := synchronizer.take(now_s)) is not None:
            released.append((frames, [now_s] * len(frames.time_s)))

    for arrival_s, sensor, stamp_s, time_s in rows if is_ordered else sorted(rows):
        while synchronizer.deadline_s is not None and synchronizer.deadline_s < arrival_s:
            take_frames(synchronizer.deadline_s)
        synchronizer.add(sensor, stamp_s, arrival_s, (time_s,) * 6)
        take_frames(arrival_s)
    frames = Frames.join([frames for frames, _ in released])
    return (
        frames.time_s,
        np.concatenate([release_s for _, release_s in released]),
        frames.samples[..., 0],
    )


def compute_skew_s(true_s):
    return np.nanmax(np.nanmax(true_s, axis=1) - np.nanmin(true_s, axis=1))


@pytest.mark.parametrize("rate_hz", [40, 100, 128, 1000])
@pytest.mark.parametrize("offset_s", [0.0, -1e6])
def test_equal_timestamps_pass_unchanged_without_delay(rate_hz, offset_s):
    rows = create_messages(2.0, rate_hz, stamp=lambda _, t: t + offset_s)
    time_s, release_s, true_s = play_messages(rows)
    assert time_s.tolist() == sorted({row[2] for row in rows})
    assert np.isfinite(true_s).all() and compute_skew_s(true_s) == 0
    assert (release_s - true_s[:, 0]).max() < 0.002


def test_frame_latency_is_bounded_and_lost_sensor_adds_none():
    rows = [row for row in create_messages() if not (row[1] == 0 and 101 <= row[3] < 103)]
    time_s, release_s, true_s = play_messages(rows)
    assert len(time_s) == 400
    assert (release_s - time_s).max() < 0.032
    assert (release_s - time_s)[(time_s > 101.2) & (time_s < 103)].max() < 0.002
    assert np.isfinite(true_s[:, 1:]).all()
    assert np.isfinite(true_s[time_s > 103.015, 0]).all()


def test_packet_loss_does_not_affect_other_samples():
    rng = np.random.default_rng(0)
    rows = [row for row in create_messages() if rng.random() > 0.1]
    time_s, _, true_s = play_messages(rows)
    assert len(time_s) >= 399 and compute_skew_s(true_s) == 0
    assert np.isfinite(true_s).sum() >= len(rows) - SENSOR_COUNT


def test_mixed_rates_are_interpolated_at_the_median_rate():
    rows = create_messages(sensors=[1, 2, 3, 4]) + create_messages(
        rate_hz=40, sensors=[0], phase_s=0.003
    )
    time_s, _, true_s = play_messages(
        rows + create_messages(rate_hz=400, sensors=[5, 6], phase_s=0.001)
    )
    is_settled = time_s > START_S + 0.5
    assert np.allclose(np.diff(time_s[is_settled]), 0.01)
    assert np.abs(true_s - time_s[:, None])[is_settled].max() < 1e-9


def test_boot_relative_clocks_are_mapped_with_drift():
    synchronizer = Synchroniser(Parameters())
    synchronizer.earliest_stamp_s = 0.0
    rows = create_messages(90.0, 50, stamp=lambda s, t: -1e9 + 77 * s + t * (1 + (s - 3) * 2e-4))
    time_s, _, true_s = play_messages(rows, synchronizer)
    assert (np.diff(time_s) > 0).all() and np.isfinite(true_s[20:-2]).all()
    assert compute_skew_s(true_s) < 0.012
    assert np.nanmax(np.abs(true_s - time_s[:, None])) < 0.015
    assert {timing.clock for timing in synchronizer.timing()} == {"own"}


def test_shared_boot_relative_clock_has_zero_skew():
    synchronizer = Synchroniser(Parameters())
    synchronizer.earliest_stamp_s = 0.0
    time_s, _, true_s = play_messages(create_messages(stamp=lambda _, t: t - 1e6), synchronizer)
    assert compute_skew_s(true_s) == 0 and np.abs(time_s - true_s[:, 0]).max() < 0.002


@pytest.mark.parametrize("outlier", [0, 3])
@pytest.mark.parametrize("offset_s", [-5000.0, -0.4037, 0.4037, 3600.0])
def test_offset_clock_is_aligned_with_majority(outlier, offset_s):
    time_s, _, true_s = play_messages(
        create_messages(stamp=lambda s, t: t + offset_s * (s == outlier))
    )
    is_settled = time_s > START_S + 1.0
    assert (time_s == true_s[:, 1])[is_settled].all()
    assert (
        np.isfinite(true_s[is_settled]).mean() > 0.995
        and compute_skew_s(true_s[is_settled]) < 0.003
    )


def test_majority_clock_replaces_initial_minority_clock():
    rows = create_messages(stamp=lambda s, t: t - 1e6 + 500.0 * (s == 0))
    time_s, _, true_s = play_messages([row for row in rows if row[1] == 0 or row[3] > START_S + 1])
    assert time_s[-1] == true_s[-1, 1] - 1e6 and np.isfinite(true_s[-100:-1]).all()


@pytest.mark.parametrize("step_s", [-3600.0, -0.3, 0.3, 3600.0])
@pytest.mark.parametrize("stepping_sensor", [0, 4])
def test_step_of_one_clock_is_removed(step_s, stepping_sensor):
    time_s, _, true_s = play_messages(
        create_messages(stamp=lambda s, t: t + step_s * (s == stepping_sensor and t > 102))
    )
    assert (np.diff(time_s) > 0).all() and len(time_s) >= 398
    assert compute_skew_s(true_s) < 0.003 and np.isnan(true_s).sum() < 10


@pytest.mark.parametrize("step_s", [-0.3, 50.0])
def test_time_increases_across_small_or_forward_step_of_all_clocks(step_s):
    time_s, _, true_s = play_messages(create_messages(stamp=lambda _, t: t + step_s * (t > 102)))
    assert np.diff(time_s).min() > 0 and np.diff(time_s).max() > 0.3
    assert time_s[-1] == true_s[-1, 0] + step_s and compute_skew_s(true_s) == 0


@pytest.mark.parametrize("simulated_time", [False, True])
def test_looping_bag_starts_new_run(simulated_time):
    first_loop = sorted(create_messages())
    second_loop = [
        (arrival_s + 4.0 * (not simulated_time), *rest) for arrival_s, *rest in first_loop
    ]
    time_s, _, true_s = play_messages(first_loop + second_loop, is_ordered=True)
    assert (np.diff(time_s) <= 0).sum() == 1 and len(time_s) > 790
    assert np.nanmax(np.abs(true_s - time_s[:, None])) == 0


@pytest.mark.parametrize("stamp_s", [math.nan, -1.7e9])
def test_zero_or_stuck_timestamps_fall_back_to_arrival_times(stamp_s):
    synchronizer = Synchroniser(Parameters())
    time_s, _, true_s = play_messages(
        create_messages(stamp=lambda s, t: stamp_s if s == 2 else t), synchronizer
    )
    assert np.isfinite(true_s[50:-1]).all() and compute_skew_s(true_s[50:]) < 0.003
    assert synchronizer.timing()[2].clock == "arrival"


def test_outlier_timestamps_are_dropped():
    outliers = {
        round(START_S + k, 2): s
        for k, s in ((0.0, math.nan), (1.0, 0.0), (2.0, 1e9), (3.0, math.nan))
    }
    time_s, _, true_s = play_messages(
        create_messages(stamp=lambda s, t: outliers.get(round(t, 2), t))
    )
    assert len(time_s) == 396 and (true_s == time_s[:, None]).all()


def test_burst_timestamps_are_dejittered():
    def compute_burst_stamp_s(sensor, t):
        burst_time_s = math.ceil((t - 0.007 * sensor) / 0.047) * 0.047 + 0.007 * sensor
        return burst_time_s + (t - burst_time_s + 0.047) / 50

    rows = [
        (stamp_s + 0.001, s, stamp_s, t)
        for _, s, stamp_s, t in create_messages(stamp=compute_burst_stamp_s)
    ]
    time_s, _, true_s = play_messages(rows, Synchroniser(Parameters(max_latency_s=0.08)))
    is_settled = time_s > START_S + 1
    assert np.abs(np.diff(time_s[is_settled]) - 0.01).max() < 0.005
    assert (
        np.isfinite(true_s[is_settled]).mean() > 0.99 and compute_skew_s(true_s[is_settled]) < 0.01
    )


def test_congested_link_is_reported_and_not_shifted():
    synchronizer = Synchroniser(Parameters())
    rows = create_messages(8.0, delay=lambda s, t: 0.15 * (s == 5 and t > 102))
    time_s, _, true_s = play_messages([row for row in rows if row[0] < 108], synchronizer)
    assert compute_skew_s(true_s) == 0 and np.isnan(true_s[time_s > 102.01, 5]).all()
    timing = synchronizer.timing()
    assert (
        timing[5].lag_s == pytest.approx(0.15, abs=0.002) and "max_latency_s" in timing[5].problem
    )
    assert timing[4].rate_hz == pytest.approx(100) and timing[4].loss == 0 and not timing[4].problem


def test_frames_are_independent_of_playback_speed():
    rows = [(arrival_s / 20, *rest) for arrival_s, *rest in create_messages(30.0)]
    time_s, _, true_s = play_messages(rows)
    assert len(time_s) == 3000 and (true_s == time_s[:, None]).all()


def test_backlog_is_bounded_and_skipped_frames_are_counted():
    synchronizer, rows = Synchroniser(Parameters()), sorted(create_messages(61.0))
    play_messages(rows[:700], synchronizer)
    for arrival_s, sensor, stamp_s, time_s in rows[700:]:
        synchronizer.add(sensor, stamp_s, arrival_s, (time_s,) * 6)
    frames = synchronizer.take(rows[-1][0])
    assert frames.time_s[-1] == rows[-1][2] and len(frames.time_s) <= 201
    assert synchronizer.skipped_frames + len(frames.time_s) == 6000


@pytest.mark.parametrize("seed", range(5))
def test_synchronizer_recovers_after_random_timestamps(seed):
    rng = np.random.default_rng(seed)

    def create_stamp(_, t):
        outlier = [math.nan, 0.0, 1e12, t - 0.2, t + rng.normal(), round(t)]
        return outlier[rng.integers(6)] if 101 < t < 103 and rng.random() < 0.7 else t

    time_s, _, true_s = play_messages(create_messages(7.0, stamp=create_stamp))
    assert np.isfinite(true_s[-200:-2]).all() and compute_skew_s(true_s[-200:]) < 0.003
    assert (np.diff(time_s[-200:]) > 0).all()
