"""Limits on GQ, where the reads show a variant but cannot tell which genotype it is.

Likelihoods compare only the alleles that were found. They cannot say that another one is missing.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.haplotypes import Pool
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.sites import Site
from gpfdask.caller.spanning import Contig, length_to_span
from gpfdask.haplotypes.candidates import Locus
from gpfdask.haplotypes.events import Event, Haplotype, unit_of, with_events
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.signals import LEAST_READS, is_clipped_in
from gpfdask.reads.ragged import Array

NO_LIMIT = 1 << 30
# The Phred odds against an allele that was not found, and what each kind of read adds to them.
UNSEEN_ALLELE, PLAIN_READ, MISFIT, RUNS_ON = 40, 0.3, -13, -25
FURTHER_BASES = 30  # by which a repeat is lengthened, to see whether reads run on in it
TELLING, CLEARLY_LIKELIER = 0.5, 2.0  # log10
DEPTH_ALONE = 15  # the GQ of a genotype that rests on the share of reads across a junction
SPANNING_READ = 45  # Phred: the most that one read can tell
FLANKS = 10  # bases, that a read needs besides what it spans
SHORTEST_UNSPANNED = 40


@dataclass
class Doubts:
    """Those of one locus."""

    locus: Locus
    pool: Pool
    pile: Pile
    locus_reads: LocusReads

    def limit(self, sites: list[Site], carried: Sequence[Sequence[Haplotype]]) -> list[Site]:
        """The sites, with no variant genotype less likely than the reads can show it to be."""
        extent = self.locus.extent
        is_clipped = is_clipped_in(self.pile, self.locus_reads.in_pile, extent, self.locus.padding)
        if np.count_nonzero(is_clipped) >= LEAST_READS:
            samples = map(slice, self.locus_reads.bounds[:-1], self.locus_reads.bounds[1:])
            limits = [
                self._by_clips(*sample, is_clipped) for sample in zip(carried, samples, strict=True)
            ]
            sites = [_limited(site, np.array(limits)) for site in sites]
        contig = Contig(self.pool.genome, self.locus.origin, self.locus.limit)
        for event in set(itertools.chain(*itertools.chain(*carried))):
            if (length := length_to_span(event, contig)) >= SHORTEST_UNSPANNED:
                pos, by_span = event.anchor - self.locus.origin, self._by_span(length)
                sites = [_limited(s, by_span) if s.pos == pos else s for s in sites]
        return sites

    def _by_clips(self, haplotypes: Sequence[Haplotype], reads: slice, is_clipped: Array) -> int:
        """One sample's limit. Clipped reads are what an allele that no read spans leaves."""
        if not haplotypes or np.count_nonzero(is_clipped[reads]) < LEAST_READS:
            return NO_LIMIT
        insertions = {e for haplotype in haplotypes for e in haplotype if self._is_in_repeat(e)}
        limits = [self._by_length(e, haplotypes, reads) for e in insertions if e.growth > 0]
        return int(min([self._by_misfits(haplotypes, reads, is_clipped[reads]), *limits]))

    def _by_misfits(self, haplotypes: Sequence[Haplotype], reads: slice, clipped: Array) -> float:
        """Reads may fit none of the haplotypes, or run on in a repeat where all of them end."""
        repeats = sorted({self._longer(e) for e in self.locus.events if self._is_in_repeat(e)})
        longer = self._best([with_events(haplotypes[0], [event]) for event in repeats], reads)
        best = self._best(haplotypes, reads)
        runs_on = longer > np.maximum(best + CLEARLY_LIKELIER, OUTLIER)
        kinds = [clipped & runs_on, clipped & (best < OUTLIER)]
        weights = np.select(kinds, [RUNS_ON, MISFIT], PLAIN_READ)
        if np.count_nonzero(weights < 0) < LEAST_READS:
            return NO_LIMIT
        return max(UNSEEN_ALLELE + weights.sum(), 1)

    def _by_length(self, insertion: Event, haplotypes: Sequence[Haplotype], reads: slice) -> float:
        """If an insertion's reads fit a longer one as well, its length is only a lower bound."""
        carriers = [haplotype for haplotype in haplotypes if insertion in haplotype]
        rivals = [
            with_events(haplotype, [self._longer(insertion)])
            if haplotype in carriers
            else haplotype
            for haplotype in haplotypes
        ]
        margins = self._best(carriers, reads) - self._best(rivals, reads)
        most, copies = float(SPANNING_READ), len(haplotypes)
        if len(carriers) == copies > 1:  # one copy may be longer, if no spanning read is from it
            most = 10 * math.log10(copies / (copies - 1))
        return np.minimum(10 * margins[margins > TELLING], most).sum() + 1

    def _by_span(self, length: int) -> Array:
        """By sample, from the reads that are expected to span so many bases."""
        spanning = np.maximum(self.pool.read_lengths - length - FLANKS, 0) / self.pool.starts
        expected = np.diff(np.r_[0, np.cumsum(spanning)][self.locus_reads.bounds])
        return DEPTH_ALONE + np.round(SPANNING_READ * expected).astype(np.int64)

    def _best(self, haplotypes: Sequence[Haplotype], reads: slice) -> Array:
        numbers = self.pool.numbers(haplotypes)
        return self.pool.logs[numbers, reads].max(axis=0, initial=-np.inf)

    def _is_in_repeat(self, event: Event) -> bool:
        unit = unit_of(event, self.pool.genome)
        following = self.pool.genome[event.start : event.start + 2 * len(unit)]
        return bool(event.growth) and len(unit) <= FURTHER_BASES and following == 2 * unit

    def _longer(self, indel: Event) -> Event:
        """An insertion in its repeat that is longer than any candidate."""
        unit = unit_of(indel, self.pool.genome)
        copies = (self.locus.longest_insertion + FURTHER_BASES) // len(unit)
        return Event(indel.start, indel.start, unit * copies)


def _limited(site: Site, limits: Array) -> Site:
    """REF's PL stays, since it is no less sure that there is some variant."""
    pl = np.minimum(site.pl, limits[:, None])
    pl[:, 0] = site.pl[:, 0]
    return site._replace(pl=pl)
