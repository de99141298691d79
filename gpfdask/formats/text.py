"""Text files, compressed or not, that many tasks can enter in the middle after a first scan."""

import codecs
import io
import lzma
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, cast

import numpy as np
from isal.igzip_lib import IsalError
from rapidgzip import RapidgzipFile
from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

BLOCK = 1 << 22
STEP = 1 << 16  # a decompressor that fails drops what it had made for that call
LONGEST_LINE = 1 << 26
GZIP = b"\x1f\x8b"
COMPRESSIONS = (GZIP, b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
DAMAGE: tuple[type[Exception], ...]
DAMAGE = (EOFError, OSError, IsalError, ZstdError, lzma.LZMAError, zlib.error)


class Consumer(Protocol):
    def consume(self, block: Array, offset: int, is_last: bool) -> int:
        """Take text from an offset in the file. Return the bytes used; the rest comes again."""

    @property
    def place(self) -> str:
        """How far it has come, such as "record 12"."""


@dataclass(frozen=True)
class TextFile:
    path: Path
    access_points: bytes | None  # rapidgzip's index, if the file is gzip

    def read(self, start: int, end: int) -> Array:
        """The uncompressed bytes between two offsets."""
        text = np.empty(end - start, np.uint8)
        with suppress(OSError, ValueError, RuntimeError), self._open() as file:
            file.seek(start)
            rest = text.data
            while rest and (count := file.readinto(rest)):
                rest = rest[count:]
            if not rest:
                return text
        raise InputError(f"{self.path}: the file was changed or lost while it was being read")

    @contextmanager
    def _open(self) -> Iterator[io.BufferedReader]:
        if self.access_points is None:
            with self.path.open("rb") as plain:
                yield plain
        else:
            with RapidgzipFile(str(self.path), 1) as file:
                file.import_index(io.BytesIO(self.access_points))
                yield file


def scan(path: Path, consumer: Consumer, scratch: Path, threads: int = 1) -> TextFile:
    """Pass the whole text, less a byte-order mark, through the consumer.

    rapidgzip sees only files that have passed: it takes some that are cut short for whole ones.
    """
    with open_binary(path) as file:
        _feed(file, consumer, path)
    with path.open("rb") as raw:
        magic = raw.read(8)
    if not magic.startswith(COMPRESSIONS):
        return TextFile(path, None)
    if magic.startswith(GZIP):
        with suppress(ValueError, RuntimeError):  # it refuses some valid files, such as padded ones
            return _with_access_points(path, threads)
    return _with_access_points(_gzip_copy(path, scratch), threads)


@contextmanager
def open_binary(path: Path) -> Iterator[io.BufferedReader]:
    """Read a file from its start, whatever its compression and whatever its name claims."""
    try:
        with path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
            yield cast(io.BufferedReader, file)
    except DAMAGE as error:
        if getattr(error, "errno", None):  # the system's fault, such as a full disk
            raise
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None


def _feed(file: io.BufferedReader, consumer: Consumer, path: Path) -> None:
    rest, offset, is_last = np.empty(0, np.uint8), 0, False
    while not is_last:
        if len(rest) > LONGEST_LINE:
            raise InputError(f"{path}: a line or a record is longer than {LONGEST_LINE:,} bytes")
        block, damage = _read_block(file)
        text, is_last = np.concatenate([rest, block]), len(block) < BLOCK and not damage
        if offset == 0 and text[:3].tobytes() == codecs.BOM_UTF8:
            text, offset = text[3:], 3
        used = consumer.consume(text, offset, is_last)
        if damage:
            raise InputError(
                f"{path}: the file is cut short or damaged, and could be read only up to"
                f" {consumer.place} ({damage})"
            )
        rest, offset = text[used:], offset + used


def _read_block(file: io.BufferedReader) -> tuple[Array, Exception | None]:
    """It is short where the file ends, or where an error stopped the reading."""
    block, filled = np.empty(BLOCK, np.uint8), 0
    try:
        while filled < BLOCK and (count := file.readinto1(block[filled : filled + STEP].data)):
            filled += count
    except DAMAGE as error:
        return block[:filled], error
    return block[:filled], None


def _with_access_points(path: Path, threads: int) -> TextFile:
    with RapidgzipFile(str(path), threads) as file:
        file.export_index(index := io.BytesIO())
    return TextFile(path, index.getvalue())


def _gzip_copy(path: Path, scratch: Path) -> Path:
    copy = scratch / f"{uuid.uuid4().hex}.gz"
    with open_binary(path) as source, xopen(copy, "wb", 1, threads=0) as target:
        shutil.copyfileobj(source, target, BLOCK)
    return copy
