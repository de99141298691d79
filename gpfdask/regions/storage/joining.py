"""Kernels that spell regions as lines."""

import numpy as np

from gpfdask.intervals.places import FURTHEST, POSITION_BITS, POSITION_MASK, Array, Intervals
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Ragged
from gpfdask.regions.storage.words import NEWLINE, WORD, Text, put_number

TAB = ord("\t")
STRANDS = np.frombuffer(b"-*+", np.uint8)  # by strand + 1
ROOM_FOR_PLACES = 2 * len(str(FURTHEST)) + len("\t\t\t*\t\n")


def join_lines(chromosomes: Ragged, regions: Intervals, values: Ragged) -> Ragged:
    """`values` has what follows the strand in each line, or no rows at all."""
    longest = int(chromosomes.lengths.max(initial=0))
    text = Text.blank(len(values.values) + len(regions.start) * (longest + ROOM_FOR_PLACES))
    offsets = _fill_lines(text, chromosomes, regions, values)
    return Ragged(text.chars[: offsets[-1]], offsets)


def spell_numbers(numbers: Array) -> Ragged:
    """Of whole numbers from 0 up, with at most sixteen digits."""
    text = Text.blank(2 * WORD * len(numbers))
    offsets = _fill_numbers(text.words, numbers)
    return Ragged(text.chars[: offsets[-1]], offsets)


@kernel
def _fill_numbers(words: Array, numbers: Array) -> Array:
    offsets, at = np.zeros(len(numbers) + 1, np.int64), 0
    for row in range(len(numbers)):
        at = offsets[row + 1] = put_number(words, at, numbers[row])
    return offsets


@kernel
def _fill_lines(text: Text, chromosomes: Ragged, regions: Intervals, values: Ragged) -> Array:
    chars, words, (names, name_offsets) = text.chars, text.words, chromosomes
    offsets, at = np.zeros(len(regions.start) + 1, np.int64), 0
    for row in range(len(regions.start)):
        number = regions.start[row] >> POSITION_BITS
        at = _put_text(chars, at, names, name_offsets[number], name_offsets[number + 1])
        for place in (regions.start[row], regions.end[row]):
            chars[np.uint64(at)] = TAB
            at = put_number(words, at + 1, place & POSITION_MASK)
        chars[np.uint64(at)], chars[np.uint64(at + 1)] = TAB, STRANDS[regions.strand[row] + 1]
        at += 2
        if len(values.offsets) > 1:
            chars[np.uint64(at)] = TAB
            first, end = values.offsets[row], values.offsets[row + 1]
            at = _put_text(chars, at + 1, values.values, first, end)
        chars[np.uint64(at)] = NEWLINE
        at = offsets[row + 1] = at + 1
    return offsets


@helper
def _put_text(chars: Array, at: int, source: Array, first: int, end: int) -> int:
    for index in range(end - first):
        chars[np.uint64(at + index)] = source[np.uint64(first + index)]
    return at + end - first
