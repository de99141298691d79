"""Kernels that split lines of regions into cells, and that join regions into lines."""

from typing import NamedTuple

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

TAB, NEWLINE, SPACE, QUOTE, HASH, STAR, PLUS, MINUS, POINT, ZERO = b'\t\n "#*+-.0'
LOWER_CASE, LETTER_E = 0x20, ord("e")
ABSENT = -1
MOST_DIGITS = len(str(FURTHEST))
POWERS_OF_TEN = 10 ** np.arange(1, MOST_DIGITS)


class Columns(NamedTuple):
    """Where a line has its coordinates."""

    chromosome: int
    start: int
    stop: int
    strand: int  # or ABSENT
    delimiter: int
    first_position: int  # 0 or 1


class Cells(NamedTuple):
    """Of the sound lines. `starts` and `lengths` have a row for each column that was asked for."""

    left: Array
    right: Array
    strand: Array
    starts: Array
    lengths: Array
    odd_lines: Array  # where those begin that are neither regions, comments nor blank


@kernel
def split_lines(text: Array, lines: int, columns: Columns, wanted: Array, needed: int) -> Cells:
    """The text has that many lines, each with its newline. Each must have `needed` cells."""
    left, right = np.empty(lines, np.int64), np.empty(lines, np.int64)
    strand, odd_lines = np.zeros(lines, np.int8), np.empty(lines, np.int64)
    starts = np.empty((len(wanted), lines), np.int64)
    lengths = np.empty((len(wanted), lines), np.int64)
    width = max(wanted.max(), columns.start, columns.stop, columns.strand) + 1
    firsts, ends = np.zeros(width, np.int64), np.zeros(width, np.int64)
    count = odd_count = line = 0
    while line < len(text):
        found, at = _find_cells(text, line, columns.delimiter, firsts, ends)
        if found == 1 and columns.delimiter == TAB:  # BED may have spaces in place of its tabs
            found, at = _find_cells(text, line, SPACE, firsts, ends)
        while _byte(text, at) != NEWLINE:
            at += 1
        first = last = ABSENT
        if found >= needed and _byte(text, line) != HASH:
            first = _position(text, firsts[columns.start], ends[columns.start])
            last = _position(text, firsts[columns.stop], ends[columns.stop])
            first -= columns.first_position
        if 0 <= first <= last and ends[columns.chromosome] > firsts[columns.chromosome]:
            left[count], right[count] = first, last
            if 0 <= columns.strand < found and ends[columns.strand] == firsts[columns.strand] + 1:
                sign = _byte(text, firsts[columns.strand])
                strand[count] = FORWARD * (sign == PLUS) + REVERSE * (sign == MINUS)
            for row in range(len(wanted)):
                column = wanted[row]
                starts[row, count] = firsts[column] if column < found else at
                lengths[row, count] = ends[column] - firsts[column] if column < found else 0
            count += 1
        elif at > line and _byte(text, line) != HASH:
            odd_lines[odd_count] = line
            odd_count += 1
        line = at + 1
    places, sizes, odd = starts[:, :count], lengths[:, :count], odd_lines[:odd_count]
    return Cells(left[:count], right[:count], strand[:count], places, sizes, odd)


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
def _byte(text: Array, at: int) -> int:
    return text[np.uint64(at)]  # an unsigned index needs no test for wrapping


@helper
def _find_cells(
    text: Array, at: int, delimiter: int, firsts: Array, ends: Array
) -> tuple[int, int]:
    """As many as there is room for, trimmed. Return their number, and where the last one ended.

    Quotes are text in a tab-separated file, unless the line begins with one.
    """
    has_quotes, found = delimiter != TAB or _byte(text, at) == QUOTE, 0
    while True:
        while _byte(text, at) == SPACE:
            at += 1
        first = at
        if has_quotes and _byte(text, at) == QUOTE:
            at += 1
            while _byte(text, at) != NEWLINE and _byte(text, at) != QUOTE:
                at += 1
        while _byte(text, at) != delimiter and _byte(text, at) != NEWLINE:
            at += 1
        end = at
        while end > first and _byte(text, end - 1) <= SPACE:
            end -= 1
        if has_quotes and end - first > 1 and text[first] == QUOTE and text[end - 1] == QUOTE:
            first, end = first + 1, end - 1
        firsts[found], ends[found] = first, end
        found += 1
        if found == len(firsts) or _byte(text, at) == NEWLINE:
            return found, at
        at += 1


@helper
def _position(text: Array, at: int, end: int) -> int:
    """A whole number, also as 100.0 or as 1e+05, which pandas and R write. Else ABSENT."""
    number, first = 0, at
    while at < end and 0 <= _byte(text, at) - np.int64(ZERO) <= 9 and number <= FURTHEST:
        number = 10 * number + _byte(text, at) - ZERO
        at += 1
    if first < at < end:
        number = _rest_of_number(text, at, end, number)
    return number if at > first and number <= FURTHEST else ABSENT


@helper
def _rest_of_number(text: Array, at: int, end: int, number: int) -> int:
    decimals = exponent = 0
    if text[at] == POINT:
        at += 1
        while at < end and ZERO <= text[at] <= ZERO + 9 and number < 10**17 and decimals < 18:
            number, decimals, at = 10 * number + text[at] - ZERO, decimals + 1, at + 1
    if at + 1 < end and text[at] | LOWER_CASE == LETTER_E:
        at += 2 if text[at + 1] == PLUS and at + 2 < end else 1
        while at < end and ZERO <= text[at] <= ZERO + 9 and exponent < MOST_DIGITS:
            exponent, at = 10 * exponent + text[at] - ZERO, at + 1
    for _ in range(decimals - exponent):
        number = ABSENT if number % 10 else number // 10
    for _ in range(exponent - decimals):
        number = 10 * min(number, FURTHEST)
    return number if at == end else ABSENT


@helper
def _put_text(text: Array, at: int, source: Array, first: int, end: int) -> int:
    """And a tab, as with numbers."""
    for index in range(end - first):
        text[np.uint64(at + index)] = _byte(source, first + index)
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
