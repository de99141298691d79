"""The step for each key, which sees all rows that share a key, wherever they lie.

The rows stay where they are. Only their keys travel, and the verdicts on the way back.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.engine.by_sample import CountsBySample, samples_of
from gpfdask.engine.run import Run
from gpfdask.engine.shuffle import addressed, shuffle
from gpfdask.engine.tasks import Task, items, opaque, shared, tasks, total
from gpfdask.errors import PipelineError
from gpfdask.reads.ragged import Array, Ragged, hash_rows
from gpfdask.reads.schema import Reads
from gpfdask.steps.chunk import Chunk, KeyGroup
from gpfdask.steps.chunk_process import (
    ChunkId,
    ChunkProcess,
    Job,
    Source,
    chunk_arguments,
    job_of,
    sizes_of,
    transformed,
)

KEY, CHUNK, ROW = "key", "chunk", "row"
CHUNKS_PER_BUCKET = 8


class Buckets(NamedTuple):
    """Where rows meet. Each sample has buckets of its own, as many as its chunks need."""

    sizes: list[int]

    @staticmethod
    def of(sources: Sequence[Source]) -> "Buckets":
        return Buckets([-(-size // CHUNKS_PER_BUCKET) for size in sizes_of(sources)])

    def addressed(
        self, results: Sequence[Task], samples: Iterable[int], schema: Task, item: int = 0
    ) -> list[Task]:
        """The tables `result[item]`, with the bucket of each row."""
        bounds = list(itertools.accumulate(self.sizes, initial=0))
        own = (range(bounds[sample], bounds[sample + 1]) for sample in samples)
        return list(tasks("address", _by_key, results, shared(item), own, itertools.repeat(schema)))


class KeyProcess(ChunkProcess):
    """Decides among the rows that share a key. A subclass implements `keys`, `judge` and `apply`.

    Each sample's keys are its own.
    """

    # If these are None, they are learnt from the tables, all of which are then held at once.
    key_schema: pa.Schema | None = None
    verdict_schema: pa.Schema | None = None
    # Verdicts are applied on the way to each later step, so that no reads are kept twice.
    applies_lazily = False

    def keys(self, chunk: Chunk) -> Any:
        """A frame with the column `key`, and any others that `judge` needs.

        Its index is the chunk's row that each stands for, as in `chunk.reads.to_pandas()`
        and `chunk.variants`.
        """
        raise NotImplementedError

    def judge(self, group: KeyGroup) -> pd.DataFrame | pa.Table:
        """Some of `group.rows`, with any further columns. Their `chunk` and `row` must stay."""
        raise NotImplementedError

    def apply(self, chunk: Chunk, verdicts: pd.DataFrame) -> Reads | pd.DataFrame | Chunk:
        """The new rows of a chunk. The verdicts on it are indexed by its rows."""
        raise NotImplementedError

    def run(self, run: Run) -> None:
        sources = self.sources(run)
        verdicts, counts = self._verdicts(sources, run)
        arguments = *chunk_arguments(self, sources), verdicts
        if self.applies_lazily:
            applied = tasks(f"{self.name}: apply", _applied_table, *arguments)
            self.define(self.described(sources, applied), applied, run)
        else:
            applied = tasks(f"{self.name}: apply", _apply, *arguments)
            for sample, own in enumerate(self.compute(self.described(sources, applied), run)):
                counts[sample].update(own)
        self.finish([counts[sample] for sample in range(len(sources))], run)

    def rivals(
        self, keyed: Sequence[Task], sources: Sequence[Source], buckets: Buckets, run: Run
    ) -> Sequence[Task]:
        """For each bucket, the rows to judge. Each of `keyed` begins with a table of `keys`."""
        samples = samples_of(sizes_of(sources))
        schema = _schema_of(keyed, self.key_schema)
        outgoing = buckets.addressed(keyed, samples, schema)
        return shuffle(f"{self.name} keys", outgoing, schema, sum(buckets.sizes), run.scratch)

    def _verdicts(
        self, sources: Sequence[Source], run: Run
    ) -> tuple[Sequence[Task], CountsBySample]:
        """The verdicts on each chunk, and what was counted on the way to them."""
        buckets = Buckets.of(sources)
        keyed = tasks(f"{self.name}: keys", _keys, *chunk_arguments(self, sources))
        rivals = self.rivals(keyed, sources, buckets, run)
        jobs = shared(job_of(self, sources))
        judged = tasks(f"{self.name}: judge", _judge, jobs, samples_of(buckets.sizes), rivals)
        schema = _schema_of(judged, self.verdict_schema)
        returning = tasks("address", _by_chunk, judged, itertools.repeat(schema))
        verdicts, (counts,) = run.compute(
            self.name if self.applies_lazily else f"{self.name}: keys",
            shuffle("verdicts", returning, schema, len(keyed), run.scratch),
            [total(items([*keyed, *judged], -1))],
        )
        return verdicts, counts.result()


def _keys(job: Job, which: ChunkId, table: pa.Table) -> tuple[Any, ...]:
    chunk = job.chunk(which, table)
    result = job.process.keys(chunk)
    first, *others = result if isinstance(result, tuple) else (result,)
    if isinstance(first, pd.DataFrame):
        first = first.assign(**{CHUNK: np.int32(chunk.number), ROW: first.index.to_numpy(np.int32)})
    keys = _as_table(first, f"'{job.process.name}': keys", [KEY, CHUNK, ROW])
    return keys, *others, CountsBySample.of(chunk.sample, chunk.counts)


def _judge(job: Job, sample: int, rivals: pa.Table) -> tuple[pa.Table, CountsBySample]:
    group = KeyGroup(job.sources[sample], sample, rivals)
    verdicts = _as_table(job.process.judge(group), f"'{job.process.name}': judge", [CHUNK, ROW])
    return verdicts, CountsBySample.of(sample, group.counts)


def _apply(
    job: Job, which: ChunkId, table: pa.Table, verdicts: pa.Table
) -> tuple[Any, CountsBySample]:
    by_row = verdicts.drop_columns(CHUNK).sort_by(ROW).to_pandas().set_index(ROW)
    return transformed(job, which, table, lambda chunk: job.process.apply(chunk, by_row))


def _applied_table(*arguments: Any) -> pa.Table:
    return _apply(*arguments)[0]


def _as_table(result: object, method: str, columns: Sequence[str]) -> pa.Table:
    if isinstance(result, pd.DataFrame):
        result = pa.Table.from_pandas(result, preserve_index=False).replace_schema_metadata()
    if not isinstance(result, pa.Table) or not set(columns) <= set(result.column_names):
        raise PipelineError(f"{method} must return a dataframe with the column '{columns[0]}'")
    # Each chunk has categories of its own, which the shuffle would not carry.
    plain = (
        f.with_type(f.type.value_type) if pa.types.is_dictionary(f.type) else f
        for f in result.schema
    )
    return result.cast(pa.schema(plain))


def _schema_of(results: Sequence[Task], declared: pa.Schema | None) -> Task:
    """The schema that fits the first item of all the results."""
    if declared is not None:
        return opaque(declared)
    shapes = tasks("schema", lambda result: (len(result[0]) > 0, result[0].schema), results)
    return items([total(shapes, _unified)], 1)[0]


def _unified(one: tuple[bool, pa.Schema], other: tuple[bool, pa.Schema]) -> tuple[bool, pa.Schema]:
    """An empty frame's types mean little, so they count only if all are empty."""
    if one[0] != other[0]:
        return one if one[0] else other
    try:
        return one[0], pa.unify_schemas([one[1], other[1]], promote_options="permissive")
    except pa.ArrowException as error:
        if one[0]:
            raise PipelineError(f"a step's frames differ in their types: {error}") from None
        return one


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    if not len(table):
        return schema.empty_table()
    columns = [
        table[f.name] if f.name in table.column_names else pa.nulls(len(table)) for f in schema
    ]
    return pa.table(columns, names=schema.names).cast(schema)


def _by_key(result: tuple[Any, ...], item: int, buckets: range, schema: pa.Schema) -> pa.Table:
    table, rows = result[item], _conformed(result[item], schema)
    keys = (rows if KEY in schema.names else table)[KEY]
    return addressed(rows, buckets.start + bucket_of(keys, len(buckets)))


def _by_chunk(result: tuple[pa.Table, Any], schema: pa.Schema) -> pa.Table:
    verdicts = _conformed(result[0], schema)
    return addressed(verdicts, verdicts[CHUNK].to_numpy())


def bucket_of(keys: pa.ChunkedArray, buckets: int) -> Array:
    """Which of so many buckets each key falls into."""
    if keys.null_count:
        raise PipelineError("a key is missing: leave out the rows that have none")
    if pa.types.is_nested(keys.type):
        raise PipelineError("a key must be a number or text: join its parts, as in 'chr1:100'")
    if pa.types.is_integer(keys.type):
        digests = keys.to_numpy().astype(np.uint64)
    else:
        digests = hash_rows(Ragged.from_arrow(keys.cast(pa.large_string()))).view(np.uint64)
    mixed = digests * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
    return (mixed % np.uint64(buckets)).astype(np.int32)
