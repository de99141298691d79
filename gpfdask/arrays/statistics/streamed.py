"""The statistics that take one pass over blocks of any shape. Sparse blocks stay sparse."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.block import Array, Block, allocate
from gpfdask.arrays.folding import Cells, fold, moments, reduce
from gpfdask.arrays.grids import plan
from gpfdask.arrays.running import in_turn
from gpfdask.arrays.selection import as_array, positions_of
from gpfdask.arrays.statistics.arguments import weighted


def sums2(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The sum of each row."""
    return np.concatenate(fold(x.tree, lambda cells: cells.sum(), na_rm=na_rm))


def means2(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The mean of each row."""
    return _means(x, na_rm, None)


def weighted_means(x: DelayedArray, w: Array | None = None, *, na_rm: bool = False) -> Array:
    """The mean of each row, with a weight for each column."""
    x, weights = weighted(x, w)
    return _means(x, na_rm, weights)


def vars(x: DelayedArray, *, na_rm: bool = False, center: Array | None = None) -> Array:
    """The variance of each row, over n - 1."""

    def around_center(cells: Cells) -> Array:
        return np.stack([cells.count(), cells.squares(np.asarray(center, float)[cells.band])])

    if center is None:
        found = moments(x.tree, na_rm)
        count, squares = found.count, found.squares
    else:
        count, squares = np.hstack(fold(x.tree, around_center, np.add, na_rm))
    return np.where(count > 1, squares / (count - 1), np.nan)


def sds(x: DelayedArray, *, na_rm: bool = False, center: Array | None = None) -> Array:
    """The standard deviation of each row, over n - 1."""
    return np.sqrt(vars(x, na_rm=na_rm, center=center))


def weighted_vars(x: DelayedArray, w: Array | None = None, *, na_rm: bool = False) -> Array:
    """The variance of each row, with a weight for each column, over sum(w) - 1."""
    x, weights = weighted(x, w)
    found = moments(x.tree, na_rm, weights)
    return np.where(found.count > 1, found.squares / (found.weight - 1), np.nan)


def weighted_sds(x: DelayedArray, w: Array | None = None, *, na_rm: bool = False) -> Array:
    """The root of the weighted variance of each row."""
    return np.sqrt(weighted_vars(x, w, na_rm=na_rm))


def mins(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The least value of each row; infinity if it has none."""
    return reduce(x.tree, np.minimum, float, na_rm)


def maxs(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The greatest value of each row; minus infinity if it has none."""
    return reduce(x.tree, np.maximum, float, na_rm)


def ranges(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The least and the greatest value of each row, in two columns."""

    def measure(cells: Cells) -> Array:
        return np.stack([cells.reduce(np.minimum, float), -cells.reduce(np.maximum, float)], 1)

    return np.concatenate(fold(x.tree, measure, np.minimum, na_rm)) * [1, -1]


def prods(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The product of each row. As in R, it is formed in extended precision."""
    return reduce(x.tree, np.multiply, np.longdouble, na_rm).astype(float)


def log_sum_exps(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """log(sum(exp(row))) of each row, without overflow."""
    return reduce(x.tree, np.logaddexp, float, na_rm)


def counts(x: DelayedArray, value: Any = True, *, na_rm: bool = False) -> Array:
    """How often each row holds the value, which may be NaN."""
    matches, _, missing = _compare(x, np.equal, value)
    return _unless(missing, matches, x, value, na_rm)


def alls(x: DelayedArray, value: Any = True, *, na_rm: bool = False) -> Array:
    """Whether each row holds nothing but the value. True stands for any value but 0."""
    _, others, missing = _compare(x, *_test_for(value))
    return _unless(missing & (others == 0), others == 0, x, value, na_rm)


def anys(x: DelayedArray, value: Any = True, *, na_rm: bool = False) -> Array:
    """Whether each row holds the value. True stands for any value but 0."""
    matches, _, missing = _compare(x, *_test_for(value))
    return _unless(missing & (matches == 0), matches > 0, x, value, na_rm)


def any_nas(x: DelayedArray) -> Array:
    """Whether each row has a missing value."""
    return reduce(np.isnan(x).tree, np.logical_or, bool)  # type: ignore[attr-defined]


def tabulates(x: DelayedArray, values: Sequence[Any] | None = None) -> pd.DataFrame:
    """How often each row holds each of the values; by default, of all that occur."""
    wanted = _distinct_values(x) if values is None else np.atleast_1d(values)
    table = allocate((len(x), len(wanted)), np.int64)
    distinct, columns = np.unique(wanted, return_inverse=True)

    def codes(cells: Array) -> Array:
        """All other values share the last one."""
        first, after = (distinct.searchsorted(cells, side) for side in ("left", "right"))
        return np.where(after > first, first, len(distinct))

    bands = fold(x.tree, lambda cells: cells.tally(codes, len(distinct) + 1)[:, columns])
    return pd.DataFrame(np.concatenate(bands, out=table), x.dimnames[0], wanted, copy=False)


def collapse(x: DelayedArray, idxs: Array) -> Array:
    """One value of each row, from the column that `idxs` gives for it."""
    columns = as_array(positions_of(idxs, x.shape[1], x.dimnames[1]))
    return x[sp.csr_array((np.ones(len(x), bool), columns, np.arange(len(x) + 1)), x.shape)]


def _means(x: DelayedArray, na_rm: bool, weights: Array | None) -> Array:
    bands = fold(x.tree, lambda own: np.stack([own.sum(), own.weight()]), np.add, na_rm, weights)
    return np.divide(*np.hstack(bands))


def _test_for(value: Any) -> tuple[np.ufunc, Any]:
    return (np.not_equal, 0) if value is True or value is np.True_ else (np.equal, value)


def _compare(x: DelayedArray, test: np.ufunc, value: Any) -> tuple[Array, Array, Array]:
    """For each row: the cells that pass, those that fail, and whether some are undecided."""

    def codes(cells: Array) -> Array:
        missing = np.isnan(cells)
        return (
            np.where(missing, 0, 1)
            if np.isnan(value)
            else np.where(missing, 2, ~test(cells, value))
        )

    passed, failed, missing = np.concatenate(fold(x.tree, lambda own: own.tally(codes, 3))).T
    return passed, failed, missing > 0


def _unless(undecided: Array, answers: Array, x: DelayedArray, value: Any, na_rm: bool) -> Array:
    """The answers, with NaN where undecided if x can have missing values that count."""
    is_decided = na_rm or x.dtype.kind != "f" or np.isnan(value)
    return answers if is_decided else np.where(undecided, np.nan, answers)


def _distinct_values(x: DelayedArray) -> Array:
    def distinct(block: Block, _: object) -> Array:
        if not sp.issparse(block):
            return np.unique(block)
        has_zero = block.nnz < np.prod(block.shape)
        return np.union1d(block.data, np.zeros(int(has_zero), block.dtype))

    found = np.empty(0, x.dtype)
    for _, own in in_turn(distinct, x.tree, plan(x.tree)):
        found = np.union1d(found, own)
        allocate((len(x), len(found)), np.int64)  # to refuse a table of too many values early
    return found
