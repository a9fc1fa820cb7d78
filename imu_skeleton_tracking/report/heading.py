"""What identifies a recording on a page: a title, dates, and how it was tracked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

# Timestamps in this range (the years 2001 to 2096) are Unix time, not time since power-on.
_UNIX_TIME_RANGE_S = (1e9, 4e9)
_TITLE_PATH_LENGTH = 3  # enough for person/trial/file


@dataclass(frozen=True)
class Heading:
    title: str
    modified_s: float | None = None  # Unix time of the input's last modification
    remarks: tuple[str, ...] = ()  # on the tracking options

    def describe_date(self, start_s: float) -> str:
        """`start_s` is the recording's first timestamp. The text is empty if no date is known."""
        if _UNIX_TIME_RANGE_S[0] < start_s < _UNIX_TIME_RANGE_S[1]:
            return f"Recorded {datetime.fromtimestamp(start_s, UTC):%Y-%m-%d %H:%M} UTC"
        if self.modified_s is None:
            return ""
        return f"File last modified {datetime.fromtimestamp(self.modified_s):%Y-%m-%d %H:%M}"


def create_path_title(label: str) -> str:
    """Return the end of a path, without the home directory. A name like `imu.csv` is not unique."""
    path = Path(label).resolve()
    root = Path.home() if Path.home() in path.parents else path.anchor
    return "/".join(path.relative_to(root).parts[-_TITLE_PATH_LENGTH:])


def get_modification_time(paths: Sequence[Path]) -> float:
    """Return the Unix time of the most recently modified path."""
    return max(path.stat().st_mtime for path in paths)
