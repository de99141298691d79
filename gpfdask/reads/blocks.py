"""Packed reads: an Arrow table in which each row is a block of reads, packed column by column."""

import itertools
from collections.abc import Callable, Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads import small_blocks
from gpfdask.reads.codecs import Codec, Packing, Zstd
from gpfdask.reads.codecs.zstd import compress, decompress
from gpfdask.reads.ragged import Array, Ragged, offsets_of
from gpfdask.reads.schema import NUMBERS, RAGGED, Reads

FIELDS = "fields"  # all columns of numbers, together
COLUMNS = (FIELDS, *RAGGED)
BLOCKS = pa.schema({"count": pa.int64()} | dict.fromkeys(COLUMNS, pa.large_binary()))

FEWEST_FOR_CODECS = 100  # reads in a block of a shuffle, on average


def pack(reads: Reads, packing: Packing, bounds: Sequence[int] | None = None) -> pa.Table:
    """One block, or one between each two bounds."""
    blocks = _cut(reads, [0, reads.size] if bounds is None else bounds)
    columns = {name: [_encode(block, name, packing) for block in blocks] for name in COLUMNS}
    return pa.table({"count": [block.size for block in blocks]} | columns, BLOCKS)


def deal(reads: Reads, packing: Packing, parts: Array) -> tuple[pa.Table, Array]:
    """For a shuffle: a block for each run of reads that go to one of the `parts`, and its part."""
    firsts = np.flatnonzero(np.diff(parts, prepend=-1))
    bounds = [*firsts.tolist(), reads.size]
    if reads.size >= FEWEST_FOR_CODECS * len(firsts):
        return pack(reads, packing, bounds), parts[firsts]
    # A small block is all in its first column.
    columns = {"count": np.diff(bounds), FIELDS: small_blocks.encode(reads, bounds)}
    return pa.table(columns | dict.fromkeys(RAGGED, [b""] * len(firsts)), BLOCKS), parts[firsts]


def repack(table: pa.Table, reads: Reads, packing: Packing, changed: Collection[str]) -> pa.Table:
    """Put changed columns into the blocks that the reads came from, without touching the others."""
    blocks = _cut(reads, offsets_of(table["count"].to_numpy()).tolist())
    for name in changed:
        column = pa.array([_encode(block, name, packing) for block in blocks], pa.large_binary())
        table = table.set_column(BLOCKS.get_field_index(name), name, column)
    return table


def unpack(table: pa.Table, packing: Packing, columns: Collection[str] = RAGGED) -> Reads:
    """All reads of the blocks. The ragged columns that are not asked for may have empty rows."""
    is_small = pc.equal(table["name"], b"")
    if pc.any(is_small).as_py():
        small, others = table.filter(is_small), table.filter(pc.invert(is_small))
        few = small_blocks.decode(small[FIELDS].to_pylist(), small["count"].to_pylist())
        return Reads.concat([unpack(others, packing), few])
    counts = table["count"].to_pylist()
    if not sum(counts):
        return Reads.empty()

    def decoded(name: str, decode: Callable[..., object], *how: object) -> list:
        blocks = zip(table[name], counts, strict=True)
        return [decode(memoryview(block.as_buffer()), count, *how) for block, count in blocks]

    numbers = map(np.concatenate, zip(*decoded(FIELDS, _decode_fields), strict=True))
    reads = dict(zip(NUMBERS, numbers, strict=True))
    for name in RAGGED:
        if name in columns:
            parts = decoded(name, _decode_ragged, _codec(name, packing))
            values, offsets = Ragged.concat(parts) if len(parts) > 1 else parts[0]
        else:
            values, offsets = np.empty(0, np.uint8), np.zeros(sum(counts) + 1, np.int64)
        reads[name] = Ragged(values, offsets)
    reads["cigar"] = reads["cigar"].viewed_as(np.uint32)
    return Reads(**reads)


def _cut(reads: Reads, bounds: Sequence[int]) -> list[Reads]:
    return [reads.slice(first, last) for first, last in itertools.pairwise(bounds)]


def _codec(name: str, packing: Packing) -> Codec:
    chosen = {"name": packing.names, "seq": packing.bases, "qual": packing.qualities}
    return chosen.get(name, Zstd())


def _encode(reads: Reads, name: str, packing: Packing) -> bytes:
    if name == FIELDS:
        return compress(b"".join(getattr(reads, number).tobytes() for number in NUMBERS))
    column = getattr(reads, name).viewed_as(np.uint8)
    lengths = compress(column.lengths.astype(np.int32).view(np.uint8))
    encoded = _codec(name, packing).encode(column)
    return b"".join([len(lengths).to_bytes(4, "little"), lengths, encoded])


def _decode_fields(block: memoryview, count: int) -> list[Array]:
    ends = list(itertools.accumulate(count * dtype.itemsize for dtype in NUMBERS.values()))
    columns = np.split(decompress(block, ends[-1]), ends[:-1])
    return [column.view(dtype) for column, dtype in zip(columns, NUMBERS.values(), strict=True)]


def _decode_ragged(block: memoryview, count: int, codec: Codec) -> Ragged:
    split = 4 + int.from_bytes(block[:4], "little")
    offsets = offsets_of(decompress(block[4:split], 4 * count).view(np.int32))
    values = codec.decode(block[split:], offsets)
    return Ragged(np.require(values, np.uint8, ["C", "W"]), offsets)
