"""The per-sample checks: corrupt samples, stuck axes, the accelerometer's scale, and units."""

import numpy as np
import pytest
from walks import create_recording, simulate_cached_walk

from imu_skeleton_tracking import SEGMENTS, read_recording, track
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.simulation import Stand, simulate
from imu_skeleton_tracking.timing.frames import Condition
from imu_skeleton_tracking.validation import messages
from imu_skeleton_tracking.validation.preprocessing import prepare_frames
from imu_skeleton_tracking.validation.signal_monitor import SignalMonitor, allocate_checked_frames
from imu_skeleton_tracking.validation.units import compute_norms, detect_scales

ONSET_S = 7.0


def get_walk(rate_hz=100):
    frames = simulate_cached_walk(10.0, rate_hz=rate_hz).frames
    return frames.time_s, frames.samples.copy()


def check_signals(time_s, samples):
    """Return the checked frames, and each sensor's notes."""
    monitor = SignalMonitor(np.ones((samples.shape[1], 2)))
    monitor.set_deadline(np.inf)
    frames = allocate_checked_frames(time_s, samples.shape[1])
    monitor.check_frames(np.ascontiguousarray(samples), frames)
    return frames, [messages.create_signal_notes(sensor, SEGMENTS) for sensor in monitor.sensors]


def find_main_axes(samples):
    return 3 + samples[..., 3:].std(axis=0).argmax(axis=1)


