"""The tasks between the partitions' evidence and the records. Only junctions move, by key.

evidence ─ propose ══ count at each breakend ══ call by contig ══ sort
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from gpfdask.caller.rearrangements import Footprints
from gpfdask.clusters.crowding import room_for
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import Task, items, shared, tasks, total
from gpfdask.formats.fasta import Reference
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import GRID, Genome, Spans
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array
from gpfdask.structural import records
from gpfdask.structural.breakends import Junction, locate
from gpfdask.structural.candidates import propose
from gpfdask.structural.depth_events import segments_in, with_segments
from gpfdask.structural.events import Event, events_of
from gpfdask.structural.evidence import Clips, Discordant, Evidence, opened
from gpfdask.structural.footprints import footprints
from gpfdask.structural.insertions import MOST_OVERLAP
from gpfdask.structural.libraries import Cohort
from gpfdask.structural.lone_breakends import with_lone_breakends_filtered
from gpfdask.structural.molecules import distinct_junctions
from gpfdask.structural.plain_deletions import without_small_variants
from gpfdask.structural.room import Room
from gpfdask.structural.support import Molecules, PackedCounts, Support, SupportCounter
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader

MOST_GROUPS = 64  # about, of contigs
CLAIMED = 500  # bases around an insertion, in which pairs that lead elsewhere are put down to it
AT_ONCE = 256  # rows that are made into Python's objects


def _schema(*kinds: type) -> pa.Schema:
    types: dict[object, pa.DataType] = {int: pa.int64(), bool: pa.bool_(), bytes: pa.binary()}
    types |= {PackedCounts: pa.large_binary(), Molecules: pa.large_list(pa.int64())}
    return pa.schema({n: types[t] for kind in kinds for n, t in get_type_hints(kind).items()})


JUNCTIONS, SUPPORTS = _schema(Junction), _schema(Junction, Support)


@dataclass(frozen=True)
class Job:
    """What all the tasks have in common."""

    info: PartitionInfo
    reference: Reference
    cohort: Cohort
    header: VcfHeader
    targets: Spans | None  # if only the events that touch some intervals are wanted
    memory: float  # for all the tasks of a worker

    @cached_property
    def groups(self) -> PartitionInfo:
        """Partitions of whole contigs, which are the same however the reads are partitioned."""
        lengths = self.info.contigs.lengths
        length = max(lengths.max(initial=0), lengths.sum() // MOST_GROUPS)
        return PartitionInfo.of(self.info.contigs, int(length) + GRID)

    @property
    def genome(self) -> Genome:
        return self.reference.genome_for(self.info.contigs)

    def owners(self, breakends: Array) -> Array:
        return self.info.rank_at(*locate(breakends))


def join(evidence: Sequence[Task], job: Job, run: Run) -> tuple[list[Task], Task]:
    """The table of each of the job's groups, and the footprints in all of them."""
    jobs, ranks, groups = shared(job), range(len(evidence)), range(len(job.groups))
    proposed = tasks("propose junctions", _propose, evidence, ranks, jobs)
    nearby = shuffle("junctions", proposed, JUNCTIONS, len(ranks), run.scratch)
    counted = tasks("count molecules", _count, evidence, nearby, ranks, jobs)
    by_group = shuffle("supports", counted, SUPPORTS, len(groups), run.scratch)
    called = tasks("call events", _call, by_group, groups, jobs)
    layout = schema.schema_of(job.header)
    parts = shuffle("breakends", items(called, 0), layout, len(groups), run.scratch)
    return [*tasks("sort", _sorted, parts)], total(items(called, 1), Footprints.along_with)


def _propose(evidence: Evidence, rank: int, job: Job) -> pa.Table:
    """A partition's junctions, addressed to those of their breakends."""
    clips, reads = opened(evidence.clips, Clips), opened(evidence.discordant, Discordant)
    found = propose(clips, reads, job.cohort, job.genome, lambda ends: job.owners(ends) == rank)
    sent = []
    for junction in found:
        margin = CLAIMED * (junction.kind == "INS")
        ends = np.add.outer([junction.first, junction.second], [-margin, 0, margin])
        sent += [(junction, owner) for owner in np.unique(job.owners(ends))]
    return _addressed(sent, JUNCTIONS)


