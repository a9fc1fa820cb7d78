"""Our serialization and message conversions, against rclpy's serialization."""

import itertools
import math
import struct

import numpy as np
import pytest

from imu_skeleton_tracking.model.lower_body import LOWER_BODY, LOWER_BODY_WITH_TRUNK

pytest.importorskip("rclpy", reason="needs ROS 2: run with `make test`")

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Vector3
from imu_skeleton_msgs import msg
from nav_msgs.msg import Odometry
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from imu_skeleton_tracking.calibration.mountings import Mountings
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.estimation.chain_state import UNTRACKED, ChainState
from imu_skeleton_tracking.gait.activity import ACTIVITY_NAMES
from imu_skeleton_tracking.io import wire
from imu_skeleton_tracking.io.cdr import pack_stamp
from imu_skeleton_tracking.io.joint_state import JointStateReader
from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.segment_state import SegmentState
from imu_skeleton_tracking.kinematics.shapes import create_shapes
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.model.lower_body import ANGLE_NAMES, SEGMENTS
from imu_skeleton_tracking.model.parameters import ModelParameters
from imu_skeleton_tracking.numerics.so3_batch import normalize
from imu_skeleton_tracking.ros import conversions
from imu_skeleton_tracking.ros.nodes.markers import create_marker_array
from imu_skeleton_tracking.ros.stamps import TimeBase

STAMP = Time(sec=1_800_000_000, nanosec=123_456_789)
PACKED_STAMP = pack_stamp(1_800_000_000_123_456_789)
# Every string length modulo 8, and characters that are special in a format string.
FRAME_NAMES = ["x" * length for length in range(8)] + ["50%_%b_ü_"]
PARENT_FRAMES = ["odom", "pelvis", "thigh_r", "shank_r", "pelvis", "thigh_l", "shank_l"]


def get_components(item, fields="xyz"):
    return [getattr(item, field) for field in fields]


def round_trip_message(message):
    return deserialize_message(serialize_message(message), type(message))


@pytest.fixture
def motion():
    motion, rng = Motion.create_unknown(LOWER_BODY, np.zeros(1)), np.random.default_rng(0)
    for name in ("in_parent", "angles_rad", "angle_rates_rad_s", "angle_std_rad", "pelvis_twist"):
        motion.poses[name] = rng.normal(size=motion.poses[name].shape)
    return motion


@pytest.mark.parametrize("frame", FRAME_NAMES)
def test_imu_round_trips_with_any_frame_id(frame):
    imu = Imu(
        header=Header(stamp=STAMP, frame_id=frame),
        linear_acceleration=Vector3(x=1.0, y=2.0, z=3.0),
        angular_velocity=Vector3(x=4.0, y=5.0, z=6.0),
    )
    imu.orientation_covariance[0] = -1
    sample = (1, 2, 3, 4, 5, 6)
    assert wire.unpack_imu(serialize_message(imu)) == (STAMP.sec, STAMP.nanosec, sample)
    assert deserialize_message(wire.ImuPacker(frame)(PACKED_STAMP, sample), Imu) == imu


def test_big_endian_imu_is_unpacked():
    body = [0.0] * 13 + [4, 5, 6] + [0.0] * 9 + [1, 2, 3] + [0.0] * 9
    data = bytes(4) + struct.pack(">iII4s37d", 7, 8, 4, b"imu", *body)
    assert deserialize_message(data, Imu).angular_velocity.x == 4
    assert wire.unpack_imu(data) == (7, 8, (1, 2, 3, 4, 5, 6))


@pytest.mark.parametrize("frame", FRAME_NAMES)
def test_ros1_imu_is_unpacked(frame):
    body = [0.0] * 13 + [4, 5, 6] + [0.0] * 9 + [1, 2, 3] + [0.0] * 9
    frame_id = frame.encode()
    data = struct.pack(f"<4I{len(frame_id)}s37d", 0, 7, 8, len(frame_id), frame_id, *body)
    assert wire.unpack_imu(data, is_ros1=True) == (7, 8, (1, 2, 3, 4, 5, 6))


