"""Chooses the partitions, from where the reads fall."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gpfdask.bundles.partition_info import PartitionInfo
from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats.header import Contigs
from gpfdask.reads.blocks import unpack
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array

PARTITION_LENGTH = 1_000_000
SHORTEST_SPLIT = 25_000  # a few halos: shorter parts would mostly hold each other's reads
BYTES_PER_READ = 4_000  # a task's working copies, with room for what else the worker holds
UNPLACED_STRIDE = 256


@dataclass(frozen=True)
class Census:
    counts: Array  # of each base partition
    longest_span: int
    unplaced: Array  # the `order` of every 256th unplaced read

    def __add__(self, other: "Census") -> "Census":
        longest = max(self.longest_span, other.longest_span)
        return Census(self.counts + other.counts, longest, np.r_[self.unplaced, other.unplaced])


class ReadRepartitioner(Process):
    """Counts the reads of each partition, and splits those that have over `most_reads`.

    By default that limit gives each thread several partitions, and fits the workers' memory.
    """

    def __init__(
        self,
        name: str,
        reads: SAMBundle | Sequence[SAMBundle],
        output: PartitionInfoBundle | None = None,
        *,
        partition_length: int = PARTITION_LENGTH,
        most_reads: int | None = None,
    ) -> None:
        self.reads = [reads] if isinstance(reads, SAMBundle) else list(reads)
        self.partition_length, self.most_reads = partition_length, most_reads
        PartitionInfo.of(Contigs((), np.empty(0)), partition_length)  # refuse a bad length now
        super().__init__(name, self.reads, [output or PartitionInfoBundle(name)])

    def run(self, run: Run) -> None:
        info = PartitionInfo.of(self.reads[0].header.contigs, self.partition_length)
        parts = []
        for reads in (bundle.loaded(run) for bundle in self.reads):
            check_contigs(reads.header.contigs, info.contigs, reads.origin)
            parts += tasks("count", _count, reads.chunks, shared(reads.packing), shared(info))
        (census,) = run.gather(self.name, [total(parts)], watch=parts)

        most = self.most_reads or _most_reads(int(census.counts.sum()), run)
        wanted = np.minimum(-(-census.counts // most), max(info.length // SHORTEST_SPLIT, 1))
        info = info.split({int(base): int(wanted[base]) for base in np.flatnonzero(wanted > 1)})
        unplaced = np.unique(census.unplaced)[:: max(most // UNPLACED_STRIDE, 1)]
        starts = tuple(unplaced.tolist()) or ((0,) if not len(info) else ())
        info = dataclasses.replace(info, unplaced_starts=starts, longest_span=census.longest_span)
        run.record.counts[self.name].update(partitions=len(info), split=len(info.splits))
        self.output.define(info)


def check_contigs(contigs: Contigs, expected: Contigs, origin: str) -> None:
    if contigs.names != expected.names or not np.array_equal(contigs.lengths, expected.lengths):
        raise InputError(f"{origin}: its contigs, or their order, differ from the other inputs'")


def _most_reads(reads: int, run: Run) -> int:
    fair_share = reads // (12 * sum(run.threads))
    fits = int(run.memory_per_thread // BYTES_PER_READ)
    return max(min(fair_share, fits, 400_000), 10_000)


def _count(chunk: pa.Table, packing: Packing, info: PartitionInfo) -> Census:
    reads = unpack(chunk, packing, ["cigar"])
    placed = reads.contig >= 0
    return Census(
        np.bincount(info.owners(reads)[placed], minlength=len(info)),
        int(reference_lengths(reads.cigar).max(initial=0)),
        reads.order[~placed][::UNPLACED_STRIDE].copy(),
    )
