"""The step for each chunk, which sees variants, or reads before or after alignment."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import FASTQPairBundle, SAMBundle, VCFBundle
from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.by_sample import CountsBySample, flattened, regrouped, samples_of
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, items, shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.inputs.fastq import FastqPiece, FastqSource, check_fastq, chunk_bases
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.schema import Reads
from gpfdask.steps.chunk import Chunk
from gpfdask.steps.returned_reads import is_built_in, note_dropped_columns, returned_reads
from gpfdask.steps.returned_variants import Variants, refuse_strays, returned_variants, settled
from gpfdask.steps.sample_process import Rows, labels_of, outputs_for
from gpfdask.variants.schema import empty_table

Input = FASTQPairBundle | SAMBundle | VCFBundle
Source = ReadSet | VariantSet


class ChunkId(NamedTuple):
    """Which chunk a task has. The fields are those of `Chunk`."""

    sample: int
    number: int
    rank: int


class Job(NamedTuple):
    """What all tasks of a step have in common."""

    process: Any
    sources: list[Source]  # by sample, without their data

    def chunk(self, which: ChunkId, table: pa.Table) -> Chunk:
        return Chunk(self.sources[which.sample], *which, table)


class ChunkProcess(Process):
    """Turns each chunk of reads, or of variants, into a new one. A subclass implements `transform`.

    FASTQ is given as unaligned records, and can be aligned afterwards.
    """

    def __init__(
        self, name: str, rows: Input | Sequence[Input], output: Rows | None = None
    ) -> None:
        inputs = as_list(rows)
        super().__init__(name, inputs, outputs_for(name, inputs, output))
        for given, made in zip(self.inputs, self.outputs, strict=True):
            if isinstance(given, VCFBundle) != isinstance(made, VCFBundle):
                raise PipelineError(
                    f"'{name}' makes rows of the kind that it reads, so its output cannot be the"
                    f" {type(made).__name__} '{made.name}'"
                )

    def transform(self, chunk: Chunk) -> Reads | pd.DataFrame:
        """The rows that take the place of the chunk's."""
        raise NotImplementedError

    def describe(self, header: Any) -> Any:
        """The header of an output, from that of its input."""
        return header

    def finish(self, counts: Sequence[Counter[Any]], run: Run) -> None:
        """Take the sum of each input's counts. By default they go into the record of the run."""
        for label, own in zip(self.labels, counts, strict=True):
            for name in {label, self.name} if own else ():
                recorded = run.record.counts[name]
                recorded.update({str(k): recorded.get(str(k), 0) + int(n) for k, n in own.items()})

    @property
    def labels(self) -> list[str]:
        return labels_of(self.name, self.inputs)

    def successors(self) -> dict[Resource, Resource]:
        return dict(zip(self.inputs, self.outputs, strict=True))

    def scan(self, run: Run) -> None:
        self.fastq_sources(run)

    def run(self, run: Run) -> None:
        self.finish(self.compute(self.chunk_tasks(run), run), run)

    def chunk_tasks(self, run: Run) -> list[Source]:
        """Each output, with a task for each chunk that gives its table and its counts."""
        sources = self.sources(run)
        results = tasks(self.name, _transform, *chunk_arguments(self, sources))
        return self.described(sources, results)

    def compute(self, outputs: Sequence[Source], run: Run) -> list[Counter[Any]]:
        """Run the tasks of `chunk_tasks`, fill the outputs, and return each one's counts."""
        results = flattened(map(chunks_of, outputs))
        chunks, (counts,) = run.compute(self.name, items(results, 0), [total(items(results, 1))])
        self.define(outputs, chunks, run)
        by_sample = counts.result()
        for own in by_sample.values():
            note_dropped_columns(self.name, own, run)
        return [by_sample[sample] for sample in range(len(outputs))]

    def define(self, values: Sequence[Source], chunks: Sequence[Task], run: Run) -> None:
        for output, value in zip(self.outputs, with_chunks(values, chunks), strict=True):
            if isinstance(value, VariantSet):
                value = settled(self.name, value.parts, value.info, run)
            output.define(value)

    def described(self, sources: Sequence[Source], chunks: Sequence[Task]) -> list[Source]:
        return [
            dataclasses.replace(source, header=self.describe(source.header))
            for source in with_chunks(sources, chunks)
        ]

    def fastq_sources(self, run: Run) -> dict[Any, FastqSource]:
        """The checked files of each input that is FASTQ."""
        bundles = [b for b in self.inputs if isinstance(b, FASTQPairBundle) and b.is_defined]
        return dict(zip(bundles, check_fastq([b.value for b in bundles], run), strict=True))

    def sources(self, run: Run) -> list[Source]:
        fastq = self.fastq_sources(run)
        size = chunk_bases(sum(source.bases for source in fastq.values()), run)
        loaded = load_together([b for b in self.inputs if isinstance(b, SAMBundle)], run)
        loaded |= {bundle: _unaligned(source, size) for bundle, source in fastq.items()}
        return [loaded.get(bundle) or bundle.value for bundle in self.inputs]


