"""Measures tasks on the workers. The figures travel in the message that says a task is done."""

import time
from dataclasses import dataclass
from typing import Any, cast

from dask.typing import Key
from distributed import Worker, WorkerPlugin

from gpfdask import waits
from gpfdask.engine.profiling import compiling

MARK = "gpfdask"  # the annotation of the tasks to measure, and the name of their figures


class Probe(WorkerPlugin):
    name = "gpfdask-probe"

    def setup(self, worker: Worker) -> None:
        self.worker = worker
        # Dask estimates this anew at each heartbeat, which would make a thread's tasks overlap.
        self.clock_offset = worker.scheduler_delay
        self.spilled = self._spilled()

    def transition(self, key: Key, start: str, finish: str, **_: Any) -> None:
        task = self.worker.state.tasks.get(key)
        if task is None or MARK not in (task.annotations or ()):
            return
        spec: Any = task.run_spec
        if finish == "executing" and not (spec.is_coro or isinstance(spec, _Measured)):
            task.run_spec = cast(Any, _Measured(spec, task.metadata, self.clock_offset))
        elif finish == "memory" and MARK in task.metadata:
            # The worker's event loop spills between tasks. The next task to end is charged.
            before, self.spilled = self.spilled, self._spilled()
            task.metadata[MARK]["spill"] = self.spilled[0] - before[0]
            task.metadata[MARK]["spilled_bytes"] = self.spilled[1] - before[1]

    def _spilled(self) -> tuple[float, int]:
        """The seconds spent on spilling and reading back so far, and the bytes written."""
        totals = getattr(self.worker.data, "cumulative_metrics", {})
        seconds = sum(totals.get((way, "seconds"), 0.0) for way in ("disk-read", "disk-write"))
        return seconds, int(totals.get(("disk-write", "bytes"), 0))


@dataclass
class _Measured:
    """Stands in for a task, to run it in its thread under a stopwatch."""

    task: Any
    metadata: dict[str, Any]
    clock_offset: float

    is_coro = False

    def __call__(self, inputs: dict[Key, Any]) -> Any:
        with waits.stopwatch() as watch:
            start, cpu_start, compiled = time.time(), time.thread_time(), compiling.thread_seconds()
            result = self.task(inputs)
            cpu, end = time.thread_time() - cpu_start, time.time()
        seconds = max(end - start, 0.0)
        compile_seconds = min(compiling.thread_seconds() - compiled, seconds)
        disk = min(max(watch.disk, 0.0), seconds - compile_seconds)
        self.metadata[MARK] = {
            "start": start + self.clock_offset,
            "end": start + seconds + self.clock_offset,
            "cpu": cpu,
            "compile": compile_seconds,
            "disk": disk,
            "network": min(max(watch.network, 0.0), seconds - compile_seconds - disk),
            "shuffled_bytes": watch.shuffled_bytes,
            "partition": watch.partition,
            "sections": list(watch.sections.items()),
        }
        return result
