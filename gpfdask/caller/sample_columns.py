"""Calls each sample's genotype at a site. A cohort has too many samples for Python."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.annotations import Tallies, fisher_strand, strand_odds_ratio
from gpfdask.caller.balance import is_unbalanced
from gpfdask.caller.genotypes import advance, genotype_count
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, copy

MOST_GQ = 99
MISSING = -1


class SampleFields(NamedTuple):
    """The samples' values at a site, in the order of the samples."""

    alleles: Array  # of the genotypes, end to end
    gq: Array
    pl: Array  # end to end
    pl_lengths: Array
    phase_sets: Array  # 0 where the genotype is not phased


class Called(NamedTuple):
    fields: SampleFields
    is_phased: bool
    copies: Array  # of each allele
    variant_depth: int  # the informative reads of the samples with a variant
    strands: Array  # as in `Tallies`, of all samples
    carriers_strands: Array  # the same, of those with a variant
    strand_bias: tuple[float, float]  # FS and SOR
    is_unbalanced: bool  # in most samples with a variant


@kernel
def call_samples(
    ploidy: Array, pl: Array, tallies: Tallies, phase: Array, growth: Array, is_gvcf: bool
) -> Called:
    """Take each sample's likeliest genotype, with no prior, so that it agrees with PL and GQ.

    A genotype that AD contradicts is left missing, unless most are: then the record is filtered.
    """
    alleles, fields = len(growth), _room_for(ploidy, len(growth))
    copies, strands = np.zeros(alleles, np.int64), np.zeros(4, np.int64)
    of_carriers = np.zeros(4, np.int64)
    is_doubted, is_widespread = _unbalanced_samples(ploidy, pl, tallies.ad, phase, growth)
    first_allele = first_pl = variant_depth = 0
    for sample in range(len(ploidy)):
        own = _own(pl[sample], ploidy[sample], alleles)
        genotype, quality = _likeliest(own, ploidy[sample], is_gvcf)
        if is_doubted[sample] and not is_widespread and not is_gvcf:
            genotype.fill(MISSING)
            quality = 0
        for allele in genotype:
            copies[allele] += allele != MISSING
        if len(genotype) and genotype[-1] > 0:
            variant_depth += tallies.dp[sample]
            for cell in range(4):
                of_carriers[cell] += tallies.strands[sample, cell]
        for cell in range(4):
            strands[cell] += tallies.strands[sample, cell] * (tallies.dp[sample] > 2)
        phase_set = phase[sample, 0] * _can_be_phased(genotype, phase[sample, 1])
        if phase_set and genotype[0] != phase[sample, 1]:
            genotype[0], genotype[1] = genotype[1], genotype[0]

        fields.gq[sample], fields.phase_sets[sample] = quality, phase_set
        copy(fields.alleles[first_allele:], genotype)
        copy(fields.pl[first_pl:], own)
        first_allele, first_pl = first_allele + len(genotype), first_pl + len(own)
    bias = fisher_strand(strands), strand_odds_ratio(strands)
    is_phased = phase.max() > 0
    return Called(
        fields, is_phased, copies, variant_depth, strands, of_carriers, bias, is_widespread
    )


@helper
def _room_for(ploidy: Array, alleles: int) -> SampleFields:
    lengths = np.empty(len(ploidy), np.int64)
    for sample in range(len(ploidy)):
        lengths[sample] = genotype_count(ploidy[sample], alleles) if ploidy[sample] else 0
    genotypes, pl = np.empty(ploidy.sum(), np.int64), np.empty(lengths.sum(), np.int64)
    return SampleFields(genotypes, np.empty_like(lengths), pl, lengths, np.empty_like(lengths))


@helper
def _unbalanced_samples(
    ploidy: Array, pl: Array, ad: Array, phase: Array, growth: Array
) -> tuple[Array, bool]:
    """A mask of the samples whose AD contradicts their variant, and whether most carriers' does."""
    is_doubted, lead = np.zeros(len(ploidy), np.bool_), 0
    for sample in range(len(ploidy)):
        genotype, _ = _likeliest(
            _own(pl[sample], ploidy[sample], len(growth)), ploidy[sample], True
        )
        if len(genotype) and genotype[-1] > 0:
            is_doubted[sample] = is_unbalanced(genotype, ad[sample], growth, phase[sample, 2] > 0)
            lead += 1 if is_doubted[sample] else -1
    return is_doubted, lead > 0


@helper
def _own(pl: Array, ploidy: int, alleles: int) -> Array:
    """The part of its row that a sample uses."""
    return pl[: genotype_count(ploidy, alleles) if ploidy else 0]


@helper
def _likeliest(pl: Array, ploidy: int, is_gvcf: bool) -> tuple[Array, int]:
    """The genotype and its GQ. Outside a gVCF it is missing, if REF only ties with another."""
    best, second = 0, 1 << 62
    for index in range(1, len(pl)):
        second = min(second, max(pl[index], pl[best]))
        best = index if pl[index] < pl[best] else best
    genotype = np.zeros(ploidy, np.int64)
    for _ in range(best):
        advance(genotype)
    if best == 0 and second == 0 and not is_gvcf:
        genotype.fill(MISSING)
    return genotype, min(second, MOST_GQ) if ploidy else MISSING


@helper
def _can_be_phased(genotype: Array, first: int) -> bool:
    return len(genotype) == 2 and (genotype[0] == first) != (genotype[1] == first)
