"""The search for the haplotypes that each sample carries at a locus."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.best_genotypes import best_genotypes
from gpfdask.haplotypes.alignment import events_between
from gpfdask.haplotypes.circles import around_circle
from gpfdask.haplotypes.events import (
    Event,
    Haplotype,
    masked,
    normalized,
    odds_against,
    spell,
    with_events,
)
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pairhmm import Segments, likelihoods
from gpfdask.haplotypes.read_haplotypes import ANCHOR, spanning_spellings
from gpfdask.haplotypes.thresholds import Thresholds
from gpfdask.jit import kernel
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array, Ragged

MOST_COMBINATIONS = 24
MOST_HAPLOTYPES = 300
MOST_EVENTS = 63  # each is a bit of a mask
LONGEST_FLANK, SPARE = 100, 3
CLOSE = 20
MAPPABLE = 20  # bases of a read, by which an aligner places it
SHORTEST_LOSSY = 2 * MAPPABLE
# The search is lenient, and leaves it to the genotyper to turn doubtful events down.
SHARE_OF_ODDS = 0.8
ADJACENT, FURTHER_CHANGE = 2, 15.0  # bases between two changes, and the odds against the second
CODES = BASE_CODES.tobytes()


class Pool:
    """The haplotypes of a locus that have been scored, each spelling once."""

    def __init__(self, locus: Locus, bases: Array, segments: Segments, read_lengths: Array) -> None:
        self.bases, self.genome, self.segments = bases, bases.data, segments
        self.starts = read_lengths + float(locus.extent.end - locus.extent.start)
        self._read_lengths = read_lengths
        self._has_indels, flank = locus.cut.has_indels, _flank(locus, segments)
        self.start = max(locus.extent.start - flank, locus.origin)
        self.end = min(locus.extent.end + flank, locus.limit)
        self._before = self._after = b""  # what a circle has beyond the ends of its contig
        if locus.is_circular:
            circle = locus.origin, locus.limit
            before = around_circle(bases, locus.extent.start - flank, self.start, *circle)
            after = around_circle(bases, self.end, locus.extent.end + flank, *circle)
            self._before, self._after = before.tobytes(), after.tobytes()
        # Whichever base a read has at another locus's SNP, it says nothing of this locus.
        self._neighbours = [at for at in locus.neighbours if self.start <= at < self.end]
        self.haplotypes: list[Haplotype] = []
        self.logs = np.empty((0, segments.bases.size))  # by haplotype and read
        self._by_spelling: dict[bytes, int] = {}
        self._numbers: dict[Haplotype, int] = {}

    @cached_property
    def mean_starts(self) -> float:
        """At how many bases of the reference a read can start, and still touch the locus."""
        return float(self.starts.sum()) / len(self.starts) if len(self.starts) else np.inf

    def added_starts(self, events: Iterable[Event]) -> int:
        """How many starts of reads some events add to the locus, or take away.

        Reads that lie nearly all in new bases do not map, unlike those in a copy.
        """
        total = 0
        for event in events:
            is_lossy = event.growth > SHORTEST_LOSSY and not self._is_copy(event)
            total += min(event.growth, self._most_mapped) if is_lossy else event.growth
        return total

    @cached_property
    def _most_mapped(self) -> int:
        length = int(self._read_lengths.sum()) // max(len(self._read_lengths), 1)
        return max(length - 2 * MAPPABLE, SHORTEST_LOSSY)

    def _is_copy(self, insertion: Event) -> bool:
        word = insertion.bases[insertion.growth // 2 :][:MAPPABLE]
        return word in bytes(self.genome[self.start : self.end])

    @property
    def room(self) -> int:
        """How many more haplotypes a search may score."""
        return max(MOST_HAPLOTYPES - len(self.haplotypes), 0)

    def has(self, spelling: bytes) -> bool:
        return spelling in self._by_spelling

    def unscored(self, haplotypes: Iterable[Haplotype]) -> list[Haplotype]:
        return [h for h in dict.fromkeys(haplotypes) if h not in self._numbers]

    def numbers(self, haplotypes: Sequence[Haplotype]) -> list[int]:
        """The rows of some haplotypes in `logs`. The new ones are scored first."""
        new = []
        for haplotype in haplotypes:
            if haplotype not in self._numbers:
                spelling = spell(haplotype, self.genome, self.start, self.end)
                if spelling not in self._by_spelling:
                    self._by_spelling[spelling] = len(self.haplotypes)
                    self.haplotypes.append(haplotype)
                    letters = masked(spelling, haplotype, self.start, self._neighbours)
                    new.append(self._before + letters + self._after)
                self._numbers[haplotype] = self._by_spelling[spelling]
        if new:
            codes = np.frombuffer(bytearray(b"".join(new).translate(CODES)), np.uint8)
            offsets = np.array([0, *itertools.accumulate(map(len, new))])
            logs = likelihoods(self.segments, Ragged(codes, offsets))
            window = len(self._before) + self.end - self.start + len(self._after)
            if self._has_indels:
                added = np.array([self.added_starts(h) for h in self.haplotypes[-len(new) :]])
                _rescale(logs, np.diff(offsets) / window, self.starts, added)
            self.logs = np.concatenate([self.logs, logs]) if len(self.logs) else logs
        return [self._numbers[haplotype] for haplotype in haplotypes]


def _flank(locus: Locus, segments: Segments) -> int:
    """How many bases of the reference a haplotype needs on each side, for all reads to fit on it.

    A read that was aligned without a gap overshoots by the gap's length, or at most by its own.
    """
    padding, insertion, deletion, _, _ = locus.cut
    if not locus.cut.has_indels:
        return padding + SPARE
    by_start = {event.start: -event.growth for event in sorted(locus.events) if not event.bases}
    overshoot = insertion + max(deletion, min(sum(by_start.values()), LONGEST_FLANK))
    longest_read = int(segments.bases.lengths.max(initial=padding))
    return SPARE + min(padding + overshoot, longest_read)


def search(
    locus: Locus, pool: Pool, locus_reads: LocusReads, ploidy: Array, thresholds: Thresholds
) -> list[list[Haplotype]]:
    """Each sample's likeliest haplotypes, among those that candidates or whole reads spell."""
    best = _climb(locus, pool, locus_reads, ploidy)
    is_complex = len(locus.events) > 1 and locus.cut.has_indels and locus.is_alone
    if is_complex and (seeds := _untried(locus, pool, locus_reads, thresholds)):
        events = list(dict.fromkeys(itertools.chain(locus.events, *seeds)))
        if len(events) <= MOST_EVENTS and pool.room:
            locus = locus._replace(events=events, seeds=[*seeds, *locus.seeds])
            best = _climb(locus, pool, locus_reads, ploidy)
    return [[_as_aligned(haplotype, locus, pool) for haplotype in own] for own in best]


