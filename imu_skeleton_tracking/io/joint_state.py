"""Deserialization of a robot's `sensor_msgs/JointState`, for the tracker node and for bags."""

import struct

from imu_skeleton_tracking.errors import InputError

JOINT_STATE_TYPE = "sensor_msgs/msg/JointState"
_HEADER_SIZE = 4  # CDR's encapsulation header, or `header.seq` in ROS 1
_STAMP_END = 12


class JointStateReader:
    """A publisher repeats its names in each message, so they are parsed only when they change."""

    def __init__(self, is_ros1: bool = False) -> None:
        self._is_ros1 = is_ros1
        self._prefix = b""  # from the stamp's end to the first position
        self._names: list[str] = []
        self._format = struct.Struct("")

    def unpack_positions(self, data: bytes) -> tuple[int, int, dict[str, float]]:
        """Return the stamp's seconds and nanoseconds, and the positions by name, if it has any."""
        try:
            if not (self._prefix and data.startswith(self._prefix, _STAMP_END)):
                self._parse_layout(data)
            seconds, nanoseconds, *positions = self._format.unpack_from(data)
        except (struct.error, IndexError) as error:
            raise InputError("a JointState message is truncated") from error
        return seconds, nanoseconds, dict(zip(self._names, positions, strict=True))

    def _parse_layout(self, data: bytes) -> None:
        order, offset = "<" if self._is_ros1 or data[1] & 1 else ">", _STAMP_END

        def align_offset(size: int) -> int:
            return offset if self._is_ros1 else offset + (_HEADER_SIZE - offset) % size

        def read_length() -> int:
            nonlocal offset
            offset = align_offset(4) + 4
            return int(struct.unpack_from(f"{order}I", data, offset - 4)[0])

        def read_string() -> str:
            nonlocal offset
            size = read_length()
            offset += size
            return data[offset - size : offset].rstrip(b"\0").decode(errors="replace")

        read_string()  # the frame id
        names = [read_string() for _ in range(read_length())]
        count = read_length()
        if count not in (0, len(names)):
            raise InputError(f"a JointState message has {len(names)} names and {count} positions")
        padding = align_offset(8) - _STAMP_END if count else 0
        self._prefix, self._names = data[_STAMP_END:offset], names[:count]
        self._format = struct.Struct(f"{order}4x iI {padding}x {count}d")
