"""Dealing intervals into tiles: the stretches of the genome, for each batch of samples."""

from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import Array, Intervals
from gpfdask.jit import helper, kernel

# In a tile, neighbours share one of a few bins, so that sorting it later stays within the cache.
BINS = 16
WIDEST_BIN = 1 << 23


class Halo(NamedTuple):
    """An interval is copied into every stretch that it comes this near to."""

    before: int
    after: int


NO_HALO = Halo(0, -1)  # it goes only to the stretch of its start


class Deal(NamedTuple):
    """Tile i has the copies from `offsets[i]` to `offsets[i + 1]`."""

    offsets: Array
    bin_offsets: Array
    first_bins: Array  # of each interval, which goes into that bin of `copies` tiles in a row
    copies: Array

    def of(self, column: Array) -> Array:
        """One of the intervals' columns, tile by tile."""
        if column[0] == column[-1] and column.min() == column.max():
            return np.full(self.offsets[-1], column[0])
        dealt = np.empty(self.offsets[-1], column.dtype)
        _scatter(column, self.first_bins, self.copies, self.bin_offsets.copy(), dealt)
        return dealt


def deal(labels: Array, intervals: Intervals, first_tiles: Array, cuts: Array, halo: Halo) -> Deal:
    """An interval's tiles count from the first of its label. If that is -1, it goes nowhere."""
    bin_bits = _bin_bits(intervals.start, cuts)
    bin_offsets, *rest = _assign(labels, intervals, first_tiles, cuts, halo, bin_bits)
    return Deal(bin_offsets[::BINS], bin_offsets, *rest)


def _bin_bits(starts: Array, cuts: Array) -> int:
    """Intervals that come nearly in order all go into one bin, which keeps them so."""
    if np.count_nonzero(starts[1:] < starts[:-1]) < len(starts) // 1000:
        return 63
    typical = int(np.sort(np.diff(cuts))[len(cuts) // 4]) if len(cuts) > 1 else BINS * WIDEST_BIN
    return min(typical // BINS, WIDEST_BIN).bit_length()


@kernel
def _assign(
    labels: Array, intervals: Intervals, first_tiles: Array, cuts: Array, halo: Halo, bin_bits: int
) -> tuple[Array, Array, Array]:
    sizes = np.zeros((first_tiles.max() + len(cuts) + 2) * BINS + 1, np.int64)
    first_bins, copies = np.zeros(len(labels), np.uint32), np.zeros(len(labels), np.uint16)
    for row in range(len(labels)):
        first_tile, start = first_tiles[labels[row]], intervals.start[row]
        first = last = _stretch_of(start - halo.before, cuts)
        if halo.after >= 0:
            last = _stretch_of(intervals.end[row] + halo.after, cuts)
        if first_tile >= 0:
            first_bins[row] = (first_tile + first) * BINS + (start >> bin_bits & BINS - 1)
            copies[row] = last - first + 1
        for copy in range(copies[row]):
            sizes[np.uint64(first_bins[row] + copy * BINS + 1)] += 1
    return np.cumsum(sizes), first_bins, copies


@kernel
def _scatter(column: Array, first_bins: Array, copies: Array, slots: Array, dealt: Array) -> None:
    for row in range(len(column)):
        for copy in range(copies[row]):
            bin_ = np.uint64(first_bins[row] + copy * BINS)
            dealt[np.uint64(slots[bin_])] = column[row]
            slots[bin_] += 1


@helper
def _stretch_of(place: int, cuts: Array) -> int:
    """Counting them all has no branch to mispredict, and runs in vectors."""
    passed = 0
    for index in range(len(cuts)):
        passed += cuts[index] <= place
    return passed
