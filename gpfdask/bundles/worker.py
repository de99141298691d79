"""The task that takes one partition through one pass of a fused stage."""

import enum
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from gpfdask.bundles.partition import Partition
from gpfdask.bundles.partition_info import PartitionInfo
from gpfdask.bundles.schedule import Member, Pass
from gpfdask.formats import known_sites
from gpfdask.formats.header import SamHeader
from gpfdask.reads.blocks import pack, unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.flags import NOT_PRIMARY
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.schema import Reads


class Outcome(enum.Enum):
    """The keys of a task's result, besides the names of the outputs that it makes."""

    KEPT = enum.auto()
    TALLY = enum.auto()


@dataclass(frozen=True)
class Setting:
    """What all partitions of a stage have in common."""

    info: PartitionInfo
    halo: int
    headers: Mapping[str, SamHeader]  # by resource
    packings: Mapping[str, Packing]
    wanted: set[str]  # the outputs that outlive the stage
    summaries: dict[tuple[str, int], Any] = field(default_factory=dict)  # by process and sample

    def surroundings(self, rank: int) -> Spans:
        """All that the reads of a partition and its halo can touch."""
        return self.info.spans(rank, self.halo + 2 * self.info.longest_span)


@dataclass
class Tally:
    """The small results, which are added over all partitions."""

    surveys: list[Any] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    capped: list[tuple[str, int, int, int]] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        surveys = [mine + theirs for mine, theirs in zip(self.surveys, other.surveys, strict=True)]
        counts = self.counts.copy()
        counts.update(other.counts)  # + would drop the zeros
        return Tally(surveys, counts, self.capped + other.capped)

    def enter(self, process: Member, partition: Partition) -> None:
        self.counts.update({(process.name, key): int(n) for key, n in partition.counts.items()})
        for spans in partition.capped:
            owned = partition.spans.contain(spans.contig, spans.start)
            for contig, start, end in np.column_stack(spans)[owned].tolist():
                self.capped.append((process.name, contig, start, end))


def run_pass(
    one_pass: Pass,
    setting: Setting,
    rank: int,
    held: Mapping[str, pa.Table],
    sites: Mapping[str, Sequence[pa.Table]],
) -> dict[Outcome | str, Any]:
    bench, tally = _Bench(setting, rank, held, sites), Tally()
    outcome: dict[Outcome | str, Any] = {Outcome.TALLY: tally}
    for process in one_pass.processes:
        inputs = enumerate(process.reads)
        partitions = [bench.partition(process, sample, bundle.name) for sample, bundle in inputs]
        result = process.work(partitions)
        for partition in partitions:
            partition.counts["primary_reads_in"] += _primary_reads(partition)
            tally.enter(process, partition)
        if not process.makes_reads:
            outcome[process.output.name] = result
            continue
        for sample, (output, reads) in enumerate(zip(process.outputs, result, strict=True)):
            bench.reads[output.name] = reads
            after = bench.partition(process, sample, output.name)
            tally.counts[process.name, "primary_reads_out"] += _primary_reads(after)
            if output.name in setting.wanted:
                outcome[output.name] = pack(after.owned_reads(), setting.packings[output.name])
    for process, sample, source in one_pass.surveys:
        tally.surveys.append(process.survey(partition := bench.partition(process, sample, source)))
        tally.enter(process, partition)
    outcome[Outcome.KEPT] = {
        name: held[name] if name in held else pack(bench.reads[name], setting.packings[name])
        for name in one_pass.kept
    }
    return outcome


@dataclass
class _Bench:
    """Builds what the processes are given, and unpacks each set of reads only once."""

    setting: Setting
    rank: int
    held: Mapping[str, pa.Table]
    sites: Mapping[str, Sequence[pa.Table]]
    reads: dict[str, Reads] = field(default_factory=dict)

    def partition(self, process: Member, sample: int, name: str) -> Partition:
        setting = self.setting
        if name not in self.reads:
            self.reads[name] = unpack(self.held[name], setting.packings[name]).sorted()
        reference = process.reference
        genome = reference.genome_for(setting.info.contigs) if reference else Genome.of()
        near = self.sites.get(process.name, ()), genome, setting.surroundings(self.rank)
        return Partition(
            setting.info,
            self.rank,
            setting.headers[name],
            self.reads[name],
            genome,
            functools.partial(known_sites.select, *near),
            setting.summaries.get((process.name, sample)),
        )


def _primary_reads(partition: Partition) -> int:
    return int(np.count_nonzero(partition.reads.flag[partition.owned] & NOT_PRIMARY == 0))
