"""Makes events of the samples' segments, unless a junction has shown them, and genotypes all."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.sample_columns import MISSING, MOST_GQ
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.structural import genotypes
from gpfdask.structural.depth import Evidence, Segment
from gpfdask.structural.events import NO_JUNCTION, STEPS, WEAK_DEPTH, Event
from gpfdask.structural.genotypes import Genotypes
from gpfdask.structural.libraries import Cohort, Span

SLACK = 1000  # bases beyond a confidence interval, for ends to be the same
ALIKE = 0.8  # the share of each of two spans that lies in the other, if they are one event
EXPLAINED = 0.8  # the share of a segment that a sample's junctions must account for
MOBILE_ELEMENT = 8000  # the most bases that its new copies make too deep
OTHERS = 50  # samples without an event, that its frequency is taken among besides the run's
PRIVATE = 0.9  # of one carrier: a few targets often stray, and most events of one exome are its own
PARTIAL_GQ = 10  # of a haploid that has an event in most but not all of its cells
LEAST_CHANGE = 0.1  # of a tumour's depth, that a genotype without the event rules out


class SampleSegment(NamedTuple):
    """A segment of one sample."""

    segment: Segment
    sample: int

    @property
    def kind(self) -> str:
        return "DEL" if self.segment.ratio < 1 else "DUP"

    @property
    def span(self) -> Span:
        return self.segment.contig, self.segment.start.pos, self.segment.end.pos

    def is_like(self, start: int, end: int) -> bool:
        """Whether a span of the same contig may be the same event."""
        edges, (_, own_start, own_end) = (self.segment.start, self.segment.end), self.span
        shared = min(end, own_end) - max(start, own_start)
        has_its_ends = all(
            edge.lowest - SLACK <= pos <= edge.highest + SLACK
            for edge, pos in zip(edges, (start, end), strict=True)
        )
        longer = max(end - start, own_end - own_start)
        return shared >= ALIKE * longer or (has_its_ends and shared > 0)


def segments_in(cohort: Cohort, contigs: Array) -> Iterator[SampleSegment]:
    wanted = set(contigs.tolist())
    for number, sample in enumerate(cohort.samples):
        own = (segment for segment in sample.depth.segments if segment.contig in wanted)
        yield from (SampleSegment(segment, number) for segment in own)


def with_segments(events: Sequence[Event], cohort: Cohort, contigs: Array) -> Iterator[Event]:
    """The events of junctions in some contigs, and then those that only depth shows there."""
    events, found, made = list(events), list(segments_in(cohort, contigs)), []
    for kind in STEPS:
        own = sorted((one for one in found if one.kind == kind), key=lambda one: one.span)
        rows = [at for at, event in enumerate(events) if event.kind == kind and not event.filters]
        known = _Overlaps([(events[at].contig, events[at].start, events[at].end) for at in rows])
        unexplained = []
        for one in own:
            near = [rows[at] for at in known.of(one.span)]
            if same := [at for at in near if one.is_like(events[at].start, events[at].end)]:
                if not any(events[at].genotypes.copies[one.sample] > 0 for at in same):
                    events[same[0]] = _with_carrier(events[same[0]], one)
            elif not _is_explained(one, [events[at] for at in near]):
                unexplained.append(one)
        made.append(_events_of(unexplained, own, cohort))
    return itertools.chain(events, *made)


def _events_of(
    unexplained: list[SampleSegment], of_their_kind: list[SampleSegment], cohort: Cohort
) -> Iterator[Event]:
    segments = _Overlaps([one.span for one in of_their_kind])
    clusters = list(_clusters(unexplained))
    depths = cohort.depths_in(members[0].span for members in clusters)
    for members, depth in zip(clusters, depths, strict=True):
        others = [of_their_kind[at] for at in segments.of(members[0].span)]
        yield _event(members, others, depth, cohort)


class _Overlaps:
    """Finds which of some spans overlap another."""

    def __init__(self, spans: Sequence[Span]) -> None:
        contig, start, end = np.array(spans, np.int64).reshape(-1, 3).T
        self.order = coordinate(contig, start).argsort(kind="stable")
        self.starts, self.ends = (coordinate(contig, edge)[self.order] for edge in (start, end))
        self.farthest = np.maximum.accumulate(self.ends)

    def of(self, span: Span) -> list[int]:
        start, end = ((span[0] << 32) + pos for pos in span[1:])
        near = slice(self.farthest.searchsorted(start, "right"), self.starts.searchsorted(end))
        return np.sort(self.order[near][self.ends[near] > start]).tolist()


def _is_explained(one: SampleSegment, near: Sequence[Event]) -> bool:
    """Whether it is a part of the sample's events of junctions, or is made up of several."""
    contig, start, end = one.span
    carried = [event for event in near if event.genotypes.copies[one.sample] > 0]
    spans = [(contig, max(event.start, start), min(event.end, end)) for event in carried]
    covered = Spans(*np.array(spans, np.int64).reshape(-1, 3).T).merged()
    return bool((covered.end - covered.start).sum() >= EXPLAINED * (end - start))


