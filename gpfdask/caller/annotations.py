"""What users filter by: depths, strand bias and rank sums, as GATK defines them."""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.formats.gvcf import RANK_SUMS
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.pile import Pile, offset_at
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, row
from gpfdask.reads.schema import MAX_READ_LENGTH

INFORMATIVE = 0.2  # log10 by which a read's best allele must beat the next
RANKED_VALUES = MAX_READ_LENGTH // 2 + 1


class Tallies(NamedTuple):
    ad: Array  # by sample and allele
    dp: Array  # by sample
    strands: Array  # by sample: REF forward, REF reverse, ALT forward, ALT reverse
    depth: int
    mapq_squares: int
    mapq_reads: int
    rank_sums: Array  # NaN without reads of both kinds


@kernel
def tally(
    pile: Pile, locus_reads: LocusReads, logs: Array, site: tuple[int, int], outlier: float
) -> Tallies:
    """Count the reads that overlap a site. `logs` are by allele and read."""
    samples = len(locus_reads.bounds) - 1
    ad, strands = np.zeros((samples, len(logs)), np.int64), np.zeros((samples, 4), np.int64)
    dp = np.zeros(samples, np.int64)
    histograms = np.zeros((len(RANK_SUMS), 2, RANKED_VALUES), np.int32)
    depth = squares = 0
    for sample in range(samples):
        for number in range(locus_reads.bounds[sample], locus_reads.bounds[sample + 1]):
            read = pile.reads[locus_reads.in_pile[number]]
            allele, best, margin = _best_allele(logs[:, number])
            if best < outlier or (
                margin <= INFORMATIVE and not (read.first < site[1] and site[0] < read.last)
            ):
                continue
            depth, squares = depth + 1, squares + int(read.mapq) ** 2
            if margin > INFORMATIVE:
                side, qual = min(allele, 1), row(pile.qual, read.row)
                ad[sample, allele] += 1
                dp[sample] += 1
                strands[sample, 2 * side + read.is_reverse] += 1
                offset = offset_at(row(pile.cigar, read.row), read.start, site[0])
                offset = min(max(offset, 0), len(qual) - 1)
                histograms[0, side, qual[offset]] += 1
                histograms[1, side, read.mapq] += 1
                histograms[2, side, min(offset, len(qual) - 1 - offset)] += 1
    rank_sums = np.empty(len(RANK_SUMS))
    for kind in range(len(RANK_SUMS)):
        rank_sums[kind] = rank_sum(histograms[kind, 0], histograms[kind, 1])
    return Tallies(ad, dp, strands, depth, squares, depth, rank_sums)


@helper
def _best_allele(logs: Array) -> tuple[int, float, float]:
    allele, second = 0, -np.inf
    for other in range(1, len(logs)):
        second = max(second, min(logs[other], logs[allele]))
        allele = other if logs[other] > logs[allele] else allele
    return allele, logs[allele], logs[allele] - second


@helper
def rank_sum(ref: Array, alt: Array) -> float:
    """Mann and Whitney's z, from two histograms. It is negative if ALT's values are lower."""
    refs = alts = 0
    wins = ties = 0.0
    for value in range(len(ref)):
        tied = ref[value] + alt[value]
        if tied:
            wins, ties = wins + alt[value] * (refs + ref[value] / 2), ties + float(tied) ** 3 - tied
            refs, alts = refs + ref[value], alts + alt[value]
    if not refs or not alts:
        return np.nan
    reads = refs + alts
    variance = refs * alts / 12 * (reads + 1 - ties / (reads * (reads - 1)))
    return (wins - refs * alts / 2) / math.sqrt(variance) if variance > 1e-6 else 0.0


@helper
def fisher_strand(table: Array) -> float:
    """The Phred p of Fisher's exact test, two-sided. A table of over 400 is scaled to 200."""
    scale = 200 / table.sum() if table.sum() > 400 else 1.0
    a, b = int(table[0] * scale), int(table[1] * scale)
    c, d = int(table[2] * scale), int(table[3] * scale)
    lowest, chance, seen = max(a - d, 0), 1.0, 1.0
    chances = np.empty(min(a + b, a + c) - lowest + 1)
    for index in range(len(chances)):
        cell = lowest + index
        chances[index], seen = chance, chance if cell == a else seen
        chance *= (a + b - cell) * (a + c - cell) / ((cell + 1) * (d - a + cell + 1))
    extreme = 0.0
    for chance in chances:
        extreme += chance * (chance <= seen * (1 + 1e-7))
    return abs(10 * math.log10(extreme / chances.sum()))


@helper
def strand_odds_ratio(table: Array) -> float:
    a, b, c, d = table[0] + 1, table[1] + 1, table[2] + 1, table[3] + 1
    ratio = a * d / (b * c)
    return math.log((ratio + 1 / ratio) * (min(a, b) / max(a, b)) / (min(c, d) / max(c, d)))
