"""Bases in two bits each, with a list of the letters other than A, C, G and T.

A block holds the bits, the number of exceptions, and then, compressed, the gaps between the
exceptions and their letters. A run of N is a run of zeros, and so costs next to nothing.
"""

from dataclasses import dataclass

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.codecs.base import Bytes, Codec, DamagedBlockError, read_only
from gpfdask.reads.codecs.zstd import compress, decompress
from gpfdask.reads.ragged import Array, Ragged

_GAP = np.dtype("<u8")
_CODES = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
_FOUR_LETTERS = np.frombuffer(b"ACTG", np.uint8)[_CODES].view(np.uint32).ravel()  # of each byte


@dataclass(frozen=True)
class TwoBit(Codec):
    name = "two-bit"

    def encode(self, column: Ragged) -> bytes:
        letters = column.values
        bits, is_exception = np.empty(len(letters) // 4, np.uint8), np.ones(len(letters), bool)
        _pack(bits, is_exception, letters)  # up to three letters are left over, as exceptions
        places = np.flatnonzero(is_exception)
        gaps = places.astype(_GAP)
        gaps[1:] -= gaps[:-1] + 1
        exceptions = compress(gaps.tobytes() + letters[places].tobytes())
        return b"".join([bits.data, len(places).to_bytes(8, "little"), exceptions])

    def decode(self, data: Bytes, offsets: Array) -> Array:
        block, letters = read_only(data), np.empty(offsets[-1], np.uint8)
        bits, rest = block[: len(letters) // 4], block[len(letters) // 4 :]
        count = int.from_bytes(rest[:8].data, "little")
        if len(rest) < 8 or count > len(letters):
            raise DamagedBlockError
        _unpack(letters[: 4 * len(bits)].view(np.uint32), bits)
        exceptions = decompress(rest[8:], count * (_GAP.itemsize + 1))
        places = (np.frombuffer(exceptions, _GAP, count) + 1).cumsum() - 1
        if count and places.max() >= len(letters):
            raise DamagedBlockError
        letters[places] = exceptions[places.nbytes :]
        return letters


@helper
def _code(letter: int) -> int:
    """These two bits of ASCII tell A, C, T and G apart."""
    return letter >> 1 & 3


@helper
def _letter(code: int) -> int:
    """Unlike a table, arithmetic runs in vector registers."""
    return np.uint8(ord("T") if code == 2 else ord("A") + 2 * code)  # type: ignore[return-value]


@kernel
def _pack(bits: Array, is_exception: Array, letters: Array) -> None:
    for index in range(len(bits)):
        byte = 0
        for place in range(4):
            byte |= _code(letters[4 * index + place]) << 2 * place
        bits[index] = byte
    for index in range(4 * len(bits)):
        is_exception[index] = _letter(_code(letters[index])) != letters[index]


@kernel
def _unpack(fours: Array, bits: Array) -> None:
    for index in range(len(bits)):
        fours[index] = _FOUR_LETTERS[bits[index]]
