"""The kernel of the weighted median.

It interpolates between neighbours in the sorted row, so its value depends on the order in which
tied values of different weights come. To give R's values, the row is therefore sorted as R sorts
it: by Singleton's quicksort (CACM algorithm 347), with a pivot whose place drifts.
"""

import numpy as np

from gpfdask.jit import helper, kernel

Array = np.ndarray

FEW = 11  # values, which are sorted by insertion


@kernel
def weighted_medians(values: Array, weights: Array) -> Array:
    """Of each row, without its NaNs. The weights are positive."""
    medians = np.full(len(values), np.nan)
    keys, shares = np.empty(len(weights)), np.empty(len(weights))
    for row in range(len(values)):
        count, total = 0, 0.0
        for column, value in enumerate(values[row]):
            if not np.isnan(value):
                keys[count], shares[count] = value, weights[column]
                count, total = count + 1, total + weights[column]
        _sort(keys[:count], shares)
        reached, before = 0.0, 0.0
        for at in range(count):
            share = shares[at] / total
            reached += share
            middle = reached - share / 2
            if middle >= 0.5:
                slope = (keys[at] - keys[at - 1]) / (middle - before) if at else 0.0
                medians[row] = keys[at] + slope * (0.5 - middle)
                break
            before = middle
    return medians


@helper
def _sort(keys: Array, shares: Array) -> None:
    waiting, fraction = [(0, len(keys) - 1)], 0.375
    while waiting:
        first, last = waiting.pop()
        is_whole = last - first + 1 == len(keys)
        is_long = last - first >= FEW and not is_whole
        if is_long or (first == 0 and last > 0):
            if not is_long:
                fraction += 0.0390625 if fraction < 0.5898437 else -0.21875
            left, right = _split(keys, shares, first, last, first + int((last - first) * fraction))
            if left - first <= last - right:  # the shorter part is sorted first
                waiting.extend([(right, last), (first, left)])
            else:
                waiting.extend([(first, left), (right, last)])
            continue
        for at in range(first + 1, last + 1):
            while at > first and keys[at - 1] > keys[at]:
                _swap(keys, shares, at - 1, at)
                at -= 1


@helper
def _split(keys: Array, shares: Array, first: int, last: int, middle: int) -> tuple[int, int]:
    """Where the lesser part ends, and where the greater one starts."""
    if keys[first] > keys[middle]:
        _swap(keys, shares, first, middle)
    if keys[last] < keys[middle]:
        _swap(keys, shares, last, middle)
        if keys[first] > keys[middle]:
            _swap(keys, shares, first, middle)
    pivot, up, down = keys[middle], first, last
    while True:
        up, down = up + 1, down - 1
        while keys[down] > pivot:
            down -= 1
        while keys[up] < pivot:
            up += 1
        if up > down:
            return down, up
        _swap(keys, shares, up, down)


@helper
def _swap(keys: Array, shares: Array, one: int, other: int) -> None:
    keys[one], keys[other] = keys[other], keys[one]
    shares[one], shares[other] = shares[other], shares[one]