@pytest.mark.parametrize(("field", "first"), [("linear_acceleration", 0), ("angular_velocity", 3)])
def test_covariance_of_minus_one_marks_field_absent(field, first):
    imu = Imu()
    getattr(imu, f"{field}_covariance")[0] = -1
    sample = wire.unpack_imu(serialize_message(imu))[2]
    assert np.flatnonzero(np.isnan(sample)).tolist() == [first, first + 1, first + 2]
    repacked = deserialize_message(wire.ImuPacker("")(PACKED_STAMP, sample), Imu)
    assert getattr(repacked, f"{field}_covariance")[0] == -1


@pytest.mark.parametrize("prefix", FRAME_NAMES)
def test_tf_contains_exactly_the_finite_transforms(motion, prefix):
    packer = wire.SkeletonPacker(TfTree(prefix=prefix))
    in_parent = motion.in_parent[0].copy()
    for mask in itertools.product([False, True], repeat=len(SEGMENTS)):
        motion.in_parent[0] = np.where(np.array(mask)[:, None], in_parent, np.nan)
        pose = motion.poses.tobytes()
        data = packer.pack_transforms(PACKED_STAMP, pose, wire.get_transform_mask(pose, LOWER_BODY))
        assert (data is not None) == any(mask)
        transforms = deserialize_message(data, TFMessage).transforms if data else []
        for i, item in zip(np.flatnonzero(mask), transforms, strict=True):
            assert item.header == Header(stamp=STAMP, frame_id=prefix + PARENT_FRAMES[i])
            assert item.child_frame_id == prefix + SEGMENTS[i]
            actual = get_components(item.transform.translation) + get_components(
                item.transform.rotation, "xyzw"
            )
            assert actual == in_parent[i].tolist()


@pytest.mark.parametrize(
    "model", [LOWER_BODY.select_segments(["thigh_l", "shank_l"]), LOWER_BODY_WITH_TRUNK], ids=repr
)
def test_packer_follows_model(model):
    motion = Motion.create_unknown(model, np.zeros(1))
    motion.in_parent[0] = np.arange(model.segment_count)[:, None]
    ((_, pose),), packer = wire.iterate_poses(motion), wire.SkeletonPacker(TfTree(model, prefix=""))
    data = packer.pack_transforms(PACKED_STAMP, pose, wire.get_transform_mask(pose, model))
    assert [
        (item.header.frame_id, item.child_frame_id, item.transform.rotation.w)
        for item in deserialize_message(data, TFMessage).transforms
    ] == [(segment.parent or "odom", segment.name, i) for i, segment in enumerate(model.segments)]
    joint_state = deserialize_message(packer.pack_joint_state(PACKED_STAMP, pose), JointState)
    assert tuple(joint_state.name) == model.angle_names


@pytest.mark.parametrize("with_odom_tf", [True, False])
def test_each_chain_root_is_under_odom_frame_or_has_no_transform(motion, with_odom_tf):
    sensor_set = ModelParameters(("pelvis", "thigh_r", "shank_l", "foot_l"))
    packer = wire.SkeletonPacker(TfTree(LOWER_BODY, sensor_set.is_active, ""), with_odom_tf)
    data = packer.pack_transforms(PACKED_STAMP, motion.poses.tobytes(), (True,) * len(SEGMENTS))
    transforms = deserialize_message(data, TFMessage).transforms
    roots = {"pelvis": "odom", "shank_l": "odom"} if with_odom_tf else {}
    expected = roots | {"thigh_r": "pelvis", "foot_l": "shank_l"}
    assert {item.child_frame_id: item.header.frame_id for item in transforms} == expected


def test_markers_of_one_chain_do_not_depend_on_another():
    sensor_set = ModelParameters(("pelvis", "thigh_r", "shank_l", "foot_l"))
    tree = TfTree(LOWER_BODY, sensor_set.is_active, "")
    transform_mask = [segment in ("shank_l", "foot_l") for segment in SEGMENTS]
    array = create_marker_array(create_shapes(Dimensions.from_height()), tree, transform_mask)
    assert {marker.header.frame_id for marker in array.markers[1:]} == {"shank_l", "foot_l"}


def test_joint_uncertainty_has_deviations_as_positions(motion):
    packer = wire.SkeletonPacker(TfTree())
    data = packer.pack_joint_uncertainty(PACKED_STAMP, motion.poses.tobytes())
    assert deserialize_message(data, JointState) == JointState(
        header=Header(stamp=STAMP),
        name=list(ANGLE_NAMES),
        position=motion.angle_std_rad[0].tolist(),
    )


