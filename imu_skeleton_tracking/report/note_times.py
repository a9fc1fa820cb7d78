"""Times in notes, converted from the input's clock to the player's."""

import re
from typing import NamedTuple

# A time follows a preposition. A duration, as in "for 2.0 s" or "by +0.50 s", does not match.
_TIME_PATTERN = re.compile(
    r"(?:(?<=\bat )|(?<=\bfrom )|(?<=\bto )|(?<=\buntil ))(-?\d+\.(\d+)) s\b"
)
_ROUNDING_TOLERANCE_S = 0.1


class NotePart(NamedTuple):
    text: str
    time_s: float | None = None  # on the player's clock, if the part is a time


def split_note(note: str, start_s: float, duration_s: float) -> list[NotePart]:
    """Split at each time within the recording, which is then given relative to `start_s`."""
    parts, offset = [], 0
    for match in _TIME_PATTERN.finditer(note):
        time_s = float(match[1]) - start_s
        if -_ROUNDING_TOLERANCE_S <= time_s <= duration_s + _ROUNDING_TOLERANCE_S:
            time_s = round(max(0.0, time_s), len(match[2]))
            text = f"{time_s:.{len(match[2])}f} s"
            parts += [NotePart(note[offset : match.start()]), NotePart(text, time_s)]
            offset = match.end()
    return [*parts, NotePart(note[offset:])]
