import numpy as np
import pytest
from validation import sensor_faults as inject
from validation.sensor_faults import ALL_SEGMENTS, apply_faults

from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK, SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.simulation import STYLES, Stand, Walk, mixed_activity, simulate
from imu_skeleton_tracking.timing.frames import CheckedFrames, Condition, Frames
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.preprocessing import prepare_frames

FAULT_FREE_RECORDINGS = [
    "kuopio/imu",
    "neura/imu",
    "neura/imu_other_shanks",
    "parkinson/imu_a",
    "parkinson/imu_b",
    "parkinson/imu_c",
    "running/imu",
]


def synchronize_live(recording):
    return prepare_frames(recording, Parameters(), live=True).frames


def validate_live(recording, **parameters):
    validator = InputValidator(Parameters(**parameters))
    return validator.validate_frames(synchronize_live(recording))[0], validator


def find_confirmation_time_s(checked, segments=slice(None)):
    """Return the last time at which any of `segments` is not GOOD."""
    is_pending = (checked.condition[:, segments] != Condition.GOOD).any(axis=1)
    return checked.time_s[is_pending][-1]


def find_first_time_s(checked, segment, condition):
    return checked.time_s[checked.condition[:, SEGMENTS.index(segment)] == condition][0]


@pytest.mark.parametrize("name", FAULT_FREE_RECORDINGS)
@pytest.mark.parametrize("change", ["none", "40 Hz", "remounted, without standing"])
def test_no_false_alarm_on_real_recordings(load_recording, name, change):
    recording = load_recording(name)
    if change == "40 Hz":
        recording = apply_faults(recording, inject.resample_stream(ALL_SEGMENTS, 40))
    elif change != "none":
        recording = apply_faults(
            load_recording(name, 12.0 if "neura" in name else 3.0),
            inject.randomize_mounting(ALL_SEGMENTS),
        )
    checked, validator = validate_live(recording)
    assert checked.condition.max() == Condition.UNCONFIRMED
    assert (np.diff(checked.condition, axis=0) <= 0).all() and not checked.condition[-1].any()
    assert all("clips briefly" in note for note in validator.notes)
    assert not prepare_frames(recording, Parameters(), live=False).frames.condition.any()


def test_no_false_alarm_in_mixed_activity():
    validator = InputValidator(Parameters())
    chunks = simulate(mixed_activity(900, 5), seed=5).frame_pieces()
    condition = np.concatenate(
        [validator.validate_frames(frames)[0].condition for frames in chunks]
    )
    assert (np.diff(condition, axis=0) <= 0).all() and not condition[-1].any()
    assert all("clips briefly" in note for note in validator.notes)


@pytest.mark.parametrize(
    "walking",
    [{"style": style} for style in STYLES]
    + [{"speed_m_s": 0.2}, {"treadmill": True}, {"direction_deg": 180, "speed_m_s": 0.5}],
    ids=str,
)
def test_every_gait_is_confirmed_in_time(walking):
    simulation = simulate([Stand(1), Walk(5, **walking)], seed=2)
    assert (
        find_confirmation_time_s(validate_live(simulation.recording)[0])
        < simulation.first_step_s + 3.3
    )


@pytest.mark.parametrize("rate_hz", [40, 1000])
def test_any_rate_is_confirmed(rate_hz):
    checked, validator = validate_live(simulate(6.0, seed=4, rate_hz=rate_hz).recording)
    assert find_confirmation_time_s(checked) < 5.3 and not validator.notes


@pytest.mark.parametrize("absent", [*SEGMENTS, "thigh_l shank_l foot_l", "foot_r foot_l"])
def test_present_sensors_are_confirmed_when_others_are_absent(load_recording, absent):
    checked, validator = validate_live(
        apply_faults(load_recording("kuopio/imu"), inject.overwrite_samples(absent, np.nan))
    )
    present = [i for i, name in enumerate(SEGMENTS) if name not in absent]
    assert find_confirmation_time_s(checked, present) < 5.3
    assert [bool(reason) for reason in validator.reasons] == [name in absent for name in SEGMENTS]