def load_together(bundles: Sequence[SAMBundle], run: Run) -> dict[Any, ReadSet]:
    return dict(zip(bundles, SAMBundle.all_loaded(bundles, run), strict=True))


def chunks_of(source: Source) -> Sequence[Task]:
    return source.chunks if isinstance(source, ReadSet) else source.parts


def sizes_of(sources: Sequence[Source]) -> list[int]:
    """How many chunks each has."""
    return [len(chunks_of(source)) for source in sources]


def with_chunks(sources: Sequence[Source], chunks: Sequence[Task]) -> list[Source]:
    """Put the chunks of all samples, in one list, in the place of the sources' own."""
    return list(map(_holding, sources, regrouped(chunks, sizes_of(sources))))


def job_of(process: Process, sources: Sequence[Source]) -> Job:
    return Job(process, [_holding(source, ()) for source in sources])


def chunk_arguments(process: Process, sources: Sequence[Source]) -> tuple[Iterable[Any], ...]:
    """For a task on each chunk of all samples: the job, the chunk's `ChunkId`, and its table."""
    sizes = sizes_of(sources)
    ids = map(ChunkId, samples_of(sizes), itertools.count(), flattened(map(range, sizes)))
    return shared(job_of(process, sources)), ids, flattened(map(chunks_of, sources))


def transformed(
    job: Job, which: ChunkId, table: pa.Table, transform: Callable[[Chunk], Any]
) -> tuple[pa.Table | Variants, CountsBySample]:
    """What a step makes of a chunk, as it is kept, and what it counts."""
    chunk = job.chunk(which, table)
    stored = _new_reads if isinstance(chunk.source, ReadSet) else _new_variants
    return stored(job.process, chunk, transform), CountsBySample.of(chunk.sample, chunk.counts)


def _transform(job: Job, which: ChunkId, table: pa.Table) -> tuple[Any, CountsBySample]:
    return transformed(job, which, table, job.process.transform)


def _new_reads(process: ChunkProcess, chunk: Chunk, transform: Callable[[Chunk], Any]) -> pa.Table:
    result = transform(chunk)
    if result is chunk and not is_built_in(process):
        result = chunk.reads  # which may have been edited in place
    if isinstance(result, Chunk):
        return result.table
    reads = returned_reads(process, result, chunk.header, chunk.counts)
    return pack(_grouped(reads) if chunk.source.is_grouped else reads, chunk.source.packing)


def _new_variants(
    process: ChunkProcess, chunk: Chunk, transform: Callable[[Chunk], Any]
) -> Variants:
    header = process.describe(chunk.header)
    if not len(chunk.table):
        return Variants(empty_table(header), header)
    made = returned_variants(process.name, transform(chunk), header)
    refuse_strays(process.name, made.table, chunk.table, chunk.source.info.spans(chunk.rank))
    return made


def _holding(source: Source, chunks: Sequence[Task]) -> Source:
    if isinstance(source, ReadSet):
        return dataclasses.replace(source, chunks=chunks, info=None)
    return dataclasses.replace(source, parts=chunks)


def _grouped(reads: Reads) -> Reads:
    """With the records of each name adjacent again, in whatever order a step left them."""
    names = pc.dictionary_encode(reads.name.to_binary()).indices.to_numpy()
    return reads if (np.diff(names) >= 0).all() else reads.take(np.argsort(names, kind="stable"))


def _unaligned(source: FastqSource, bases: int) -> ReadSet:
    chunks = tasks("read_fastq", _read_fastq, *zip(*source.pieces(bases), strict=True))
    return ReadSet(source.header, chunks, Packing(), source.origin, is_grouped=True)


def _read_fastq(piece: FastqPiece, files: Any) -> pa.Table:
    return pack(piece.unaligned(files), Packing())
