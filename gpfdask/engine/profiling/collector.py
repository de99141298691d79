"""Keeps a row for each finished task of a run on the scheduler, until the client takes it."""

import itertools
import re
import time
from typing import Any

import pyarrow as pa
from dask.typing import Key
from distributed import Scheduler, SchedulerPlugin

from gpfdask.engine.profiling.probe import MARK
from gpfdask.engine.profiling.task_log import MEASURED

BATCH = 2048  # rows wait as Python objects, which take ten times the memory, until so many gather
TOKEN = re.compile(r"-[0-9a-f]{32}")


class Collector(SchedulerPlugin):
    """A task's id is the number of its row, so its dependencies have lower ids."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client = name, client
        self.ids: dict[Key, int] = {}
        self.count = 0
        self.rows: list[dict[str, Any]] = []
        self.batches: list[pa.Table] = []
        self.threads: dict[str, dict[int, int]] = {}  # small numbers for each worker's threads
        self.origin = 0.0  # the start of the run, by the scheduler's clock

    async def start(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:  # it was killed
            scheduler.remove_plugin(self.name)

    def transition(self, key: Key, start: str, finish: str, *_: Any, **message: Any) -> None:
        if finish == "forgotten":
            self.ids.pop(key, None)
        elif finish == "memory" and MARK in (message.get("metadata") or ()):
            run, step = (self.scheduler.tasks[key].annotations or {}).get(MARK, (None, None))
            if run == self.name:
                self._add(key, self._row(key, message) | {"step_number": step})

    def _add(self, key: Key, row: dict[str, Any]) -> None:
        self.ids[key], self.count = self.count, self.count + 1
        self.rows.append(row)
        if len(self.rows) == BATCH:
            self._pack()

    def _row(self, key: Key, message: dict[str, Any]) -> dict[str, Any]:
        task, figures = self.scheduler.tasks[key], message["metadata"][MARK]
        task.metadata = None  # or the scheduler would hold the figures for as long as the task
        threads = self.threads.setdefault(message["worker"], {})
        transfers = [span for span in message["startstops"] if span["action"] == "transfer"]
        needed = (self.ids.get(other.key) for other in task.dependencies)
        return figures | {
            "group": TOKEN.sub("", task.group.name),
            "number": key[-1] if isinstance(key, tuple) and isinstance(key[-1], int) else None,
            "worker": str(self.scheduler.workers[message["worker"]].name),
            "thread": threads.setdefault(message["thread"], len(threads)),
            "cores": self.scheduler.total_nthreads,
            "start": figures["start"] - self.origin,
            "end": figures["end"] - self.origin,
            "fetch": _covered(transfers),
            "output_bytes": message["nbytes"],
            "dependencies": sorted(other for other in needed if other is not None),
        }

    def _pack(self) -> None:
        self.batches.append(pa.Table.from_pylist(self.rows, MEASURED))
        self.rows = []


def set_clock(name: str, elapsed: float, dask_scheduler: Scheduler) -> None:
    """Tell a collector how old its run is: the client's clock may differ from the scheduler's."""
    _collector(name, dask_scheduler).origin = time.time() - elapsed


def take_rows(name: str, dask_scheduler: Scheduler) -> list[pa.Table]:
    """Those that are new since the last call."""
    collector = _collector(name, dask_scheduler)
    if collector.rows:
        collector._pack()
    batches, collector.batches = collector.batches, []
    return batches


def _collector(name: str, scheduler: Scheduler) -> Collector:
    collector = scheduler.plugins[name]
    assert isinstance(collector, Collector)
    return collector


def _covered(spans: list[dict[str, float]]) -> float:
    """The time in which at least one of them was going on."""
    spans = sorted(spans, key=lambda span: span["start"])
    reached = itertools.accumulate((span["stop"] for span in spans), max, initial=0.0)
    pairs = zip(spans, reached, strict=False)
    return sum(max(span["stop"] - max(span["start"], before), 0.0) for span, before in pairs)
