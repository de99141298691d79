"""Scans a large text file in segments, each of which can be a task of its own.

1. `trace` inflates a segment of gzip without its window, to learn which bytes at its end are copies
   from that window. From these, `windows` works out every window.
2. `index` inflates it again, notes its access points, and counts its lines. `join` checks the
   checksums, and cuts the text between records, taking each to have the usual number of lines.
3. `survey` passes the text between two cuts through a consumer, and the consumers are added up.

All raise InputError at anything unusual. A plain scan then reads the file, or names its fault.
"""

import codecs
import copy
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import text
from gpfdask.formats.access_points import AccessPoint, Indexer
from gpfdask.formats.inflate import BLANK_WINDOW, WINDOW, Checksum, Inflater, likely_blocks
from gpfdask.formats.text import TextFile
from gpfdask.reads.ragged import Array

FIRST_LINES = 8  # of a segment, which hold a whole record of FASTQ wherever it starts
LONG_TRIAL = 1 << 20  # bytes

# Two stand-ins for a window. Their bytes differ everywhere, and together spell their own place.
_PLACES = np.arange(WINDOW)
LOW, HIGH = (_PLACES & 255).astype(np.uint8), ((_PLACES >> 8 | 128) ^ _PLACES).astype(np.uint8)


class Divisible(text.Consumer, Protocol):
    """A consumer whose work can be shared out."""

    path: Path

    @property
    def lines_per_record(self) -> int: ...

    def resumed(self, record: Array, offset: int, lines: int) -> Self:
        """A new one, to go on after so many lines. They end in the `record` at the offset."""

    def __add__(self, later: Self) -> Self: ...


AnyDivisible = TypeVar("AnyDivisible", bound=Divisible)


class Segment(NamedTuple):
    path: Path
    number: int
    of: int

    @property
    def is_gzip(self) -> bool:
        return text.compression_of(self.path) == "gz"

    def bounds(self) -> tuple[int, int]:
        return self._start(self.number), self._start(self.number + 1)

    def _start(self, number: int) -> int:
        byte = self.path.stat().st_size * number // self.of
        return _next_block(self.path, byte) if self.is_gzip and 0 < number < self.of else byte


class Indexed(NamedTuple):
    """Offsets count from the start of the segment."""

    size: int
    lines: int
    line_starts: list[int]  # the first few, each after a line end
    points: Sequence[AccessPoint] = ()
    entered: Checksum = Checksum()  # these three as the inflater left them
    trailer: bytes = b""
    present: Checksum = Checksum()


class Cut(NamedTuple):
    """A place between two records."""

    offset: int
    lines: int = 0  # before it
    record: int = 0  # the offset of the one before it


def can_be_cut(path: Path) -> bool:
    return text.compression_of(path) in (None, "gz")


def glance(consumer: Divisible) -> None:
    """Try the first block, lest a file of the wrong kind be inflated whole before it is refused."""
    with text.open_binary(consumer.path) as file:
        start = bytearray(file.read(text.BLOCK).removeprefix(codecs.BOM_UTF8))
    copy.deepcopy(consumer).consume(np.frombuffer(start, np.uint8), 0, is_last=False)


def trace(segment: Segment) -> Array:
    """Each byte of the window at its end: below 256 a letter, else 256 + a place in its own."""
    if not segment.is_gzip or segment.number + 1 == segment.of:
        return _PLACES + 256
    inflaters = (
        [Inflater(LOW.tobytes()), Inflater(HIGH.tobytes())] if segment.number else [Inflater()]
    )
    with _undamaged(segment.path):
        for piece in text.bytes_of(segment.path, *segment.bounds()):
            for inflater in inflaters:
                list(inflater.feed(piece))
    low, high = (np.frombuffer(inflaters[at].window, np.uint8).astype(np.uint16) for at in (0, -1))
    return np.where(low == high, low, 256 + (((low ^ high) & 127) << 8 | low))


def windows(traces: Sequence[Array]) -> list[bytes | None]:
    """Of each segment of a file."""
    letters = bytes(range(256))

    def resolved(before: bytes, traced: Array) -> bytes:
        return np.frombuffer(letters + before, np.uint8)[traced].tobytes()

    return [None, *list(itertools.accumulate(traces, resolved, initial=BLANK_WINDOW))[1:-1]]


def index(segment: Segment, window: bytes | None, scratch: Path) -> Indexed:
    start, end = segment.bounds()
    pieces = text.bytes_of(segment.path, start, end)
    if not segment.is_gzip:
        return _counted(pieces)
    indexer = Indexer(segment.path, scratch, start, window)
    inflater = indexer.inflater
    with _undamaged(segment.path):
        counted = _counted(indexer.inflated(pieces))
        if segment.number + 1 == segment.of:
            inflater.check_ended()
    return counted._replace(
        points=indexer.saved_points(),
        entered=inflater.entered,
        trailer=inflater.trailer,
        present=inflater.present,
    )


def join(path: Path, parts: Sequence[Indexed], lines_per_record: int) -> tuple[TextFile, list[Cut]]:
    """The file, and where its text is to be cut, from its start to its end."""
    _check_sums(path, parts)
    points: list[AccessPoint] = []
    cuts, offset, lines = [Cut(0)], 0, 0
    for part in parts:
        points += [point._replace(offset=offset + point.offset) for point in part.points]
        first = -(lines + 1) % lines_per_record
        if offset and (last := first + lines_per_record) + 1 < part.lines:
            starts = part.line_starts
            cuts.append(Cut(offset + starts[last], lines + 1 + last, offset + starts[first]))
        offset, lines = offset + part.size, lines + part.lines
    if points and not TextFile(path, tuple(points)).is_easily_entered:
        raise InputError(f"{path} has too few access points")
    return TextFile(path, tuple(points)), [*cuts, Cut(offset)]


def survey(consumer: AnyDivisible, file: TextFile, start: Cut, end: Cut) -> AnyDivisible:
    consumer = consumer.resumed(file.read(start.record, start.offset), start.record, start.lines)
    text.feed(file.pieces(start.offset, end.offset), consumer, file.path, start.offset)
    return consumer


def _next_block(path: Path, byte: int) -> int:
    for piece in text.bytes_of(path, byte, byte + text.LONGEST_GAP):
        for start in (byte + at for at in likely_blocks(piece)):
            trial = Inflater(BLANK_WINDOW)
            with suppress(*text.DAMAGE):
                for following in text.bytes_of(path, start, start + LONG_TRIAL):
                    list(trial.feed(following))
                return start
        byte += len(piece)
    raise InputError(f"{path}: no block was found")


def _counted(pieces: Iterator[bytes]) -> Indexed:
    size, lines, starts = 0, 0, list[int]()
    for piece in pieces:
        is_line_end = np.frombuffer(piece, np.uint8) == ord("\n")
        if len(starts) < FIRST_LINES:
            starts += (size + 1 + np.flatnonzero(is_line_end)[:FIRST_LINES]).tolist()
        size, lines = size + len(piece), lines + int(np.count_nonzero(is_line_end))
    return Indexed(size, lines, starts)


def _check_sums(path: Path, parts: Sequence[Indexed]) -> None:
    """Of the members that lie in several segments. This also proves the blocks and windows."""
    member = Checksum()
    for part in parts:
        if part.trailer and member.then(part.entered).trailer != part.trailer:
            raise InputError(f"{path}: a checksum is wrong")
        member = part.present if part.trailer else member.then(part.present)


@contextmanager
def _undamaged(path: Path) -> Iterator[None]:
    try:
        yield
    except text.DAMAGE as error:
        raise InputError(f"{path}: {error}") from None
