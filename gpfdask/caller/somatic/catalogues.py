"""Looks alleles up in a germline resource or a panel of normals."""

import math
from dataclasses import dataclass

from propcache.api import cached_property

from gpfdask.haplotypes.events import Event, extent_end, left_aligned, trimmed
from gpfdask.inputs.site_store import SiteStore, select_sites
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.reads.ragged import Array, row

LONGEST_MNV = 10
USUAL_FREQUENCY = 0.01  # of an allele that is listed without one


@dataclass
class Catalogue:
    """The part of a file that one partition needs. It is read when first asked."""

    store: SiteStore  # with one ALT in each row
    genome: Genome
    spans: Spans

    def frequency(self, event: Event) -> float | None:
        """An event's frequency in the population, or None if it is not listed."""
        places, rows = self._places
        end = extent_end(event, self.genome.bases.data)  # a file may have it anywhere in its repeat
        first, last = places.searchsorted([event.anchor - LONGEST_MNV, end])
        found = [
            float(self._sites.frequency[number])
            for place, number in zip(places[first:last].tolist(), rows[first:last], strict=True)
            if self._lists(event, place, number)
        ]
        return max((USUAL_FREQUENCY if math.isnan(own) else own for own in found), default=None)

    def _lists(self, event: Event, place: int, number: int) -> bool:
        ref, alt = (row(texts, number).tobytes() for texts in (self._sites.ref, self._sites.alt))
        if alt == b".":  # a position alone
            return place == event.anchor
        if len(ref) != len(alt) or event.growth:
            listed = trimmed(place, ref, alt)
            return left_aligned(listed, self.genome.bases.data, event.start) == event
        return alt[event.start - place :][:1] == event.bases

    @cached_property
    def _sites(self) -> Sites:
        return select_sites([self.store], self.genome, self.spans)

    @cached_property
    def _places(self) -> tuple[Array, Array]:
        """The places of the sites in order, and their rows."""
        places = self.genome.starts[self._sites.contig] + self._sites.start
        order = places.argsort(kind="stable")
        return places[order], order
