"""Variants at an edge of the reference: the end of a linear contig, or a run of Ns.

The sample's DNA goes on there, with nothing to compare it with. So an indel just before the edge
can as well be spelled as SNPs, or as another indel.
"""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller.haplotypes import CLOSE
from gpfdask.caller.sites import NO_LIMIT, Site
from gpfdask.caller.spans import chosen, joined
from gpfdask.haplotypes.candidates import GAP
from gpfdask.haplotypes.circles import around_circle
from gpfdask.haplotypes.events import LONGEST_SHIFT, Event, Haplotype, extent_end, left_aligned
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.tandem_repeats import FLANK
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array

BEFORE_EDGE = 10  # bases that must agree between a change and an edge, to show what it is
AT_EDGE = 10  # the GQ with fewer
NEAR_EDGE = BEFORE_EDGE + len(GAP)


@dataclass
class Edges:
    """The edges near one locus, at which each sample has been found to carry some haplotypes."""

    locus: Locus
    bases: Array
    pile: Pile
    locus_reads: LocusReads
    carried: Sequence[Sequence[Haplotype]]

    def limit(self, sites: list[Site]) -> list[Site]:
        """The sites, unsure close to an edge, and without those that lie beyond it."""
        if not sites or not is_near_edge(self.locus, self.bases):
            return sites
        origin = self.locus.origin
        events = {event for own in self.carried for haplotype in own for event in haplotype}
        inside = {event.anchor - origin for event in events if not self._is_beyond(event)}
        unsure = [{e.anchor - origin for h in own for e in self._unsure(h)} for own in self.carried]
        return [
            site.limited(np.array([AT_EDGE if site.pos in own else NO_LIMIT for own in unsure]))
            for site in sites
            if site.pos in inside
        ]

    def _is_within(self, event: Event, distance: int) -> bool:
        """Whether fewer than so many bases lie between an event's repeat and an edge."""
        start, end = event.start - distance, extent_end(event, self.bases.data) + distance
        if _has_gap(self.locus, self.bases, start + 1 - len(GAP), end - 1 + len(GAP)):
            return True
        origin, limit = self.locus.origin, self.locus.limit
        reads = self.pile.reads[self.locus_reads.in_pile]
        runs_off = start < origin and (reads["first"] < origin).any()
        runs_off = runs_off or (end > limit and (reads["last"] > limit).any())
        return bool(runs_off) and not self.locus.is_circular

    def _unsure(self, haplotype: Haplotype) -> list[Event]:
        """The events that are too close to an edge, and those that may be one change with them."""
        runs = _close_runs(haplotype)
        near = (run for run in runs if any(self._is_within(event, BEFORE_EDGE) for event in run))
        return list(itertools.chain(*near))

    def _is_beyond(self, event: Event) -> bool:
        """Whether an event is only what follows an edge, or left-aligns to a circle's last base."""
        origin, limit = self.locus.origin, self.locus.limit
        if self.locus.is_circular and event.growth and event.anchor == origin:
            circle = around_circle(self.bases, origin - LONGEST_SHIFT, event.end, origin, limit)
            on_circle = Event(LONGEST_SHIFT + 1, len(circle), event.bases)
            return left_aligned(on_circle, circle.data, 0).end <= LONGEST_SHIFT
        return event.growth > 0 and self._is_within(event, 1)


def is_near_edge(locus: Locus, bases: Array) -> bool:
    start, end = locus.extent.start - NEAR_EDGE, locus.extent.end + NEAR_EDGE
    return start < locus.origin or end > locus.limit or _has_gap(locus, bases, start, end)


def _has_gap(locus: Locus, bases: Array, start: int, end: int) -> bool:
    return GAP in bases[max(start, locus.origin) : min(end, locus.limit)].tobytes()


def _close_runs(haplotype: Haplotype) -> list[list[Event]]:
    runs: list[list[Event]] = []
    for event in haplotype:
        if not runs or event.start - runs[-1][-1].end > CLOSE:
            runs.append([])
        runs[-1].append(event)
    return runs


def running_off(reads: Array, genome: Genome, circular: Collection[int]) -> Spans:
    """The first or last bases of a linear contig, for each of a pile's reads that runs off there.

    An aligner would not show an indel in them.
    """
    reads = reads[(reads["first"] < reads["start"]) | (reads["last"] > reads["end"])]
    contig = reads["contig"].astype(np.int64)
    origin, length = genome.starts[contig], genome.lengths[contig]
    is_linear = ~np.isin(contig, list(circular))
    first = Spans(contig, np.zeros_like(length), np.minimum(length, FLANK))
    last = Spans(contig, np.maximum(length - FLANK, 0), length)
    return joined(
        chosen(first, is_linear & (reads["first"] < origin)),
        chosen(last, is_linear & (reads["last"] > origin + length)),
    )
