"""PL at one site, from the likelihood of each read for each allele.

They are the plain likelihoods of GATK, unless the reads show the sign of an artifact. Then a
homozygous genotype may blame that for the reads that contradict it.
"""

import math
from typing import NamedTuple

import numpy as np

from gpfdask.caller.contamination.likelihoods import allow_for_contamination
from gpfdask.caller.genotypes import advance, genotype_count, log_likelihood
from gpfdask.haplotypes.evidence import LocusReads, best_and_spread, chances
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

OUTLIER = -10.0  # log10 likelihood below which a read is taken to fit no haplotype
FORWARD, REVERSE, BOTH_STRANDS = range(3)
TELLING = 1.0  # log10 by which a read favours an allele, for its strand to count
LEAST_YIELD = 0.1

ARTIFACT_READS = 2.5  # an artifact is as unlikely as this many of its errors, as in DRAGEN's BQD
LEAST_ARTIFACT_COST = 3.5  # log10
RUN_DISCOUNT, LONGEST_RUN = 0.5, 4  # log10, for each like base just before: BQD's figures again
MOST_MISREADING = 1000.0  # how many times an artifact can multiply a base's chance of error
USUAL_SHORTFALL = 0.5  # log10 by which a true allele's bases may be poorer than the others
FOREIGN_SHARE = 0.1  # of the reads, where some come from a paralog or from another sample
FOREIGN_COST = 3.0  # log10


class Context(NamedTuple):
    """The sequence at some sites, on which their artifacts depend, and what the sites share."""

    genome: Array
    places: Array
    bases: Array  # by site: the letter of each allele that is spelled; none if one is an indel
    growth: Array  # by allele: the share by which its length adds to the reads that touch the locus
    sheared: Array  # by sample: how far that holds, as it does not for amplicons
    contamination: Array  # by sample


class _Sequence(NamedTuple):
    """The sequence at one of them."""

    genome: Array
    place: int
    bases: Array


@kernel
def phred_likelihoods(
    logs: Array, locus_reads: LocusReads, ploidy: Array, context: Context
) -> Array:
    """PL by site, sample and genotype. A sample of lower ploidy leaves its row's end unused."""
    everyone, strands = chances(logs, locus_reads, OUTLIER), _strands(logs, locus_reads)
    genotypes = genotype_count(ploidy.max(), len(logs))
    pl = np.zeros((len(context.places), len(ploidy), genotypes), np.int64)
    for group in range(len(locus_reads.bounds) - 1):
        site, sample = group // len(ploidy), group % len(ploidy)
        if ploidy[sample]:
            first, last = locus_reads.bounds[group], locus_reads.bounds[group + 1]
            own = everyone[:, first:last]
            yields = np.maximum(1 + context.sheared[sample] * context.growth, LEAST_YIELD)
            values = _plain_log_likelihoods(own, yields, ploidy[sample])
            sequence = _Sequence(context.genome, context.places[site], context.bases[site])
            _allow_for_artifacts(values, own, strands[first:last], ploidy[sample], sequence)
            allow_for_contamination(values, own, ploidy[sample], context.contamination[sample])
            best = values.max()
            for index in range(len(values)):
                pl[site, sample, index] = round(10 * (best - values[index]))
    return pl


@helper
def _plain_log_likelihoods(own: Array, yields: Array, ploidy: int) -> Array:
    """The log10 likelihoods of one sample's genotypes. `own` are chances, by allele and read.

    A copy gives reads in proportion to its allele's yield, so one with a long deletion gives fewer.
    """
    weighted = np.empty(own.shape)
    for allele in range(len(own)):
        for read in range(own.shape[1]):
            weighted[allele, read] = own[allele, read] * yields[allele]
    values, genotype = np.empty(genotype_count(ploidy, len(own))), np.zeros(ploidy, np.int64)
    for index in range(len(values)):
        total = 0.0
        for carried in genotype:
            total += yields[carried] / ploidy
        values[index] = log_likelihood(weighted, genotype) - own.shape[1] * math.log10(total)
        advance(genotype)
    return values