def _untried(
    locus: Locus, pool: Pool, locus_reads: LocusReads, thresholds: Thresholds
) -> list[Haplotype]:
    """The haplotypes that spanning reads spell, and that the pool lacks."""
    (_, start, end), genome = locus.extent, pool.genome
    before, after = bytes(genome[pool.start : start]), bytes(genome[end : pool.end])
    anchors, window = (before[-ANCHOR:], after[:ANCHOR]), bytes(genome[pool.start : pool.end])
    if any(
        len(anchor) < ANCHOR or window.find(anchor) != window.rfind(anchor) for anchor in anchors
    ):
        return []
    spellings = spanning_spellings(pool.segments, locus_reads.bounds.tolist(), anchors, thresholds)
    untried = [whole for own in spellings if not pool.has(whole := before + own + after)]
    return [found for spelling in untried if (found := _aligned(spelling, locus, pool))]


def _climb(
    locus: Locus, pool: Pool, locus_reads: LocusReads, ploidy: Array
) -> list[list[Haplotype]]:
    """Start from the seeds and the simple combinations; then add or drop one event at a time."""
    bits = {event: 1 << number for number, event in enumerate(locus.events)}
    costs = np.array([SHARE_OF_ODDS * _odds(event, locus, pool.genome) / 10 for event in bits])
    proposed = [(), *((event,) for event in locus.events)]
    if len(bits) > 1:
        everything = with_events((), reversed(locus.events))
        proposed += [*locus.seeds, everything, *_combinations(locus.events)]
        if len(locus.shown) > 1:
            proposed += [with_events((), reversed(own.events)) for own in _by_sample(locus)]
    best: list[list[Haplotype]] = []
    while proposed := pool.unscored(proposed)[: pool.room]:
        pool.numbers(proposed)
        masks = np.array([sum(map(bits.__getitem__, haplotype)) for haplotype in pool.haplotypes])
        chosen = best_genotypes(pool.logs, locus_reads, ploidy, masks, costs).tolist()
        best = [
            [pool.haplotypes[number] for number in numbers if number >= 0] for numbers in chosen
        ]
        if len(bits) == 1:
            break
        proposed = _next_steps(best, locus, pool)
    return best