def _count(evidence: Evidence, nearby: pa.Table, rank: int, job: Job) -> pa.Table:
    """The support at the breakends that a partition owns, addressed to their junctions' groups."""
    if not (junctions := set(map(Junction._make, _rows(nearby, np.arange(len(nearby)))))):
        return _addressed([], SUPPORTS)
    counter, sent = SupportCounter(evidence, job.cohort, job.genome), []
    insertions = np.array([abs(one.first) for one in junctions if one.kind == "INS"], np.int64)
    for junction in junctions:
        ends = np.array([junction.first, junction.second])
        group = job.groups.rank_at(*locate(ends))[0]
        # A copy that is inserted leaves junctions with its origin, which are no events.
        distance = abs(abs(ends[:, None]) - insertions).min(axis=1, initial=CLAIMED + 1)
        is_free = distance > (CLAIMED if junction.spread else MOST_OVERLAP)
        is_free |= junction.kind == "INS"
        for end in np.flatnonzero(is_free & (job.owners(ends) == rank)):
            sent.append(((*junction, *counter.support(junction, int(end))), group))
    return _addressed(sent, SUPPORTS)


def _call(supports: pa.Table, group: int, job: Job) -> tuple[pa.Table, Footprints]:
    contigs, cohort = job.groups.spans(group).contig, job.cohort
    segments, name = (
        sum(1 for _ in segments_in(cohort, contigs)),
        job.info.contigs.names[contigs[0]],
    )
    room = Room(supports, segments, len(cohort.samples), name, job.memory)
    room.check()
    with room_for(room.most_share):
        return _called(supports, group, job, room)


def _called(supports: pa.Table, group: int, job: Job, room: Room) -> tuple[pa.Table, Footprints]:
    """The records of the events that start in a group of contigs, and their footprints."""
    width, cohort = len(Junction._fields), job.cohort
    order = pc.sort_indices(supports, [(name, "ascending") for name in (*Junction._fields, "end")])
    rows = _rows(supports, order.to_numpy())
    ends = ((Junction._make(row[:width]), Support._make(row[width:])) for row in rows)
    counted = (
        one._replace(junction=without_small_variants(one.junction, job.genome))
        for one in distinct_junctions(ends, cohort)
    )
    events = room.listed(events_of(counted, cohort))
    events = with_lone_breakends_filtered(events, cohort)
    events = room.listed(with_segments(events, cohort, job.groups.spans(group).contig))
    events.sort(key=lambda event: (event.contig, event.start, event.end, event.junctions))
    wanted = events if job.targets is None else _touching(events, job.targets)
    table = records.table_of(wanted, f"{group + 1}_", cohort.samples, job.header, job.genome)
    owners = job.groups.rank_at(table["contig"].to_numpy(), table["pos"].to_numpy())
    return addressed(table, owners), footprints(events, cohort.samples)


def _touching(events: Sequence[Event], targets: Spans) -> list[Event]:
    """The events whose bases, or a far breakend, lie in a target or next to one."""
    rows = [(at, event.contig, event.start, event.end) for at, event in enumerate(events)]
    for at, event in enumerate(events):
        rows += [(at, own, pos, pos) for own, pos in (locate(x.second) for x in event.junctions)]
    number, contig, start, end = np.array(rows, np.int64).reshape(-1, 4).T
    return [events[at] for at in np.unique(number[overlap(targets, contig, start - 1, end + 1)])]


def _sorted(table: pa.Table) -> pa.Table:
    return table.sort_by([(name, "ascending") for name in ("contig", "pos", "id")])


def _addressed(sent: Iterable[tuple[tuple, int]], layout: pa.Schema) -> pa.Table:
    rows, parts = [], []
    for row, part in sent:
        rows.append(dict(zip(layout.names, row, strict=True)))
        parts.append(part)
    return addressed(pa.Table.from_pylist(rows, layout), np.array(parts, np.int32))


def _rows(table: pa.Table, rows: Array) -> Iterator[tuple]:
    """Their lists come as arrays."""
    for first in range(0, len(rows), AT_ONCE):
        columns = table.take(rows[first : first + AT_ONCE]).columns
        yield from zip(*(column.to_numpy().tolist() for column in columns), strict=True)
