"""Moves the rows of Arrow tables between tasks, through files on scratch.

Dask's own shuffle starts again whenever a worker leaves. Here only that worker's tasks do.
A file holds the offsets of its parts, and then an Arrow record batch for each part that has rows.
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
from gpfdask.engine.tasks import Task, batches, shared, tasks
from gpfdask.files import write_whole

PART = "part"
OFFSET = np.dtype("<i8")


def addressed(table: pa.Table, parts: np.ndarray) -> pa.Table:
    """Say where each row is to go."""
    return table.append_column(PART, pa.array(parts, pa.int32()))


def shuffle(
    name: str, tables: Sequence[Task], schema: pa.Schema, count: int, scratch: Path
) -> list[Delayed]:
    """Deal `addressed` rows into `count` tables. The run's record lists it under its `name`."""
    groups = batches(tables)  # every part is read from every file, so they had better be few
    paths = [scratch / f"shuffle-{uuid.uuid4().hex}" for _ in groups]
    written = tasks(SEND + name, _write, groups, paths, shared(schema), shared(count))
    (barrier,) = tasks("barrier", list, [written])
    return tasks(RECEIVE + name, _read, itertools.repeat(barrier), shared(schema), range(count))


def _write(tables: Sequence[pa.Table], path: Path, schema: pa.Schema, count: int) -> Path:
    rows = pa.concat_tables(tables).sort_by(PART)
    edges = np.searchsorted(rows[PART].to_numpy(), np.arange(count + 1))
    whole = rows.select(schema.names).cast(schema).combine_chunks().to_batches()
    parts = [
        whole[0][start:end].serialize() if end > start else b""
        for start, end in itertools.pairwise(edges)
    ]
    offsets = np.cumsum([OFFSET.itemsize * len(edges), *map(len, parts)], dtype=OFFSET)
    write_whole(path, offsets.tobytes(), *parts)
    waits.current().shuffled_bytes += int(offsets[-1])
    return path


def _read(paths: Sequence[Path], schema: pa.Schema, part: int) -> pa.Table:
    with waits.disk_wait():
        pieces = [_piece(path, part) for path in paths]
    rows = [pa.ipc.read_record_batch(piece, schema) for piece in pieces if piece]
    return pa.Table.from_batches(rows, schema).combine_chunks()


def _piece(path: Path, part: int) -> bytes:
    with path.open("rb") as file:
        file.seek(part * OFFSET.itemsize)
        start, end = np.frombuffer(file.read(2 * OFFSET.itemsize), OFFSET).tolist()
        file.seek(start)
        return file.read(end - start)
