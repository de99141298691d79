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


class Room(NamedTuple):
    """What the kernel writes for one read, and then for the next."""

    other_strand: Array
    mismatches: Array
    shifted_mismatches: Array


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
    longest = seqs.lengths.max(initial=0)
    room = Room(np.empty(longest, np.uint8), np.empty(longest, int), np.empty(longest, int))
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
def _place_all(seqs: Ragged, bases: Array, kmers: UniqueKmers, room: Room, places: Places) -> None:
    for index in range(len(places.offset)):
        read = row(seqs, index)
        offset, is_reverse = _anchored(read, bases, kmers)
        if not LONGEST_GAP <= offset <= len(bases) - len(read) - LONGEST_GAP:
            continue
        if is_reverse:
            read = _reverse_complement(read, room.other_strand)
        wrong = _mismatches(read, bases[offset:], MOST_MISMATCHES, room.mismatches)
        if len(wrong) > MOST_MISMATCHES or _would_be_clipped(len(read), wrong):
            continue
        if not _may_have_a_gap(read, bases, offset, wrong, room.shifted_mismatches):
            places.offset[index], places.is_reverse[index] = offset, is_reverse
            places.margin[index] = _unique_kmers(len(read), offset, wrong, kmers) - len(wrong)


@helper
def _anchored(read: Array, bases: Array, kmers: UniqueKmers) -> tuple[int, bool]:
    """Where the read's first anchor puts it, and whether on the other strand."""
    window, k = Window(0, 0, 0), kmers.k
    for at in range(len(read)):
        window = rolled(window, read[at], k)
        hashed = hash_of(window, k)
        if not is_anchor(hashed):
            continue
        anchor = int(np.int64(kmers.anchors[slot_of(hashed, len(kmers.anchors))]))
        for last in range(max(anchor, k), len(bases), 1 << 32):
            found = _kmer_at(bases, last, k)
            if found in (window.forward, window.reverse):
                is_reverse = found != window.forward
                return last - (len(read) - at + k - 2 if is_reverse else at), is_reverse
    return NOWHERE, False


@helper
def _kmer_at(bases: Array, last: int, k: int) -> int:
    kmer = 0
    for offset in range(last + 1 - k, last + 1):
        kmer = kmer << 2 | int(np.int64(BASE_CODES[bases[np.uint64(offset)]])) & 3
    return kmer


@helper
def _reverse_complement(read: Array, room: Array) -> Array:
    for at in range(len(read)):
        room[at] = COMPLEMENT[read[np.uint64(len(read) - 1 - at)]]
    return room[: len(read)]


@helper
def _mismatches(read: Array, expected: Array, most: int, room: Array) -> Array:
    """Their places in the read, up to the first that is too many."""
    count = 0
    for at in range(len(read)):
        if read[at] != expected[at] or read[at] == ord("N"):
            room[count], count = at, count + 1
            if count > most:
                break
    return room[:count]


@helper
def _would_be_clipped(length: int, mismatches: Array) -> bool:
    for number in range(len(mismatches)):
        head = mismatches[number] + 1 - EDIT * (number + 1)
        tail = length - mismatches[number] - EDIT * (len(mismatches) - number)
        if min(head, tail) <= -CLIP:
            return True
    return False


@helper
def _may_have_a_gap(read: Array, bases: Array, offset: int, mismatches: Array, room: Array) -> bool:
    """A gap pays only if it mends two mismatches, so it shifts the head or the tail beyond two."""
    gain = EDIT * len(mismatches) - GAP_OPEN
    for gap in range(1, gain // GAP_EXTEND + 1):
        most = (gain - GAP_EXTEND * gap) // EDIT
        head_end, tail_start = max(mismatches[1] + 1 - gap, 0), mismatches[-2] + gap
        for first, last in (0, head_end), (tail_start, len(read)):
            for shift in -gap, gap:
                shifted = bases[offset + first + shift :]
                if len(_mismatches(read[first:last], shifted, most, room)) <= most:
                    return True
    return False


@helper
def _unique_kmers(length: int, offset: int, mismatches: Array, kmers: UniqueKmers) -> int:
    """How many fit side by side between a read's mismatches."""
    count, last = 0, kmers.k - 1
    for number in range(len(mismatches) + 1):
        end = mismatches[number] if number < len(mismatches) else length
        while last < end:
            is_unique = is_marked(kmers.marks, offset + last)
            count, last = count + is_unique, last + (kmers.k if is_unique else 1)
        last = end + kmers.k
    return count
