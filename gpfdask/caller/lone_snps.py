"""Genotypes the loci that have one SNP and no other candidate, many at a time.

These are two loci in three. Their two haplotypes are their alleles, so there is nothing to search
for. The kernels are those that judge any other locus, and give the same numbers.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from propcache.api import cached_property

from gpfdask.caller import genotypes
from gpfdask.caller.annotations import tally
from gpfdask.caller.best_genotypes import best_genotypes
from gpfdask.caller.doubts import LEAST_READS, needs_spanning, span_limits
from gpfdask.caller.edges import is_near_edge
from gpfdask.caller.haplotypes import SHARE_OF_ODDS, SPARE
from gpfdask.caller.likelihoods import OUTLIER, Context, phred_likelihoods
from gpfdask.caller.mate_overlaps import counted_once
from gpfdask.caller.searched_locus import Source
from gpfdask.caller.sites import NO_LIMIT, NON_REF, Site, SiteReads, with_non_ref
from gpfdask.haplotypes.events import odds_against
from gpfdask.haplotypes.evidence import gather_all
from gpfdask.haplotypes.loci import SNP_PADDING, Locus
from gpfdask.haplotypes.pairhmm import likelihoods_at_loci
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged

BATCH_GENOTYPES = 256  # loci times samples, whose reads are held at once
FLANK = SNP_PADDING + SPARE  # of a haplotype


def is_lone_snp(locus: Locus, bases: Array) -> bool:
    return len(locus.events) == 1 and not locus.cut.has_indels and not is_near_edge(locus, bases)


def batches_among(loci: Sequence[Locus], ploidy: Array, bases: Array) -> Iterator[list[int]]:
    """The numbers of the lone SNPs, in batches that have the same odds and ploidies.

    `ploidy` is by locus and sample.
    """
    alike, genome = defaultdict[tuple[float, bytes], list[int]](list), bases.data
    for number, locus in enumerate(loci):
        if is_lone_snp(locus, bases):
            alike[odds_against(locus.events[0], genome), ploidy[number].tobytes()].append(number)
    size = max(BATCH_GENOTYPES // ploidy.shape[1], 1)
    for numbers in alike.values():
        yield from (numbers[first : first + size] for first in range(0, len(numbers), size))


class LoneSnps:
    """A batch of them, with each read's likelihood for REF and for ALT."""

    def __init__(self, loci: Sequence[Locus], ploidy: Array, source: Source) -> None:
        self.loci, self.ploidy, self.source = loci, ploidy, source
        self.odds = odds_against(loci[0].events[0], source.bases.data)
        self.places = np.array([locus.extent.start for locus in loci])
        alts = np.frombuffer(b"".join([locus.events[0].bases for locus in loci]), np.uint8)
        self.letters = np.column_stack([source.bases[self.places], alts])
        cuts = [(locus.extent, locus.cut) for locus in loci]
        self.reads, segments = gather_all(source.pile, cuts, source.slippage)
        self.bounds = self.reads.bounds[:: len(ploidy)].copy()  # of each locus's reads
        self.logs = likelihoods_at_loci(segments, self.bounds, self._haplotypes())

    @cached_property
    def needs_search(self) -> Array:
        """A mask of the loci that get no site here: their clips may hide another allele."""
        clips = np.diff(np.r_[0, np.cumsum(self.reads.is_clipped)][self.bounds])
        return (clips >= LEAST_READS) | self.reads.is_thinned

    def sites(self, for_gvcf: bool) -> Iterator[tuple[int, Site]]:
        """Each site that is called, after the number of its locus in the batch."""
        pl, logs = self._pl(self.logs), with_non_ref(self.logs) if for_gvcf else self.logs
        written = self._pl(logs) if for_gvcf else pl
        tallies = tally(self.source.pile, self.reads, self._counted(logs), self._spans, OUTLIER)
        reads, letters = self._by_site(logs), self.letters.tobytes().decode()
        ploidy, phase = self.ploidy, np.zeros((len(self.loci), len(self.ploidy), 3), np.int64)
        for at, qual in self._called(pl, 0.0 if for_gvcf else genotypes.LEAST_QUALITY):
            locus, alleles = self.loci[at], [*letters[2 * at : 2 * at + 2], *[NON_REF] * for_gvcf]
            where = locus.extent.contig, locus.extent.start - locus.origin
            site = Site(
                *where, alleles, qual, ploidy, written[at], tallies[at], phase[at], reads=reads[at]
            )
            yield at, self._limited(site, at) if needs_spanning(locus) else site

    def _haplotypes(self) -> Ragged:
        """REF and ALT of each locus, in codes. Any base fits at the SNPs of other loci."""
        windows = BASE_CODES[self.source.bases[self.places[:, None] + np.arange(-FLANK, FLANK + 1)]]
        for window, locus in zip(windows, self.loci, strict=True):
            for place in locus.neighbours:
                if abs(distance := place - locus.extent.start) <= FLANK:
                    window[FLANK + distance] = OTHER_BASE
        codes = windows.repeat(2, axis=0)
        codes[:, FLANK] = BASE_CODES[self.letters.ravel()]
        return Ragged(codes.ravel(), np.arange(len(codes) + 1) * codes.shape[1])

    @cached_property
    def _carried(self) -> Array:
        """By locus and sample, the allele of each copy, padded with -1."""
        ploidy = np.tile(self.ploidy, len(self.loci))
        costs = np.array([SHARE_OF_ODDS * self.odds / 10])
        best = best_genotypes(self.logs, self.reads, ploidy, np.arange(2), costs)
        return best.reshape(len(self.loci), len(self.ploidy), best.shape[1])

    def _called(self, pl: Array, least: float) -> Iterator[tuple[int, float]]:
        """The number and the QUAL of each locus whose ALT is called."""
        odds, is_carried = np.array([0, self.odds]), (self._carried > 0).any(axis=(1, 2))
        for at in np.flatnonzero(is_carried & ~self.needs_search).tolist():
            kept, qual = genotypes.select_alleles(pl[at], self.ploidy, odds, least, len(odds))
            if kept[1]:
                yield at, qual

    def _pl(self, logs: Array) -> Array:
        source, sequence = self.source, (self.source.bases, self.places, self.letters)
        context = Context(*sequence, np.zeros(len(logs)), source.sheared, source.contamination)
        return phred_likelihoods(logs, self.reads, self.ploidy, context)

    @property
    def _spans(self) -> Array:
        return np.column_stack([self.places, self.places + 1])

    def _counted(self, logs: Array) -> Array:
        return counted_once(logs, self.reads, self.source.pile, self.source.is_molecule)

    def _by_site(self, logs: Array) -> list[SiteReads]:
        ends = self.reads.bounds[1:].reshape(len(self.loci), -1) - self.bounds[:-1, None]
        bounds = np.column_stack([np.zeros(len(ends), np.int64), ends])
        return [
            SiteReads(self.reads.in_pile[first:last], own, logs[:, first:last])
            for own, (first, last) in zip(
                bounds, itertools.pairwise(self.bounds.tolist()), strict=True
            )
        ]

    def _limited(self, site: Site, at: int) -> Site:
        """A site in a repeat, no surer than the reads that span that make it."""
        assert site.reads
        locus, limits = self.loci[at], np.empty(len(self.ploidy), np.int64)
        genome, pile = self.source.bases.data, self.source.pile
        for sample, alleles in enumerate(self._carried[at].tolist()):
            haplotypes = [tuple(locus.events[:allele]) for allele in alleles if allele >= 0]
            reads = site.reads.in_pile[site.reads.of_sample(sample)]
            (limits[sample],) = span_limits(locus, locus.events, haplotypes, genome, pile, reads)
        return site.limited(limits) if min(limits.tolist()) < NO_LIMIT else site
