"""The client's end: sets up the measuring, marks the tasks, and fetches their rows."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import dask
import pyarrow as pa
from distributed import Client

from gpfdask.engine.profiling.collector import Collector, set_clock, take_rows
from gpfdask.engine.profiling.probe import MARK, Probe
from gpfdask.engine.profiling.task_log import COLUMNS, NAME, TaskLog


class Profiler:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._name = f"gpfdask-{uuid.uuid4().hex[:12]}"
        self._labels: dict[int, tuple[str, str]] = {}  # the step and process, by step number

    @contextmanager
    def filling(self, log: TaskLog, elapsed: Callable[[], float]) -> Iterator[None]:
        # The probe stays on the workers, for other runs. It leaves unmarked tasks alone.
        with suppress(OSError):  # a worker that is lost meanwhile does not keep it from the others
            self._client.register_plugin(Probe())
        self._client.register_plugin(Collector(self._name, self._client.id))
        try:
            self._client.run_on_scheduler(set_clock, self._name, elapsed())
            log.follow(self._fetch)
            yield
        finally:
            with suppress(OSError, RuntimeError):  # a lost cluster is not to hide its own error
                self._close(log)

    def marking(self, number: int, step: str, process: str) -> AbstractContextManager[None]:
        """Tasks that this thread submits in the block are measured, as those of the step."""
        self._labels[number] = step, process
        return dask.annotate(**{MARK: (self._name, number)})

    def _close(self, log: TaskLog) -> None:
        try:
            log.rows()
        finally:
            log.follow(None)
        if self._client.status == "running":
            self._client.unregister_scheduler_plugin(self._name)

    def _fetch(self) -> list[pa.Table]:
        if self._client.status != "running":
            return []
        return list(map(self._labelled, self._client.run_on_scheduler(take_rows, self._name)))

    def _labelled(self, rows: pa.Table) -> pa.Table:
        labels = map(self._labels.__getitem__, rows["step_number"].to_pylist())
        columns = [pa.array(names, NAME) for names in zip(*labels, strict=True)]
        return pa.Table.from_arrays([*columns, *rows.columns], schema=COLUMNS)
