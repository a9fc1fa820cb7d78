"""Encoders from parameters, tables and bags, and through the tracker."""

import dataclasses
import functools

import numpy as np
import polars as pl
import pytest
from command_line import imu_skeleton
from known_mountings import create_tracker
from rosbags.typesys import Stores, get_typestore
from sample_files import write_bag

from imu_skeleton_tracking import (
    ANGLE_NAMES,
    SEGMENTS,
    EncoderStream,
    InputError,
    Parameters,
    SegmentState,
    read_recording,
    save_calibration,
    simulate,
    track,
)
from imu_skeleton_tracking.encoders.parameters import EncoderSource
from imu_skeleton_tracking.io.imu_csv import write_imu_csv
from imu_skeleton_tracking.simulation import Imperfections, Slip
from imu_skeleton_tracking.timing.encoder_clock import convert_recorded_stamps

KNEE = ANGLE_NAMES.index("knee_angle_r")
SLIP = Slip("thigh_r", 12.0, 8.0, axis=(0.0, 1.0, 0.0))
START_S = 1_700_000_000.0


@functools.cache
def simulate_walk(duration_s, slips=()):
    return simulate(duration_s, seed=3, imperfections=Imperfections(soft_tissue=0), slips=slips)


def create_fixed_tracker(walk, **parameters):
    return create_tracker(walk.mounting_wxyz, "seven", 0.017, frozenset(SEGMENTS), **parameters)


def write_table(path, walk, columns):
    write_imu_csv(walk.frames, path)
    series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
    pl.read_csv(path).with_columns(series).write_csv(path)
    return path


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("knee_angle_r=knee", EncoderSource("knee")),
        ("knee_angle_r = -exo/knee.r + .05", EncoderSource("exo/knee.r", -1, 0.05)),
        ("knee_angle_r=joint-1", EncoderSource("joint-1")),
        ("knee_angle_r=joint-1-1.5", EncoderSource("joint-1", 1, -1.5)),
    ],
)
def test_joint_map_has_sign_and_offset(entry, expected):
    sources = Parameters(encoder_joints=[entry]).map_encoders([expected.joint, "knee_angle_l"])
    assert sources == {"knee_angle_r": expected}


def test_empty_joint_map_takes_joints_named_as_angles():
    sources = Parameters().map_encoders(["knee_angle_l", "hip_flexion_r_encoder", "gripper"])
    assert set(sources) == {"knee_angle_l", "hip_flexion_r"}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["right_knee"], "expected ANGLE=JOINT"),
        (["right_knee=knee_angle_r"], "before the ="),
        (["knee_angle_r=knee+90.0"], "an offset in rad"),
        (["knee_angle_r=a", "knee_angle_r=b"], "once"),
        (["knee_angle_r=a", "knee_angle_l=-a"], "once"),
    ],
)
def test_invalid_joint_map_is_refused(entries, cause):
    with pytest.raises(InputError, match=cause):
        Parameters(encoder_joints=entries)


@pytest.mark.parametrize(
    ("name", "scale"),
    [
        ("knee_angle_r_encoder", 1),
        ("Knee Angle R Encoder (°)", 180 / np.pi),
        ("knee_angle_r_encoder_deg", 180 / np.pi),
    ],
)
def test_table_column_is_read_in_rad_with_gaps(tmp_path, name, scale):
    walk = simulate_walk(3.0)
    rad = np.where(np.arange(len(walk.time_s)) % 4, np.nan, walk.truth.angles_rad[:, KNEE])
    columns = {name: rad * scale, "motor_encoder": rad}
    recording = read_recording(write_table(tmp_path / "walk.csv", walk, columns))
    assert list(recording.encoders) == ["knee_angle_r_encoder"]
    np.testing.assert_allclose(recording.encoders["knee_angle_r_encoder"].position_rad, rad)
    assert recording.notes == ("motor_encoder: ignored, expected a name like knee_angle_r_encoder",)


def test_table_column_of_unknown_unit_is_refused(tmp_path):
    walk = simulate_walk(3.0)
    path = write_table(tmp_path / "walk.csv", walk, {"knee_angle_r_encoder (counts)": walk.time_s})
    with pytest.raises(InputError, match="'counts', expected rad or deg"):
        read_recording(path)


def write_encoder_bag(path, walk, storage, stamp_offset_s=0.0):
    """The right knee at 50 Hz, with the opposite sign, on /exo/joint_states."""
    is_ros1, message_type = storage == "ros1", "sensor_msgs/msg/JointState"
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    serialize = store.serialize_ros1 if is_ros1 else store.serialize_cdr

    def add_joint_states(writer):
        connection = writer.add_connection("/exo/joint_states", message_type, typestore=store)
        for time_s, rad in zip(walk.time_s[::2], walk.truth.angles_rad[::2, KNEE], strict=True):
            stamp_ns = round((START_S + time_s + stamp_offset_s) * 1e9)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](*[0] * is_ros1, stamp, "base")
            arrays = np.array([1.0, -rad]), np.zeros(2), np.zeros(0)
            message = store.types[message_type](header, ["hip", "right_knee"], *arrays)
            arrival_ns = round((START_S + time_s + 0.004) * 1e9)
            writer.write(connection, arrival_ns, serialize(message, message_type))

    time_s = START_S + walk.time_s
    return write_bag(path, time_s, walk.frames.samples, storage, add_messages=add_joint_states)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_bag_topic_is_read_only_if_named(tmp_path, storage):
    walk = simulate_walk(3.0)
    path = write_encoder_bag(tmp_path / "walk.bag", walk, storage)
    assert not read_recording(path).encoders
    stream = read_recording(path, encoder_topic="joint_states").encoders["right_knee"]
    np.testing.assert_array_equal(stream.position_rad, -walk.truth.angles_rad[::2, KNEE])
    np.testing.assert_allclose(stream.time_s - START_S, walk.time_s[::2], atol=1e-6)
    (note,) = read_recording(path, encoder_topic="/joint_states").notes
    assert "topics are: /exo/joint_states" in note


