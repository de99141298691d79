"""The reads at a locus, cut to size for the pair-HMM, and what their likelihoods are worth."""

from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.pairhmm import CHANCE, Segments
from gpfdask.haplotypes.pile import Pile, Stretch, offset_at, overlapping
from gpfdask.haplotypes.str_error_model import Penalties, set_penalties
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array, Ragged, row

MOST_READS = 500  # of one sample
# Poor bases go wrong in the same way at the same places, so they are worth less than they claim.
PHREDS = np.arange(256)
WORTH = np.where(PHREDS < 30, np.maximum(1.5 * PHREDS - 15, 4), PHREDS).astype(np.uint8)
NO_MATE, COUNTED_BY_MATE = -1, -2


class LocusReads(NamedTuple):
    """The reads at a locus, by sample."""

    in_pile: Array
    bounds: Array
    mate: Array  # where both mates are here, the first points to the second
    trust: Array
    is_reverse: Array
    is_thinned: bool


@kernel
def gather(
    pile: Pile, extent: Stretch, padding: int, insertion: int, models: Array
) -> tuple[LocusReads, Segments]:
    """`models` are those of slippage, by sample. A clip may hide the longest `insertion`."""
    samples = len(pile.bounds) - 1
    index, bounds = np.empty(2 * MOST_READS * samples, np.int64), np.zeros(samples + 1, np.int64)
    lows, offsets = np.empty(len(index), np.int64), np.zeros(len(index) + 1, np.int64)
    count, is_thinned = 0, False
    for sample in range(samples):
        found, thinned = overlapping(pile, sample, extent, MOST_READS)
        for number in found:
            read = pile.reads[number]
            elements = row(pile.cigar, read.row)
            start, end = extent.start - padding, extent.end + padding
            start, end = (
                start - insertion * (read.start > start),
                end + insertion * (read.end < end),
            )
            low = max(offset_at(elements, read.start, start), read.low)
            high = min(offset_at(elements, read.start, end), read.high)
            index[count], lows[count], offsets[count + 1] = number, low, offsets[count] + high - low
            count += high > low
        bounds[sample + 1], is_thinned = count, is_thinned or thinned
    mate, trust = np.full(count, NO_MATE), np.empty(count, np.uint8)
    locus_reads = LocusReads(
        index[:count], bounds, mate, trust, np.empty(count, np.bool_), is_thinned
    )
    _describe(locus_reads, pile.reads)
    return locus_reads, _segments(pile, locus_reads, lows, offsets[: count + 1], models)


@helper
def chances(logs: Array, locus_reads: LocusReads, outlier: float) -> Array:
    """From log10 likelihoods, by hypothesis and read, to chances with each read's best near 1.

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
def _describe(locus_reads: LocusReads, reads: Array) -> None:
    index, bounds, mate, trust, is_reverse, _ = locus_reads
    for sample in range(len(bounds) - 1):
        for one in range(bounds[sample], bounds[sample + 1]):
            read = reads[index[one]]
            trust[one], is_reverse[one] = read.trust, read.is_reverse
            for other in range(bounds[sample], one):
                if reads[index[other]].template == read.template and mate[other] == NO_MATE:
                    mate[other], mate[one] = one, COUNTED_BY_MATE
                    break


@helper
def _segments(
    pile: Pile, locus_reads: LocusReads, lows: Array, offsets: Array, models: Array
) -> Segments:
    columns = np.empty((5, offsets[-1]), np.uint8)
    bases, quality = Ragged(columns[0], offsets), Ragged(columns[1], offsets)
    penalties = Penalties(columns[2], columns[3], columns[4])
    for sample in range(len(models)):
        for number in range(locus_reads.bounds[sample], locus_reads.bounds[sample + 1]):
            source = pile.seq.offsets[pile.reads[locus_reads.in_pile[number]].row] + lows[number]
            seq, qual = pile.seq.values[source:], pile.qual.values[source:]
            codes, phreds = row(bases, number), row(quality, number)
            for at in range(len(codes)):
                codes[at], phreds[at] = BASE_CODES[seq[at]], WORTH[qual[at]]
            set_penalties(penalties, offsets[number], codes, models[sample])
    return Segments(bases, quality.values, columns[2], columns[3], columns[4])
