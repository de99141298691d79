"""BAI and CSI, built from notes that are taken while the parts are written.

htslib would have to inflate the whole file again, in one task. The notes are *runs*: stretches of
the file whose records all start in one 16 kb window of a contig, and all end in one.
"""

import bisect
import itertools
import struct
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

WINDOW_BITS = 14
BAI_DEPTH, CSI_DEPTH = 5, 6  # levels of bins below the top one: for 2^29 bases, and for 2^32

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


def windows(reads: Reads) -> tuple[Array, Array]:
    """The window in which each read starts, and that in which it ends."""
    pos = reads.pos.astype(np.int64)
    lengths = reference_lengths(reads.cigar) * (reads.flag & UNMAPPED == 0)
    last = np.minimum(pos + np.maximum(lengths, 1), 1 << 32) - 1
    return pos >> WINDOW_BITS, last >> WINDOW_BITS


def bins(first_windows: Array, last_windows: Array, depth: int) -> Array:
    """The smallest bin that holds each stretch of windows."""
    found = np.zeros(len(first_windows), np.int64)
    for level in range(1, depth + 1):
        first, last = first_windows >> 3 * (depth - level), last_windows >> 3 * (depth - level)
        found = np.where(first == last, _first_bin(level) + first, found)
    return found


def runs_of(reads: Reads, offsets: Array) -> Array:
    """The runs of reads that were written at these virtual offsets, the last being their end."""
    if not reads.size:
        return np.empty(0, RUN)
    first, last = (np.maximum(window, 0) for window in windows(reads))
    pos = np.where(reads.contig < 0, -1, reads.pos)
    changes = np.diff(reads.contig) | np.diff(first) | np.diff(last) | (pos[1:] < pos[:-1])
    starts = np.flatnonzero(np.r_[1, changes])
    ends = np.r_[starts[1:], reads.size]
    unmapped = np.add.reduceat(reads.flag & UNMAPPED != 0, starts, dtype=np.int64)
    runs = np.empty(len(starts), RUN)
    runs["contig"] = reads.contig[starts]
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


def write_index(bam: Path, runs: Array, contig_lengths: Array) -> None:
    _check_sorted(bam, runs)
    placed, unplaced = runs[runs["contig"] >= 0], runs[runs["contig"] < 0]
    reach = max(
        contig_lengths.max(initial=0), placed["last_window"].max(initial=0) << WINDOW_BITS | 1
    )
    depth = BAI_DEPTH if reach <= 1 << 29 else CSI_DEPTH
    run_bins = bins(placed["first_window"], placed["last_window"], depth)
    edges = np.searchsorted(placed["contig"], np.arange(len(contig_lengths) + 1)).tolist()
    contigs = (
        _contig_index(placed[first:last], run_bins[first:last], depth)
        for first, last in itertools.pairwise(edges)
    )
    unplaced_count = unplaced["mapped"].sum() + unplaced["unmapped"].sum()
    body = b"".join([_int32(len(contig_lengths)), *contigs, _int64([unplaced_count])])
    if depth == BAI_DEPTH:
        Path(f"{bam}.bai").write_bytes(b"BAI\1" + body)
    else:
        head = b"CSI\1" + _int32(WINDOW_BITS, depth, 0)
        Path(f"{bam}.csi").write_bytes(bgzf.compress(head + body) + bgzf.EOF)


def _check_sorted(bam: Path, runs: Array) -> None:
    steps = np.diff(runs["contig"] & 0xFFFFFFFF)  # unplaced reads come last
    goes_back = runs["first_pos"][1:] < runs["last_pos"][:-1]
    if np.where(steps == 0, goes_back, steps < 0).any():
        raise InputError(f"{bam.name}: the header says SO:coordinate, but the reads are not sorted")


def _contig_index(runs: Array, run_bins: Array, depth: int) -> bytes:
    """A contig's bins, with their stretches of the file, and where each window's reads start."""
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