def test_joint_state_has_nan_for_withheld_joint(motion):
    motion.angles_rad[0, 6:9] = np.nan
    data = wire.SkeletonPacker(TfTree()).pack_joint_state(PACKED_STAMP, motion.poses.tobytes())
    state = deserialize_message(data, JointState)
    assert (state.header.stamp, tuple(state.name), len(state.effort)) == (STAMP, ANGLE_NAMES, 0)
    np.testing.assert_array_equal(state.position, motion.angles_rad[0])
    np.testing.assert_array_equal(state.velocity, motion.angle_rates_rad_s[0])


@pytest.mark.parametrize("prefix", FRAME_NAMES)
def test_odometry_matches_root_pose_and_twist(motion, prefix):
    packer = wire.SkeletonPacker(TfTree(prefix=prefix))
    odom = deserialize_message(packer.pack_odometry(PACKED_STAMP, motion.poses.tobytes()), Odometry)
    assert odom.header == Header(stamp=STAMP, frame_id=prefix + "odom")
    assert odom.child_frame_id == prefix + "pelvis"
    pose, twist = odom.pose.pose, odom.twist.twist
    assert get_components(pose.position) + get_components(pose.orientation, "xyzw") == list(
        motion.in_parent[0, 0]
    )
    assert get_components(twist.linear) + get_components(twist.angular) == list(
        motion.pelvis_twist[0]
    )
    for covariance in (odom.pose.covariance, odom.twist.covariance):
        assert np.linalg.eigvalsh(covariance.reshape(6, 6)).min() > 0


@pytest.mark.parametrize(
    ("contact", "code"),
    [(1.0, msg.FootState.STANCE), (0.0, msg.FootState.SWING), (math.nan, msg.FootState.UNKNOWN)],
)
def test_gait_state_matches_message(contact, code):
    right = wire.pack_foot_state(contact, 0.25, 1.5, PACKED_STAMP, pack_stamp(0))
    left = wire.pack_foot_state(0.0, 0.75, 1.25, pack_stamp(0), PACKED_STAMP)
    data = wire.SkeletonPacker(TfTree()).pack_gait_state(PACKED_STAMP, right, left)
    assert deserialize_message(data, msg.GaitState) == msg.GaitState(
        header=Header(stamp=STAMP),
        right=msg.FootState(contact=code, phase=0.25, stride_time=1.5, heel_strike=STAMP),
        left=msg.FootState(contact=1, phase=0.75, stride_time=1.25, toe_off=STAMP),
    )


@pytest.mark.parametrize("name", ACTIVITY_NAMES)
def test_activity_matches_message(name):
    code = ACTIVITY_NAMES.index(name)
    data = wire.create_activity_format(code, name) % PACKED_STAMP
    assert deserialize_message(data, msg.Activity) == msg.Activity(
        header=Header(stamp=STAMP), activity=getattr(msg.Activity, name.upper()), name=name
    )


def test_joint_states_of_changing_layouts_are_unpacked():
    reader = JointStateReader()
    for frame_id, count in itertools.product(FRAME_NAMES, (2, 2, 0, 1)):
        names, positions = [frame_id + "a", "knee"], [0.5, -1.5][:count]
        message = JointState(
            header=Header(stamp=STAMP, frame_id=frame_id),
            name=names[: count or 2],
            position=positions,
            velocity=[3.0],
        )
        expected = dict(zip(names, positions, strict=False))
        data = serialize_message(message)
        assert reader.unpack_positions(data) == (STAMP.sec, STAMP.nanosec, expected)
    with pytest.raises(InputError, match="truncated"):
        reader.unpack_positions(data[:30])
    with pytest.raises(InputError, match="2 names and 1 positions"):
        reader.unpack_positions(serialize_message(JointState(name=names, position=[0.0])))


def test_stamp_round_trips_one_week_after_origin():
    time_base = TimeBase(STAMP.sec - 7 * 86_400)
    assert time_base.to_stamp(time_base.to_seconds(STAMP)) == STAMP


