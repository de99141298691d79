"""Tests whether a sample's allele depths (AD) fit its genotype.

Likelihoods only rank the genotypes. With 9 ALT reads of 91, 0/1 is the best of three bad ones.
"""

import math

from gpfdask.jit import helper
from gpfdask.reads.ragged import Array

# Shares follow beta distributions. That of a true allele is as narrow as this many reads make it,
# and wider for an indel, whose reads are harder to place and to tell from the others.
CONCENTRATION = 50.0
HALVING_LENGTH = 5.0
FOREIGN = (2.0, 12.0)  # the share of reads from elsewhere: about a seventh
ODDS_AGAINST_FOREIGN = 50.0
# A paralog differs every few dozen bases, so its alleles come in clusters, as few true ones do.
ODDS_IN_CLUSTER = 8.0


@helper
def is_unbalanced(genotype: Array, ad: Array, growth: Array, is_clustered: bool) -> bool:
    """Whether an ALT has too few reads for its copies. `ad` and `growth` are by allele."""
    depth, odds = ad.sum(), ODDS_IN_CLUSTER if is_clustered else ODDS_AGAINST_FOREIGN
    if len(genotype) == 1:  # is its lead within the error of sampling?
        return bool(ad[genotype[0]] and 2 * ad[genotype[0]] - depth < math.sqrt(depth) - 1)
    for allele in genotype:
        copies = 0
        for other in genotype:
            copies += other == allele
        if allele and ad[allele] and copies < len(genotype):
            longest = max(abs(growth[genotype[0]]), abs(growth[genotype[-1]]))
            weight = CONCENTRATION / (1 + longest / HALVING_LENGTH) / len(genotype)
            true = (weight * copies, weight * (len(genotype) - copies))
            counts = ad[allele], depth - ad[allele]
            if _log_chance(counts, FOREIGN) - _log_chance(counts, true) > math.log(odds):
                return True
    return False


@helper
def odds_of_minority(reads: int, others: int) -> float:
    """The Phred odds that an allele's reads are a few from elsewhere, and not about half."""
    counts, half = (reads, others), (CONCENTRATION / 2, CONCENTRATION / 2)
    return 10 * (_log_chance(counts, FOREIGN) - _log_chance(counts, half)) / math.log(10)


@helper
def _log_chance(counts: tuple[int, int], shape: tuple[float, float]) -> float:
    """The log chance of some reads for and against an allele, whose share is beta-distributed."""
    return _log_beta(shape[0] + counts[0], shape[1] + counts[1]) - _log_beta(shape[0], shape[1])


@helper
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
