"""What might be there: events from the alignments and from assembly, grouped into loci.

A locus holds the events that are too close to be judged apart.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller import signals
from gpfdask.caller.alignment import differences
from gpfdask.caller.assembly import assemble
from gpfdask.caller.events import (
    LONGEST_INDEL,
    Event,
    Haplotype,
    extent_end,
    left_aligned,
    with_events,
)
from gpfdask.caller.pile import Pile, Stretch, depth_at
from gpfdask.caller.territory import Territory, runs
from gpfdask.reads.genome import BASE_LETTERS
from gpfdask.reads.ragged import Array

SNP_PADDING, INDEL_PADDING = 12, 25  # of reads around an event
LOCUS_CELL = REGION_CELL = 100
REGION_PADDING = 25
WINDOW_PADDING = 150  # of the reference around a region that is assembled
MOST_EVENTS = 40

# A locus is at most three cells and two indels with their repeats long; a region three cells. An
# event is found by regions up to a window and a shift away, and these by signals near them.
EVENT_MARGIN, REGION_MARGIN, REACH = 1500, 2500, 3000


class Locus(NamedTuple):
    extent: Stretch  # of its events, with their repeats
    origin: int  # the place of its contig
    limit: int
    padding: int
    events: list[Event]  # the best supported first
    seeds: list[Haplotype]  # events that assembly saw together


class Candidates:
    def __init__(self, pile: Pile, bases: Array, territory: Territory) -> None:
        self.pile, self.bases, self.genome, self.territory = pile, bases, bases.data, territory
        self.support = Counter[Event]()
        self.linked = defaultdict[Event, set[Haplotype]](set)

    def discover(self, sample: int, ploidy: int) -> None:
        snps = signals.likely_snps(self.pile, sample, self.bases, ploidy)
        gaps = signals.gaps_of(self.pile, sample)
        for place, base, reads in zip(*(column.tolist() for column in snps), strict=True):
            self._add((Event(place, place + 1, bytes([BASE_LETTERS[base]])),), reads)
        self._add_gaps(gaps, sample, ploidy)
        for region, origin, limit in self._regions(
            signals.unrest(self.pile, sample, gaps, snps, ploidy)
        ):
            self._assemble(sample, region, origin, limit)

    def loci(self) -> Iterator[Locus]:
        """Those that may hold a record of the territory."""
        events = sorted(self.support, key=lambda event: (event.anchor, event))
        near = self.territory.locate(np.array([e.anchor for e in events], np.int64), EVENT_MARGIN)
        events = [event for event, stretch in zip(events, near, strict=True) if stretch >= 0]
        columns = [
            (e.anchor, extent_end(e, self.genome), INDEL_PADDING if e.growth else SNP_PADDING)
            for e in events
        ]
        starts, ends, padding = np.array(columns, np.int64).reshape(-1, 3).T
        contig, _, _, origin, limit = (
            column[near[near >= 0]].tolist() for column in self.territory
        )
        is_inside = (self.territory.locate(starts) >= 0).tolist()
        for run in runs(starts, ends, np.array(origin), padding, LOCUS_CELL):
            if any(is_inside[run]):
                at, (anchors, reaches, paddings) = run.start, zip(*columns[run], strict=True)
                extent = Stretch(contig[at], anchors[0], min(max(reaches), limit[at]))
                best = sorted(events[run], key=self.support.__getitem__, reverse=True)[:MOST_EVENTS]
                yield Locus(extent, origin[at], limit[at], max(paddings), best, self._seeds(best))

    def _seeds(self, events: Sequence[Event]) -> list[Haplotype]:
        bubbles = {bubble for event in events for bubble in self.linked.get(event, ())}
        return sorted({tuple(event for event in bubble if event in events) for bubble in bubbles})

    def _add(self, events: Haplotype, reads: int) -> None:
        for event in events:
            self.support[event] = max(self.support[event], reads)
            if len(events) > 1:
                self.linked[event].add(events)

    def _add_gaps(self, gaps: signals.Gaps, sample: int, ploidy: int) -> None:
        near = self.territory.locate(gaps.place, REGION_MARGIN)
        columns = (column[near >= 0].tolist() for column in (*gaps, near))
        inserted, seen = self.pile.seq.values.data, Counter[tuple[Event, int]]()
        for place, length, at, stretch in zip(*columns, strict=True):
            seen[
                Event(place, place + max(-length, 0), bytes(inserted[at : at + max(length, 0)])),
                stretch,
            ] += 1
        reads = Counter[Event]()
        for (event, stretch), count in seen.items():
            for normal in self._normalized([event], int(self.territory.origin[stretch])):
                reads[normal] += count
        places = np.array([event.anchor for event in reads], np.int64)
        depth = depth_at(self.pile.of_sample(sample), places, places + 1)
        frequent = signals.is_frequent(np.array(list(reads.values())), depth, ploidy)
        for (event, count), is_frequent in zip(reads.items(), frequent.tolist(), strict=True):
            if is_frequent:
                self._add((event,), count)

    def _regions(self, places: Array) -> Iterator[tuple[Stretch, int, int]]:
        near = self.territory.locate(places, REGION_MARGIN)
        places = places[near >= 0]
        contig, _, _, origin, limit = (column[near[near >= 0]] for column in self.territory)
        for run in runs(places, places + 1, origin, REGION_PADDING, REGION_CELL):
            at, last = run.start, int(places[run.stop - 1])
            yield (
                Stretch(int(contig[at]), int(places[at]), last + 1),
                int(origin[at]),
                int(limit[at]),
            )

    def _assemble(self, sample: int, region: Stretch, origin: int, limit: int) -> None:
        first = max(region.start - WINDOW_PADDING, origin)
        window = self.bases[first : min(region.end + WINDOW_PADDING, limit)]
        spans, letters = assemble(self.pile, sample, region, window)
        for (start, end, length, reads), spelling in zip(spans.tolist(), letters, strict=True):
            found = differences(window[start:end], spelling[:length]).tolist()
            place = first + start
            events = [Event(place + a, place + b, spelling[c:d].tobytes()) for a, b, c, d in found]
            self._add(self._normalized(events[::-1], origin), reads)

    def _normalized(self, events: Sequence[Event], origin: int) -> Haplotype:
        """Left-align, and drop what VCF cannot state or the caller does not take on."""
        haplotype: Haplotype = ()
        for event in events:
            free_from = haplotype[-1].end + bool(haplotype[-1].growth) if haplotype else origin + 1
            event = left_aligned(event, self.genome, free_from)
            letters = bytes(self.genome[event.anchor : event.end]) + event.bases
            if (
                event.anchor >= origin
                and abs(event.growth) <= LONGEST_INDEL
                and not letters.translate(None, b"ACGT")
            ):
                haplotype = with_events(haplotype, [event])
        return haplotype
