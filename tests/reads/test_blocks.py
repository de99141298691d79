import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.reads.blocks import deal, pack, repack, unpack
from gpfdask.reads.codecs import DeltaHuffman, Packing, Zstd
from gpfdask.reads.schema import SCHEMA, Reads
from tests import sam
from tests.support import shared

PACKINGS = [Packing(), Packing(qualities=DeltaHuffman()), Packing(Zstd(), Zstd(), Zstd())]


def any_value(field):
    if pa.types.is_integer(field.type):
        limits = np.iinfo(field.type.to_pandas_dtype())
        return st.integers(limits.min, limits.max)
    return {
        "name": st.text(max_size=8),
        "cigar": st.lists(st.integers(0, 2**32 - 1), max_size=4),
        "seq": st.text("ACGTNRY=", max_size=20),
        "qual": st.lists(st.integers(0, 255), max_size=20),
        "tags": st.binary(max_size=12),
    }[field.name]


ROWS = st.lists(st.fixed_dictionaries({f.name: any_value(f) for f in SCHEMA}), max_size=6)


@given(ROWS, st.lists(st.integers(0, 6), max_size=3), st.sampled_from(PACKINGS))
def test_any_rows_come_back_however_they_are_cut(rows, cuts, packing):
    reads = Reads.from_arrow(pa.Table.from_pylist(rows, SCHEMA))
    bounds = sorted([0, *(min(cut, len(rows)) for cut in cuts), len(rows)])
    assert unpack(pack(reads, packing, bounds), packing).to_arrow().to_pylist() == rows
    dealt, _ = deal(reads, packing, np.searchsorted(bounds, np.arange(len(rows))))
    assert unpack(dealt, packing).to_arrow().to_pylist() == rows


@pytest.fixture(scope="module")
def reads(mapped):
    return sam.load(mapped.bam)[1].slice(0, 1674)


@pytest.fixture(scope="module")
def real():
    return sam.load(shared("data/vectors/apply_bqsr/expected.bam"))[1]


@pytest.mark.parametrize("packing", PACKINGS)
def test_real_reads_come_back_from_half_the_space(real, packing):
    blocks = pack(real, packing, [0, 1000, real.size])
    assert unpack(blocks, packing).to_arrow() == real.to_arrow()
    assert 2 * blocks.nbytes < real.to_arrow().nbytes


def test_small_and_large_blocks_meet_again(reads):
    half = reads.size // 2
    large, _ = deal(reads.slice(0, half), Packing(), np.zeros(half, int))
    small, parts = deal(reads.slice(half, reads.size), Packing(), np.arange(half, reads.size) // 7)
    assert len(large) == 1 and parts.tolist() == list(range(half // 7, (reads.size + 6) // 7))
    assert unpack(pa.concat_tables([large, small]), Packing()).to_arrow() == reads.to_arrow()


def test_one_column_can_be_changed_without_unpacking_the_others(reads):
    blocks = pack(reads, packing := Packing(), [0, 1000, reads.size])
    bare = unpack(blocks, packing, [])
    blocks = repack(blocks, bare._replace(flag=bare.flag ^ 1), packing, ["fields"])
    assert unpack(blocks, packing).to_arrow() == reads._replace(flag=reads.flag ^ 1).to_arrow()
