"""The rows of a run's tasks. docs/profiling.md describes the columns."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

NAME = pa.dictionary(pa.int32(), pa.string())
MEASURED = pa.schema(
    {
        "step_number": pa.int32(),
        "group": NAME,
        "number": pa.int64(),
        "partition": pa.int64(),
        "worker": NAME,
        "thread": pa.int32(),
        "cores": pa.int32(),
        **dict.fromkeys(["start", "end", "cpu", "compile"], pa.float64()),
        **dict.fromkeys(["disk", "network", "fetch", "spill"], pa.float64()),
        **dict.fromkeys(["output_bytes", "shuffled_bytes", "spilled_bytes"], pa.int64()),
        "dependencies": pa.list_(pa.int32()),
        "sections": pa.list_(pa.struct({"section": pa.string(), "seconds": pa.float64()})),
    }
)
COLUMNS = pa.schema([("step", NAME), ("process", NAME), *MEASURED])
NO_ROWS = COLUMNS.empty_table()

Fetch = Callable[[int], list[pa.Table]]  # new rows, given the number that the first is to have


def with_all_columns(saved: pa.Table) -> pa.Table:
    """The rows of a saved run. Columns that were added since it was saved are null."""
    both = pa.concat_tables([COLUMNS.empty_table(), saved], promote_options="default")
    return both.select(COLUMNS.names).cast(COLUMNS)


class TaskLog:
    """While the run goes on, each look at it fetches the rows that are new. Any thread may look."""

    def __init__(self, rows: pa.Table | None = None) -> None:
        self._rows = NO_ROWS if rows is None else rows
        self._sources: list[Fetch] = []
        self._lock = threading.RLock()

    @contextmanager
    def following(self, fetch: Fetch) -> Iterator[None]:
        """Take rows from one more source, until the block ends."""
        with self._lock:
            self._sources.append(fetch)
        try:
            yield
        finally:
            with self._lock:
                self._sources.remove(fetch)
                self._extend(fetch)

    def rows(self) -> pa.Table:
        with self._lock:
            for fetch in self._sources:
                self._extend(fetch)
            return self._rows

    def _extend(self, fetch: Fetch) -> None:
        if new := fetch(len(self._rows)):
            self._rows = pa.concat_tables([self._rows, *new]).combine_chunks()

    def tasks(self) -> pd.DataFrame:
        rows = self.rows().drop_columns("sections")
        frame = rows.to_pandas(types_mapper=_lists_stay_in_arrow).rename_axis("task")
        frame.insert(list(frame).index("cpu"), "seconds", frame["end"] - frame["start"])
        frame["compile"] = frame["compile"].fillna(0.0)  # not in the records of 0.2.0
        return frame.astype({"number": "Int64", "partition": "Int64"})

    def sections(self) -> pd.DataFrame:
        lists = self.rows()["sections"].combine_chunks()
        table = pa.Table.from_struct_array(lists.flatten())
        return table.add_column(0, "task", pc.list_parent_indices(lists)).to_pandas()

    def __reduce__(self) -> tuple[type, tuple[pa.Table]]:
        return TaskLog, (self.rows(),)


def _lists_stay_in_arrow(kind: pa.DataType) -> pd.ArrowDtype | None:
    return pd.ArrowDtype(kind) if pa.types.is_list(kind) else None
