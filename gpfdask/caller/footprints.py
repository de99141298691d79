"""Which bases a site can change. An indel in a repeat can lie anywhere in it, not only at POS."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

import numpy as np

from gpfdask.caller.sites import DELETED, NON_REF, Site
from gpfdask.haplotypes.events import LONGEST_INDEL, LONGEST_SHIFT, Event, extent, extent_end
from gpfdask.reads.genome import Genome, Spans, coordinate

LONGEST_FOOTPRINT = 1 + LONGEST_INDEL + LONGEST_SHIFT


class Placed(Protocol):
    """A site of any caller."""

    @property
    def contig(self) -> int: ...
    @property
    def pos(self) -> int: ...
    @property
    def alleles(self) -> list[str]: ...


AnySite = TypeVar("AnySite", bound=Placed)


def ref_spans(sites: Sequence[Site]) -> Spans:
    """The span of each site's REF."""
    rows = [(site.contig, site.pos, site.pos + len(site.alleles[0])) for site in sites]
    return Spans(*np.array(rows, np.int64).reshape(-1, 3).T)


def footprints(sites: Sequence[Placed], genome: Genome) -> Spans:
    """A span for each site, from its POS. One with an insertion includes the base after it."""
    rows = [(site.contig, site.pos, _footprint_end(site, genome)) for site in sites]
    return Spans(*np.array(rows, np.int64).reshape(-1, 3).T)


def indel_extents(sites: Sequence[Site], genome: Genome) -> Spans:
    """A span for each indel of the sites, with its repeat or what it is a copy of."""
    rows = []
    for site in sites:
        origin = int(genome.starts[site.contig])
        limit = origin + int(genome.lengths[site.contig])
        for indel in _indels(site, origin):
            start, end = extent(indel, genome.bases.data, origin, limit)
            rows.append((site.contig, start - origin, end - origin))
    return Spans(*np.array(rows, np.int64).reshape(-1, 3).T)


def touching(sites: Sequence[AnySite], targets: Spans, genome: Genome) -> list[AnySite]:
    """The sites that can change a base of the targets, or insert bases beside one."""
    contig, start, end = footprints(sites, genome)
    begun = np.searchsorted(coordinate(targets.contig, targets.start), coordinate(contig, end))
    ended = np.searchsorted(
        coordinate(targets.contig, targets.end), coordinate(contig, start), "right"
    )
    return list(itertools.compress(sites, begun > ended))


def _footprint_end(site: Placed, genome: Genome) -> int:
    if len(site.alleles[0]) == len(site.alleles[1]) == 1 and len(site.alleles) == 2:
        return site.pos + 1
    origin, end = int(genome.starts[site.contig]), site.pos + len(site.alleles[0])
    for indel in _indels(site, origin):
        end = max(end, extent_end(indel, genome.bases.data) + (indel.growth > 0) - origin)
    return min(end, int(genome.lengths[site.contig]))


def _indels(site: Placed, origin: int) -> Iterator[Event]:
    (ref, *alts), start = site.alleles, origin + site.pos + 1
    for alt in alts:
        if (growth := len(alt) - len(ref)) and alt not in (DELETED, NON_REF):
            yield Event(start, start + max(-growth, 0), alt[1 : 1 + max(growth, 0)].encode())
