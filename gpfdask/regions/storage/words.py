"""Text that kernels search, read and write many bytes at a time, without a branch for each."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpfdask.intervals.places import Array
from gpfdask.jit import helper
from gpfdask.simd import Definition, intrinsic

NEWLINE = ord("\n")
WORD = 8
WINDOW = 32  # bytes that are searched at once
PADDING = bytes(WINDOW)  # after a text, so that a word or a window can begin at its last byte
ONES = 0x0101010101010101
ZEROS = ord("0") * ONES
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


@intrinsic
def window_hits(_: Any, chars: Any, at: Any, byte: Any) -> Definition:
    """A bit for each byte of the window from `at` on, set where it is that byte or a newline."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> ir.Value:
        array, vector = context.make_array(chars)(context, builder, args[0]), _vector(8)
        if context.enable_boundscheck:
            last = builder.add(args[1], args[1].type(WINDOW - 1))
            cgutils.do_boundscheck(context, builder, last, array.nitems)
        address = builder.bitcast(builder.gep(array.data, [args[1]]), vector.as_pointer())
        window = builder.load(address, align=1)
        first = builder.insert_element(vector(None), args[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(first, first, _vector(32)(None)), vector(NEWLINE)
        hits = builder.or_(*(builder.icmp_unsigned("==", window, one) for one in wanted))
        return builder.zext(builder.bitcast(hits, ir.IntType(WINDOW)), ir.IntType(64))

    return types.int64(chars, types.int64, types.uint8), emit


def _vector(bits: int) -> ir.VectorType:
    return ir.VectorType(ir.IntType(bits), WINDOW)


@helper
def count_lines(text: Text) -> int:
    """The newlines in a text."""
    count = 0
    for window in range(0, text.size, WINDOW):
        own = np.uint8(0)  # which lets the compiler add in vectors of bytes
        for at in range(WINDOW):
            own = np.uint8(own + (text.chars[np.uint64(window + at)] == NEWLINE))
        count += int(own)
    return count


@helper
def find(chars: Array, at: int, byte: int) -> int:
    """Where the byte is next, or the end of the line."""
    hits = window_hits(chars, at, byte)
    while not hits:
        at += WINDOW
        hits = window_hits(chars, at, byte)
    return at + trailing_zeros(hits)


@helper
def first_bytes(word: int, count: int) -> int:
    """At least one. The rest are shifted out."""
    return word << (8 * max(WORD - count, 0) & 63)


@helper
def number_at(words: Array, at: int, end: int) -> int:
    """What up to sixteen digits spell, or NOT_DIGITS. In halves, so the length takes no branch."""
    tail = min((end - at) >> 1, WORD)
    head = end - at - tail
    high = first_bytes(words[np.uint64(at)] ^ ZEROS, head)
    low = first_bytes(words[np.uint64(end - tail)] ^ ZEROS, tail) if tail else 0
    wrong = (high | high + 0x76 * ONES | low | low + 0x76 * ONES) & HIGH_BITS  # above 9 overflows
    number = _value(high) * TENS[np.uint64(tail)] + _value(low)
    return number if wrong == 0 and 0 < head <= WORD else NOT_DIGITS


@helper
def put_number(words: Array, at: int, number: int) -> int:
    """Write up to sixteen digits, and return their end. Up to a word after it is overwritten."""
    high = int(np.int64(np.uint64(number) // np.uint64(TWO_WORDS)))
    low = number - high * TWO_WORDS
    digits = _digits(high or low)
    zeros = trailing_zeros(digits | 1 << 56) >> 3
    words[np.uint64(at)] = digits >> 8 * zeros | ZEROS
    at += WORD - zeros
    if high:
        words[np.uint64(at)] = _digits(low) | ZEROS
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
def _value(digits: int) -> int:
    """The number that eight digits spell, one in each byte."""
    pairs = digits * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FF
    fours = pairs * (100 << 16 | 1) >> 16 & 0x0000FFFF0000FFFF
    return fours * (10_000 << 32 | 1) >> 32 & 0xFFFFFFFF
