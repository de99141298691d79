import contextlib
import pickle

import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask.errors import InputError
from gpfdask.reads.codecs import BUILT_IN, ContextAns, DeltaHuffman, Packing, TwoBit, codec_named
from gpfdask.reads.ragged import Ragged
from tests.support import shared

HISEQ, NOVASEQ = "data/real/hg002/reads_1.fq.gz", "data/fastq/novaseq6000_hg003.fq.gz"

every_codec = pytest.mark.parametrize("codec", BUILT_IN.values(), ids=BUILT_IN)
any_rows = st.lists(st.binary(max_size=200) | st.text("ACGTN", max_size=200), max_size=20)


def columns(path):
    with pysam.FastxFile(str(shared(path))) as file:
        rows = [(read.name, read.sequence, bytes(read.get_quality_array())) for read in file]
    return [Ragged.of(column) for column in zip(*rows, strict=True)]


def one_row(values):
    return Ragged.of([np.asarray(values, np.uint8).tobytes()])


def packed_size(codec, column):
    """The size of the block, which must unpack to the column."""
    block = codec.encode(column)
    values = codec.decode(block, column.offsets)
    assert isinstance(block, bytes)
    assert values.dtype == np.uint8 and values.flags.writeable and values.flags.c_contiguous
    assert np.array_equal(values, column.values)
    return len(block)


@every_codec
@given(rows=any_rows)
def test_any_rows_come_back(codec, rows):
    packed_size(codec, Ragged.of(rows))


@every_codec
@given(size=st.integers(0, 20), symbols=st.integers(1, 256), skew=st.floats(0.01, 10))
def test_any_distribution_comes_back(codec, size, symbols, skew):
    rng = np.random.default_rng(size)
    shares = rng.dirichlet(np.full(symbols, skew))
    packed_size(codec, one_row(rng.choice(rng.permutation(256)[:symbols], 2**size - 1, p=shares)))


@every_codec
@pytest.mark.parametrize("value", [0, ord("N"), 255])
def test_a_constant_column_is_small(codec, value):
    assert packed_size(codec, one_row(np.full(100_000, value))) < 25_500


@every_codec
@pytest.mark.parametrize("kind", [bytearray, memoryview, lambda data: np.frombuffer(data, "u1")])
def test_any_buffer_is_decoded(codec, kind):
    column = Ragged.of(["ACGTNACGT", "", "GATTACA"])
    values = codec.decode(kind(codec.encode(column)), column.offsets)
    assert values.tobytes() == b"ACGTNACGTGATTACA"


@every_codec
@pytest.mark.parametrize("size", [0, 3, 41, 2000])
def test_damage_gives_an_input_error_or_the_right_size(codec, size):
    rng = np.random.default_rng(size)
    column = one_row(rng.choice(list(b"AACCGGTTN"), size))
    block = np.frombuffer(codec.encode(column), np.uint8)
    for place in range(len(block)):
        changed = block.copy()
        changed[place] = rng.integers(256)
        for damaged in (changed, block[:place], np.delete(block, place)):
            with contextlib.suppress(InputError):
                assert len(codec.decode(damaged, column.offsets)) == size


@pytest.mark.parametrize(
    ("path", "entropy", "huffman"), [(HISEQ, 2.2, 2.74), (NOVASEQ, 0.47, 1.31)]
)
def test_real_qualities_come_near_their_entropy(path, entropy, huffman):
    *_, qualities = columns(path)
    assert 8 * packed_size(ContextAns(), qualities) < 1.1 * entropy * len(qualities.values)
    assert 8 * packed_size(DeltaHuffman(), qualities) < 1.1 * huffman * len(qualities.values)


@pytest.mark.parametrize("path", [HISEQ, NOVASEQ])
def test_real_reads_shrink_three_and_a_half_times(path):
    names, bases, qualities = columns(path)
    text = len(names.values) + 2 * len(bases.values) + len("@\n\n+\n\n") * names.size
    packing = Packing()
    packed = packed_size(packing.names, names) + packed_size(packing.bases, bases)
    assert 3.5 * (packed + packed_size(packing.qualities, qualities)) < text


def test_bases_take_two_bits(sequenced):
    _, bases, _ = columns(sequenced[1][0])
    assert 8 * packed_size(TwoBit(), bases) < 2.01 * len(bases.values)


def test_codecs_are_found_by_name_and_travel_by_pickle():
    assert codec_named("delta-huffman") == DeltaHuffman()
    assert pickle.loads(pickle.dumps(Packing())) == Packing()
    with pytest.raises(InputError, match=r"'gzip'.*context-ans, delta-huffman, two-bit, zstd"):
        codec_named("gzip")
