"""Chooses the partitions, from where the reads fall."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.bundles.resources import PartitionInfoBundle, SAMBundle
from gpfdask.clusters.memory import PROGRAM, RESULTS, TASKS, gigabytes
from gpfdask.engine.by_sample import flattened, regrouped
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.formats.header import Contigs, check_contigs
from gpfdask.partitions.downsampling import Downsampling, Needs, starts_of
from gpfdask.partitions.load import BYTES_PER_READ, Load, all_cuts, reference_load
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.partitions.read_counts import UNPLACED_STRIDE, ReadCounts
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.steps.passes import FusableProcess, halo_of
from gpfdask.steps.sample_process import one_for_each

PARTITION_LENGTH = 1_000_000
SHORTEST_PART = 25_000  # only a lack of memory makes parts shorter
FEWEST_READS, MOST_READS = 10_000, 400_000
MOST_FOR_BALANCE = 2048  # partitions; with more, the scheduler takes longer than the cores gain
SPARSE_BELOW = 1 / 20  # reads a base, as in an exome or a shallow genome
LONGEST_JOIN = 30_000_000
NEARLY_ALL = 0.8
CROWDED = (
    "To fit {:,} samples into one task, each keeps fewer reads at its deepest places than it would"
    " alone. Mitochondrial alleles of a few percent may be missed; --low-fraction keeps them"
)


class ReadRepartitioner(Process):
    """Counts the reads, splits partitions that have over `most_reads`, and joins empty ones.

    By default that limit gives each thread several partitions, and fits the workers' memory.
    Partitions are also split, or left apart, where their known sites would not fit.
    `lowest_fractions` has for each input the rarest allele that its deepest places must still show,
    or None if genotypes are all that is wanted.
    """

    def __init__(
        self,
        name: str,
        reads: SAMBundle | Sequence[SAMBundle],
        output: PartitionInfoBundle | None = None,
        *,
        partition_length: int = PARTITION_LENGTH,
        most_reads: int | None = None,
        lowest_fractions: Sequence[float | None] = (),
    ) -> None:
        self.reads = [reads] if isinstance(reads, SAMBundle) else list(reads)
        self.partition_length, self.most_reads = partition_length, most_reads
        self.lowest_fractions = list(lowest_fractions) or [None] * len(self.reads)
        one_for_each(name, self.reads, self.lowest_fractions, "lowest fraction")
        self.heeds_molecules = True  # False where no step looks at neighbouring reads
        self.has_amplicons = False
        self.downsamplings: dict[str, Downsampling] = {}  # by origin, if chosen in an earlier run
        PartitionInfo.of(Contigs((), np.empty(0)), partition_length)  # refuse a bad length now
        super().__init__(name, self.reads, [output or PartitionInfoBundle(name)])

    def run(self, run: Run) -> None:
        base = PartitionInfo.of(self.reads[0].header.contigs, self.partition_length)
        inputs = SAMBundle.all_loaded(self.reads, run)
        for reads in inputs:
            check_contigs(reads.header.contigs, base.contigs, reads.origin)
        chunks = flattened(reads.chunks for reads in inputs)
        packings = [reads.packing for reads in inputs for _ in reads.chunks]
        parts = tasks("count", ReadCounts.of, chunks, packings, shared(base))
        sums = list(map(total, regrouped(parts, (len(reads.chunks) for reads in inputs))))
        usual = Needs(base.contigs, None, self.heeds_molecules, len(sums), self.has_amplicons)
        needs = [usual._replace(lowest=lowest) for lowest in self.lowest_fractions]
        # Each input is downsampled by its own depth.
        depths = tasks("depths", _depths, sums, needs)
        whole = total(tasks("depths", ReadCounts.without_sample, sums))
        kept = total(tasks("depths", ReadCounts.within, sums, items(depths, 0)))
        counted, sampled, *found = run.gather(self.name, [whole, kept, *depths], watch=parts)
        by_origin = dict(zip((bundle.value.origin for bundle in self.reads), found, strict=True))
        downsamplings = {
            x: self.downsamplings.get(x, own.downsampling) for x, own in by_origin.items()
        }
        with_molecules = frozenset(x for x, own in by_origin.items() if own.has_molecules)

        users = [
            process
            for process in run.later
            if isinstance(process, FusableProcess) and process.partitioning is self.output
        ]
        halo = halo_of(users, counted.longest_span, bool(with_molecules)).bases
        copied = _Copied(starts_of(sampled.cells), sampled.estimates[0], halo)
        if len(needs) > 1 or with_molecules or any(self.lowest_fractions):
            _check_halo_fits(copied, len(needs), run)
        if any(own.is_crowded for own in found):
            run.note(CROWDED.format(len(needs)))
        room = min(run.memory.for_a_task, MOST_READS * BYTES_PER_READ)
        fits = int(room // BYTES_PER_READ)
        fair_share = int(counted.counts.sum()) // min(8 * sum(run.threads), MOST_FOR_BALANCE)
        most = self.most_reads or max(min(fair_share, fits), FEWEST_READS)
        unplaced = np.unique(counted.unplaced)[:: max(most // UNPLACED_STRIDE, 1)]
        load = reference_load(base.contigs, run)
        cuts = _cuts(base, counted, copied, load, most, room, TASKS * run.memory.for_all_tasks)
        sizes = BYTES_PER_READ * counted.counts + load.by_partition(base)
        info = dataclasses.replace(
            base.split_at(cuts),
            joined=_joined(base, counted.counts, sizes, most // 2, room, cuts),
            unplaced_starts=tuple(unplaced.tolist()) or ((0,) if not len(base) else ()),
            longest_span=counted.longest_span,
            downsamplings=downsamplings,
            with_molecules=with_molecules,
        )
        run.record.counts[self.name].update(partitions=len(info), split=len(info.splits))
        run.record.tables.update(
            base_partitions=base.to_pandas().assign(reads=counted.counts, cost=counted.costs(base)),
            partition_costs=pd.DataFrame({"cost": counted.costs(info)}).rename_axis("rank"),
        )
        deep = Spans(*np.hstack([own.spans for own in downsamplings.values()])).merged()
        report_capped(self.name, info.contigs, np.column_stack(deep).tolist(), run)
        self.output.define(info)


def report_capped(name: str, contigs: Contigs, places: Sequence[Sequence[int]], run: Run) -> None:
    """List where a process used only some of the reads: rows of contig, start and end."""
    if places:
        labels = [f"{contigs.names[contig]}:{start + 1}-{end}" for contig, start, end in places]
        run.record.capped[name] = labels
        where = f"very deep places: {len(labels):,}, first {labels[0]}"
        run.note(f"{name}: only a sample of the reads is used at {where}")


class _Depths(NamedTuple):
    downsampling: Downsampling
    has_molecules: bool
    is_crowded: bool  # alone, the input would keep more


def _depths(counted: ReadCounts, needs: Needs) -> _Depths:
    needs = needs._replace(has_molecules=needs.has_molecules and counted.has_molecules)
    chosen, alone = (counted.downsampling(x) for x in (needs, needs._replace(samples=1)))
    return _Depths(chosen, needs.has_molecules, chosen.to_json() != alone.to_json())


class _Copied(NamedTuple):
    """The reads that are copied into halos, by the places of their cells."""

    places: Array
    reads: Array
    halo: int  # bases

    def most_in_halos(self, cells: slice = slice(None)) -> int:
        """About the most that the two halos of a part among these cells hold."""
        places, before = self.places[cells], np.r_[0, np.cumsum(self.reads[cells])]
        ends = np.searchsorted(places, places + 2 * self.halo, "right")
        return int((before[ends] - before[:-1]).max(initial=0))


def _check_halo_fits(copied: _Copied, samples: int, run: Run) -> None:
    """Refuse samples if the shortest part and its halos, which no cut divides, outgrow a worker."""
    least = min(int(copied.most_in_halos() / NEARLY_ALL), int(copied.reads.sum()))
    if (need := int((PROGRAM + BYTES_PER_READ * least) / (1 - RESULTS))) <= run.memory.largest:
        return
    lack = f"{gigabytes(need)} of memory where they are deepest, but a worker has"
    lack += f" {gigabytes(run.memory.largest)}. Raise --memory"
    if samples == 1:
        raise InputError(f"to find rare alleles in these reads needs {lack}")
    raise InputError(
        f"to call {samples:,} samples together needs {lack}, or run fewer samples at a time with"
        " --gvcf, and join them with gpfdask genotype"
    )


def _cuts(
    base: PartitionInfo,
    counted: ReadCounts,
    copied: _Copied,
    load: Load,
    most: int,
    room: float,
    room_alone: float,
) -> dict[int, list[int]]:
    """Where to cut partitions. Known sites get up to half of the `room`, and reads the rest.

    A task whose halo alone is larger has the `room_alone`, since others then wait for it.
    """
    fitting = (room - np.minimum(load.by_partition(base), room / 2)) // BYTES_PER_READ
    alone = int(room_alone // BYTES_PER_READ)
    by_reads = _cuts_by_reads(base, counted, copied, most, fitting, alone)
    return all_cuts(by_reads, load.cuts(base, room / 2))


def _cuts_by_reads(
    base: PartitionInfo, counted: ReadCounts, copied: _Copied, most: int, fitting: Array, alone: int
) -> dict[int, list[int]]:
    """Cut crowded partitions into parts of equal cost, and again where one would not fit."""
    places = starts_of(counted.cells)
    bounds = np.searchsorted(places, base.base_starts)
    cuts = {}
    for base_id in np.flatnonzero(counted.counts > np.minimum(most, fitting)).tolist():
        own, fits = slice(*bounds[base_id : base_id + 2]), int(fitting[base_id])
        reads, costs = counted.estimates[:, own]
        extent = np.ptp(places[own]) if len(reads) else 0
        parts = min(-(-counted.counts[base_id] // most), max(extent // SHORTEST_PART, 2))
        halo = copied.most_in_halos(own)
        room = max(fits - halo, max(fits, halo) // 4, min(halo, alone - halo) * (halo > fits))
        # Where every part would hold nearly all the reads in its halos, more save no memory.
        room = reads.sum() if halo >= NEARLY_ALL * reads.sum() > 0 else room
        firsts = _apart(_even_firsts(costs, parts), places[own])
        extra = [
            first + _even_firsts(part, -(-part.sum() // room))
            for first, part in zip([0, *firsts], np.split(reads, firsts), strict=True)
        ]
        cuts[base_id] = places[own][np.concatenate([firsts, *extra]).astype(int)].tolist()
    return cuts


def _even_firsts(weights: Array, parts: int) -> Array:
    """The first cell of each part but the first."""
    before = np.cumsum(weights) - weights
    firsts = np.searchsorted(before, weights.sum() * np.arange(1, parts) / parts)
    return np.unique(firsts[firsts < len(weights)])


def _apart(firsts: Array, places: Array) -> list[int]:
    """Drop the cuts that would leave a part mostly of halo."""
    kept: list[int] = []
    for first in firsts.tolist():
        before, after = places[kept[-1] if kept else 0], places[-1]
        if min(places[first] - before, after - places[first]) >= SHORTEST_PART // 2:
            kept.append(first)
    return kept


def _joined(
    base: PartitionInfo, counts: Array, sizes: Array, most: int, room: float, cut: Collection[int]
) -> frozenset[int]:
    """The partitions that are too empty to be worth tasks of their own.

    Each joins the one before, up to `most` reads and as long as their `sizes` fit in the `room`.
    A task costs more than its reads: to write CRAM, for one, htslib loads the whole contig.
    """
    is_sparse = counts < SPARSE_BELOW * base.length
    is_sparse[list(cut)] = False
    starts_anew = np.arange(len(counts)) % max(LONGEST_JOIN // base.length, 1) == 0
    may_join = is_sparse & np.roll(is_sparse, 1) & ~starts_anew
    joined, reads, held = [], 0, 0
    for base_id, (count, size) in enumerate(zip(counts.tolist(), sizes.tolist(), strict=True)):
        reads, held = reads + count, held + size
        if may_join[base_id] and reads <= most and held <= room:
            joined.append(base_id)
        else:
            reads, held = count, size
    return frozenset(joined)
