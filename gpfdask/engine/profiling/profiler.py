"""The client's end: sets up the measuring, marks the tasks, and fetches their rows."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import dask
import numpy as np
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
        self._row_numbers = np.zeros(0, np.int32)  # in the log, of each of the collector's rows

    @contextmanager
    def filling(self, log: TaskLog, elapsed: Callable[[], float]) -> Iterator[None]:
        # The probe stays on the workers, for other runs. It leaves unmarked tasks alone.
        with suppress(OSError):  # a worker that is lost meanwhile does not keep it from the others
            self._client.register_plugin(Probe())
        self._client.register_plugin(Collector(self._name, self._client.id))
        try:
            self._client.run_on_scheduler(set_clock, self._name, elapsed())
            with log.following(self._fetch):
                yield
        finally:
            with suppress(OSError, RuntimeError):
                if self._client.status == "running":
                    self._client.unregister_scheduler_plugin(self._name)

    def marking(self, number: int, step: str, process: str) -> AbstractContextManager[None]:
        """Tasks that this thread submits in the block are measured, as those of the step."""
        self._labels[number] = step, process
        return dask.annotate(**{MARK: (self._name, number)})

    def _fetch(self, first: int) -> list[pa.Table]:
        batches = []
        with suppress(OSError, RuntimeError):  # a lost cluster is not to hide its own error
            if self._client.status == "running":
                batches = self._client.run_on_scheduler(take_rows, self._name)
        new = np.arange(first, first + sum(map(len, batches)), dtype=np.int32)
        self._row_numbers = np.concatenate([self._row_numbers, new])
        return [self._labelled(self._renumbered(rows)) for rows in batches]

    def _renumbered(self, rows: pa.Table) -> pa.Table:
        """Dependencies are rows of the log, which other profilers may be filling too."""
        place = rows.schema.get_field_index("dependencies")
        lists = rows[place].combine_chunks()
        numbers = self._row_numbers[lists.values.to_numpy()]
        column = pa.ListArray.from_arrays(lists.offsets, numbers)
        return rows.set_column(place, "dependencies", column)

    def _labelled(self, rows: pa.Table) -> pa.Table:
        labels = map(self._labels.__getitem__, rows["step_number"].to_pylist())
        columns = [pa.array(names, NAME) for names in zip(*labels, strict=True)]
        return pa.Table.from_arrays([*columns, *rows.columns], schema=COLUMNS)
