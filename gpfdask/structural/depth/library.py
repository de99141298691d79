"""Tells a shotgun library from one of targets or amplicons, and where it has reads at all."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.counting import BIN, STARTS

ENOUGH = 20  # reads in a unit; at a low depth, bins are pooled to have so many
MOST_POOLED = 1024
EMPTY = 0.1  # of the usual depth
HOTSPOT_BINS = 20  # the deepest, which are left out of what is usual
ROUGHEST = 0.35  # between a shotgun library's neighbouring units, as the logarithm of their ratio
# The distinct starts of a shotgun library and of amplicons, as shares of those of random reads.
FEWEST_STARTS, STACKED = 0.35, 0.1
ENRICHED, SLIGHTLY_ENRICHED = 3, 1.3  # the depth on the targets over that elsewhere
LONGEST_TARGET = 1_000_000  # a longer one was cut from the reads of a genome
READ_LENGTH = 120  # what a target has more reads for than for its own length


class Library(NamedTuple):
    is_shotgun: bool
    pooled: int  # the number of bins in a unit
    usual: float  # reads in a unit, duplicates included
    is_amplified: bool = False  # its reads start in a few stacks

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
        starts = float(table[:, STARTS].sum() / at_random)
        is_even = _roughness(units) < ROUGHEST + 1 / np.sqrt(max(usual, 1))
        return Library(bool(is_even and starts >= FEWEST_STARTS), pooled, usual, starts < STACKED)


def _usual(reads: Array) -> float:
    """The median of the units or, if most are nearly empty, that of the units of the reads."""
    if (median := float(np.median(reads))) >= ENOUGH / 2:
        return median
    return _by_reads(reads[reads > 0], reads[reads > 0])


def _roughness(reads: Array) -> float:
    """How much the units on either side of most reads differ from their own."""
    at = np.flatnonzero(reads[1:-1]) + 1
    left, right = (abs(np.log((reads[at + side] + 1) / (reads[at] + 1))) for side in (-1, 1))
    return _by_reads((left + right) / 2, reads[at]) if len(at) else np.inf


def _by_reads(values: Array, reads: Array) -> float:
    """The median of a value of the units, over their reads. A hotspot does not decide it."""
    rank = len(reads) - 1 - min(HOTSPOT_BINS, len(reads) // 20)
    weights = np.minimum(reads, np.partition(reads, rank)[rank])
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def is_enriched(bins: Array, on_targets: int, targets: Spans, least: float = ENRICHED) -> bool:
    """Whether some short targets were captured, however evenly they are covered."""
    lengths = (merged := targets.merged()).end - merged.start
    if not len(lengths) or _by_reads(lengths, lengths) > LONGEST_TARGET:
        return False
    on, all_reads = int((lengths + READ_LENGTH).sum()), int(bins[:, :STARTS].sum())
    return on_targets * (len(bins) * BIN - on) > least * (all_reads - on_targets) * on
