"""Gathers and cuts the reads of a locus for the pair-HMM, and weighs their likelihoods."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpfdask.haplotypes.pairhmm import CHANCE, Segments
from gpfdask.haplotypes.pile import GenomeRange, Pile, offset_at, overlapping
from gpfdask.haplotypes.signals import clean_clips, has_clip
from gpfdask.haplotypes.str_error_model import Penalties, set_penalties
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array, Ragged, row

LEAST_WORTH = 4  # Phred, of a base
NO_MATE, COUNTED_BY_MATE = -1, -2


class LocusReads(NamedTuple):
    """The reads at a locus, by sample. Those of several loci go by locus, and then by sample."""

    in_pile: Array
    bounds: Array
    mate: Array  # where both mates are here, the first points to the second
    trust: Array
    is_reverse: Array
    is_clipped: Array  # whether it has a clean clip in or near the locus
    is_thinned: Array  # by locus


class Cut(NamedTuple):
    """How far beyond a locus its reads are kept."""

    padding: int
    insertion: int  # the longest candidate, which a clip may hide
    deletion: int
    start: int  # the places beyond which a linear contig has nothing to compare reads with
    end: int

    @property
    def has_indels(self) -> bool:
        return bool(self.insertion or self.deletion)


def gather(pile: Pile, extent: GenomeRange, cut: Cut, models: Array) -> tuple[LocusReads, Segments]:
    """The reads at a locus, and their parts to score. `models` of slippage are by sample."""
    return gather_all(pile, [(extent, cut)], models)


def gather_all(
    pile: Pile, loci: Sequence[tuple[GenomeRange, Cut]], models: Array
) -> tuple[LocusReads, Segments]:
    """Like `gather`, for several loci at once."""
    return _gather(pile, np.array([extent + cut for extent, cut in loci], np.int64), models)


@kernel
def _gather(pile: Pile, loci: Array, models: Array) -> tuple[LocusReads, Segments]:
    samples, most = len(models), pile.thresholds.most_scored
    bounds, is_thinned = np.zeros(len(loci) * samples + 1, np.int64), np.zeros(len(loci), np.bool_)
    index = np.empty(2 * most * (len(bounds) - 1), np.int64)  # few of its pages are ever touched
    lows, offsets = np.empty(len(index), np.int64), np.empty(len(index) + 1, np.int64)
    count = offsets[0] = 0
    for group in range(len(bounds) - 1):
        extent, cut = _locus(loci, group // samples)
        found, thinned = overlapping(pile, group % samples, extent, most)
        for number in found:
            read = pile.reads[number]
            elements = row(pile.cigar, read.row)
            start, end = _kept(read, extent, cut)
            low = max(offset_at(elements, read.start, start), read.low)
            high = min(offset_at(elements, read.start, end), read.high)
            index[count], lows[count], offsets[count + 1] = number, low, offsets[count] + high - low
            count += high > low
        bounds[group + 1] = count
        is_thinned[group // samples] |= thinned
    mate, trust = np.full(count, NO_MATE), np.empty(count, np.uint8)
    is_reverse, is_clipped = np.empty(count, np.bool_), np.empty(count, np.bool_)
    locus_reads = LocusReads(index[:count], bounds, mate, trust, is_reverse, is_clipped, is_thinned)
    _describe(locus_reads, pile, loci)
    return locus_reads, _segments(pile, locus_reads, lows, offsets[: count + 1], models)


@helper
def _locus(loci: Array, number: int) -> tuple[GenomeRange, Cut]:
    own = loci[number]
    return GenomeRange(own[0], own[1], own[2]), Cut(own[3], own[4], own[5], own[6], own[7])


@helper
def _kept(read: Any, extent: GenomeRange, cut: Cut) -> tuple[int, int]:
    """The places between which a read is kept, with its clips as if they were aligned."""
    start, end = extent.start - cut.padding, extent.end + cut.padding
    start -= cut.insertion * (read.start > start)
    end += cut.insertion * (read.end < end)
    # A clip beside a deletion belongs at its far end, and not where it seems to lie.
    start = max(start, min(start + cut.deletion, read.start - cut.padding - cut.insertion))
    end = min(end, max(end - cut.deletion, read.end + cut.padding + cut.insertion))
    return max(start, cut.start), min(end, cut.end)


@helper
def chances(logs: Array, locus_reads: LocusReads, outlier: float) -> Array:
    """Turn log10 likelihoods, by hypothesis and read, into chances with each read's best near 1.

    A read may belong elsewhere in the genome, by its mapping quality; or, with the log10
    likelihood `outlier`, to none of the hypotheses. Mates come from one molecule and share its
    PCR errors, so together they count no more than the more telling one.
    """
    result = np.ones(logs.shape)
    own = np.empty(len(logs))
    for read in range(logs.shape[1]):
        mate = locus_reads.mate[read]
        if mate == COUNTED_BY_MATE:
            continue
        for hypothesis in range(len(logs)):
            own[hypothesis] = logs[hypothesis, read]
        best, spread = best_and_spread(own)
        floor, scale = max(CHANCE[locus_reads.trust[read]], 10 ** min(outlier - best, 3.0)), 1.0
        if mate != NO_MATE:
            mate_best, mate_spread = best_and_spread(logs[:, mate])
            floor = max(floor, 10 ** min(outlier - mate_best, 3.0))
            for hypothesis in range(len(logs)):
                own[hypothesis] += logs[hypothesis, mate]
            best, joint_spread = best_and_spread(own)
            scale = min(max(spread, mate_spread) / (joint_spread + 1e-9), 1.0)
        for hypothesis in range(len(logs)):
            chance = np.exp((own[hypothesis] - best) * scale * np.log(10))
            result[hypothesis, read] = (chance + floor) / (1 + floor)
    return result


@helper
def best_and_spread(logs: Array) -> tuple[float, float]:
    best = worst = logs[0]
    for value in logs:
        best, worst = max(best, value), min(worst, value)
    return best, best - worst


@helper
def _describe(locus_reads: LocusReads, pile: Pile, loci: Array) -> None:
    (index, bounds, mate, trust, is_reverse, is_clipped, _), reads = locus_reads, pile.reads
    for group in range(len(bounds) - 1):
        extent, cut = _locus(loci, group // (len(pile.bounds) - 1))
        start, end = extent.start - cut.padding, extent.end + cut.padding
        for one in range(bounds[group], bounds[group + 1]):
            read = reads[index[one]]
            trust[one], is_reverse[one], is_clipped[one] = read.trust, read.is_reverse, False
            if has_clip(read):
                before, after = clean_clips(pile, read)
                is_clipped[one] = before and start < read.start < end
                is_clipped[one] |= after and start < read.end < end
        _pair(mate, reads, index, (bounds[group], bounds[group + 1]))


@helper
def _pair(mate: Array, reads: Array, index: Array, own: tuple[int, int]) -> None:
    """Find the mates among one sample's reads, with an open hash table of their templates."""
    waiting = np.full(2 * (own[1] - own[0]) + 1, NO_MATE)
    for one in range(own[0], own[1]):
        template = reads[index[one]].template
        slot = template % len(waiting)
        while waiting[slot] != NO_MATE and reads[index[waiting[slot]]].template != template:
            slot = (slot + 1) % len(waiting)
        other = waiting[slot]
        if other != NO_MATE and mate[other] == NO_MATE:
            mate[other], mate[one] = one, COUNTED_BY_MATE
        else:
            waiting[slot] = one


