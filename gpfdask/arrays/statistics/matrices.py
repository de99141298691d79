"""The statistics with a value for each cell. They are delayed, since they are as large as x."""

import itertools
from collections.abc import Callable

import numpy as np

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.block import Array
from gpfdask.arrays.statistics import ranking
from gpfdask.arrays.whole_rows import AlongRows

TIES = {
    "max": ranking.MAX,
    "average": ranking.AVERAGE,
    "min": ranking.MIN,
    "dense": ranking.DENSE,
    "first": ranking.FIRST,
    "last": ranking.LAST,
    "random": ranking.FIRST,
}


def ranks(x: DelayedArray, *, ties_method: str = "max", seed: int = 0) -> DelayedArray:
    """The rank of each value in its row, from 1. A missing value stays so, and takes no rank.

    Ties take the "max", "average" or "min" of their ranks, or one "dense" rank; or they are ranked
    "first" to last, "last" to first, or in a "random" order that depends on the seed alone.
    """
    if ties_method not in TIES:
        raise ValueError(f"ties_method is one of {', '.join(TIES)}, not '{ties_method}'")

    def rank(strip: Array, rows: Array) -> Array:
        if ties_method != "random":
            return ranking.ranks(strip, TIES[ties_method])
        lots = [np.random.default_rng([seed, row]).permutation(strip.shape[1]) for row in rows]
        shuffled, found = np.take_along_axis(strip, np.array(lots), 1), np.empty_like(strip)
        np.put_along_axis(found, np.array(lots), ranking.ranks(shuffled, ranking.FIRST), 1)
        return found

    return _along_rows("Ranks", rank, x)


def cumsums(x: DelayedArray) -> DelayedArray:
    """The running sum along each row."""
    return _running(np.add, x)


def cumprods(x: DelayedArray) -> DelayedArray:
    """The running product along each row."""
    return _running(np.multiply, x)


def cummins(x: DelayedArray) -> DelayedArray:
    """The running minimum along each row."""
    return _running(np.minimum, x)


def cummaxs(x: DelayedArray) -> DelayedArray:
    """The running maximum along each row."""
    return _running(np.maximum, x)


def diffs(x: DelayedArray, *, lag: int = 1, differences: int = 1) -> DelayedArray:
    """Each value less the one `lag` before it in its row, done `differences` times."""
    if lag < 1 or differences < 1:
        raise ValueError("lag and differences must be at least 1")
    x = x.astype(float)
    width = max(x.shape[1] - lag * differences, 0)
    shifted = [x[:, lag * step : lag * step + width] for step in range(differences + 1)]
    while len(shifted) > 1:
        shifted = [later - earlier for earlier, later in itertools.pairwise(shifted)]
    return shifted[0]


def _running(ufunc: np.ufunc, x: DelayedArray) -> DelayedArray:
    return _along_rows(f"Running {ufunc.__name__}", lambda strip, _: ufunc.accumulate(strip, 1), x)


def _along_rows(
    label: str, function: Callable[[Array, Array], Array], x: DelayedArray
) -> DelayedArray:
    return DelayedArray(AlongRows(f"{label} along rows", function, x.tree), x.dimnames)
