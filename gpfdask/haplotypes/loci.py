"""Groups candidate events into loci. A locus holds those that are too close to be judged apart."""

import bisect
import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.calling_intervals import runs
from gpfdask.haplotypes.candidates import EVENT_MARGIN, Candidates
from gpfdask.haplotypes.events import Event, Haplotype, extent
from gpfdask.haplotypes.evidence import Cut
from gpfdask.haplotypes.pile import GenomeRange, longest_read_at
from gpfdask.haplotypes.tandem_repeats import with_repeats
from gpfdask.reads.adapter import FAR
from gpfdask.reads.ragged import Array

SNP_PADDING, INDEL_PADDING = 12, 25  # of reads around an event
CELL = 100
LONG_EXTENT = 50  # no locus is cut under an indel that reaches this far
LONGEST_WIDENING = 300
MOST_EVENTS = 40  # a locus with more is split or, if they all overlap, loses the weakest


class Locus(NamedTuple):
    events: list[Event]  # the best supported first
    seeds: list[Haplotype]  # events that assembly saw together
    extent: GenomeRange  # of its events, with the repeats of its indels
    origin: int  # the places of its contig's ends
    limit: int
    is_circular: bool
    cut: Cut
    longest_repeat: int  # of those that its events touch
    neighbours: list[int]  # the places of other loci's SNPs nearby
    unconfirmed: set[Event]  # insertions with a base that only one read has shown
    is_alone: bool  # no other locus reaches into it
    dropped: list[Event]  # those beyond the most that it can have
    shown: Sequence[set[Event]]  # by sample, if known: the events of its reads, here and elsewhere


def loci_of(candidates: Candidates, circular: Collection[int]) -> Iterator[Locus]:
    """The loci that may hold a record of the candidates' intervals."""
    intervals, support, genome = candidates.intervals, candidates.support, candidates.genome
    events = sorted(support, key=lambda event: (event.anchor, event))
    anchors = np.array([event.anchor for event in events], np.int64)
    near = intervals.locate(anchors, EVENT_MARGIN)
    events, anchors = list(itertools.compress(events, near >= 0)), anchors[near >= 0]
    contig, _, _, origin, limit = (column[near[near >= 0]] for column in intervals)
    growth = np.array([event.growth for event in events], np.int64)
    starts, ends = anchors.copy(), anchors + 1
    for at in np.flatnonzero(growth).tolist():
        starts[at], ends[at] = extent(events[at], genome, int(origin[at]), int(limit[at]))
    # Reads are not cut inside an indel's repeat, unless it is too long for them anyway.
    spanned = longest_read_at(candidates.pile, anchors) + np.maximum(-growth, 0)
    widest = np.minimum(spanned, LONGEST_WIDENING) * (growth != 0)
    starts, ends, repeat = with_repeats(candidates.bases, (starts, ends), (origin, limit), widest)
    padding = np.where(growth, INDEL_PADDING, SNP_PADDING)
    leaders = _leaders(anchors, ends, limit)
    close = runs(leaders, starts - padding, ends + padding, origin, CELL)
    groups = [part for group in close for part in _split(group, leaders, starts, ends, padding)]

    firsts, snps = np.array([g.start for g in groups], np.int64), anchors[growth == 0].tolist()
    shared = contig[firsts], origin[firsts], limit[firsts], np.minimum.reduceat(starts, firsts)
    most = (np.maximum.reduceat(column, firsts) for column in (ends, padding, repeat))
    # A record may lie anywhere in its locus, since a haplotype can be spelled anew.
    is_inside = np.max([intervals.locate(at) for at in (starts, anchors, ends - 1)], axis=0) >= 0
    columns = np.column_stack([*shared, *most])
    rows = zip(groups, columns.tolist(), _is_alone(columns[:, 3], columns[:, 4]), strict=True)
    for group, row, is_alone in itertools.compress(rows, np.logical_or.reduceat(is_inside, firsts)):
        number, low, high, start, end, around, longest = row
        ranked = sorted(events[group], key=support.__getitem__, reverse=True)
        best, dropped = ranked[:MOST_EVENTS], ranked[MOST_EVENTS:]
        own, is_circular = GenomeRange(number, start, end), number in circular
        cut = _cut(best, around, (-FAR, FAR) if is_circular else (low, high))
        others = _neighbours(snps, own, events[group])
        seeds, weak = candidates.seeds(best), {e for e in best if e.growth > 0 and support[e] < 2}
        about = own, low, high, is_circular, cut, longest, others, weak, is_alone
        yield Locus(best, seeds, *about, dropped, candidates.shown)


def _split(group: slice, leaders: Array, starts: Array, ends: Array, padding: Array) -> list[slice]:
    """Cut a group of too many events at its widest gap, near the middle if it can, and so on."""
    if (size := group.stop - group.start) <= MOST_EVENTS:
        return [group]
    is_free = (_gaps(starts[group], ends[group]) >= 0) & (np.diff(leaders[group]) > 0)
    gaps = _gaps(starts[group] - padding[group], ends[group] + padding[group])
    cuts = (np.flatnonzero(is_free) + 1).tolist()
    if not cuts:
        return [group]
    at = group.start + max(cuts, key=lambda at: (size <= 4 * at <= 3 * size, gaps[at - 1]))
    halves = slice(group.start, at), slice(at, group.stop)
    return [part for half in halves for part in _split(half, leaders, starts, ends, padding)]


def _gaps(starts: Array, ends: Array) -> Array:
    """After each of some intervals but the last: from the end of all so far to the next start."""
    return np.minimum.accumulate(starts[::-1])[::-1][1:] - np.maximum.accumulate(ends)[:-1]


def _is_alone(starts: Array, ends: Array) -> list[bool]:
    """Whether each of some intervals is clear of all before it, and of all after it."""
    is_gap = _gaps(starts, ends) >= 0
    return list((np.r_[True, is_gap] & np.r_[is_gap, True])[: len(starts)])


def _cut(events: list[Event], padding: int, ends: tuple[int, int]) -> Cut:
    growth = [0, *(event.growth for event in events)]
    return Cut(padding, max(growth), -min(growth), *ends)


def _neighbours(snps: list[int], extent: GenomeRange, events: list[Event]) -> list[int]:
    """Those of some sorted places that lie near a locus, but not among its sorted events."""
    first = bisect.bisect(snps, extent.start - LONGEST_WIDENING)
    near = snps[first : bisect.bisect(snps, extent.end + LONGEST_WIDENING, first)]
    low, high = events[0].anchor, events[-1].anchor
    return [place for place in near if not low <= place <= high]


def _leaders(anchors: Array, ends: Array, limits: Array) -> Array:
    """For each event, the anchor of the first long indel that it lies under or beside, or its own.

    Reads that cross such an indel's junction are misaligned at both of its ends.
    """
    reached = np.where(ends - anchors >= LONG_EXTENT, ends + INDEL_PADDING, anchors)
    reached = np.minimum(reached, limits - 1)
    return anchors[np.searchsorted(np.maximum.accumulate(reached), anchors)]