@helper
def _worth(quality: int, sound: int) -> int:
    """A base's quality, discounted if it is poor: such bases go wrong alike at the same places."""
    return max(min(quality, (3 * quality - sound) // 2), LEAST_WORTH)


@helper
def _segments(
    pile: Pile, locus_reads: LocusReads, lows: Array, offsets: Array, models: Array
) -> Segments:
    columns = np.empty((5, offsets[-1]), np.uint8)
    bases, quality = Ragged(columns[0], offsets), Ragged(columns[1], offsets)
    penalties = Penalties(columns[2], columns[3], columns[4])
    sound = pile.thresholds.sound_quality
    for group in range(len(locus_reads.bounds) - 1):
        model = models[group % len(models)]
        for number in range(locus_reads.bounds[group], locus_reads.bounds[group + 1]):
            source = pile.seq.offsets[pile.reads[locus_reads.in_pile[number]].row] + lows[number]
            seq, qual = pile.seq.values[source:], pile.qual.values[source:]
            codes, phreds = row(bases, number), row(quality, number)
            for at in range(len(codes)):
                codes[at], phreds[at] = BASE_CODES[seq[at]], _worth(qual[at], sound)
            set_penalties(penalties, offsets[number], codes, model, pile.thresholds)
    return Segments(bases, quality.values, columns[2], columns[3], columns[4])
