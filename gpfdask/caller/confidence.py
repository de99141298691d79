"""Computes reference blocks: how sure it is that a sample has no variant at each position.

A SNP is ruled out by the bases at the position. An indel is ruled out by the molecules that span
the position and any repeat that it lies in, less the reads that another allele would leave: those
with a gap or a clip there, and those that fit another place as well.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpfdask.caller.contamination.likelihoods import odds_of_reference
from gpfdask.caller.mixtures import most_haploid_gq
from gpfdask.haplotypes.pile import GenomeRange, Pile, overlapping
from gpfdask.haplotypes.signals import clean_clips, has_clip
from gpfdask.haplotypes.tandem_repeats import FLANK, Repeats, first_after, repeat_at
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array, row
from gpfdask.reads.schema import MAX_READ_LENGTH

# That overlap one cell of the grid. Thinning them together would empty a shallow amplicon beside a
# deep one, so this is more than downsampling leaves.
MOST_READS = 1_000_000
LEAST_QUALITY = 7
GAP_QUALITY = 30
INDEL_QUALITY = 45
TOP_BAND = 60  # of GQ
LOW_GQ = 20
CLIPPED_CHANGE = 12  # bases: a clip may start with an MNP
ONE_OF_THREE = 10 * math.log10(3)
# How many spanning reads each of these cancels. Of the reads across a junction, under half are
# clipped at this end. Of those that a variant makes like a paralog, about a quarter land here.
GAP_WEIGHT, CLIP_WEIGHT, AMBIGUOUS_WEIGHT = 2, 6, 4
SPLIT_WEIGHT = 12  # more than a clip, since few accidents make one that fits close by

# The rows of a pile-up. The last three are first filled with their changes along the contig.
# DISSENTING has the reads with a gap or a clip. SPANNING is ALL_SPANNING less all that dissents.
READS, QUALITIES, ALT_READS, ALT_QUALITIES, DISSENTING, ALL_SPANNING, SPANNING = range(7)


class Context(NamedTuple):
    """What bears on one sample's confidence besides its pile. All are places; pairs are sorted."""

    repeats: Repeats
    explained: tuple[Array, Array]  # starts and ends: where a sure variant makes gaps and clips
    doubted: tuple[Array, Array]  # where an unsure indel may lie
    ambiguous: tuple[Array, Array]  # of the reads that could hide an allele, as they hardly align
    split: tuple[Array, Array]  # around the ends of the junctions that reads show
    right_mates: Array  # by row: where the mate on a read's right starts, or far away
    contamination: float


class Blocks(NamedTuple):
    """Reference blocks, with a row for each in every array."""

    piece: Array
    start: Array  # places
    end: Array
    depth: Array  # summed over its positions
    least_depth: Array
    snp_gq: Array  # of a block with a low GQ, that against SNPs alone; else 0
    pl: Array


class _Block(NamedTuple):
    """Bases of a read that are aligned without a gap."""

    source: int  # where they start among the bases of all reads
    place: int
    length: int
    trust: int


def blocks_in(
    pieces: Spans, copies: Array, pile: Pile, sample: int, genome: Genome, context: Context
) -> Blocks:
    """One sample's blocks. Each piece lies in one cell of the grid, with a ploidy in `copies`."""
    most = int((pieces.end - pieces.start).sum())  # few of its pages are ever touched
    pl = np.empty((most, copies.max(initial=1) + 1), np.int32)
    blocks = Blocks._make([*np.empty((6, most), np.int64), pl])
    count = _find_blocks(pieces, copies, pile, sample, genome, context, blocks)
    return Blocks._make(column[:count] for column in blocks)


@kernel
def _find_blocks(
    pieces: Spans,
    copies: Array,
    pile: Pile,
    sample: int,
    genome: Genome,
    context: Context,
    blocks: Blocks,
) -> int:
    """Join neighbours whose GQ is 0, in the same ten, or in the top band. Count the blocks."""
    count = 0
    for piece in range(len(copies)):
        contig = pieces.contig[piece]
        origin = genome.starts[contig]
        region = GenomeRange(contig, origin + pieces.start[piece], origin + pieces.end[piece])
        counts = _pile_up(pile, sample, genome, region, context)
        pl = _likelihoods(counts, copies[piece], context.contamination)
        first, band = 0, _band(pl[1, 0])
        for at in range(1, pl.shape[1] + 1):
            band, last_band = (_band(pl[1, at]) if at < pl.shape[1] else -1), band
            if band != last_band:
                blocks.piece[count] = piece
                blocks.start[count], blocks.end[count] = region.start + first, region.start + at
                _summarize(blocks, count, counts[READS], pl, (first, at))
                blocks.snp_gq[count] = 0
                if blocks.pl[count, 1] < LOW_GQ:
                    own = counts[:, first : at + 1].copy()
                    blocks.snp_gq[count] = _against_snps(own, copies[piece], context.contamination)
                count, first = count + 1, at
    return count


@helper
def _band(quality: int) -> int:
    return min(quality, TOP_BAND) // 10 + (quality > 0)


