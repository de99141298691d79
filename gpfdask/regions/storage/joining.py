"""The kernel that spells regions as lines."""

import numpy as np

from gpfdask.intervals.places import (
    FORWARD,
    FURTHEST,
    POSITION_BITS,
    POSITION_MASK,
    REVERSE,
    Array,
    Intervals,
)
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Ragged

TAB, NEWLINE, STAR, PLUS, MINUS, ZERO = b"\t\n*+-0"
MOST_DIGITS = len(str(FURTHEST))
POWERS_OF_TEN = 10 ** np.arange(1, MOST_DIGITS)


@kernel
def join_lines(chromosomes: Ragged, regions: Intervals, values: Ragged) -> Ragged:
    """`values` has what follows the strand in each line, or no rows at all."""
    names, name_offsets = chromosomes
    room = len(values.values) + len(regions.start) * (2 * MOST_DIGITS + 6)
    for start in regions.start:
        room += name_offsets[(start >> POSITION_BITS) + 1] - name_offsets[start >> POSITION_BITS]
    text, offsets, at = np.empty(room, np.uint8), np.zeros(len(regions.start) + 1, np.int64), 0
    for row in range(len(regions.start)):
        number, strand = regions.start[row] >> POSITION_BITS, regions.strand[row]
        at = _put_text(text, at, names, name_offsets[number], name_offsets[number + 1])
        at = _put_number(text, at, regions.start[row] & POSITION_MASK)
        at = _put_number(text, at, regions.end[row] & POSITION_MASK)
        text[at] = PLUS if strand == FORWARD else MINUS if strand == REVERSE else STAR
        text[at + 1] = TAB
        at += 2
        if len(values.offsets) > 1:
            at = _put_text(text, at, values.values, values.offsets[row], values.offsets[row + 1])
        text[at - 1], offsets[row + 1] = NEWLINE, at
    return Ragged(text[:at], offsets)


@helper
def _put_text(text: Array, at: int, source: Array, first: int, end: int) -> int:
    """And a tab, as with numbers."""
    for index in range(end - first):
        text[np.uint64(at + index)] = source[np.uint64(first + index)]
    text[at + end - first] = TAB
    return at + end - first + 1


@helper
def _put_number(text: Array, at: int, number: int) -> int:
    digits, ten = 1, np.uint64(10)
    for power in POWERS_OF_TEN:
        digits += number >= power
    rest = np.uint64(number)
    for index in range(digits - 1, -1, -1):
        text[np.uint64(at + index)] = np.uint64(ZERO) + rest % ten
        rest //= ten
    text[at + digits] = TAB
    return at + digits + 1
