"""Finds candidate events, in the alignments and by assembly."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes import signals
from gpfdask.haplotypes.alignment import events_between
from gpfdask.haplotypes.assembly import assemble, reads_for
from gpfdask.haplotypes.calling_intervals import CallingIntervals, runs
from gpfdask.haplotypes.circles import around_circle
from gpfdask.haplotypes.clips import clipped_changes
from gpfdask.haplotypes.events import (
    LONGEST_INDEL,
    Event,
    Haplotype,
    normalized,
)
from gpfdask.haplotypes.pile import GenomeRange, Pile, depth_at
from gpfdask.haplotypes.unmapped_mates import NO_READS, UnmappedMates
from gpfdask.reads.genome import BASE_LETTERS
from gpfdask.reads.ragged import Array

GAP = b"NNNNN"  # in the reference
REGION_CELL = 100
REGION_PADDING = 25
WINDOW_PADDING = 150  # of the reference around a region that is assembled
# Clipped reads may go on at the far end of the longest indel, and have mates inside it.
WIDE_PADDING, MATE_DISTANCE = LONGEST_INDEL + 50, 700

# A locus, with its neighbours, is at most three cells and two indels with their repeats long; a
# region three cells. An event is found by regions up to a window and a shift away, and these by the
# reads near them.
EVENT_MARGIN, REGION_MARGIN, REACH = 2700, 3900, 4900


class Window(NamedTuple):
    """The reference around an active region."""

    bases: Array
    start: int  # a place, like the ends of its contig
    origin: int
    limit: int


class Candidates:
    """Collects the events that some samples' reads suggest, with the reads that support each."""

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
        self.shown: list[set[Event]] = []  # the events of each sample, in the order of `discover`

    def discover(self, sample: int, ploidy: int) -> None:
        self.shown.append(set())
        snps = signals.likely_snps(self.pile, sample, self.bases, ploidy)
        gaps = signals.gaps_of(self.pile, sample)
        for place, base, reads in zip(*(column.tolist() for column in snps), strict=True):
            self._add((Event(place, place + 1, bytes([BASE_LETTERS[base]])),), reads)
        self._add_gaps(gaps, sample, ploidy)
        clips = np.sort(signals.clips_of(self.pile, sample))
        active = signals.active_positions(self.pile, sample, np.r_[gaps.place, clips], snps, ploidy)
        for region, origin, limit in self._regions(active):
            first, last = clips.searchsorted(region[1:])
            has_clips = bool(last - first >= self.pile.thresholds.least_reads)
            self._assemble(sample, region, origin, limit, has_clips)

    def seeds(self, events: Sequence[Event]) -> list[Haplotype]:
        """The sets of some events that were seen together."""
        bubbles = {bubble for event in events for bubble in self.linked.get(event, ())}
        return sorted({tuple(event for event in bubble if event in events) for bubble in bubbles})

    def _add(self, events: Haplotype, reads: int) -> None:
        if self.shown:
            self.shown[-1].update(events)
        for event in events:
            self.support[event] = max(self.support[event], reads)
            if len(events) > 1:
                self.linked[event].add(events)

    def _add_gaps(self, gaps: signals.Gaps, sample: int, ploidy: int) -> None:
        near = self.intervals.locate(gaps.place, REGION_MARGIN)
        columns = (column[near >= 0].tolist() for column in (*gaps, near))
        inserted = self.pile.seq.values.data
        seen = Counter(
            (place, length, bytes(inserted[at : at + length]) if length > 0 else b"", stretch)
            for place, length, at, stretch in zip(*columns, strict=True)
        )
        reads = Counter[Event]()
        for (place, length, bases, stretch), count in seen.items():
            event = Event(place, place + max(-length, 0), bases)
            for normal in normalized([event], self.genome, int(self.intervals.origin[stretch])):
                reads[normal] += count
        places = np.array([event.anchor for event in reads], np.int64)
        depth = depth_at(self.pile.of_sample(sample), places, places + 1)
        counts = np.array(list(reads.values()))
        frequent = signals.is_frequent(counts, depth, ploidy, self.pile.thresholds)
        for (event, count), is_frequent in zip(reads.items(), frequent.tolist(), strict=True):
            if is_frequent:
                self._add((event,), count)

    def _regions(self, places: Array) -> Iterator[tuple[GenomeRange, int, int]]:
        near = self.intervals.locate(places, REGION_MARGIN)
        places = places[near >= 0]
        contig, _, _, origin, limit = (column[near[near >= 0]] for column in self.intervals)
        for run in runs(
            places, places - REGION_PADDING, places + REGION_PADDING, origin, REGION_CELL
        ):
            at, last = run.start, int(places[run.stop - 1])
            yield (
                GenomeRange(int(contig[at]), int(places[at]), last + 1),
                int(origin[at]),
                int(limit[at]),
            )

    def _assemble(
        self, sample: int, region: GenomeRange, origin: int, limit: int, has_clips: bool
    ) -> None:
        padding = WIDE_PADDING if has_clips else WINDOW_PADDING
        first, last = region.start - padding, region.end + padding
        if region.contig in self.circular:
            bases = around_circle(self.bases, first, last, origin, limit)
        else:
            first = max(first, origin)
            bases = self.bases[first : min(last, limit)]
        around = max(region.start - MATE_DISTANCE, origin), min(region.end + MATE_DISTANCE, limit)
        mates = self.mates.between(sample, *around) if has_clips else NO_READS
        mapped = reads_for(self.pile, sample, region, LONGEST_INDEL * has_clips)
        spans, letters = assemble(self.pile, mapped, mates, bases)
        window = Window(bases, first, origin, limit)
        for (start, end, length, reads), spelling in zip(spans.tolist(), letters, strict=True):
            self._add(self._events(window, start, end, spelling[:length]), reads)
        if has_clips:
            self._add_clips(mapped, window)

    def _add_clips(self, reads: Array, window: Window) -> None:
        changes = clipped_changes(self.pile, reads, window.bases, window.start, window[2:])
        bases, found = self.pile.seq.values.data, Counter[Haplotype]()
        seen = Counter((start, end, bytes(bases[a:b])) for start, end, a, b in changes.tolist())
        for (start, end, new), count in seen.items():
            spelling = np.frombuffer(bytearray(new + window.bases[end:start].tobytes()), np.uint8)
            found[self._events(window, start, max(start, end), spelling)] += count
        for events, count in found.items():
            if signals.is_frequent(count, len(reads), 2, self.pile.thresholds):
                self._add(events, count)

    def _events(self, window: Window, start: int, end: int, spelling: Array) -> Haplotype:
        """The events that turn a part of a window into another spelling."""
        if GAP in window.bases[start:end].tobytes():  # what fills it would pass for insertions
            return ()
        found = events_between(window.bases, start, end, spelling)
        events = (Event(window.start + a, window.start + b, bases) for a, b, bases in found)
        # What lies across the origin is found from the reads that are aligned there.
        inside = [e for e in events if window.origin <= e.anchor and e.end <= window.limit]
        return normalized(inside, self.genome, window.origin)
