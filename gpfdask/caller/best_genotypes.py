"""Chooses each sample's likeliest set of haplotypes, among all that a locus has scored."""

import math

import numpy as np

from gpfdask.caller.genotypes import log_likelihood
from gpfdask.haplotypes.evidence import LocusReads, chances
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

NO_OUTLIER = -1000.0
TIE = 0.01  # log10. Within it the earlier haplotype stays, so that rounding decides nothing
# After so many reads, a product that is under 10 ** -RESCALED is multiplied by as much.
BLOCK, RESCALED = 16, 150.0


@kernel
def best_genotypes(
    logs: Array, locus_reads: LocusReads, ploidy: Array, masks: Array, costs: Array
) -> Array:
    """Each sample's haplotypes, padded with -1. `masks` tell their events, which have `costs`."""
    everyone = chances(logs, locus_reads, NO_OUTLIER)
    genotypes = np.full((len(ploidy), ploidy.max()), -1)
    for sample in range(len(ploidy)):
        own = everyone[:, locus_reads.bounds[sample] : locus_reads.bounds[sample + 1]]
        genotype, copies = genotypes[sample][: ploidy[sample]], ploidy[sample]
        genotype.fill(0)
        if copies == 1:
            _choose_one(genotype, own, masks, costs)
            continue
        # Trying all pairs for two copies at a time is exact for a diploid.
        for turn in range(1 if copies == 2 else 2 * copies):
            _choose_two(genotype, (turn % copies, (turn + 1) % copies), own, masks, costs)
    return genotypes


@helper
def _choose_one(genotype: Array, own: Array, masks: Array, costs: Array) -> None:
    best, chosen = -np.inf, 0
    for haplotype in range(len(own)):
        genotype[0] = haplotype
        score = log_likelihood(own, genotype) - _cost(genotype, masks, costs)
        if score > best + TIE:
            best, chosen = score, haplotype
    genotype[0] = chosen


@helper
def _choose_two(
    genotype: Array, copies: tuple[int, int], own: Array, masks: Array, costs: Array
) -> None:
    """Give two copies their best haplotypes. `own` are chances, by haplotype and read."""
    shares = np.zeros((own.shape[1], len(own) + 1))  # of each haplotype, and last of the rest
    for read in range(len(shares)):
        for haplotype in range(len(own)):
            shares[read, haplotype] = own[haplotype, read] / len(genotype)
        for copy in range(len(genotype)):
            shares[read, -1] += shares[read, genotype[copy]] * (copy not in copies)
    best, chosen = -np.inf, (0, 0)
    products, exponents = np.empty(len(own)), np.empty(len(own))
    for one in range(len(own)):
        _pair_likelihoods(shares, one, products, exponents)
        for other in range(one + 1):
            score = math.log10(products[other]) + exponents[other]
            if score > best:
                genotype[copies[0]], genotype[copies[1]] = other, one
                score -= _cost(genotype, masks, costs)
            if score > best + TIE:
                best, chosen = score, (other, one)
    genotype[copies[0]], genotype[copies[1]] = chosen


@helper
def _pair_likelihoods(shares: Array, one: int, products: Array, exponents: Array) -> None:
    """The likelihood of one haplotype with each up to itself, as a product and a power of ten."""
    for other in range(one + 1):
        products[other], exponents[other] = 1, 0
    for read in range(len(shares)):
        fixed = shares[read, one] + shares[read, -1]
        for other in range(one + 1):  # in vectors
            products[other] *= fixed + shares[read, other]
        for other in range(0 if read % BLOCK else one + 1):
            is_small = products[other] < 10**-RESCALED
            products[other] *= 10**RESCALED if is_small else 1.0
            exponents[other] -= RESCALED * is_small


@helper
def _cost(genotype: Array, masks: Array, costs: Array) -> float:
    events, total = 0, 0.0
    for haplotype in genotype:
        events |= masks[haplotype]
    for event in range(len(costs)):
        total += costs[event] * (events >> event & 1)
    return total
