"""The intervals in which one task calls variants, and the grouping of places that lie close."""

import itertools
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array


class CallingIntervals(NamedTuple):
    """The intervals to call, as places. They are in order, and do not overlap."""

    contig: Array
    start: Array
    end: Array
    origin: Array  # the place of each interval's contig
    limit: Array  # and of its end

    @staticmethod
    def of(spans: Spans, genome: Genome) -> "CallingIntervals":
        origin = genome.starts[spans.contig]
        columns = spans.contig, origin + spans.start, origin + spans.end, origin
        order = np.argsort(origin + spans.start)
        return CallingIntervals(
            *(c[order] for c in (*columns, origin + genome.lengths[spans.contig]))
        )

    def locate(self, places: Array, margin: int = 0) -> Array:
        """For each place, an interval that it is near and on the same contig as; else -1."""
        if not len(self.start):
            return np.full(len(places), -1)
        starts = np.maximum(self.start - margin, self.origin)
        ends = np.minimum(self.end + margin, self.limit)
        found = np.searchsorted(starts, places, "right") - 1
        return np.where(places < ends[found], found, -1)


def runs(places: Array, lows: Array, highs: Array, origins: Array, cell: int) -> list[slice]:
    """Group places, which are in order, if their surroundings touch and share a contig.

    A group that crosses a whole cell of the contig's grid is cut at its widest gap there. That
    bounds a group's length, and whether two neighbours are grouped depends only on what is near.
    """
    if not len(places):
        return []
    apart = np.cumsum(np.r_[0, np.diff(origins) != 0]) << 16  # contigs, however they lie
    reached = np.maximum.accumulate(highs + apart)
    waiting = np.minimum.accumulate((lows + apart)[::-1])[::-1]
    gaps = np.r_[1, waiting[1:] - reached[:-1]]
    is_first = gaps > 0

    group, cells = np.cumsum(is_first) - 1, (places - origins) // cell
    first_cell, last_cell = cells[is_first][group], cells[np.roll(is_first, -1)][group]
    may_cut = (cells > first_cell) & (cells < last_cell) & np.r_[True, np.diff(places) > 0]
    by_cell = itertools.groupby(np.flatnonzero(may_cut).tolist(), lambda at: (group[at], cells[at]))
    for _, members in by_cell:
        is_first[max(members, key=lambda at: gaps[at])] = True
    bounds = [*np.flatnonzero(is_first).tolist(), len(places)]
    return [slice(first, last) for first, last in itertools.pairwise(bounds)]
