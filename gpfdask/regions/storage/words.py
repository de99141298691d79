"""Text that kernels read eight bytes at a time, without a branch for each."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from gpfdask.intervals.places import Array
from gpfdask.jit import helper

NEWLINE = ord("\n")
WORD = 8
ONES = 0x0101010101010101
HIGH_BITS = -0x7F7F7F7F7F7F7F80  # 0x80 in each byte, as a signed number
NOT_DIGITS = -1
TENS = 10 ** np.arange(WORD + 1)


class Text(NamedTuple):
    bytes: Array
    words: Array  # word i is the bytes from i on, with the first one lowest
    size: int  # without the padding
    lines: int

    @staticmethod
    def of(lines: bytes) -> "Text":
        """Each line must end in a newline."""
        padded = np.zeros(len(lines) + 2 * WORD, np.uint8)
        padded[: len(lines)] = np.frombuffer(lines, np.uint8)
        words = np.ndarray(len(lines) + WORD, "<i8", padded, strides=1)
        return Text(padded, words, len(lines), int(np.count_nonzero(padded == NEWLINE)))


@helper
def find(words: Array, at: int, byte: int) -> int:
    """Where the byte is next, or the end of the line."""
    while True:
        word = words[np.uint64(at)]
        hits = _zero_bytes(word ^ byte * ONES) | _zero_bytes(word ^ NEWLINE * ONES)
        if hits:
            return at + (trailing_zeros(hits) >> 3)
        at += WORD


@helper
def first_bytes(word: int, count: int) -> int:
    """At least one. The rest are shifted out."""
    return word << (8 * max(WORD - count, 0) & 63)


@helper
def number_at(words: Array, at: int, end: int) -> int:
    """What up to sixteen digits spell, or NOT_DIGITS. In halves, so the length takes no branch."""
    tail = min((end - at) >> 1, WORD)
    head = end - at - tail
    high = _value(words[np.uint64(at)], head)
    low = _value(words[np.uint64(end - tail)], tail) if tail else 0
    is_number = (high | low) >= 0 and 0 < head <= WORD
    return high * TENS[np.uint64(tail)] + low if is_number else NOT_DIGITS


@helper
def _value(word: int, count: int) -> int:
    """The number that the first one to eight bytes spell, or NOT_DIGITS."""
    digits = first_bytes(word ^ ord("0") * ONES, count)
    is_wrong = (digits | digits + 0x76 * ONES) & HIGH_BITS  # a byte above 9 overflows
    pairs = (digits * 10 + (digits >> 8)) & 0x00FF00FF00FF00FF
    fours = (pairs * 100 + (pairs >> 16)) & 0x0000FFFF0000FFFF
    return NOT_DIGITS if is_wrong else (fours * 10_000 + (fours >> 32)) & 0xFFFFFFFF


@helper
def _zero_bytes(word: int) -> int:
    """The high bit of the first zero byte is the lowest bit that is set."""
    return (word - ONES) & ~word & HIGH_BITS
