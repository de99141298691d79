"""The one way to run tasks: with progress, cancelling, a profile, and errors for lost workers.

Pipelines, region queries, matrices and BLAST plan their own tasks, and hand them to a runner.
"""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from dask.typing import Key
from distributed import Client, Future, as_completed

from gpfdask import waits
from gpfdask.clusters.capacity import explaining_lost_workers, worker_sizes
from gpfdask.clusters.spilling import SpillWatch
from gpfdask.clusters.workers import own_worker
from gpfdask.engine.monitor import Monitor, monitored
from gpfdask.engine.profiling.blocked_time import Step
from gpfdask.engine.profiling.profiler import Profiler
from gpfdask.engine.tasks import Rows, Task, graph_of, submit, tasks, tasks_of_rows


class Runner:
    """Runs tasks on a cluster, one named step at a time."""

    def __init__(self, client: Client, monitor: Monitor) -> None:
        self.client, self.monitor, self.record = client, monitor, monitor.record
        self._profiler = Profiler(client)
        self._spills = SpillWatch(client)

    @contextmanager
    def running(self, smaller_tasks: str) -> Iterator[None]:
        """Profile the block's steps. If workers die, tell the user to change `smaller_tasks`."""
        profiling = self._profiler.filling(self.record.log, lambda: self.elapsed)
        with (
            explaining_lost_workers(smaller_tasks),
            profiling if self.monitor.is_profiled else nullcontext(),
        ):
            yield

    @property
    def elapsed(self) -> float:
        return time.time() - self.monitor.start

    @property
    def threads(self) -> list[int]:
        """The threads of each worker. An empty cluster of unknown size counts as one thread."""
        return [size.threads for size in worker_sizes(self.client)] or [1]

    def wait_for_a_worker(self) -> None:
        """A cluster that adapts starts one only when there is a task."""
        if not self.client.nthreads():
            self.compute("wait for the first worker", tasks("arrive", bool, [None]))

    def report(self, step: str, done: int, total: int) -> None:
        """Show how far long work outside of tasks is. It raises if the run has been cancelled."""
        self.monitor.report(step, done, total)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Show and time work that the client does itself."""
        with self.timed(name):
            self.monitor.progress(name, 0, 1)
            yield
            self.monitor.progress(name, 1, 1)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Record a step, without showing it."""
        self.monitor.cancellation.check()
        start = self.elapsed
        yield
        watch, self.record.seconds = waits.current(), self.elapsed
        self.record.steps.append(Step(name, start, self.record.seconds, max(watch.disk, 0.0)))
        watch.disk = 0.0

    def compute(self, name: str, *groups: Sequence[Task]) -> list[list[Future]]:
        """Compute tasks together, and keep the results on the workers.

        Progress is that of the first group. The first failure cancels the rest, and is raised.
        """
        return self._compute(name, groups[0], groups)

    def gather(self, name: str, tasks: Sequence[Task], watch: Sequence[Task] = ()) -> list[Any]:
        """Fetch small results. Progress is that of the tasks to `watch`, if there are any."""
        return self.client.gather(self._compute(name, watch or tasks, [tasks])[0])

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Generator[Any, None, None]:
        """Call a function on each row of arguments, and yield the results in order.

        Only so many for each thread are computed `ahead`, so that large results do not pile up.
        Arguments that are tasks are computed once, and kept until the end.
        """
        threads, window = sum(self.threads), deque[Future]()
        with self.timed(name), suppress(GeneratorExit):  # the caller may have seen enough
            self.report(name, 0, len(rows))
            inputs = self._submit(name, chain.from_iterable(rows))
            try:
                for done in range(len(rows)):
                    if len(window) <= (ahead - 1) * threads:
                        first, end = done + len(window), done + ahead * threads
                        ready = [_with_futures(row, inputs) for row in rows[first:end]]
                        calls = tasks_of_rows(name, function, ready, first)
                        window.extend(self._submit(name, calls).values())
                    yield self._result(window[0])
                    window.popleft()
                    self.report(name, done + 1, len(rows))
            finally:
                _release([*inputs.values(), *window])

    def _compute(
        self, name: str, shown: Sequence[Task], groups: Sequence[Sequence[Task]]
    ) -> list[list[Future]]:
        with self.timed(name):
            own = self._submit(name, chain(shown, *groups))
            try:
                wanted = [_with_futures(group, own) for group in groups]
                with self.monitor.cancellation.waking(lambda: _release(own.values())):
                    self._wait(name, shown, list(chain(*wanted)), own)
            except BaseException:
                _release(own.values())
                raise
        return wanted

    def _wait(
        self, name: str, shown: Sequence[Task], wanted: Sequence[Future], own: dict[Key, Future]
    ) -> None:
        """Wait for all the tasks. Results that only count as progress are dropped at once."""
        counted, kept = {task.key for task in shown}, {future.key for future in wanted}
        self.report(name, done := 0, len(counted))
        for future in as_completed({*_with_futures(shown, own), *wanted}, loop=self.client.loop):
            self._check()
            if future.status != "finished":
                future.result()
            if future.key in counted:
                self.monitor.progress(name, done := done + 1, len(counted))
            if future.key not in kept:
                own.pop(future.key, None)

    def _result(self, future: Future) -> Any:
        with self.monitor.cancellation.waking(future.release):
            try:
                return future.result()
            finally:
                self._check()

    def _check(self) -> None:
        self.monitor.cancellation.check()
        self._spills.check()

    def _submit(self, step: str, values: Iterable[Any]) -> dict[Key, Future]:
        with self._marking(step):
            return submit(self.client, values)

    def _marking(self, step: str) -> AbstractContextManager[None]:
        if not self.monitor.is_profiled:
            return nullcontext()
        return self._profiler.marking(len(self.record.steps), step, self.monitor.process)


