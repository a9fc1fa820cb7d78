"""ROS 2 bags as a robot leaves them: cut off, split, compressed, or with unusable topics."""

import shutil
import sqlite3
import struct
from contextlib import closing

import numpy as np
import pytest
from rosbags import rosbag2
from sample_files import write_bag

from imu_skeleton_tracking import SEGMENTS, read_recording
from imu_skeleton_tracking.io.readers.sources import find_sources

TIME_S = 100 + np.arange(60) / 100
SAMPLES = np.random.default_rng(3).normal(size=(60, len(SEGMENTS), 6))
SUFFIXES = {"mcap": ".mcap", "sqlite3": ".db3"}


def write_storage_file(path, storage, rows=slice(None)):
    bag = write_bag(path.parent / "temporary", TIME_S[rows], SAMPLES[rows], storage)
    next(bag.glob("temporary*")).rename(path := path.with_suffix(SUFFIXES[storage]))
    shutil.rmtree(bag)
    return path


def assert_has_first_rows(recording, min_row_count=60):
    assert tuple(recording.streams) == SEGMENTS
    for index, stream in enumerate(recording.streams.values()):
        assert len(stream.samples) >= min_row_count
        np.testing.assert_array_equal(stream.samples, SAMPLES[: len(stream.samples), index])


def copy_bag(source, destination, configure_writer):
    """`configure_writer` runs before the writer is opened."""
    plugin = (
        rosbag2.StoragePlugin.MCAP if any(source.glob("*.mcap")) else rosbag2.StoragePlugin.SQLITE3
    )
    writer = rosbag2.Writer(destination, version=8, storage_plugin=plugin)
    configure_writer(writer)
    with rosbag2.Reader(source) as reader, writer:
        connections = {
            c.id: writer.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, rihs01="0")
            for c in reader.connections
        }
        for connection, arrival_ns, data in reader.messages():
            writer.write(connections[connection.id], arrival_ns, data)
    return destination


@pytest.mark.parametrize("is_zero_filled", [False, True])
def test_truncated_mcap_is_read_up_to_the_cut(tmp_path, is_zero_filled):
    path = write_storage_file(tmp_path / "walk", "mcap")
    content = path.read_bytes()
    for size in range(len(content) // 2, len(content) // 2 + 400, 23):
        path.write_bytes(content[:size].ljust(len(content) * is_zero_filled, b"\0"))
        recording = read_recording(path)
        assert_has_first_rows(recording, 28)
        assert "truncated" in recording.notes[0]


@pytest.mark.parametrize("storage", SUFFIXES)
@pytest.mark.parametrize("metadata", [None, ""])
def test_split_bag_without_metadata_is_one_recording(tmp_path, storage, metadata):
    for index in range(12):
        write_storage_file(tmp_path / f"walk_{index}", storage, slice(5 * index, 5 * index + 5))
    (tmp_path / f"walk_12{SUFFIXES[storage]}").touch()
    if metadata is not None:
        (tmp_path / "metadata.yaml").write_text(metadata)
    recording = read_recording(tmp_path)
    assert_has_first_rows(recording)
    assert len(recording.notes) == 1 and "walk_12" in recording.notes[0]


def test_numbered_trials_are_separate_recordings(tmp_path):
    for number in 1, 2:
        write_storage_file(tmp_path / f"trial_{number}", "mcap", slice(2))
    assert [source.name for source in find_sources([tmp_path])] == ["trial_1", "trial_2"]


def test_write_ahead_log_is_read_and_left_unchanged(tmp_path):
    (tmp_path / "running").mkdir()
    path = write_storage_file(tmp_path / "running/walk_0", "sqlite3")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 70").fetchall()
        database.execute("DELETE FROM messages WHERE id > 70")
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; BEGIN")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        database.execute("COMMIT")
        bag = shutil.copytree(path.parent, tmp_path / "walk")
    contents = {file: file.read_bytes() for file in bag.iterdir()}
    assert contents[bag / "walk_0.db3-wal"]
    assert_has_first_rows(read_recording(bag))
    assert_has_first_rows(read_recording(bag / "walk_0.db3"))
    assert {file: file.read_bytes() for file in bag.iterdir()} == contents


def test_sqlite_topic_without_definition_is_ignored(tmp_path):
    path = write_storage_file(tmp_path / "walk", "sqlite3")
    with closing(sqlite3.connect(path)) as database:
        database.executescript("""
            INSERT INTO topics VALUES (99, '/motor', 'exo/msg/Motor', 'cdr', '', '');
            INSERT INTO message_definitions VALUES (99, 'exo/msg/Motor', 'unknown', '', '');
            INSERT INTO messages (topic_id, timestamp, data) VALUES (99, 0, x'00');
        """)
    assert_has_first_rows(read_recording(path))


def test_mcap_topic_without_definition_is_ignored(tmp_path):
    def pack_record(opcode, *fields):
        body = b"".join(
            struct.pack("<I", len(f)) + f.encode() if isinstance(f, str) else f for f in fields
        )
        return struct.pack("<BQ", opcode, len(body)) + body

    path = write_storage_file(tmp_path / "walk", "mcap")
    content = path.read_bytes()
    start = 17 + struct.unpack_from("<Q", content, 9)[0]  # after the header record
    records = [
        pack_record(3, b"\x63\0", "exo/msg/Motor", "unknown", ""),
        pack_record(4, b"\x63\0\x63\0", "/motor", "cdr", ""),
        pack_record(5, b"\x63\0", bytes(24)),
    ]
    path.write_bytes(b"".join([content[:start], *records, content[start:]]))
    recording = read_recording(path)
    assert_has_first_rows(recording)
    assert recording.notes == ()


@pytest.mark.parametrize(
    ("storage", "mode"), [("mcap", "STORAGE"), ("mcap", "FILE"), ("sqlite3", "MESSAGE")]
)
def test_compressed_bag_is_read(tmp_path, storage, mode):
    compression = rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD
    source = write_bag(tmp_path / "source", TIME_S, SAMPLES, storage)
    bag = copy_bag(source, tmp_path / "walk", lambda writer: writer.set_compression(*compression))
    recording = read_recording(bag)
    assert_has_first_rows(recording)
    assert recording.notes == ()


@pytest.mark.parametrize(("raw_step", "expected_index"), [(2, 0), (10, 1)])
def test_raw_topic_is_preferred_only_at_a_usable_rate(tmp_path, raw_step, expected_index):
    topics = ["/foot_r/data_raw", "/foot_r/data"]
    path = write_bag(tmp_path / "walk", TIME_S, SAMPLES[:, :2], "sqlite3", topics)
    with closing(sqlite3.connect(next(path.glob("*.db3")))) as database, database:
        database.execute("DELETE FROM messages WHERE topic_id = 1 AND id / 2 % ?", (raw_step,))
    recording = read_recording(path)
    assert recording.streams["foot_r"].source == topics[expected_index]
    assert ("6 complete samples" in recording.notes[0]) == bool(expected_index)
