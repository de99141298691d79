"""Doubts a sample's genotypes where reads of other copies are piled on its own.

A plasmid or a transposon that the reference lacks has its reads aligned to whatever resembles it.
The alleles' shares then mean nothing. What still holds is that each of the sample's own copies
gives its usual number of reads, so any genotype is possible whose alleles have that many.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.annotations import INFORMATIVE
from gpfdask.caller.genotypes import genotypes_in_order
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.sites import SURE, Site
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array

AGAINST_OTHER_COPIES = 20  # Phred, at a site near which the sample is known to be too deep
BETWEEN_EDGES = 10  # the same, within a stretch at whose ends their reads are clipped
OTHER_GENOTYPE = 3  # Phred, against any but the one that the alleles' shares suggest
SHAPE = 50  # of the negative binomial: a site's depth strays by a seventh, besides the counting
THINNED = 300  # reads; a site in a pile of so many may have had more
HIDING = 2  # times the usual depth, from which an allele of the sample's own may go unseen


class Excess(NamedTuple):
    """The stretches, in order and apart, where one sample has more reads than its copies give."""

    spans: Spans = Spans(*np.empty((3, 0), np.int64))
    usual: Array = np.empty(0, np.float32)  # reads for each base of the reference
    observed: Array = np.empty(0, np.float32)  # likewise: the most in it, or right beside it
    framed: Spans = spans  # the parts of them that lie between the edges of other copies

    def take(self, rows: Array) -> "Excess":
        spans = Spans._make(column[rows] for column in self.spans)
        return Excess(spans, self.usual[rows], self.observed[rows], self.framed)

    @property
    def hiding(self) -> Spans:
        """Where the other copies may outvote a variant, so that no site shows it."""
        return self.take(self.observed >= HIDING * self.usual).spans


def limited_by_other_copies(
    sites: list[Site], samples: Sequence[Excess], pile: Pile, genome: Genome
) -> list[Site]:
    """Lower the PL of each genotype, REF's too, that other copies' reads may have hidden."""
    contig, pos = np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T
    limited = list(sites)
    for sample, excess in enumerate(samples):
        starts = coordinate(excess.spans.contig, excess.spans.start)
        against = np.where(excess.framed.contain(contig, pos), BETWEEN_EDGES, AGAINST_OTHER_COPIES)
        for at in np.flatnonzero(excess.spans.contain(contig, pos)).tolist():
            row = starts.searchsorted(coordinate(contig[at], pos[at]), "right") - 1
            site = limited[at]
            if site.reads and site.ploidy[sample] and site.tallies.dp[sample]:
                own = site.reads.of_sample(sample)
                reads = pile.reads[site.reads.in_pile[own]]
                # Long reads are likelier to cover a site, which the harmonic mean undoes.
                length = 1 / np.mean(1 / np.maximum(reads["end"] - reads["start"], 1))
                depths = length * excess.usual[row], length * excess.observed[row]
                place = genome.starts[site.contig] + site.pos
                is_over = (reads["start"] <= place) & (place < reads["end"])  # a clip is no sign
                ad = site.tallies.ad[sample] + _outliers(site.reads.logs[:, own][:, is_over])
                ploidy = int(site.ploidy[sample])
                limits = most_pl(ad, ploidy, *depths, against[at])
                limited[at] = _limited(site, sample, limits)
    return limited


def _outliers(logs: Array) -> Array:
    """By allele, those of the reads over a site that are not in AD, since they fit no haplotype.

    They are the sample's own where other copies win at several sites within a read. One that fits
    too badly to favour any allele counts for REF.
    """
    second, best = np.sort(logs, axis=0)[-2:]
    alleles = np.where(best - second > INFORMATIVE, logs.argmax(axis=0), 0)
    return np.bincount(alleles[best < OUTLIER], minlength=len(logs))


def _limited(site: Site, sample: int, limits: Array) -> Site:
    """Where REF is ruled out all the same, it keeps its PL, and the record its QUAL."""
    pl, most_gq = site.pl.copy(), np.full(len(site.pl), site.most_gq)
    first = int(limits[0] >= SURE)
    pl[sample, first : len(limits)] = np.minimum(pl[sample, : len(limits)], limits)[first:]
    if pl[sample, 0]:
        most_gq[sample] = min(most_gq[sample], limits[0])
    return site._replace(pl=pl, most_gq=most_gq)


def most_pl(
    ad: Array, ploidy: int, usual: float, around: float, against: float = AGAINST_OTHER_COPIES
) -> Array:
    """By genotype, the Phred odds against it if other copies may give the reads that it does not.

    `usual` is the depth of the sample's own copies, and `around` that of all reads nearby.
    `against` is the Phred odds against other copies, before the site's depth is seen.
    """
    depth = int(ad.sum())
    if max(depth, around * (depth >= HIDING * usual)) >= THINNED:
        usual *= depth / max(depth, around)
    against = max(against - _surprise(np.maximum(depth, usual), usual), 0)
    against *= ploidy > 1  # in a haploid, a second allele is proof enough
    due = (usual * _copies(len(ad), ploidy) / ploidy).clip(1e-9)
    return (OTHER_GENOTYPE + against + _surprise(np.minimum(ad, due), due).sum(axis=1)).round()


def _surprise(reads: Array, due: Array | float) -> Array:
    """The Phred likelihood ratio of the depth that was seen against the one that is due."""
    logs = reads * np.log(reads.clip(1e-9) / due)
    logs -= (reads + SHAPE) * np.log((reads + SHAPE) / (due + SHAPE))
    return 10 * logs / math.log(10)


@functools.cache
def _copies(alleles: int, ploidy: int) -> Array:
    """The copies of each allele, with a row for each genotype in the order of PL."""
    genotypes = genotypes_in_order(alleles, ploidy)
    return np.array([np.bincount(genotype, minlength=alleles) for genotype in genotypes])
