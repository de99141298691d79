"""Finds the mismatches, gaps and clips in a sample's alignments, from which candidates are made."""

from typing import Any, NamedTuple

import numpy as np

from gpfdask.haplotypes.mismatches import Mismatches
from gpfdask.haplotypes.pile import Pile, depth_at
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Array, row

SHORTEST_CLIP = 4
NEARBY = 20
CLIP_START, CLEAN_QUALITY = 20, 27  # the mean quality of so many first bases of a clean clip


class Gaps(NamedTuple):
    """Each indel of each read."""

    place: Array
    length: Array  # negative for a deletion
    bases_at: Array  # where an insertion's bases are in `Pile.seq.values`


class Snps(NamedTuple):
    place: Array
    base: Array  # codes
    reads: Array


def likely_snps(pile: Pile, sample: int, bases: Array, ploidy: int) -> Snps:
    """Mismatches that a variant explains better than sequencing errors do."""
    read, snp, quality = Mismatches.of(pile, sample, bases)
    worth = np.minimum(quality, pile.of_sample(sample)["trust"][read])
    found = np.sort((snp << 8 | worth)[quality >= pile.thresholds.least_quality])
    keys, firsts, reads = np.unique(found >> 8, return_index=True, return_counts=True)
    is_seen = reads >= pile.thresholds.least_reads
    weight = np.add.reduceat(found & 255, firsts)[is_seen]
    keys, reads = keys[is_seen], reads[is_seen]
    places, share = keys >> 2, pile.thresholds.snp_share / max(ploidy, 2)
    others = depth_at(pile.of_sample(sample), places, places + 1) - reads
    score = weight + 10 * (reads * np.log10(3 * share) + others * np.log10(1 - share))
    likely = score >= pile.thresholds.least_snp_score
    return Snps(places[likely], keys[likely] & 3, reads[likely])


def is_frequent(
    reads: Array | int, depth: Array | int, ploidy: int, thresholds: Thresholds
) -> Array:
    """Whether enough of the reads at each place show a gap or a clip, for it to be tried."""
    by_share = thresholds.least_gap_share * depth / max(ploidy, 2)
    return reads >= np.maximum(thresholds.least_reads, by_share)


def active_positions(pile: Pile, sample: int, breaks: Array, snps: Snps, ploidy: int) -> Array:
    """The places to assemble: where gaps and clips (`breaks`) are frequent, or SNPs are close."""
    breaks = np.sort(breaks)
    around = np.searchsorted(breaks, breaks + NEARBY) - np.searchsorted(breaks, breaks - NEARBY)
    depth = depth_at(pile.of_sample(sample), breaks, breaks)
    crowded = np.flatnonzero(np.diff(snps.place) < NEARBY)
    frequent = breaks[is_frequent(around, depth, ploidy, pile.thresholds)]
    return np.unique(np.r_[frequent, snps.place[crowded]])


@kernel
def gaps_of(pile: Pile, sample: int) -> Gaps:
    """The insertions and deletions in one sample's alignments, whatever their qualities."""
    found = np.empty((3, len(pile.cigar.values)), np.int64)
    count = 0
    for read in pile.reads[pile.bounds[sample] : pile.bounds[sample + 1]]:
        place, at = read.start, pile.seq.offsets[read.row]
        for element in row(pile.cigar, read.row):
            operation, length = cigar.split(element)
            is_gap = operation in (cigar.INSERTION, cigar.DELETION)
            if is_gap and length and read.start < place < read.end:
                found[0, count], found[2, count] = place, at
                found[1, count] = length if operation == cigar.INSERTION else -length
                count += 1
            place += length * cigar.uses_reference(operation)
            at += length * cigar.uses_read(operation)
    return Gaps(found[0, :count], found[1, :count], found[2, :count])


@kernel
def clips_of(pile: Pile, sample: int) -> Array:
    """Where usable bases are soft-clipped."""
    found = np.empty(2 * len(pile.reads), np.int64)
    count = 0
    for read in pile.reads[pile.bounds[sample] : pile.bounds[sample + 1]]:
        before, after = clipped_ends(read)
        found[count] = read.start
        count += before
        found[count] = read.end - 1
        count += after
    return found[:count]


@helper
def clipped_ends(read: Any) -> tuple[bool, bool]:
    """Whether a row of `Pile.reads` has usable bases before its alignment, and after it."""
    before = read.first + SHORTEST_CLIP <= read.start < read.last
    return before, read.first < read.end <= read.last - SHORTEST_CLIP


@helper
def has_clip(read: Any) -> bool:
    """Whether either end is clipped. A loop over all reads asks this before `clean_clips`.

    That takes the pile, and numba counts a reference to each of its arrays in every call.
    """
    before, after = clipped_ends(read)
    return before or after


@helper
def clean_clips(pile: Pile, read: Any) -> tuple[bool, bool]:
    """Whether a read has a clip of good bases at each end. After a homopolymer, many are poor."""
    before, after = clipped_ends(read)
    if before or after:
        qual = row(pile.qual, read.row)
        first, last = read.low + read.start - read.first, read.high - (read.last - read.end)
        before = before and _is_clean(qual[max(first - CLIP_START, read.low) : first])
        after = after and _is_clean(qual[last : min(last + CLIP_START, read.high)])
    return before, after


@helper
def _is_clean(qual: Array) -> bool:
    total = 0
    for quality in qual:
        total += quality
    return total >= CLEAN_QUALITY * len(qual)
