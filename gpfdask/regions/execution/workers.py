"""What a query needs of the workers that run it, and threads of this process as such workers."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from dask.delayed import Delayed

from gpfdask.clusters.memory import RESULTS, for_each_task
from gpfdask.engine.tasks import Rows
from gpfdask.engine.thread_runner import ThreadRunner
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.execution.pieces import Held


class Workers(Protocol):
    threads: int  # of all together
    task_memory: float  # the bytes that one task may take
    shared_memory: float  # the bytes of results that every task has at hand

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Iterator[Any]:
        """Call the function on each row of arguments, and yield the results in order."""

    def hold(
        self, name: str, tasks: Sequence[Delayed], summaries: Sequence[Delayed]
    ) -> tuple[Sequence[Held], list[Any]]:
        """Compute tasks whose results stay, and fetch a summary of each."""

    def send(self, block: Regions) -> Held:
        """Hand over regions that only the client has."""

    def see(self, address: str) -> bool:
        """Whether they all find at this address the file that the client finds."""


class Threads:
    def __init__(self, runner: ThreadRunner) -> None:
        self._runner, self.threads = runner, runner.threads
        self.task_memory = for_each_task([(runner.memory, runner.threads)])
        self.shared_memory = RESULTS * runner.memory

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Iterator[Any]:
        return self._runner.stream(name, function, rows, ahead)

    def hold(
        self, name: str, tasks: Sequence[Delayed], summaries: Sequence[Delayed]
    ) -> tuple[Sequence[Held], list[Any]]:
        held, summarized = self._runner.compute(name, tasks, summaries)
        return held, [fetch() for fetch in summarized]

    def send(self, block: Regions) -> Held:
        self._runner.monitor.cancellation.check()
        return self._runner.put(block)

    def see(self, address: str) -> bool:
        return True
