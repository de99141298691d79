"""Estimates of scale from the differences between neighbours, which a trend hardly changes."""

from collections.abc import Callable

import numpy as np

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.block import Array
from gpfdask.arrays.statistics.ordered import NORMAL_MAD, Sorted
from gpfdask.arrays.whole_rows import by_rows


def var_diffs(x: DelayedArray, *, na_rm: bool = False, diff: int = 1, trim: float = 0) -> Array:
    """The variance of each row's differences of the order `diff`, over 2 ** diff."""

    def variances(steps: Array, known: Array) -> Array:
        counts = (~np.isnan(steps)).sum(1)
        squares = np.nansum((steps - (np.nansum(steps, 1) / counts)[:, None]) ** 2, 1)
        return np.where((counts > 1) & ~np.isinf(steps).any(1), squares / (counts - 1), np.nan)

    return _of_differences(x, variances, na_rm, diff, trim) / 2**diff


def sd_diffs(x: DelayedArray, *, na_rm: bool = False, diff: int = 1, trim: float = 0) -> Array:
    """The standard deviation of each row's differences, over sqrt(2) ** diff."""
    return np.sqrt(var_diffs(x, na_rm=na_rm, diff=diff, trim=trim))


def mad_diffs(
    x: DelayedArray,
    *,
    na_rm: bool = False,
    diff: int = 1,
    trim: float = 0,
    constant: float = NORMAL_MAD,
) -> Array:
    """The MAD of each row's differences, over sqrt(2) ** diff."""

    def mads(steps: Array, known: Array) -> Array:
        return np.where((known == diff + 1) & (diff > 0), np.nan, Sorted.of(steps).mads())

    return constant * _of_differences(x, mads, na_rm, diff, trim) / 2 ** (diff / 2)


def iqr_diffs(x: DelayedArray, *, na_rm: bool = False, diff: int = 1, trim: float = 0) -> Array:
    """The interquartile range of each row's differences, over sqrt(2) ** diff."""

    def iqrs(steps: Array, known: Array) -> Array:
        return np.where((known == 1) | (known == diff + 1), 0, Sorted.of(steps).iqrs())

    return _of_differences(x, iqrs, na_rm, diff, trim) / 2 ** (diff / 2)


def _of_differences(
    x: DelayedArray, measure: Callable[[Array, Array], Array], na_rm: bool, diff: int, trim: float
) -> Array:
    """`measure` gets the differences, padded with NaN, and the number of values behind them."""
    if diff < 0 or not 0 <= trim < 0.5:
        raise ValueError("diff must not be negative, and trim must lie from 0 to less than 0.5")

    def of_strip(strip: Array, _: slice) -> Array:
        missing = np.isnan(strip)
        known = strip.shape[1] - missing.sum(1)
        if missing.any():
            strip = np.take_along_axis(strip, np.argsort(missing, 1, kind="stable"), 1)
        steps, counts = np.diff(strip, diff), (known - diff).clip(0)
        is_spoilt = (~np.isnan(steps)).sum(1) < counts  # by infinity less infinity
        if trim:
            places, cut = np.arange(steps.shape[1]), np.floor(counts * trim)[:, None]
            is_kept = (places >= cut) & (places < counts[:, None] - cut)
            steps = np.where(is_kept, np.sort(steps), np.nan)
        return np.where(is_spoilt | (missing.any(1) & (not na_rm)), np.nan, measure(steps, known))

    return by_rows(of_strip, x.tree)
