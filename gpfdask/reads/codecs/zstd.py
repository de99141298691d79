"""A general compressor: for read names, for the other codecs' tables, and as the yardstick."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpfdask.reads.codecs.base import Bytes, Codec, DamagedBlockError
from gpfdask.reads.ragged import Array, Ragged

_LEVEL_1 = pa.Codec("zstd", compression_level=1)


@dataclass(frozen=True)
class Zstd(Codec):
    name = "zstd"

    def encode(self, column: Ragged) -> bytes:
        return compress(column.values)

    def decode(self, data: Bytes, offsets: Array) -> Array:
        return decompress(data, int(offsets[-1]))


def compress(data: Bytes) -> bytes:
    return _LEVEL_1.compress(data, asbytes=True) if len(data) else b""


def decompress(data: Bytes, size: int) -> Array:
    if size == 0:
        return np.empty(0, np.uint8)
    try:
        return np.frombuffer(_LEVEL_1.decompress(data, size), np.uint8)
    except OSError as error:
        raise DamagedBlockError from error
