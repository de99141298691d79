"""Limits on GQ, where the reads show a variant but cannot tell which genotype it is.

Likelihoods compare only the alleles that were found. They cannot say that another one is missing.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.haplotypes import CLOSE, Pool
from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.caller.sample_columns import MOST_GQ
from gpfdask.caller.sites import NO_LIMIT, SURE, Site
from gpfdask.caller.spanning import SHORTEST_REPEAT, spanning_reads, spell_out
from gpfdask.haplotypes.events import Event, Haplotype, extent, unit_of, with_events
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.ragged import Array

# The Phred odds against an allele that was not found, and what each kind of read adds to them.
UNSEEN_ALLELE, PLAIN_READ, MISFIT, RUNS_ON = 40, 0.3, -13, -25
LEAST_READS = 2  # of those kinds
FURTHER_BASES = 30  # by which a repeat is lengthened, to see whether reads run on in it
CLEARLY_LIKELIER = 2.0  # log10
UNSPANNED = 15  # the GQ of a genotype with a haplotype that no read spans
HIDDEN_ALLELE = 10  # the Phred odds against a copy of a repeat being too long to be spanned
SPANNING_READ = 45  # Phred: the most that one read can tell


def needs_spanning(locus: Locus) -> bool:
    return locus.cut.has_indels or locus.longest_repeat >= SHORTEST_REPEAT


def span_limits(
    locus: Locus,
    events: list[Event],
    haplotypes: Sequence[Haplotype],
    genome: memoryview,
    pile: Pile,
    reads: Array,
) -> list[float]:
    """One sample's limit at each event, from those of its reads that span its haplotypes there."""
    limits: list[float] = [NO_LIMIT] * len(events)
    for haplotype in dict.fromkeys(haplotypes) if needs_spanning(locus) else ():
        # Of several like copies, one may be another allele if no spanning read is from it.
        copies = haplotypes.count(haplotype)
        worth = 10 * math.log10(copies / (copies - 1)) if copies > 1 else SPANNING_READ
        enough = math.ceil((MOST_GQ - HIDDEN_ALLELE) / worth)
        counts = spanning_reads(spell_out(haplotype, events, locus, genome), pile, reads, enough)
        for number, (event, count) in enumerate(zip(events, counts.tolist(), strict=True)):
            if event in haplotype and event in locus.unconfirmed:
                count = 0
            if count < enough:
                limits[number] = min(limits[number], max(UNSPANNED, HIDDEN_ALLELE + worth * count))
    return limits


@dataclass
class Doubts:
    """The doubts about one locus, at which each sample has been found to carry some haplotypes."""

    locus: Locus
    pool: Pool
    pile: Pile
    locus_reads: LocusReads
    carried: Sequence[Sequence[Haplotype]]

    def limit(self, sites: list[Site]) -> list[Site]:
        """The sites, with no variant genotype less likely than the reads can show it to be."""
        has_clips = self.locus_reads.is_clipped.tolist().count(True) >= LEAST_READS
        if not sites or not (has_clips or needs_spanning(self.locus)):
            return sites
        return [s.limited(self._limits[s.pos]) if s.pos in self._limits else s for s in sites]

    def fits_clips(self, sample: int) -> bool:
        """Whether a sample's clipped reads leave no doubt that its haplotypes were found."""
        reads = slice(*self.locus_reads.bounds[sample : sample + 2].tolist())
        return self._by_misfits(self.carried[sample], reads) >= SURE

    @cached_property
    def _limits(self) -> dict[int, Array]:
        """Each sample's highest GQ, by the position of the sites that have one."""
        limits: dict[int, Array] = {}
        events = sorted(set(itertools.chain(*itertools.chain(*self.carried))))
        if not events:  # a rare allele is on no haplotype of a genotype
            return limits
        bounds = self.locus_reads.bounds.tolist()
        for sample, haplotypes in enumerate(self.carried):
            reads = slice(bounds[sample], bounds[sample + 1])
            by_misfits = self._by_misfits(haplotypes, reads)
            source = self.pool.genome, self.pile, self.locus_reads.in_pile[reads]
            by_span = self._shared(span_limits(self.locus, events, haplotypes, *source), events)
            for event, own in zip(events, by_span, strict=True):
                if (limit := min(by_misfits, own)) < NO_LIMIT:
                    pos = event.anchor - self.locus.origin
                    if pos not in limits:
                        limits[pos] = np.full(len(self.carried), NO_LIMIT)
                    limits[pos][sample] = min(limits[pos][sample], limit)
        return limits

    def _shared(self, limits: list[float], events: list[Event]) -> list[float]:
        """Give close events the least of their limits: they may spell one change together."""
        if min(limits) >= SURE:
            return limits
        contig = self.locus.origin, self.locus.limit
        extents = [extent(event, self.pool.genome, *contig) for event in events]
        return [
            min(
                limit if limit < SURE and start - CLOSE < high and low < end + CLOSE else own
                for limit, (low, high) in zip(limits, extents, strict=True)
            )
            for own, (start, end) in zip(limits, extents, strict=True)
        ]

    def _by_misfits(self, haplotypes: Sequence[Haplotype], reads: slice) -> float:
        """One sample's limit, from reads that fit none of its haplotypes or run on in a repeat.

        An allele that was not found leaves clipped reads.
        """
        clipped = self.locus_reads.is_clipped[reads]
        if not haplotypes or clipped.tolist().count(True) < LEAST_READS:
            return NO_LIMIT
        repeats = sorted({self._longer(e) for e in self.locus.events if self._is_in_repeat(e)})
        longer = self._best([with_events(haplotypes[0], [event]) for event in repeats], reads)
        best = self._best(haplotypes, reads)
        runs_on = longer > np.maximum(best + CLEARLY_LIKELIER, OUTLIER)
        weights = np.where(clipped & (best < OUTLIER), MISFIT, PLAIN_READ)
        weights[clipped & runs_on] = RUNS_ON
        if np.count_nonzero(weights < 0) < LEAST_READS:
            return NO_LIMIT
        return max(UNSEEN_ALLELE + weights.sum(), 1)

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
        copies = (self.locus.cut.insertion + FURTHER_BASES) // len(unit)
        return Event(indel.start, indel.start, unit * copies)
