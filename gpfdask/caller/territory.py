"""The stretches that one task calls, in places, and the grouping of what lies in them."""

import itertools
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array


class Territory(NamedTuple):
    """Stretches that do not overlap, in the order of their places."""

    contig: Array
    start: Array
    end: Array
    origin: Array  # the place of each stretch's contig
    limit: Array  # and of its end

    @staticmethod
    def of(spans: Spans, genome: Genome) -> "Territory":
        origin = genome.starts[spans.contig]
        columns = spans.contig, origin + spans.start, origin + spans.end, origin
        order = np.argsort(origin + spans.start)
        return Territory(*(c[order] for c in (*columns, origin + genome.lengths[spans.contig])))

    def locate(self, places: Array, margin: int = 0) -> Array:
        """For each place, a stretch that it is near and on the same contig as; else -1."""
        if not len(self.start):
            return np.full(len(places), -1)
        starts, ends = (
            np.maximum(self.start - margin, self.origin),
            np.minimum(self.end + margin, self.limit),
        )
        found = np.searchsorted(starts, places, "right") - 1
        return np.where(places < ends[found], found, -1)


def runs(
    starts: Array, ends: Array, origins: Array, padding: Array | int, cell: int
) -> list[slice]:
    """Group stretches, given by their starts, that touch once padded and share a contig.

    A group that crosses a whole cell of the contig's grid is cut at its widest gap there. That
    bounds a group's length, and whether two neighbours are grouped depends only on what is near.
    """
    if not len(starts):
        return []
    # Keep contigs apart, however they lie in the genome.
    shift = np.cumsum(np.r_[0, np.diff(origins) != 0]) << 16
    reached = np.maximum.accumulate(ends + shift + padding)
    waiting = np.minimum.accumulate((starts + shift - padding)[::-1])[::-1]
    gaps = np.r_[1, waiting[1:] - reached[:-1]]
    is_first = gaps > 0
    group, cells = np.cumsum(is_first) - 1, (starts - origins) // cell
    firsts = np.flatnonzero(is_first)
    lasts = np.r_[firsts[1:], len(starts)] - 1
    is_inner = (cells > cells[firsts][group]) & (cells < cells[lasts][group])
    inner = np.flatnonzero(is_inner & np.r_[True, np.diff(starts) > 0])
    for _, members in itertools.groupby(inner.tolist(), lambda at: (group[at], cells[at])):
        is_first[max(members, key=gaps.__getitem__)] = True
    return list(
        itertools.starmap(
            slice, itertools.pairwise([*np.flatnonzero(is_first).tolist(), len(starts)])
        )
    )
