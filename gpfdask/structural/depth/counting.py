"""Counts a sample's reads in the bins of the genome, and on the targets of an exome or a panel."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gpfdask.formats.header import Contigs
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import GRID, Spans, coordinate
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.reads.schema import Reads
from gpfdask.storage.files import write_whole

BIN = GRID  # bases
SURE_MAPQ = 20
UNCOUNTED = flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL
LEAST_OVERLAP = 20  # bases of a read, on a target that is as long
HELD_ROWS = 2048  # more go to a file

# The columns of a table of counts. The first three kinds exclude one another.
SURE, AMBIGUOUS, DUPLICATE, STARTS = range(4)  # the last: the distinct positions of all three
ROW = np.dtype([("unit", np.uint32), ("reads", np.uint32, 4)])


@dataclass(frozen=True)
class Grid:
    """The units in which reads are counted: all the bins of the genome, and then the targets."""

    contigs: Contigs
    first_bins: Array  # of each contig, and the number of bins
    targets: Spans  # none is longer than a bin
    folder: Path  # which all workers can see

    @staticmethod
    def of(contigs: Contigs, folder: Path, targets: Spans | None = None) -> "Grid":
        """The `targets` are in order, and do not overlap."""
        targets = Spans(*np.empty((3, 0), np.int64)) if targets is None else targets
        return Grid(contigs, offsets_of(-(-contigs.lengths // BIN)), _in_pieces(targets), folder)

    @property
    def bin_count(self) -> int:
        return int(self.first_bins[-1])

    def spans_of(self, bins: Array) -> Spans:
        contig = self.first_bins.searchsorted(bins, "right") - 1
        start = (bins - self.first_bins[contig]) * BIN
        return Spans(contig, start, np.minimum(start + BIN, self.contigs.lengths[contig]))

    def bins_in(self, spans: Spans) -> Array:
        """The bins that some spans touch, in order."""
        first = self.first_bins[spans.contig] + spans.start // BIN
        counts = (spans.end - 1) // BIN - spans.start // BIN + 1
        return np.unique(np.arange(counts.sum()) + (first - offsets_of(counts)[:-1]).repeat(counts))

    def count(self, reads: Reads, is_own: Array | bool = True) -> "Counts":
        """Count one sample's among the sorted reads that a partition owns."""
        if not len(rows := np.flatnonzero(is_own & (reads.flag & UNCOUNTED == 0))):
            return Counts(self.folder)
        start, lengths = reads.pos[rows].astype(np.int64), cigar.reference_lengths(reads.cigar)
        aligned = Spans(reads.contig[rows].astype(np.int64), start, start + lengths[rows])
        kind = np.where(reads.mapq[rows] >= SURE_MAPQ, SURE, AMBIGUOUS)
        kind[reads.flag[rows] & flags.DUPLICATE != 0] = DUPLICATE
        is_first = np.diff(coordinate(aligned.contig, aligned.start), prepend=-1) != 0
        middle = np.minimum(middles(aligned), self.contigs.lengths[aligned.contig] - 1)
        tables = [_table(self.first_bins[aligned.contig] + middle // BIN, kind, is_first)]
        if len(self.targets.contig):
            target = self._target_of(aligned)
            if (on := target >= 0).any():
                tables.append(_table(self.bin_count + target[on], kind[on], is_first[on]))
        return Counts(self.folder).with_rows(np.concatenate(tables))

    def _target_of(self, aligned: Spans) -> Array:
        """The target that each alignment overlaps most, or -1."""
        starts, ends = (coordinate(self.targets.contig, edge) for edge in self.targets[1:])
        first, last = (coordinate(aligned.contig, edge) for edge in aligned[1:])
        after = starts.searchsorted((first + last) // 2, "right")
        near = np.array([after - 1, after]).clip(0, len(starts) - 1)
        overlaps = np.minimum(ends[near], last) - np.maximum(starts[near], first)
        best = np.where(overlaps[1] > overlaps[0], near[1], near[0])
        is_on = overlaps.max(axis=0) >= np.minimum(LEAST_OVERLAP, (ends - starts)[best])
        return np.where(is_on, best, -1)


@dataclass(frozen=True)
class Counts:
    """One sample's counts in some partitions. They add with +, and stay small: files hold most."""

    folder: Path
    rows: Array = field(default_factory=lambda: np.empty(0, ROW))
    files: tuple[str, ...] = ()

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.folder, self.rows, self.files + other.files).with_rows(other.rows)

    def with_rows(self, more: Array) -> "Counts":
        rows = np.concatenate([self.rows, more])
        if len(rows) <= HELD_ROWS:
            return Counts(self.folder, rows, self.files)
        content = rows.tobytes()
        name = f"{hashlib.sha256(content).hexdigest()[:20]}.counts"  # the same if it runs twice
        write_whole(self.folder / name, content)
        return Counts(self.folder, np.empty(0, rows.dtype), (*self.files, name))

    def parts(self) -> Iterator[Array]:
        """All the rows, some at a time and in no order."""
        yield self.rows
        yield from (np.fromfile(self.folder / name, self.rows.dtype) for name in self.files)

    def table(self, first: int, last: int) -> Array:
        """A row for each unit of a range, and a column for each kind of read."""
        table = np.zeros((last - first, STARTS + 1), np.uint32)
        for rows in self.parts():
            rows = rows[(first <= rows["unit"]) & (rows["unit"] < last)]
            np.add.at(table, rows["unit"] - first, rows["reads"])
        return table


def middles(spans: Spans) -> Array:
    return (spans.start + spans.end) // 2


def _table(units: Array, kind: Array, is_first: Array) -> Array:
    lowest = units.min()
    cells = (units - lowest) * (STARTS + 1)
    size = cells.max() + STARTS + 1
    reads = np.bincount(np.r_[cells + kind, cells[is_first] + STARTS], minlength=size)
    reads = reads.reshape(-1, STARTS + 1)
    found = np.flatnonzero(reads.any(axis=1))
    rows = np.empty(len(found), ROW)
    rows["unit"], rows["reads"] = found + lowest, reads[found]
    return rows


def _in_pieces(targets: Spans) -> Spans:
    """Cut those that are longer than a bin into equal parts."""
    lengths = targets.end - targets.start
    parts = -(-lengths // BIN)
    of = np.arange(len(parts)).repeat(parts)
    part = np.arange(len(of)) - offsets_of(parts)[of]
    start, end = (targets.start[of] + lengths[of] * n // parts[of] for n in (part, part + 1))
    return Spans(targets.contig[of], start, end)
