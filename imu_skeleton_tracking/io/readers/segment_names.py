"""Recognize the segment in the name of a sensor, topic, column or file."""

import re
from collections.abc import Collection

from imu_skeleton_tracking.model.kinds import NO_INDEX, SegmentKind, Side
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK

_MODEL = LOWER_BODY_WITH_TRUNK  # has every segment that a file can name
SEGMENT_NAMES = _MODEL.segment_names

_KIND_PATTERNS = {
    SegmentKind.PELVIS: "pelvis|sacrum|lumbar|lower ?back|waist",
    SegmentKind.THIGH: "thigh|femur|upper ?leg",
    SegmentKind.SHANK: "shank|tibia|shin|calf|lower ?leg|ankle",  # APDM's is above the joint
    SegmentKind.FOOT: "foot|calcn|calcaneus|shoe",
    SegmentKind.TRUNK: "chest|sternum|torso|trunk|thorax",
}
_SIDE_PATTERNS = {Side.RIGHT: "r|rt|right", Side.LEFT: "l|lt|left"}
_ANY_SIDE_PATTERN = "|".join(_SIDE_PATTERNS.values())
_UNTRACKED_PATTERN = "head|neck|shoulder|(upper|lower|fore)? ?arm|humerus|radius|ulna|wrist|hand"


def normalize_name(name: str) -> str:
    """Return lowercase words: `/imu_RightFoot/data` becomes `imu right foot data`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.sub(r"[\W_]+", " ", spaced).strip().casefold()


def parse_segment_kind(name: str) -> SegmentKind | None:
    """Return the kind of segment that `name` contains, or None if it contains none or several."""
    text, side_affix = normalize_name(name), f"({_ANY_SIDE_PATTERN})?"
    kinds = [
        kind
        for kind, pattern in _KIND_PATTERNS.items()
        if re.search(rf"\b{side_affix}({pattern}){side_affix}\b", text)
    ]
    if len(kinds) > 1 and SegmentKind.TRUNK in kinds:
        kinds.remove(SegmentKind.TRUNK)  # part of a trial's name, as in `trunk_lean_foot_r`
    return kinds[0] if len(kinds) == 1 else None


def parse_segment_name(name: str, default_side: Side | None = None) -> str | None:
    """Return the segment for a name such as `Right Upper Leg`, `femur_r_imu` or `LFoot`.

    `default_side` applies to a name that has none.
    """
    if (kind := parse_segment_kind(name)) is None:
        return None
    for side in (Side.CENTER, _parse_side(normalize_name(name), kind), default_side):
        if side is not None and (index := _MODEL.find_segment(kind, side)) != NO_INDEX:
            return SEGMENT_NAMES[index]
    return None


def is_untracked_body_part(name: str) -> bool:
    return bool(re.search(rf"\b({_UNTRACKED_PATTERN})\b", normalize_name(name)))


def sort_sensor_names(names: Collection[str]) -> list[str]:
    """Return the segment names in the model's order, then the other names alphabetically."""
    segments = [name for name in SEGMENT_NAMES if name in names]
    return segments + sorted(set(names) - set(segments))


def _parse_side(text: str, kind: SegmentKind) -> Side | None:
    """A side adjacent to the kind takes precedence over one elsewhere, as in `l_walk_foot_r`."""
    for template in (r"\b({side}) ?({kind})\b|\b({kind}) ?({side})\b", r"\b({side})\b"):
        sides = [
            side
            for side, pattern in _SIDE_PATTERNS.items()
            if re.search(template.format(side=pattern, kind=_KIND_PATTERNS[kind]), text)
        ]
        if len(sides) == 1:
            return sides[0]
    return None
