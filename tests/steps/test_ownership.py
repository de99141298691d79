import numpy as np

from gpfdask.formats.header import Contigs
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.schema import Reads


def test_the_quick_mask_agrees_with_the_owners():
    """Also for reads that are unplaced, or lie outside their contigs."""
    contigs = Contigs(tuple("abcd"), np.array([5000, 300, 200, 2500]))
    info, random = PartitionInfo.of(contigs, 2000), np.random.default_rng(1)
    contig, pos = random.integers(-1, 4, 50_000), random.integers(-5, 5010, 50_000)
    reads = Reads.empty()._replace(contig=contig, pos=pos, order=np.arange(50_000))
    for rank in range(len(info) + 1):
        assert np.array_equal(info.is_owned(rank, reads), info.owners(reads) == rank)
