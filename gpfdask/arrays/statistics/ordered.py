"""The statistics that need a whole row in order. Sparse rows stay sparse, unless weighted."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.block import Array, Block
from gpfdask.arrays.statistics import weighing
from gpfdask.arrays.statistics.arguments import weighted
from gpfdask.arrays.statistics.selecting import Rows, known_counts, order_statistics
from gpfdask.arrays.whole_rows import by_rows

NORMAL_MAD = 1.4826  # makes the MAD of normal data its standard deviation
QUARTILES = 0, 0.25, 0.5, 0.75, 1
FUZZ = 4 * np.finfo(float).eps
# Hyndman and Fan's continuous types put the quantile p at the place a + p (n + 1 - a - b).
CONTINUOUS = {4: (0, 1), 5: (0.5, 0.5), 6: (0, 0), 7: (1, 1), 8: (1 / 3, 1 / 3), 9: (3 / 8, 3 / 8)}


class Sorted:
    """The rows of a strip as if they were sorted, without their missing values."""

    def __init__(self, rows: Rows) -> None:
        self.rows, self.counts = rows, known_counts(rows)

    @staticmethod
    def of(strip: Block) -> "Sorted":
        height, width = strip.shape
        if sp.issparse(strip):
            values, offsets = strip.data, strip.indptr.astype(np.int64)
        else:
            values, offsets = strip.ravel(), np.arange(height + 1) * width
        return Sorted(Rows(values, offsets, width - np.diff(offsets), np.zeros(height)))

    def at(self, ranks: Array) -> Array:
        """A row of ranks from 0 for each row."""
        return order_statistics(self.rows, np.ascontiguousarray(ranks, np.int64))

    def medians(self) -> Array:
        low, high = self.at(np.stack([(self.counts - 1) // 2, self.counts // 2], 1)).T
        return (low + high) / 2

    def mads(self, centers: Array | None = None) -> Array:
        centers = self.medians() if centers is None else centers
        values, offsets, implicit, fill = self.rows
        deviations = np.abs(values - np.repeat(centers, np.diff(offsets)))
        around = Sorted(Rows(deviations, offsets, implicit, np.abs(fill - centers)))
        return np.where(around.counts == self.counts, around.medians(), np.nan)

    def quantiles(self, probs: Array, kind: int = 7) -> Array:
        counts = self.counts[:, None]
        before, share = _quantile_places(counts, probs, kind)
        ranks = np.minimum(np.stack([before - 1, before], 2).clip(0), counts[:, None] - 1)
        found = self.at(ranks.reshape(len(counts), 2 * len(probs)))
        low, high = found[:, ::2], found[:, 1::2]
        between = np.where(share == 1, high, (1 - share) * low + share * high)
        return np.where((share == 0) | (low == high), low, between)

    def iqrs(self) -> Array:
        return np.diff(self.quantiles(np.array([0.25, 0.75])))[:, 0]


def _quantile_places(counts: Array, probs: Array, kind: int) -> tuple[Array, Array]:
    """How many values lie before the quantile, and the share of the next one in it."""
    if kind in CONTINUOUS:
        a, b = CONTINUOUS[kind]
        place = a + probs * (counts + 1 - a - b)
        before = np.floor(place + FUZZ * (kind != 7))
        return before, np.where(place - before < FUZZ, 0, place - before)
    place = counts * probs - 0.5 * (kind == 3)
    before = np.floor(place)
    is_past = place > before
    return before, (is_past * 1.0, (is_past + 1) / 2, is_past | (before % 2 == 1))[kind - 1]


def _of_sorted(x: DelayedArray, measure: Callable[[Sorted, slice], Array], na_rm: bool) -> Array:
    def of_strip(strip: Block, rows: slice) -> Array:
        results = measure(ordered := Sorted.of(strip), rows)
        if not na_rm:
            results[ordered.counts < x.shape[1]] = np.nan
        return results

    return by_rows(of_strip, x.tree, keep_sparse=True)


def medians(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The median of each row."""
    return _of_sorted(x, lambda rows, _: rows.medians(), na_rm)


def quantiles(
    x: DelayedArray,
    probs: float | Sequence[float] = QUARTILES,
    *,
    na_rm: bool = False,
    type: int = 7,
) -> Array:
    """The quantiles of each row, one column for each of `probs`. `type` is R's, from 1 to 9."""
    shares = np.array(probs, float).ravel()
    if not ((shares >= 0) & (shares <= 1)).all() or type not in range(1, 10):
        raise ValueError("probs must lie from 0 to 1, and the type from 1 to 9")
    found = _of_sorted(x, lambda rows, _: rows.quantiles(shares, type), na_rm)
    return found if np.ndim(probs) else found[:, 0]


def iqrs(x: DelayedArray, *, na_rm: bool = False) -> Array:
    """The third quartile of each row less the first."""
    return _of_sorted(x, lambda rows, _: rows.iqrs(), na_rm)


def mads(
    x: DelayedArray,
    *,
    center: Array | None = None,
    constant: float = NORMAL_MAD,
    na_rm: bool = False,
) -> Array:
    """The median distance of each row from its median or its `center`, times the constant."""

    def measure(ordered: Sorted, rows: slice) -> Array:
        return ordered.mads(None if center is None else center[rows].astype(float))

    return constant * _of_sorted(x, measure, na_rm)


def order_stats(x: DelayedArray, which: int) -> Array:
    """The value of each row that has the rank `which`, where the least has the rank 1."""
    if which not in range(1, x.shape[1] + 1):
        raise ValueError(f"which is a rank from 1 to {x.shape[1]:,}, not {which}")

    def measure(ordered: Sorted, _: slice) -> Array:
        return ordered.at(np.full((len(ordered.counts), 1), which - 1))[:, 0]

    return _of_sorted(x, measure, na_rm=False)


def weighted_medians(x: DelayedArray, w: Array | None = None, *, na_rm: bool = False) -> Array:
    """The interpolated median of each row, with a weight for each column."""
    if w is None:
        return medians(x, na_rm=na_rm)
    x, weights = weighted(x, w)
    return by_rows(lambda strip, _: _weighted_medians(strip, weights, na_rm), x.tree)


def weighted_mads(
    x: DelayedArray,
    w: Array | None = None,
    *,
    center: Array | None = None,
    constant: float = NORMAL_MAD,
    na_rm: bool = False,
) -> Array:
    """The MAD of each row, in which both medians are weighted."""
    if w is None:
        return mads(x, center=center, constant=constant, na_rm=na_rm)
    x, weights = weighted(x, w)
    median = functools.partial(_weighted_medians, weights=weights, na_rm=na_rm)

    def measure(strip: Array, rows: slice) -> Array:
        centers = median(strip) if center is None else center[rows]
        spreads = median(np.abs(strip - centers[:, None]))
        return np.where((~np.isnan(strip)).sum(1) == 1, spreads * 0, spreads)

    return constant * by_rows(measure, x.tree)


def _weighted_medians(strip: Array, weights: Array, na_rm: bool) -> Array:
    found = weighing.weighted_medians(strip, weights)
    return found if na_rm else np.where(np.isnan(strip).any(1), np.nan, found)
