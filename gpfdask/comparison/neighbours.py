"""Groups alleles into clusters, by rules that look only so far, whatever the partition."""

from typing import NamedTuple

import numpy as np

from gpfdask.comparison.alleles import LONGEST_ALLELE
from gpfdask.comparison.spelling import FARTHEST_SHIFT
from gpfdask.reads.ragged import Array

WIDEST_GAP = 40  # within a cluster
CELL = 5000  # a cluster that runs right through one is cut in it
LONGEST_EXTENT = LONGEST_ALLELE + 2 * FARTHEST_SHIFT + WIDEST_GAP
# A verdict depends on the alleles with the same variant, their clusters, the gaps around those,
# the disputed alleles near them, and the alleles that share a variant with these.
HALO = 2 * CELL + 5 * LONGEST_EXTENT


class Extents(NamedTuple):
    """The stretches in which alleles could be written."""

    left: Array
    right: Array

    def take(self, rows: Array) -> "Extents":
        return Extents(self.left[rows], self.right[rows])

    def are_near(self, others: "Extents") -> Array:
        begun = np.searchsorted(np.sort(others.left), self.right + WIDEST_GAP, "right")
        return begun > np.searchsorted(np.sort(others.right), self.left - WIDEST_GAP, "left")

    def clusters(self) -> tuple[Array, Array]:
        """The number of each one's cluster, and the positions at which long ones were cut."""
        order = np.argsort(self.left, kind="stable")
        left, reached = self.left[order], np.maximum.accumulate(self.right[order])
        gaps = left - np.r_[-LONGEST_EXTENT, reached[:-1]][: len(left)]
        is_first = gaps > WIDEST_GAP
        cuts = _cuts(left // CELL, gaps, is_first)
        is_first[cuts] = True
        numbers = np.empty(len(order), np.int64)
        numbers[order] = np.cumsum(is_first) - 1
        return numbers, left[cuts]


def _cuts(cells: Array, gaps: Array, is_first: Array) -> Array:
    """The row after the widest gap, in each cell that a chain enters and leaves."""
    chain = np.cumsum(is_first) - 1
    first_cell, last_cell = cells[is_first][chain], cells[np.roll(is_first, -1)][chain]
    rows = np.flatnonzero((first_cell < cells) & (cells < last_cell))
    rows = rows[np.lexsort((-gaps[rows], cells[rows]))]
    return rows[np.unique(cells[rows], return_index=True)[1]]
