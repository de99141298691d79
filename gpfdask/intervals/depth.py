"""Stretches of the genome that are covered to a given depth."""

from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.jit import kernel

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
    """The starts and the ends are each sorted, and `least` is at least 1."""
    room = 2 * len(starts)
    runs = Runs(np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64))
    count = begun = ended = 0
    run_start = top = depth = earlier = 0
    while ended < len(ends):
        place = min(starts[begun], ends[ended]) if begun < len(starts) else ends[ended]
        while begun < len(starts) and starts[begun] == place:
            begun += 1
        while ended < len(ends) and ends[ended] == place:
            ended += 1
        later = begun - ended
        if later == depth:
            continue
        is_inside = least <= depth <= most
        if shape == WHOLE_RUNS and is_inside and least <= later <= most:
            top = max(top, later)
        else:
            has_risen = earlier < depth
            is_summit = (
                (has_risen or earlier > most) if later < depth else has_risen and later > most
            )
            runs.start[count], runs.end[count], runs.depth[count] = run_start, place, top
            count += is_inside and (shape != SUMMITS or is_summit)
            run_start, top = place, later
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
