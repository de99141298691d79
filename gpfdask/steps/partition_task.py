"""The task that takes one partition through one pass of a fused stage."""

import copy
import dataclasses
import enum
import functools
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from propcache.api import cached_property

from gpfdask import waits
from gpfdask.bundles.read_set import ReadSet
from gpfdask.clusters.crowding import room_for
from gpfdask.inputs.site_store import SiteStore, select_sites
from gpfdask.partitions.load import BYTES_PER_READ
from gpfdask.partitions.partition import Partition
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.blocks import pack, unpack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.consensus import consensus_reads
from gpfdask.reads.flags import NOT_PRIMARY
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.steps.held_reads import Held
from gpfdask.steps.passes import FusableProcess, Pass, Survey
from gpfdask.steps.returned_reads import is_built_in, net_departures
from gpfdask.steps.returned_variants import Variants, within
from gpfdask.steps.routing import ROUTED, Halo, by_source, labelled
from gpfdask.variants.header import VcfHeader
from gpfdask.variants.schema import empty_table

DEPARTED = "reads that left their partitions"  # a key of the counts, which is not recorded


class Outcome(enum.Enum):
    """The keys of a task's result, besides the names of the outputs that it makes."""

    KEPT = enum.auto()
    TALLY = enum.auto()


class VariantSource(NamedTuple):
    """Variants that were made before the pass."""

    header: VcfHeader
    is_in_place: bool  # each partition gets its own table, and no part of another's


@dataclass(frozen=True)
class StageContext:
    """What all partitions of a stage have in common."""

    info: PartitionInfo
    halo: Halo
    read_sets: Mapping[str, ReadSet]  # by resource, without their data
    wanted: set[str]  # the outputs that outlive the stage
    sites: Mapping[str, tuple[SiteStore, ...]]  # by process
    memory: float  # for all the tasks of a worker
    room_unpacked: float  # for the reads that a partition keeps from one pass to the next
    summaries: dict[tuple[str, int], Any] = field(default_factory=dict)  # by process and sample
    variants: Mapping[str, VariantSource] = field(default_factory=dict)

    def surroundings(self, rank: int) -> Spans:
        """The stretch that the reads of a partition and its halo can cover."""
        return self.info.spans(rank, self.halo.bases + 2 * self.info.longest_span)


@dataclass
class Tally:
    """The small results, which are added over all partitions."""

    surveys: list[Any] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    capped: list[tuple[str, int, int, int]] = field(default_factory=list)
    reads: Counter[int] = field(default_factory=Counter)  # that each partition owns, by rank

    def __add__(self, other: "Tally") -> "Tally":
        surveys = [mine + theirs for mine, theirs in zip(self.surveys, other.surveys, strict=True)]
        counts = self.counts.copy()
        counts.update(other.counts)  # + would drop the zeros
        return Tally(surveys, counts, self.capped + other.capped, self.reads + other.reads)

    def enter(self, process: FusableProcess, partition: Partition) -> None:
        self.counts.update(
            {(process.name, str(key)): int(n) for key, n in partition.counts.items()}
        )
        for spans in partition.capped:
            owned = partition.spans.contain(spans.contig, spans.start)
            for contig, start, end in np.column_stack(spans)[owned].tolist():
                self.capped.append((process.name, contig, start, end))


def run_pass(
    one_pass: Pass,
    context: StageContext,
    rank: int,
    held: pa.Table | Held,
    fetched: dict[str, list[pa.Table]],
) -> dict[Outcome | str, Any]:
    waits.on_partition(rank)
    held = held if isinstance(held, Held) else Held(held)  # the first pass gets routed blocks
    with room_for(BYTES_PER_READ * held.size / context.memory):
        return _outcome(one_pass, PartitionCache(context, rank, held, fetched))


