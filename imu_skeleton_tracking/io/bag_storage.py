"""rosbags' ROS 2 writer, corrected for paths that contain `#`, `?` or `%`.

rosbags opens an SQLite database as the URI f"file:{path}", without percent-encoding the path.
"""

from pathlib import Path
from typing import override

from rosbags import rosbag2
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer


class _UriPath(Path):
    """A path that is percent-encoded in f-strings, and unchanged in file system calls."""

    @override
    def __format__(self, format_spec: str) -> str:
        return self.absolute().as_uri().removeprefix("file:")


class _Sqlite3Writer(Sqlite3Writer):
    def __init__(self, path: Path, compression: rosbag2.CompressionMode) -> None:
        super().__init__(_UriPath(path), compression)


class BagWriter(rosbag2.Writer):
    STORAGE_PLUGINS = {
        **rosbag2.Writer.STORAGE_PLUGINS,
        rosbag2.StoragePlugin.SQLITE3: _Sqlite3Writer,
    }
