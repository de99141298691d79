"""Tandem repeats of any unit up to the longest indel. A read rules an indel out only across one."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller.spans import widened
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE, Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH

SEED = 6  # the fewest bases that must repeat those one unit before
FLANK = 5  # beyond a repeat, that a read must reach
# A repeat that is cut off this far away is too long for any read, whatever lies beyond.
MARGIN = 2 * MAX_READ_LENGTH


class Repeats(NamedTuple):
    """In places and in order, with their flanks. Those that then overlap are joined."""

    start: Array
    end: Array


def repeats_near(spans: Spans, genome: Genome, longest_unit: int) -> Repeats:
    contig, start, end = widened(spans, MARGIN, MARGIN, genome.lengths)
    origin = genome.starts[contig]
    order = np.argsort(origin + start)
    return _repeats(genome.bases, (origin + start)[order], (origin + end)[order], longest_unit)


@kernel
def _repeats(bases: Array, starts: Array, ends: Array, longest_unit: int) -> Repeats:
    found = np.empty((2, (ends - starts).sum() // SEED + 1), np.int64)
    seen_at = np.full(1 << 2 * SEED, -1)  # where each seed ended last
    reached = np.zeros(longest_unit + 1, np.int64)  # by the unit's length
    count = 0
    for stretch in range(len(starts)):
        first, last, seed, known = starts[stretch], ends[stretch], 0, 0
        for at in range(first, last):
            base = BASE_CODES[bases[np.uint64(at)]]
            seed, known = (
                (seed << 2 | base & 3) & len(seen_at) - 1,
                (known + 1) * (base < OTHER_BASE),
            )
            if known < SEED:
                continue
            earlier, seen_at[seed] = seen_at[seed], at
            unit = at - earlier
            if unit <= longest_unit and earlier >= first and at >= reached[unit]:
                start, reached[unit] = _run(bases, at, unit, first, last)
                if 2 * (reached[unit] - start) >= unit:  # a copy and a half
                    low, high = max(start - unit - FLANK, first), min(reached[unit] + FLANK, last)
                    count = _add(found, count, low, high)
    return Repeats(found[0, :count].copy(), found[1, :count].copy())


@helper
def _run(bases: Array, at: int, unit: int, first: int, last: int) -> tuple[int, int]:
    """The stretch around a place in which each base is the same as the one a unit before."""
    start = end = at
    while start - unit > first and bases[start - 1] == bases[start - 1 - unit]:
        start -= 1
    while end < last and bases[end] == bases[end - unit]:
        end += 1
    return start, end


@helper
def _add(found: Array, count: int, start: int, end: int) -> int:
    while count and found[1, count - 1] > start:
        count -= 1
        start, end = min(start, found[0, count]), max(end, found[1, count])
    found[0, count], found[1, count] = start, end
    return count + 1


@helper
def first_after(places: Array, place: int) -> int:
    """The index of the first of some sorted places that is greater."""
    low, high = 0, len(places)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if places[middle] <= place else (low, middle)
    return low


@helper
def repeat_at(repeats: Repeats, place: int) -> tuple[int, int]:
    """The repeat, without its flanks, that a place lies in or beside. Else the place, twice."""
    index = first_after(repeats.end, place)
    if index < len(repeats.end) and repeats.start[index] < place:
        return repeats.start[index] + FLANK, repeats.end[index] - FLANK
    return place, place
