"""Where the reads fall: exactly by partition, and from a sample of them by cell."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpfdask.partitions.deep_stacks import Stacks, keys_of_reads, stack_of
from gpfdask.partitions.downsampling import (
    MOST_STARTS,
    Downsampling,
    Needs,
    cells_of_reads,
    starts_of,
)
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import unpack
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.codecs import Packing
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.ragged import Array, hash_rows

ONE_IN = 128  # reads is in the sample, by the hash of its name
GAP_COST = 8  # a read with a gap or a clip makes work for the assembler, as this many plain ones
UNPLACED_STRIDE = 256


@dataclass(frozen=True)
class ReadCounts:
    counts: Array  # of each base partition
    cells: Array  # in order
    estimates: Array  # for each cell: its reads, and the cost of calling them
    longest_span: int
    unplaced: Array  # the `order` of every 256th unplaced read
    has_molecules: bool
    sample: Array  # rows of the cell of each read in the sample, and of the key of its stack

    @staticmethod
    def of(chunk: pa.Table, packing: Packing, info: PartitionInfo) -> "ReadCounts":
        reads = unpack(chunk, packing, ["name", "cigar", "tags"])
        placed = reads.contig >= 0
        rows = np.flatnonzero(placed & (hash_rows(reads.name) % ONE_IN == 0))
        costs = np.where(reads.cigar.lengths[rows] > 1, GAP_COST, 1)
        is_copy = has_molecule(reads.tags)
        cells, _ = cells_of_reads(sample := reads.take(rows), is_copy[rows], info.contigs)
        return ReadCounts(
            np.bincount(info.owners(reads)[placed], minlength=len(info)),
            *_summed(cells, ONE_IN * np.array([np.ones_like(costs), costs])),
            int(reference_lengths(reads.cigar).max(initial=0)),
            reads.order[~placed][::UNPLACED_STRIDE].copy(),
            bool(is_copy.any()),
            np.array([cells, keys_of_reads(sample)[0]]),
        )

    def costs(self, info: PartitionInfo) -> Array:
        """The estimated cost of calling each partition, by rank, which splitting evens out."""
        places = starts_of(self.cells)
        ranks = info.rank_at(places >> 32, places & 0xFFFFFFFF)
        return np.bincount(ranks, self.estimates[1], len(info)).astype(np.int64)

    def downsampling(self, needs: Needs) -> Downsampling:
        """Molecules go by their cells alone, in which there is room for many amplicons."""
        starts = self.estimates[0]
        deep = self.cells[(starts > MOST_STARTS) & (not needs.has_molecules)]
        cells, keys = self.sample[:, np.isin(self.sample[0], deep)]
        stacks = Stacks.among(keys, cells, ONE_IN)
        stacked = self.cells.searchsorted(cells[stack_of(keys, stacks.keys) >= 0])
        others = starts - ONE_IN * np.bincount(stacked, minlength=len(starts))
        return Downsampling.of(self.cells, others, stacks, needs)

    def within(self, downsampling: Downsampling) -> "ReadCounts":
        """With estimates of only the reads that stand for the others, and without the sample."""
        cells, keys = self.sample[:, self.sample[0].argsort()]
        kept = np.bincount(self.cells.searchsorted(cells), downsampling.shares_of(cells, keys))
        estimates = np.round(self.estimates * (ONE_IN * kept / self.estimates[0]))
        return replace(self.without_sample(), estimates=estimates.astype(np.int64))

    def without_sample(self) -> "ReadCounts":
        return replace(self, sample=np.empty((2, 0), np.int64))

    def __add__(self, other: "ReadCounts") -> "ReadCounts":
        return ReadCounts(
            self.counts + other.counts,
            *_summed(np.r_[self.cells, other.cells], np.hstack([self.estimates, other.estimates])),
            max(self.longest_span, other.longest_span),
            np.r_[self.unplaced, other.unplaced],
            self.has_molecules or other.has_molecules,
            np.hstack([self.sample, other.sample]),
        )


def _summed(cells: Array, estimates: Array) -> tuple[Array, Array]:
    order = np.argsort(cells, kind="stable")
    firsts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    return cells[order[firsts]], np.add.reduceat(estimates[:, order], firsts, axis=1)
