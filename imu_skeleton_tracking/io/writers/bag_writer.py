"""A single-file ROS 2 bag with the tracker node's TF, joint states, deviations and markers.

As from the node, a withheld segment has no transform and no marker, and its angles are NaN.
"""

import dataclasses
import functools
import math
import sqlite3
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin
from rosbags.typesys import Stores, get_typestore

from imu_skeleton_tracking.batch.result import Result
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.atomic import write_atomically
from imu_skeleton_tracking.io.bag_storage import BagWriter
from imu_skeleton_tracking.io.cdr import NANOSECONDS, pack_stamp
from imu_skeleton_tracking.io.tf_frames import TfTree
from imu_skeleton_tracking.io.wire import SkeletonPacker, get_transform_mask, iterate_poses
from imu_skeleton_tracking.io.writers.export import (
    describe_dropped_rows,
    iterate_masked_chunks,
)
from imu_skeleton_tracking.kinematics.motion import Motion
from imu_skeleton_tracking.kinematics.shapes import Shape, create_shapes
from imu_skeleton_tracking.model.dimensions import Dimensions
from imu_skeleton_tracking.numerics.monotonic import compute_monotonic_mask

_TYPESTORE = get_typestore(Stores.ROS2_JAZZY)
_TYPES: dict[str, Any] = {name.rpartition("/")[2]: cls for name, cls in _TYPESTORE.types.items()}
_TOPIC_TYPES = {
    "/tf": "tf2_msgs/msg/TFMessage",
    "/skeleton/joint_states": "sensor_msgs/msg/JointState",
    "/skeleton/joint_uncertainty": "sensor_msgs/msg/JointState",
    "/skeleton/markers": "visualization_msgs/msg/MarkerArray",
}
_STORAGE_PLUGINS = {".mcap": StoragePlugin.MCAP, ".db3": StoragePlugin.SQLITE3}
_MAX_ROS_TIME_S = 2**31 - 1
# Markers are repeated for a viewer that joins late or seeks. In between, they follow TF.
_MARKER_PERIOD_NS = NANOSECONDS // 2


def write_bag(result: Result, path: Path) -> list[str]:
    time_s = result.motion.time_s
    if time_s.max() > _MAX_ROS_TIME_S:
        raise InputError(
            f"{path}: not written, since time {time_s.max():g} s exceeds the ROS limit of "
            f"{_MAX_ROS_TIME_S} s"
        )
    offset_s = max(0, -math.floor(time_s.min()))
    is_monotonic, suffix = compute_monotonic_mask(time_s), path.suffix.lower()
    tree = TfTree(result.motion.model, result.motion.is_active)
    with write_atomically(path) as temporary_path:
        directory = temporary_path.with_name("bag")
        try:
            with BagWriter(directory, version=8, storage_plugin=_STORAGE_PLUGINS[suffix]) as bag:
                writer = _SkeletonTopicWriter(bag, result.calibration.dimensions, tree)
                for chunk in iterate_masked_chunks(result.motion, is_monotonic):
                    writer.write_motion(dataclasses.replace(chunk, time_s=chunk.time_s + offset_s))
        except sqlite3.Error as error:
            raise InputError(f"{path}: cannot be written: {error}") from error
        next(directory.glob(f"*{suffix}")).replace(temporary_path)
    notes = [f"times are offset by {offset_s} s, since ROS has no negative time"] * (offset_s > 0)
    return notes + describe_dropped_rows(is_monotonic)


class _SkeletonTopicWriter:
    def __init__(self, bag: BagWriter, dimensions: Dimensions, tree: TfTree) -> None:
        self._bag, self._tree, self._packer = bag, tree, SkeletonPacker(tree)
        self._shapes = [s for s in create_shapes(dimensions) if s.segment in tree.segments]
        self._tf, self._joint_states, self._uncertainty, self._markers = (
            bag.add_connection(topic, message_type, typestore=_TYPESTORE)
            for topic, message_type in _TOPIC_TYPES.items()
        )
        self._get_marker_message = functools.cache(self._serialize_markers)
        self._marker_mask: tuple[bool, ...] = ()  # the transform mask of the last markers
        self._marker_deadline_ns = 0

    def write_motion(self, motion: Motion) -> None:
        write, packer = self._bag.write, self._packer
        for time_s, pose in iterate_poses(motion):
            stamp_ns = int(time_s) * NANOSECONDS + round(time_s % 1 * NANOSECONDS)
            stamp, mask = pack_stamp(stamp_ns), get_transform_mask(pose, motion.model)
            if transforms := packer.pack_transforms(stamp, pose, mask):
                write(self._tf, stamp_ns, transforms)
            write(self._joint_states, stamp_ns, packer.pack_joint_state(stamp, pose))
            write(self._uncertainty, stamp_ns, packer.pack_joint_uncertainty(stamp, pose))
            if mask != self._marker_mask or stamp_ns >= self._marker_deadline_ns:
                self._marker_mask, self._marker_deadline_ns = mask, stamp_ns + _MARKER_PERIOD_NS
                write(self._markers, stamp_ns, self._get_marker_message(mask))

    def _serialize_markers(self, transform_mask: tuple[bool, ...]) -> bytes:
        frames, is_visible = (
            self._tree.segment_frames,
            self._tree.compute_visibility(transform_mask),
        )
        markers = [
            _create_marker(shape, frames[shape.segment], is_visible[shape.segment])
            for shape in self._shapes
        ]
        message = _TYPES["MarkerArray"](markers)
        return bytes(_TYPESTORE.serialize_cdr(message, message.__msgtype__))


def _create_marker(shape: Shape, frame_id: str, is_visible: bool) -> Any:
    marker_type, empty_bytes = _TYPES["Marker"], np.zeros(0, np.uint8)
    header = _TYPES["Header"](_TYPES["Time"](0, 0), frame_id)  # time 0 selects the latest transform
    w, *xyz = shape.wxyz
    return marker_type(
        header=header,
        ns=shape.group,
        id=shape.id,
        type=int(shape.kind),
        action=marker_type.ADD if is_visible else marker_type.DELETE,
        pose=_TYPES["Pose"](_TYPES["Point"](*shape.position_m), _TYPES["Quaternion"](*xyz, w)),
        scale=_TYPES["Vector3"](*shape.size_m),
        color=_TYPES["ColorRGBA"](*shape.rgba),
        lifetime=_TYPES["Duration"](0, 0),
        frame_locked=True,
        points=[],
        colors=[],
        texture_resource="",
        texture=_TYPES["CompressedImage"](header, "", empty_bytes),
        uv_coordinates=[],
        text="",
        mesh_resource="",
        mesh_file=_TYPES["MeshFile"]("", empty_bytes),
        mesh_use_embedded_materials=False,
    )
