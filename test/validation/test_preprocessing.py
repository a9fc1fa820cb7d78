import numpy as np
import pytest
from validation import sensor_faults as inject
from validation.sensor_faults import ALL_SEGMENTS, apply_faults, create_table

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY, SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.timing.frames import Condition
from imu_skeleton_tracking.timing.recording import Recording, Stream
from imu_skeleton_tracking.validation.preprocessing import prepare_frames

OFFLINE_AND_LIVE = pytest.mark.parametrize("live", [False, True], ids=["offline", "live"])


def stack_samples(recording):
    return np.stack([stream.samples for stream in recording.streams.values()], axis=1)


def prepare_offline(recording):
    return prepare_frames(recording, Parameters(), live=False)


@OFFLINE_AND_LIVE
def test_fault_free_table_is_not_copied(walk, live):
    samples = stack_samples(walk)
    prepared = prepare_frames(create_table(walk.row_time_s, samples), Parameters(), live)
    assert np.shares_memory(prepared.frames.samples, samples) and not prepared.notes
    assert prepared.row_frame.tolist() == list(range(len(samples)))


def test_recording_is_not_modified(walk):
    samples = stack_samples(
        apply_faults(
            walk,
            inject.convert_to_g("pelvis"),
            inject.overwrite_samples(ALL_SEGMENTS, np.nan, fraction=0.05),
        )
    )
    before = samples.copy()
    assert (
        not prepare_offline(create_table(walk.row_time_s, samples)).frames.condition[10:-10].any()
    )
    np.testing.assert_array_equal(samples, before)


def test_live_table_equals_replay_of_its_messages(walk):
    as_table = apply_faults(
        walk,
        inject.overwrite_samples(ALL_SEGMENTS, np.nan, start_s=1.0, duration_s=9.0, fraction=0.05),
    )
    streams = {}
    for name, stream in as_table.streams.items():
        is_sent, time_s = np.isfinite(stream.samples[:, 0]), stream.time_s + 50.0
        streams[name] = Stream(time_s[is_sent], stream.samples[is_sent], time_s[is_sent] + 0.001)
    replayed = prepare_frames(Recording(streams), Parameters(), live=True).frames
    np.testing.assert_array_equal(
        replayed.samples, prepare_frames(as_table, Parameters(), True).frames.samples
    )


def test_short_gaps_are_interpolated_and_long_ones_are_lost(walk):
    gaps = (
        inject.overwrite_samples("thigh_r", np.nan, start_s=5, duration_s=0.05),
        inject.hold_sample("foot_l", 6.995, 0.5),
    )
    frames = prepare_offline(apply_faults(walk, *gaps)).frames
    assert (
        np.abs((frames.samples - stack_samples(walk))[:, SEGMENTS.index("thigh_r"), 3:]).max() < 1.5
    )
    is_lost = frames.condition == Condition.LOST
    assert is_lost.sum(axis=0).tolist() == [49 * (name == "foot_l") for name in SEGMENTS]
    assert np.array_equal(is_lost, np.isnan(frames.samples).any(axis=2))


@OFFLINE_AND_LIVE
def test_reordered_rows_map_to_their_frames(walk, live):
    order = np.arange(len(walk.row_time_s))
    order[[300, 303]] = 303, 300
    order = np.insert(order, 500, 500)
    samples = stack_samples(walk)[order]
    prepared = prepare_frames(create_table(walk.row_time_s[order], samples), Parameters(), live)
    assert np.array_equal(prepared.frames.time_s, walk.row_time_s)
    assert np.array_equal(prepared.row_time_s, walk.row_time_s[order])
    assert np.array_equal(prepared.frames.samples[prepared.row_frame], samples)


@pytest.mark.parametrize(
    "fault",
    [
        inject.step_clock("foot_r", 20.0),
        inject.step_clock("foot_r", -0.2),
        inject.step_clock("foot_r", 900.0, 0.0),
    ],
    ids=["forward", "back", "own clock"],
)
def test_clocks_are_aligned_without_arrival_times(walk, fault):
    prepared = prepare_offline(apply_faults(walk, fault))
    assert prepared.frames.samples == pytest.approx(stack_samples(walk), abs=1e-6)
    assert "foot_r" in prepared.notes[0] and "clock" in prepared.notes[0]


