"""One sweep finds, for each anchor, the intervals that overlap it, lie near it or are nearest.

Its time grows with the intervals and with what is found, however long some of them are.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import FURTHEST, REVERSE, Array, Intervals
from gpfdask.intervals.sorting import sort_order
from gpfdask.jit import helper, kernel

BATCH = 1 << 17  # anchors, and about as many matches, at a time: they stay in the cache

UPSTREAM, ANYWHERE, DOWNSTREAM = -1, 0, 1


class Window(NamedTuple):
    """Distances are negative for intervals that overlap, and 0 for those that touch."""

    least: int = -FURTHEST
    most: int = FURTHEST
    side: int = ANYWHERE  # as seen along the anchor's strand


class Search(NamedTuple):
    among: Window
    nearest: int = 0  # how many to keep, with their ties; 0 keeps all
    then: Window = Window()  # what the nearest must satisfy
    tied_up_to: int = -FURTHEST  # all distances up to this one are equally near


OVERLAP = Search(Window(most=-1))
CLOSEST = Search(Window(), nearest=1, tied_up_to=-1)  # all that overlap, or else the nearest


class Pairing(NamedTuple):
    """Which runs of anchors meet which runs of the others. Each column has a row for a pair."""

    first_anchor: Array
    anchors_end: Array
    first_other: Array
    others_end: Array

    @staticmethod
    def of_runs(anchor_runs: Array, anchors: Array, other_runs: Array, others: Array) -> "Pairing":
        """`anchor_runs` and `other_runs` label the rows; `anchors` and `others` pair the labels."""
        return Pairing(*_bounds(anchor_runs, anchors), *_bounds(other_runs, others))


class Matches(NamedTuple):
    """Row `anchors[i]`, in pair `pairs[i]`, has `others[offsets[i]:offsets[i + 1]]`."""

    pairs: Array
    anchors: Array
    offsets: Array
    others: Array

    @property
    def rows(self) -> Array | slice:
        """The anchors, as a slice if they are of one pair, since that copies nothing."""
        if len(self.pairs) and self.pairs[0] == self.pairs[-1]:
            return slice(int(self.anchors[0]), int(self.anchors[-1]) + 1)
        return self.anchors

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    @property
    def owners(self) -> Array:
        """For each of the others, its i."""
        return owners_of(self.offsets)


class _Ends(NamedTuple):
    """The others again, each run sorted by end."""

    rows: Array
    end: Array


def matches(
    anchors: Intervals,
    others: Intervals,
    other_runs: Array,
    pairing: Pairing,
    search: Search = OVERLAP,
) -> Iterator[Matches]:
    """Every anchor of every pair, in order and in batches. Opposite strands do not match."""
    by_end = sort_order(other_runs, others.end) if search.among.most >= 0 else np.arange(0)
    ends = _Ends(by_end, others.end[by_end])
    room = BATCH + 1 + int((pairing.others_end - pairing.first_other).max(initial=0))
    pair = skipped = 0
    while pair < len(pairing.first_anchor):
        found, pair, skipped = _sweep(anchors, others, ends, pairing, search, pair, skipped, room)
        yield found


@kernel
def owners_of(offsets: Array) -> Array:
    """As `np.repeat` of 0, 1, 2 ... by the gaps between the offsets, but without branches."""
    owners = np.zeros(offsets[-1] + 1, np.int64)
    for offset in offsets[1:]:
        owners[offset] += 1
    return np.cumsum(owners[:-1])


def _bounds(runs: Array, labels: Array) -> tuple[Array, Array]:
    labels = labels.astype(runs.dtype)  # or NumPy would convert all of the runs
    return runs.searchsorted(labels), runs.searchsorted(labels, "right")


@kernel
def _sweep(
    anchors: Intervals,
    others: Intervals,
    ends: _Ends,
    pairing: Pairing,
    search: Search,
    pair: int,
    skipped: int,
    room: int,
) -> tuple[Matches, int, int]:
    """Go on from a pair, less its `skipped` anchors. Return a batch, and where to go on next."""
    pairs, rows = np.empty(BATCH, np.int64), np.empty(BATCH, np.int64)
    offsets, found = np.zeros(BATCH + 1, np.int64), np.empty(room, np.int64)
    out, spanning, count = Matches(pairs, rows, offsets, found), np.empty(room, np.int64), 0
    while pair < len(pairing.first_anchor):
        first, last = pairing.first_anchor[pair] + skipped, pairing.anchors_end[pair]
        run = pairing.first_other[pair], pairing.others_end[pair]
        done = _sweep_pair(anchors, first, last, others, ends, run, search, spanning, out, count)
        pairs[count : count + done] = pair
        count += done
        if first + done < last:
            skipped += done
            break
        pair, skipped = pair + 1, 0
    batch = Matches(pairs[:count], rows[:count], offsets[: count + 1], found[: offsets[count]])
    return batch, pair, skipped


@helper
def _sweep_pair(
    anchors: Intervals,
    first: int,
    last: int,
    others: Intervals,
    ends: _Ends,
    run: tuple[int, int],
    search: Search,
    spanning: Array,
    out: Matches,
    count: int,
) -> int:
    """Add anchors to the `count` that `out` has, until it is full. Return how many.

    Its steps are written out here, since a call that passes arrays costs more than a step.
    """
    starts, stops, strands = others
    window, nearest, found = search.among, search.nearest, out.others
    enough, gap = nearest or len(found), max(window.least, 0)
    wants_overlaps = window.least < 0 and window.side == ANYWHERE
    used, spanning_count = out.offsets[count], 0
    begun = ended = run[0]  # the first other that does not start, or end, before the anchor
    for row in range(first, last):
        if count == BATCH or used >= BATCH:
            return row - first
        start, end, strand = anchors.start[row], anchors.end[row], anchors.strand[row]
        side, own = -window.side if strand == REVERSE else window.side, used

        while begun < run[1] and starts[begun] < start:
            spanning[spanning_count] = begun
            spanning_count += wants_overlaps and stops[begun] > start
            begun += 1
        after = begun
        if wants_overlaps:
            kept = 0
            for other in spanning[:spanning_count]:
                if stops[other] > start:
                    spanning[kept], found[used] = other, other
                    kept += 1
                    distance = -min(stops[other] - start, end - starts[other])
                    used += strand * strands[other] >= 0 and _holds(window, distance)
            spanning_count = kept
            while after < run[1] and starts[after] < end:
                found[used] = after
                distance = -min(stops[after] - start, end - starts[after])
                used += strand * strands[after] >= 0 and distance < 0 and _holds(window, distance)
                after += 1

        if window.most >= 0 and used - own < enough:
            if side != DOWNSTREAM:
                while ended < run[1] and ends.end[ended] <= start - gap:
                    ended += 1
                index, limit, full = ended - 1, start - window.most, used + enough
                while index >= run[0] and ends.end[index] >= limit:
                    found[used] = ends.rows[index]
                    used += strand * strands[ends.rows[index]] >= 0
                    if used == full:
                        limit = ends.end[index]  # only ties may follow
                    index -= 1
            if side != UPSTREAM:
                if gap or not wants_overlaps:
                    after += np.searchsorted(starts[after : run[1]], end + gap)
                limit, full = end + window.most, used + enough
                while after < run[1] and starts[after] <= limit:
                    found[used] = after
                    # Two empty intervals at one place lie on both sides of each other.
                    is_seen = side == ANYWHERE and stops[after] == start
                    used += strand * strands[after] >= 0 and not is_seen
                    if used == full:
                        limit = starts[after]
                    after += 1

        if nearest and used > own:
            limit = FURTHEST
            if nearest == 1:
                for index in range(own, used):
                    other = found[index]
                    limit = min(limit, _distance(start, end, starts[other], stops[other]))
            elif used - own > nearest:
                limit = _ranked_distance(start, end, others, found[own:used], nearest)
            limit = max(limit, search.tied_up_to)
            side = -search.then.side if strand == REVERSE else search.then.side
            candidates, used = range(own, used), own
            for index in candidates:
                other = found[used] = found[index]
                distance = _distance(start, end, starts[other], stops[other])
                is_wanted = _lies(side, start, end, starts[other], stops[other])
                used += (distance <= limit) & _holds(search.then, distance) & is_wanted
        out.anchors[count], out.offsets[count + 1] = row, used
        count += 1
    return last - first


@helper
def _ranked_distance(start: int, end: int, others: Intervals, rows: Array, rank: int) -> int:
    distances = np.empty(len(rows), np.int64)
    for index, other in enumerate(rows):
        distances[index] = _distance(start, end, others.start[other], others.end[other])
    return np.sort(distances)[rank - 1]


@helper
def _lies(side: int, start: int, end: int, other_start: int, other_end: int) -> bool:
    return side == ANYWHERE or (other_end <= start if side == UPSTREAM else other_start >= end)


@helper
def _distance(start: int, end: int, other_start: int, other_end: int) -> int:
    """The gap or, for an overlap, minus the least shift that would part the two."""
    return max(other_start - end, start - other_end)


@helper
def _holds(window: Window, distance: int) -> bool:
    return (window.least <= distance) & (distance <= window.most)