def _outcome(one_pass: Pass, cache: "PartitionCache") -> dict[Outcome | str, Any]:
    outcome: dict[Outcome | str, Any] = {Outcome.TALLY: cache.tally}
    for process in one_pass.processes:
        with waits.section(process.name):
            outcome.update(cache.work(process).items())
    for survey in one_pass.surveys:
        with waits.section(survey.process.name):
            cache.survey(survey)
    if one_pass.kept:
        outcome[Outcome.KEPT] = cache.kept(one_pass.kept)
    return outcome


@dataclass
class PartitionCache:
    """Builds what the processes are given, and unpacks each set of reads or sites only once."""

    context: StageContext
    rank: int
    held: Held
    fetched: dict[str, list[pa.Table]]  # the variants of this partition and those near it
    tally: Tally = field(default_factory=Tally)
    _reads: dict[str, Reads] = field(default_factory=dict)
    _variants: dict[str, Callable[[], Variants]] = field(default_factory=dict)
    _made: set[str] = field(default_factory=set)
    _own: dict[str, Reads] = field(default_factory=dict)
    _molecules: dict[tuple[str, bool], Reads] = field(default_factory=dict)
    _sites: dict[tuple[SiteStore, ...], Sites] = field(default_factory=dict)

    def work(self, process: FusableProcess) -> dict[str, Any]:
        """Run a process, and return those of its results that leave the task."""
        names = [bundle.name for bundle in process.partitioned]
        partitions = [self._shown(process, sample, name) for sample, name in enumerate(names)]
        result = process.work(partitions)
        for name, partition in zip(names, partitions, strict=True):
            if partition.table is None:
                self.tally.counts[process.name, "primary_reads_in"] += self._primary_reads(name)
            self.tally.enter(process, partition)
        for number, output in enumerate(process.outputs if process.makes_variants else ()):
            self._variants[output.name] = functools.partial(process.variants_in, result, number)
        if not process.makes_reads:
            return {process.outputs[0].name: result}
        for name, one, output, reads in zip(
            names, partitions, process.outputs, result, strict=True
        ):
            if reads is one.reads:  # as they came, so they need no second copy
                reads, self._own[output.name] = self._whole(name), self._owned(name)
            elif (sampled := self._sampled(process, name)) is not None:
                reads = Reads.concat([reads, self._whole(name).take(~sampled)]).sorted()
            if not is_built_in(process):
                lost = net_departures(self._whole(name), reads, self.context.info, self.rank)
                self.tally.counts[process.name, DEPARTED] += lost
            self._reads[output.name] = reads
            self._made.add(output.name)
            self.tally.counts[process.name, "primary_reads_out"] += self._primary_reads(output.name)
        wanted = self.context.wanted.intersection(output.name for output in process.outputs)
        return {name: pack(self._owned(name), self._packing(name)) for name in wanted}

    def survey(self, survey: Survey) -> None:
        partition = self._shown(*survey)
        self.tally.surveys.append(survey.process.survey(partition))
        self.tally.enter(survey.process, partition)

    def kept(self, names: Collection[str]) -> Held:
        """The reads for later passes. They are packed only if they would outgrow their room."""
        blocks, unpacked = [ROUTED.empty_table()], {}
        for name in names:
            if name in self.held.unpacked:
                unpacked[name] = self.held.unpacked[name]
            elif name in self._reads and self._fits(self._reads[name], len(names)):
                unpacked[name] = self._reads[name]
            elif name in self._made:
                blocks.append(labelled(pack(self._reads[name], self._packing(name)), name))
            else:
                blocks.append(self._blocks(name))
        return Held(pa.concat_tables(blocks), unpacked)

    def _fits(self, reads: Reads, sets: int) -> bool:
        return sets * reads.nbytes <= self.context.room_unpacked

    @cached_property
    def _held_by_source(self) -> dict[str, pa.Table]:
        return by_source(self.held.blocks)

    def _blocks(self, name: str) -> pa.Table:
        held = self._held_by_source
        return held[name] if name in held else ROUTED.empty_table()

    def _packing(self, name: str) -> Packing:
        return self.context.read_sets[name].packing

    def _whole(self, name: str) -> Reads:
        if name not in self._reads:
            self._reads[name] = (
                self.held.reads(name)
                if name in self.held.unpacked
                else unpack(self._blocks(name), self._packing(name)).sorted()
            )
            self.tally.reads[self.rank] += self._owned(name).size
        return self._reads[name]

    def _owned(self, name: str) -> Reads:
        if name not in self._own:
            self._own[name] = self.context.info.owned_by(self.rank, self._whole(name))
        return self._own[name]

    def _primary_reads(self, name: str) -> int:
        return int(np.count_nonzero(self._owned(name).flag & NOT_PRIMARY == 0))

    def _sampled(self, process: FusableProcess, name: str) -> Array | None:
        """Which reads the process is shown; None for all."""
        if not process.downsamples:
            return None
        sampled = self.context.info.sampled(self._whole(name), self.context.read_sets[name].origin)
        return None if sampled.all() else sampled

    def _seen(self, process: FusableProcess, name: str) -> Reads:
        """The reads that the process is shown."""
        read_set = self.context.read_sets[name]
        is_combined = process.sees_molecules and read_set.origin in self.context.info.with_molecules
        key = name, process.downsamples
        if is_combined and key in self._molecules:
            return self._molecules[key]
        reads, sampled = self._whole(name), self._sampled(process, name)
        reads = reads if sampled is None else reads.take(sampled)
        if is_combined:
            groups = [f"{x.get('SM')}\t{x.get('LB')}" for x in (*read_set.header.read_groups, {})]
            library = np.unique(groups, return_inverse=True)[1][reads.read_group]
            reads = self._molecules[key] = consensus_reads(reads, library)
        return reads

    def _known_sites(self, stores: tuple[SiteStore, ...], genome: Genome) -> Sites:
        if stores not in self._sites:
            self._sites[stores] = select_sites(stores, genome, self.context.surroundings(self.rank))
        return self._sites[stores]

    def _shown(self, process: FusableProcess, sample: int, name: str) -> Partition:
        context, reference = self.context, process.reference
        genome = reference.genome_for(context.info.contigs) if reference else Genome.of()
        header: Any
        owned = None
        if name in context.read_sets:
            reads = self._seen(process, name)
            owned = functools.partial(self._owned, name) if reads is self._whole(name) else None
            table, header = None, context.read_sets[name].header
        else:
            reads, (table, header) = Reads.empty(), self._variants_for(process, name)
        sites = functools.partial(self._known_sites, context.sites[process.name], genome)
        summary = context.summaries.get((process.name, sample))
        halo = bool(process.reach(context.info.longest_span))
        partition = Partition(
            context.info,
            self.rank,
            header,
            reads,
            genome,
            sites,
            summary,
            table=table,
            has_halo=halo,
            input=sample,
            load_owned=owned,
            load_unthinned=functools.partial(self._owned, name),
        )
        return partition if is_built_in(process) else _private(partition)

    def _variants_for(self, process: FusableProcess, name: str) -> Variants:
        if name not in self.fetched:
            return self._variants[name]()
        (header, is_in_place), info = self.context.variants[name], self.context.info
        table = pa.concat_tables(self.fetched[name] or [empty_table(header)])
        if not is_in_place:
            table = within(table, info.spans(self.rank, process.reach(info.longest_span)))
        return Variants(table, header)


def _private(shared: Partition) -> Partition:
    """A user's step may write into its arrays, which other steps and later passes must not see."""
    return dataclasses.replace(
        shared,
        reads=_copied(shared.reads),
        load_sites=lambda: copy.deepcopy(shared.load_sites()),
        load_owned=None,
        load_unthinned=lambda: _copied(shared.load_unthinned()),
    )


def _copied(reads: Reads) -> Reads:
    return reads.take(np.arange(reads.size))
