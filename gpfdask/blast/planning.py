"""Plans a search: chooses its split, builds its tasks, and learns from their times."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple

import dask
from dask.delayed import Delayed
from distributed import Client

from gpfdask.blast import merge, part
from gpfdask.blast.batches import Batch, Rounds
from gpfdask.blast.database import Database
from gpfdask.blast.fasta import Record
from gpfdask.blast.model import Forecast, SpeedModel, Split, Timing, merging, searching
from gpfdask.blast.options import Options
from gpfdask.clusters.capacity import worker_sizes
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import items, opaque, shared, tasks

REMEMBERED_TASKS = 500
LONG_SECONDS = 30  # a search that is expected to take longer is worth some trials
TRIAL_SECONDS = (0.1, 0.5)
LONGEST_TRIAL = 3  # seconds; a long query against one chromosome cannot be made smaller

# The last tasks of each kind of search that this process has run.
_timings = defaultdict[Hashable, deque[Timing]](lambda: deque(maxlen=REMEMBERED_TASKS))


class Planner:
    def __init__(self, options: Options, database: Database, records: Sequence[Record]) -> None:
        self.options, self.database, self.records = options, database, records
        self.rounds = Rounds(records, options.kind)
        self.timings = _timings[database.bases, options.program, options.words]

    @property
    def forecast(self) -> Forecast:
        typical = SpeedModel.typical(self.options.program, self.options.task)
        return Forecast(typical.fitted(self.timings), self.rounds, self.database)

    def split(self, run: Run, parts: int | None, groups: int | None) -> Split:
        """Choose the numbers of parts and groups, as far as the user has not fixed them."""
        workers = sum(run.threads)
        if parts:
            return Split(parts, groups or max(min(workers // parts, len(self.rounds)), 1))
        if groups:
            return Split(max(workers // groups, 1), groups)
        # Each group reads all of the database, which is to stay in the memory of its workers.
        memory = sum(size.memory for size in worker_sizes(run.client))
        most_groups = memory // self.database.size if memory else workers
        split = (forecast := self.forecast).best(workers, most_groups)
        if self.timings or workers == 1 or forecast.seconds(split) < LONG_SECONDS:
            return split
        self._run_trials(run, forecast.model)
        return self.forecast.best(workers, most_groups)

    def learn(
        self,
        batches: Sequence[Batch],
        part_letters: Collection[int],
        search_seconds: Sequence[float],
        merge_seconds: Sequence[float],
    ) -> None:
        searches = (searching(batch.letters, part) for batch in batches for part in part_letters)
        merges = (merging(batch.letters, len(part_letters)) for batch in batches)
        self.timings.extend(map(Timing, searches, search_seconds))
        self.timings.extend(map(Timing, merges, merge_seconds))

    def _run_trials(self, run: Run, typical: SpeedModel) -> None:
        """Time one query and one round, each against two small parts."""
        trials = []
        for queries in {range(1), self.rounds.first}:
            batch = Batch.of(self.records, queries, self.options.kind)
            whole = typical.seconds(searching(batch.letters, self.database.letters))
            for seconds in TRIAL_SECONDS:
                subjects, letters = self.database.first_part(seconds / whole)
                if typical.seconds(searching(batch.letters, letters)) < LONGEST_TRIAL:
                    trials.append((batch, subjects, letters))
        found = tasks(
            "blast_trial",
            part.search,
            shared(self.options.for_a_part()),
            shared(self.database),
            [opaque(subjects) for _, subjects, _ in trials],
            [opaque(batch) for batch, _, _ in trials],
        )
        summaries = run.gather("time some trials", items(found, part.SUMMARY))
        for (batch, _, letters), summary in zip(trials, summaries, strict=True):
            self.timings.append(Timing(searching(batch.letters, letters), summary.seconds))


class Graph(NamedTuple):
    """The tasks of a search whose results are wanted."""

    seconds: list[Delayed]  # of each part, batch after batch
    merged: list[Delayed]  # for each batch
    reports: list[Delayed]


def search_graph(
    options: Options,
    database: Database,
    parts: Sequence[range],
    batches: Sequence[Batch],
    workers: Sequence[Sequence[str]],
) -> Graph:
    """Build the tasks of a search. The batches are dealt out to the groups of `workers`."""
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


def assign_workers(client: Client, split: Split) -> list[list[str]]:
    """For each group, the worker of each part.

    A worker has the same stretch of the database in every search, and so finds it in its cache.
    """
    threads = [worker for worker, count in sorted(client.nthreads().items()) for _ in range(count)]
    slots = [threads[slot * len(threads) // split.workers] for slot in range(split.workers)]
    return [slots[group :: split.groups] for group in range(split.groups)]


def _task(name: str, function: Callable[..., object], *arguments: object) -> Delayed:
    return tasks(name, function, *([argument] for argument in arguments))[0]
