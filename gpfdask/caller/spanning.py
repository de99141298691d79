"""Counts the reads that span a haplotype's indels and tandem repeats, base for base.

Likelihoods only choose among the haplotypes that were tried. Without such reads, the true one may
have another number of copies, or its change in another copy, or go on otherwise where reads end.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.assembly import K
from gpfdask.haplotypes.events import Event, Haplotype, masked, moved, spell
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.tandem_repeats import FLANK, NEAR, SURROUNDINGS, find_repeats
from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH

SURE_BASE = 20  # the least quality of a mismatch that counts
MOST_POOR_MISMATCHES = 0.05  # as a share of the bases
SHORTEST_REPEAT = 12
SCREENED = 4  # bases, that rule out nearly all offsets in a read
ANY_BASE = ord("N")


class Spelled(NamedTuple):
    """A haplotype with its surroundings."""

    bases: Array
    events: Array  # the start, end and growth of each event that is asked about, on `bases`


class Sought(NamedTuple):
    """The reads to look through, and the count of spanning ones at which to stop."""

    pile: Pile
    numbers: Array
    enough: int


def spell_out(
    haplotype: Haplotype, events: list[Event], locus: Locus, genome: memoryview
) -> Spelled:
    """Spell a haplotype, and find some events on it, which may be those of other haplotypes."""
    start = max(locus.extent.start - SURROUNDINGS, locus.origin)
    end = min(locus.extent.end + SURROUNDINGS, locus.limit)
    bases = masked(spell(haplotype, genome, start, end), haplotype, start, locus.neighbours)
    rows = []
    for event in events:
        low = moved(event.start, haplotype) - start
        if event in haplotype:
            rows.append((low, low + len(event.bases), event.growth))
        else:
            rows.append((low, low + (not event.growth), 0))
    return Spelled(np.frombuffer(bases, np.uint8), np.array(rows))


@kernel
def spanning_reads(spelled: Spelled, pile: Pile, numbers: Array, enough: int) -> Array:
    """For each event, the fewest reads that span one of the haplotype's repeats or indels there.

    `numbers` are those of the reads in the pile. The count stops at `enough`.
    """
    (bases, events), reads = spelled, Sought(pile, numbers, enough)
    fewest = np.full(len(events), enough)
    for event in range(len(events)):
        low, high, growth = events[event, 0], events[event, 1], events[event, 2]
        if growth:
            at_ends = _count(bases, low, low, reads), _count(bases, high, high, reads)
            fewest[event] = min(at_ends)
    repeats = np.empty((len(bases), 3), np.int64)
    for number in range(find_repeats(bases, repeats)):
        start, end, period = repeats[number, 0], repeats[number, 1], repeats[number, 2]
        count = -1
        for event in range(len(events) if end - start >= SHORTEST_REPEAT else 0):
            low, high = events[event, 0], events[event, 1]
            is_assembled = low < start and end < high and end - start < K
            if low - NEAR < end and start < high + NEAR and not is_assembled:
                if count < 0:
                    count = _count_in_repeat(spelled, (start, end, period), reads)
                fewest[event] = min(fewest[event], count)
    return fewest


@helper
def _count_in_repeat(spelled: Spelled, repeat: tuple[int, int, int], reads: Sought) -> int:
    """The reads that span a repeat.

    Unique sequence is hardly ever copied twice, so of its duplication each copy counts alone.
    """
    (bases, events), (start, end, period) = spelled, repeat
    in_reference = end - start
    for event in range(len(events)):
        if start <= events[event, 1] and events[event, 0] <= end:
            in_reference -= events[event, 2]
    if 2 * in_reference >= 3 * period or 2 * (end - start) > 5 * period:
        return _count(bases, start, end, reads)
    first = _count(bases, start, end - period, reads)
    return min(first, _count(bases, start + period, end, reads))


@helper
def _count(bases: Array, start: int, end: int, reads: Sought) -> int:
    """The reads that hold an interval and its flanks, until there are enough."""
    wanted, count = bases[max(start - FLANK, 0) : end + FLANK], 0
    (pile, numbers, enough), is_open = reads, np.empty(MAX_READ_LENGTH + 1, np.bool_)
    seqs, quals = borrowed((pile.seq.values, pile.qual.values))
    for index in numbers:
        read = pile.reads[index]
        first = pile.seq.offsets[read.row] + read.low
        seq, qual = seqs[first:], quals[first:]
        offsets = is_open[: max(read.high - read.low - len(wanted) + 1, 0)]
        _screen(offsets, seq, qual, wanted)
        for offset in range(len(offsets)):
            if offsets[offset] and _holds(seq, qual, offset, wanted):
                count += 1
                break
        if count == enough:
            break
    return count


@helper
def _screen(is_open: Array, seq: Array, qual: Array, wanted: Array) -> None:
    """Mask the offsets in a read at which no sure base differs from the first few wanted ones."""
    is_open.fill(True)
    for at in range(min(len(wanted), SCREENED)):
        base, shift = wanted[at], np.uint64(at)
        for offset in range(np.uint64(len(is_open) * (base != ANY_BASE))):  # in vectors
            is_open[offset] &= (seq[offset + shift] == base) | (qual[offset + shift] < SURE_BASE)


@helper
def _holds(seq: Array, qual: Array, offset: int, wanted: Array) -> bool:
    """Whether a read has some bases from an offset on. A few poor ones may differ."""
    spare = 1 + MOST_POOR_MISMATCHES * len(wanted)
    for at in range(len(wanted)):
        if seq[offset + at] != wanted[at] and wanted[at] != ANY_BASE:
            spare -= 1
            if qual[offset + at] >= SURE_BASE or spare < 0:
                return False
    return True
