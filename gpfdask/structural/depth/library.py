"""Tells a shotgun library from one of targets or amplicons, and where it has reads at all."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.counting import BIN, STARTS

ENOUGH = 20  # reads in a unit; at a low depth, bins are pooled to have so many
MOST_POOLED = 1024
EMPTY = 0.1  # of the usual depth
HOTSPOT_BINS = 20  # the deepest, which are left out of what is usual
ROUGHEST = 0.35  # between a shotgun library's neighbouring units, as the logarithm of their ratio
FEWEST_STARTS = 0.35  # of those that reads would have at random


class Library(NamedTuple):
    is_shotgun: bool
    pooled: int  # the number of bins in a unit
    usual: float  # reads in a unit, duplicates included

    @staticmethod
    def of(table: Array) -> "Library":
        """Judge by the counts of the bins."""
        reads, pooled = table[:, :STARTS].sum(axis=1, dtype=np.uint32), 1
        if not reads.any():
            return Library(False, 1, 0)
        units = reads
        while (usual := _usual(units)) < ENOUGH and pooled < MOST_POOLED and len(units) > 3:
            units, pooled = units[:-1:2] + units[1::2], 2 * pooled
        at_random = -BIN * np.expm1(reads[reads > 0] / -BIN).sum()
        is_stacked = table[:, STARTS].sum() < FEWEST_STARTS * at_random
        is_even = _roughness(units) < ROUGHEST + 1 / np.sqrt(max(usual, 1))
        return Library(bool(is_even and not is_stacked), pooled, usual)


def _usual(reads: Array) -> float:
    """The median of the units or, if most are nearly empty, that of the units of the reads."""
    if (median := float(np.median(reads))) >= ENOUGH / 2:
        return median
    return _by_reads(reads[reads > 0], reads[reads > 0])


def _roughness(reads: Array) -> float:
    """How much the units on either side of most reads differ from their own."""
    at = np.flatnonzero(reads[1:-1]) + 1
    steps = (abs(np.log((reads[at + side] + 1) / (reads[at] + 1))) for side in (-1, 1))
    return _by_reads(sum(steps) / 2, reads[at]) if len(at) else np.inf


def _by_reads(values: Array, reads: Array) -> float:
    """The median of a value of the units, over their reads. A hotspot does not decide it."""
    rank = len(reads) - 1 - min(HOTSPOT_BINS, len(reads) // 20)
    weights = np.minimum(reads, np.partition(reads, rank)[rank])
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
