"""Extreme depth. Where far more reads start than any call needs, a sample stands for them.

Only the sample is copied into halos, and shown to processes that look at neighbouring reads. The
other reads stay with their owner, and are recalibrated and written like any other. The choice
depends on names and counts alone, so it is the same for any partitions, and mates share it.
"""

from dataclasses import dataclass, field

import numpy as np

from gpfdask.reads import flags
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array, hash_rows
from gpfdask.reads.schema import Reads

CELL = 100  # bases; even, which leaves a bit to mark duplicates
MOST_STARTS = 1200  # in a cell: a depth of 1,800, with reads of 150 bases
KEPT_STARTS = 300


def cells_of(contig: Array, pos: Array, flag: Array) -> Array:
    """The coordinate of each read's cell, plus 1 for a duplicate: those are thinned apart."""
    return coordinate(contig, np.maximum(pos, 0) // CELL * CELL) + (flag & flags.DUPLICATE != 0)


def starts_of(cells: Array) -> Array:
    """The coordinates at which cells begin, without the mark of duplicates."""
    return cells & ~1


@dataclass(frozen=True)
class Downsampling:
    cells: Array = field(default_factory=lambda: np.empty(0, np.int64))  # in order
    shares: Array = field(default_factory=lambda: np.empty(0))  # of their reads, in the sample

    @staticmethod
    def of(cells: Array, starts: Array) -> "Downsampling":
        is_deep = starts > MOST_STARTS
        return Downsampling(cells[is_deep], KEPT_STARTS / starts[is_deep])

    @property
    def spans(self) -> Spans:
        start = starts_of(self.cells) & 0xFFFFFFFF
        return Spans(self.cells >> 32, start, start + CELL).merged()

    def sampled(self, reads: Reads) -> Array:
        """A mask of the reads that stand for the others."""
        if not len(self.cells):
            return np.ones(reads.size, bool)
        own = self._share(cells_of(reads.contig, reads.pos, reads.flag))
        mates = self._share(cells_of(reads.mate_contig, reads.mate_pos, reads.flag))
        # Other bits of the hash than the read counts and the caller use.
        draw = (hash_rows(reads.name) >> 8 & 0xFFFFFF) / 2**24
        return draw < np.minimum(own, mates)

    def _share(self, cells: Array) -> Array:
        found = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        return np.where(self.cells[found] == cells, self.shares[found], 1)
