"""PL at one site, from the likelihood of each read for each allele."""

import math

import numpy as np

from gpfdask.caller.evidence import Witnesses, chances
from gpfdask.caller.genotypes import advance, genotype_count, log_likelihood
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

OUTLIER = -10.0  # log10 likelihood below which a read is taken to fit no haplotype
ARTIFACT_READS = 2.5  # an artifact is as unlikely as this many of its errors, as in DRAGEN's BQD
LEAST_ARTIFACT_COST = 3.5  # log10


@kernel
def phred_likelihoods(logs: Array, witnesses: Witnesses, ploidy: Array) -> Array:
    """By sample and genotype. A sample of lower ploidy leaves the end of its row unused."""
    everyone = chances(logs, witnesses, OUTLIER)
    pl = np.zeros((len(ploidy), genotype_count(ploidy.max(), len(logs))), np.int64)
    values = np.empty(pl.shape[1])
    for sample in range(len(ploidy)):
        first, last = witnesses.bounds[sample], witnesses.bounds[sample + 1]
        own, genotype = everyone[:, first:last], np.zeros(ploidy[sample], np.int64)
        count = genotype_count(ploidy[sample], len(logs)) if ploidy[sample] else 0
        for index in range(count):
            values[index] = log_likelihood(own, genotype)
            advance(genotype)
        if count:
            values[0] += _artifact_gain(own, witnesses.is_reverse[first:last])
            best = values[:count].max()
            for index in range(count):
                pl[sample, index] = round(10 * (best - values[index]))
    return pl


@helper
def _artifact_gain(own: Array, is_reverse: Array) -> float:
    """How much likelier REF gets if the sequencer misreads the site on one strand, half the time.

    Such places are common, and their bases poor; a true variant shows on both strands.
    """
    best = 0.0
    for allele in range(1, len(own)):
        for strand in (False, True):
            gain, weight, reads = 0.0, 0.0, 0
            for read in range(own.shape[1]):
                if is_reverse[read] == strand:
                    ratio = own[allele, read] / own[0, read]
                    gain += math.log10((1 + ratio) / 2)
                    if ratio > 2:
                        weight, reads = weight + math.log10(ratio), reads + 1
            if reads:
                best = max(best, gain - max(ARTIFACT_READS * weight / reads, LEAST_ARTIFACT_COST))
    return best