@helper
def _summarize(blocks: Blocks, block: int, depth: Array, pl: Array, span: tuple[int, int]) -> None:
    total, least = 0, depth[span[0]]
    for at in range(*span):
        total, least = total + depth[at], min(least, depth[at])
    blocks.depth[block], blocks.least_depth[block] = total, least
    for genotype in range(len(pl)):
        least = pl[genotype, span[0]]
        for at in range(*span):
            least = min(least, pl[genotype, at])
        blocks.pl[block, genotype] = least


@helper
def _likelihoods(counts: Array, ploidy: int, contamination: float) -> Array:
    """PL by copies of a variant and position: against a SNP or an indel, whichever is less."""
    pl = np.zeros((ploidy + 1, counts.shape[1] - 1), np.int32)
    for copies in range(1, ploidy):
        share = copies / ploidy * (1 - contamination)
        per_ref, per_alt = -10 * math.log10(1 - share), -10 * math.log10(share)
        for at in range(pl.shape[1]):
            alts = counts[ALT_READS, at]
            snp = per_ref * (counts[READS, at] - alts) + (per_alt - ONE_OF_THREE) * alts
            snp -= counts[ALT_QUALITIES, at]
            if contamination and alts:
                refs = counts[READS, at] - alts
                snp = max(snp, odds_of_reference(refs, alts, share, contamination))
            indel = per_ref * counts[SPANNING, at]
            pl[copies, at] = max(min(snp, indel), 0) + 0.5
    for at in range(pl.shape[1]):
        lead = counts[READS, at] - 2 * counts[ALT_READS, at]
        snp = counts[QUALITIES, at] - 2 * counts[ALT_QUALITIES, at] + ONE_OF_THREE * lead
        indel = INDEL_QUALITY * counts[SPANNING, at]
        odds = min(snp, indel, _against_mixture(counts, at) if ploidy == 1 else snp)
        pl[ploidy, at] = max(odds, pl[ploidy - 1, at]) + 0.5
    return pl


@helper
def _against_snps(counts: Array, ploidy: int, contamination: float) -> int:
    """The least GQ if reads need not span a repeat, though all dissent counts. Changes `counts`."""
    least = 1 << 30
    for at in range(counts.shape[1]):
        counts[SPANNING, at] += counts[READS, at] - counts[ALL_SPANNING, at]
    for quality in _likelihoods(counts, ploidy, contamination)[1]:
        least = min(least, quality)
    return least


@helper
def _against_mixture(counts: Array, at: int) -> float:
    odds, alts, gaps = math.inf, counts[ALT_READS, at], counts[DISSENTING, at]
    if alts:
        odds = most_haploid_gq(counts[READS, at] - alts, alts, counts[ALT_QUALITIES, at])
    if gaps:
        refs = max(counts[SPANNING, at] + gaps, 0)
        odds = min(odds, most_haploid_gq(refs, gaps, GAP_QUALITY * gaps))
    return odds


@helper
def _pile_up(
    pile: Pile, sample: int, genome: Genome, region: GenomeRange, context: Context
) -> Array:
    counts = np.zeros((SPANNING + 1, region.end - region.start + 1), np.int32)
    origin = genome.starts[region.contig]
    limit = origin + genome.lengths[region.contig]
    # A gap or a clip in a repeat speaks of all of it.
    low = max(repeat_at(context.repeats, region.start)[0], region.start - MAX_READ_LENGTH)
    high = min(repeat_at(context.repeats, region.end)[1], region.end + MAX_READ_LENGTH)
    around = GenomeRange(region.contig, low - 2 * CLIPPED_CHANGE, high + 2 * CLIPPED_CHANGE)
    repeats = _repeats_near(borrowed(context.repeats), around, 2 * pile.overhang)
    cigars, seq, qual = borrowed((pile.cigar, pile.seq.values, pile.qual.values))
    for index in overlapping(pile, sample, around, MOST_READS)[0]:
        read = pile.reads[index]
        place, offset = read.start, 0
        for element in row(cigars, read.row):
            operation, length = cigar.split(element)
            if cigar.is_aligned(operation):
                shift, source = place - offset, pile.seq.offsets[read.row]
                first = max(offset, read.low, region.start - shift)
                last = min(offset + length, read.high, region.end - shift)
                block = _Block(source + first, first + shift, last - first, read.trust)
                _add_bases(counts, region, block, seq, qual, genome.bases)
            elif operation in (cigar.INSERTION, cigar.DELETION):
                _dissent(counts, region, context, place, (0, 0), GAP_WEIGHT)
                _add_deleted(counts, place - region.start, length * (operation == cigar.DELETION))
            place += length * cigar.uses_reference(operation)
            offset += length * cigar.uses_read(operation)
        first, last = _spanned(read, limit, repeats, context.right_mates[read.row])
        _add_range(counts[ALL_SPANNING], first - region.start, last - region.start, 1)
        if has_clip(read):
            _add_clips(counts, region, context, read, clean_clips(pile, read), (origin, limit))
    _subtract(counts, region, context.ambiguous, AMBIGUOUS_WEIGHT)
    _subtract(counts, region, context.split, SPLIT_WEIGHT)
    _subtract(counts, region, context.doubted, 2 * MOST_READS)
    counts[SPANNING, 0] += counts[ALL_SPANNING, 0]
    for at in range(1, counts.shape[1]):
        counts[DISSENTING, at] += counts[DISSENTING, at - 1]
        counts[SPANNING, at] += counts[SPANNING, at - 1] + counts[ALL_SPANNING, at]
        counts[ALL_SPANNING, at] += counts[ALL_SPANNING, at - 1]
    return counts


