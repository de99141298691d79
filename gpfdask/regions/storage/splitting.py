"""The kernel that splits lines into cells, and reads their coordinates."""

from typing import NamedTuple

import numpy as np

from gpfdask.intervals.places import (
    FORWARD,
    FURTHEST,
    POSITION_BITS,
    REVERSE,
    UNSTRANDED,
    Array,
    Intervals,
)
from gpfdask.jit import helper, kernel
from gpfdask.regions.storage.words import (
    NEWLINE,
    WINDOW,
    WORD,
    Text,
    count_lines,
    find,
    first_bytes,
    number_at,
    trailing_zeros,
    window_hits,
)

TAB, SPACE, QUOTE, HASH, PLUS, MINUS, POINT, ZERO, BACKSLASH, LETTER_E = b'\t "#+-.0\\e'
ABSENT = -1
SLOT_BITS = 12  # of a table of the short names that were seen last
SLOTS = 1 << SLOT_BITS
MIXER = 0x2545F4914F6CDD1D  # an odd number, which spreads names over the slots


class Columns(NamedTuple):
    """Where a line has its coordinates, and how it is split."""

    chromosome: int
    start: int
    stop: int
    strand: int  # or ABSENT
    delimiter: int
    first_position: int  # 0 or 1
    keeps_quotes: int  # 1 for GDM, which never quotes, so that they belong to the value
    needs_tabs: int = 0  # 1 for GTF, whose attributes hold spaces
    has_numbered_strands: int = 1  # 0 if the column may hold other numbers than BioMart's 1 and -1


class Cells(NamedTuple):
    lines: Array  # where each region's begins
    intervals: Intervals
    wanted: Array  # the starts and the lengths of the cells, in each column that was asked for
    names: Array  # the same for the chromosomes, by their numbers. One may have several
    odd_lines: Array  # those that are neither regions, comments nor blank


@kernel
def split_lines(text: Text, columns: Columns, wanted: Array, needed: int) -> Cells:
    """A region's line has at least `needed` cells, and further ones may be absent.

    What every line needs is written out here: a call that passes arrays costs as much as a line.
    """
    chars, words, delimiter = text.chars, text.words, columns.delimiter
    room = count_lines(text)
    lines, odd_lines = np.empty(room, np.int64), np.empty(room, np.int64)
    start, end, strand = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros(room, np.int8)
    cells, names = np.empty((2, len(wanted), room), np.int64), np.empty((2, room), np.int64)
    seen_names, seen_numbers = np.zeros(SLOTS, np.int64), np.zeros(SLOTS, np.int64)
    width = np.append(wanted + 1, max(needed, columns.strand + 1)).max()
    firsts, ends = np.zeros(width, np.int64), np.zeros(width, np.int64)
    chromosome, first, last = np.uint64(columns[0]), np.uint64(columns[1]), np.uint64(columns[2])
    count = odd_count = name_count = line = 0
    while line < text.size:
        found, at, is_tidy = 0, line - 1, True
        window, hits = line, window_hits(chars, line, delimiter)
        while found == 0 or (found < width and chars[np.uint64(at)] != NEWLINE):
            while not hits:
                window += WINDOW
                hits = window_hits(chars, window, delimiter)
            cell, at, hits = at + 1, window + trailing_zeros(hits), hits & hits - 1
            firsts[np.uint64(found)], ends[np.uint64(found)] = cell, at
            is_tidy &= at > cell and min(chars[np.uint64(cell)], chars[np.uint64(at - 1)]) > QUOTE
            found += 1
        if not is_tidy or found == 1:
            found, at = _tidy_cells(chars, line, delimiter, columns.keeps_quotes, firsts, ends)
        if found == 1 and delimiter == TAB and not columns.needs_tabs:  # BED may have spaces
            found, at = _tidy_cells(chars, line, SPACE, columns.keeps_quotes, firsts, ends)

        left = right = ABSENT
        is_comment = chars[np.uint64(line)] == HASH
        if found >= needed and not is_comment:
            left = number_at(words, firsts[first], ends[first])
            right = number_at(words, firsts[last], ends[last])
            if left < 0 or right < 0:
                left = _written_as_real(chars, firsts[first], ends[first])
                right = _written_as_real(chars, firsts[last], ends[last])
            left -= columns.first_position
        name, name_length = firsts[chromosome], ends[chromosome] - firsts[chromosome]
        if 0 <= left <= right <= FURTHEST and name_length:
            key = first_bytes(words[np.uint64(name)], name_length) if name_length <= WORD else 0
            slot = np.uint64(key * MIXER) >> np.uint64(64 - SLOT_BITS)
            if not key or seen_names[slot] != key:
                seen_names[slot], seen_numbers[slot] = key, name_count
                names[0, name_count], names[1, name_count] = name, name_length
                name_count += 1
            row, origin = np.uint64(count), seen_numbers[slot] << POSITION_BITS
            lines[row], start[row], end[row] = line, origin + left, origin + right
            if 0 <= columns.strand < found:
                cell, cell_end = firsts[columns.strand], ends[columns.strand]
                if cell_end == cell + 1 and chars[cell] < ZERO:
                    strand[row] = FORWARD * (chars[cell] == PLUS) + REVERSE * (chars[cell] == MINUS)
                elif columns.has_numbered_strands:
                    strand[row] = _numbered_strand(chars, cell, cell_end)
            for index in range(len(wanted)):
                column = wanted[index]
                cells[0, index, count] = firsts[column] if column < found else at
                cells[1, index, count] = ends[column] - firsts[column] if column < found else 0
            count += 1
        elif at > line and not is_comment:
            odd_lines[odd_count] = line
            odd_count += 1
        line = (at if chars[np.uint64(at)] == NEWLINE else find(chars, at, NEWLINE)) + 1
    regions = Intervals(start[:count], end[:count], strand[:count])
    odd = odd_lines[:odd_count]
    return Cells(lines[:count], regions, cells[:, :, :count], names[:, :name_count], odd)


