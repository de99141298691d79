"""Text files, compressed or not, that many tasks can enter in the middle after one pass."""

import codecs
import io
import lzma
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import rapidgzip
from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array

BLOCK = 1 << 22
LONGEST_LINE = 1 << 26
GZIP = b"\x1f\x8b"
OTHER_COMPRESSIONS = (b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")

# Is given text, its offset in the file, and whether the file ends there. Returns the bytes used.
Consumer = Callable[[Array, int, bool], int]


@dataclass(frozen=True)
class TextFile:
    path: Path
    access_points: bytes | None  # rapidgzip's index, if the file is gzip

    def read(self, start: int, end: int) -> Array:
        """The uncompressed bytes between two offsets."""
        text = np.empty(end - start, np.uint8)
        with readable(self.path), _open(self.path, self.access_points is not None, 1) as file:
            if self.access_points is not None:
                file.import_index(io.BytesIO(self.access_points))
            file.seek(start)
            if _fill(file, text) != len(text):
                raise InputError(f"{self.path}: the file was changed while it was being read")
        return text


def scan(path: Path, consume: Consumer, scratch: Path, threads: int = 1) -> TextFile:
    """Pass the whole text, less a byte-order mark, through `consume`."""
    with readable(path):
        source = _with_access(path, scratch)
        is_gzip = _magic(source).startswith(GZIP)
        with _open(source, is_gzip, threads) as file:
            _feed(file, consume, path)
            if not is_gzip:
                return TextFile(source, None)
            file.export_index(index := io.BytesIO())
            return TextFile(source, index.getvalue())


@contextmanager
def readable(path: Path) -> Iterator[None]:
    """Report what the decompressors raise as a fault of the file."""
    try:
        yield
    except (EOFError, lzma.LZMAError, zlib.error, OSError) as error:
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None


def _feed(file: IO[bytes], consume: Consumer, path: Path) -> None:
    rest, offset, is_last = np.empty(0, np.uint8), 0, False
    while not is_last:
        if len(rest) > LONGEST_LINE:
            raise InputError(f"{path}: a line or a record is longer than {LONGEST_LINE:,} bytes")
        text = np.concatenate([rest, np.empty(BLOCK, np.uint8)])
        filled = _fill(file, text[len(rest) :])
        text, is_last = text[: len(rest) + filled], filled < BLOCK
        if offset == 0 and text[:3].tobytes() == codecs.BOM_UTF8:
            text, offset = text[3:], 3
        used = consume(text, offset, is_last)
        rest, offset = text[used:], offset + used


def _fill(file: IO[bytes], buffer: Array) -> int:
    filled = 0
    try:
        while filled < len(buffer) and (count := file.readinto(buffer[filled:].data)):  # type: ignore[attr-defined]
            filled += count
    except (ValueError, RuntimeError):  # how rapidgzip reports bad data
        raise OSError(f"gzip fails after about {file.tell():,} bytes of text") from None
    return filled


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _open(path: Path, is_gzip: bool, threads: int) -> rapidgzip.RapidgzipFile:
    try:
        return rapidgzip.RapidgzipFile(str(path), threads) if is_gzip else path.open("rb")
    except (ValueError, RuntimeError):
        raise OSError("its gzip header is incomplete") from None


def _with_access(path: Path, scratch: Path) -> Path:
    """Only gzip can be given access points, so other compressions are turned into it."""
    if not _magic(path).startswith(OTHER_COMPRESSIONS):
        return path
    copy = scratch / f"{uuid.uuid4().hex}.gz"
    with open_binary(path) as source, xopen(copy, "wb", 1, threads=0) as target:
        shutil.copyfileobj(source, target, BLOCK)
    return copy


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Read a file from its start, whatever its compression and whatever its name claims."""
    with readable(path), path.open("rb") as raw, xopen(raw, "rb", threads=0) as file:
        yield file
