"""Inflates gzip from its start, or from a block in its middle.

A deflate block can be read alone, given its window: the 32 kB of text before it. Nothing marks
where blocks start, so they are found by trial. Only the one in eight that starts on a byte is used.
"""

import platform
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib
from zlib_ng import zlib_ng

from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array

# ISA-L is tuned for x86. On ARM, zlib-ng inflates FASTQ about 1.4 times as fast.
LIBRARY: Any = zlib_ng if platform.machine() in ("aarch64", "arm64") else isal_zlib

WINDOW = 1 << 15
BLANK_WINDOW = bytes(WINDOW)
TRIAL_BYTES = 1 << 10
GZIP, BARE = 31, -15  # zlib's codes for deflate with and without a header and a trailer
TRAILER = struct.Struct("<II")
DYNAMIC_CODES = 2  # the kind of block that compressors write

# For four code lengths of three bits each, the 128ths of all codes that they take up.
_LENGTHS = np.arange(1 << 12)[:, None] >> np.arange(0, 12, 3) & 7
CODE_SPACE = np.where(_LENGTHS, 128 >> _LENGTHS, 0).sum(axis=1).astype(np.uint16)


class Checksum(NamedTuple):
    crc: int = 0
    length: int = 0

    def then(self, later: "Checksum") -> "Checksum":
        crc = isal_zlib.crc32_combine(self.crc, later.crc, later.length)
        return Checksum(crc, self.length + later.length)

    @property
    def trailer(self) -> bytes:
        return TRAILER.pack(self.crc, self.length % 2**32)


class Inflater:
    """Starts at a block if it is given a `window`, and else at the start of a file.

    The members that it reads whole are checked. For the one that it enters in the middle, it keeps
    the checksum of the text (`entered`) and the `trailer` that the file has.
    """

    def __init__(self, window: bytes | None = None) -> None:
        self.window = window or BLANK_WINDOW
        self.size = 0  # of the text so far
        self.present = Checksum()  # of the text of the member that is being read
        self.entered, self.trailer = Checksum(), b""
        self._is_entered = window is not None
        self._member = (
            LIBRARY.decompressobj(BARE, window) if window else LIBRARY.decompressobj(GZIP)
        )

    def feed(self, piece: bytes) -> Iterator[bytes]:
        """Unlike ISA-L's file object, this gives all the text up to a cut."""
        while piece := self._past_member(piece) if self._member.eof else piece:
            text = self._member.decompress(piece)
            piece = self._member.unused_data
            crc, length = self.present
            self.present = Checksum(isal_zlib.crc32(text, crc), length + len(text))
            self.window = (self.window + text[-WINDOW:])[-WINDOW:]
            self.size += len(text)
            yield text

    def check_ended(self) -> None:
        if self._is_entered or not self._member.eof:
            raise EOFError("it ends in the middle of its compressed data")

    def _past_member(self, piece: bytes) -> bytes:
        if self._is_entered:
            lacking = TRAILER.size - len(self.trailer)
            self.entered, self.trailer = self.present, self.trailer + piece[:lacking]
            self._is_entered, piece = len(self.trailer) < TRAILER.size, piece[lacking:]
        if piece := piece.lstrip(b"\0"):  # zeros may pad a member
            self._member, self.present = LIBRARY.decompressobj(GZIP), Checksum()
        return piece


def likely_blocks(piece: bytes) -> Iterator[int]:
    """The offsets in compressed data at which a block seems to start. Very few do so by chance."""
    data = np.frombuffer(bytearray(piece), np.uint8)
    for start in np.flatnonzero(_has_block_header(data, CODE_SPACE)).tolist():
        trial = zlib.decompressobj(BARE, BLANK_WINDOW)  # which is stricter than ISA-L
        with suppress(zlib.error):
            if trial.decompress(piece[start : start + TRIAL_BYTES]) and not trial.eof:
                yield start


@kernel
def _has_block_header(data: Array, code_space: Array) -> Array:
    """By RFC 1951: 3 bits of kind, 14 of counts, and then the lengths of a complete code."""
    found = np.zeros(max(len(data) - TRIAL_BYTES, 0), np.bool_)
    ahead = 0  # the seven bytes after the third
    for at in range(len(found) - 1, -1, -1):
        ahead = (ahead << 8 | data[at + 3]) & (1 << 56) - 1
        first, second, third = data[at], data[at + 1], data[at + 2]
        count = 4 + (second >> 5 | (third & 1) << 3)
        lengths = (ahead << 7 | third >> 1) & (1 << 3 * count) - 1
        space = 0
        for shift in range(0, 60, 12):
            space += code_space[lengths >> shift & 4095]
        is_sane = (first >> 1 & 3 == DYNAMIC_CODES) & (first >> 3 < 30) & (second & 31 < 30)
        found[at] = is_sane & (space == 128)
    return found
