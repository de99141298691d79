"""How often the bases of each kind differ from the reference, away from known variants."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.recalibration.covariates import (
    MAX_QUALITY,
    MIN_QUALITY,
    QUALITIES,
    base_as_read,
    context_column,
    cycle_column,
    first_good_cycle,
    offset_of,
    row_width,
)
from gpfdask.jit import helper, kernel
from gpfdask.reads.adapter import fragment_bounds
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.cigar import (
    DELETION,
    SKIP,
    is_aligned,
    read_length,
    reference_length,
    soft_clips,
    split,
    uses_read,
    uses_reference,
)
from gpfdask.reads.flags import DUPLICATE, QC_FAIL, SECONDARY, UNMAPPED
from gpfdask.reads.genome import OTHER_BASE, Genome, Sites
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import Reads

RIGHT, WRONG, MASKED = range(3)


@dataclass(frozen=True)
class ErrorCounts:
    """A row of cells for each read group and quality that was seen."""

    # read group * QUALITIES + quality, ascending
    keys: Array = field(default_factory=lambda: np.empty(0, np.int64))
    # by key, RIGHT or WRONG, and column; in the smallest type that holds them
    cells: Array = field(default_factory=lambda: np.empty((0, 2, 0), np.uint8))

    @staticmethod
    def compact(keys: Array, cells: Array) -> "ErrorCounts":
        seen = cells.any(axis=(1, 2))
        return ErrorCounts(keys[seen], cells[seen].astype(np.min_scalar_type(cells.max(initial=0))))

    def __add__(self, other: "ErrorCounts") -> "ErrorCounts":
        keys = np.union1d(self.keys, other.keys)
        cells = np.zeros((len(keys), 2, max(self.cells.shape[2], other.cells.shape[2])), np.uint64)
        for part in (self, other):
            cells[np.searchsorted(keys, part.keys), :, : part.cells.shape[2]] += part.cells
        return ErrorCounts.compact(keys, cells)


class _Alignments(NamedTuple):
    flag: Array
    pos: Array
    mate_pos: Array
    tlen: Array
    cigar: Ragged
    seq: Ragged
    qual: Ragged


class _Reference(NamedTuple):
    """The genome's bases and its known sites, with all places as offsets into `bases`."""

    bases: Array
    site_starts: Array
    site_ends: Array
    place: Array  # of each read
    first_site: Array  # for each read, the first that ends after its start


def count_errors(reads: Reads, counted: Array, genome: Genome, sites: Sites) -> ErrorCounts:
    """Count the bases of those `counted` reads that GATK would use."""
    is_trusted = reads.flag & (UNMAPPED | SECONDARY | QC_FAIL | DUPLICATE) == 0
    is_placed = (reads.contig >= 0) & (reads.mapq != 0) & (reads.mapq != 255)
    rows = np.flatnonzero(counted & is_trusted & is_placed)
    if len(rows) == 0:
        return ErrorCounts()
    alignments = _Alignments._make(getattr(reads, column) for column in _Alignments._fields)
    reference = _reference(reads, genome, sites)
    width = row_width(reads.qual.lengths[rows].max())

    # One read group at a time, so that its cells stay in the processor's cache.
    rows = rows[np.argsort(reads.read_group[rows], kind="stable")]
    groups, firsts = np.unique(reads.read_group[rows], return_index=True)
    parts = []
    for group, members in zip(groups.tolist(), np.split(rows, firsts[1:]), strict=True):
        cells = np.zeros((QUALITIES, 2, width), np.uint32)
        _count(cells, members, alignments, reference)
        parts.append(ErrorCounts.compact(group * QUALITIES + np.arange(QUALITIES), cells))
    return ErrorCounts(
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.cells for part in parts]),
    )


def _reference(reads: Reads, genome: Genome, sites: Sites) -> _Reference:
    """Sites that overlap are joined. Those that only touch are not: an insertion between counts."""
    origin, length = genome.starts[sites.contig], genome.lengths[sites.contig]
    starts, ends = (origin + np.clip(edge, 0, length) for edge in (sites.start, sites.end))
    by_start = np.argsort(starts, kind="stable")
    starts, ends = starts[by_start], np.maximum.accumulate(ends[by_start])
    is_first = np.ones(len(starts), bool)
    is_first[1:] = starts[1:] >= ends[:-1]
    starts, ends = starts[is_first], ends[np.roll(is_first, -1)]
    place = genome.starts[reads.contig] + reads.pos
    return _Reference(genome.bases, starts, ends, place, np.searchsorted(ends, place, "right"))


