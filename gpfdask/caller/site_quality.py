"""QUAL on the scale of GATK, so that the thresholds which users know carry over."""

import math

import numpy as np

from gpfdask.caller.genotypes import LN_10, advance
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, Ragged, row

REF_PSEUDOCOUNT, SNP_PSEUDOCOUNT, INDEL_PSEUDOCOUNT = 10.0, 0.01, 0.00125
SETTLED = 0.1  # copies of an allele
MOST_ROUNDS = 100


@kernel
def site_qualities(pl: Ragged, ploidy: Array, growth: Ragged, has_deleted: Array) -> Array:
    """The QUAL of each of some sites. `pl` has a row for each site and sample, as `ploidy` goes."""
    qualities, samples = np.empty(len(ploidy)), ploidy.shape[1]
    for site in range(len(ploidy)):
        own = Ragged(pl.values, pl.offsets[site * samples :])
        qualities[site] = _quality(own, ploidy[site], row(growth, site), has_deleted[site])
    return qualities


@helper
def _quality(pl: Ragged, ploidy: Array, growth: Array, has_deleted: bool) -> float:
    """Phred odds against no sample having a variant, at the frequencies that the samples suggest.

    `growth` is by allele. With `has_deleted` the last one is `*`, which is no variant.
    """
    pseudocounts = np.empty(len(growth))
    for allele in range(len(growth)):
        pseudocounts[allele] = INDEL_PSEUDOCOUNT if growth[allele] else SNP_PSEUDOCOUNT
    pseudocounts[0] = REF_PSEUDOCOUNT
    weights, counts = np.ones(len(growth)), np.zeros(len(growth))
    for _ in range(MOST_ROUNDS):
        earlier, counts = counts, _expectations(pl, ploidy, weights, has_deleted)[0]
        moved = 0.0
        for allele in range(len(growth)):
            weights[allele] = pseudocounts[allele] + counts[allele]
            moved = max(moved, abs(counts[allele] - earlier[allele]))
        if moved <= SETTLED:
            break
    return max(-10 * _expectations(pl, ploidy, weights, has_deleted)[1] / LN_10, 0.0)


@helper
def _expectations(
    pl: Ragged, ploidy: Array, weights: Array, has_deleted: bool
) -> tuple[Array, float]:
    """The copies of each allele, and the natural log of the chance that none is a variant.

    `weights` are in proportion to the alleles' frequencies.
    """
    counts, without_variant = np.zeros(len(weights)), 0.0
    for sample in range(len(ploidy)):
        if not ploidy[sample]:
            continue
        own, genotype = row(pl, sample), np.zeros(ploidy[sample], np.int64)
        logs = np.empty(len(own))
        total = plain = -np.inf
        for index in range(len(own)):
            logs[index] = _log_frequency(genotype, weights) - own[index] * LN_10 / 10
            total = np.logaddexp(total, logs[index])
            if not _has_variant(genotype, len(weights) - has_deleted):
                plain = np.logaddexp(plain, logs[index])
            advance(genotype)
        without_variant += plain - total
        genotype.fill(0)
        for index in range(len(own)):
            for allele in genotype:
                counts[allele] += math.exp(logs[index] - total)
            advance(genotype)
    return counts, without_variant


@helper
def _log_frequency(genotype: Array, weights: Array) -> float:
    """The prior of a genotype by Hardy and Weinberg, up to a factor that all genotypes share."""
    frequency, run = 1.0, 0
    for copy in range(len(genotype)):
        run = run + 1 if copy and genotype[copy] == genotype[copy - 1] else 1
        frequency *= weights[genotype[copy]] / run
    return math.log(frequency)


@helper
def _has_variant(genotype: Array, spelled: int) -> bool:
    variants = 0
    for allele in genotype:
        variants += 0 < allele < spelled
    return variants > 0
