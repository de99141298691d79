"""Reads a TBI or CSI index, and tells where in its file the records of some stretches lie."""

import functools
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.binning import BAI_DEPTH, WINDOW_BITS
from gpfdask.formats.text import open_binary
from gpfdask.reads.ragged import Array

FROM_ZERO = 0x10000  # a flag of the layout's format
NEAR = 1 << 32  # 64 kB as a virtual offset; to read across such a gap costs less than to jump


class Layout(NamedTuple):
    """Which columns of a text place a record. They count from 1."""

    format: int
    contig: int
    start: int
    end: int

    @property
    def first_position(self) -> int:
        return 0 if self.format & FROM_ZERO else 1


class ContigIndex(NamedTuple):
    chunks: Array  # rows of a bin's start and end, and the virtual offsets of some of its records
    marks: Array  # rows of a position, and an offset before which no record reaches it; in order

    def ranges(self, starts: Array, ends: Array) -> list[list[int]]:
        """Virtual offsets between which lie all records that overlap some sorted stretches."""
        is_first = np.r_[True, starts[1:] >> WINDOW_BITS > (ends[:-1] >> WINDOW_BITS) + 1]
        runs = zip(starts[is_first], ends[np.roll(is_first, -1)], strict=True)
        ranges: list[list[int]] = []
        for first, last in sorted(one for run in runs for one in self._ranges(*run)):
            if ranges and first <= ranges[-1][1] + NEAR:
                ranges[-1][1] = max(ranges[-1][1], last)
            else:
                ranges.append([first, last])
        return ranges

    def _ranges(self, start: int, end: int) -> list[list[int]]:
        bin_start, bin_end, first, last = self.chunks.T
        lowest = self.marks[: np.searchsorted(self.marks[:, 0], start, "right"), 1].max(initial=0)
        highest = first[bin_start >= end].min(initial=last.max(initial=0))
        own = self.chunks[(bin_start < end) & (bin_end > start), 2:].clip(lowest, highest)
        return own[own[:, 0] < own[:, 1]].tolist()


class Index(NamedTuple):
    names: list[str]  # none for BCF, whose header numbers the contigs
    layout: Layout | None
    contigs: list[ContigIndex]

    @property
    def end(self) -> int:
        """The virtual offset at which the file's last record ends."""
        return max([0, *(int(one.chunks[:, 3].max(initial=0)) for one in self.contigs)])


def read_index(path: Path) -> Index:
    """Each process parses a file once."""
    status = path.stat()
    return _read_index(path, status.st_mtime_ns, status.st_size)


@functools.lru_cache(32)
def _read_index(path: Path, *version: int) -> Index:
    with open_binary(path) as file:
        content = _Content(file.read())
    try:
        return _parsed(content)
    except (struct.error, ValueError, IndexError, OverflowError):
        raise InputError(f"{path}: this is no sound TBI or CSI index; make it anew") from None


class _Content:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def take(self, layout: str) -> tuple:
        values = struct.unpack_from(f"<{layout}", self.data, self.at)
        self.at += struct.calcsize(f"<{layout}")
        return values


def _parsed(content: _Content) -> Index:
    (magic,) = content.take("4s")
    layout: Layout | None
    if magic == b"TBI\1":
        (count,), bits, depth = content.take("I"), WINDOW_BITS, BAI_DEPTH
        layout, names = _layout(content)
    elif magic == b"CSI\1":
        bits, depth, size = content.take("3I")
        extra = _Content(*content.take(f"{size}s"))
        layout, names = _layout(extra) if size else (None, [])
        (count,) = content.take("I")
    else:
        raise ValueError
    if bits + 3 * depth > 62 or (layout and len(names) != count):
        raise ValueError
    is_csi = magic == b"CSI\1"
    return Index(names, layout, [_contig(content, bits, depth, is_csi) for _ in range(count)])


def _layout(content: _Content) -> tuple[Layout, list[str]]:
    *columns, _, _, size = content.take("7I")
    return Layout(*columns), content.take(f"{size}s")[0].decode().split("\0")[:-1]


def _contig(content: _Content, bits: int, depth: int, is_csi: bool) -> ContigIndex:
    chunks, marks = [], []
    for number, lowest, offsets in _bins(content, is_csi):
        level = ((7 * number + 1).bit_length() - 1) // 3
        if level <= depth:  # a further bin holds counts
            size = 1 << bits + 3 * (depth - level)
            start = (number - (8**level - 1) // 7) * size
            chunks += [
                (start, start + size, *pair)
                for pair in zip(offsets[::2], offsets[1::2], strict=True)
            ]
            marks.append((start, lowest))
    if not is_csi:
        linear = content.take(f"{content.take('I')[0]}q")
        marks = [(window << bits, offset) for window, offset in enumerate(linear)]
    arrays = np.array(chunks, np.int64).reshape(-1, 4), np.array(sorted(marks), np.int64)
    return ContigIndex(np.asfortranarray(arrays[0]), arrays[1].reshape(-1, 2))


def _bins(content: _Content, is_csi: bool) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    for _ in range(content.take("I")[0]):
        number, *lowest, count = content.take("IqI" if is_csi else "II")
        yield number, sum(lowest), content.take(f"{2 * count}q")
