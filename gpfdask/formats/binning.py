"""BAI, TBI and CSI, built from notes that are taken while the parts are written.

htslib would have to inflate the whole file again, in one task. The notes are *runs*: stretches of
the file whose records all start in one 16 kb window of a contig, and all end in one.
"""

import bisect
import itertools
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.header import Contigs
from gpfdask.reads.ragged import Array

WINDOW_BITS = 14
BAI_DEPTH, CSI_DEPTH = 5, 6  # levels of bins below the top one: for 2^29 bases, and for 2^32
# For tabix: the format, the columns of contig, start and end, the comment sign, lines to skip.
VCF_LAYOUT = 2, 1, 2, 0, ord("#"), 0

RUN = np.dtype(
    [
        (field, "<i8")
        for field in (
            *("contig", "first_window", "last_window"),
            *("first_pos", "last_pos"),  # of its first and last records
            *("start", "end"),  # virtual offsets
            *("mapped", "unmapped"),  # counts of records
        )
    ]
)


class Extents(NamedTuple):
    """Of records in the order of their file."""

    contig: Array
    pos: Array  # int64
    length: Array
    is_unmapped: Array

    def windows(self) -> tuple[Array, Array]:
        """The window in which each starts, and that in which it ends."""
        last = np.minimum(self.pos + np.maximum(self.length, 1), 1 << 32) - 1
        return self.pos >> WINDOW_BITS, last >> WINDOW_BITS


def bins(first_windows: Array, last_windows: Array, depth: int) -> Array:
    """The smallest bin that holds each stretch of windows."""
    found = np.zeros(len(first_windows), np.int64)
    for level in range(1, depth + 1):
        first, last = first_windows >> 3 * (depth - level), last_windows >> 3 * (depth - level)
        found = np.where(first == last, _first_bin(level) + first, found)
    return found


def runs_of(records: Extents, offsets: Array) -> Array:
    """The runs of records that were written at these virtual offsets, the last being their end."""
    if not len(records.pos):
        return np.empty(0, RUN)
    first, last = (np.maximum(window, 0) for window in records.windows())
    pos = np.where(records.contig < 0, -1, records.pos)
    changes = np.diff(records.contig) | np.diff(first) | np.diff(last) | (pos[1:] < pos[:-1])
    starts = np.flatnonzero(np.r_[1, changes])
    ends = np.r_[starts[1:], len(pos)]
    unmapped = np.add.reduceat(records.is_unmapped, starts, dtype=np.int64)
    runs = np.empty(len(starts), RUN)
    runs["contig"] = records.contig[starts]
    runs["first_window"], runs["last_window"] = first[starts], last[starts]
    runs["first_pos"], runs["last_pos"] = pos[starts], pos[ends - 1]
    runs["start"], runs["end"] = offsets[starts], offsets[ends]
    runs["mapped"], runs["unmapped"] = ends - starts - unmapped, unmapped
    return runs


def moved(runs: Array, distance: int) -> Array:
    """The runs of a part that now begins at byte `distance` of a file."""
    runs = runs.copy()
    runs["start"] += distance << 16
    runs["end"] += distance << 16
    return runs


def write_bam_index(bam: Path, runs: Array, contig_lengths: Array) -> None:
    _check_sorted(bam, runs)
    placed, unplaced = runs[runs["contig"] >= 0], runs[runs["contig"] < 0]
    depth, contigs = _depth(placed, contig_lengths), np.arange(len(contig_lengths))
    unplaced_count = unplaced["mapped"].sum() + unplaced["unmapped"].sum()
    body = _int32(len(contigs)) + _contig_indexes(placed, contigs, depth) + _int64([unplaced_count])
    if depth == BAI_DEPTH:
        Path(f"{bam}.bai").write_bytes(b"BAI\1" + body)
    else:
        _write_compressed(f"{bam}.csi", b"CSI\1" + _int32(WINDOW_BITS, depth, 0) + body)


