"""Real drivers at the default parameters: tracking works, or the reason is the real one."""

import functools

import numpy as np
import pytest
from timing import driver_faults as inject
from timing.driver_faults import EPOCH_S
from timing.test_synchronizer import START_S, compute_skew_s, create_messages, play_messages
from validation.sensor_faults import ALL_SEGMENTS, add_arrival_times, apply_faults, stamp_in_bursts
from walks import simulate_cached_walk

from imu_skeleton_tracking import Parameters, Synchroniser, find_strides, track
from imu_skeleton_tracking.timing.stamp_decoding import decode_stamps
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.preprocessing import prepare_frames

ARRIVAL_TIMES = add_arrival_times(ALL_SEGMENTS)
SHANK = ALL_SEGMENTS.index("shank_r")
both_modes = pytest.mark.parametrize("live", [False, True], ids=["offline", "live"])


@functools.cache
def track_clean(live):
    return track(simulate_cached_walk(10.0).recording, live=live)


def validate_live(*faults):
    """Return the validator and its frames, a second before the end of a faulty walk."""
    frames = prepare_frames(
        apply_faults(simulate_cached_walk(10.0).recording, *faults), Parameters(), True
    ).frames
    validator = InputValidator(Parameters())
    return validator, validator.validate_frames(frames[:-100])[0]


@both_modes
@pytest.mark.parametrize(
    ("faults", "expected_note"),
    [
        ([inject.stamp_as_bno08x(ALL_SEGMENTS)], "BNO08x"),
        ([inject.randomize_nanoseconds(ALL_SEGMENTS)], "erratic"),
        ([stamp_in_bursts(ALL_SEGMENTS, 0.045)], ""),
        ([ARRIVAL_TIMES, inject.add_publisher("shank_r", "shank_r", 0.0, 0.025)], "two publishers"),
        ([inject.repeat_samples(ALL_SEGMENTS, 2)], "more than once"),
    ],
    ids=["bno08x", "erratic", "bursts", "duplicates", "repeated"],
)
def test_angles_and_strides_equal_those_of_the_clean_run(faults, expected_note, live):
    result, clean = (
        track(apply_faults(simulate_cached_walk(10.0).recording, *faults), live=live),
        track_clean(live),
    )
    time_s = result.motion.time_s - EPOCH_S * (result.motion.time_s[-1] > EPOCH_S)
    rows = np.searchsorted(clean.motion.time_s[:-1] + 0.005, time_s)
    errors_rad = (result.motion.angles_rad - clean.motion.angles_rad[rows])[:, ::3]
    assert np.isfinite(errors_rad).mean() > 0.8 * np.isfinite(clean.motion.angles_rad).mean()
    assert np.degrees(np.sqrt(np.nanmean(errors_rad**2))) < 1.5
    assert len(find_strides(result.frames).foot) == len(find_strides(clean.frames).foot)
    assert expected_note in "".join(result.notes) and "withheld:" not in "".join(result.notes)


@pytest.mark.parametrize("phase_s", [0.0, 0.37, 1.9, 3.3])
def test_synchronizer_decodes_truncated_nanoseconds(phase_s):
    rows = create_messages(
        12.0, phase_s=phase_s, stamp=lambda _, t: float(inject.encode_bno08x_stamps(t)) - EPOCH_S
    )
    # One sensor starts late, and another has a dropout across several jumps.
    rows = [
        r for r in rows if not (r[1] == 2 and r[3] < 104) and not (r[1] == 4 and 104 < r[3] < 107)
    ]
    time_s, release_s, true_s = play_messages(rows)
    is_settled = release_s > START_S + 8
    assert np.isfinite(true_s[is_settled][:-1]).all() and compute_skew_s(true_s[is_settled]) < 0.002
    assert np.nanmax(np.abs(true_s - time_s[:, None])[release_s > START_S + phase_s + 6]) < 0.003


def test_synchronizer_replaces_erratic_timestamps():
    rng, synchronizer = np.random.default_rng(0), Synchroniser(Parameters())
    rows = create_messages(stamp=lambda _, t: t // 1 + rng.uniform(0, 4.29))
    _, _, true_s = play_messages(rows, synchronizer)
    assert np.isfinite(true_s[-200:-1]).all() and compute_skew_s(true_s[-200:]) < 0.003
    assert all("erratic" in timing.problem for timing in synchronizer.timing())


def test_dropouts_of_one_second_are_not_decoded():
    stamps_s = np.concatenate([start_s + np.arange(100) / 100 for start_s in range(0, 10, 2)])
    assert decode_stamps(stamps_s, None)[0] is stamps_s


@pytest.mark.parametrize("interval_s", [0.03, 0.045, 0.05])
@pytest.mark.parametrize("create_fault", [stamp_in_bursts, inject.deliver_in_bursts])
def test_bursts_lose_no_samples_at_the_default_latency(create_fault, interval_s):
    _, frames = validate_live(create_fault(ALL_SEGMENTS, interval_s))
    assert np.isfinite(frames.samples[100:]).mean() > 0.995


def test_reason_names_bursts_that_are_too_long():
    validator, _ = validate_live(stamp_in_bursts(ALL_SEGMENTS, 0.25))
    assert all("max_latency_s" in reason for reason in validator.reasons)


@both_modes
@pytest.mark.parametrize("stamp_offset_s", [0.0, 0.003])
def test_two_devices_on_one_input_are_named_and_withheld(stamp_offset_s, live):
    fault = inject.add_publisher("shank_r", "thigh_l", stamp_offset_s, start_s=8.0)
    result = track(
        apply_faults(simulate_cached_walk(10.0).recording, ARRIVAL_TIMES, fault), live=live
    )
    assert np.isnan(result.motion.wxyz[result.motion.time_s > 8.3, SHANK]).all()
    (note,) = [note for note in result.notes if note.startswith("shank_r")]
    assert "two publishers" in note


def test_samples_repeated_below_the_supported_rate_are_named_and_withheld():
    validator, frames = validate_live(inject.repeat_samples("shank_r", 4))
    assert np.isnan(frames.samples[-400:, SHANK]).all()
    assert "repeats each sample: only 25" in validator.reasons[SHANK]
