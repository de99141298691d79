"""Genotype likelihoods for a sample of which some reads are another individual's.

That individual is diploid. Its alleles are drawn from Pólya's urn after the sample's, so it is
likely to have REF or what the sample has, and seldom has an ALT that the sample lacks.
"""

import math

import numpy as np

from gpfdask.caller.genotypes import advance
from gpfdask.jit import helper
from gpfdask.reads.ragged import Array

# An ALT's weight in the urn, where REF has 1. It is a few times the caller's prior for a variant,
# because contamination mostly comes from a sample beside this one, whose alleles are called too.
ALT_WEIGHT = 0.003
BLOCK_WEIGHT = 0.3


@helper
def allow_for_contamination(values: Array, own: Array, ploidy: int, share: float) -> None:
    """Raise each genotype's log10 likelihood, as far as the other's reads explain those against it.

    `own` are the chances of one sample's reads, by allele and read.
    """
    genotype, urn = np.zeros(ploidy, np.int64), np.empty(len(own))
    for index in range(len(values) if share else 0):
        urn.fill(ALT_WEIGHT)
        urn[0], ours = 1.0, np.zeros(own.shape[1])
        for allele in genotype:
            urn[allele] += 1
            for read in range(len(ours)):
                ours[read] += (1 - share) / ploidy * own[allele, read]
        values[index] = max(values[index], _over_genotypes(ours, own, urn, share))
        advance(genotype)


@helper
def _over_genotypes(ours: Array, own: Array, urn: Array, share: float) -> float:
    """Sum over the other's genotypes. `ours` is what the sample's copies add to each read."""
    total, balls = -np.inf, urn.sum()
    for one in range(len(urn)):
        for other in range(one + 1):
            orders = urn[one] + 1 if one == other else 2 * urn[other]
            log = math.log(urn[one] * orders / (balls * (balls + 1)))
            for read in range(len(ours)):
                log += math.log(ours[read] + share / 2 * (own[one, read] + own[other, read]))
            total = np.logaddexp(total, log)
    return total / math.log(10)


@helper
def odds_of_reference(refs: int, alts: int, alt_share: float, share: float) -> float:
    """Phred odds that reads with ALT are all the other's, against the sample having `alt_share`.

    A reference block goes by counts of bases. It is asked about an allele that someone has, which
    the other is about as likely to carry as the sample is.
    """
    heterozygous = alts * math.log(share / 2) + refs * math.log(1 - share / 2) - math.log(2)
    homozygous = alts * math.log(share) + refs * math.log(1 - share) - math.log(12)
    foreign = math.log(BLOCK_WEIGHT) + np.logaddexp(heterozygous, homozygous)
    own = alts * math.log(alt_share) + refs * math.log(1 - alt_share)
    return 10 * (foreign - own) / math.log(10)