@pytest.mark.parametrize(
    ("offset_s", "tolerance_s"), [(0.0, 0.0), (0.7, 0.003), (-1000.0, 0.003), (None, 0.011)]
)
def test_stamps_are_mapped_onto_frame_clock(offset_s, tolerance_s):
    time_s = 5000 + np.arange(300) / 100
    arrival_s = time_s + 0.004 + 0.008 * (np.arange(300) % 2)
    stamps_s = 0 * time_s if offset_s is None else time_s + offset_s
    assert np.abs(convert_recorded_stamps(stamps_s, arrival_s, 0.002) - time_s).max() <= tolerance_s


@pytest.mark.parametrize("mode", [[], ["--live"]])
def test_track_uses_encoder_of_bag_on_another_clock(tmp_path, mode):
    walk = simulate_walk(8.0)
    calibration = create_fixed_tracker(walk).calibration()
    save_calibration(calibration, tmp_path / "mountings.yaml")
    bag = write_encoder_bag(tmp_path / "walk", walk, "mcap", stamp_offset_s=-3600)
    arguments = ["--calibration", tmp_path / "mountings.yaml", "-o", tmp_path / "angles.csv", *mode]
    arguments += ["--encoder-topic", "/exo/joint_states"]
    arguments += ["--encoder-joint", "knee_angle_r=-right_knee"]
    run = imu_skeleton("track", bag, *arguments, "--encoder-joint", "knee_angle_l=left_knee")
    assert run.status == 0 and "has left_knee, but the joints are: hip, right_knee" in run.stderr
    table = pl.read_csv(tmp_path / "angles.csv").tail(200)
    error_deg = table["knee_angle_r"].to_numpy() - np.degrees(walk.truth.angles_rad[-200:, KNEE])
    assert np.sqrt(np.mean(error_deg**2)) < 0.5
    assert table["knee_angle_r_std"].mean() < 0.5 * table["knee_angle_l_std"].mean()


@pytest.mark.parametrize("live", [True, False])
def test_slip_of_estimated_mounting_is_withheld_and_recalibrated(live):
    walk = simulate_walk(20.0, (SLIP,))
    encoders = {"knee_angle_r_encoder": EncoderStream(walk.time_s, walk.truth.angles_rad[:, KNEE])}
    result = track(dataclasses.replace(walk.recording, encoders=encoders), live=live)
    error_deg = np.degrees(result.motion.angles_rad - walk.truth.angles_rad)[:, KNEE]
    assert np.abs(error_deg[800:1150]).max() < 1 and np.abs(error_deg[-100:]).max() < 1.5
    assert np.isnan(error_deg[1230:1240]).all() and np.sqrt(np.nanmean(error_deg[1200:] ** 2)) < 2


def test_tracker_reports_dispute_until_map_is_corrected():
    walk = simulate_walk(3.0)
    tracker = create_fixed_tracker(walk, encoder_joints=["knee_angle_r=knee"])

    def track_rows(rows):
        for row in rows:
            knee_rad = walk.truth.angles_rad[row, KNEE]
            tracker.add_encoder_positions(walk.time_s[row], {"knee": knee_rad + 0.3})
            motion = tracker.update(walk.checked_frames[row : row + 1])
        return motion

    assert np.isnan(track_rows(range(120)).angles_rad[0, KNEE])
    status = tracker.status()[SEGMENTS.index("shank_r")]
    assert (
        status.state == SegmentState.SLIPPING and "encoder of knee_angle_r is +1" in status.reason
    )
    tracker.apply_parameters(Parameters(encoder_joints=["knee_angle_r=knee-0.3"]))
    assert track_rows(range(120, 190)).calibrated[0]
    assert [status.state for status in tracker.get_encoder_statuses()] == ["unverified"]
    tracker.apply_parameters(Parameters(encoder_joints=["knee_angle_r=knee"]))
    assert np.isnan(track_rows(range(190, 220)).angles_rad[0, KNEE])


def test_deferred_tick_gives_same_motion():
    walk = simulate_walk(3.0)
    expected, tracker = create_fixed_tracker(walk).update(walk.frames), create_fixed_tracker(walk)
    for row in range(len(walk.time_s)):
        motion = tracker.process_frames(walk.frames[row : row + 1], defer_tick=True)[1]
        np.testing.assert_array_equal(motion.angles_rad[0], expected.angles_rad[row])
        if row % 3:  # the next frame runs a tick that is still pending
            tracker.run_pending_tick()
