"""The shuffle of the reads: each goes to its partition, and as a halo copy to those near it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from gpfdask.bundles.read_set import ReadSet
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import shared, tasks
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import BLOCKS, deal, unpack
from gpfdask.reads.checks import checked
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

SOURCE = "source"
ROUTED = BLOCKS.append(pa.field(SOURCE, pa.large_string()))


class Source(NamedTuple):
    name: str
    packing: Packing
    origin: str
    is_trusted: bool  # else its reads are checked


def route(
    read_sets: Mapping[str, ReadSet], info: PartitionInfo, halo: int, check: bool, scratch: Path
) -> list[Delayed]:
    """For each partition, by rank, the packed blocks of all sets of reads."""
    outgoing, partitions = [], shared(info)
    for name, reads in read_sets.items():
        source = shared(Source(name, reads.packing, reads.origin, reads.from_aligner or not check))
        outgoing += tasks("route", _address, reads.chunks, source, partitions, shared(halo))
    return shuffle("reads", outgoing, ROUTED, len(info), scratch)


def destinations(reads: Reads, info: PartitionInfo, halo: int, origin: str) -> tuple[Array, Array]:
    """Rows and the ranks that they go to, by rank."""
    first = info.owners(reads)
    last = first.copy()
    if halo:
        placed = np.flatnonzero((reads.contig >= 0) & info.sampled(reads, origin))
        contig, pos = reads.contig[placed], reads.pos[placed].astype(np.int64)
        first[placed] = info.rank_at(contig, pos - halo)
        last[placed] = info.rank_at(contig, pos + reference_lengths(reads.cigar)[placed] + halo)
    return fan_out(first, last)


def fan_out(first: Array, last: Array) -> tuple[Array, Array]:
    """Each row, once for each rank from its first to its last; by rank."""
    copies = last - first + 1
    rows = np.repeat(np.arange(len(first)), copies)
    ranks = np.arange(len(rows)) - (np.cumsum(copies) - copies - first)[rows]
    by_rank = np.argsort(ranks, kind="stable")
    return rows[by_rank], ranks[by_rank]


def _address(chunk: pa.Table, source: Source, info: PartitionInfo, halo: int) -> pa.Table:
    reads = unpack(chunk, source.packing)
    if not source.is_trusted:
        checked(reads, info.contigs.lengths, source.origin)
    rows, ranks = destinations(reads, info, halo, source.origin)
    blocks, parts = deal(reads.take(rows), source.packing, ranks)
    return addressed(labelled(blocks, source.name), parts)


def labelled(blocks: pa.Table, name: str) -> pa.Table:
    """Say which set of reads the blocks are of."""
    return blocks.append_column(SOURCE, pa.array([name] * len(blocks), pa.large_string()))


def blocks_of(routed: pa.Table, name: str) -> pa.Table:
    is_own = pc.equal(routed[SOURCE], name)
    return routed if pc.all(is_own).as_py() else routed.filter(is_own)