@helper
def _repeats_near(repeats: Repeats, region: GenomeRange, margin: int) -> Repeats:
    first = first_after(repeats.end, region.start - margin)
    last = first_after(repeats.start, region.end + margin)
    return Repeats(repeats.start[first:last], repeats.end[first:last])


@helper
def _add_clips(
    counts: Array,
    region: GenomeRange,
    context: Context,
    read: Any,
    is_clean: tuple[bool, bool],
    contig: tuple[int, int],
) -> None:
    if is_clean[0] and read.start > contig[0]:
        slack = _into_clip(read.start - read.first), FLANK
        _dissent(counts, region, context, read.start, slack, CLIP_WEIGHT)
    if is_clean[1] and read.end < contig[1]:
        slack = FLANK, _into_clip(read.last - read.end)
        _dissent(counts, region, context, read.end, slack, CLIP_WEIGHT)


@helper
def _add_bases(
    counts: Array, region: GenomeRange, block: _Block, seq: Array, qual: Array, bases: Array
) -> None:
    # Unsigned indexes are not checked for being negative, so these loops run in vectors.
    source, place = np.uint64(block.source), np.uint64(block.place)
    column, length = np.uint64(block.place - region.start), np.uint64(max(block.length, 0))
    differences = np.uint8(0)
    for at in range(length):
        quality = qual[source + at]
        is_used = quality >= np.uint8(LEAST_QUALITY)
        counts[READS, column + at] += is_used
        counts[QUALITIES, column + at] += min(quality, block.trust) if is_used else np.uint8(0)
    for at in range(length):
        differences = max(differences, np.uint8(seq[source + at] ^ bases[place + at]))
    if differences:  # most reads have none
        for at in range(length):
            if seq[source + at] != bases[place + at] and qual[source + at] >= LEAST_QUALITY:
                counts[ALT_READS, column + at] += 1
                counts[ALT_QUALITIES, column + at] += min(qual[source + at], block.trust)


@helper
def _add_deleted(counts: Array, first: int, length: int) -> None:
    for at in range(max(first, 0), min(first + length, counts.shape[1])):
        counts[READS, at] += 1
        counts[ALT_READS, at] += 1
        counts[QUALITIES, at] += GAP_QUALITY
        counts[ALT_QUALITIES, at] += GAP_QUALITY


@helper
def _spanned(read: Any, limit: int, repeats: Repeats, mate: int) -> tuple[int, int]:
    """Where a read rules out an indel: not in a repeat that it ends in, nor where its mate does."""
    start, end = max(read.start, read.first), min(read.end, read.last)
    if end < limit:
        repeat_start, _ = repeat_at(repeats, end)
        end = min(end - FLANK, repeat_start - FLANK)
    if mate < end:
        end = min(end, _past_repeat(repeats, mate))
    return _past_repeat(repeats, start), end


@helper
def _past_repeat(repeats: Repeats, place: int) -> int:
    _, end = repeat_at(repeats, place)
    return max(place, end)


@helper
def _into_clip(length: int) -> int:
    """How far into a clip its cause may reach."""
    return max(FLANK, min(length, CLIPPED_CHANGE))


@helper
def _dissent(
    counts: Array,
    region: GenomeRange,
    context: Context,
    place: int,
    slack: tuple[int, int],
    weight: int,
) -> None:
    """Count a read's gap or clip against the reference, over all of a repeat that it lies in."""
    if first_after(context.explained[0], place) > first_after(context.explained[1], place):
        return
    start, end = repeat_at(context.repeats, place)
    start, end = min(start, place - slack[0]) - 1, max(end, place + slack[1])
    _add_range(counts[SPANNING], start - region.start, end - region.start, -weight)
    _add_range(counts[DISSENTING], start - region.start, end - region.start, 1)


@helper
def _add_range(changes: Array, first: int, last: int, weight: int) -> None:
    first, last = max(first, 0), min(last, len(changes) - 1)
    if first < last:
        changes[first] += weight
        changes[last] -= weight


@helper
def _subtract(counts: Array, region: GenomeRange, spans: tuple[Array, Array], reads: int) -> None:
    """Take some spanning reads off each position, for each of the spans that covers it."""
    for edges, weight in ((spans[0], -reads), (spans[1], reads)):
        passed = first_after(edges, region.start)
        counts[SPANNING, 0] += weight * passed
        for edge in edges[passed : first_after(edges, region.end)]:
            counts[SPANNING, edge - region.start] += weight
