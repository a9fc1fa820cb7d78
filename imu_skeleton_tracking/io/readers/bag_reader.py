"""The `sensor_msgs/Imu` topics and the encoders of a ROS 2 bag (sqlite3, MCAP) or a ROS 1 bag."""

import itertools
import shutil
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.io.joint_state import JOINT_STATE_TYPE
from imu_skeleton_tracking.io.readers.bag_encoders import EncoderCollector
from imu_skeleton_tracking.io.readers.bag_files import find_storage_files
from imu_skeleton_tracking.io.readers.mcap_messages import BagMessage, iterate_mcap_messages, zstd
from imu_skeleton_tracking.io.readers.reader_result import NamedStream, ReaderResult
from imu_skeleton_tracking.io.readers.regular_file import read_file_prefix
from imu_skeleton_tracking.io.readers.sqlite_messages import iterate_sqlite_messages
from imu_skeleton_tracking.io.wire import unpack_imu
from imu_skeleton_tracking.timing.recording import Stream

_IMU_TYPE = "sensor_msgs/msg/Imu"
_FIELD_CHANNELS = {"acceleration": slice(0, 3), "angular velocity": slice(3, 6)}
_ROW_LENGTH = 8  # the arrival time, the timestamp and the sample
_ZSTD_MAGIC, _SQLITE_MAGIC = b"\x28\xb5\x2f\xfd", b"SQLi"


def read_bag(path: Path, is_ros1: bool, encoder_topic: str = "") -> ReaderResult:
    """Read a bag's directory or one storage file. Damage is an error if nothing is readable."""
    files, notes = find_storage_files(path) if path.is_dir() else ([path], [])
    buffers: dict[str, array[float]] = defaultdict(lambda: array("d"))
    failures, collector = {}, EncoderCollector(encoder_topic, is_ros1)

    def add_imu_message(topic: str, arrival_ns: int, data: bytes) -> None:
        seconds, nanoseconds, sample = unpack_imu(data, is_ros1)
        buffers[topic].extend((arrival_ns / 1e9, seconds + nanoseconds / 1e9, *sample))

    handlers: dict[str, Callable[[str, int, bytes], None]] = {_IMU_TYPE: add_imu_message}
    if encoder_topic:
        handlers[JOINT_STATE_TYPE] = collector.add_message
    iterate_messages = _iterate_ros1_messages if is_ros1 else _iterate_ros2_messages
    for file, (message_type, handle_message) in itertools.product(files, handlers.items()):
        try:
            for message in iterate_messages(file, message_type):
                handle_message(*message)
        except Exception as error:  # each storage library raises its own errors for a damaged file
            failures[file] = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    if failures and not buffers:
        file, cause = next(iter(failures.items()))
        hint = ". Try `rosbag reindex`" * is_ros1
        raise InputError(f"{file}: the bag cannot be read ({cause}){hint}")
    if not buffers:
        raise InputError(f"{path}: the bag has no sensor_msgs/Imu messages")
    streams = [_create_stream(topic, buffer) for topic, buffer in buffers.items()]
    notes += [f"{file}: only its intact messages were read ({c})" for file, c in failures.items()]
    notes += [
        f"{stream.source}: the {field} is absent (covariance -1, or NaN) in {count} messages"
        for stream in streams
        for field, channels in _FIELD_CHANNELS.items()
        if (count := np.isnan(stream.samples[:, channels]).all(axis=1).sum())
    ]
    encoders, encoder_notes = collector.create_streams() if encoder_topic else ({}, [])
    sensors = [NamedStream((stream.source,), stream) for stream in streams]
    return ReaderResult(sensors, notes + encoder_notes, encoders)


def _iterate_ros1_messages(path: Path, message_type: str) -> Iterator[BagMessage]:
    from rosbags import rosbag1

    with rosbag1.Reader(path) as reader:
        connections = [c for c in reader.connections if c.msgtype == message_type]
        for connection, arrival_ns, data in reader.messages(connections) if connections else ():
            yield connection.topic, arrival_ns, data


def _iterate_ros2_messages(path: Path, message_type: str) -> Iterator[BagMessage]:
    """The recorder can compress whole files or single messages."""
    magic = read_file_prefix(path, len(_ZSTD_MAGIC))
    if magic == _ZSTD_MAGIC and path.suffix == ".zstd":
        with tempfile.TemporaryDirectory() as directory:
            unpacked_path = Path(directory, path.stem)
            with zstd.open(path) as source, unpacked_path.open("wb") as destination:
                shutil.copyfileobj(source, destination)
            yield from _iterate_ros2_messages(unpacked_path, message_type)
        return
    iterate_messages = iterate_sqlite_messages if magic == _SQLITE_MAGIC else iterate_mcap_messages
    for topic, arrival_ns, data in iterate_messages(path, message_type):
        yield topic, arrival_ns, zstd.decompress(data) if data.startswith(_ZSTD_MAGIC) else data


def _create_stream(topic: str, buffer: "array[float]") -> Stream:
    rows = np.frombuffer(buffer).reshape(-1, _ROW_LENGTH)
    if (np.diff(rows[:, 0]) < 0).any():  # as after a merge of bags
        rows = rows[np.argsort(rows[:, 0], kind="stable")]
    return Stream(rows[:, 1], rows[:, 2:], arrival_s=rows[:, 0], source=topic)
