"""Places the reads that need no search, gap or clip, and proves that they fit nowhere better.

An anchor, one of the reference's unique k-mers, proposes a place. Each unique k-mer that the read
matches there is one that it cannot match anywhere else. So if it has n of them side by side, and m
mismatches, then every other place has n - m more differences at least. That is the read's margin.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.aligner.hits import GAP_EXTEND, GAP_OPEN, HIGHEST_MAPQ, MISMATCH, Hits
from gpfdask.aligner.index.unique_kmers import (
    UniqueKmers,
    Window,
    hash_of,
    is_anchor,
    is_marked,
    rolled,
    slot_of,
)
from gpfdask.aligner.insert_size import InsertSize, proper_pairs
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.genome import BASE_CODES, COMPLEMENT, Genome
from gpfdask.reads.ragged import Array, Ragged, row

MOST_MISMATCHES = 4  # beyond which two gaps often fit better
CLIP = 5  # bwa's penalty
EDIT = 1 + MISMATCH  # what a mismatch takes from the score
LONGEST_GAP = (EDIT * MOST_MISMATCHES - GAP_OPEN) // GAP_EXTEND  # that could score as well
NOWHERE = -1
# With these margins, minibwa too gives its highest mapping quality, for 999 reads in 1,000.
SURE_ALONE, SURE_WITH_MATE, SURE_TOGETHER = 5, 3, 7


class Places(NamedTuple):
    """For each read."""

    offset: Array  # of its first base in `Genome.bases`, or NOWHERE
    is_reverse: Array
    margin: Array


def proven_hits(
    seqs: Ragged, genome: Genome, kmers: UniqueKmers, insert: InsertSize | None
) -> Hits:
    """The hits of the reads whose margins are wide, alone or with that of a mate nearby."""
    hits, margins = place(seqs, genome, kmers)
    is_sure = margins >= SURE_ALONE
    if insert:
        pair = hits.read // 2
        together = np.bincount(pair, margins)[pair] * proper_pairs(hits, seqs.size, insert)[pair]
        is_sure |= (margins >= SURE_WITH_MATE) & (together >= SURE_TOGETHER)
    return hits.take(np.flatnonzero(is_sure))


def place(seqs: Ragged, genome: Genome, kmers: UniqueKmers) -> tuple[Hits, Array]:
    """The hits of the reads that an anchor places end to end, and the margin of each."""
    places = Places(
        np.full(seqs.size, NOWHERE), np.zeros(seqs.size, bool), np.zeros(seqs.size, int)
    )
    room = np.empty(seqs.lengths.max(initial=0), np.uint8)
    _place_all(seqs, genome.bases, kmers, room, places)
    reads = np.flatnonzero(places.offset != NOWHERE)
    offsets, lengths = places.offset[reads], seqs.lengths[reads]
    contig = np.searchsorted(genome.starts, offsets, "right") - 1
    pos, ones = offsets - genome.starts[contig], np.ones(len(reads), np.int64)
    cigars = Ragged((lengths << 4 | cigar.MATCH).astype(np.uint32), np.arange(len(reads) + 1))
    hits = Hits(
        read=reads,
        contig=contig,
        cigar=cigars,
        pos=pos,
        read_start=0 * ones,
        read_end=lengths,
        mapq=HIGHEST_MAPQ * ones,
        is_reverse=places.is_reverse[reads],
        is_primary=ones > 0,
    )
    is_inside = (pos >= 0) & (pos + lengths <= genome.lengths[contig])
    return hits.take(np.flatnonzero(is_inside)), places.margin[reads[is_inside]]


@kernel
def _place_all(seqs: Ragged, bases: Array, kmers: UniqueKmers, room: Array, places: Places) -> None:
    for index in range(len(places.offset)):
        read = row(seqs, index)
        offset, is_reverse = _anchored(read, bases, kmers)
        if not LONGEST_GAP <= offset <= len(bases) - len(read) - LONGEST_GAP:
            continue
        if is_reverse:
            read = _reverse_complement(read, room)
        if _is_best_as_it_is(read, bases, offset):
            places.offset[index], places.is_reverse[index] = offset, is_reverse
            places.margin[index] = _margin(read, bases, offset, kmers)


@helper
def _anchored(read: Array, bases: Array, kmers: UniqueKmers) -> tuple[int, bool]:
    """Where the read's first anchor puts it, and whether on the other strand."""
    window, k = Window(0, 0, 0), kmers.k
    for at in range(len(read)):
        window = rolled(window, read[at], k)
        hashed = hash_of(window, k)
        if not is_anchor(hashed):
            continue
        anchor = np.int64(kmers.anchors[slot_of(hashed, len(kmers.anchors))])
        for last in range(max(anchor, k), len(bases), 1 << 32):
            found = _kmer_at(bases, last, k)
            if found in (window.forward, window.reverse):
                is_reverse = found != window.forward
                return last - (len(read) - at + k - 2 if is_reverse else at), is_reverse
    return NOWHERE, False


@helper
def _kmer_at(bases: Array, last: int, k: int) -> int:
    kmer = 0
    for letter in bases[last + 1 - k : last + 1]:
        kmer = kmer << 2 | BASE_CODES[letter] & 3
    return kmer


@helper
def _reverse_complement(read: Array, room: Array) -> Array:
    for at in range(len(read)):
        room[at] = COMPLEMENT[read[np.uint64(len(read) - 1 - at)]]
    return room[: len(read)]


@helper
def _mismatches(read: Array, bases: Array, offset: int) -> int:
    """Without a branch, so that it is compiled to vector code."""
    expected, count = bases[offset : offset + len(read)], 0
    for at in range(len(read)):
        count += read[at] != expected[at]
    return count


@helper
def _is_best_as_it_is(read: Array, bases: Array, offset: int) -> bool:
    """Whether every clip, and every single gap, would lower the read's score."""
    expected = bases[offset : offset + len(read)]
    count = second = last = second_last = lowest = highest = 0
    for at in range(len(read)):
        if read[at] != expected[at] or read[at] == ord("N"):
            count, second_last, last = count + 1, last, at
            second = at if count == 2 else second
            highest = max(highest, at - EDIT * (count - 1))
            lowest = min(lowest, at + 1 - EDIT * count)
    score = len(read) - EDIT * count
    if count > MOST_MISMATCHES or min(lowest, score - highest) <= -CLIP:
        return False
    # A gap must mend two mismatches at least, so it shifts the read's head or tail beyond those.
    for gap in range(1, (EDIT * count - GAP_OPEN) // GAP_EXTEND + 1):
        left = (EDIT * count - GAP_OPEN - GAP_EXTEND * gap) // EDIT
        head, tail = read[: max(second + 1 - gap, 0)], read[second_last + gap :]
        for shift in -gap, gap:
            in_head = _mismatches(head, bases, offset + shift)
            in_tail = _mismatches(tail, bases, offset + second_last + gap + shift)
            if min(in_head, in_tail) <= left:
                return False
    return True


@helper
def _margin(read: Array, bases: Array, offset: int, kmers: UniqueKmers) -> int:
    expected, margin, matched = bases[offset : offset + len(read)], 0, 0
    for at in range(len(read)):
        matched += 1
        if read[at] != expected[at]:
            margin, matched = margin - 1, 0
        elif matched >= kmers.k and is_marked(kmers.marks, offset + at):
            margin, matched = margin + 1, 0
    return margin