@pytest.mark.parametrize("name", FAULT_FREE_RECORDINGS)
@pytest.mark.parametrize("seed", range(3))
def test_assignment_under_any_labels_and_mountings(load_recording, name, seed):
    remounted = apply_faults(
        load_recording(name), inject.randomize_mounting(ALL_SEGMENTS), seed=seed
    )
    shuffled, expected = (
        apply_faults(remounted, inject.shuffle_streams(), seed=seed),
        synchronize_live(remounted).samples,
    )
    offline = prepare_frames(shuffled, Parameters(assignment="auto"), live=False).frames
    assert np.array_equal(offline.samples, expected)
    live, _ = validate_live(shuffled, assignment="auto")
    is_valid = np.isfinite(live.samples)
    assert (
        np.array_equal(live.samples[is_valid], expected[is_valid]) and not live.condition[-1].any()
    )


@pytest.mark.parametrize(
    "pair", [(a, b) for a in SEGMENTS for b in SEGMENTS if a < b], ids=" ".join
)
def test_swapped_pair_is_never_good(load_recording, pair):
    checked, validator = validate_live(
        apply_faults(load_recording("kuopio/imu"), inject.swap_streams(*pair))
    )
    for name, other in (pair, pair[::-1]):
        assert (checked.condition[:, SEGMENTS.index(name)] != Condition.GOOD).all()
        assert f"on {other}" in validator.reasons[SEGMENTS.index(name)]


def test_result_is_independent_of_batch_size(walk):
    faults = (
        inject.delay_signal("shank_r", 0.12),
        inject.overwrite_samples(ALL_SEGMENTS, np.nan, fraction=0.03),
        inject.hold_sample("pelvis", 8, 1),
    )
    frames = synchronize_live(apply_faults(walk, *faults, inject.shuffle_streams()))
    parameters = Parameters(max_latency_s=0.2, assignment="auto")
    batched, _ = InputValidator(parameters).validate_frames(frames)
    validator = InputValidator(parameters)
    single = CheckedFrames.join(
        [validator.validate_frames(frames[t : t + 1])[0] for t in range(len(frames.time_s))]
    )
    assert validator.lag_s.max() == pytest.approx(0.12, abs=0.01)
    for one, other in zip(vars(batched).values(), vars(single).values(), strict=True):
        np.testing.assert_array_equal(one, other)
    assert np.array_equal(batched.time_s, frames.time_s[: len(batched.time_s)])


@pytest.mark.parametrize(
    "fault",
    [
        inject.overwrite_samples("foot_r", np.nan, start_s=6, duration_s=1),
        inject.hold_sample("foot_r", 5.99, 1.01),
    ],
)
def test_dropout_is_lost_after_timeout_and_recovers_as_good(walk, fault):
    checked, _ = validate_live(apply_faults(walk, fault))
    lost_s = checked.time_s[checked.condition[:, SEGMENTS.index("foot_r")] == Condition.LOST]
    assert lost_s[[0, -1]] == pytest.approx([6.09, 6.99], abs=0.011)
    assert find_confirmation_time_s(checked) == lost_s[-1]


@pytest.mark.parametrize(
    ("absence_s", "min_delay_s", "max_delay_s"),
    [(2.5, -0.02, 0.0), (3.5, 1.5, 3.5), (12, 1.5, 3.5)],
)
def test_only_long_absence_requires_new_confirmation(absence_s, min_delay_s, max_delay_s):
    recording = apply_faults(
        simulate(12.0 + absence_s, seed=1).recording,
        inject.overwrite_samples("foot_r", np.nan, start_s=6, duration_s=absence_s),
    )
    delay_s = find_confirmation_time_s(validate_live(recording)[0]) - (6 + absence_s)
    assert min_delay_s < delay_s < max_delay_s


