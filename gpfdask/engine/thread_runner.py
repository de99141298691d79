"""Runs tasks on threads of this process, for work that takes less time than a cluster to start.

Like a worker, it keeps results from one step to the next, and spills those that do not fit.
"""

import tempfile
import threading
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from dask import task_spec
from dask.delayed import Delayed
from dask.local import get_async
from dask.typing import Key

from gpfdask.clusters.memory import RESULTS
from gpfdask.engine.cancellation import give_up_when
from gpfdask.engine.monitor import Monitor, monitored
from gpfdask.engine.shelf import Shelf
from gpfdask.engine.tasks import Rows, graph_of
from gpfdask.storage.files import scratch_folder

Shelved = task_spec.Task  # a kept value. As a task's argument, it is fetched when that task runs


class ThreadRunner:
    def __init__(self, monitor: Monitor, threads: int, memory: int, folder: Path) -> None:
        self.monitor, self.threads, self.memory = monitor, threads, memory
        self._kept = Shelf(RESULTS * memory, folder)
        self._between_tasks = Shelf(RESULTS * memory, folder)

    def put(self, value: Any) -> Shelved:
        """Keep a value until the runner is closed."""
        self._kept[key := uuid.uuid4()] = value
        return Shelved(None, self._kept.__getitem__, key)

    def compute(self, name: str, *groups: Sequence[Delayed]) -> list[list[Shelved]]:
        """Compute tasks together, and keep the results. The first failure ends the rest."""
        wanted, done = list({task.key: task for task in chain(*groups)}.values()), set[Key]()
        keeping = {
            key: task_spec.Task(key, self._kept.__setitem__, task.key, task_spec.TaskRef(task.key))
            for task in wanted
            for key in [("keep", task.key)]
        }

        def after_a_task(key: Key, *_: Any) -> None:
            done.update(keeping.keys() & {key})
            self.monitor.report(name, len(done), len(keeping))

        self.monitor.report(name, 0, len(keeping))
        with self._pool() as pool:
            graph, cache = {**graph_of(wanted), **keeping}, self._between_tasks
            callbacks = [(None, None, None, after_a_task, None)]
            get_async(pool.submit, self.threads, graph, list(keeping), cache, callbacks=callbacks)
        cache.clear()
        return [list(map(self._as_argument, group)) for group in groups]

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Generator[Any, None, None]:
        """As `Runner.stream`. The arguments that are tasks are computed before the first call."""
        inputs = [value for value in chain(*rows) if isinstance(value, Delayed)]
        if inputs:
            self.compute(f"prepare {name}", inputs)
        calls = (task_spec.Task(None, function, *map(self._as_argument, row)) for row in rows)
        with self._pool() as pool:
            window = deque[Future[Any]]()
            for done in range(len(rows)):
                self.monitor.report(name, done, len(rows))
                while len(window) < ahead * self.threads and (call := next(calls, None)):
                    window.append(pool.submit(call))
                yield window.popleft().result()
        self.monitor.report(name, len(rows), len(rows))
        for key in {task.key for task in inputs}:
            del self._kept[key]

    def close(self) -> None:
        """Free all results, which a notebook's last traceback would otherwise keep."""
        self._kept.clear()
        self._between_tasks.clear()

    def _as_argument(self, value: Any) -> Any:
        is_task = isinstance(value, Delayed)
        return Shelved(None, self._kept.__getitem__, value.key) if is_task else value

    @contextmanager
    def _pool(self) -> Iterator[ThreadPoolExecutor]:
        """Threads whose tasks are given up, and awaited, when the block ends."""
        is_over = threading.Event()
        pool = ThreadPoolExecutor(self.threads, "gpfdask", give_up_when, (is_over,))
        try:
            yield pool
        finally:
            is_over.set()
            pool.shutdown(cancel_futures=True)


@contextmanager
def runner_on_threads(threads: int, memory: int) -> Iterator[ThreadRunner]:
    """A runner that stays within so many bytes, if each of its tasks keeps to its share."""
    with ExitStack() as stack:
        monitor = stack.enter_context(monitored())
        scratch = tempfile.TemporaryDirectory(prefix="gpfdask-", dir=scratch_folder(None))
        runner = ThreadRunner(monitor, threads, memory, Path(stack.enter_context(scratch)))
        stack.callback(runner.close)
        yield runner
