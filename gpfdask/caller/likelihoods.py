"""PL at one site, from the likelihood of each read for each allele.

They are the plain likelihoods of GATK, unless the reads show the sign of an artifact. Then a
homozygous genotype may blame that for the reads that contradict it.
"""

import math

import numpy as np

from gpfdask.caller.evidence import Witnesses, best_and_spread, chances
from gpfdask.caller.genotypes import advance, genotype_count, log_likelihood
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

OUTLIER = -10.0  # log10 likelihood below which a read is taken to fit no haplotype
FORWARD, REVERSE, BOTH_STRANDS = range(3)
TELLING = 1.0  # log10 by which a read favours an allele, for its strand to count

ARTIFACT_READS = 2.5  # an artifact is as unlikely as this many of its errors, as in DRAGEN's BQD
LEAST_ARTIFACT_COST = 3.5  # log10
MOST_MISREADING = 1000.0  # how many times an artifact can multiply a base's chance of error
FOREIGN_SHARE = 0.1  # of the reads, where some come from a paralog or from another sample
FOREIGN_COST = 3.0  # log10


@kernel
def phred_likelihoods(logs: Array, witnesses: Witnesses, ploidy: Array, is_snp: bool) -> Array:
    """By sample and genotype. A sample of lower ploidy leaves the end of its row unused."""
    everyone, strands = chances(logs, witnesses, OUTLIER), _strands(logs, witnesses)
    pl = np.zeros((len(ploidy), genotype_count(ploidy.max(), len(logs))), np.int64)
    for sample in range(len(ploidy)):
        if ploidy[sample]:
            first, last = witnesses.bounds[sample], witnesses.bounds[sample + 1]
            own = everyone[:, first:last]
            values = _log_likelihoods(own, strands[first:last], ploidy[sample], is_snp)
            best = values.max()
            for index in range(len(values)):
                pl[sample, index] = round(10 * (best - values[index]))
    return pl


@helper
def _log_likelihoods(own: Array, strands: Array, ploidy: int, is_snp: bool) -> Array:
    """Of one sample's genotypes. `own` are its reads' chances, by allele and read."""
    values, genotype = np.empty(genotype_count(ploidy, len(own))), np.zeros(ploidy, np.int64)
    for index in range(len(values)):
        values[index] = log_likelihood(own, genotype)
        advance(genotype)
    best = values.max()
    for allele in range(len(own)):
        homozygous, gain = genotype_count(ploidy, allele + 1) - 1, 0.0
        for other in range(len(own)):
            if other != allele:
                gain = max(gain, _misreading_gain(own[allele], own[other], strands))
                # REF gets no such excuse, so that a rare ALT stays in sight, under a FILTER. Nor
                # does an indel, whose reads may outnumber the others' by its length alone.
                if allele and is_snp and ploidy > 1:
                    lag = best - values[homozygous]
                    gain = max(gain, _foreign_gain(own[allele], own[other], lag))
        values[homozygous] += gain
    return values


@helper
def _misreading_gain(carried: Array, other: Array, strands: Array) -> float:
    """How much likelier the reads get if one strand is misread as the other allele half the time.

    Such places are common, and their bases poor. The sign is that the other strand lacks the
    allele; that it was not read at all, as in many an amplicon, is no sign.
    """
    best = 0.0
    for strand in (FORWARD, REVERSE):
        gain, lack, weight, errors = 0.0, 0.0, 0.0, 0
        for read in range(len(strands)):
            ratio = other[read] / carried[read]
            if strands[read] == strand:
                ratio = min(ratio, MOST_MISREADING)
                gain += math.log10((1 + ratio) / 2)
                if ratio > 2:
                    weight, errors = weight + math.log10(ratio), errors + 1
            else:
                lack -= math.log10((1 + ratio) / 2)
        if errors:
            cost = max(ARTIFACT_READS * weight / errors, LEAST_ARTIFACT_COST)
            best = max(best, max(gain - cost, 0.0) * _belief(lack))
    return best


@helper
def _foreign_gain(carried: Array, other: Array, lag: float) -> float:
    """How much likelier the reads get if a few are foreign, and bring the other allele.

    The sign is that this fits better than the best genotype, which is ahead by `lag` without it.
    """
    gain = 0.0
    for read in range(len(carried)):
        gain += math.log10(1 - FOREIGN_SHARE + FOREIGN_SHARE * other[read] / carried[read])
    return max(gain - FOREIGN_COST, 0.0) * _belief(gain - lag)


@helper
def _belief(sign: float) -> float:
    """How far an artifact is believed, from 0 to 1, by the log10 likelihood ratio of its sign."""
    return 1 - 10 ** -max(sign, 0.0)


@helper
def _strands(logs: Array, witnesses: Witnesses) -> Array:
    """The strand on which each read tells the alleles apart, together with its mate."""
    strands = np.empty(logs.shape[1], np.int64)
    for read in range(len(strands)):
        strands[read], mate = (
            REVERSE if witnesses.is_reverse[read] else FORWARD,
            witnesses.mate[read],
        )
        if mate >= 0 and witnesses.is_reverse[mate] != witnesses.is_reverse[read]:
            own, mates = best_and_spread(logs[:, read])[1], best_and_spread(logs[:, mate])[1]
            if min(own, mates) > TELLING:
                strands[read] = BOTH_STRANDS
            elif mates > own:
                strands[read] = FORWARD + REVERSE - strands[read]
    return strands
