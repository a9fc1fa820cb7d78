"""Scan an MCAP file from its start, so that it needs no index and may end anywhere.

rosbags reads a file only through the footer that a power cut loses, and refuses the whole file for
one topic without a message definition. The records are those of https://mcap.dev/spec.
"""

import io
import struct
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

type BagMessage = tuple[str, int, bytes]  # the topic, the arrival time in ns, and the CDR data

_MAGIC_SIZE = 8
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _DATA_END = 0x03, 0x04, 0x05, 0x06, 0x0F
_FOOTER = 0x02
_RECORD_HEADER = struct.Struct("<BQ")  # the opcode and the size
_MESSAGE_HEADER = struct.Struct("<H4xQ8x")  # the channel and the log time
_CHUNK_HEADER = struct.Struct("<16xQI")  # the uncompressed size and its CRC
_DECOMPRESSORS = {"zstd": zstd.ZstdDecompressor, "lz4": lz4.frame.LZ4FrameDecompressor}


class DamagedStorageError(Exception):
    """Raised after the messages that could be read."""


def iterate_mcap_messages(path: Path, message_type: str) -> Iterator[BagMessage]:
    """Yield the messages of one type in file order."""
    schema_ids: set[int] = set()
    topics: dict[int, str] = {}
    with path.open("rb") as file:
        for opcode, body in _iterate_data_records(file):
            if opcode == _MESSAGE:
                channel_id, log_time_ns = _MESSAGE_HEADER.unpack_from(body)
                if channel_id in topics:
                    yield topics[channel_id], log_time_ns, body[_MESSAGE_HEADER.size :]
            elif opcode == _SCHEMA and _unpack_string(body, 2)[0] == message_type:
                schema_ids.add(struct.unpack_from("<H", body)[0])
            elif opcode == _CHANNEL:
                channel_id, schema_id = struct.unpack_from("<HH", body)
                topic, offset = _unpack_string(body, 4)
                if schema_id in schema_ids and _unpack_string(body, offset)[0] == "cdr":
                    topics[channel_id] = topic


def _iterate_data_records(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Yield the complete records of the data section, including those in chunks."""
    damaged_count = 0
    for opcode, body, is_complete in _iterate_records(file, _MAGIC_SIZE):
        if opcode in (_DATA_END, _FOOTER):
            break
        if opcode != _CHUNK:
            yield from [(opcode, body)] * is_complete
        elif (content := _decompress_chunk(body, is_complete)) is None:
            damaged_count += 1
        else:
            records = _iterate_records(io.BytesIO(content), 0)
            yield from ((code, data) for code, data, is_whole in records if is_whole)
    else:
        raise DamagedStorageError("it is truncated")
    if damaged_count:
        raise DamagedStorageError(f"{damaged_count} of its chunks cannot be decoded")


def _iterate_records(file: BinaryIO, start: int) -> Iterator[tuple[int, bytes, bool]]:
    """Yield each record's opcode and body, and whether the body is complete.

    A file system may fill what it had not written with zeros. No opcode is zero, so the record
    before such a byte may be partly filled too, and is returned without its trailing zeros.
    """
    end = file.seek(0, io.SEEK_END)
    position = file.seek(start)
    header = file.read(_RECORD_HEADER.size)
    while len(header) == _RECORD_HEADER.size and header[0]:
        opcode, size = _RECORD_HEADER.unpack(header)
        body = file.read(min(size, end - position))
        position += _RECORD_HEADER.size + size
        header = file.read(_RECORD_HEADER.size)
        is_complete = position <= end and header[:1] != b"\0"
        yield opcode, body if is_complete else body.rstrip(b"\0"), is_complete


def _decompress_chunk(body: bytes, is_complete: bool) -> bytes | None:
    """Return the chunk's records, as far as an incomplete one has them. None if it is damaged."""
    try:
        size, crc = _CHUNK_HEADER.unpack_from(body)
        compression, offset = _unpack_string(body, _CHUNK_HEADER.size)
        (stored_size,) = struct.unpack_from("<Q", body, offset)
        content = body[offset + 8 : offset + 8 + stored_size]
        if compression:
            content = _DECOMPRESSORS[compression]().decompress(content, size)
    except (struct.error, KeyError, RuntimeError, OverflowError, MemoryError, zstd.ZstdError):
        return None
    is_damaged = is_complete and (len(content) != size or (crc and zlib.crc32(content) != crc))
    return None if is_damaged else content


def _unpack_string(body: bytes, offset: int) -> tuple[str, int]:
    """Return the string at `offset`, and the offset after it."""
    end = offset + 4 + struct.unpack_from("<I", body, offset)[0]
    return body[offset + 4 : end].decode(errors="replace"), end
