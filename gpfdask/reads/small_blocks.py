"""Blocks of a few reads, as when a chunk is dealt among thousands of partitions.

The codecs would spend far longer on each such block than on its reads. So all reads are laid out
row by row at once, and a block is a single call of zstd on its share of the rows.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpfdask.reads.codecs.zstd import compress, decompress
from gpfdask.reads.ragged import gather, join, offsets_of
from gpfdask.reads.schema import NUMBERS, RAGGED, Reads

# A read's numbers, and the bytes in each of its ragged columns.
HEAD = np.dtype([*NUMBERS.items(), *((name, np.int32) for name in RAGGED)])
SIZE_BYTES = 8


def encode(reads: Reads, bounds: Sequence[int]) -> list[bytes]:
    ragged = {name: getattr(reads, name).viewed_as(np.uint8) for name in RAGGED}
    heads, rows = np.empty(reads.size, HEAD), join(*ragged.values())
    for name in (*NUMBERS, *RAGGED):
        heads[name] = ragged[name].lengths if name in ragged else getattr(reads, name)
    blocks = []
    for first, last in itertools.pairwise(bounds):
        text = (
            heads[first:last].tobytes() + rows.values[rows.offsets[first] : rows.offsets[last]].data
        )
        blocks.append(len(text).to_bytes(SIZE_BYTES, "little") + compress(text))
    return blocks


def decode(blocks: Sequence[bytes], counts: Sequence[int]) -> Reads:
    all_heads, all_rows = [], []
    for block, count in zip(blocks, counts, strict=True):
        text = decompress(block[SIZE_BYTES:], int.from_bytes(block[:SIZE_BYTES], "little"))
        all_heads.append(text[: count * HEAD.itemsize])
        all_rows.append(text[count * HEAD.itemsize :])
    heads, values = np.concatenate(all_heads).view(HEAD), np.concatenate(all_rows)
    lengths = np.column_stack([heads[name] for name in RAGGED])
    starts = offsets_of(lengths.ravel())[:-1].reshape(lengths.shape)
    ragged: dict[str, Any] = {
        name: gather(values, starts[:, place], lengths[:, place])
        for place, name in enumerate(RAGGED)
    }
    ragged["cigar"] = ragged["cigar"].viewed_as(np.uint32)
    return Reads(**ragged, **{name: heads[name].copy() for name in NUMBERS})
