"""Text that kernels read and write eight bytes at a time, without a branch for each."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from gpfdask.intervals.places import Array
from gpfdask.jit import helper
from gpfdask.simd import Definition, intrinsic

NEWLINE = ord("\n")
WORD = 8
PADDING = bytes(2 * WORD)  # after a text, so that a word can begin at its last byte
ONES = 0x0101010101010101
HIGH_BITS = -0x7F7F7F7F7F7F7F80  # 0x80 in each byte, as a signed number
NOT_DIGITS = -1
TWO_WORDS = 10**WORD  # the least number that needs them
TENS = 10 ** np.arange(WORD + 1)


class Text(NamedTuple):
    chars: Array
    words: Array  # word i is the bytes from i on, with the first one lowest
    size: int  # without the padding

    @staticmethod
    def of(padded: bytearray | Array) -> "Text":
        chars, size = np.frombuffer(padded, np.uint8), len(padded) - len(PADDING)
        return Text(chars, np.ndarray(size + WORD, "<i8", chars, strides=1), size)

    @staticmethod
    def blank(size: int) -> "Text":
        return Text.of(np.empty(size + len(PADDING), np.uint8))


@intrinsic
def trailing_zeros(_: Any, word: Any) -> Definition:
    """The zero bits below the lowest one, counted by one instruction."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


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
def put_number(words: Array, at: int, number: int) -> int:
    """Write up to sixteen digits, and return their end. Up to a word after it is overwritten."""
    high = int(np.int64(np.uint64(number) // np.uint64(TWO_WORDS)))
    low = number - high * TWO_WORDS
    digits = _digits(high or low)
    zeros = trailing_zeros(digits | 1 << 56) >> 3
    words[np.uint64(at)] = digits >> 8 * zeros | ord("0") * ONES
    at += WORD - zeros
    if high:
        words[np.uint64(at)] = _digits(low) | ord("0") * ONES
        at += WORD
    return at


@helper
def _digits(number: int) -> int:
    """Eight, one in each byte. Each multiplication and shift divides all the parts at once."""
    upper = number * 109_951_163 >> 40
    fours = upper | (number - upper * 10_000) << 32
    upper = fours * 10_486 >> 20 & 0x0000007F0000007F
    pairs = upper | (fours - upper * 100) << 16
    upper = pairs * 103 >> 10 & 0x000F000F000F000F
    return upper | (pairs - upper * 10) << 8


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
