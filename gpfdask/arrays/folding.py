"""Statistics that can be merged from blocks of any shape, so that the data is read once.

All are of rows, and NaN is the missing value.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp
from propcache.api import cached_property

from gpfdask.arrays.block import Array, Block, places, spread, stored_in_rows, with_values
from gpfdask.arrays.grids import Viewport, plan
from gpfdask.arrays.running import block_tasks, each, gathered
from gpfdask.arrays.tree import Node
from gpfdask.engine.tasks import total

Part = TypeVar("Part")


class DenseCells:
    """A block's cells that count: all, or those that are not missing. `band` is its rows."""

    def __init__(self, block: Array, band: slice, na_rm: bool, weights: Array | None) -> None:
        self.values, self.band, self.weights = block, band, weights
        self.known = _known(block, na_rm)

    def reduce(self, ufunc: np.ufunc, dtype: npt.DTypeLike) -> Array:
        where = True if self.known is None else self.known
        return ufunc.reduce(self.values, 1, dtype, initial=_start(ufunc, dtype), where=where)

    def count(self) -> Array:
        return np.full(len(self), self.values.shape[1]) if self.known is None else self.known.sum(1)

    def weight(self) -> Array:
        if self.weights is None:
            return self.count().astype(float)
        if self.known is None:
            return np.full(len(self), self.weights.sum())
        return self.known @ self.weights

    def sum(self) -> Array:
        return self._weighed(self.values)

    def squares(self, centers: Array) -> Array:
        deviations = self.values - centers[:, None]
        return self._weighed(np.square(deviations, out=deviations))

    def tally(self, codes: Callable[[Array], Array], count: int) -> Array:
        """For each row, how many cells have each code."""
        return _tally(np.arange(len(self.values))[:, None], codes(self.values), len(self), count)

    def __len__(self) -> int:
        return len(self.values)

    def _weighed(self, terms: Array) -> Array:
        terms = terms if self.weights is None else terms * self.weights
        return (terms if self.known is None else np.where(self.known, terms, 0)).sum(1, float)


class SparseCells:
    """The same for a sparse block, whose zeros are counted and not visited."""

    def __init__(self, block: Block, band: slice, na_rm: bool, weights: Array | None) -> None:
        self.block, self.values, self.band, self.weights = block, block.data, band, weights
        self.known = _known(block.data, na_rm)

    @cached_property
    def zeros(self) -> Array:
        return self.block.shape[1] - stored_in_rows(self.block)

    def reduce(self, ufunc: np.ufunc, dtype: npt.DTypeLike) -> Array:
        results = np.full(len(self.zeros), _start(ufunc, dtype), dtype)
        known = slice(None) if self.known is None else self.known
        ufunc.at(results, places(self.block, 0)[known], self.values[known].astype(dtype))
        of_zeros = np.log(self.zeros) if ufunc is np.logaddexp else np.zeros(1, dtype)
        return np.where(self.zeros, ufunc(results, of_zeros), results).astype(dtype)

    def count(self) -> Array:
        missing = np.arange(0) if self.known is None else places(self.block, 0)[~self.known]
        return self.block.shape[1] - np.bincount(missing, minlength=self.block.shape[0])

    def weight(self) -> Array:
        if self.weights is None:
            return self.count().astype(float)
        return self._weighed(np.ones(self.block.nnz)) + self._weight_of_zeros()

    def sum(self) -> Array:
        return self._weighed(self.values)

    def squares(self, centers: Array) -> Array:
        deviations = self.values - spread(centers, self.block, 0)
        of_zeros = np.where(self.zeros, self._weight_of_zeros() * centers**2, 0)
        return self._weighed(np.square(deviations, out=deviations)) + of_zeros

    def tally(self, codes: Callable[[Array], Array], count: int) -> Array:
        table = _tally(places(self.block, 0), codes(self.values), len(self.zeros), count)
        table[:, codes(np.zeros(1, self.block.dtype))[0]] += self.zeros
        return table

    def _weighed(self, terms: Array) -> Array:
        terms = terms if self.known is None else np.where(self.known, terms, 0)
        weights = np.ones(self.block.shape[1]) if self.weights is None else self.weights
        return with_values(self.block, terms) @ weights

    def _weight_of_zeros(self) -> Array:
        if self.weights is None:
            return self.zeros
        of_stored = with_values(self.block, np.ones(self.block.nnz)) @ self.weights
        return np.where(self.zeros, self.weights.sum() - of_stored, 0)


