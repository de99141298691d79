"""Stretches of the genome that are covered to a given depth."""

from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.jit import kernel

WHOLE_RUNS, EACH_DEPTH, SUMMITS = range(3)


class Runs(NamedTuple):
    start: Array
    end: Array
    depth: Array  # the highest


class Extents(NamedTuple):
    """Of each group of intervals: what they span, and the length that all of them share."""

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
def extents(starts: Array, ends: Array, offsets: Array, members: Array) -> Extents:
    """No group may be empty."""
    size = len(offsets) - 1
    out = Extents(np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64))
    for group in range(size):
        first_start = last_start = starts[members[offsets[group]]]
        first_end = last_end = ends[members[offsets[group]]]
        for index in range(offsets[group] + 1, offsets[group + 1]):
            start, end = starts[members[index]], ends[members[index]]
            first_start, last_start = min(first_start, start), max(last_start, start)
            first_end, last_end = min(first_end, end), max(last_end, end)
        out.start[group], out.end[group] = first_start, last_end
        out.common[group] = max(first_end - last_start, 0)
    return out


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
