from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpfdask import InputError, PartitionInfo
from gpfdask.formats.header import Contigs
from gpfdask.reads.genome import GRID
from gpfdask.steps.routing import Halo, destinations
from tests import sam

HUMAN = 249_250_621, 243_199_373, 198_022_430, 191_154_276


def info_of(lengths, length):
    names = tuple(f"c{number}" for number in range(len(lengths)))
    return PartitionInfo.of(Contigs(names, np.array(lengths, np.int64)), length)


def test_the_papers_figures():
    info = info_of(HUMAN, 1_000_000)
    assert info.first_ids.tolist() == [0, 250, 494, 693]
    assert info.partition_id("c3", 12_345_678) == 705
    split = info.split({705: 4}, first_id=3510)
    assert split.partition_id("c3", 12_345_678) == 3511
    assert split.partition_id("c3", 13_000_000) == 706


def test_small_contigs_share_partitions():
    info = info_of([2_500_000, *[1000] * 150_000], 1_000_000)
    assert len(info) == 3 + 150
    assert info.spans(3).contig.tolist() == list(range(1, 1001))


def test_lengths_are_rounded_to_the_grid():
    assert [info_of([1], length).length for length in (1, 5_400, 5_600)] == [1000, 5000, 6000]
    with pytest.raises(InputError, match="cannot be 0 bases long"):
        info_of([1], 0)


LENGTHS = st.lists(st.integers(1, 12_000) | st.sampled_from([1000, 4000]), min_size=1, max_size=8)


def plain_ids(lengths, length):
    """The id of every position of the genome."""
    ids, filled = [], None  # the bases in the last partition, if they are of whole contigs
    for size in lengths:
        shares = filled is not None and filled + size <= length
        first = ids[-1] + (not shares) if ids else 0
        ids += [first + position // length for position in range(size)]
        filled = filled + size if shares else size if size <= length else None
    return ids


def everywhere(lengths):
    return np.repeat(range(len(lengths)), lengths), np.concatenate(list(map(np.arange, lengths)))


@given(LENGTHS, st.sampled_from([1000, 4000, 9000]))
def test_ids_are_those_of_a_plain_version(lengths, length):
    info = info_of(lengths, length)
    assert info.ids[info.rank_at(*everywhere(lengths))].tolist() == plain_ids(lengths, length)


@given(LENGTHS, st.lists(st.integers(1, 7), min_size=1))
def test_split_partitions_tile_the_genome_on_the_grid(lengths, parts):
    base = info_of(lengths, 4000)
    info = base.split(dict(enumerate(parts[: len(base)])))
    contig, pos = everywhere(lengths)
    ranks = info.rank_at(contig, pos)
    assert len(set(info.ids)) == len(info) == len(set(ranks))
    for rank in range(len(info)):
        spans = info.spans(rank)
        assert np.array_equal(spans.contain(contig, pos), ranks == rank)
        assert not (spans.start % GRID).any()
    base_ids = np.array(plain_ids(lengths, 4000))
    assert all(len(set(base_ids[ranks == rank])) == 1 for rank in range(len(info)))


def test_reads_near_an_edge_go_to_the_neighbour_too():
    header, reads = sam.parse("""
        @SQ SN:a LN:3000
        @SQ SN:b LN:3000
        inside   0 a  801 60 100M      * 0 0 * *
        before   0 a  802 60 100M      * 0 0 * *
        after    0 a 1100 60 100M      * 0 0 * *
        across   0 a  901 60 9M1100D9M * 0 0 * *
        last     0 a 2901 60 100M      * 0 0 * *
    """)
    rows, ranks = destinations(reads, PartitionInfo.of(header.contigs, 1000), Halo(99), "")
    names = reads.name.take(rows).to_strings().to_pylist()
    expected = {"inside": [0], "before": [0, 1], "after": [1], "across": [0, 1, 2], "last": [2]}
    pairs = [(name, rank) for name, own in expected.items() for rank in own]
    assert Counter(zip(names, ranks.tolist(), strict=True)) == Counter(pairs)
