"""Kernels that find order statistics without sorting."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel

Array = np.ndarray

FEW = 12  # values, which are sorted by insertion


class Rows(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`, and `implicit[i]` more that equal `fill[i]`."""

    values: Array
    offsets: Array
    implicit: Array
    fill: Array


@kernel
def known_counts(rows: Rows) -> Array:
    counts = rows.implicit.copy()
    for row in range(len(counts)):
        known = 0
        for value in rows.values[rows.offsets[row] : rows.offsets[row + 1]]:
            known += value == value
        counts[row] += known
    return counts


@kernel
def order_statistics(rows: Rows, ranks: Array) -> Array:
    """The values at these places of each sorted row, without its NaNs; NaN for no such place."""
    found = np.full(ranks.shape, np.nan)
    scratch = np.empty(len(rows.values))
    for row in range(len(ranks)):
        fill, implicit, count, below = rows.fill[row], rows.implicit[row], 0, 0
        for value in rows.values[rows.offsets[row] : rows.offsets[row + 1]]:
            scratch[count] = value
            count += value == value
            below += value < fill
        placed = -1  # no value before this place is greater than one after it
        for column, rank in enumerate(ranks[row]):
            if below <= rank < below + implicit:
                found[row, column] = fill
            elif 0 <= rank < count + implicit:
                place = rank if rank < below else rank - implicit
                if place != placed:
                    start = placed + 1 if place > placed else 0
                    _select(scratch[start:count], place - start)
                found[row, column], placed = scratch[place], place
    return found


@helper
def _select(values: Array, place: int) -> None:
    """Put the value of that place there, with none greater before it and none less after it."""
    low, high, state = 0, len(values), 1
    if place == 0:
        least = values.argmin()
        values[0], values[least] = values[least], values[0]
        return
    while high - low > FEW:
        part = values[low:high]
        state = (state * 48271) % 2147483647  # so that no order of the data is slow
        pivot = _middle(part[state % len(part)], part[(state >> 7) % len(part)], part[place - low])
        less = _move_forward(part, pivot, False)
        if place < low + less:
            high = low + less
        elif 8 * less > len(part):
            low += less
        else:  # the pivot may be tied with many, which must not be searched again and again
            low += less + _move_forward(part[less:], pivot, True)
            if place < low:
                return
    for at in range(low + 1, high):
        while at > low and values[at - 1] > values[at]:
            values[at - 1], values[at] = values[at], values[at - 1]
            at -= 1


@helper
def _middle(a: float, b: float, c: float) -> float:
    return max(min(a, b), min(max(a, b), c))


@helper
def _move_forward(values: Array, pivot: float, or_equal: bool) -> int:
    """Those that are less than the pivot. It has no branch that the processor could mispredict."""
    count = np.uint64(0)
    for at in range(len(values)):
        value = values[at]
        values[at] = values[count]
        values[count] = value
        count += np.uint64(value <= pivot if or_equal else value < pivot)
    return int(count)
