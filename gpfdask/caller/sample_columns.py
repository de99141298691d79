"""Calls each sample's genotype, at many sites at once."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.balance import is_unbalanced
from gpfdask.caller.genotypes import advance
from gpfdask.caller.site_arrays import Alleles, Counts, Likelihoods
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array, Ragged, offsets_of, row

MOST_GQ = 99
MISSING = -1
MOST_ASTRAY, FEWEST_ASTRAY = 0.2, 5  # the share and number of reads with alleles that GT lacks


class Called(NamedTuple):
    """The genotypes at some sites."""

    genotypes: Ragged  # their alleles, with a row for each site and sample
    gq: Array  # by site and sample
    phase_sets: Array  # likewise; 0 where the genotype is not phased
    copies: Array  # of each allele
    # The others go by site.
    variant_depth: Array  # the informative reads of the samples with a variant
    strands: Array  # as in `Tallies`, of all samples
    carriers_strands: Array  # the same, of those with a variant
    is_unbalanced: Array  # in most samples with a variant


def likeliest(likelihoods: Likelihoods) -> tuple[Ragged, Array]:
    """The genotypes with the lowest PL; and by site and sample the second lowest PL, or MISSING."""
    ploidy = likelihoods.ploidy
    genotypes = Ragged(np.zeros(ploidy.sum(), np.int64), offsets_of(ploidy.ravel()))
    second = np.empty_like(ploidy)
    _rank(likelihoods.pl, genotypes, second.ravel())
    return genotypes, np.where(ploidy, second, MISSING)


def call_samples(
    alleles: Alleles, likelihoods: Likelihoods, counts: Counts, phase: Array, is_gvcf: bool
) -> Called:
    """Take each sample's likeliest genotype, with no prior, so that it agrees with PL and GQ.

    A genotype that AD contradicts is left missing, unless most are: then the record is filtered.
    So is REF, if it only ties with another. A gVCF keeps both. `phase` is that of each `Site`.
    """
    ploidy, (genotypes, second) = likelihoods.ploidy, likeliest(likelihoods)
    is_carrier = (ploidy > 0) & (_allele_of(genotypes, ploidy, ploidy - 1) > 0)
    is_doubted, growth = is_carrier.copy(), Ragged(alleles.growth, alleles.offsets)
    _keep_unbalanced(is_doubted, genotypes, counts.ad, growth, phase[:, :, 2] > 0)
    is_doubted |= is_carrier & _is_stutter(genotypes, ploidy, counts.ad, alleles)
    is_widespread = 2 * is_doubted.sum(axis=1) > is_carrier.sum(axis=1)
    gq = np.minimum(second, MOST_GQ)
    if not is_gvcf:
        is_missing = np.where(is_carrier, is_doubted & ~is_widespread[:, None], second == 0)
        genotypes.values[is_missing.repeat(ploidy.ravel())] = MISSING
        gq[is_missing], is_carrier[is_missing] = 0, False
    called = alleles.offsets[:-1].repeat(ploidy.sum(axis=1)) + genotypes.values
    return Called(
        genotypes,
        np.minimum(gq, likelihoods.most_gq),
        _put_in_phase(genotypes, ploidy, phase),
        np.bincount(called[genotypes.values != MISSING], minlength=len(alleles.growth)),
        (counts.dp * is_carrier).sum(axis=1),
        (counts.strands * (counts.dp > 2)[:, :, None]).sum(axis=1),
        (counts.strands * is_carrier[:, :, None]).sum(axis=1),
        is_widespread,
    )


def _allele_of(genotypes: Ragged, ploidy: Array, copy: Array | int) -> Array:
    """By site and sample, the allele of one copy. It means nothing if there is no such copy."""
    at = genotypes.offsets[:-1].reshape(ploidy.shape) + copy
    return np.append(genotypes.values, MISSING).take(at, mode="clip")


def _is_stutter(genotypes: Ragged, ploidy: Array, ad: Ragged, alleles: Alleles) -> Array:
    """By site and sample, whether a diploid with REF and an indel has many reads of other lengths.

    PCR spreads a long repeat's reads over several lengths, of which the commonest looks like ALT.
    """
    ref, alt = (_allele_of(genotypes, ploidy, copy) for copy in (0, 1))
    first, reads = ad.offsets[:-1].reshape(ploidy.shape), np.append(ad.values, 0)
    depth = np.diff(offsets_of(ad.values)[ad.offsets]).reshape(ploidy.shape)
    astray = depth - reads[first] - reads.take(first + alt, mode="clip")
    is_indel = alleles.growth.take(alleles.offsets[:-1, None] + alt, mode="clip") != 0
    is_spread = (astray > MOST_ASTRAY * depth) & (astray >= FEWEST_ASTRAY)
    return (ploidy == 2) & (ref == 0) & is_indel & is_spread


def _put_in_phase(genotypes: Ragged, ploidy: Array, phase: Array) -> Array:
    """Turn round the genotypes that their phase has the other way, and give the phase sets."""
    one, other = (_allele_of(genotypes, ploidy, copy) == phase[:, :, 1] for copy in (0, 1))
    phase_sets = phase[:, :, 0] * ((ploidy == 2) & (one != other))
    turned = genotypes.offsets[np.flatnonzero(phase_sets * other)]
    genotypes.values[[turned, turned + 1],] = genotypes.values[[turned + 1, turned],]
    return phase_sets


@kernel
def _rank(pl: Ragged, genotypes: Ragged, seconds: Array) -> None:
    """Advance each genotype to the first with the lowest PL, and note the second lowest."""
    for number in range(len(seconds)):
        own, best, second = row(pl, number), 0, 1 << 62
        for index in range(1, len(own)):
            second = min(second, max(own[index], own[best]))
            best = index if own[index] < own[best] else best
        seconds[number] = second
        for _ in range(best):
            advance(row(genotypes, number))


@kernel
def _keep_unbalanced(
    is_kept: Array, genotypes: Ragged, ad: Ragged, growth: Ragged, is_clustered: Array
) -> None:
    """Narrow a mask by site and sample to the genotypes that AD contradicts."""
    sites, samples = is_kept.shape
    for number in range(sites * samples):
        site, sample = number // samples, number % samples
        if is_kept[site, sample]:
            is_kept[site, sample] = is_unbalanced(
                row(genotypes, number),
                row(ad, number),
                row(growth, site),
                is_clustered[site, sample],
            )
