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
from gpfdask.cleaner.duplicates.templates import TEMPLATES, key_bucket, name_bucket, pair_up
from gpfdask.cleaner.duplicates.verdicts import VERDICTS, flag_duplicates, judge
from gpfdask.engine.process import Process
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import items, shared, tasks, total
from gpfdask.errors import InputError
from gpfdask.files import PathLike
from gpfdask.reads.blocks import FIELDS, repack, unpack
from gpfdask.reads.codecs import Packing

CHUNKS_PER_BUCKET = 4


class Job(NamedTuple):
    groups: Groups
    packing: Packing
    buckets: int
    optical_distance: int
    by_name: bool
    whole_templates: bool

    @property
    def key_schema(self) -> pa.Schema:
        return TEMPLATES if self.by_name else TEMPLATES.remove(TEMPLATES.get_field_index("name"))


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
        chunks, groups = len(reads.chunks), Groups.of(reads.header)
        buckets = -(-chunks // CHUNKS_PER_BUCKET)
        job = shared(
            settings := Job(
                groups,
                reads.packing,
                buckets,
                self.optical_distance,
                reads.from_aligner,
                reads.is_grouped,
            )
        )
        keyed = tasks(f"{self.name}: keys", _keys, job, reads.chunks, range(chunks))
        templates = items(keyed, 0)
        if not reads.is_grouped:
            strays = shuffle(items(keyed, 1), ENDS, buckets)
            templates += tasks(f"{self.name}: mates", _meet_mates, job, strays)
        judged = tasks(
            f"{self.name}: judge", _judge, job, shuffle(templates, settings.key_schema, buckets)
        )
        verdicts, (counts,) = run.compute(
            self.name,
            shuffle(items(judged, 0), VERDICTS, chunks),
            [total([*items(keyed, 2), *items(judged, 1)])],
        )
        counts = counts.result()
        run.record.counts[self.name].update(counts.summary())
        if self.staged:
            self.staged.write_text(metrics_text(counts, groups), encoding="utf-8")
        # Left lazy: the flags are set on the way to the next process, and nothing is kept twice.
        flagged = tasks(f"{self.name}: flag", _flag, job, reads.chunks, verdicts)
        header = reads.header.with_program("markdup", "Duplicates flagged by Picard's rules")
        self.output.define(dataclasses.replace(reads, header=header, chunks=flagged))


def _keys(job: Job, chunk: pa.Table, number: int) -> tuple[pa.Table, pa.Table, DuplicateCounts]:
    reads = unpack(chunk, job.packing, ["name", "cigar", "qual"])
    templates, strays = pair_up(
        read_ends(reads, number, job.groups), job.groups, job.whole_templates
    )
    strays = addressed(strays, name_bucket(strays, job.buckets))
    return _to_rivals(job, templates), strays, count_records(reads, job.groups)


def _meet_mates(job: Job, ends: pa.Table) -> pa.Table:
    return _to_rivals(job, pair_up(ends, job.groups, final=True)[0])


def _to_rivals(job: Job, templates: pa.Table) -> pa.Table:
    return addressed(templates.select(job.key_schema.names), key_bucket(templates, job.buckets))


def _judge(job: Job, templates: pa.Table) -> tuple[pa.Table, DuplicateCounts]:
    verdicts, counts = judge(templates, job.groups, job.optical_distance, job.by_name)
    return addressed(verdicts, verdicts["chunk"].to_numpy()), counts


def _flag(job: Job, chunk: pa.Table, verdicts: pa.Table) -> pa.Table:
    columns: Sequence[str] = ["name"] * job.whole_templates + ["tags"] * (not job.by_name)
    reads = unpack(chunk, job.packing, columns)
    flagged = flag_duplicates(reads, verdicts["row"].to_numpy(), job.whole_templates)
    return repack(
        chunk, flagged, job.packing, [FIELDS, *["tags"] * (flagged.tags is not reads.tags)]
    )
