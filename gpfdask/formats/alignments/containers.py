"""The outer layer of CRAM 3: a definition, then containers, the first of which holds the header."""

import bz2
import gzip
import io
import lzma
import struct
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gpfdask.errors import InputError

MAGIC = b"CRAM"
DEFINITION_SIZE = 26
SEVERAL_CONTIGS = -2
EOF = bytes.fromhex("0f000000ffffffff0fe0454f4600000000010005bdd94f0001000606010001000100ee63014b")

_GZIP = 1  # its place among the methods
_INFLATERS: list[Callable[[bytes], bytes]] = [
    bytes,
    gzip.decompress,
    bz2.decompress,
    lzma.decompress,
]


class Container(NamedTuple):
    start: int  # in the file
    body_start: int
    end: int
    contig: int  # -1 for unplaced reads, or SEVERAL_CONTIGS
    pos: int  # from 1
    span: int
    records: int
    bases: int
    slice_starts: list[int]  # in the body


def containers(path: Path, start: int, end: int) -> Iterator[Container]:
    """The containers between two bytes. Their bodies are not read."""
    with path.open("rb") as file:
        while start < end:
            file.seek(start)
            container = _read_container(file)
            if container is None or container.end > end:
                raise InputError(f"{path}: the container at byte {start} is damaged or cut short")
            yield container
            start = container.end


def header_text(path: Path) -> tuple[bytes, int]:
    """The text of the header, and where its container ends."""
    size = path.stat().st_size
    with path.open("rb") as file:
        major, minor = file.read(DEFINITION_SIZE).ljust(DEFINITION_SIZE)[4:6]
        file.seek(max(size - len(EOF), 0))
        if major == 3 and file.read() != EOF:
            raise InputError(f"{path}: the end-of-file marker is missing; the file is cut short")
        if major != 3 or minor > 1:
            raise InputError(f"{path}: CRAM {major}.{minor} is not supported; convert it to 3.0")
        container = next(containers(path, DEFINITION_SIZE, size))
        file.seek(container.body_start)
        content = _block_content(file.read(container.end - container.body_start))
    if content is None:
        raise InputError(f"{path}: the header is damaged")
    return content[4:][: int.from_bytes(content[:4], "little")], container.end


def file_start(text: bytes, minor_version: int = 0) -> bytes:
    """The definition, and the container of a header with this text."""
    content = struct.pack("<I", len(text)) + text
    packed = gzip.compress(content, compresslevel=1, mtime=0)
    block = _sealed(bytes([_GZIP, 0, 0]) + _itf8(len(packed)) + _itf8(len(content)) + packed)
    # No contig, position, span, records, counter or bases; one block, and a landmark at its start.
    head = _sealed(struct.pack("<I", len(block)) + bytes([0, 0, 0, 0, 0, 0, 1, 1, 0]))
    return (MAGIC + bytes([3, minor_version])).ljust(DEFINITION_SIZE, b"\0") + head + block


def _read_container(file: BinaryIO) -> Container | None:
    start = file.tell()
    size = int.from_bytes(file.read(4), "little")
    contig, pos, span, records = (_read_itf8(file) for _ in range(4))
    _counter, bases, _blocks = _read_ltf8(file), _read_ltf8(file), _read_itf8(file)
    # A damaged count must not hold up the test of the checksum.
    slice_starts = [_read_itf8(file) for _ in range(min(_read_itf8(file), 1 << 16))]
    body_start = file.tell() + 4
    file.seek(start)
    if not _is_sealed(file.read(body_start - start)):
        return None
    return Container(
        start, body_start, body_start + size, contig, pos, span, records, bases, slice_starts
    )


def _block_content(body: bytes) -> bytes | None:
    """The content of a container's first block, or None if it is damaged."""
    fields = io.BytesIO(body[2:])
    _id, size, _content_size = (_read_itf8(fields) for _ in range(3))
    start = 2 + fields.tell()
    if not _is_sealed(body[: start + size + 4]):
        return None
    try:
        return _INFLATERS[body[0]](body[start : start + size])
    except (IndexError, OSError, EOFError, ValueError, zlib.error, lzma.LZMAError):
        return None


def _sealed(fields: bytes) -> bytes:
    return fields + struct.pack("<I", zlib.crc32(fields))


def _is_sealed(fields: bytes) -> bool:
    return _sealed(fields[:-4]) == fields


def _itf8(number: int) -> bytes:
    for more in range(4):
        if number < 1 << 7 * (more + 1):
            return ((0xFF00 >> more & 0xFF) << 8 * more | number).to_bytes(more + 1)
    return (0xF << 36 | number >> 4 << 8 | number & 0xF).to_bytes(5)


def _read_itf8(file: BinaryIO) -> int:
    """A signed 32-bit number. Leading ones count the bytes that follow; a fifth gives 4 bits."""
    first = int.from_bytes(file.read(1))
    if first < 0xF0:
        return _read_rest(file, first)
    rest = int.from_bytes(file.read(4))
    number = (first & 0xF) << 28 | rest >> 8 << 4 | rest & 0xF
    return number - (number >> 31 << 32)


def _read_ltf8(file: BinaryIO) -> int:
    return _read_rest(file, int.from_bytes(file.read(1)))


def _read_rest(file: BinaryIO, first: int) -> int:
    more = 8 - (first ^ 0xFF).bit_length()
    return (first & 0x7F >> more) << 8 * more | int.from_bytes(file.read(more))
