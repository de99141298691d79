"""Stretches of the genome that are covered to a given depth."""

from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.jit import helper, kernel

WHOLE_RUNS, EACH_DEPTH, SUMMITS = range(3)
BEYOND_ALL = np.iinfo(np.int64).max


class Runs(NamedTuple):
    start: Array
    end: Array
    depth: Array  # the highest


class Extents(NamedTuple):
    """Of the intervals that overlap each run: what they span, and the length that they share."""

    start: Array
    end: Array
    common: Array


@kernel
def covered_runs(starts: Array, ends: Array, least: int, most: int, shape: int) -> Runs:
    """The starts and the ends are each sorted, and `least` is at least 1.

    Whether a start or an end comes next cannot be predicted, so no branch depends on it.
    """
    room = 2 * len(starts)
    runs = Runs(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
    count = begun = ended = 0
    run_start = top = depth = earlier = 0
    start, end = _place_at(starts, 0), _place_at(ends, 0)
    while end < BEYOND_ALL:
        place = min(start, end)
        begun, ended = begun + (start <= end), ended + (end <= start)
        start, end, later = _place_at(starts, begun), _place_at(ends, ended), begun - ended
        if min(start, end) == place or later == depth:
            continue
        is_inside = (least <= depth) & (depth <= most)
        goes_on = (shape == WHOLE_RUNS) & is_inside & (least <= later) & (later <= most)
        if shape == SUMMITS:
            has_risen = earlier < depth
            is_inside &= (
                (has_risen or earlier > most) if later < depth else has_risen and later > most
            )
        at = np.uint64(count)
        runs.start[at], runs.end[at], runs.depth[at] = run_start, place, top
        count += is_inside & (not goes_on)
        run_start, top = (run_start, max(top, later)) if goes_on else (place, later)
        earlier, depth = depth, later
    return Runs(runs.start[:count], runs.end[:count], runs.depth[:count])


@kernel
def extents(starts: Array, ends: Array, run_starts: Array, run_ends: Array) -> Extents:
    """The intervals are sorted by start, and the runs are some of those that they cover."""
    size, run = len(run_starts), 0
    first_starts, first_ends = np.full(size, BEYOND_ALL), np.full(size, BEYOND_ALL)
    last_starts, last_ends = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        run += run < size and run_ends[run] <= start  # the usual step, without a branch
        while run < size and run_ends[run] <= start:
            run += 1
        at = np.uint64(run)
        while at < size and run_starts[at] < end:
            first_starts[at], last_starts[at] = min(first_starts[at], start), start
            first_ends[at], last_ends[at] = min(first_ends[at], end), max(last_ends[at], end)
            at += np.uint64(1)
    for run in range(size):
        first_ends[run] = max(first_ends[run] - last_starts[run], 0)
    return Extents(first_starts, last_ends, first_ends)


@kernel
def chained_to(cut: int, labels: Array, starts: Array, ends: Array) -> Array:
    """A mask of the intervals that reach the cut without a gap, alone or through others.

    They are sorted by label and start, and start before the cut. Each label has its own chains.
    """
    mask, first, reach = np.zeros(len(starts), np.bool_), 0, -1
    for row in range(len(starts)):
        first = row if starts[row] > reach else first
        reach = max(reach, ends[row])
        if row + 1 == len(starts) or labels[row + 1] != labels[row]:
            mask[first : row + 1] = reach >= cut
            reach = -1
    return mask


@helper
def _place_at(places: Array, row: int) -> int:
    return places[np.uint64(row)] if row < len(places) else BEYOND_ALL