def write_vcf_index(vcf: Path, runs: Array, contigs: Contigs) -> None:
    """As tabix does, it lists only the contigs that have records."""
    _check_sorted(vcf, runs)
    depth, listed = _depth(runs, contigs.lengths), np.unique(runs["contig"])
    names = "".join(f"{contigs.names[number]}\0" for number in listed).encode()
    layout, count = _int32(*VCF_LAYOUT, len(names)) + names, _int32(len(listed))
    body = _contig_indexes(runs, listed, depth) + _int64([0])
    if depth == BAI_DEPTH:
        _write_compressed(f"{vcf}.tbi", b"TBI\1" + count + layout + body)
    else:
        head = b"CSI\1" + _int32(WINDOW_BITS, depth, len(layout))
        _write_compressed(f"{vcf}.csi", head + layout + count + body)


def _write_compressed(path: str, content: bytes) -> None:
    Path(path).write_bytes(bgzf.compress(content) + bgzf.EOF)


def _depth(runs: Array, contig_lengths: Array) -> int:
    reach = runs["last_window"].max(initial=0) << WINDOW_BITS | 1
    return BAI_DEPTH if max(contig_lengths.max(initial=0), reach) <= 1 << 29 else CSI_DEPTH


def _contig_indexes(runs: Array, contigs: Array, depth: int) -> bytes:
    run_bins = bins(runs["first_window"], runs["last_window"], depth)
    edges = [*np.searchsorted(runs["contig"], contigs).tolist(), len(runs)]
    return b"".join(
        _contig_index(runs[first:last], run_bins[first:last], depth)
        for first, last in itertools.pairwise(edges)
    )


def _check_sorted(path: Path, runs: Array) -> None:
    steps = np.diff(runs["contig"] & 0xFFFFFFFF)  # unplaced reads come last
    goes_back = runs["first_pos"][1:] < runs["last_pos"][:-1]
    if np.where(steps == 0, goes_back, steps < 0).any():
        raise InputError(
            f"{path.name}: the records are not sorted by position, so cannot be indexed"
        )


def _contig_index(runs: Array, run_bins: Array, depth: int) -> bytes:
    """A contig's bins, with their stretches of the file, and where each window's records start."""
    is_bai = depth == BAI_DEPTH
    if not len(runs):
        return _int32(0, 0) if is_bai else _int32(0)
    starts, ends = runs["start"].tolist(), runs["end"].tolist()
    reach = list(itertools.accumulate(runs["last_window"].tolist(), max))
    linear = [starts[bisect.bisect_left(reach, window)] for window in range(reach[-1] + 1)]

    def entry(number: int, earliest: int, values: Sequence[int]) -> bytes:
        offset = b"" if is_bai else _int64([earliest])
        return _int32(number) + offset + _int32(len(values) // 2) + _int64(values)

    entries = [
        entry(number, linear[_first_window(number, depth)], stretches)
        for number, stretches in _stretches(run_bins.tolist(), starts, ends).items()
    ]
    totals = [starts[0], ends[-1], runs["mapped"].sum(), runs["unmapped"].sum()]
    entries.append(entry(_first_bin(depth + 1) + 1, 0, totals))
    tail = _int32(len(linear)) + _int64(linear) if is_bai else b""
    return b"".join([_int32(len(entries)), *entries, tail])


def _stretches(run_bins: list[int], starts: list[int], ends: list[int]) -> dict[int, list[int]]:
    """Each bin's starts and ends, in turn. Runs that meet in one block become one stretch."""
    stretches: dict[int, list[int]] = defaultdict(list)
    for number, start, end in zip(run_bins, starts, ends, strict=True):
        edges = stretches[number]
        if edges and edges[-1] >> 16 == start >> 16:
            edges[-1] = end
        else:
            edges += start, end
    return stretches


def _first_bin(level: int) -> int:
    return (8**level - 1) // 7


def _first_window(bin_number: int, depth: int) -> int:
    level = ((7 * bin_number + 1).bit_length() - 1) // 3
    return (bin_number - _first_bin(level)) << 3 * (depth - level)


def _int32(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}i", *values)


def _int64(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}q", *values)
