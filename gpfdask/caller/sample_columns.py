"""Each sample's genotype and its column of VCF. A cohort has too many for Python."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.annotations import Tallies, fisher_strand, strand_odds_ratio
from gpfdask.caller.balance import is_unbalanced
from gpfdask.caller.genotypes import advance, genotype_count
from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import write_number
from gpfdask.reads.ragged import Array

TAB, COLON, COMMA, DOT, SLASH, BAR = b"\t:,./|"
MOST_GQ = 99
MISSING = -1
DIGITS = 21  # of any number, with its separator


class Called(NamedTuple):
    columns: Array  # text, each column with its tab before it
    is_phased: bool
    copies: Array  # of each allele
    variant_depth: int  # the informative reads of the samples with a variant
    strands: Array  # as in `Tallies`, of all samples
    strand_bias: tuple[float, float]  # FS and SOR
    is_unbalanced: bool  # in most samples with a variant


@kernel
def call_samples(
    ploidy: Array, pl: Array, tallies: Tallies, phase: Array, growth: Array, is_gvcf: bool
) -> Called:
    """GT is the likeliest genotype, with no prior, so that it always agrees with PL and GQ.

    A genotype that AD contradicts is no call, unless so many are that FILTER tells of it.
    """
    alleles, is_phased = len(growth), phase.max() > 0
    text = np.empty(len(ploidy) * DIGITS * (pl.shape[1] + alleles + ploidy.max() + 8), np.uint8)
    copies, strands = np.zeros(alleles, np.int64), np.zeros(4, np.int64)
    is_doubted, is_widespread = _unbalanced_samples(ploidy, pl, tallies.ad, phase, growth)
    at = variant_depth = 0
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
            strands[cell] += tallies.strands[sample, cell] * (tallies.dp[sample] > 2)
        phase_set = phase[sample, 0] * _can_be_phased(genotype, phase[sample, 1])
        if phase_set and genotype[0] != phase[sample, 1]:
            genotype[0], genotype[1] = genotype[1], genotype[0]

        at = _write(text, at, TAB, genotype, BAR if phase_set else SLASH)
        at = _write(text, at, COLON, tallies.ad[sample], COMMA)
        at = _write_one(text, _write_one(text, at, COLON, tallies.dp[sample]), COLON, quality)
        at = _write(text, at, COLON, own, COMMA)
        if is_phased:
            at = _write_one(text, at, COLON, phase_set if phase_set else MISSING)
        if is_gvcf:
            at = _write(text, at, COLON, tallies.strands[sample], COMMA)
    bias = fisher_strand(strands), strand_odds_ratio(strands)
    return Called(text[:at], is_phased, copies, variant_depth, strands, bias, is_widespread)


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
            is_doubted[sample] = is_unbalanced(genotype, ad[sample], growth, phase[sample, 0] > 0)
            lead += 1 if is_doubted[sample] else -1
    return is_doubted, lead > 0


@helper
def _own(pl: Array, ploidy: int, alleles: int) -> Array:
    """The part of its row that a sample uses."""
    return pl[: genotype_count(ploidy, alleles) if ploidy else 0]


@helper
def _likeliest(pl: Array, ploidy: int, is_gvcf: bool) -> tuple[Array, int]:
    """The genotype and GQ. Outside a gVCF, REF that is no likelier than another is no call."""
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


@helper
def _write(text: Array, at: int, lead: int, numbers: Array, separator: int) -> int:
    for index in range(len(numbers)):
        at = _write_one(text, at, separator if index else lead, numbers[index])
    return at if len(numbers) else _write_one(text, at, lead, MISSING)


@helper
def _write_one(text: Array, at: int, lead: int, number: int) -> int:
    text[at], text[at + 1] = lead, DOT
    return at + 2 if number == MISSING else write_number(text, at + 1, number)
