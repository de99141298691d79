"""What might be there: events from the alignments and from assembly, grouped into loci.

A locus holds the events that are too close to be judged apart.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes import signals
from gpfdask.haplotypes.alignment import events_between
from gpfdask.haplotypes.assembly import assemble, reads_for
from gpfdask.haplotypes.calling_intervals import CallingIntervals, runs
from gpfdask.haplotypes.circles import around_circle
from gpfdask.haplotypes.events import (
    LONGEST_INDEL,
    Event,
    Haplotype,
    extent_end,
    normalized,
)
from gpfdask.haplotypes.pile import Pile, Stretch, depth_at
from gpfdask.haplotypes.repeats import with_repeats
from gpfdask.haplotypes.unmapped_mates import NO_READS, UnmappedMates
from gpfdask.reads.genome import BASE_LETTERS
from gpfdask.reads.ragged import Array

SNP_PADDING, INDEL_PADDING = 12, 25  # of reads around an event
LOCUS_CELL = REGION_CELL = 100
REGION_PADDING = 25
WINDOW_PADDING = 150  # of the reference around a region that is assembled
# Clipped reads may go on at the far end of the longest indel, and have mates inside it.
WIDE_PADDING, MATE_DISTANCE = LONGEST_INDEL + 50, 700
LONG_EXTENT = 50  # no locus is cut under an indel that reaches this far
MOST_EVENTS = 40

# A locus is at most three cells and two indels with their repeats long; a region three cells. An
# event is found by regions up to a window and a shift away, and these by the reads near them.
EVENT_MARGIN, REGION_MARGIN, REACH = 2000, 3200, 4200


class Locus(NamedTuple):
    events: list[Event]  # the best supported first
    seeds: list[Haplotype]  # events that assembly saw together
    extent: Stretch  # of its events, with their repeats
    origin: int  # the place of its contig
    limit: int
    padding: int
    is_circular: bool

    @property
    def longest_insertion(self) -> int:
        return max(0, *(event.growth for event in self.events))

    @property
    def longest_deletion(self) -> int:
        return max(0, *(-event.growth for event in self.events))


class Candidates:
    def __init__(
        self,
        pile: Pile,
        mates: UnmappedMates,
        bases: Array,
        intervals: CallingIntervals,
        circular: Collection[int],
    ) -> None:
        self.pile, self.mates, self.bases, self.genome = pile, mates, bases, bases.data
        self.intervals, self.circular = intervals, circular
        self.support = Counter[Event]()
        self.linked = defaultdict[Event, set[Haplotype]](set)

    def discover(self, sample: int, ploidy: int) -> None:
        snps = signals.likely_snps(self.pile, sample, self.bases, ploidy)
        gaps = signals.gaps_of(self.pile, sample)
        for place, base, reads in zip(*(column.tolist() for column in snps), strict=True):
            self._add((Event(place, place + 1, bytes([BASE_LETTERS[base]])),), reads)
        self._add_gaps(gaps, sample, ploidy)
        clips = np.sort(signals.clips_of(self.pile, sample))
        active = signals.active_positions(self.pile, sample, np.r_[gaps.place, clips], snps, ploidy)
        for region, origin, limit in self._regions(active):
            first, last = clips.searchsorted(region[1:])
            self._assemble(sample, region, origin, limit, bool(last - first >= signals.LEAST_READS))

    def loci(self) -> Iterator[Locus]:
        """Those that may hold a record of the intervals."""
        events = sorted(self.support, key=lambda event: (event.anchor, event))
        rows = [(e.anchor, extent_end(e, self.genome), bool(e.growth)) for e in events]
        columns = np.array(rows, np.int64).reshape(-1, 3).T
        near = self.intervals.locate(columns[0], EVENT_MARGIN)
        events = list(itertools.compress(events, near >= 0))
        anchors, ends, is_indel = (column[near >= 0] for column in columns)
        contig, _, _, origin, limit = (column[near[near >= 0]] for column in self.intervals)
        starts, ends = with_repeats(self.bases, anchors, np.minimum(ends, limit), origin, limit)
        padding = np.where(is_indel, INDEL_PADDING, SNP_PADDING)
        groups = runs(
            _leaders(anchors, ends, limit), starts - padding, ends + padding, origin, LOCUS_CELL
        )

        firsts = np.array([group.start for group in groups], np.int64)
        extents = (
            contig[firsts],
            np.minimum.reduceat(starts, firsts),
            np.maximum.reduceat(ends, firsts),
        )
        frames = origin[firsts], limit[firsts], np.maximum.reduceat(padding, firsts)
        is_wanted = np.logical_or.reduceat(self.intervals.locate(anchors) >= 0, firsts)
        table = np.column_stack([*extents, *frames]).tolist()
        for group, numbers in itertools.compress(zip(groups, table, strict=True), is_wanted):
            best = sorted(events[group], key=self.support.__getitem__, reverse=True)[:MOST_EVENTS]
            extent, (low, high, around) = Stretch(*numbers[:3]), numbers[3:]
            is_circular = extent.contig in self.circular
            yield Locus(best, self._seeds(best), extent, low, high, around, is_circular)

    def _seeds(self, events: Sequence[Event]) -> list[Haplotype]:
        bubbles = {bubble for event in events for bubble in self.linked.get(event, ())}
        return sorted({tuple(event for event in bubble if event in events) for bubble in bubbles})

    def _add(self, events: Haplotype, reads: int) -> None:
        for event in events:
            self.support[event] = max(self.support[event], reads)
            if len(events) > 1:
                self.linked[event].add(events)

    def _add_gaps(self, gaps: signals.Gaps, sample: int, ploidy: int) -> None:
        near = self.intervals.locate(gaps.place, REGION_MARGIN)
        columns = (column[near >= 0].tolist() for column in (*gaps, near))
        inserted, seen = self.pile.seq.values.data, Counter[tuple[Event, int]]()
        for place, length, at, stretch in zip(*columns, strict=True):
            seen[
                Event(place, place + max(-length, 0), bytes(inserted[at : at + max(length, 0)])),
                stretch,
            ] += 1
        reads = Counter[Event]()
        for (event, stretch), count in seen.items():
            for normal in normalized([event], self.genome, int(self.intervals.origin[stretch])):
                reads[normal] += count
        places = np.array([event.anchor for event in reads], np.int64)
        depth = depth_at(self.pile.of_sample(sample), places, places + 1)
        frequent = signals.is_frequent(np.array(list(reads.values())), depth, ploidy)
        for (event, count), is_frequent in zip(reads.items(), frequent.tolist(), strict=True):
            if is_frequent:
                self._add((event,), count)

    def _regions(self, places: Array) -> Iterator[tuple[Stretch, int, int]]:
        near = self.intervals.locate(places, REGION_MARGIN)
        places = places[near >= 0]
        contig, _, _, origin, limit = (column[near[near >= 0]] for column in self.intervals)
        for run in runs(
            places, places - REGION_PADDING, places + REGION_PADDING, origin, REGION_CELL
        ):
            at, last = run.start, int(places[run.stop - 1])
            yield (
                Stretch(int(contig[at]), int(places[at]), last + 1),
                int(origin[at]),
                int(limit[at]),
            )

    def _assemble(
        self, sample: int, region: Stretch, origin: int, limit: int, has_clips: bool
    ) -> None:
        padding = WIDE_PADDING if has_clips else WINDOW_PADDING
        first, last = region.start - padding, region.end + padding
        if region.contig in self.circular:
            window = around_circle(self.bases, first, last, origin, limit)
        else:
            first = max(first, origin)
            window = self.bases[first : min(last, limit)]
        around = max(region.start - MATE_DISTANCE, origin), min(region.end + MATE_DISTANCE, limit)
        mates = self.mates.between(sample, *around) if has_clips else NO_READS
        mapped = reads_for(self.pile, sample, region, LONGEST_INDEL * has_clips)
        spans, letters = assemble(self.pile, mapped, mates, window)
        for (start, end, length, reads), spelling in zip(spans.tolist(), letters, strict=True):
            found = events_between(window, start, end, spelling[:length])
            events = (Event(first + low, first + high, bases) for low, high, bases in found)
            # What lies across the origin is found from the reads that are aligned there.
            inside = [event for event in events if origin <= event.anchor and event.end <= limit]
            self._add(normalized(inside, self.genome, origin), reads)


def _leaders(anchors: Array, ends: Array, limits: Array) -> Array:
    """For each event, the anchor of the first long indel that it lies under or beside, or its own.

    Reads that cross such an indel's junction are misaligned at both of its ends.
    """
    reached = np.where(ends - anchors >= LONG_EXTENT, ends + INDEL_PADDING, anchors)
    reached = np.minimum(reached, limits - 1)
    return anchors[np.searchsorted(np.maximum.accumulate(reached), anchors)]
