"""Serialization of the ROS messages that run at the IMU rate, for the nodes and for bags.

rclpy's message objects would cost several times as much CPU as the tracker. A `pose` is the bytes
of one element of `Motion.poses`, whose fields have the memory layout of the messages' fields.
"""

import functools
import math
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from imu_skeleton_tracking.io.cdr import CdrTemplate
from imu_skeleton_tracking.io.tf_frames import TfEdges, TfTree
from imu_skeleton_tracking.kinematics.motion import Motion, create_pose_dtype
from imu_skeleton_tracking.model.kinematic_model import KinematicModel

type ImuSample = tuple[float, float, float, float, float, float]  # m/s², then rad/s
type PackedFootState = tuple[bytes, bytes]  # the fields before and after the CDR padding

_ABSENT_COVARIANCE = -1.0  # as the first element, it marks the field as absent (REP 145)
# Indexed by the endianness flag in the encapsulation header.
_IMU_HEADER = [struct.Struct(f"{order}4x iI I") for order in "><"]
_IMU_BODY = [struct.Struct(f"{order}104x 3d d64x 3d d") for order in "><"]
_VECTOR_WITH_VARIANCE = struct.Struct("<3d d")
_PHASE_AND_STRIDE_TIME = struct.Struct("<2d")
_TRANSFORM_VALUE_COUNT = 7  # x, y, z, qx, qy, qz, qw

# Nominal variances, since zeros would claim a perfect measurement. Position and heading drift
# without bound: a downstream filter should fuse the twist.
_POSE_VARIANCES = [1e3, 1e3, 1e3, 0.1**2, 0.1**2, 1e3]
_TWIST_VARIANCES = [0.2**2] * 3 + [0.1**2] * 3


def unpack_imu(data: bytes, is_ros1: bool = False) -> tuple[int, int, ImuSample]:
    """Return a `sensor_msgs/Imu`'s seconds, nanoseconds and sample. An absent field is NaN.

    ROS 1 serialization is little-endian and unaligned, and has the 4 bytes of `header.seq` where
    CDR has its encapsulation header.
    """
    order = 1 if is_ros1 else data[1] & 1
    seconds, nanoseconds, frame_id_size = _IMU_HEADER[order].unpack_from(data)
    offset = 16 + frame_id_size if is_ros1 else 4 + ((12 + frame_id_size + 7) & ~7)
    wx, wy, wz, w_variance, ax, ay, az, a_variance = _IMU_BODY[order].unpack_from(data, offset)
    if w_variance == _ABSENT_COVARIANCE:
        wx = wy = wz = math.nan
    if a_variance == _ABSENT_COVARIANCE:
        ax = ay = az = math.nan
    return seconds, nanoseconds, (ax, ay, az, wx, wy, wz)


class ImuPacker:
    """Serializes `sensor_msgs/Imu` without orientation. An all-NaN field is marked as absent."""

    def __init__(self, frame_id: str) -> None:
        template = CdrTemplate().add_header(frame_id)
        template.add_floats([0.0, 0.0, 0.0, 1.0, _ABSENT_COVARIANCE] + [0.0] * 8)
        for _ in ("angular_velocity", "linear_acceleration"):
            template.add_float_placeholder(4).add_floats([0.0] * 8)
        self._format = template.format

    def __call__(self, stamp: bytes, sample: Sequence[float]) -> bytes:
        return self._format % (stamp, _pack_vector(sample[3:]), _pack_vector(sample[:3]))


def _pack_vector(values: Sequence[float]) -> bytes:
    variance = _ABSENT_COVARIANCE if all(map(math.isnan, values)) else 0.0
    return _VECTOR_WITH_VARIANCE.pack(*values, variance)


def iterate_poses(motion: Motion) -> Iterator[tuple[float, bytes]]:
    """Yield each frame's time and pose."""
    poses, size = motion.poses.tobytes(), motion.poses.itemsize
    for frame, time_s in enumerate(motion.time_s.tolist()):
        yield time_s, poses[frame * size : (frame + 1) * size]


def _are_finite(doubles: bytes) -> bool:
    return math.isfinite(sum(memoryview(doubles).cast("d")))


class PoseLayout:
    """The byte ranges of the fields in a model's pose."""

    def __init__(self, model: KinematicModel) -> None:
        fields = create_pose_dtype(model).fields
        assert fields
        self.angles, self.angle_rates, self.angle_stds, self.twist, in_parent = (
            slice(fields[name][1], fields[name][1] + fields[name][0].itemsize)
            for name in (
                "angles_rad",
                "angle_rates_rad_s",
                "angle_std_rad",
                "pelvis_twist",
                "in_parent",
            )
        )
        size = 8 * _TRANSFORM_VALUE_COUNT
        self.transforms = [slice(i, i + size) for i in range(in_parent.start, in_parent.stop, size)]
        value_count = _TRANSFORM_VALUE_COUNT * model.segment_count
        self._transform_values = struct.Struct(f"<{in_parent.start}x {value_count}d")
        self._full_mask = (True,) * model.segment_count

    def get_transform_mask(self, pose: bytes) -> tuple[bool, ...]:
        """Return, per segment, whether its transform to its parent is finite."""
        if math.isfinite(sum(self._transform_values.unpack_from(pose))):
            return self._full_mask
        return tuple(_are_finite(pose[transform]) for transform in self.transforms)