@pytest.mark.parametrize(
    ("fault", "max_delay_s"),
    [
        (inject.delay_signal("shank_l", 0.15, start_s=10), 5.5),
        (inject.scale_axes("shank_l", [1, -1, 1, 1, -1, 1], start_s=10), 4.5),
        (inject.convert_to_g("shank_l", start_s=10), 2.0),
        (inject.convert_to_deg_s("shank_l", start_s=10), 0.5),
    ],
    ids=["lag", "mirror", "g", "deg/s"],
)
def test_late_fault_is_detected_live_and_withheld_from_onset_offline(
    load_recording, fault, max_delay_s
):
    clean = load_recording("parkinson/imu_b", 0, 25)
    checked, _ = validate_live(apply_faults(clean, fault))
    assert 10 <= find_first_time_s(checked, "shank_l", Condition.FAULTY) < 10 + max_delay_s
    assert not checked.condition[-1, : SEGMENTS.index("shank_l")].any()
    offline = prepare_frames(apply_faults(clean, fault), Parameters(), live=False).frames
    assert (
        np.nanstd(
            (offline.samples - synchronize_live(clean).samples)[:, SEGMENTS.index("shank_l"), 3:]
        )
        < 0.15
    )


def test_sensor_recovers_after_transient_fault(load_recording):
    mirror = [1, -1, 1, 1, -1, 1]
    recording = apply_faults(
        load_recording("parkinson/imu_b", 0, 30),
        inject.scale_axes("foot_r", mirror),
        inject.scale_axes("foot_r", mirror, start_s=8),
    )
    checked, _ = validate_live(recording)
    assert (
        find_first_time_s(checked, "foot_r", Condition.FAULTY)
        < 8
        < find_confirmation_time_s(checked)
        < 22
    )


def test_lag_correction_blanks_sensor_before_it_is_good(walk):
    checked, _ = validate_live(
        apply_faults(walk, inject.delay_signal("foot_l", 0.1)), max_latency_s=0.15
    )
    assert find_first_time_s(checked, "foot_l", Condition.FAULTY) < find_first_time_s(
        checked, "foot_l", Condition.GOOD
    )


def test_duplicate_signal_is_detected_with_different_timestamps(walk):
    recording = apply_faults(
        walk, inject.duplicate_stream("shank_r", "foot_r"), inject.delay_signal("foot_r", 0.004)
    )
    _, validator = validate_live(recording)
    assert "same signal as shank_r" in validator.reasons[SEGMENTS.index("foot_r")]


def test_real_duplicate_is_reported_and_other_sensors_are_confirmed(load_recording):
    checked, validator = validate_live(load_recording("parkinson/imu_duplicate_sensor"))
    assert checked.condition[-1].tolist() == [Condition.GOOD] * 5 + [Condition.FAULTY] * 2
    assert "same signal as shank_l" in validator.reasons[SEGMENTS.index("foot_l")]


def test_real_clipping_is_noted(load_recording):
    assert any(
        note.startswith("foot_")
        for note in validate_live(load_recording("parkinson/imu_c"))[1].notes
    )


def test_low_rate_sensor_is_withheld(walk):
    frames = synchronize_live(walk)
    samples = frames.samples.copy()
    samples[np.arange(len(samples)) % 7 > 0, 1] = np.nan
    validator = InputValidator(Parameters())
    assert (
        validator.validate_frames(Frames(frames.time_s, samples))[0].condition[-1, 1]
        == Condition.FAULTY
    )
    assert "14 new samples a second" in validator.reasons[1]


def test_reset_requires_new_confirmation_of_one_sensor(walk):
    frames, validator = synchronize_live(walk), InputValidator(Parameters())
    validator.validate_frames(frames[:600])
    validator.reset(2)
    condition = validator.validate_frames(frames[600:])[0].condition
    assert condition[0].tolist() == [0, 0, Condition.UNCONFIRMED, 0, 0, 0, 0]
    assert not condition[-1].any()


class TrunkParameters(Parameters):
    model = LOWER_BODY_WITH_TRUNK


def test_segment_without_sensor_does_not_change_other_conditions(walk):
    recording = apply_faults(walk, inject.swap_streams("foot_r", "foot_l"))
    expected, _ = validate_live(recording)
    frames = prepare_frames(recording, TrunkParameters(), live=True).frames
    checked, _ = InputValidator(TrunkParameters()).validate_frames(frames)
    np.testing.assert_array_equal(checked.condition[:, :-1], expected.condition)
    assert (checked.condition[:, -1] == Condition.LOST).all()
