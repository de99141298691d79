"""Duplicate marking as a process: keys are shuffled, and verdicts come back to the reads."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from gpfdask.bundles.resources import SAMBundle
from gpfdask.cleaner.duplicates.ends import ENDS, read_ends
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.metrics import DuplicateCounts, count_records, metrics_text
from gpfdask.cleaner.duplicates.templates import TEMPLATES, WINDOW, key_bucket, name_bucket, pair_up
from gpfdask.cleaner.duplicates.verdicts import VERDICTS, flag_duplicates, judge
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import Task, items, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.reads.blocks import FIELDS, repack, unpack
from gpfdask.reads.codecs import Packing
from gpfdask.storage.files import PathLike

CHUNKS_PER_BUCKET = 8


class Job(NamedTuple):
    groups: Groups
    packing: Packing
    buckets: int
    window: int  # of the genome, whose templates go to one bucket
    optical_distance: int
    from_aligner: bool  # mates share a chunk, and the order of the records means nothing
    is_grouped: bool

    @property
    def key_schema(self) -> pa.Schema:
        """Of the name and the order, only the one that breaks ties travels."""
        return TEMPLATES.remove(TEMPLATES.get_field_index("order" if self.from_aligner else "name"))


class MarkDuplicateProcess(Process):
    """Flags duplicates as Picard does. `metrics` is a path for Picard's metrics file."""

    def __init__(
        self,
        name: str,
        reads: SAMBundle,
        output: SAMBundle | None = None,
        *,
        metrics: PathLike | None = None,
        optical_distance: int = 100,
    ) -> None:
        if optical_distance < 0:
            raise InputError("the optical distance cannot be negative")
        self.reads, self.metrics, self.optical_distance = reads, metrics, optical_distance
        super().__init__(name, [reads], [output or SAMBundle(name)])

    def prepare(self, run: Run) -> None:
        self.staged = run.staged(Path(self.metrics)) if self.metrics else None

    def run(self, run: Run) -> None:
        reads = self.reads.loaded(run)
        buckets = -(-len(reads.chunks) // CHUNKS_PER_BUCKET)
        job = Job(
            Groups.of(reads.header),
            reads.packing,
            buckets,
            min(WINDOW, int(reads.header.contigs.lengths.sum()) // (16 * buckets) + 1),
            self.optical_distance,
            reads.from_aligner,
            reads.is_grouped,
        )
        verdicts, counts = self._find_duplicates(job, reads.chunks, run)
        run.record.counts[self.name].update(counts.summary())
        if self.staged:
            self.staged.write_text(metrics_text(counts, job.groups), encoding="utf-8")
        # Left lazy: the flags are set on the way to the next process, and nothing is kept twice.
        flagged = tasks(f"{self.name}: flag", _flag, shared(job), reads.chunks, verdicts)
        header = reads.header.with_program("markdup", "Duplicates flagged by Picard's rules")
        self.output.define(dataclasses.replace(reads, header=header, chunks=flagged))

    def _find_duplicates(
        self, job: Job, chunks: Sequence[Task], run: Run
    ) -> tuple[Sequence[Task], DuplicateCounts]:
        """The verdicts for each chunk, and the counts of all."""
        jobs = shared(job)
        keyed = tasks(f"{self.name}: keys", _keys, jobs, chunks, range(len(chunks)))
        templates = items(keyed, 0)
        if not job.from_aligner:
            strays = shuffle("mates' keys", items(keyed, 1), ENDS, job.buckets, run.scratch)
            templates += tasks(f"{self.name}: mates", _meet_mates, jobs, strays)
        rivals = shuffle("duplicate keys", templates, job.key_schema, job.buckets, run.scratch)
        judged = tasks(f"{self.name}: judge", _judge, jobs, rivals)
        verdicts, (counts,) = run.compute(
            self.name,
            shuffle("verdicts", items(judged, 0), VERDICTS, len(chunks), run.scratch),
            [total([*items(keyed, 2), *items(judged, 1)])],
        )
        return verdicts, counts.result()


def _keys(job: Job, chunk: pa.Table, number: int) -> tuple[pa.Table, pa.Table, DuplicateCounts]:
    """The chunk's templates, the ends whose mates are elsewhere, and the counts of its records."""
    reads = unpack(chunk, job.packing, ["name", "cigar", "qual"])
    ends = read_ends(reads, number, job.groups)
    templates, strays = pair_up(ends, job.groups, job.from_aligner, job.window)
    strays = addressed(strays, name_bucket(strays, job.buckets))
    return _to_rivals(job, templates), strays, count_records(reads, job.groups)


def _meet_mates(job: Job, ends: pa.Table) -> pa.Table:
    return _to_rivals(job, pair_up(ends, job.groups, True, job.window)[0])


def _to_rivals(job: Job, templates: pa.Table) -> pa.Table:
    return addressed(
        templates.select(job.key_schema.names), key_bucket(templates, job.buckets, job.window)
    )


def _judge(job: Job, templates: pa.Table) -> tuple[pa.Table, DuplicateCounts]:
    verdicts, counts = judge(templates, job.groups, job.optical_distance, job.from_aligner)
    return addressed(verdicts, verdicts["chunk"].to_numpy()), counts


def _flag(job: Job, chunk: pa.Table, verdicts: pa.Table) -> pa.Table:
    # Only a file can have the tag DT of an earlier marking.
    needed = {"name": job.is_grouped, "tags": not job.from_aligner}
    reads = unpack(chunk, job.packing, [column for column in needed if needed[column]])
    flagged = flag_duplicates(reads, verdicts["row"].to_numpy(), job.is_grouped)
    changed = [FIELDS] if flagged.tags is reads.tags else [FIELDS, "tags"]
    return repack(chunk, flagged, job.packing, changed)
