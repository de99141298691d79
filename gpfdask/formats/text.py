"""Text files, compressed or not, that many tasks can enter in the middle after a first scan."""

import bisect
import codecs
import collections
import functools
import io
import itertools
import lzma
import re
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np
from isal import igzip, isal_zlib
from xopen import xopen
from zlib_ng import zlib_ng

from gpfdask.errors import InputError
from gpfdask.formats import bcf
from gpfdask.formats.access_points import MOST_POINTS, AccessPoint, Indexer
from gpfdask.formats.plain_copies import PlainCopy
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import naming_full_disk
from gpfdask.waits import open_metered

if sys.version_info >= (3, 14):
    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError

BLOCK = 1 << 22
PIECE = 1 << 16
LONGEST_LINE = 1 << 26
LONGEST_GAP = 1 << 25  # compressed bytes that may be searched in vain for an access point
MAGIC = {"gz": b"\x1f\x8b", "bz2": b"BZh", "xz": b"\xfd7zXZ", "zst": b"\x28\xb5\x2f\xfd"}
UTF_16 = re.compile(rb"\xff\xfe|\xfe\xff|\0?([\t-~]\0){3}")  # with a byte-order mark, or without
# Not a CR before a delimiter, which is what `paste` or awk leaves when it adds to a CRLF line.
CR_ALONE = re.compile(rb'\r(?:[\w#>@]|"\w)')
DAMAGE: tuple[Any, ...] = (
    EOFError,
    OSError,
    isal_zlib.error,
    zlib_ng.error,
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
class _Copying:
    """A consumer that also writes the text to a copy."""

    consumer: Consumer
    copy: PlainCopy

    @property
    def place(self) -> str:
        return self.consumer.place

    def consume(self, block: Array, offset: int, is_last: bool) -> int:
        self.copy.write(block, offset)
        return self.consumer.consume(block, offset, is_last)


@dataclass(frozen=True)
class TextFile:
    path: Path
    access_points: tuple[AccessPoint, ...] = ()  # if the file is gzip
    copy: PlainCopy | None = None

    def read(self, start: int, end: int) -> Array:
        """The uncompressed bytes between two offsets."""
        if self.copy and (copied := self.copy.read(start, end)) is not None:
            return copied
        text, filled = np.empty(end - start, np.uint8), 0
        for piece in self.pieces(start, end):
            text.data[filled : filled + len(piece)] = piece
            filled += len(piece)
        return text

    def pieces(self, start: int, end: int) -> Iterator[bytes]:
        with suppress(*DAMAGE):
            offset, pieces = self._enter(start)
            for piece in pieces:
                yield piece[max(start - offset, 0) : end - offset]
                if (offset := offset + len(piece)) >= end:
                    break
            if offset >= end:
                return
        raise InputError(f"{self.path}: the file was changed or lost while it was being read")

    def is_whole(self) -> bool:
        """Whether what the scan left in the scratch folder is still there."""
        with suppress(*DAMAGE):
            return all(point.inflater() for point in self.access_points) and self.path.exists()
        return False

    @property
    def is_easily_entered(self) -> bool:
        """Whether its access points are dense enough. Not so in gzip that is one huge block."""
        points = [point.byte for point in self.access_points] + [self.path.stat().st_size]
        return bool(np.diff(points).max(initial=0) <= points[-1] // MOST_POINTS + LONGEST_GAP)

    def _enter(self, start: int) -> tuple[int, Iterator[bytes]]:
        """An offset at or before the start, and the text from there."""
        if not self.access_points:
            return start, bytes_of(self.path, start)
        offsets = [point.offset for point in self.access_points]
        point = self.access_points[bisect.bisect_right(offsets, start) - 1]
        texts = map(point.inflater().feed, bytes_of(self.path, point.byte))
        return point.offset, itertools.chain.from_iterable(texts)


def scan(path: Path, consumer: Consumer, scratch: Path, copy: PlainCopy | None = None) -> TextFile:
    """Pass the whole text, less a byte-order mark, through the consumer, and write the `copy`.

    BCF is passed as the text of its VCF.
    """
    consumer = _Copying(consumer, copy) if copy else consumer
    if bcf.is_bcf(path):
        path = bcf.copy_as_vcf(path, scratch)
    if (compression := compression_of(path)) == "gz":
        indexer = Indexer(path, scratch, copied=copy.room if copy else 0)
        feed(_to_the_end(indexer, path), consumer, path)
        if (file := TextFile(path, indexer.saved_points())).is_easily_entered:
            return file
    else:
        with _open(path) as source:
            feed(iter(functools.partial(source.read1, PIECE), b""), consumer, path)
    return _gzip_copy(path, scratch) if compression else TextFile(path)


def first_characters(path: Path, count: int, advice: str) -> str:
    """The start of a UTF-8 file. A file in another encoding is refused, with the advice."""
    with open_binary(path) as file:
        try:
            return io.TextIOWrapper(file, "utf-8-sig").read(count)
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text; {advice}") from None


def bytes_of(path: Path, start: int = 0, end: int = sys.maxsize) -> Iterator[bytes]:
    """A file as it is stored, in pieces."""
    with open_metered(path) as file:
        file.seek(start)
        while piece := file.read(min(PIECE, end - file.tell())):
            yield piece


@contextmanager
def open_binary(path: Path) -> Iterator[io.BufferedReader]:
    """Read a file from its start, whatever its compression and whatever its name claims."""
    try:
        with _open(path) as file:
            check_encoding(file.peek(8), path)
            yield file
    except DAMAGE as error:
        if getattr(error, "errno", None):  # the system's fault, such as a full disk
            raise
        raise InputError(f"{path}: the file is cut short or damaged ({error})") from None


def check_encoding(start: bytes | bytearray, path: object) -> None:
    """Refuse UTF-16, as PowerShell and Excel's "Unicode Text" write it, by its first bytes."""
    if UTF_16.match(start):
        raise InputError(
            f"{path}: this is UTF-16 text; save it as UTF-8, or convert it with"
            " `iconv -f UTF-16 -t UTF-8`"
        )


def check_line_ends(text: bytes | bytearray, path: object) -> None:
    """Refuse text in which several lines would pass for one."""
    if b"\r" not in text:
        return
    is_one_line = b"\n" not in text and b"\r" in text[:-1]
    if is_one_line or CR_ALONE.search(text):
        raise InputError(
            f"{path}: its lines end in CR alone, as on old Macs, or some do; convert it with"
            " tr '\\r' '\\n'"
        )


def compression_of(path: Path) -> str | None:
    with path.open("rb") as file:
        return compression_by(file.read(8))


def compression_by(start: bytes) -> str | None:
    """Tell the compression by a file's first bytes."""
    return next((name for name, magic in MAGIC.items() if start.startswith(magic)), None)


def _open(path: Path) -> io.BufferedReader:
    if compression := compression_of(path):
        return cast(io.BufferedReader, xopen(path, "rb", threads=0, format=compression))
    return open_metered(path)


def _to_the_end(indexer: Indexer, path: Path) -> Iterator[bytes]:
    yield from indexer.inflated(bytes_of(path))
    indexer.inflater.check_ended()


def feed(pieces: Iterator[bytes], consumer: Consumer, path: Path, offset: int = 0) -> None:
    """Pass text that starts at an offset through the consumer, in blocks."""
    rest, is_last = bytearray(), False
    while not is_last:
        if len(rest) > LONGEST_LINE:
            raise InputError(f"{path}: a line or a record is longer than {LONGEST_LINE:,} bytes")
        text, damage = rest, None
        try:
            is_last = not _extend(text, pieces)
        except DAMAGE as error:
            damage = error
        if offset == 0:
            check_encoding(text, path)
            check_line_ends(text, path)
        if offset == 0 and text.startswith(codecs.BOM_UTF8):
            text, offset = text[3:], 3
        used = consumer.consume(np.frombuffer(text, np.uint8), offset, is_last)
        if damage:
            cause = str(damage).replace("data check", "checksum")  # zlib's word for it
            raise InputError(
                f"{path}: the file is cut short or damaged after {consumer.place} ({cause})"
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


def _gzip_copy(path: Path, scratch: Path) -> TextFile:
    """Copy a file as gzip with a member for each block, so that it is easily entered."""
    copy = scratch / f"{uuid.uuid4().hex}.gz"
    with naming_full_disk(scratch), open_binary(path) as source, copy.open("wb") as target:
        while block := source.read(BLOCK):
            target.write(igzip.compress(block, 1))
    indexer = Indexer(copy, scratch)
    collections.deque(indexer.inflated(bytes_of(copy)), maxlen=0)
    return TextFile(copy, indexer.saved_points())
