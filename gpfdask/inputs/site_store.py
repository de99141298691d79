"""Known sites on scratch, in compressed blocks, of which a task reads only those that it needs.

A catalogue may hold a billion sites, so none stay in memory, and no task waits for another's.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpfdask.formats import known_sites
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole
from gpfdask.waits import disk_wait

BLOCK_SITES = 1 << 14
WIDEST_GAP = 1_000_000  # within a block, since every partition along it has to read it
ONE_IN = 1024  # sites is in the sample

# Where a block is stored, and the offsets in the genome that enclose its sites.
BLOCK = np.dtype([(name, np.int64) for name in ("file", "byte", "size", "start", "end")])


@dataclass(frozen=True, eq=False)
class SiteStore:
    """The sites of one VCF file."""

    folder: Path
    blocks: Array  # of BLOCK, in the order of the VCF's chunks
    sample: Array  # the offsets of one site in ONE_IN, which show where they are dense

    @staticmethod
    def write(sites: pa.Table, folder: Path, number: int) -> "SiteStore":
        """Store the chunk with this number."""
        sites = sites.combine_chunks()
        order = np.argsort(starts := sites["start"].to_numpy(), kind="stable")
        starts, ends = starts[order], sites["end"].to_numpy()[order]
        gaps = np.flatnonzero(np.diff(starts) > WIDEST_GAP) + 1
        edges = np.unique(np.r_[0 : len(order) : BLOCK_SITES, gaps, len(order)])
        blocks, packed, byte = [], [], 0
        for first, last in itertools.pairwise(edges):
            packed.append(_packed(sites.take(order[first:last])))
            blocks.append((number, byte, len(packed[-1]), starts[first], ends[first:last].max()))
            byte += len(packed[-1])
        write_whole(folder / str(number), *packed)
        return SiteStore(folder, np.array(blocks, BLOCK), starts[ONE_IN // 2 :: ONE_IN].copy())

    @staticmethod
    def concat(chunks: Sequence["SiteStore"]) -> "SiteStore":
        blocks = np.concatenate([chunk.blocks for chunk in chunks])
        return SiteStore(chunks[0].folder, blocks, np.concatenate([c.sample for c in chunks]))

    def near(self, genome: Genome, spans: Spans) -> Iterator[pa.Table]:
        """The blocks that may hold a site in the spans, one at a time."""
        origins = genome.starts[spans.contig]
        return self.between(np.sort(origins + spans.start), np.sort(origins + spans.end))

    def between(self, starts: Array, ends: Array) -> Iterator[pa.Table]:
        """As `near`, for stretches that are given as offsets in the genome, in order."""
        begun = np.searchsorted(starts, self.blocks["end"], "left")
        is_near = begun > np.searchsorted(ends, self.blocks["start"], "right")
        for number, blocks in itertools.groupby(self.blocks[is_near], lambda block: block["file"]):
            with (self.folder / str(number)).open("rb") as file:
                for block in blocks:
                    with disk_wait():
                        file.seek(block["byte"])
                        packed = file.read(block["size"])
                    yield pa.ipc.open_stream(packed, options=_READING).read_all()


def select_sites(stores: Sequence[SiteStore], genome: Genome, spans: Spans) -> Sites:
    """The sites of all the stores that overlap the spans."""
    tables = (table for store in stores for table in store.near(genome, spans))
    return known_sites.select(tables, genome, spans)


# Arrow's own threads would be more than --cores allows.
_READING = pa.ipc.IpcReadOptions(use_threads=False)
_WRITING = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)


def _packed(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_WRITING) as stream:
        stream.write_table(table)
    return bytes(sink.getvalue())
