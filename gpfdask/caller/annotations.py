"""What users filter by: depths, strand bias and rank sums, as GATK defines them."""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.formats.gvcf import RANK_SUMS
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.pile import Pile, offset_at
from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed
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


def tally(
    pile: Pile, locus_reads: LocusReads, logs: Array, sites: Array, outlier: float
) -> list[Tallies]:
    """Count the reads at some sites, each given as a start and an end.

    The reads are those of as many loci, and `logs` are by allele and read.
    """
    shape = len(sites), len(pile.bounds) - 1
    ad, strands = np.zeros((*shape, len(logs)), np.int64), np.zeros((*shape, 4), np.int64)
    dp, sums = np.zeros(shape, np.int64), np.zeros((len(sites), 2), np.int64)
    ranks = np.empty((len(sites), len(RANK_SUMS)))
    _count(pile, locus_reads, logs, sites, outlier, (ad, dp, strands, sums, ranks))
    return [
        Tallies(ad[site], dp[site], strands[site], depth, squares, depth, ranks[site])
        for site, (depth, squares) in enumerate(sums.tolist())
    ]


@kernel
def _count(
    pile: Pile,
    locus_reads: LocusReads,
    logs: Array,
    sites: Array,
    outlier: float,
    found: tuple[Array, Array, Array, Array, Array],
) -> None:
    (ad, dp, strands, sums, ranks), samples = found, len(pile.bounds) - 1
    reads, cigars, quals, logs = borrowed((pile.reads, pile.cigar, pile.qual, logs))
    for site in range(len(sites)):
        start, end = sites[site, 0], sites[site, 1]
        histograms, highest = np.zeros((len(RANK_SUMS), 2, RANKED_VALUES), np.int32), 0
        for sample in range(samples):
            group = site * samples + sample
            for number in range(locus_reads.bounds[group], locus_reads.bounds[group + 1]):
                read = reads[locus_reads.in_pile[number]]
                allele, best, margin = _best_allele(logs[:, number])
                is_over = read.first < end and start < read.last
                if best < outlier or (margin <= INFORMATIVE and not is_over):
                    continue
                sums[site, 0] += 1
                sums[site, 1] += int(read.mapq) * int(read.mapq)
                if margin > INFORMATIVE:
                    side, qual = min(allele, 1), row(quals, read.row)
                    ad[site, sample, allele] += 1
                    dp[site, sample] += 1
                    strands[site, sample, 2 * side + read.is_reverse] += 1
                    offset = offset_at(row(cigars, read.row), read.start, start)
                    offset = min(max(offset, 0), len(qual) - 1)
                    depth_in_read = min(offset, len(qual) - 1 - offset)
                    histograms[0, side, qual[offset]] += 1
                    histograms[1, side, read.mapq] += 1
                    histograms[2, side, depth_in_read] += 1
                    highest = max(highest, qual[offset], read.mapq, depth_in_read)
        for kind in range(len(RANK_SUMS)):
            ranks[site, kind] = rank_sum(histograms[kind, 0][: highest + 1], histograms[kind, 1])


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


@kernel
def strand_bias(tables: Array) -> Array:
    """FS and SOR, each by site, from the sites' reads by strand."""
    values = np.empty((2, len(tables)))
    for site in range(len(tables)):
        values[0, site] = fisher_strand(tables[site])
        values[1, site] = strand_odds_ratio(tables[site])
    return values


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