@helper
def _tidy_cells(
    chars: Array, at: int, delimiter: int, keeps_quotes: int, firsts: Array, ends: Array
) -> tuple[int, int]:
    """Find cells without their blanks and quotes. Return their number, and where the last ended."""
    found, is_done = 0, False
    may_quote = not keeps_quotes or delimiter != TAB or chars[at] == QUOTE
    while not is_done:
        while chars[at] == SPACE:
            at += 1
        first, is_quoted = at, chars[at] == QUOTE and may_quote
        if is_quoted:
            at = _past_quoted(chars, at, delimiter)
        end = at = find(chars, at, delimiter)
        while end > first and chars[end - 1] <= SPACE:
            end -= 1
        if is_quoted and end - first > 1 and chars[end - 1] == QUOTE:
            first, end = first + 1, end - 1
        firsts[found], ends[found] = first, end
        found += 1
        is_done = found == len(firsts) or chars[at] == NEWLINE
        at += 1
    return found, at - 1


@helper
def _past_quoted(chars: Array, opening: int, delimiter: int) -> int:
    """The quote that closes a cell. Within it, Excel and pandas double a quote, and R escapes it.

    Quotes hide a tab only if they enclose a whole cell, since in BED they need not come in pairs.
    """
    at = find(chars, opening + 1, QUOTE)
    while chars[at] == QUOTE:
        after, is_escaped = at + 1, chars[at - 1] == BACKSLASH
        while chars[after] <= SPACE and chars[after] != delimiter and chars[after] != NEWLINE:
            after += 1
        if chars[after] == delimiter or chars[after] == NEWLINE:
            return at
        if not is_escaped and chars[at + 1] != QUOTE:
            break
        at = find(chars, at + (1 if is_escaped else 2), QUOTE)
    return opening if delimiter == TAB else at


@helper
def _numbered_strand(chars: Array, at: int, end: int) -> int:
    """The strand that BioMart writes as 1 or -1, and pandas as 1.0 or -1.0."""
    is_signed = chars[at] == MINUS or chars[at] == PLUS
    if _written_as_real(chars, at + is_signed, end) != 1:
        return UNSTRANDED
    return REVERSE if chars[at] == MINUS else FORWARD


@helper
def _written_as_real(chars: Array, at: int, end: int) -> int:
    """The whole number that pandas or R wrote as 100.0 or 1e+05, or else ABSENT.

    Not Excel's 1.23E+08, which is rounded, nor 1.000, which may be a thousand.
    """
    number = digits = exponent = 0
    point = ABSENT
    while at < end and digits < 18 and (_is_digit(chars[at]) or (chars[at] == POINT and point < 0)):
        if chars[at] == POINT:
            point = digits
        else:
            number, digits = 10 * number + chars[at] - ZERO, digits + 1
        at += 1
    if at == end and 0 < point <= 3 and digits - point == 3:
        return ABSENT
    if at + 1 < end and chars[at] == LETTER_E:
        at += 2 if chars[at + 1] == PLUS and at + 2 < end else 1
        while at < end and _is_digit(chars[at]) and exponent < 18:
            exponent, at = 10 * exponent + chars[at] - ZERO, at + 1
    exponent -= digits - point if point >= 0 else 0
    for _ in range(-exponent):
        number = ABSENT if number % 10 else number // 10
    for _ in range(exponent):
        number = 10 * min(number, FURTHEST)
    return number if digits and at == end else ABSENT


@helper
def _is_digit(char: int) -> bool:
    return ZERO <= char <= ZERO + 9
