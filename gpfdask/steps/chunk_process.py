"""The step for each chunk, which sees reads in any order, before or after alignment."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.bundles.read_set import ReadSet
from gpfdask.bundles.resources import FASTQPairBundle, SAMBundle
from gpfdask.engine.by_sample import CountsBySample, flattened, regrouped, samples_of
from gpfdask.engine.process import Process
from gpfdask.engine.resource import Resource, as_list
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import Task, items, shared, tasks, total
from gpfdask.inputs.fastq import FastqPiece, FastqSource, check_fastq, chunk_bases
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.schema import Reads
from gpfdask.steps.chunk import Chunk
from gpfdask.steps.returned_reads import returned_reads
from gpfdask.steps.sample_process import Samples, labels_of, outputs_for

Input = FASTQPairBundle | SAMBundle


class Job(NamedTuple):
    """What all tasks of a step have in common."""

    process: Any
    sources: list[ReadSet]  # by sample, without their data


class ChunkProcess(Process):
    """Turns each chunk of reads into new reads. A subclass implements `transform`.

    FASTQ is given as unaligned records, and can be aligned afterwards.
    """

    def __init__(
        self, name: str, rows: Input | Sequence[Input], output: Samples | None = None
    ) -> None:
        inputs = as_list(rows)
        super().__init__(name, inputs, outputs_for(name, inputs, output))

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

    def chunk_tasks(self, run: Run) -> list[ReadSet]:
        """Each output, with a task for each chunk that gives its table and its counts."""
        sources = self.sources(run)
        results = tasks(self.name, _transform, *chunk_arguments(self, sources))
        return self.described(sources, results)

    def compute(self, outputs: Sequence[ReadSet], run: Run) -> list[Counter[Any]]:
        """Run the tasks of `chunk_tasks`, fill the outputs, and return each one's counts."""
        results = flattened(output.chunks for output in outputs)
        chunks, (counts,) = run.compute(self.name, items(results, 0), [total(items(results, 1))])
        self.define(outputs, chunks)
        counts = counts.result()
        return [counts[sample] for sample in range(len(outputs))]

    def define(self, values: Sequence[ReadSet], chunks: Sequence[Task]) -> None:
        for output, value in zip(self.outputs, with_chunks(values, chunks), strict=True):
            output.define(value)

    def described(self, sources: Sequence[ReadSet], chunks: Sequence[Task]) -> list[ReadSet]:
        return [
            dataclasses.replace(source, header=self.describe(source.header))
            for source in with_chunks(sources, chunks)
        ]

    def fastq_sources(self, run: Run) -> dict[Any, FastqSource]:
        """The checked files of each input that is FASTQ."""
        bundles = [b for b in self.inputs if isinstance(b, FASTQPairBundle) and b.is_defined]
        return dict(zip(bundles, check_fastq([b.value for b in bundles], run), strict=True))

    def sources(self, run: Run) -> list[ReadSet]:
        fastq = self.fastq_sources(run)
        size = chunk_bases(sum(source.bases for source in fastq.values()), run)
        loaded = load_together([b for b in self.inputs if isinstance(b, SAMBundle)], run)
        return [_unaligned(fastq[b], size) if b in fastq else loaded[b] for b in self.inputs]


def load_together(bundles: Sequence[SAMBundle], run: Run) -> dict[Any, ReadSet]:
    return dict(zip(bundles, SAMBundle.all_loaded(bundles, run), strict=True))


def with_chunks(sources: Sequence[ReadSet], chunks: Sequence[Task]) -> list[ReadSet]:
    """Put the chunks of all samples, in one list, in the place of the sources' own."""
    by_sample = regrouped(chunks, (len(source.chunks) for source in sources))
    return [dataclasses.replace(s, chunks=own) for s, own in zip(sources, by_sample, strict=True)]


def job_of(process: Process, sources: Sequence[ReadSet]) -> Job:
    return Job(process, [dataclasses.replace(source, chunks=()) for source in sources])


def chunk_arguments(process: Process, sources: Sequence[ReadSet]) -> tuple[Iterable[Any], ...]:
    """For a task on each chunk of all samples: the job, the sample, the number and the table."""
    samples = samples_of(len(source.chunks) for source in sources)
    tables = flattened(source.chunks for source in sources)
    return shared(job_of(process, sources)), samples, range(len(samples)), tables


def stored(process: Process, chunk: Chunk, result: Any) -> tuple[pa.Table, CountsBySample]:
    """What a step made of a chunk, as it is kept, and what it counted."""
    counts = CountsBySample.of(chunk.sample, chunk.counts)
    if isinstance(result, Chunk):
        return result.table, counts
    reads = returned_reads(process, result, chunk.header)
    return pack(_grouped(reads) if chunk.source.is_grouped else reads, chunk.source.packing), counts


def _transform(
    job: Job, sample: int, number: int, table: pa.Table
) -> tuple[pa.Table, CountsBySample]:
    chunk = Chunk(job.sources[sample], sample, number, table)
    return stored(job.process, chunk, job.process.transform(chunk))


def _grouped(reads: Reads) -> Reads:
    """With the records of each name adjacent again, in whatever order a step left them."""
    names = pc.dictionary_encode(reads.name.to_binary()).indices.to_numpy()
    return reads if (np.diff(names) >= 0).all() else reads.take(np.argsort(names, kind="stable"))


def _unaligned(source: FastqSource, bases: int) -> ReadSet:
    chunks = tasks("read_fastq", _read_fastq, *zip(*source.pieces(bases), strict=True))
    return ReadSet(source.header, chunks, Packing(), source.origin, is_grouped=True)


def _read_fastq(piece: FastqPiece, files: Any) -> pa.Table:
    return pack(piece.unaligned(files), Packing())