class LocalRunner:
    """Runs tasks where there is no cluster: on Dask's threads, or as its settings say."""

    def __init__(self, monitor: Monitor, scheduler: Callable[..., Any]) -> None:
        self.monitor, self._scheduler = monitor, scheduler

    def gather(self, name: str, tasks: Sequence[Task], watch: Sequence[Task] = ()) -> list[Any]:
        counted, done = {task.key for task in watch or tasks}, set[Key]()

        def after_a_task(key: Key, *_: Any) -> None:
            done.update(counted & {key})
            self.monitor.report(name, len(done), len(counted))

        self.monitor.report(name, 0, len(counted))
        return self._get(tasks, callbacks=[(None, None, None, after_a_task, None)])

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Generator[Any, None, None]:
        wave = ahead * (dask.config.get("num_workers", None) or CPU_COUNT)
        for first in range(0, len(rows), wave):
            self.monitor.report(name, first, len(rows))
            yield from self._get(tasks_of_rows(name, function, rows[first : first + wave], first))
        self.monitor.report(name, len(rows), len(rows))

    def _get(self, wanted: Sequence[Any], **options: Any) -> list[Any]:
        return list(self._scheduler(graph_of(wanted), [task.key for task in wanted], **options))


@contextmanager
def runner_on(client: Client, smaller_tasks: str) -> Iterator[Runner]:
    """A runner for work outside a pipeline's own steps."""
    with monitored() as monitor, (runner := Runner(client, monitor)).running(smaller_tasks):
        yield runner


@contextmanager
def current_runner(smaller_tasks: str = "") -> Iterator[Runner | LocalRunner]:
    """A runner for where `dask.compute` would run: on the current client, or else on threads."""
    scheduler = get_scheduler() or dask.threaded.get
    client = getattr(scheduler, "__self__", None)
    # A task that waits for others must give up its thread, which only Dask's own `get` does.
    if isinstance(client, Client) and not own_worker():
        with runner_on(client, smaller_tasks) as runner:
            yield runner
    else:
        with monitored() as monitor:
            yield LocalRunner(monitor, scheduler)


def gather(
    name: str, tasks: Sequence[Task], watch: Sequence[Task] = (), smaller_tasks: str = ""
) -> list[Any]:
    """Compute tasks as one step, and return their results. It stands in for `dask.compute`."""
    with current_runner(smaller_tasks) as runner:
        return runner.gather(name, tasks, watch)


def _with_futures(values: Iterable[Any], futures: dict[Key, Future]) -> list[Any]:
    return [futures[value.key] if isinstance(value, Delayed) else value for value in values]


def _release(futures: Iterable[Future]) -> None:
    """Give up tasks, which also ends a wait for them. The last go first, so that none starts.

    `Client.cancel` is no use: the scheduler drops a client that cancels a graph's inner tasks.
    """
    for future in reversed(list(futures)):
        future.release()
