"""Read the messages of a ROS 2 bag's SQLite file, without modifying it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

_LOG_SUFFIXES = ("-wal", "-journal")
_QUERY = """
    SELECT topics.name, messages.timestamp, messages.data
    FROM messages CROSS JOIN topics ON topics.id = messages.topic_id
    WHERE topics.type = ? AND topics.serialization_format = 'cdr'
    ORDER BY messages.id
"""


def iterate_sqlite_messages(path: Path, message_type: str) -> Iterator[tuple[str, int, bytes]]:
    """Yield the topic, the arrival time in ns and the CDR data of one type's messages.

    After a power cut, the last rows are in a write-ahead log. SQLite applies a log by writing to
    the database, so both are copied.
    """
    path = path.resolve()
    logs = [log for suffix in _LOG_SUFFIXES if (log := Path(f"{path}{suffix}")).is_file()]
    with ExitStack() as stack:
        uri = f"{path.as_uri()}?mode=ro&immutable=1"
        if any(log.stat().st_size for log in logs):
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for file in (path, *logs):
                shutil.copyfile(file, directory / file.name)
            uri = (directory / path.name).as_uri()
        connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
        yield from connection.execute(_QUERY, (message_type,))
