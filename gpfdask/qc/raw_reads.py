"""Counts of the reads as the sequencer gave them, cycle by cycle. The rules are fastp's.

A primary record holds its whole read, so these can be taken after alignment as well as before.
Those on the reverse strand are counted as they lie, and their counts are turned around.
"""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.flags import NOT_PRIMARY, REVERSE, SECOND
from gpfdask.reads.genome import COMPLEMENT
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import NO_QUALITY, Reads

# The first bases of each adapter, in the first mate and in the second.
ADAPTERS = {
    "TruSeq": ("AGATCGGAAGAG", "AGATCGGAAGAG"),
    "Nextera": ("CTGTCTCTTATA", "CTGTCTCTTATA"),
    "MGI": ("AAGTCGGAGGCC", "AAGTCGGATCGT"),
}
KINDS, ADAPTER_LENGTH = len(ADAPTERS), 12
MOST_MISSING = 3  # of an adapter's first bases, where a read starts with it
SHORTEST_EXACT, SHORTEST_INEXACT = 5, 8  # at a read's end. An inexact match has one mismatch
POLY_G_LENGTH = 10  # at a read's end, with one other base at most

# The rows of the counts, whose columns are cycles from 0.
A, C, G, T, QUALITY, Q20, Q30 = range(7)
LENGTH, UNRATED, POLY_G = 7, 8, 9  # by length: all reads, those without qualities, with poly-G
ADAPTER = 10  # and on: for each kind, the reads by the cycle at which it starts

LETTERS = tuple(b"ACGT")
BATCH = 256  # reads, whose sums fit in 16 bits and so in few vectors
NOTHING_READ, NO_KINDS = -1 << KINDS * MOST_MISSING, -1 << KINDS  # the bits at a search's start


def count_by_cycle(reads: Reads) -> dict[tuple[int, int], Array]:
    """The counts of each read group and mate (0 or 1) that has primary records."""
    rows = np.flatnonzero(reads.flag & NOT_PRIMARY == 0)
    keys = 2 * (reads.read_group[rows] + 1) + (reads.flag[rows] & SECOND != 0)
    return {
        (key // 2 - 1, key % 2): _counts(reads, rows[keys == key], key % 2)
        for key in np.flatnonzero(np.bincount(keys)).tolist()
    }


def _counts(reads: Reads, rows: Array, mate: int) -> Array:
    lengths = reads.seq.offsets[rows + 1] - reads.seq.offsets[rows]
    cycles, is_reverse = int(lengths.max()), reads.flag[rows] & REVERSE != 0
    counts = np.zeros((ADAPTER + KINDS, cycles + 1), np.int64)
    counts[LENGTH] = np.bincount(lengths)
    for backward in False, True:
        own, sums = rows[is_reverse == backward], np.zeros((LENGTH, cycles), np.int64)
        mismatches = MISMATCHES[mate][COMPLEMENT if backward else ...]
        _add_strand(counts, sums, own, reads.seq, reads.qual, mismatches, backward)
        counts[:LENGTH, :-1] += sums[[T, G, C, A, QUALITY, Q20, Q30], ::-1] if backward else sums
    return counts


def _mismatches(mate: int) -> Array:
    """For each letter, a bit for each place in each adapter at which that has another."""
    masks = np.zeros(256, np.int64)
    for kind, letters in enumerate(ADAPTERS.values()):
        for place, letter in enumerate(letters[mate].encode()):
            masks[np.arange(256) != letter] |= 1 << KINDS * place + kind
    return masks


MISMATCHES = _mismatches(0), _mismatches(1)


@kernel
def _add_strand(
    counts: Array,
    sums: Array,
    rows: Array,
    seq: Ragged,
    qual: Ragged,
    mismatches: Array,
    backward: bool,
) -> None:
    """Add to the `sums` of bases and qualities, and to the other rows of the `counts`."""
    counts, seq, qual, mismatches = borrowed((counts, seq, qual, mismatches))
    for first in range(0, len(rows), BATCH):
        batch, small = rows[first : first + BATCH], np.zeros(sums.shape, np.uint16)
        _add_cycles(small, counts[UNRATED], batch, seq, qual, backward)
        _add_ends(counts, batch, seq, mismatches, backward)
        for kind in range(len(sums)):
            for column in range(sums.shape[1]):
                sums[kind, column] += small[kind, column]


@helper
def _add_cycles(
    sums: Array, unrated: Array, rows: Array, seq: Ragged, qual: Ragged, backward: bool
) -> None:
    """The reads' first cycles are in the first column or, if they lie `backward`, in the last."""
    for index in rows:
        letters, qualities = row(seq, index), row(qual, index)
        at = np.uint64((sums.shape[1] - len(letters)) * backward)
        for cycle in range(np.uint64(len(letters))):
            letter = letters[cycle]
            sums[A, at + cycle] += letter == LETTERS[A]
            sums[C, at + cycle] += letter == LETTERS[C]
            sums[G, at + cycle] += letter == LETTERS[G]
            sums[T, at + cycle] += letter == LETTERS[T]
        if len(qualities) and qualities[0] == NO_QUALITY:
            unrated[len(qualities)] += 1
            continue
        for cycle in range(np.uint64(len(qualities))):
            quality = qualities[cycle]
            sums[QUALITY, at + cycle] += quality
            sums[Q20, at + cycle] += quality >= 20
            sums[Q30, at + cycle] += quality >= 30


@helper
def _add_ends(counts: Array, rows: Array, seq: Ragged, mismatches: Array, backward: bool) -> None:
    """Count the reads that end in poly-G, and those that run into each adapter."""
    for index in rows:
        letters = row(seq, index)[:: -1 if backward else 1]
        guanines = 0
        for letter in letters[-POLY_G_LENGTH:]:
            guanines += letter == LETTERS[C if backward else G]
        is_long_enough = len(letters) >= POLY_G_LENGTH
        counts[POLY_G, len(letters)] += is_long_enough and guanines >= POLY_G_LENGTH - 1
        _add_adapters(counts, letters, mismatches)


@helper
def _add_adapters(counts: Array, letters: Array, mismatches: Array) -> None:
    """Look for all adapters at once, by the shift-or algorithm, and count each one's first start.

    A bit of `exact` is clear if the read so far ends in so many of an adapter's first bases, and
    one of `inexact` if it does with one mismatch at most.
    """
    exact = inexact = NOTHING_READ
    seen = NO_KINDS
    for cycle in range(len(letters)):
        mask = mismatches[letters[cycle]]
        inexact = (inexact << KINDS | mask) & exact << KINDS
        exact = exact << KINDS | mask
        found = ~(inexact >> KINDS * (ADAPTER_LENGTH - 1) | seen)
        if found:
            _enter(counts, found, cycle + 1 - ADAPTER_LENGTH)
            seen |= found
    for length in range(ADAPTER_LENGTH - 1, SHORTEST_EXACT - 1, -1):
        state = inexact if length >= SHORTEST_INEXACT else exact
        found = ~(state >> KINDS * (length - 1) | seen)
        if found:
            _enter(counts, found, len(letters) - length)
            seen |= found


@helper
def _enter(counts: Array, found: int, start: int) -> None:
    """Count each kind of adapter whose bit is set in `found`."""
    for kind in range(KINDS):
        counts[ADAPTER + kind, max(start, 0)] += found >> kind & 1