get_pose_layout = functools.cache(PoseLayout)


def get_transform_mask(pose: bytes, model: KinematicModel) -> tuple[bool, ...]:
    return get_pose_layout(model).get_transform_mask(pose)


class TransformPacker:
    """Serializes the `in_parent` of a pose as a `tf2_msgs/TFMessage`."""

    def __init__(self, model: KinematicModel, edges: TfEdges) -> None:
        self._layout, self._edges = get_pose_layout(model), edges
        self._get_format = functools.cache(self._create_format)

    def _create_format(self, transform_mask: tuple[bool, ...]) -> tuple[bytes, list[slice]]:
        segments = [segment for segment in self._edges if transform_mask[segment]]
        template = CdrTemplate().add_length(len(segments))
        for frame_id, child_frame_id in map(self._edges.__getitem__, segments):
            template.add_header(frame_id).add_string(child_frame_id)
            template.add_float_placeholder(_TRANSFORM_VALUE_COUNT)
        return template.format, [self._layout.transforms[segment] for segment in segments]

    def __call__(self, stamp: bytes, pose: bytes, transform_mask: tuple[bool, ...]) -> bytes | None:
        """Return None if `transform_mask` selects no transform."""
        message_format, transforms = self._get_format(transform_mask)
        values = [stamp] * (2 * len(transforms))
        values[1::2] = [pose[transform] for transform in transforms]
        return message_format % tuple(values) if values else None


class SkeletonPacker:
    """Serializes a frame for `/tf` and for the `skeleton/` topics that run at the IMU rate."""

    def __init__(self, tree: TfTree, with_odom_tf: bool = True) -> None:
        model = tree.model
        self.pack_transforms = TransformPacker(model, tree.get_segment_edges(with_odom_tf))
        self._layout = get_pose_layout(model)
        self._root_transform = self._layout.transforms[model.root]
        self._joint_state_format = _create_joint_state_format(model.angle_names, with_velocity=True)
        self._uncertainty_format = _create_joint_state_format(
            model.angle_names, with_velocity=False
        )
        root_frame = tree.segment_frames[model.root]
        self._odometry_format = _create_odometry_format(tree.odom_frame, root_frame)
        self._gait_state_format = _create_gait_state_format()

    def pack_joint_state(self, stamp: bytes, pose: bytes) -> bytes:
        layout = self._layout
        return self._joint_state_format % (stamp, pose[layout.angles], pose[layout.angle_rates])

    def pack_joint_uncertainty(self, stamp: bytes, pose: bytes) -> bytes:
        """Return a `JointState` whose positions are the angles' standard deviations."""
        return self._uncertainty_format % (stamp, pose[self._layout.angle_stds])

    def pack_odometry(self, stamp: bytes, pose: bytes) -> bytes | None:
        """Return None unless the transform and the twist of the model's root are finite."""
        transform, twist = pose[self._root_transform], pose[self._layout.twist]
        if not _are_finite(transform + twist):
            return None
        return self._odometry_format % (stamp, transform, twist)

    def pack_gait_state(self, stamp: bytes, right: PackedFootState, left: PackedFootState) -> bytes:
        return self._gait_state_format % (stamp, *right, *left)


def _create_joint_state_format(angle_names: Sequence[str], with_velocity: bool) -> bytes:
    template = CdrTemplate().add_header("").add_length(len(angle_names))
    for name in angle_names:
        template.add_string(name)
    for has_values in (True, with_velocity, False):  # position, velocity and effort
        template.add_length(len(angle_names) * has_values)
        if has_values:
            template.add_float_placeholder(len(angle_names))
    return template.format


def _create_odometry_format(frame_id: str, child_frame_id: str) -> bytes:
    template = CdrTemplate().add_header(frame_id).add_string(child_frame_id)
    template.add_float_placeholder(_TRANSFORM_VALUE_COUNT)
    template.add_floats(np.diag(_POSE_VARIANCES).ravel().tolist())
    template.add_float_placeholder(len(_TWIST_VARIANCES))
    return template.add_floats(np.diag(_TWIST_VARIANCES).ravel().tolist()).format


def _create_gait_state_format() -> bytes:
    template = CdrTemplate().add_header("")
    for _ in ("right", "left"):
        template.add_placeholder(1, 1).add_float_placeholder(4)  # two doubles and two stamps
    return template.format


def create_activity_format(activity: int, name: str) -> bytes:
    """Return an `imu_skeleton_msgs/Activity` whose stamp is a placeholder."""
    template = CdrTemplate().add_header("").add_placeholder(1, 1).add_string(name)
    return template.format % (b"%b", bytes((activity,)))


def pack_foot_state(
    contact: float, phase: float, stride_time_s: float, heel_strike: bytes, toe_off: bytes
) -> PackedFootState:
    """`contact` is 1, 0 or NaN. `heel_strike` and `toe_off` are packed stamps."""
    code = 0 if math.isnan(contact) else 1 + int(contact)
    return bytes((code,)), _PHASE_AND_STRIDE_TIME.pack(phase, stride_time_s) + heel_strike + toe_off
