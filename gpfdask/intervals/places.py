"""One axis for the whole genome, so that kernels need not know of chromosomes.

A place is a chromosome's number and a position, in one integer. Chromosomes lie further apart on
the axis than any search reaches.
"""

from typing import NamedTuple

import numpy as np

Array = np.ndarray

POSITION_BITS = 38
POSITION_MASK = (1 << POSITION_BITS) - 1
FURTHEST = 1 << 36  # the last position of a chromosome, and the longest reach of a search

FORWARD, UNSTRANDED, REVERSE = 1, 0, -1


class Intervals(NamedTuple):
    """Half-open, between two places. Kernels take runs of them that are sorted by start."""

    start: Array  # int64
    end: Array
    strand: Array  # int8

    def take(self, rows: Array) -> "Intervals":
        return Intervals(self.start[rows], self.end[rows], self.strand[rows])


def origins(chromosome_numbers: Array) -> Array:
    return np.left_shift(chromosome_numbers, POSITION_BITS, dtype=np.int64)
