"""Genotype likelihoods in VCF's order, for any ploidy, and the choice of the alleles to call."""

import functools
import itertools
import math

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

LEAST_QUALITY = 4.8  # Phred: an allele is called if it is twice as likely to be there as not
MOST_ALTS = 6
MOST_GENOTYPES = 1024
LN_10 = math.log(10)


@functools.cache
def most_alleles(ploidy: int) -> int:
    """How many alleles a site may have at a ploidy, with REF."""
    return max(
        n for n in range(2, MOST_ALTS + 2) if math.comb(n + ploidy - 1, ploidy) <= MOST_GENOTYPES
    )


@functools.cache
def genotypes_in_order(alleles: int, ploidy: int) -> list[tuple[int, ...]]:
    """All genotypes, in the order of PL."""
    every = itertools.combinations_with_replacement(range(alleles), ploidy)
    return sorted(every, key=lambda genotype: genotype[::-1])


def most_candidates(ploidy: int) -> int:
    """How many ALT alleles of a site are weighed, before the best are kept."""
    return 2 * MOST_ALTS if ploidy <= 2 else most_alleles(ploidy) - 1


@helper
def genotype_count(ploidy: int, alleles: int) -> int:
    count = 1
    for copy in range(1, ploidy + 1):
        count = count * (alleles + copy - 1) // copy
    return count


@helper
def advance(genotype: Array) -> None:
    """Step to the next genotype in VCF's order: 00, 01, 11, 02, 12, 22 and so on."""
    for copy in range(len(genotype)):
        if copy + 1 == len(genotype) or genotype[copy] < genotype[copy + 1]:
            genotype[copy] += 1
            return
        genotype[copy] = 0


@helper
def log_likelihood(chances: Array, genotype: Array) -> float:
    """The log10 likelihood of a genotype, from `chances` by allele and read."""
    total, product = 0.0, 1.0
    for read in range(chances.shape[1]):
        chance = 0.0
        for allele in genotype:
            chance += chances[allele, read]
        product *= chance / len(genotype)
        if product < 1e-200:
            total, product = total + math.log10(product), 1.0
    return total + math.log10(product)


@kernel
def remap(values: Array, starts: Array, ploidy: Array, sources: Array) -> Array:
    """Rearrange PL for a new list of alleles, in which a was the allele `sources[sample, a]`.

    A sample's old PL begins at `values[starts[sample]]`.
    """
    pl = np.zeros((len(ploidy), genotype_count(ploidy.max(), sources.shape[1])), np.int64)
    for sample in range(len(ploidy)):
        genotype, best = np.zeros(ploidy[sample], np.int64), 1 << 62
        count = genotype_count(ploidy[sample], sources.shape[1]) if ploidy[sample] else 0
        for index in range(count):
            pl[sample, index] = values[starts[sample] + _index_of(genotype, sources[sample])]
            best = min(best, pl[sample, index])
            advance(genotype)
        for index in range(count):
            pl[sample, index] -= best
    return pl


@helper
def _index_of(genotype: Array, sources: Array) -> int:
    index = 0
    for copy in range(len(genotype)):
        allele, rank = sources[genotype[copy]], 1
        for other in range(len(genotype)):
            theirs = sources[genotype[other]]
            rank += theirs < allele or (theirs == allele and other < copy)
        index += genotype_count(rank, allele)
    return index


@kernel
def select_alleles(
    pl: Array, ploidy: Array, odds: Array, least: float, most: int
) -> tuple[Array, float]:
    """A mask of the alleles to keep, and QUAL: the Phred odds that any sample has one of them.

    `odds` are against each allele, as `events.odds_against` gives them; alleles with none, such
    as REF and `*`, stay and are no variants. The weakest allele goes first, so that of two rivals
    for the same reads the better one stays.
    """
    kept = np.ones(len(odds), np.bool_)
    while True:
        with_all = _evidence(pl, ploidy, odds, kept)
        weakest, weakest_quality, count = 0, np.inf, 0
        for allele in range(len(odds)):
            count += kept[allele]
            if kept[allele] and odds[allele]:
                kept[allele] = False
                quality = 10 * (with_all - _evidence(pl, ploidy, odds, kept))
                kept[allele] = True
                if quality <= weakest_quality:
                    weakest, weakest_quality = allele, quality
        if not weakest or (weakest_quality >= least and count <= most):
            return kept, max(10 * (with_all - _evidence(pl, ploidy, odds, odds == 0)), 0.0)
        kept[weakest] = False


@helper
def _evidence(pl: Array, ploidy: Array, odds: Array, allowed: Array) -> float:
    """Log10 of the chance of all reads, and that no sample has another allele than those allowed.

    Alleles are drawn from Pólya's urn, which is the neutral model of a population: one sample
    is homozygous for a variant half as often as heterozygous, and a variant that earlier samples
    carry is likelier in later ones.
    """
    urn, drawn = np.empty(len(odds)), np.empty(len(odds))
    for allele in range(len(odds)):
        urn[allele] = 10 ** (-odds[allele] / 10)
    total, logs = 0.0, np.empty(pl.shape[1])
    for sample in range(len(ploidy)):
        count = genotype_count(ploidy[sample], len(odds)) if ploidy[sample] else 0
        genotype, best = np.zeros(ploidy[sample], np.int64), -np.inf
        for index in range(count):
            logs[index] = _log_prior(genotype, urn, allowed) - pl[sample, index] / 10
            best = max(best, logs[index])
            advance(genotype)
        genotype.fill(0)
        drawn.fill(0)
        weights = 0.0
        for index in range(count):
            weight = math.exp((logs[index] - best) * LN_10)
            weights += weight
            for allele in genotype:
                drawn[allele] += weight
            advance(genotype)
        if count:
            total += best + math.log10(weights)
            for allele in range(len(odds)):
                urn[allele] += drawn[allele] / weights
    return total


@helper
def _log_prior(genotype: Array, urn: Array, allowed: Array) -> float:
    chance, balls, earlier = 1.0, urn.sum(), 0
    for copy in range(len(genotype)):
        if not allowed[genotype[copy]]:
            return -np.inf
        earlier = earlier + 1 if copy and genotype[copy] == genotype[copy - 1] else 0
        chance *= (urn[genotype[copy]] + earlier) / (balls + copy) * (copy + 1) / (earlier + 1)
    return math.log10(chance)