def _with_carrier(event: Event, one: SampleSegment) -> Event:
    """Depth shows the event in a sample that has too few reads across its junction."""
    called = event.genotypes
    if not one.segment.is_sure:
        return event
    assert event.depth
    shown = genotypes.by_depth(event.depth, called.ploidy, STEPS[event.kind])
    own = _as_carriers(Genotypes.of(shown, called.ploidy), [one])
    is_own = np.arange(len(called.ploidy)) == one.sample
    columns = (np.where(is_own, new, old) for new, old in zip(own, called, strict=True))
    return dataclasses.replace(event, genotypes=Genotypes._make(columns))


def _clusters(found: Sequence[SampleSegment]) -> Iterator[list[SampleSegment]]:
    """Group the segments of one event, with the surest first."""
    overlaps, is_taken = _Overlaps([one.span for one in found]), np.zeros(len(found), bool)
    ranks = [(one.segment.is_partial, -one.segment.quality) for one in found]
    for at in sorted(range(len(found)), key=ranks.__getitem__):
        if is_taken[at]:
            continue
        _, start, end = found[at].span
        near = (row for row in overlaps.of(found[at].span) if row != at and not is_taken[row])
        rows = [at, *(row for row in near if found[row].is_like(start, end))]
        is_taken[rows] = True
        yield [found[row] for row in rows]


def _event(
    members: list[SampleSegment], overlapping: list[SampleSegment], depth: Evidence, cohort: Cohort
) -> Event:
    (best, _), kind, (contig, start, end) = members[0], members[0].kind, members[0].span
    ploidy = cohort.ploidy_at(contig, (start + end) // 2)
    logs = _likelihoods(depth, ploidy, STEPS[kind], members, cohort)
    called = _as_carriers(Genotypes.of(logs, ploidy), members)
    # Depth cannot tell whether a sample has this event too, where another has changed its copies.
    others = {one.sample for one in overlapping} - {one.sample for one in members}
    is_unknown = np.isin(np.arange(len(ploidy)), list(others)) & (called.copies > 0)
    called.copies[is_unknown], called.quality[is_unknown] = MISSING, 0
    filters = [WEAK_DEPTH] * (not best.is_sure)
    is_in_the_open = not (best.start.is_hidden or best.end.is_hidden)
    is_in_the_open &= cohort.samples[members[0].sample].depth.profile.is_shotgun
    filters += [NO_JUNCTION] * (kind == "DUP" and is_in_the_open and end - start < MOBILE_ELEMENT)
    ranges = best.start.interval, best.end.interval
    return Event(kind, contig, start, end, called, best.quality, tuple(filters), *ranges, depth)


def _likelihoods(
    depth: Evidence, ploidy: Array, step: int, members: list[SampleSegment], cohort: Cohort
) -> Array:
    """By sample and copies of the event. One whose depth did not find it needs more to have it."""
    logs = genotypes.by_depth(depth, ploidy, step)
    if logs.shape[1] > 1:
        # A tumour whose depth is nearest to the normal one may have it in some of its cells.
        change = (step * (np.nan_to_num(depth.ratio, nan=1) - 1)).clip(LEAST_CHANGE)
        in_some = depth.likelihoods((1 + step * change)[:, None])[:, 0]
        rows = (logs[:, 0] == 0) & cohort.is_tumour
        logs[rows, 1] = np.maximum(logs[rows, 1], in_some[rows])
        is_doubted = logs[:, 1:].max(axis=1) > logs[:, 0]
        is_doubted[[one.sample for one in members]] = False
        is_on_targets = np.array([not one.depth.profile.is_shotgun for one in cohort.samples])
        carriers = len(members) - PRIVATE * is_on_targets[is_doubted, None]
        logs[is_doubted, 1:] += np.log10(carriers / (len(ploidy) + OTHERS))
    return logs


def _as_carriers(called: Genotypes, members: Sequence[SampleSegment]) -> Genotypes:
    """Those that have it in only some of their cells get one copy.

    That would be all of a haploid's, so its genotype is unsure, or missing if most cells lack it.
    """
    for segment, sample in members:
        if segment.is_partial:
            has_it = abs(segment.ratio - 1) >= 0.5
            called.copies[sample] = 1 if has_it else MISSING
            called.quality[sample] = PARTIAL_GQ * has_it
        elif called.copies[sample] < 1 and called.ploidy[sample]:
            called.copies[sample], called.quality[sample] = 1, min(segment.quality, MOST_GQ)
    return called
