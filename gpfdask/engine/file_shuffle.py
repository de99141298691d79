"""A shuffle through files on shared scratch, for clusters whose workers come and go.

Dask's own shuffle starts again whenever a worker leaves. Here only that worker's tasks do.
A file holds the offsets of its parts, and then an Arrow record batch for each part that has rows.
"""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np
import pyarrow as pa
from dask.delayed import Delayed
from distributed.metrics import context_meter

from gpfdask.engine.profiling.summaries import RECEIVE, SEND
from gpfdask.engine.tasks import Task, shared, tasks
from gpfdask.files import write_whole
from gpfdask.waits import disk_wait

PART = "part"
MOST_TABLES_PER_FILE = 8  # every part is read from every file, so they had better be few
FEWEST_FILES = 128  # but not so few that writing them leaves cores idle
OFFSET = np.dtype("<i8")

folder_in_use = ContextVar[Path | None]("folder_in_use", default=None)


@contextmanager
def using(folder: Path | None) -> Iterator[None]:
    """Shuffles that this thread sets up in the block go through the folder, if there is one."""
    token = folder_in_use.set(folder)
    try:
        yield
    finally:
        folder_in_use.reset(token)


def shuffle(
    folder: Path, tables: Sequence[Task], schema: pa.Schema, count: int, name: str
) -> list[Delayed]:
    step = min(max(len(tables) // FEWEST_FILES, 1), MOST_TABLES_PER_FILE)
    groups = [list(tables[at : at + step]) for at in range(0, len(tables), step)]
    paths = [folder / f"shuffle-{uuid.uuid4().hex}" for _ in groups]
    written = tasks(SEND + name, _write, groups, paths, shared(schema), shared(count))
    (barrier,) = tasks("barrier", list, [written])
    return tasks(RECEIVE + name, _read, itertools.repeat(barrier), shared(schema), range(count))


def _write(tables: Sequence[pa.Table], path: Path, schema: pa.Schema, count: int) -> Path:
    rows = pa.concat_tables(tables).sort_by(PART)
    edges = np.searchsorted(rows[PART].to_numpy(), np.arange(count + 1))
    batches = rows.select(schema.names).cast(schema).combine_chunks().to_batches()
    parts = [
        batches[0][start:end].serialize() if end > start else b""
        for start, end in itertools.pairwise(edges)
    ]
    offsets = np.cumsum([OFFSET.itemsize * len(edges), *map(len, parts)], dtype=OFFSET)
    write_whole(path, offsets.tobytes(), *parts)
    context_meter.digest_metric("p2p-shards", int(offsets[-1]), "bytes")  # as the profile expects
    return path


def _read(paths: Sequence[Path], schema: pa.Schema, part: int) -> pa.Table:
    pieces = filter(None, (_piece(path, part) for path in paths))
    batches = [pa.ipc.read_record_batch(piece, schema) for piece in pieces]
    return pa.Table.from_batches(batches, schema).combine_chunks()


@disk_wait()
def _piece(path: Path, part: int) -> bytes:
    with path.open("rb") as file:
        file.seek(part * OFFSET.itemsize)
        start, end = np.frombuffer(file.read(2 * OFFSET.itemsize), OFFSET).tolist()
        file.seek(start)
        return file.read(end - start)