def test_chain_state_round_trips():
    rng, time_base = np.random.default_rng(1), TimeBase(STAMP.sec)
    shapes = [(5, 7, 4), (5, 7, 3), (5, 7, 3)]
    chain = ChainState(
        np.arange(5) * 0.04,
        *(rng.normal(size=shape) for shape in shapes),
        *(rng.random((2, 5, 7)) < 0.5),
        rng.normal(size=(6, 2, 3)),
        rng.normal(size=(36, 36)),
        epoch=np.arange(7) + 2**60,
        group=np.array([0, 0, 0, UNTRACKED, 1, 1, 1]),
    )
    message = round_trip_message(
        conversions.encode_chain_state(chain, LOWER_BODY, time_base, "odom")
    )
    actual = conversions.decode_chain_state(message, LOWER_BODY, time_base)
    assert actual.epoch.tolist() == chain.epoch.tolist()
    for name, expected in vars(chain).items():
        np.testing.assert_allclose(getattr(actual, name), expected, atol=1e-12, rtol=0)

    message.imu_wxyz = message.imu_wxyz[1:]
    with pytest.raises(InputError, match="inconsistent"):
        conversions.decode_chain_state(message, LOWER_BODY, time_base)


def test_mountings_round_trip_and_invalid_quaternion_is_rejected():
    rng = np.random.default_rng(2)
    mountings = Mountings(
        normalize(rng.normal(size=(7, 4))), rng.random((7, 3, 3)), rng.random((7, 6)), np.arange(7)
    )
    mountings.wxyz[2] = mountings.covariance_rad2[2] = mountings.network_variances[2] = np.nan
    mountings.epoch[2] = conversions.NO_EPOCH
    message = round_trip_message(
        conversions.encode_mountings(mountings, LOWER_BODY, Header(), "fused")
    )
    actual = conversions.decode_mountings(message, LOWER_BODY)
    for name, expected in vars(mountings).items():
        np.testing.assert_array_equal(getattr(actual, name), expected)

    message.orientations[1].orientation.w = 3.0
    with pytest.raises(InputError, match="thigh_r: .* norm is .*, expected 1"):
        conversions.decode_mountings(message, LOWER_BODY)


def test_message_constants_match_core():
    for state in SegmentState:
        assert getattr(msg.SegmentStatus, state.name) == state
    assert msg.ChainState.UNTRACKED == UNTRACKED


def test_markers_show_valid_segments_and_bones_reach_next_joint():
    dimensions = Dimensions.from_height()
    shapes = create_shapes(dimensions, (np.tile([1.0, 0, 0, 0], (7, 1)), np.zeros((7, 3))))
    array = round_trip_message(
        create_marker_array(shapes, TfTree(prefix=""), [True, True] + [False] * 5)
    )
    assert isinstance(array, MarkerArray) and array.markers[0].action == Marker.DELETEALL
    bone, joint, sensor = [m for m in array.markers[1:] if m.header.frame_id != "pelvis"]
    assert {marker.header.frame_id for marker in (bone, joint, sensor)} == {"thigh_r"}
    assert (bone.type, joint.type, sensor.type) == (Marker.CYLINDER, Marker.SPHERE, Marker.CUBE)
    assert bone.pose.position.z - bone.scale.z / 2 == pytest.approx(-dimensions.bones_m[1])


def test_markers_are_hidden_below_withheld_segment():
    transform_mask = [segment != "thigh_r" for segment in SEGMENTS]
    array = create_marker_array(
        create_shapes(Dimensions.from_height()), TfTree(prefix=""), transform_mask
    )
    frames = {marker.header.frame_id for marker in array.markers[1:]}
    assert frames == {"pelvis", "thigh_l", "shank_l", "foot_l"}


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("index", range(7))
def test_non_finite_values_reach_neither_tf_nor_odometry(motion, index, value):
    packer = wire.SkeletonPacker(TfTree())
    motion.in_parent[0, 0, index] = value
    assert wire.get_transform_mask(motion.poses.tobytes(), LOWER_BODY) == (False, *[True] * 6)
    assert packer.pack_odometry(PACKED_STAMP, motion.poses.tobytes()) is None
    motion.in_parent[0, 0, index], motion.pelvis_twist[0, index % 6] = 0.0, value
    assert packer.pack_odometry(PACKED_STAMP, motion.poses.tobytes()) is None
