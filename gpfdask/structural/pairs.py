"""Finds junctions from the pairs whose mates lie in unusual places."""

from collections.abc import Iterator

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import Junction
from gpfdask.structural.evidence import Discordant, taken
from gpfdask.structural.libraries import Cohort

FEWEST_PAIRS = 3
CELL = 500  # bases, in each of which the work is bounded
MOST_ALIKE = 30  # pairs from one cell to another that are looked at
LEAST_SPREAD = 100


def unusual(reads: Discordant, cohort: Cohort) -> Discordant:
    """Those whose fragments do not have a usual size for their own library."""
    size, longest = reads.five_prime + reads.mate, cohort.longest[reads.library]
    is_usual = (size > 0) & (size <= longest)
    return taken(reads, ~is_usual & (longest > 0) & cohort.is_sheared[reads.library])


def by_chance(reads: Discordant, breakend: int, reach: int) -> float:
    """The most reads that may point to a cut from one side by chance, by those that point away."""
    cuts = np.array([breakend, -breakend])
    last, first = (reads.five_prime.searchsorted(cuts - back) for back in (0, reach))
    expected = float(np.mean(last - first))
    return expected + 3 * expected**0.5 * (expected > 1)


def first_in_groups(groups: list[Array], order: list[Array], most: int) -> Array:
    """The rows that are among the first of their group, ascending. Keys go as in `np.lexsort`."""
    rows = np.lexsort([*order, *groups])
    is_new = np.any([np.diff(key[rows], prepend=key[rows[:1]] - 1) != 0 for key in groups], axis=0)
    places = np.arange(len(rows))
    return np.sort(rows[places - np.maximum.accumulate(places * is_new) < most])


def clusters(reads: Discordant, cohort: Cohort) -> Iterator[tuple[Junction, int]]:
    """An imprecise junction for each group of pairs that agree, with their number.

    A group is what lies behind its foremost read, so it depends on nothing that is far away.
    """
    reads = taken(reads, reads.mate != 0)
    cells = [reads.five_prime // CELL, reads.mate // CELL]
    reads = taken(reads, first_in_groups(cells, [reads.molecule], MOST_ALIKE))
    one, other = _agreeing(reads, cohort.reach)
    ranks = np.lexsort([reads.molecule, reads.five_prime, reads.three_prime]).argsort()
    is_foremost = np.bincount(one, minlength=len(ranks)) >= FEWEST_PAIRS
    is_foremost[one[ranks[other] < ranks[one]]] = False
    one, other = one[is_foremost[one]], other[is_foremost[one]]
    for rows in np.split(other, np.flatnonzero(np.diff(one)) + 1) if len(one) else ():
        # Pairs that agree by chance fit no one junction.
        if (
            junction := _junction(taken(reads, rows), cohort)
        ).spread <= cohort.reach // 3 + LEAST_SPREAD:
            yield junction, len(rows)


def _agreeing(reads: Discordant, reach: int) -> tuple[Array, Array]:
    """Each row, with each row that could be from the same junction, itself included."""
    by_mate = np.argsort(reads.mate, kind="stable")
    chain = np.empty(len(by_mate), np.int64)
    chain[by_mate] = np.cumsum(np.diff(reads.mate[by_mate], prepend=0) > reach)
    rows = np.lexsort([reads.five_prime, chain])
    steps = np.diff(reads.five_prime[rows], prepend=0)
    is_apart = (np.diff(chain[rows], prepend=-1) != 0) | (steps > reach)
    along = np.cumsum(np.where(is_apart, reach + 1, steps))
    first, last = along.searchsorted(along - reach), along.searchsorted(along + reach, "right")
    counts = last - first
    one = np.repeat(rows, counts)
    other = rows[np.arange(len(one)) - np.repeat(np.cumsum(counts) - last, counts)]
    size = reads.five_prime + reads.mate
    agree = (abs(reads.mate[one] - reads.mate[other]) <= reach) & (
        abs(size[one] - size[other]) <= reach
    )
    return one[agree], other[agree]


def _junction(reads: Discordant, cohort: Cohort) -> Junction:
    """Between the foremost reads, at the distance that gives the fragments their usual size."""
    first = int(reads.three_prime.min())
    second = int(reads.mate.min() - (reads.five_prime - reads.three_prime).max())
    sizes = (reads.five_prime - first) + (reads.mate - second)
    room = int(np.median(cohort.median[reads.library] - sizes)) // 2
    return Junction(first - room, second - room, spread=abs(room) + LEAST_SPREAD)
