"""The tasks of a search, and the workers that they are meant for."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

import dask
from dask.delayed import Delayed
from distributed import Client

from gpfdask.blast import merge, part
from gpfdask.blast.batches import Batch
from gpfdask.blast.database import Database
from gpfdask.blast.model import Split
from gpfdask.blast.options import Options
from gpfdask.engine.tasks import items, opaque, tasks


class Graph(NamedTuple):
    """No task depends on these: Dask's scheduler fails to cancel one that others wait for."""

    seconds: list[Delayed]  # of each part, batch after batch
    merged: list[Delayed]  # for each batch
    reports: list[Delayed]


def build(
    options: Options,
    database: Database,
    parts: Sequence[range],
    batches: Sequence[Batch],
    workers: Sequence[Sequence[str]],
) -> Graph:
    """The batches are dealt out to the groups of `workers`."""
    for_whole, db = opaque(options), opaque(database)
    for_part = opaque(options.for_a_part()) if len(parts) > 1 else for_whole
    all_summaries, merges = list[Delayed](), list[Delayed]()
    for number, batch in enumerate(map(opaque, batches)):
        found = list[Delayed]()
        for subjects, worker in zip(parts, workers[number % len(workers)], strict=True):
            with dask.annotate(workers=[worker], allow_other_workers=True):
                found.append(_task("blast", part.search, for_part, db, subjects, batch))
        summaries = items(found, part.SUMMARY)
        choice = _task("choose", merge.choose, for_whole, summaries)
        drawn = tasks("draw", merge.draw, found, [choice] * len(parts), range(len(parts)))
        inputs = for_whole, db, batch, summaries, choice, drawn
        merges.append(_task("merge", merge.assemble, *inputs))
        all_summaries += summaries
    seconds = tasks("seconds", attrgetter("seconds"), all_summaries)
    return Graph(seconds, items(merges, 0), items(merges, 1))


def homes(client: Client, split: Split) -> list[list[str]]:
    """For each group, the worker of each part.

    A worker has the same stretch of the database in every search, and so finds it in its cache.
    """
    threads = [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)]
    slots = [threads[slot * len(threads) // split.workers] for slot in range(split.workers)]
    return [slots[group :: split.groups] for group in range(split.groups)]


def _task(name: str, function: Callable[..., object], *arguments: object) -> Delayed:
    return tasks(name, function, *([argument] for argument in arguments))[0]
