"""Finds short tandem repeats. A *tract* repeats one short unit, the last copy perhaps in part."""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

PERIODS = 4
SHORTEST = np.array([0, 5, 6, 9, 12])  # tract, by period
SURVEYED = 80  # longer tracts are not listed


@kernel
def tracts_in(bases: Array, starts: Array, ends: Array) -> Array:
    """The start, end and period of each tract that starts in one of the stretches."""
    found = np.empty((3, (ends - starts).sum() + PERIODS * len(starts)), np.int64)
    count = 0
    for stretch in range(len(starts)):
        origin = max(starts[stretch] - 2 * SURVEYED, 0)
        around = bases[origin : ends[stretch] + 2 * SURVEYED]
        for period in range(1, PERIODS + 1):
            start, end = next_tract(around, period, 0)
            while start < len(around):
                if starts[stretch] <= origin + start < ends[stretch] and end - start <= SURVEYED:
                    found[0, count], found[1, count] = origin + start, origin + end
                    found[2, count] = period
                    count += 1
                start, end = next_tract(around, period, end - period + 1)
    return found[:, :count]


@helper
def next_tract(bases: Array, period: int, start: int) -> tuple[int, int]:
    """The first tract from `start` on whose shortest unit is `period` long; else the end, twice."""
    run = 0
    for end in range(start + period, len(bases) + 1):
        repeats = end < len(bases) and bases[np.uint64(end)] == bases[np.uint64(end - period)]
        if run + period >= SHORTEST[period] and not repeats:
            first = end - run - period
            if not _has_shorter_unit(bases[first:end], period):
                return first, end
        run = (run + 1) * repeats
    return len(bases), len(bases)


@helper
def _has_shorter_unit(tract: Array, period: int) -> bool:
    shift = period // 2
    return period > 1 and tract[0] == tract[shift] and tract[1] == tract[1 + shift]
