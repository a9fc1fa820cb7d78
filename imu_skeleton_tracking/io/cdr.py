"""The subset of CDR, ROS 2's wire format, that serializes a message without its Python objects."""

import struct
from typing import Self

NANOSECONDS = 1_000_000_000  # per second
_LITTLE_ENDIAN_ENCAPSULATION = b"\x00\x01\x00\x00"
_STAMP = struct.Struct("<II")


def pack_stamp(stamp_ns: int) -> bytes:
    seconds, nanoseconds = divmod(stamp_ns, NANOSECONDS)
    return _STAMP.pack(seconds & 0xFFFF_FFFF, nanoseconds)


class CdrTemplate:
    """Builds a message from constant fields and placeholders: `template.format % (bytes, ...)`."""

    def __init__(self) -> None:
        self.format = _LITTLE_ENDIAN_ENCAPSULATION
        self._payload_size = 0

    def _append_field(self, format_bytes: bytes, size: int, alignment: int) -> Self:
        padding = -self._payload_size % alignment
        self.format += bytes(padding) + format_bytes
        self._payload_size += padding + size
        return self

    def _append_constant(self, data: bytes, alignment: int) -> Self:
        return self._append_field(data.replace(b"%", b"%%"), len(data), alignment)

    def add_length(self, item_count: int) -> Self:
        """Add the length prefix of a sequence."""
        return self._append_constant(struct.pack("<I", item_count), 4)

    def add_string(self, text: str) -> Self:
        data = text.encode() + b"\0"
        return self.add_length(len(data))._append_constant(data, 1)

    def add_floats(self, values: list[float]) -> Self:
        return self._append_constant(struct.pack(f"<{len(values)}d", *values), 8)

    def add_placeholder(self, size: int, alignment: int) -> Self:
        return self._append_field(b"%b", size, alignment)

    def add_float_placeholder(self, value_count: int) -> Self:
        return self.add_placeholder(8 * value_count, 8)

    def add_header(self, frame_id: str) -> Self:
        """Add a `std_msgs/Header` whose stamp is a placeholder."""
        return self.add_placeholder(_STAMP.size, 4).add_string(frame_id)
