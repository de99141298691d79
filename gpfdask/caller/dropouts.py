"""Finds the reads that are missing from the pile, and lowers the GQ of the sites under them.

An allele can make its reads map poorly, or not at all. In a shotgun library other reads still show
it. Where all start at one base, as those of amplicons and RAD loci do, the whole allele drops out.
"""

from collections.abc import Sequence

import numpy as np

from gpfdask.caller.sites import NO_LIMIT, Site
from gpfdask.caller.spans import chosen, joined
from gpfdask.haplotypes.pile import LONGEST_SPAN, UNUSED
from gpfdask.haplotypes.tandem_repeats import FLANK
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import is_counted

NEIGHBOURS = np.arange(-3, 3)  # among the reads whose mates did map
LEAST_READS = 3  # that make a stack, or a doubt
FARTHEST, LONGEST_FRAGMENT = 200, 1000
READ_WORTH = 3  # Phred, against an allele that half the reads would have
MISSING_WEIGHT = 2  # how many reads a missing one cancels
CLIPPED = 20  # bases beside a missing read's alignment, in which its allele may lie
NO_SPANS = Spans(*np.empty((3, 0), np.int64))


def limited_by_dropouts(sites: list[Site], missing: Sequence[Spans]) -> list[Site]:
    """Lower the GQ of each sample, as far as its `missing` reads may have another allele."""
    at = coordinate(*np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T)
    counts = np.column_stack([_depth(spans, at) for spans in missing])
    limited = list(sites)
    for number in np.flatnonzero(counts.max(axis=1) >= LEAST_READS).tolist():
        site, own = sites[number], counts[number]
        limits = np.maximum(READ_WORTH * (site.tallies.dp - MISSING_WEIGHT * own), 1)
        limited[number] = site.limited(np.where(own >= LEAST_READS, limits, NO_LIMIT))
    return limited


def _depth(spans: Spans, at: Array) -> Array:
    starts = np.sort(coordinate(spans.contig, spans.start - CLIPPED))
    ends = np.sort(coordinate(spans.contig, spans.end + CLIPPED))
    return starts.searchsorted(at, "right") - ends.searchsorted(at, "right")


def poorly_mapped(reads: Reads, is_wanted: Array, duplicate_share: float) -> Spans:
    """The spans of the wanted reads, with the bases beside them, where a variant may be clipped."""
    reads = reads.take(np.flatnonzero(is_wanted & (reads.flag & UNUSED == 0)))
    lengths = cigar.reference_lengths(reads.cigar)
    spans = Spans(reads.contig, reads.pos - FLANK, reads.pos + lengths + FLANK)
    return chosen(spans, is_counted(reads, duplicate_share) & (lengths <= LONGEST_SPAN))


def stacked(spans: Spans) -> Spans:
    """Those spans that several reads have alike."""
    _, start = np.unique(coordinate(spans.contig, spans.start), return_inverse=True)
    keys = coordinate(start, spans.end - spans.start)
    _, kind, count = np.unique(keys, return_inverse=True, return_counts=True)
    return chosen(spans, count[kind] >= LEAST_READS)


def lost_mates(reads: Reads, piled: Array, duplicate_share: float) -> Spans:
    """A span for each of a sample's `piled` reads whose mate is lost, where that mate belongs.

    A mate is lost if it is unmapped or on another contig. As many count as duplicates do, since
    that share tells how far the library is made of stacks.
    """
    if not duplicate_share:
        return NO_SPANS
    rows = piled["row"][piled["template"] < duplicate_share * 2.0**63]
    rows = rows[reads.flag[rows] & flags.PAIRED != 0]
    is_lost = reads.flag[rows] & flags.MATE_UNMAPPED != 0
    is_lost |= reads.mate_contig[rows] != reads.contig[rows]
    is_reverse = reads.flag[rows] & flags.REVERSE != 0
    strands = is_reverse, ~is_reverse
    return joined(*(_in_stacks(reads, rows[s & is_lost], rows[s & ~is_lost]) for s in strands))


def _in_stacks(reads: Reads, lost: Array, whole: Array) -> Spans:
    """Where the mates of some rows lie, if those of the nearest `whole` pairs start at one base."""
    if not len(lost) or not len(whole):
        return NO_SPANS
    starts = coordinate(reads.contig[whole], reads.pos[whole])
    own = coordinate(reads.contig[lost], reads.pos[lost])[:, None]
    near = starts.searchsorted(own) + NEIGHBOURS
    inside = near.clip(0, len(whole) - 1)
    pos, mate_pos = reads.pos[whole[inside]], reads.mate_pos[whole[inside]]
    is_near = (near == inside) & (abs(starts[inside] - own) <= FARTHEST)
    is_near &= abs(mate_pos - pos) <= LONGEST_FRAGMENT
    unlike = NEIGHBOURS - len(NEIGHBOURS)  # no position, and no two the same
    mates = np.sort(np.where(is_near, mate_pos, unlike), axis=1)
    is_stack = mates[:, LEAST_READS - 1 :] == mates[:, : 1 - LEAST_READS]
    start = mates[np.arange(len(lost)), is_stack.argmax(axis=1)].astype(np.int64)
    lengths = reads.seq.offsets[lost + 1] - reads.seq.offsets[lost]
    spans = Spans(reads.contig[lost], start, start + lengths)
    return chosen(spans, is_stack.any(axis=1))