@kernel
def _count(cells: Array, rows: Array, reads: _Alignments, reference: _Reference) -> None:
    cells, reads, reference = borrowed((cells, reads, reference))
    outcomes = np.empty(cells.shape[2], np.uint8)
    for index in rows:
        cigar, seq, qual = row(reads.cigar, index), row(reads.seq, index), row(reads.qual, index)
        if not _is_well_formed(cigar, len(seq), len(qual)):
            continue
        flag, pos, place = reads.flag[index], reads.pos[index], reference.place[index]
        end = pos + reference_length(cigar)
        low, high = fragment_bounds(flag, pos, end, reads.mate_pos[index], reads.tlen[index])
        first, last, start, stop = _clip(cigar, len(seq), low - pos, high - pos)
        _compare(outcomes, cigar, seq, reference.bases[place:])
        for site in range(reference.first_site[index], len(reference.site_starts)):
            site_start = reference.site_starts[site] - place
            site_stop = reference.site_ends[site] - place
            if site_start >= stop:
                break
            if site_stop > start:
                left = _base_at(cigar, site_start) if site_start >= start else first
                right = _base_at(cigar, site_stop - 1) + 1 if site_stop <= stop else last
                for at in range(max(left, first), min(right, last)):
                    outcomes[at] = MASKED
        _tally(cells, seq[first:last], qual[first:last], outcomes[first:last], flag)


@helper
def _is_well_formed(cigar: Array, bases: int, qualities: int) -> bool:
    is_spliced = False
    for element in cigar:
        is_spliced |= split(element)[0] == SKIP
    return bases == qualities == read_length(cigar) and not is_spliced


@helper
def _clip(cigar: Array, length: int, low: int, high: int) -> tuple[int, int, int, int]:
    """What is left without soft clips and adapter: a range of the read, and one of the reference.

    Here and below, places on the reference count from the read's position.
    """
    left, right = soft_clips(cigar)
    first, last, start, stop = left, length - right, 0, reference_length(cigar)
    if 0 < low <= stop:
        first, start = _base_at(cigar, low - 1) + 1, max(low, _locate(cigar, low - 1)[2])
    if high < stop:
        last, stop, _ = _locate(cigar, high)
    return first, last, start, stop


@helper
def _locate(cigar: Array, place: int) -> tuple[int, int, int]:
    """The read's base at a place or next after it, and the deletion there (empty if none)."""
    offset = start = 0
    for element in cigar:
        operation, length = split(element)
        if uses_reference(operation) and place < start + length:
            if operation == DELETION:
                return offset, start, start + length
            return offset + place - start, place, place
        offset += length * uses_read(operation)
        start += length * uses_reference(operation)
    return offset, place, place


@helper
def _base_at(cigar: Array, place: int) -> int:
    """The read's base at a place or, inside a deletion, the one before."""
    offset, gap_start, gap_stop = _locate(cigar, place)
    return offset - (gap_start < gap_stop)


@helper
def _compare(outcomes: Array, cigar: Array, seq: Array, reference: Array) -> None:
    in_read = in_reference = 0
    for element in cigar:
        operation, length = split(element)
        found, seen = outcomes[in_read:], seq[in_read:]
        if is_aligned(operation):
            expected = reference[in_reference:]
            for at in range(length):
                found[at] = seen[at] != expected[at]
        elif uses_read(operation):
            for at in range(length):
                found[at] = RIGHT
        in_read += length * uses_read(operation)
        in_reference += length * uses_reference(operation)


@helper
def _tally(cells: Array, seq: Array, qual: Array, outcomes: Array, flag: int) -> None:
    previous = OTHER_BASE
    for cycle in range(first_good_cycle(qual, flag), len(seq)):
        at = offset_of(cycle, len(seq), flag)
        base, quality, outcome = base_as_read(seq[at], flag), qual[at], outcomes[at]
        if MIN_QUALITY <= quality <= MAX_QUALITY and base != OTHER_BASE and outcome != MASKED:
            cells[quality, outcome, np.uint64(context_column(previous, base))] += 1
            cells[quality, outcome, np.uint64(cycle_column(cycle, flag))] += 1
        previous = base
