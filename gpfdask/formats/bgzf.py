"""BGZF: gzip in blocks of at most 64 kB, so that tasks can write and read a file in parallel.

A place in the content is a *virtual offset*: its block's place in the file << 16 | its place in
that block's content.
"""

import struct
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import deflate

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array
from gpfdask.waits import open_metered

# On real reads, level 1 is 2.5 times as fast as samtools' level 6, for 4 to 8% more bytes.
LEVEL = 1
BLOCK_SIZE = 0xFF00  # of content; leaves room for content that does not compress
EOF = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

_MAGIC, _EXTRA = EOF[:4], EOF[10:16]
_HEAD_SIZE, _TAIL_SIZE, _MAX_SIZE = 18, 8, 1 << 16
_SAMPLE_BLOCKS = 4


class Block(NamedTuple):
    start: int  # in the file
    end: int
    content: bytearray


def compress(data: bytes | Array, level: int = LEVEL) -> bytes:
    """Whole blocks, which can be joined to others. A file must end with `EOF`."""
    return b"".join(compress_blocks(data, level))


def compress_blocks(data: bytes | Array, level: int = LEVEL) -> list[bytes]:
    """One block for each `BLOCK_SIZE` bytes."""
    view = memoryview(data if isinstance(data, bytes) else data.data)
    view = view.cast("B") if view.nbytes else view
    return [_block(view[at : at + BLOCK_SIZE], level) for at in range(0, view.nbytes, BLOCK_SIZE)]


def is_bgzf(path: Path) -> bool:
    with path.open("rb") as file:
        return _is_head(file.read(_HEAD_SIZE))


def check_complete(path: Path) -> None:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(EOF), 0))
        if file.read() != EOF:
            raise InputError(f"{path}: the end-of-file marker is missing; the file is cut short")


def blocks(path: Path, start: int = 0) -> Iterator[Block]:
    """The blocks from byte `start` on, each tested against its checksum."""
    with open_metered(path, buffering=1 << 18) as file:
        file.seek(start)
        while head := file.read(_HEAD_SIZE):
            size = int.from_bytes(head[-2:], "little") + 1
            content = _inflate(head + file.read(max(size - _HEAD_SIZE, 0)), size)
            if content is None:
                raise InputError(f"{path}: the compressed block at byte {start} is damaged")
            yield Block(start, start + size, content)
            start += size


def read_between(path: Path, first: int, last: int) -> bytearray:
    """The content between two virtual offsets."""
    content = bytearray()
    at = first >> 16
    for block in blocks(path, at):
        if block.start >= last >> 16:
            content += block.content[: last & 0xFFFF]
            break
        content += block.content
        at = block.end
    if at != last >> 16:
        raise InputError(f"{path}: no compressed block starts at byte {last >> 16}")
    del content[: first & 0xFFFF]
    return content


def virtual_offset(path: Path, distance: int) -> int:
    """The virtual offset of the place `distance` bytes into the content."""
    for block in blocks(path):
        if distance < len(block.content):
            return block.start << 16 | distance
        distance -= len(block.content)
    return path.stat().st_size << 16


def cuts(
    path: Path, first: int, spacing: int, find_record: Callable[[bytearray], int]
) -> Iterator[int]:
    """Virtual offsets about `spacing` bytes of content apart, from `first` to the file's end.

    Only a few blocks are inflated for each. `find_record` is given their content, and returns
    where a record starts in it, or -1. Blocks are found by their looks, but a false one cannot do
    harm: `read_between` would fail to arrive at it.
    """
    yield first
    size, start = path.stat().st_size, first >> 16
    sample = list(islice(blocks(path, start), _SAMPLE_BLOCKS))
    while sample:
        content_size = sum(len(block.content) for block in sample)
        step = spacing * (sample[-1].end - start) // max(content_size, _MAX_SIZE)
        start = _find_block(path, min(max(start + step, sample[0].end), size))
        sample = list(islice(blocks(path, start), _SAMPLE_BLOCKS))
        within = find_record(bytearray().join(block.content for block in sample))
        if sample and 0 <= within < len(sample[0].content):
            yield start << 16 | within
    yield size << 16


def _find_block(path: Path, start: int) -> int:
    """The first sound block from byte `start` on, or else the end of the file."""
    with path.open("rb") as file:
        file.seek(start)
        window = file.read(2 * _MAX_SIZE)
    at = window.find(_MAGIC)
    while at >= 0:
        size = int.from_bytes(window[at + 16 : at + _HEAD_SIZE], "little") + 1
        if _inflate(window[at : at + size], size) is not None:
            return start + at
        at = window.find(_MAGIC, at + 1)
    return path.stat().st_size


def _block(content: memoryview, level: int) -> bytes:
    packed = deflate.deflate_compress(content, level)
    size = struct.pack("<H", _HEAD_SIZE + len(packed) + _TAIL_SIZE - 1)
    return b"".join(
        [EOF[:16], size, packed, struct.pack("<II", deflate.crc32(content), len(content))]
    )


def _is_head(block: bytes) -> bool:
    return block[:4] == _MAGIC and block[10:16] == _EXTRA


def _inflate(block: bytes, size: int) -> bytearray | None:
    """The content of a block that should have `size` bytes, or None if it is damaged."""
    if not _is_head(block) or len(block) != size or size < _HEAD_SIZE + _TAIL_SIZE:
        return None
    checksum, length = struct.unpack("<II", block[-_TAIL_SIZE:])
    try:
        content = deflate.deflate_decompress(block[_HEAD_SIZE:-_TAIL_SIZE], _MAX_SIZE)
    except deflate.DeflateError:
        return None
    return content if (deflate.crc32(content), len(content)) == (checksum, length) else None
