"""Moves the rows of Arrow tables between tasks, through files on scratch.

Dask's own shuffle starts again whenever a worker leaves. Here only that worker's tasks do.
Each sender writes a file, with an Arrow record batch for each part that it has rows for. For a
genome that makes millions of small pieces, so files are merged until the pieces are few or large.
"""

import itertools
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed

from gpfdask import waits
from gpfdask.engine.profiling.summaries import RECEIVE, SEND
from gpfdask.engine.shuffle_files import Index, Merge
from gpfdask.engine.tasks import Task, batches, shared, tasks
from gpfdask.storage.files import write_whole

PART = "part of the shuffle"  # unlike any column of a user's
PREFIX = "shuffle-"
FEW_PIECES = 1 << 15  # in a whole shuffle
FEW_SOURCES = 16  # of a part's pieces
MERGED_AT_ONCE = 64


def addressed(table: pa.Table, parts: np.ndarray) -> pa.Table:
    """Say where each row is to go."""
    return table.append_column(PART, pa.array(parts, pa.int32()))


def shuffle(
    name: str, tables: Sequence[Task], schema: pa.Schema | Task, count: int, scratch: Path
) -> list[Delayed]:
    """Deal `addressed` rows into `count` tables. The run's record lists it under its `name`."""
    groups = batches(tables)
    schemas = shared(schema) if isinstance(schema, pa.Schema) else itertools.repeat(schema)
    paths = [_new_path(scratch) for _ in groups]
    sources = tasks(SEND + name, _write, groups, paths, schemas)
    files = [1] * len(sources)
    while len(sources) > FEW_SOURCES and len(sources) * count > FEW_PIECES:
        sources, files = _merged(sources, files, scratch)
    (barrier,) = tasks("barrier", Index.concat, [sources])
    return tasks(RECEIVE + name, _read, itertools.repeat(barrier), schemas, range(count))


def shuffle_files(scratch: Path) -> list[Path]:
    return list(scratch.glob(f"{PREFIX}*"))


def _new_path(scratch: Path) -> Path:
    return scratch / f"{PREFIX}{uuid.uuid4().hex}"


def _merged(
    sources: Sequence[Delayed], files: Sequence[int], scratch: Path
) -> tuple[list[Delayed], list[int]]:
    """Merge neighbours into as many files as they have, so that no task holds more than one."""
    count = -(-len(sources) // MERGED_AT_ONCE)
    bands = [
        slice(*pair)
        for pair in itertools.pairwise(len(sources) * n // count for n in range(count + 1))
    ]
    sizes, stems = [sum(files[band]) for band in bands], [_new_path(scratch) for _ in bands]
    plans = tasks(
        "plan the merge", Merge.plan, [list(sources[band]) for band in bands], sizes, stems
    )
    written = [
        tasks("merge", Merge.write, itertools.repeat(plan), range(size))
        for plan, size in zip(plans, sizes, strict=True)
    ]
    return tasks("end the merge", Merge.finish, plans, written), sizes


def _write(tables: Sequence[pa.Table], path: Path, schema: pa.Schema) -> Index:
    rows = pa.concat_tables(tables).sort_by(PART)
    parts, starts, counts = np.unique(rows[PART].to_numpy(), return_index=True, return_counts=True)
    whole = rows.select(schema.names).cast(schema).combine_chunks().to_batches()
    pieces = [whole[0].slice(*place).serialize() for place in zip(starts, counts, strict=True)]
    sizes = np.array(list(map(len, pieces)), np.int64)
    write_whole(path, *pieces)
    waits.current().shuffled_bytes += int(sizes.sum())
    return Index.of(path, parts, sizes)


def _read(index: Index, schema: pa.Schema, part: int) -> pa.Table:
    rows = [
        pa.ipc.read_record_batch(message, schema)
        for piece in index.between(part, part + 1).read()
        for message in pa.ipc.MessageReader.open_stream(pa.py_buffer(piece))
    ]
    return pa.Table.from_batches(rows, schema).combine_chunks()
