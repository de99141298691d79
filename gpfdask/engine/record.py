"""What a run did."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from gpfdask.engine import record_files
from gpfdask.engine.plan import Plan
from gpfdask.engine.profiling import summaries
from gpfdask.engine.profiling.blocked_time import Step, blocked_time
from gpfdask.engine.profiling.task_log import TaskLog
from gpfdask.storage.files import PathLike
from gpfdask.storage.stamps import Stamp


@dataclass
class RunRecord:
    """Its tables are described in docs/profiling.md. During a run, they hold what is done."""

    plan: Plan
    plan_as_written: Plan = field(default=Plan(()), repr=False)
    about: dict[str, Any] = field(default_factory=dict)  # versions, inputs and settings
    seconds: float = 0.0  # to the end of the last finished step
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was skipped, assumed or capped
    counts: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    capped: dict[str, list[str]] = field(default_factory=dict)  # places, by process
    tables: dict[str, pd.DataFrame] = field(default_factory=dict, repr=False)  # from processes
    log: TaskLog = field(default_factory=TaskLog, repr=False)
    outputs: dict[Path, Stamp] = field(default_factory=dict, repr=False)  # once it has succeeded

    @property
    def files(self) -> list[Path]:
        """The files that the run wrote, but for those that have since been changed or replaced."""
        return sorted(path for path, stamp in self.outputs.items() if stamp.may_match(path))

    @property
    def tasks(self) -> pd.DataFrame:
        """A row for each task that finished. New rows only ever come at the end."""
        return self.log.tasks()

    @property
    def sections(self) -> pd.DataFrame:
        """The seconds of each process within each fused task."""
        return self.log.sections()

    @property
    def partitions(self) -> pd.DataFrame:
        """`tables["partitions"]`, with the seconds that each pass took for each `rank`."""
        seconds = summaries.partition_seconds(self.tasks)
        if "partitions" not in self.tables:
            return seconds.reset_index()
        return self.tables["partitions"].join(seconds, on="rank")

    @property
    def shuffles(self) -> pd.DataFrame:
        """The bytes that each shuffle moved, and the seconds of its tasks."""
        return summaries.shuffles(self.tasks)

    def process_seconds(self) -> pd.Series:
        """The time of all tasks, by process."""
        log = TaskLog(self.log.rows())  # so that both tables are of one moment
        return summaries.process_seconds(log.tasks(), log.sections())

    def skew(self) -> pd.DataFrame:
        """For each step, its longest task against the median, and the numbers of the stragglers."""
        return summaries.skew(self.tasks)

    def stragglers(self) -> pd.DataFrame:
        """The rows of the tasks that took over 1.5 times the median of their group."""
        return summaries.stragglers(self.tasks)

    def utilization(self, bins: int = 100, worker: str | None = None) -> pd.DataFrame:
        """The share of all cores, or of one worker's, that computed, waited or idled, over time."""
        tasks = self.tasks
        seconds = tasks["end"].to_numpy().max(initial=self.seconds)
        cores = tasks["cores"].to_numpy().max(initial=1)
        if worker is not None:
            tasks = tasks[tasks["worker"] == worker]
            cores = tasks["thread"].to_numpy().max(initial=0) + 1
        return summaries.utilization(tasks, seconds, cores, bins)

    def blocked_time(self, cores: int | None = None) -> pd.DataFrame:
        """How long each step, and the whole run, would take with no waits for disk or network.

        The tasks are replayed on the cores that they had, or on so many `cores`.
        """
        steps = list(self.steps)  # before the tasks, so that each step has all of its own
        return blocked_time(self.tasks, steps, cores)

    @staticmethod
    def load(path: PathLike) -> "RunRecord":
        """Open a saved run: its output folder, or its JSON file."""
        return RunRecord(**record_files.load(Path(path).expanduser().absolute()))
