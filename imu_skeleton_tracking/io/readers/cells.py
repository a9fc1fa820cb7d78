"""The forms of a table's cells: numbers, timestamps and undecodable text."""

import math
import re
from datetime import UTC, datetime

NUMBER_PATTERN = re.compile(r"[-+\N{MINUS SIGN}]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
# A time of day, after an optional date that starts with the year.
TIMESTAMP_PATTERN = re.compile(r"(?P<date>\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d.*")
ENCODING_HINT = "the file is not UTF-8 (probably Windows-1252). Save it as CSV in UTF-8"


def is_value(cell: str) -> bool:
    return bool(NUMBER_PATTERN.fullmatch(cell) or TIMESTAMP_PATTERN.fullmatch(cell))


def is_undecodable(text: str) -> bool:
    return "\N{REPLACEMENT CHARACTER}" in text


def parse_timestamp(cell: str) -> float:
    """Return the seconds since 1970, or since midnight without a date. The default zone is UTC."""
    if not (text := cell.strip().replace("/", "-")):
        return math.nan
    try:
        stamp = datetime.fromisoformat(f"1970-01-01T{text}" if text[2:3] == ":" else text)
    except ValueError:
        raise ValueError("a time like 2025-03-04T10:00:00.010") from None
    return (stamp if stamp.tzinfo else stamp.replace(tzinfo=UTC)).timestamp()
