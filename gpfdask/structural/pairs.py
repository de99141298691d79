"""Finds junctions from the pairs whose mates lie in unusual places."""

from collections.abc import Iterator

import numpy as np

from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.structural.breakends import Junction
from gpfdask.structural.evidence import Discordant, taken
from gpfdask.structural.libraries import Cohort

FEWEST_PAIRS = 3
CELL = 500  # bases, in each of which the work is bounded
MOST_ALIKE = 30  # pairs from one cell to another that are looked at
LEAST_SPREAD = 100
AT_ONCE = 1 << 19  # comparisons of two pairs; a centromere takes hundreds of millions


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
    ranks = np.lexsort([reads.molecule, reads.five_prime, reads.three_prime]).argsort()
    for one, other in _agreeing(reads, cohort.reach):
        if not len(firsts := np.flatnonzero(np.diff(one, prepend=-1))):
            continue
        sizes = np.diff(firsts, append=len(one))
        is_foremost = np.minimum.reduceat(ranks[other], firsts) == ranks[one[firsts]]
        for first, size in np.column_stack([firsts, sizes])[is_foremost & (sizes >= FEWEST_PAIRS)]:
            junction = _junction(taken(reads, other[first : first + size]), cohort)
            if junction.spread <= cohort.reach // 3 + LEAST_SPREAD:  # else they agree by chance
                yield junction, int(size)


def _agreeing(reads: Discordant, reach: int) -> Iterator[tuple[Array, Array]]:
    """Each row, with each row that could be from the same junction, itself included.

    They come in blocks, each with all the partners of some rows.
    """
    order, first, counts = _neighbours(reads, reach)
    size, totals = reads.five_prime + reads.mate, counts.sum(axis=1)
    cuts = np.flatnonzero(np.diff(np.cumsum(totals) // AT_ONCE)) + 1
    for rows in np.split(np.arange(len(size)), cuts):
        one, lengths = np.repeat(rows, totals[rows]), counts[rows].ravel()
        shifts = np.repeat(first[rows].ravel() - offsets_of(lengths)[:-1], lengths)
        other = order[np.arange(len(one)) + shifts]
        agree = abs(reads.mate[one] - reads.mate[other]) <= reach
        agree &= abs(size[one] - size[other]) <= reach
        yield one[agree], other[agree]


def _neighbours(reads: Discordant, reach: int) -> tuple[Array, Array, Array]:
    """An order of the rows, and for each row the start and the length of three runs in it.

    These hold the rows within reach whose mates lie in the same band as its own, or in the next.
    """
    band, count = reads.mate // max(reach, 1), len(reads.mate)
    beside = band[:, None] + [-1, 0, 1]
    bands = np.unique(beside)
    keys = np.sort(bands.searchsorted(band) * count + np.arange(count))
    origins, at = bands.searchsorted(beside) * count, reads.five_prime
    first, last = (
        keys.searchsorted(origins + at.searchsorted(at + step)[:, None])
        for step in (-reach, reach + 1)
    )
    return keys % max(count, 1), first, last - first


def _junction(reads: Discordant, cohort: Cohort) -> Junction:
    """Between the foremost reads, at the distance that gives the fragments their usual size."""
    first = int(reads.three_prime.min())
    second = int(reads.mate.min() - (reads.five_prime - reads.three_prime).max())
    sizes = (reads.five_prime - first) + (reads.mate - second)
    room = int(np.median(cohort.median[reads.library] - sizes)) // 2
    return Junction(first - room, second - room, spread=abs(room) + LEAST_SPREAD)
