"""Moves the rows of Arrow tables between tasks, through Dask's peer-to-peer dataframe shuffle."""

from collections.abc import Callable, Sequence

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed

from gpfdask.engine import file_shuffle
from gpfdask.engine.file_shuffle import PART
from gpfdask.engine.profiling.summaries import RECEIVE, SEND
from gpfdask.engine.tasks import Task, tasks


def addressed(table: pa.Table, parts: np.ndarray) -> pa.Table:
    """Say where each row is to go."""
    return table.append_column(PART, pa.array(parts, pa.int32()))


def shuffle(
    tables: Sequence[Task], schema: pa.Schema, count: int, name: str = "rows"
) -> list[Delayed]:
    """Deal `addressed` rows into `count` tables. Their order within a table is not fixed.

    The run's record lists the shuffle under its `name`.
    """
    if folder := file_shuffle.folder_in_use.get():
        return file_shuffle.shuffle(folder, tables, schema, count, name)
    frame = _frame(SEND + name, _to_send, tables, schema.append(pa.field(PART, pa.int32())))
    with dask.config.set({"dataframe.convert-string": False}):
        # `frame.shuffle` would hash the parts; divisions place them exactly.
        divisions = [*range(count), count - 1]
        frames = frame.set_index(PART, divisions=divisions, shuffle_method="p2p").to_delayed()
    return tasks(RECEIVE + name, lambda frame: pa.Table.from_pandas(frame, schema, False), frames)


def as_dataframe(tables: Sequence[Task], schema: pa.Schema) -> dd.DataFrame:
    """A Dask dataframe whose partitions are views of the tables."""
    return _frame("to_pandas", _to_pandas, tables, schema)


def _frame(
    name: str,
    convert: Callable[[pa.Table], pd.DataFrame],
    tables: Sequence[Task],
    schema: pa.Schema,
) -> dd.DataFrame:
    with dask.config.set({"dataframe.convert-string": False}):
        frames = tasks(name, convert, tables)
        return dd.from_delayed(frames, convert(schema.empty_table()), verify_meta=False)


def _to_send(table: pa.Table) -> pd.DataFrame:
    # Dask sends the index along. The usual one would take eight bytes a row.
    return _to_pandas(table).set_axis(np.zeros(len(table), np.int8))


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)