Cells = DenseCells | SparseCells


def fold(
    node: Node,
    measure: Callable[[Cells], Part],
    merge: Callable[..., Any] = operator.add,
    na_rm: bool = False,
    weights: Array | None = None,
) -> list[Part]:
    """Measure each block, and merge those of the same rows. One result for each band of rows."""

    def work(block: Block, viewport: Viewport) -> Part:
        kind, (band, columns) = SparseCells if sp.issparse(block) else DenseCells, viewport.slices
        cells = kind(block, band, na_rm, None if weights is None else weights[columns])
        return _quietly(measure, cells)

    grid = plan(node)
    height, width = grid.shape
    if width == 1:
        return each(work, node, grid)
    parts, quiet = block_tasks(work, node, grid), functools.partial(_quietly, merge)
    return gathered([total(parts[band::height], quiet) for band in range(height)], watch=parts)


def reduce(node: Node, ufunc: np.ufunc, dtype: npt.DTypeLike, na_rm: bool = False) -> Array:
    return np.concatenate(fold(node, lambda cells: cells.reduce(ufunc, dtype), ufunc, na_rm))


@dataclass(frozen=True)
class Moments:
    count: Array
    weight: Array
    sum: Array
    squares: Array  # of the deviations from the mean

    @staticmethod
    def of(cells: Cells) -> "Moments":
        count, weight, sums = cells.count(), cells.weight(), cells.sum()
        return Moments(count, weight, sums, np.where(count, cells.squares(sums / weight), 0))

    @property
    @np.errstate(all="ignore")
    def mean(self) -> Array:
        return self.sum / self.weight

    def __add__(self, other: "Moments") -> "Moments":
        """Chan's update, which loses no digits to a large mean."""
        weight, both = self.weight + other.weight, self.weight * other.weight
        between = np.where(both, (self.mean - other.mean) ** 2 * both / weight, 0)
        squares = self.squares + other.squares + between
        return Moments(self.count + other.count, weight, self.sum + other.sum, squares)


def moments(node: Node, na_rm: bool = False, weights: Array | None = None) -> Moments:
    bands = fold(node, Moments.of, na_rm=na_rm, weights=weights)
    return Moments(
        *np.hstack([[band.count, band.weight, band.sum, band.squares] for band in bands])
    )


def _quietly(function: Callable[..., Part], *arguments: Any) -> Part:
    """Call without NumPy's warnings: rows without values, and infinite ones, are to give NaN."""
    with np.errstate(all="ignore"):
        return function(*arguments)


def _known(values: Array, na_rm: bool) -> Array | None:
    """A mask of the values to keep, or None for all."""
    if na_rm and values.dtype.kind == "f" and (missing := np.isnan(values)).any():
        return ~missing
    return None


def _start(ufunc: np.ufunc, dtype: Any) -> Any:
    """The result for no values."""
    if ufunc.identity is not None:
        return ufunc.identity
    if np.dtype(dtype).kind in "iu":
        return np.iinfo(dtype).max if ufunc is np.minimum else np.iinfo(dtype).min
    if np.dtype(dtype).kind == "b":
        return ufunc is np.minimum
    return np.inf if ufunc is np.minimum else -np.inf


def _tally(rows: Array, codes: Array, height: int, count: int) -> Array:
    return np.bincount((rows * count + codes).ravel(), minlength=height * count).reshape(-1, count)
