"""Systematic sensor errors are found before the first confirmation, named once, and latched."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal
from validation import sensor_faults as inject
from validation.sensor_faults import ALL_SEGMENTS, apply_faults

from imu_skeleton_tracking.model.lower_body import SEGMENTS
from imu_skeleton_tracking.parameters import Parameters
from imu_skeleton_tracking.simulation import Stand, Walk, simulate
from imu_skeleton_tracking.timing.frames import Condition, Frames
from imu_skeleton_tracking.validation.input_validator import InputValidator
from imu_skeleton_tracking.validation.preprocessing import prepare_frames


def scale_gyroscope(names, factor, **options):
    return inject.scale_axes(names, [1, 1, 1, factor, factor, factor], **options)


@inject.define_stream_fault
def exchange_gyroscope_axes(stream, rng):
    return replace(stream, samples=stream.samples[:, [0, 1, 2, 4, 3, 5]])


@inject.define_stream_fault
def filter_gyroscope(stream, rng):
    sections = signal.butter(2, 5, fs=1 / np.median(np.diff(stream.time_s)), output="sos")
    rates = signal.sosfilt(sections, stream.samples[:, 3:], axis=0)
    return replace(stream, samples=np.hstack([stream.samples[:, :3], rates]))


def validate_live(recording, time_scale=1.0):
    frames = prepare_frames(recording, Parameters(), live=True).frames
    validator = InputValidator(Parameters())
    checked, _ = validator.validate_frames(Frames(frames.time_s * time_scale, frames.samples))
    return checked, validator.notes


@pytest.mark.parametrize(
    ("name", "fault", "symptom"),
    [
        ("shank_r", scale_gyroscope("shank_r", 1.2), "about 1.2 times"),
        ("foot_l", scale_gyroscope("foot_l", 0.5), "about 0.5 times"),
        ("thigh_l", scale_gyroscope("thigh_l", 2), "about 2 times"),
        ("pelvis", exchange_gyroscope_axes("pelvis"), "x and y axes are exchanged"),
        ("shank_l", filter_gyroscope("shank_l"), "gyroscope lags the accelerometer"),
    ],
)
def test_error_of_one_sensor_withholds_it_alone_from_the_start(
    load_recording, name, fault, symptom
):
    recording = apply_faults(load_recording("neura/imu", 9.0, 20.5), fault)
    offline = prepare_frames(recording, Parameters(), live=False)
    is_faulty = np.equal(SEGMENTS, name)
    for frames, notes in (validate_live(recording), (offline.frames, offline.notes)):
        assert (frames.condition[:, is_faulty] != Condition.GOOD).all()
        assert (frames.condition[-1] == is_faulty * Condition.FAULTY).all()
        assert len(notes) == 1 and notes[0].startswith(name) and symptom in notes[0]


@pytest.mark.parametrize(("seed", "style"), [(0, "normal"), (10, "normal"), (4, "stiff_kneed")])
def test_soft_tissue_rotation_of_the_pelvis_is_not_a_scale_error(seed, style):
    recording = simulate(9.0, seed, style=style).recording
    frames, notes = validate_live(recording)
    assert not notes and (frames.condition[frames.time_s > 5.5] == Condition.GOOD).all()

    frames, notes = validate_live(apply_faults(recording, scale_gyroscope("pelvis", 4)))
    assert (frames.condition[:, SEGMENTS.index("pelvis")] != Condition.GOOD).all()
    assert len(notes) == 1 and notes[0].startswith("pelvis") and "gyroscope's scale" in notes[0]


@pytest.mark.parametrize("time_scale", [0.8, 1.28])
def test_wrong_sample_rate_gives_one_note_live(walk, time_scale):
    frames, notes = validate_live(walk, time_scale)
    assert (frames.condition != Condition.GOOD).all()
    assert len(notes) == 1 and notes[0].startswith("all sensors") and "sample rate" in notes[0]


def test_filtered_foot_gyroscope_is_withheld_in_shuffling_gait(load_recording):
    recording = apply_faults(
        load_recording("parkinson/imu_c", 0.0, 13.0), filter_gyroscope("foot_r")
    )
    checked, notes = validate_live(recording)
    assert (checked.condition[:, SEGMENTS.index("foot_r")] != Condition.GOOD).all()
    assert len(notes) == 1 and "gyroscope lags the accelerometer" in notes[0]


def test_common_scale_error_of_a_fifth_is_withheld_live(load_recording):
    recording = load_recording("parkinson/imu_b", 0.0, 13.0)
    checked, notes = validate_live(apply_faults(recording, scale_gyroscope(ALL_SEGMENTS, 1.2)))
    assert (checked.condition != Condition.GOOD).all()
    assert len(notes) == 1 and "about 1.2 times" in notes[0]


def test_negated_accelerometers_do_not_override_the_names(walk):
    recording = apply_faults(walk, inject.scale_axes(ALL_SEGMENTS, [-1, -1, -1, 1, 1, 1]))
    prepared = prepare_frames(recording, Parameters(), live=False)
    assert (
        prepared.frames.condition[:, Parameters().model.is_leg_segment] == Condition.FAULTY
    ).all()
    assert len(prepared.notes) == 1 and "accelerations are negated" in prepared.notes[0]


def test_error_during_the_run_is_latched_until_motion_refutes_it():
    recording = simulate([Stand(1), Walk(17), Stand(8), Walk(10)], seed=1).recording
    faults = scale_gyroscope("shank_r", 0.5, start_s=9), scale_gyroscope("shank_r", 2, start_s=21)
    frames, notes = validate_live(apply_faults(recording, *faults))
    condition = frames.condition[frames.time_s.searchsorted([8.5, 17.5, 25.5, 35.5])]
    expected = [Condition.GOOD, Condition.FAULTY, Condition.FAULTY, Condition.GOOD]
    assert condition[:, SEGMENTS.index("shank_r")].tolist() == expected
    assert len(notes) == 1 and "gyroscope's scale" in notes[0]
