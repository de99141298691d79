"""The shuffle of the reads: each goes to its partition, and as a halo copy to those near it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from gpfdask.bundles.read_set import ReadSet
from gpfdask.engine.by_sample import flattened
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import PipelineError
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import BLOCKS, deal, unpack
from gpfdask.reads.checks import checked
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

SOURCE = "source"
ROUTED = BLOCKS.append(pa.field(SOURCE, pa.large_string()))


class Halo(NamedTuple):
    """How many bases beyond a partition its reads are copied from."""

    bases: int = 0
    whole: int = 0  # the same for the reads that downsampling leaves out


class Source(NamedTuple):
    name: str
    packing: Packing
    origin: str
    is_trusted: bool  # else its reads are checked


def route(
    read_sets: Mapping[str, ReadSet], info: PartitionInfo, halo: Halo, check: bool, scratch: Path
) -> list[Delayed]:
    """For each partition, by rank, the packed blocks of all sets of reads."""
    sources = [
        Source(name, reads.packing, reads.origin, reads.from_aligner or not check)
        for name, reads in read_sets.items()
        for _ in reads.chunks
    ]
    chunks = flattened(reads.chunks for reads in read_sets.values())
    outgoing = tasks("route", _address, chunks, sources, shared(info), shared(halo))
    return shuffle("reads", outgoing, ROUTED, len(info), scratch)


def destinations(reads: Reads, info: PartitionInfo, halo: Halo, origin: str) -> tuple[Array, Array]:
    """Rows and the ranks that they go to, by rank."""
    first = info.owners(reads)
    if (first >= len(info)).any():
        raise PipelineError(
            f"{origin} now has unplaced reads, but the partitions were chosen for reads without"
            " any. Partition them anew, or put the step that unmaps them before the partitioning"
        )
    last = first.copy()
    if halo.bases:
        margins = np.where(info.sampled(reads, origin), halo.bases, halo.whole)
        placed = np.flatnonzero((reads.contig >= 0) & (margins > 0))
        contig, pos = reads.contig[placed], reads.pos[placed].astype(np.int64)
        ends = pos + reference_lengths(reads.cigar)[placed]
        first[placed] = info.rank_at(contig, pos - margins[placed])
        last[placed] = info.rank_at(contig, ends + margins[placed])
    return fan_out(first, last)


def fan_out(first: Array, last: Array) -> tuple[Array, Array]:
    """Each row, once for each rank from its first to its last; by rank."""
    copies = last - first + 1
    rows = np.repeat(np.arange(len(first)), copies)
    ranks = np.arange(len(rows)) - (np.cumsum(copies) - copies - first)[rows]
    by_rank = np.argsort(ranks, kind="stable")
    return rows[by_rank], ranks[by_rank]


def _address(chunk: pa.Table, source: Source, info: PartitionInfo, halo: Halo) -> pa.Table:
    reads = unpack(chunk, source.packing)
    if not source.is_trusted:
        checked(reads, info.contigs.lengths, source.origin)
    rows, ranks = destinations(reads, info, halo, source.origin)
    blocks, parts = deal(reads.take(rows), source.packing, ranks)
    return addressed(labelled(blocks, source.name), parts)


def labelled(blocks: pa.Table, name: str) -> pa.Table:
    """Say which set of reads the blocks are of."""
    return blocks.append_column(SOURCE, pa.array([name] * len(blocks), pa.large_string()))


def by_source(routed: pa.Table) -> dict[str, pa.Table]:
    """The blocks of each set of reads that has any."""
    names, numbers = np.unique(routed[SOURCE].to_numpy(), return_inverse=True)
    if len(names) == 1:
        return {names[0]: routed}
    ordered, sizes = routed.take(np.argsort(numbers, kind="stable")), np.bincount(numbers)
    return dict(zip(names, map(ordered.slice, np.cumsum(sizes) - sizes, sizes), strict=True))
