"""Qualities, each predicted from the one before and coded by asymmetric numeral systems (tANS).

Unlike Huffman's code, ANS can spend far less than a bit on a symbol, which binned qualities need.
Each symbol waits for the one before, so the column is cut into four lanes that the processor can
work on at once. They share one stream of bits, which is written from its end and read from its
start.

A block holds a header, the weights of the code, the values beyond the last lane, and the stream.
"""

import struct
from dataclasses import dataclass

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.codecs import ans_tables
from gpfdask.reads.codecs.ans_tables import CARRY_BITS, PRECISIONS, SYMBOLS, WIDTH_BITS
from gpfdask.reads.codecs.base import Bytes, Codec, DamagedBlockError, read_only
from gpfdask.reads.codecs.zstd import compress, decompress
from gpfdask.reads.ragged import Array, Ragged

_LANES = 4
_WORD = 8  # bytes; a word holds a step of all lanes, wherever in its first byte that starts
# The largest symbol, the precision, the size of the weights, the stream's first bit, the states.
_HEADER = struct.Struct(f"<BBIB{_LANES}I")


@dataclass(frozen=True)
class ContextAns(Codec):
    name = "context-ans"

    def encode(self, column: Ragged) -> bytes:
        lanes, rest = _cut(column.values)
        if lanes.size == 0:
            return rest.tobytes()
        symbols = int(lanes.max()) + 1
        counts = np.zeros((symbols, SYMBOLS, _LANES), np.uint32)
        _count(counts.ravel(), lanes)
        weights = ans_tables.weights_of(np.einsum("scl->cs", counts[:, :symbols], order="C"))
        precision = _precision(lanes.size)
        rules = np.empty((symbols, SYMBOLS, 2), np.int32)
        states = np.empty((symbols, 1 << precision), np.uint16)
        ans_tables.fill_encoder(rules, states, weights)

        stream = np.empty(lanes.size * precision // 8 + 3 * _WORD, np.uint8)
        stream[-_WORD:] = 0
        start, last = _encode(stream, lanes, rules.ravel(), states.ravel(), 1 << precision)
        # To the decoder, a state is a place in the table of all contexts.
        first = [(int(lanes[lane, 0]) - 1 << precision) + last[lane] for lane in range(_LANES)]
        code = compress(weights.ravel())
        header = _HEADER.pack(symbols - 1, precision, len(code), start % 8, *first)
        return b"".join([header, code, rest.data, stream[start // 8 :].data])

    def decode(self, data: Bytes, offsets: Array) -> Array:
        block, values = read_only(data), np.empty(offsets[-1], np.uint8)
        lanes, rest = _cut(values)
        if len(block) < len(rest) + (_HEADER.size if lanes.size else 0):
            raise DamagedBlockError
        if lanes.size == 0:
            return block[: len(rest)].copy()
        largest, precision, code_size, start, *first = _HEADER.unpack_from(block.data)
        code, block = block[_HEADER.size :][:code_size], block[_HEADER.size + code_size :]
        symbols, stream = largest + 1, block[len(rest) :]
        if precision not in PRECISIONS or max(first) >= symbols << precision or len(stream) < _WORD:
            raise DamagedBlockError
        entries = np.zeros((symbols, 1 << precision), np.uint32)
        ans_tables.fill_decoder(entries, decompress(code, symbols**2).reshape(symbols, symbols))
        _decode(lanes, stream, start, tuple(first), entries.ravel(), precision)
        rest[:] = block[: len(rest)]
        return values


def _cut(values: Array) -> tuple[Array, Array]:
    length = len(values) // _LANES
    return values[: _LANES * length].reshape(_LANES, length), values[_LANES * length :]


def _precision(size: int) -> int:
    """A small block would spend longer on fine tables than on its values."""
    return min(max(size.bit_length() - 8, PRECISIONS[0]), PRECISIONS[-1])


# Indices below are unsigned, which spares numba the check for negative ones.


@kernel
def _count(counts: Array, lanes: Array) -> None:
    """Each lane counts apart: in binned qualities, all would queue for the same cell."""
    for step in range(1, lanes.shape[1]):
        for lane in range(_LANES):
            counts[_pair(lanes, lane, step) * _LANES + lane] += 1


@kernel
def _encode(
    stream: Array, lanes: Array, rules: Array, states: Array, slots: int
) -> tuple[int, tuple[int, ...]]:
    """Fill the stream up to its last word. Return the bit at which it starts, and the states."""
    a = b = c = d = slots
    end, bits, count = len(stream) - _WORD, 0, 0
    for step in range(lanes.shape[1] - 1, 0, -1):
        d, bits, count = _push(d, bits, count, rules, states, _pair(lanes, 3, step))
        c, bits, count = _push(c, bits, count, rules, states, _pair(lanes, 2, step))
        b, bits, count = _push(b, bits, count, rules, states, _pair(lanes, 1, step))
        a, bits, count = _push(a, bits, count, rules, states, _pair(lanes, 0, step))
        _store(stream, end - _WORD, bits << (-count & 63))
        end, count = end - (count >> 3), count & 7
    return 8 * end - count, (a, b, c, d)


@helper
def _pair(lanes: Array, lane: int, step: int) -> int:
    """A symbol and its context, as one number."""
    return lanes[lane, np.uint64(step)] << 8 | lanes[lane, np.uint64(step) - np.uint64(1)]


@helper
def _push(
    state: int, bits: int, count: int, rules: Array, states: Array, pair: int
) -> tuple[int, int, int]:
    width = (state + rules[2 * pair]) >> CARRY_BITS
    bits = bits << width | state & ~(-1 << width)
    return states[np.uint64((state >> width) + rules[2 * pair + 1])], bits, count + width


@kernel
def _decode(
    lanes: Array, stream: Array, at: int, first: tuple[int, ...], entries: Array, precision: int
) -> None:
    a, b, c, d = first
    for step in range(lanes.shape[1]):
        lanes[0, step], lanes[1, step] = a >> precision, b >> precision
        lanes[2, step], lanes[3, step] = c >> precision, d >> precision
        bits = _load(stream, min(at >> 3, len(stream) - _WORD)) >> (at & 7)
        a, bits, at = _pop(entries[np.uint64(a)], bits, at)
        b, bits, at = _pop(entries[np.uint64(b)], bits, at)
        c, bits, at = _pop(entries[np.uint64(c)], bits, at)
        d, bits, at = _pop(entries[np.uint64(d)], bits, at)


@helper
def _pop(entry: int, bits: int, at: int) -> tuple[int, int, int]:
    width = entry & (1 << WIDTH_BITS) - 1
    return (entry >> WIDTH_BITS) + (bits & ~(-1 << width)), bits >> width, at + width


@helper
def _load(stream: Array, at: int) -> int:
    """The compiler makes one instruction of this loop, and of the next."""
    word = 0
    for byte in range(_WORD):
        word |= stream[np.uint64(at + byte)] << 8 * byte
    return word


@helper
def _store(stream: Array, at: int, word: int) -> None:
    for byte in range(_WORD):
        stream[np.uint64(at + byte)] = word >> 8 * byte
