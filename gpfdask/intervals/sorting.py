"""A stable radix sort, which for places is several times as fast as NumPy's."""

import numpy as np

from gpfdask.intervals.places import Array
from gpfdask.jit import helper, kernel

DIGIT_BITS = 8
DIGIT_MASK = (1 << DIGIT_BITS) - 1


def sort_order(*keys: Array) -> Array:
    """The order of rows by integers from 0 up. The first key counts most."""
    if is_sorted(*keys):
        return np.arange(len(keys[0]))
    order = _order_by(np.require(keys[-1], np.int64, ["C", "W"]))
    for key in reversed(keys[:-1]):
        if len(key) and key.min() != key.max():
            order = order[_order_by(key[order].astype(np.int64, copy=False))]
    return order


def sorted_by_start(starts: Array, ends: Array) -> tuple[Array, Array]:
    """Sort one or more intervals that carry nothing else. Ties keep their order."""
    start_bits = int(starts.min() ^ starts.max()).bit_length()  # the bits above are the same in all
    length_bits = longest(starts, ends).bit_length()
    if start_bits + length_bits > 63:
        order = sort_order(starts)
        return starts[order], ends[order]
    buffers = np.empty((2, len(starts)), np.int64)  # NumPy asks for huge pages, and numba does not
    return _sort_as_words(starts, ends, start_bits, length_bits, *buffers)


def is_sorted(*keys: Array) -> bool:
    is_tied = np.ones(max(len(keys[0]) - 1, 0), bool)
    for key in keys:
        if (is_tied & (key[:-1] > key[1:])).any():
            return False
        is_tied &= key[:-1] == key[1:]
    return True


@kernel
def _order_by(keys: Array) -> Array:
    """Each row's number carries some digits of its key above it, so a pass moves one word."""
    rows, spare, row_bits = np.arange(len(keys)), np.empty_like(keys), 1
    while len(keys) >> row_bits:
        row_bits += 1
    shifts, at_once = _digits_to_sort(keys), (63 - row_bits) // DIGIT_BITS
    for first in range(0, len(shifts), at_once):
        digits = shifts[first : first + at_once]
        for index in range(len(rows)):
            spare[index] = keys[np.uint64(rows[index])]
        for number, shift in enumerate(digits):
            for index in range(len(rows)):
                rows[index] |= (
                    spare[index] >> shift & DIGIT_MASK
                ) << row_bits + number * DIGIT_BITS
        for number in range(len(digits)):
            _distribute(rows, row_bits + number * DIGIT_BITS, spare)
            rows, spare = spare, rows
        rows &= (1 << row_bits) - 1
    return rows


@kernel
def longest(starts: Array, ends: Array) -> int:
    """The greatest length, without an array of them all."""
    most = 0
    for row in range(len(starts)):
        most = max(most, ends[row] - starts[row])
    return most


@kernel
def _sort_as_words(
    starts: Array, ends: Array, start_bits: int, length_bits: int, words: Array, spare: Array
) -> tuple[Array, Array]:
    """Each word holds a start above its length, so no column has to be fetched in a new order."""
    origin = starts[0] >> start_bits << start_bits
    for row in range(len(starts)):
        words[row] = (starts[row] - origin) << length_bits | (ends[row] - starts[row])
    for shift in _digits_to_sort(starts):
        _distribute(words, length_bits + shift, spare)
        words, spare = spare, words
    for row in range(len(words)):
        spare[row] = origin + (words[row] >> length_bits)
        words[row] = spare[row] + (words[row] & (1 << length_bits) - 1)
    return spare, words


@helper
def _digits_to_sort(keys: Array) -> Array:
    """The shifts of digits that hold all bits in which keys differ; none if they are in order."""
    varying, falls = 0, 0
    for row in range(len(keys) - 1):
        varying |= keys[row] ^ keys[row + 1]
        falls += keys[row] > keys[row + 1]
    shifts, count, shift = np.empty(64 // DIGIT_BITS, np.int64), 0, 0
    while falls and shift < 63:
        if varying >> shift & 1:
            shifts[count] = shift
            count, shift = count + 1, shift + DIGIT_BITS
        else:
            shift += 1
    return shifts[:count]


@helper
def _distribute(words: Array, shift: int, ordered: Array) -> None:
    slots = np.zeros(DIGIT_MASK + 2, np.uint64)  # unsigned indices need no test for wrapping
    for word in words:
        slots[(word >> shift & DIGIT_MASK) + 1] += np.uint64(1)
    slots = np.cumsum(slots)
    for word in words:
        slot = slots[word >> shift & DIGIT_MASK]
        slots[word >> shift & DIGIT_MASK] = slot + np.uint64(1)
        ordered[slot] = word