def _next_steps(best: list[list[Haplotype]], locus: Locus, pool: Pool) -> list[Haplotype]:
    """The neighbours of the best haplotypes. Short of room, a sample tries its own events only."""
    found = pool.unscored(neighbours(itertools.chain(*best), locus))
    if len(locus.shown) < 2 or 2 * len(found) <= pool.room:
        return found
    return list(itertools.chain(*map(neighbours, best, _by_sample(locus))))


def _by_sample(locus: Locus) -> Iterator[Locus]:
    """The locus, with only the events and seeds that each sample's own reads show."""
    for shown in locus.shown:
        events = [event for event in locus.events if event in shown]
        yield locus._replace(events=events, seeds=list(filter(shown.issuperset, locus.seeds)))


def _odds(event: Event, locus: Locus, genome: memoryview) -> float:
    """The Phred odds against an event. Changes side by side are mostly made by one mutation."""
    odds = odds_against(event, genome)
    for seed in locus.seeds:
        if event in seed[1:] and event.start - seed[seed.index(event) - 1].end <= ADJACENT:
            return min(odds, FURTHER_CHANGE)
    return odds


def _as_aligned(haplotype: Haplotype, locus: Locus, pool: Pool) -> Haplotype:
    """Write a haplotype with the events that GATK would, where several sets spell it.

    Events that lie far apart stay as they are: they are likelier than one long, odd indel.
    """
    if len(haplotype) < 2 or not any(event.growth for event in haplotype):
        return haplotype
    aligned = _aligned(spell(haplotype, pool.genome, pool.start, pool.end), locus, pool)
    changed = [event.anchor for event in {*aligned} ^ {*haplotype}]
    return aligned if aligned and changed and max(changed) - min(changed) <= CLOSE else haplotype


def _aligned(spelling: bytes, locus: Locus, pool: Pool) -> Haplotype:
    """The events of a spelling of the pool's window. None at all, unless they lie in the locus."""
    letters = np.frombuffer(bytearray(spelling), np.uint8)
    found = events_between(pool.bases, pool.start, pool.end, letters)
    events = normalized(found, pool.genome, locus.origin)
    fits = all(locus.extent.start <= e.anchor and e.end <= locus.extent.end for e in events)
    return events if fits and spell(events, pool.genome, pool.start, pool.end) == spelling else ()


def _combinations(events: Sequence[Event]) -> list[Haplotype]:
    """The haplotypes that can be made of the first few events."""
    haplotypes: list[Haplotype] = [()]
    for event in events:
        more = list(dict.fromkeys([*haplotypes, *(with_events(h, [event]) for h in haplotypes)]))
        if len(more) > MOST_COMBINATIONS:
            break
        haplotypes = more
    return haplotypes


def neighbours(haplotypes: Iterable[Haplotype], locus: Locus) -> list[Haplotype]:
    """The haplotypes with one event more or less, or with the events of one seed."""
    found: list[Haplotype] = []
    for haplotype in dict.fromkeys(haplotypes):
        for event in locus.events:
            is_there = event in haplotype
            found.append(
                tuple(e for e in haplotype if e != event)
                if is_there
                else with_events(haplotype, [event])
            )
        found += [with_events(haplotype, seed) for seed in locus.seeds]
    return found


@kernel
def _rescale(logs: Array, lengths: Array, starts: Array, added: Array) -> None:
    """Correct the likelihoods for the lengths of the haplotypes.

    A read's chance is spread over the bases at which it could start and still touch the locus.
    The pair-HMM spreads it over the haplotype, whose flanks are arbitrary. Only with the true
    number does the share of reads across a duplication's junction tell one copy from two.
    `starts` has that number for each read, on the reference. By haplotype, `added` is what it adds
    to that, and `lengths` its length over the reference's.
    """
    for haplotype in range(len(logs)):
        for read in range(len(starts) if added[haplotype] or lengths[haplotype] != 1 else 0):
            ratio = lengths[haplotype] * starts[read] / (starts[read] + added[haplotype])
            logs[haplotype, read] += np.log10(ratio)
