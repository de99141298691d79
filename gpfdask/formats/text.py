"""Text files, compressed or not, that many tasks can enter in the middle after a first scan."""

import codecs
import functools
import io
import lzma
import shutil
import sys
import uuid
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from isal import isal_zlib
from rapidgzip import RapidgzipFile
from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.formats.access_points import AccessPoints
from gpfdask.reads.ragged import Array
from gpfdask.waits import disk_wait, open_metered

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

BLOCK = 1 << 22
PIECE = 1 << 16
LONGEST_LINE = 1 << 26
GZIP_FORMAT = 31  # zlib's code for it
MAGIC = {"gz": b"\x1f\x8b", "bz2": b"BZh", "xz": b"\xfd7zXZ", "zst": b"\x28\xb5\x2f\xfd"}
DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    isal_zlib.error,
    ZstdError,
    lzma.LZMAError,
    zlib.error,
)


class Consumer(Protocol):
    def consume(self, block: Array, offset: int, is_last: bool) -> int:
        """Take text from an offset in the file. Return the bytes used; the rest comes again."""

    @property
    def place(self) -> str:
        """How far it has come, such as "record 12"."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    access_points: AccessPoints | None  # if the file is gzip

    def read(self, start: int, end: int) -> Array:
        """The uncompressed bytes between two offsets."""
        text = np.empty(end - start, np.uint8)
        with (
            suppress(OSError, ValueError, RuntimeError),
            disk_wait(),
            self._open(start, end) as file,
        ):
            file.seek(start)
            rest = text.data
            while rest and (count := file.readinto(rest)):
                rest = rest[count:]
            if not rest:
                return text
        raise InputError(f"{self.path}: the file was changed or lost while it was being read")

    def is_whole(self) -> bool:
        """Whether what the scan left in the scratch folder is still there."""
        return self.path.exists() and (not self.access_points or self.access_points.is_whole())

    @contextmanager
    def _open(self, start: int, end: int) -> Iterator[io.BufferedReader]:
        if self.access_points is None:
            with self.path.open("rb") as plain:
                yield plain
        else:
            with RapidgzipFile(str(self.path), 1) as file:
                file.import_index(io.BytesIO(self.access_points.index_for(start, end)))
                yield file


def scan(path: Path, consumer: Consumer, scratch: Path, threads: int = 1) -> TextFile:
    """Pass the whole text, less a byte-order mark, through the consumer.

    rapidgzip sees only files that have passed: it takes some that are cut short for whole ones.
    """
    with closing(_pieces(path)) as pieces:
        _feed(pieces, consumer, path)
    if (compression := _compression(path)) is None:
        return TextFile(path, None)
    if compression == "gz":
        with suppress(ValueError, RuntimeError):  # it refuses some valid files, such as padded ones
            return TextFile(path, AccessPoints.of(path, scratch, threads))
    copy = _gzip_copy(path, scratch)
    return TextFile(copy, AccessPoints.of(copy, scratch, threads))


@contextmanager
def open_binary(path: Path) -> Iterator[io.BufferedReader]:
    """Read a file from its start, whatever its compression and whatever its name claims."""
    try:
        with _open(path) as file:
            yield file
    except DAMAGE as error:
        if getattr(error, "errno", None):  # the system's fault, such as a full disk
            raise
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None


def check_line_ends(start: bytes | bytearray, path: Path) -> None:
    if b"\n" not in start and b"\r" in start[:-1]:
        raise InputError(
            f"{path}: its lines end in CR alone, as on old Macs; convert it with mac2unix"
        )


def _compression(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(8)
    return next((name for name, magic in MAGIC.items() if start.startswith(magic)), None)


def _open(path: Path) -> io.BufferedReader:
    if compression := _compression(path):
        return cast(io.BufferedReader, xopen(path, "rb", threads=0, format=compression))
    return open_metered(path)


def _pieces(path: Path) -> Generator[bytes, None, None]:
    is_gzip = _compression(path) == "gz"
    with open_metered(path) if is_gzip else _open(path) as file:
        pieces = iter(functools.partial(file.read1, PIECE), b"")
        yield from _inflated(pieces) if is_gzip else pieces


def _inflated(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """Unlike ISA-L's file object, this gives all the text up to a cut before it fails."""
    member = isal_zlib.decompressobj(GZIP_FORMAT)
    for piece in pieces:
        while piece := piece.lstrip(b"\0") if member.eof else piece:  # zeros may pad a member
            if member.eof:
                member = isal_zlib.decompressobj(GZIP_FORMAT)
            yield member.decompress(piece)
            piece = member.unused_data
    if not member.eof:
        raise EOFError("it ends in the middle of its compressed data")


def _feed(pieces: Iterator[bytes], consumer: Consumer, path: Path) -> None:
    rest, offset, is_last = bytearray(), 0, False
    while not is_last:
        if len(rest) > LONGEST_LINE:
            raise InputError(f"{path}: a line or a record is longer than {LONGEST_LINE:,} bytes")
        text, damage = rest, None
        try:
            is_last = not _extend(text, pieces)
        except DAMAGE as error:
            damage = error
        if offset == 0:
            check_line_ends(text, path)
        if offset == 0 and text.startswith(codecs.BOM_UTF8):
            text, offset = text[3:], 3
        used = consumer.consume(np.frombuffer(text, np.uint8), offset, is_last)
        if damage:
            raise InputError(
                f"{path}: the file is cut short or damaged after {consumer.place} ({damage})"
            )
        rest, offset = text[used:], offset + used


def _extend(text: bytearray, pieces: Iterator[bytes]) -> bool:
    """Add a block to the text. Return whether there was that much."""
    goal = len(text) + BLOCK
    for piece in pieces:
        text += piece
        if len(text) >= goal:
            return True
    return False


def _gzip_copy(path: Path, scratch: Path) -> Path:
    copy = scratch / f"{uuid.uuid4().hex}.gz"
    with open_binary(path) as source, xopen(copy, "wb", 1, threads=0) as target:
        shutil.copyfileobj(source, target, BLOCK)
    return copy