@pytest.mark.parametrize("rate_hz", [40, 100, 1000])
@pytest.mark.parametrize("sample_count", [1, 3, 10])
@pytest.mark.parametrize(("axis", "size"), [(4, 30.0), (0, 700.0)])
def test_burst_is_dropped_or_restarts_tracking(rate_hz, sample_count, axis, size):
    time_s, samples = get_walk(rate_hz)
    start = round(ONSET_S * rate_hz)
    samples[start : start + sample_count, :, axis] += size
    frames, notes = check_signals(time_s, samples)
    is_dropped = np.isnan(frames.samples[start : start + sample_count, :, 0]).all(axis=0)
    is_lost = (frames.condition[start : start + rate_hz // 10] >= Condition.LOST).any(axis=0)
    assert (is_dropped | is_lost).all()
    assert np.isfinite(frames.samples[:start]).all() and all(len(texts) == 1 for texts in notes)
    if sample_count == 1:
        assert np.isnan(frames.samples[..., 0]).sum() == len(SEGMENTS)


@pytest.mark.parametrize("live", [False, True], ids=["offline", "live"])
@pytest.mark.parametrize("sample_count", [1, 10])
def test_burst_misleads_for_less_than_the_time_to_alert(sample_count, live):
    time_s, samples = get_walk()
    expected_rad = track(create_recording(time_s, samples), live=live).motion.angles_rad
    samples[700 : 700 + sample_count, 2, find_main_axes(samples)[2]] += 30.0
    errors_rad = (
        track(create_recording(time_s, samples), live=live).motion.angles_rad - expected_rad
    )
    assert (np.abs(errors_rad[:, ::3]) > np.radians(10)).any(axis=1).sum() <= 30
    assert np.isfinite(errors_rad[-100:, 9:]).all()  # the other leg


def test_garbled_packet_costs_one_sample(shared):
    result = track(read_recording(shared / "formats/forms/dot_garbled_packet"), live=True)
    assert np.isnan(result.frames.samples[..., 0]).sum() == 1
    assert (result.frames.condition < Condition.LOST).all()


@pytest.mark.parametrize(
    "name", ["running/imu", "feet_only/imu", "parkinson/imu_c", "kiel/pp001/chairrise_fast/imu"]
)
def test_real_impacts_are_not_rejected(shared, name):
    recording = read_recording(shared / "recordings" / f"{name}.csv")
    samples = np.stack([stream.samples for stream in recording.streams.values()], axis=1)
    frames, notes = check_signals(recording.row_time_s, samples)
    assert (frames.condition < Condition.LOST).all()
    assert not any("corrupt" in note.text for texts in notes for note in texts)


@pytest.mark.parametrize(("quantity", "value"), [(1, 0.0), (1, 0.3), (0, 0.0)])
def test_stuck_axis_is_named_once_and_stays_faulty_at_rest(quantity, value):
    time_s, samples = get_walk()
    axes = find_main_axes(samples) - 3 * (1 - quantity)
    samples = np.concatenate([samples, np.tile(samples[:100], (4, 1, 1))])  # standing again
    time_s = np.arange(len(samples)) / 100
    samples[700:, np.arange(len(SEGMENTS)), axes] = value
    frames, notes = check_signals(time_s, samples)
    assert (frames.condition[780:] == Condition.FAULTY).all()
    for (note,), axis in zip(notes, axes, strict=True):
        assert f"{'xyz'[axis % 3]} axis is stuck" in note.text


@pytest.mark.parametrize("roll_rad", [0.0, 0.7])
def test_planar_motion_has_no_stuck_axis(roll_rad):
    time_s = np.arange(600) / 100
    angle_rad, zeros = 0.5 * np.sin(6 * time_s), np.zeros(len(time_s))
    acceleration = [-9.81 * np.sin(angle_rad) + np.sin(9 * time_s), zeros, 9.81 * np.cos(angle_rad)]
    samples = np.column_stack([*acceleration, zeros, 3 * np.cos(6 * time_s), zeros])
    cosine, sine = np.cos(roll_rad), np.sin(roll_rad)
    R = np.array([[1, 0, 0], [0, cosine, -sine], [0, sine, cosine]])
    _, notes = check_signals(time_s, (samples.reshape(-1, 2, 3) @ R).reshape(-1, 1, 6))
    assert notes == [[]]


def test_coarse_quantization_has_no_stuck_axis():
    time_s, samples = get_walk()
    steps = np.repeat([0.08, 0.01], 3)
    frames, _ = check_signals(time_s, np.round(samples / steps) * steps)
    assert (frames.condition < Condition.FAULTY).all()


@pytest.mark.parametrize("factor", [0.5, 1.5, 2.0])
def test_accelerometer_scale_error_is_found_in_two_seconds_of_walking(factor):
    time_s, samples = get_walk()
    samples[..., :3] *= factor
    frames, notes = check_signals(time_s[400:], samples[400:])
    assert (frames.condition[200:] == Condition.FAULTY).all()
    assert all("wrong range" in note.text for (note,) in notes)


def test_unclear_units_follow_the_set_and_clear_ones_do_not():
    _, samples = get_walk()
    samples[:, 1:] *= np.repeat([1 / 9.80665, 180 / np.pi], 3)
    samples[:, 3, :3] *= 1.3  # outside the range that shows g on its own
    samples[:, 4] = np.tile(samples[:100, 4], (10, 1))  # at rest, which does not show deg/s
    scales = detect_scales([compute_norms(stream) for stream in samples.swapaxes(0, 1)])
    assert (scales[0] == 1).all() and (scales[1:] != 1).all()


def test_offline_withholds_a_burst_that_only_its_end_reveals():
    time_s, samples = get_walk()
    samples[700:720, 1, 3] += np.linspace(0, 15, 20)
    frames = prepare_frames(create_recording(time_s, samples), Parameters(), live=False).frames
    assert np.isnan(frames.samples[700:720, 1]).all()


def create_drifting_rest(amplitudes_m_s2, end_s=np.inf):
    """Return 16 s of standing, with a wave of 0.1 Hz along each sensor's vertical until `end_s`."""
    frames = simulate([Stand(16)], seed=2).frames
    samples, wave = frames.samples.copy(), np.sin(0.2 * np.pi * np.minimum(frames.time_s, end_s))
    samples[..., :3] *= 1 + np.outer(wave, amplitudes_m_s2)[..., None] / 9.81
    return frames.time_s, samples


ALIASED_AMPLITUDES_M_S2 = np.linspace(-0.9, 0.9, 7)


@pytest.mark.parametrize("live", [True, False])
def test_aliased_vibration_withholds_all_sensors_with_one_note(live):
    result = track(create_recording(*create_drifting_rest(ALIASED_AMPLITUDES_M_S2)), live=live)
    assert (result.frames.condition[200:] == Condition.FAULTY).all()
    assert len(result.notes) == 1 and result.notes[0].startswith("all sensors: withheld")


def test_drift_of_one_sensor_withholds_it_alone():
    frames, notes = check_signals(*create_drifting_rest(np.eye(7)[2]))
    assert (frames.condition[200:] == Condition.FAULTY).any(axis=0).tolist() == [
        index == 2 for index in range(7)
    ]
    assert "drifts at rest" in notes[2][0].text


def test_acceleration_of_a_lift_is_no_drift():
    frames, notes = check_signals(*create_drifting_rest(np.ones(7)))
    assert (frames.condition != Condition.FAULTY).all() and not any(notes)


def test_drift_clears_after_a_steady_rest():
    frames, _ = check_signals(*create_drifting_rest(ALIASED_AMPLITUDES_M_S2, end_s=5.0))
    assert (frames.condition[500] == Condition.FAULTY).all()
    assert (frames.condition[-1] != Condition.FAULTY).all()
