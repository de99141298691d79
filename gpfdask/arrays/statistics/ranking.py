"""The kernel that ranks rows. Its radix sort is several times as fast as NumPy's argsort."""

import numpy as np

from gpfdask.jit import helper, kernel

Array = np.ndarray

AVERAGE, MAX, MIN, DENSE, FIRST, LAST = range(6)
FEW = 24  # keys, which are sorted by insertion
DIGITS, MOST_DIGIT_BITS = 3, 10  # by which one round sorts
COLUMN_BITS = 63 - DIGITS * MOST_DIGIT_BITS  # an item holds its digits above its column
COLUMN = (1 << COLUMN_BITS) - 1


@kernel
def ranks(values: Array, ties: int) -> Array:
    """From 1 in each row, and NaN for NaN."""
    found = np.empty(values.shape)
    keys, order, spare = np.empty((3, values.shape[1]), np.int64)
    counts = np.empty((DIGITS, 1 << MOST_DIGIT_BITS), np.int64)
    for row in range(len(values)):
        known = 0
        for column, value in enumerate(values[row]):
            keys[column], order[known], found[row, column] = _key(value), column, np.nan
            known += value == value
        _sort(order[:known], keys, spare, counts)
        _rank(order[:known], keys, ties, found[row])
    return found


@helper
def _key(value: float) -> int:
    """An integer that sorts as the number does, and is the same for both zeros."""
    bits = int(np.float64(value + 0.0).view(np.int64))
    return bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@helper
def _rank(order: Array, keys: Array, ties: int, out: Array) -> None:
    start, distinct = 0, 0
    while start < len(order):
        end, key = start + 1, keys[order[start]]
        while end < len(order) and keys[order[end]] == key:
            end += 1
        distinct += 1
        rank, step = _first_rank(ties, start, end, distinct)
        for at in range(start, end):
            out[order[at]] = rank + step * (at - start)
        start = end


@helper
def _first_rank(ties: int, start: int, end: int, distinct: int) -> tuple[float, int]:
    """The rank of the first of some tied values, and the step to the next one's."""
    if ties == AVERAGE:
        return (start + 1 + end) / 2, 0
    if ties == DENSE:
        return float(distinct), 0
    rank = end if ties in (MAX, LAST) else start + 1
    return float(rank), int(ties == FIRST) - int(ties == LAST)


@helper
def _sort(order: Array, keys: Array, spare: Array, counts: Array) -> None:
    """Sort the columns by their keys, stably: by the leading digits, and then those that tie."""
    waiting = [(0, len(order))]
    while waiting:
        first, last = waiting.pop()
        items = order[first:last]
        if len(items) <= FEW:
            _insertion_sort(items, keys)
        elif _sort_by_leading_digits(items, keys, spare[: len(items)], counts):
            start = 0
            for end in range(1, len(items) + 1):
                if end == len(items) or (items[end] ^ items[start]) >> COLUMN_BITS:
                    if end - start > 1:
                        waiting.append((first + start, first + end))
                    start = end
            items &= COLUMN


@helper
def _insertion_sort(columns: Array, keys: Array) -> None:
    for at in range(1, len(columns)):
        column = columns[at]
        while at > 0 and keys[columns[at - 1]] > keys[column]:
            columns[at] = columns[at - 1]
            at -= 1
        columns[at] = column


@helper
def _sort_by_leading_digits(items: Array, keys: Array, spare: Array, counts: Array) -> bool:
    """The columns become items with their digits, unless all keys are equal: then it is False."""
    differing = 0
    for column in items:
        differing |= keys[column] ^ keys[items[0]]
    if not differing:
        return False
    width = min(_bit_length(len(items)), MOST_DIGIT_BITS)
    shift, mask = max(_bit_length(differing) - DIGITS * width, 0), (1 << width) - 1
    counts[:, : mask + 1] = 0
    for at, column in enumerate(items):
        leading = ((keys[column] ^ (-1 << 63)) >> shift) & ((1 << (DIGITS * width)) - 1)
        items[at] = (leading << COLUMN_BITS) | column
        for digit in range(DIGITS):
            counts[digit, (leading >> (digit * width)) & mask] += 1
    for digit in range(DIGITS):
        if (differing >> (shift + digit * width)) & mask:
            _scatter(items, spare, counts[digit, : mask + 1], COLUMN_BITS + digit * width)
    return True


@helper
def _scatter(items: Array, spare: Array, counts: Array, shift: int) -> None:
    """One pass of counting sort."""
    before = 0
    for value, count in enumerate(counts):
        counts[value], before = before, before + count
    for item in items:
        digit = np.uint64((item >> shift) & (len(counts) - 1))  # unsigned, so it needs no wrapping
        spare[np.uint64(counts[digit])] = item
        counts[digit] += 1
    for at in range(len(items)):
        items[at] = spare[at]


@helper
def _bit_length(number: int) -> int:
    """64 for a negative one."""
    length = 0
    while length < 64 and number >> length:
        length += 1
    return length
