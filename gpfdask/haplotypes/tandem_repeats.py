"""Tandem repeats with units of up to the longest indel, whose copies may differ by a few bases.

Only a read that spans a repeat can tell how many copies it has, and where in it a change lies.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array

SEED = 6  # the fewest bases in a row that must repeat those one unit before
LONG_SEED = 12  # as many as any unit needs, since they are no chance
MISMATCH_COST, LONGEST_DROP = 5, 20  # of the extension of a seed, where a match scores 1
LONGEST_EXTENSION = 300
FLANK = 5  # bases beyond a repeat, that a read must reach to span it
SLIPPERY = 8  # a read that is cut inside a repeat this long could be placed in several ways
NEAR = 4  # bases between a repeat and a change that touches it
SURROUNDINGS = 400  # bases on each side of a change, in which its repeats are sought


class Repeats(NamedTuple):
    """The starts and ends of some repeats."""

    start: Array
    end: Array


@helper
def find_repeats(bases: Array, found: Array) -> int:
    """Write the start, end and period of each repeat to the rows of `found`, and count them.

    A repeat has at least a copy and a half. Those with different periods may overlap.
    """
    seen_at = np.full(1 << 2 * SEED, -LONGEST_INDEL - 1, np.int32)  # where each seed ended last
    # By period: the end of the last exact run, and the number of the last repeat.
    reached, latest = np.zeros(LONGEST_INDEL + 1, np.int32), np.full(LONGEST_INDEL + 1, -1)
    count = seed = known = 0
    for at in range(len(bases)):
        base = BASE_CODES[bases[at]]
        seed, known = (seed << 2 | base & 3) & len(seen_at) - 1, (known + 1) * (base < OTHER_BASE)
        if known < SEED:
            continue
        period, seen_at[seed] = at - seen_at[seed], at
        if period > LONGEST_INDEL or at < reached[period]:
            continue
        start, end = _exact_run(bases, at, period)
        reached[period] = end
        if 2 * (end - start) < min(period, 2 * LONG_SEED):
            continue
        start -= period + _extension(bases, start - 1, period, -1)
        end += _extension(bases, end, period, 1)
        last = latest[period]
        is_known = last >= 0 and found[last, 0] == start and found[last, 1] == end
        if 2 * (end - start) >= 3 * period and not is_known:
            found[count, 0], found[count, 1], found[count, 2] = start, end, period
            latest[period], count = count, count + 1
    return count


@helper
def _exact_run(bases: Array, at: int, period: int) -> tuple[int, int]:
    """The start and end of the run around a base, in which each is that of one period before."""
    start = end = at
    while start > period and bases[start - 1] == bases[start - 1 - period]:
        start -= 1
    while end < len(bases) and bases[end] == bases[end - period]:
        end += 1
    return start, end


@helper
def _extension(bases: Array, at: int, period: int, step: int) -> int:
    """For how far in one direction most bases are those of one period before."""
    score = best = length = 0
    for count in range(1, LONGEST_EXTENSION):
        if not period <= at < len(bases) or score < best - LONGEST_DROP:
            break
        score += 1 if bases[at] == bases[at - period] else -MISMATCH_COST
        if score > best:
            best, length = score, count
        at += step
    return length


@kernel
def with_repeats(
    bases: Array, intervals: tuple[Array, Array], contigs: tuple[Array, Array], widest: Array
) -> tuple[Array, Array, Array]:
    """Widen intervals over the repeats that touch them, and are no longer than `widest`.

    Also give the length of the longest repeat that touches each interval.
    """
    (starts, ends), (origins, limits) = intervals, contigs
    lows, highs, longest = starts.copy(), ends.copy(), np.zeros(len(starts), np.int64)
    for index in range(len(starts)):
        first = max(starts[index] - SURROUNDINGS, origins[index])
        around = bases[first : min(ends[index] + SURROUNDINGS, limits[index])]
        found = np.empty((len(around), 3), np.int64)
        for number in range(find_repeats(around, found)):
            start, end = first + found[number, 0], first + found[number, 1]
            if starts[index] - NEAR < end and start < ends[index] + NEAR:
                longest[index] = max(longest[index], end - start)
                if SLIPPERY <= end - start <= widest[index]:
                    lows[index], highs[index] = min(lows[index], start), max(highs[index], end)
    return lows, highs, longest


def flanked_repeats(bases: Array, starts: Array, ends: Array) -> Repeats:
    """The repeats in some intervals, in order and with their flanks. Overlaps are joined."""
    lows, highs = (np.sort(edges) for edges in _flanked(bases, starts, ends))
    is_first = np.r_[True, lows[1:] >= highs[:-1]][: len(lows)]
    return Repeats(lows[is_first], highs[np.roll(is_first, -1)])


@kernel
def _flanked(bases: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    found, count = np.empty(((ends - starts).sum(), 3), np.int64), 0  # few pages are touched
    for index in range(len(starts)):
        first, last, earlier = starts[index], ends[index], count
        count += find_repeats(bases[first:last], found[count:])
        for number in range(earlier, count):
            found[number, 0] = max(first + found[number, 0] - FLANK, first)
            found[number, 1] = min(first + found[number, 1] + FLANK, last)
    return found[:count, 0], found[:count, 1]


@helper
def first_after(values: Array, value: int) -> int:
    """The index of the first of some sorted values that is greater."""
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] <= value else (low, middle)
    return low


@helper
def repeat_at(repeats: Repeats, place: int) -> tuple[int, int]:
    """The start and end of the repeat that a place lies in or beside. Else the place, twice."""
    index = first_after(repeats.end, place)
    if index < len(repeats.end) and repeats.start[index] < place:
        return repeats.start[index] + FLANK, repeats.end[index] - FLANK
    return place, place
