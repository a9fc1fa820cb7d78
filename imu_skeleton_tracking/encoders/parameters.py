"""Parameters of the joint encoders, and the map from a robot's joints to the model's angles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from imu_skeleton_tracking.declaration import Declared, declare_parameter
from imu_skeleton_tracking.errors import InputError
from imu_skeleton_tracking.model.lower_body import LOWER_BODY_WITH_TRUNK

ENCODER_SUFFIX = "_encoder"  # of a column or joint that holds one of the model's angles
_ANGLE_NAMES = LOWER_BODY_WITH_TRUNK.angle_names
_MAX_OFFSET_RAD = 6.3
# An offset has a decimal point, since a joint's name may end in `-1`.
_ENTRY_PATTERN = re.compile(
    r"(?P<angle>\w+)=(?P<sign>[+-]?)(?P<joint>[\w/][\w/.:-]*?)(?P<offset>[+-]\d*\.\d+)?"
)


class EncoderSource(NamedTuple):
    """angle = sign * position of `joint` + offset_rad."""

    joint: str
    sign: float = 1.0
    offset_rad: float = 0.0


@dataclass(frozen=True)
class EncoderParameters(Declared):
    encoder_topic: str = declare_parameter(
        "", "The robot's `sensor_msgs/JointState` topic, live or in a bag. Empty reads none."
    )
    encoder_joints: tuple[str, ...] = declare_parameter(
        (),
        "Each encoder as `ANGLE=JOINT`, with an optional sign and offset in rad: "
        "`knee_angle_r=-right_knee+0.05`. Empty takes the joints that are named as our angles.",
    )
    encoder_misalignment_rad: float = declare_parameter(
        0.026,
        "One standard deviation of the difference between an encoder and the wearer's angle. "
        "It does not apply between two fixed mountings, which are on the device's own links.",
        within=(0.005, 0.5),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.get_declared_encoders()

    def get_declared_encoders(self) -> dict[str, EncoderSource]:
        """Return the entries of `encoder_joints`, by angle name."""
        return _parse_entries(self.encoder_joints)

    def map_encoders(self, joint_names: Sequence[str]) -> dict[str, EncoderSource]:
        """Return, by angle name, the source of each angle that `joint_names` has one for."""
        declared = self.get_declared_encoders() or {a: EncoderSource(a) for a in _ANGLE_NAMES}
        columns = {angle: EncoderSource(angle + ENCODER_SUFFIX) for angle in _ANGLE_NAMES}
        candidates = [*columns.items(), *declared.items()]
        return {angle: source for angle, source in candidates if source.joint in joint_names}

    def describe_missing_encoders(self, joint_names: Sequence[str]) -> str:
        """Return which entries of `encoder_joints` have no source in `joint_names`, or ""."""
        sources, declared = self.map_encoders(joint_names), self.get_declared_encoders()
        missing = [source.joint for angle, source in declared.items() if angle not in sources]
        if not missing and (sources or not joint_names):
            return ""
        problem = f"has {', '.join(missing)}" if missing else "is empty"
        return f"encoder_joints {problem}, but the joints are: {', '.join(joint_names) or 'none'}."


def _parse_entries(entries: Sequence[str]) -> dict[str, EncoderSource]:
    sources: dict[str, EncoderSource] = {}
    for entry in entries:
        match = isinstance(entry, str) and _ENTRY_PATTERN.fullmatch("".join(entry.split()))
        if not match:
            raise InputError(
                f"encoder_joints has {entry!r}, expected ANGLE=JOINT as in knee_angle_r=right_knee "
                "or knee_angle_r=-right_knee+0.05"
            )
        angle, offset_rad = match["angle"], float(match["offset"] or 0)
        if angle not in _ANGLE_NAMES:
            raise InputError(
                f"encoder_joints has {entry!r}, expected one of these before the =: "
                f"{', '.join(_ANGLE_NAMES)}"
            )
        if abs(offset_rad) > _MAX_OFFSET_RAD:
            raise InputError(f"encoder_joints has {entry!r}, expected an offset in rad")
        if angle in sources or any(match["joint"] == other.joint for other in sources.values()):
            raise InputError(f"encoder_joints has {entry!r}, expected each angle and joint once")
        sources[angle] = EncoderSource(match["joint"], float(match["sign"] + "1"), offset_rad)
    return sources