def test_clock_drift_is_estimated_from_arrival_times(load_recording):
    clean = load_recording("parkinson/imu_b")
    frames = prepare_offline(
        apply_faults(
            clean, inject.add_arrival_times(ALL_SEGMENTS), inject.offset_clock("foot_r", drift=5e-4)
        )
    ).frames
    errors = frames.samples[: len(clean.row_time_s)] - stack_samples(clean)
    assert np.nanstd(errors[:, SEGMENTS.index("foot_r"), 3:]) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_permutation_and_lags_are_corrected_together(load_recording, seed):
    lags_s = dict(
        zip(ALL_SEGMENTS, np.random.default_rng(seed).uniform(0, 0.4, len(SEGMENTS)), strict=True)
    )
    faults = (inject.delay_signal(name, lag_s) for name, lag_s in lags_s.items())
    delayed = apply_faults(load_recording("parkinson/imu_b", 0, 25), *faults)
    frames = prepare_offline(
        apply_faults(delayed, inject.shuffle_streams("abcdefg"), seed=seed)
    ).frames
    clean, interior = (
        stack_samples(load_recording("parkinson/imu_b", 0, 25))[..., 3:],
        frames.samples[200:-200, :, 3:],
    )
    errors = [
        (interior - np.roll(clean, shift, axis=0)[200:-200]).std(axis=(0, 2)) for shift in range(60)
    ]
    shifts = np.argmin(errors, axis=0)
    assert np.min(errors, axis=0).max() < 0.3 and np.ptp(shifts) / 128 < 0.035


def test_feet_only_recording_is_good(load_recording):
    frames = prepare_offline(load_recording("feet_only/imu")).frames
    assert not frames.condition[:, LOWER_BODY.feet].any()


@OFFLINE_AND_LIVE
@pytest.mark.parametrize(
    ("create_recording", "pattern"),
    [
        (lambda t, x: create_table(t * 1000, x), "0.1 Hz.*seconds"),
        (lambda t, x: create_table(t * 0, x), "do not advance"),
        (lambda t, x: create_table(t[:1], x[:1]), "fewer than two"),
        (lambda t, x: Recording({"a": Stream(t, x[:, 0]), "b": Stream(t, x[:, 1])}), "a, b.*--map"),
    ],
)
def test_unusable_recording_is_rejected(walk, live, create_recording, pattern):
    with pytest.raises(InputError, match=pattern):
        prepare_frames(create_recording(walk.row_time_s, stack_samples(walk)), Parameters(), live)


def test_unnamed_sensors_without_walking_are_rejected(walk):
    standing = create_table(walk.row_time_s[:150], stack_samples(walk)[:150])
    with pytest.raises(InputError, match="steps of walking"):
        prepare_offline(apply_faults(standing, inject.shuffle_streams("abcdefg")))


@OFFLINE_AND_LIVE
@pytest.mark.parametrize("rows", [2, 3, 10])
def test_very_short_recording_is_accepted(walk, live, rows):
    short = create_table(walk.row_time_s[:rows], stack_samples(walk)[:rows])
    assert len(prepare_frames(short, Parameters(), live).frames.time_s) == rows
    assert (
        len(
            prepare_frames(
                apply_faults(short, inject.add_arrival_times(ALL_SEGMENTS)), Parameters(), live
            ).frames.time_s
        )
        >= rows - 1
    )


def test_failed_assignment_names_the_withheld_sensor_and_not_brief_clipping(walk):
    faults = (
        inject.clip_samples("foot_r", inject.ACCELERATION, 25.0),
        inject.overwrite_samples("foot_l", np.nan),
    )
    recording = apply_faults(walk, *faults)
    assert "foot_r: acceleration clips briefly" in prepare_offline(recording).notes[0]
    with pytest.raises(InputError, match="--map FILE. foot_l: withheld: no samples"):
        prepare_frames(recording, Parameters(assignment="auto"), live=False)
