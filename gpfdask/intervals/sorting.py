"""Putting intervals into order, and into partitions, in time that grows with their number."""

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.jit import helper, kernel

DIGIT_BITS = 11
DIGIT_MASK = (1 << DIGIT_BITS) - 1


def sort_order(*keys: Array) -> Array:
    """The stable order of rows by integers from 0 up. The first key counts most."""
    order = _order_by(keys[-1].astype(np.int64))
    for key in reversed(keys[:-1]):
        if len(key) and key.min() != key.max():
            order = order[_order_by(key[order].astype(np.int64, copy=False))]
    return order


def is_sorted(key: Array) -> bool:
    return bool((key[:-1] <= key[1:]).all())


@kernel
def deal(
    labels: Array, firsts: Array, lasts: Array, first_tiles: Array, cuts: Array
) -> tuple[Array, Array]:
    """The rows of each tile, and where each tile's begin.

    A row goes to the stretches from that of its first place to that of its last, counted from the
    first tile of its label; or nowhere, if that is -1.
    """
    offsets = np.zeros(first_tiles.max() + len(cuts) + 3, np.int64)
    tiles = np.zeros((len(labels), 2), np.int32)
    for row in range(len(labels)):
        first_tile = first_tiles[labels[row]]
        if first_tile < 0:
            continue
        first = last = _stretch_of(firsts[row], cuts)
        while last < len(cuts) and cuts[last] <= lasts[row]:
            last += 1
        tiles[row, 0], tiles[row, 1] = first_tile + first, first_tile + last + 1
        for tile in range(tiles[row, 0], tiles[row, 1]):
            offsets[tile + 1] += 1
    offsets = np.cumsum(offsets)
    rows, slots = np.empty(offsets[-1], np.int64), offsets.copy()
    for row in range(len(labels)):
        for tile in range(tiles[row, 0], tiles[row, 1]):
            rows[slots[tile]] = row
            slots[tile] += 1
    return rows, offsets


@helper
def _stretch_of(place: int, cuts: Array) -> int:
    """Counting them all has no branch to mispredict, and runs in vectors."""
    passed = 0
    for index in range(len(cuts)):
        passed += cuts[index] <= place
    return passed


@kernel
def _order_by(keys: Array) -> Array:
    """A radix sort, which overwrites the keys."""
    order, varying = np.arange(len(keys)), _bits_to_sort(keys)
    spare_keys, spare_order = np.empty_like(keys), np.empty_like(order)
    shift = 0
    while shift < 63 and varying >> shift:
        if varying >> shift & 1:
            _distribute(keys, order, shift, spare_keys, spare_order)
            keys, spare_keys = spare_keys, keys
            order, spare_order = spare_order, order
            shift += DIGIT_BITS
        else:
            shift += 1
    return order


@helper
def _bits_to_sort(keys: Array) -> int:
    """Those in which the keys differ, or none if they are in order."""
    varying, falls = 0, 0
    for row in range(1, len(keys)):
        varying |= keys[row] ^ keys[row - 1]
        falls += keys[row] < keys[row - 1]
    return varying if falls else 0


@helper
def _distribute(keys: Array, order: Array, shift: int, new_keys: Array, new_order: Array) -> None:
    slots = np.zeros(DIGIT_MASK + 2, np.uint64)  # unsigned indices need no test for wrapping
    for key in keys:
        slots[np.uint64((key >> shift & DIGIT_MASK) + 1)] += np.uint64(1)
    slots = np.cumsum(slots)
    for row in range(len(keys)):
        digit = np.uint64(keys[row] >> shift & DIGIT_MASK)
        slot = slots[digit]
        slots[digit] = slot + np.uint64(1)
        new_keys[slot], new_order[slot] = keys[row], order[row]
