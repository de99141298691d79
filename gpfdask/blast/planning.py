"""Chooses the split of a search, and learns from its tasks."""

from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Sequence

from gpfdask.blast import part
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
        """What the user has not fixed is chosen."""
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