@helper
def _allow_for_artifacts(
    values: Array, own: Array, strands: Array, ploidy: int, sequence: _Sequence
) -> None:
    """Raise the likelihoods of homozygous genotypes, as far as an artifact explains the reads."""
    best, is_snp = values.max(), len(sequence.bases) > 0
    for allele in range(len(own)):
        homozygous, gain = genotype_count(ploidy, allele + 1) - 1, 0.0
        for other in range(len(own)):
            if other == allele:
                continue
            ratios = own[other] / own[allele]
            for strand in (FORWARD, REVERSE):
                run = _run_before(sequence, other, strand)
                gain = max(gain, _misreading_gain(ratios, strands == strand, run, is_snp))
            # REF gets no such excuse, so that a rare ALT stays in sight, under a FILTER. Nor does
            # an indel, whose reads may outnumber the others' by its length alone.
            if allele and is_snp and ploidy > 1:
                gain = max(gain, _foreign_gain(ratios, best - values[homozygous]))
        values[homozygous] += gain


@helper
def _misreading_gain(ratios: Array, is_on_strand: Array, run: int, is_snp: bool) -> float:
    """How much likelier the reads get if one strand is misread as another allele half the time.

    `ratios` are each read's chance with that allele, over its chance with the one carried. The
    signs are that the other strand lacks the allele, and that its bases are poor. That the other
    strand was not read at all, as in many an amplicon, is no sign.
    """
    gain = lack = error_weight = excused_weight = sound_weight = 0.0
    errors = sound = 0
    for read in range(len(ratios)):
        ratio = ratios[read]
        if not is_on_strand[read]:
            lack -= math.log10((1 + ratio) / 2)
            continue
        excused = min(ratio, MOST_MISREADING)
        gain += math.log10((1 + excused) / 2)
        if ratio > 2:
            error_weight, errors = error_weight + math.log10(ratio), errors + 1
            excused_weight += math.log10(excused)
        elif ratio < 1 / 2:
            sound_weight, sound = sound_weight - math.log10(ratio), sound + 1
    if not errors:
        return 0.0
    cost = max(ARTIFACT_READS * excused_weight / errors, LEAST_ARTIFACT_COST) - RUN_DISCOUNT * run
    shortfall = sound_weight / max(sound, 1) - error_weight / errors - USUAL_SHORTFALL
    poverty = min(errors, sound) * max(shortfall, 0.0) * is_snp
    return max(gain - cost, 0.0) * _belief(lack + poverty)


@helper
def _run_before(sequence: _Sequence, allele: int, strand: int) -> int:
    """How many times a strand has just read an allele's base, when it comes to the site."""
    genome, place, bases = sequence
    if allele >= len(bases):
        return 0
    run, step = 0, -1 if strand == FORWARD else 1
    for at in range(place + step, place + step * (LONGEST_RUN + 1), step):
        if not 0 <= at < len(genome) or genome[at] != bases[allele]:
            break
        run += 1
    return run


@helper
def _foreign_gain(ratios: Array, lag: float) -> float:
    """How much likelier the reads get if a few are foreign, and bring the other allele.

    The sign is that this fits better than the best genotype, which is ahead by `lag` without it.
    """
    gain = 0.0
    for ratio in ratios:
        gain += math.log10(1 - FOREIGN_SHARE + FOREIGN_SHARE * ratio)
    return max(gain - FOREIGN_COST, 0.0) * _belief(gain - lag)


@helper
def _belief(sign: float) -> float:
    """How far an artifact is believed, from 0 to 1, by the log10 likelihood ratio of its sign."""
    return 1 - 10 ** -max(sign, 0.0)


@helper
def _strands(logs: Array, locus_reads: LocusReads) -> Array:
    """The strand on which each read tells the alleles apart, together with its mate."""
    strands = np.empty(logs.shape[1], np.int64)
    for read in range(len(strands)):
        strands[read], mate = (
            REVERSE if locus_reads.is_reverse[read] else FORWARD,
            locus_reads.mate[read],
        )
        if mate >= 0 and locus_reads.is_reverse[mate] != locus_reads.is_reverse[read]:
            own, mates = best_and_spread(logs[:, read])[1], best_and_spread(logs[:, mate])[1]
            if min(own, mates) > TELLING:
                strands[read] = BOTH_STRANDS
            elif mates > own:
                strands[read] = FORWARD + REVERSE - strands[read]
    return strands
